//! Passing over the tags that surround MP3, AAC and FLAC frames.

use std::io;

use crate::bytes::little_endian;
use crate::source::Source;

/// How each kind of tag starts.
pub(super) const MAGICS: [&[u8]; 3] = [b"ID3", b"TAG", b"APETAGEX"];

/// Passes over an ID3v2 tag, and tells whether there was one.
pub(super) fn skip_id3v2(source: &mut Source) -> io::Result<bool> {
    let [b'I', b'D', b'3', 2..=4, _, flags, ref size @ ..] = *source.peek(10)? else {
        return Ok(false);
    };
    let size = size
        .iter()
        .fold(0, |n, byte| n << 7 | u64::from(byte & 0x7f));
    let has_footer = flags & 0x10 != 0;
    source.skip(size + if has_footer { 20 } else { 10 })?;
    Ok(true)
}

/// Passes over a tag of any kind, and tells whether there was one.
pub(super) fn skip_any(source: &mut Source) -> io::Result<bool> {
    let start = source.peek(32)?;
    let size = if start.starts_with(b"TAG") {
        128
    } else if start.starts_with(b"APETAGEX") && start.len() == 32 {
        32 + little_endian(&start[12..16])
    } else {
        return skip_id3v2(source);
    };
    source.skip(size)?;
    Ok(true)
}
