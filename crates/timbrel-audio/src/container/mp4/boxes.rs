//! The boxes that MP4 is made of.

use crate::Fault;
use crate::bytes::Bytes;

/// A box's name and the size of its content. `None` runs to the end of the parent or file.
pub(super) fn read_header(bytes: &mut Bytes<'_>) -> Result<([u8; 4], Option<u64>), Fault> {
    let (size, name) = (bytes.be(4)?, bytes.tag()?);
    let size = match size {
        0 => return Ok((name, None)),
        1 => bytes.be(8)?.checked_sub(16),
        _ => size.checked_sub(8),
    };
    let size = size.ok_or_else(|| Fault::malformed("a box is smaller than its header"))?;
    Ok((name, Some(size)))
}

/// The content of a box.
#[derive(Clone, Copy, Default)]
pub(super) struct Content<'a>(pub &'a [u8]);

impl<'a> Content<'a> {
    /// The boxes inside, up to the first unreadable one.
    pub fn children(self) -> impl Iterator<Item = ([u8; 4], Self)> {
        let mut bytes = Bytes(self.0);
        std::iter::from_fn(move || {
            let (name, size) = read_header(&mut bytes).ok()?;
            let size = size.map_or(Ok(bytes.0.len()), usize::try_from).ok()?;
            Some((name, Self(bytes.take(size).ok()?)))
        })
    }

    pub fn all(self, name: &[u8; 4]) -> impl Iterator<Item = Self> {
        self.children()
            .filter_map(move |(found, content)| (found == *name).then_some(content))
    }

    pub fn find(self, name: &[u8; 4]) -> Option<Self> {
        self.all(name).next()
    }

    pub fn require(self, name: &[u8; 4]) -> Result<Self, Fault> {
        let missing =
            || Fault::malformed(format_args!("its {} box is missing", name.escape_ascii()));
        self.find(name).ok_or_else(missing)
    }

    /// The fields after the version and flags that start most boxes.
    pub fn fields(self) -> Bytes<'a> {
        Bytes(self.0.get(4..).unwrap_or_default())
    }

    pub fn flags(self) -> Result<u64, Fault> {
        Bytes(self.0).skip(1)?.be(3)
    }

    /// The size of the box's times, which its version gives.
    pub fn time_bytes(self) -> usize {
        if self.0.starts_with(&[1]) { 8 } else { 4 }
    }

    /// The field after the dates of creation and change: a time scale, or a track's number.
    pub fn field_after_dates(self) -> Result<u64, Fault> {
        self.fields().skip(2 * self.time_bytes())?.be(4)
    }

    /// The rows of a box that is a count and a table, as far as they are really there.
    pub fn rows(self, row_bytes: usize) -> Result<impl Iterator<Item = &'a [u8]>, Fault> {
        let mut fields = self.fields();
        let count = fields.be(4)? as usize;
        Ok(fields.0.chunks_exact(row_bytes).take(count))
    }
}
