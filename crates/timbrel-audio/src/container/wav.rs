//! WAV, with its 64-bit forms RF64, BW64 and Wave64.

use super::{Container, blocks, mpeg};
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::{Adpcm, Codec, Encoding, Pcm};
use crate::source::Source;

/// Lengths that writers leave in the header when they cannot go back to it: those of SoX, of
/// arecord, of GStreamer, and the largest signed and unsigned numbers.
const STREAMED_LENGTHS: [u64; 5] = [
    0x7fff_f000,
    0x8000_0000,
    0x7fff_0000,
    0x7fff_ffff,
    0xffff_ffff,
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Riff,
    /// Names are GUIDs that start with the RIFF name, and lengths include the chunk's header.
    Wave64,
}

impl Layout {
    /// The name and content length of the next chunk, or `None` at the end of the file.
    fn chunk(self, source: &mut Source) -> Result<Option<([u8; 4], u64)>, Fault> {
        let (name_bytes, len_bytes, included) = match self {
            Self::Riff => (4, 4, 0),
            Self::Wave64 => (16, 8, 24),
        };
        let mut header = Bytes(source.take(name_bytes + len_bytes)?);
        if header.0.len() < name_bytes + len_bytes {
            return Ok(None);
        }
        let name = header.tag()?;
        let len = header.skip(name_bytes - 4)?.le(len_bytes)?;
        Ok(Some((name, len.saturating_sub(included))))
    }
}

pub(super) fn open(source: &mut Source, layout: Layout) -> Result<Container, Fault> {
    let (form_bytes, alignment) = if layout == Layout::Riff {
        (4, 2)
    } else {
        (16, 8)
    };
    let riff_len = layout.chunk(source)?.map_or(0, |(_, len)| len);
    let riff_end = source.position().saturating_add(riff_len);
    source.skip(form_bytes)?;

    let (mut codec, mut data, mut long_len) = (None, None, None);
    while let Some((name, len)) = layout.chunk(source)? {
        let mut content = Bytes(source.peek(len.min(64) as usize)?);
        match &name {
            b"fmt " => codec = Some(read_format(content)?),
            b"ds64" => long_len = Some(content.skip(8)?.le(8)?),
            b"data" => data = Some((source.position(), long_len.unwrap_or(len))),
            _ => {}
        }
        if data.is_some() && (codec.is_some() || source.len().is_none()) {
            break;
        }
        source.skip(len.checked_next_multiple_of(alignment).unwrap_or(len))?;
    }
    let codec = codec.ok_or_else(|| Fault::malformed("its format chunk is missing"))?;
    let (start, len) = data.ok_or(Fault::NoSamples)?;
    source.seek(start)?;
    if let Codec::Mpeg { .. } = codec {
        return mpeg::open(source);
    }

    let is_streamed = if len == 0 {
        // An empty recording may be followed by other chunks.
        let file_end = source.len();
        let is_name = |bytes: &[u8]| {
            bytes
                .iter()
                .all(|&x| x == b' ' || x.is_ascii_alphanumeric())
        };
        !(file_end == Some(riff_end) && is_name(source.peek(4)?))
    } else if layout == Layout::Riff && long_len.is_none() {
        // SoX rounds its length down to whole blocks, and past 4 GiB a length has wrapped round.
        let block_bytes = codec.block_size()?.0;
        let is_like = |streamed: &u64| (len..len + block_bytes).contains(streamed);
        STREAMED_LENGTHS.iter().any(is_like) || source.len() > Some(start + (1 << 32))
    } else {
        len >= 1 << 62
    };
    blocks::open(source, codec, (!is_streamed).then_some(len))
}

fn read_format(mut format: Bytes<'_>) -> Result<Codec, Fault> {
    const EXTENSIBLE: u64 = 0xfffe;
    let mut tag = format.le(2)?;
    let channels = format.le(2)? as usize;
    let rate_hz = format.le(4)? as u32;
    let block_bytes = format.skip(4)?.le(2)? as usize;
    let bits = format.le(2)? as usize;
    if tag == EXTENSIBLE {
        tag = format.skip(8)?.le(2)?;
    }

    // Samples of 12 or 20 bits, or of 24 in 32, fill the top of a wider slot.
    let slot_bytes = match block_bytes.checked_div(channels) {
        Some(bytes @ ..=4) => bytes.max(bits.div_ceil(8)),
        _ => bits.div_ceil(8),
    };
    let pcm = |encoding| Pcm::codec(encoding, slot_bytes, false, rate_hz, channels);
    let adpcm = |kind| Codec::Adpcm {
        kind,
        rate_hz,
        channels,
        block_bytes,
    };
    Ok(match tag {
        0x01 if slot_bytes == 1 => pcm(Encoding::Unsigned),
        0x01 => pcm(Encoding::Signed),
        0x02 => adpcm(Adpcm::Microsoft),
        0x03 => pcm(Encoding::Float),
        0x06 => pcm(Encoding::ALaw),
        0x07 => pcm(Encoding::MuLaw),
        0x11 if bits == 4 => adpcm(Adpcm::Ima),
        0x31 => Codec::Unsupported("GSM".to_owned()),
        0x50 | 0x55 => Codec::Mpeg { rate_hz },
        _ => Codec::Unsupported(format!("the WAV encoding 0x{tag:04x}")),
    })
}
