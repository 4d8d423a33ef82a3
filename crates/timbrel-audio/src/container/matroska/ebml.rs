//! The elements that Matroska is made of.

use crate::Fault;
use crate::bytes::{Bytes, big_endian};

/// The most bytes that a [`Header`] takes.
pub(super) const MAX_HEADER_BYTES: usize = 12;

pub(super) struct Header {
    pub id: u64,
    /// The size of the content. A live stream's writer may not know it.
    pub size: Option<u64>,
}

impl Header {
    pub fn read(bytes: &mut Bytes<'_>) -> Result<Self, Fault> {
        let id = big_endian(take_number(bytes, 4)?);
        let (size, bits) = read_number(bytes)?;
        let size = (size != (1 << bits) - 1).then_some(size);
        Ok(Self { id, size })
    }
}

/// A number of variable length, and how many bits it had room for.
pub(super) fn read_number(bytes: &mut Bytes<'_>) -> Result<(u64, usize), Fault> {
    let number = take_number(bytes, 8)?;
    let bits = 7 * number.len();
    Ok((big_endian(number) & ((1 << bits) - 1), bits))
}

/// The leading zeros of a number's first byte count its further bytes.
fn take_number<'a>(bytes: &mut Bytes<'a>, max_bytes: usize) -> Result<&'a [u8], Fault> {
    match bytes.0.first().map(|x| x.leading_zeros() as usize + 1) {
        Some(count) if count <= max_bytes => bytes.take(count),
        _ => Err(Fault::malformed("an element has no valid header")),
    }
}

/// The content of an element that holds others.
#[derive(Clone, Copy, Default)]
pub(super) struct Parent<'a>(pub &'a [u8]);

impl<'a> Parent<'a> {
    /// The content of each child with this `id`, up to the first unreadable child.
    pub fn all(self, id: u64) -> impl Iterator<Item = &'a [u8]> {
        let mut bytes = Bytes(self.0);
        let children = std::iter::from_fn(move || {
            let header = Header::read(&mut bytes).ok()?;
            Some((header.id, bytes.take(header.size?.try_into().ok()?).ok()?))
        });
        children.filter_map(move |(found, content)| (found == id).then_some(content))
    }

    pub fn bytes(self, id: u64) -> Option<&'a [u8]> {
        self.all(id).next()
    }

    pub fn parent(self, id: u64) -> Option<Self> {
        self.bytes(id).map(Self)
    }

    pub fn unsigned(self, id: u64) -> Option<u64> {
        self.bytes(id).map(big_endian)
    }

    pub fn float(self, id: u64) -> Option<f64> {
        self.bytes(id).map(|bytes| match bytes.len() {
            4 => f32::from_bits(big_endian(bytes) as u32).into(),
            _ => f64::from_bits(big_endian(bytes)),
        })
    }
}
