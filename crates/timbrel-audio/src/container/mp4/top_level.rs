//! The boxes at the top level of an MP4 file, which are too large to be read whole.

use super::boxes::{Content, read_header};
use crate::Fault;
use crate::bytes::Bytes;
use crate::source::Source;

/// The largest index that is read into memory. A day of video has one of about 50 MiB.
const MAX_INDEX_BYTES: u64 = 1 << 28;

/// How far into a stream its index may start.
const MAX_LEADING_BYTES: usize = 1 << 20;

const MAX_HEADER_BYTES: usize = 16;

pub(super) struct TopBox {
    pub name: [u8; 4],
    pub start: u64,
    pub end: u64,
    header_bytes: usize,
}

impl TopBox {
    /// The header that is `ahead` bytes on, if a valid one is there.
    fn peek(source: &mut Source, ahead: usize) -> Result<Option<Self>, Fault> {
        let (start, file_len) = (source.position() + ahead as u64, source.len());
        let peeked = source.peek(ahead + MAX_HEADER_BYTES)?;
        let peeked = peeked.get(ahead..).unwrap_or_default();
        let mut rest = Bytes(peeked);
        let Ok((name, size)) = read_header(&mut rest) else {
            return Ok(None);
        };
        let header_bytes = peeked.len() - rest.0.len();
        let end = size.map(|size| size.saturating_add(start + header_bytes as u64));
        let is_text = name.iter().all(|x| (b' '..=b'~').contains(x));
        Ok(is_text.then_some(Self {
            name,
            start,
            end: end.or(file_len).unwrap_or(u64::MAX),
            header_bytes,
        }))
    }

    /// The header at the current position, if a valid one is there. It stays unread.
    pub fn next(source: &mut Source) -> Result<Option<Self>, Fault> {
        Self::peek(source, 0)
    }

    /// The content of this box, which must not start before the current position.
    pub fn peek_content<'a>(&self, source: &'a mut Source) -> Result<Content<'a>, Fault> {
        let cut_short = || Fault::malformed("its index is cut short");
        let reach = self.end - source.position();
        if source.len().is_some_and(|len| self.end > len) || reach > MAX_INDEX_BYTES {
            return Err(cut_short());
        }
        let start = (self.start - source.position()) as usize + self.header_bytes;
        let content = source.peek(reach as usize)?.get(start..reach as usize);
        content.map(Content).ok_or_else(cut_short)
    }
}

/// The `moov` box, which describes the tracks and indexes their packets.
pub(super) struct Movie {
    pub content: Vec<u8>,
    pub end: u64,
}

impl Movie {
    /// Passes over boxes until it comes.
    pub fn find(source: &mut Source) -> Result<Self, Fault> {
        while let Some(top) = TopBox::next(source)? {
            if top.name == *b"moov" {
                return Self::peek(source, &top);
            }
            source.seek(top.end)?;
        }
        Err(Fault::malformed(
            "its index (the moov box) is missing, as when a recording or download stops early",
        ))
    }

    /// Gives it if it comes before the audio, and consumes nothing.
    pub fn peek_leading(source: &mut Source) -> Result<Option<Self>, Fault> {
        let mut ahead = 0;
        while let Some(top) = TopBox::peek(source, ahead)? {
            let end = usize::try_from(top.end - source.position());
            match (&top.name, end) {
                (b"moov", _) if top.end < u64::MAX => return Self::peek(source, &top).map(Some),
                (name, Ok(end @ ..MAX_LEADING_BYTES)) if name != b"mdat" => ahead = end,
                _ => break,
            }
        }
        Ok(None)
    }

    fn peek(source: &mut Source, top: &TopBox) -> Result<Self, Fault> {
        Ok(Self {
            content: top.peek_content(source)?.0.to_vec(),
            end: top.end,
        })
    }
}
