//! The codec of an MP4 or QuickTime track.

use super::boxes::Content;
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::{Codec, Encoding, Opus, Pcm};

/// Reads the `stsd` box. `timescale` stands in for a rate too high for its field.
pub(super) fn read_codec(descriptions: Content<'_>, timescale: u64) -> Result<Codec, Fault> {
    let (name, entry) = Content(descriptions.fields().skip(4)?.0)
        .children()
        .next()
        .ok_or_else(|| Fault::malformed("a track has no description"))?;
    let mut fields = Bytes(entry.0);
    let version = fields.skip(8)?.be(2)?;
    let mut channels = fields.skip(6)?.be(2)? as usize;
    let mut bits = fields.be(2)? as usize;
    let mut rate_hz = (fields.skip(4)?.be(4)? >> 16) as u32;
    if rate_hz == 0 || u64::from(rate_hz) == timescale & 0xffff {
        rate_hz = timescale as u32;
    }
    // Only QuickTime adds fields, and its `stsd` is always of version 0.
    let mut flags = 0;
    match version {
        1 if descriptions.0.starts_with(&[0]) => _ = fields.skip(16)?,
        2 => {
            rate_hz = f64::from_bits(fields.skip(4)?.be(8)?).round() as u32;
            channels = fields.be(4)? as usize;
            bits = fields.skip(4)?.be(4)? as usize;
            flags = fields.be(4)?;
            fields.skip(8)?;
        }
        _ => {}
    }
    let children = Content(fields.0);
    let setup = children.find(b"wave").unwrap_or(children);

    let pcm = |is_float, bits: usize, is_big_endian| {
        let encoding = if is_float {
            Encoding::Float
        } else {
            Encoding::Signed
        };
        Pcm::codec(encoding, bits.div_ceil(8), is_big_endian, rate_hz, channels)
    };
    Ok(match &name {
        b"mp4a" => Codec::from_descriptor(setup.require(b"esds")?.fields(), rate_hz)?,
        b"alac" => Codec::from_alac_cookie(setup.require(b"alac")?.fields().0),
        b"fLaC" => Codec::from_flac_metadata(setup.require(b"dfLa")?.fields().0)?,
        b"Opus" => Opus::codec(setup.require(b"dOps")?.0, true)?,
        b"lpcm" if bits == 8 && flags & 4 == 0 => {
            Codec::from_apple_name(*b"raw ", bits, false, rate_hz, channels)
        }
        b"lpcm" => pcm(flags & 1 != 0, bits, flags & 2 != 0),
        b"ipcm" | b"fpcm" => {
            let mut format = setup.require(b"pcmC")?.fields();
            let is_big_endian = format.be(1)? & 1 == 0;
            pcm(name == *b"fpcm", format.be(1)? as usize, is_big_endian)
        }
        _ => {
            let is_little_endian = setup.find(b"enda").is_some_and(|x| x.0.ends_with(&[1]));
            Codec::from_apple_name(name, bits, is_little_endian, rate_hz, channels)
        }
    })
}
