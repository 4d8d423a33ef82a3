//! AIFF and AIFF-C.

use super::{Container, blocks};
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::Codec;
use crate::source::Source;

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    let is_compressed = source.take(12)?.ends_with(b"AIFC");
    let (mut codec, mut data) = (None, None);
    while let header @ [_, _, _, _, _, _, _, _] = source.take(8)? {
        let mut header = Bytes(header);
        let (name, len) = (header.tag()?, header.be(4)?);
        let start = source.position();
        let mut content = Bytes(source.peek(22)?);
        match &name {
            b"COMM" => codec = Some(read_common(content, is_compressed)?),
            b"SSND" => {
                let offset = 8 + content.be(4)?;
                // A stream's writer leaves a length of zero.
                data = Some((start + offset, len.checked_sub(offset)));
            }
            _ => {}
        }
        if data.is_some() && (codec.is_some() || source.len().is_none()) {
            break;
        }
        source.skip(len.next_multiple_of(2))?;
    }
    let codec = codec.ok_or_else(|| Fault::malformed("its format chunk is missing"))?;
    let (start, len) = data.ok_or(Fault::NoSamples)?;
    source.seek(start)?;
    blocks::open(source, codec, len)
}

fn read_common(mut common: Bytes<'_>, is_compressed: bool) -> Result<Codec, Fault> {
    let channels = common.be(2)? as usize;
    let bits = common.skip(4)?.be(2)? as usize;
    // An 80-bit float: a biased exponent, then a mantissa with its point after the first bit.
    let exponent = common.be(2)? as i32 - 16_383 - 63;
    let rate_hz = (common.be(8)? as f64 * 2_f64.powi(exponent)).round() as u32;
    let name = if is_compressed {
        common.tag()?
    } else {
        *b"NONE"
    };
    Ok(Codec::from_apple_name(name, bits, false, rate_hz, channels))
}
