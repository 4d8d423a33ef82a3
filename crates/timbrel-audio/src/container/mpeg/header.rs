//! The headers of MPEG audio and ADTS frames, and the summary that encoders put in the first.

use crate::bytes::{Bytes, big_endian};
use crate::codec::Codec;

/// The most bytes that [`Header::parse`] looks at.
pub(super) const HEADER_BYTES: usize = 7;

/// The delay of an MP3 decoder, which the figures in a LAME tag leave out.
const DECODER_DELAY: u64 = 529;

/// What stays the same throughout a stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Mpeg {
        layer: u8,
        rate_hz: u32,
        is_mono: bool,
    },
    /// The AAC configuration, as an MP4 file would store it.
    Adts([u8; 2]),
}

impl Format {
    pub fn codec(self) -> Codec {
        match self {
            Self::Mpeg { rate_hz, .. } => Codec::Mpeg { rate_hz },
            Self::Adts(config) => Codec::Aac(config.to_vec()),
        }
    }

    pub fn frame_samples(self) -> u64 {
        match self {
            Self::Mpeg { layer: 1, .. } => 384,
            Self::Mpeg {
                layer: 3,
                rate_hz: ..32_000,
                ..
            } => 576,
            Self::Mpeg { .. } => 1152,
            Self::Adts(_) => 1024,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub format: Format,
    /// The whole frame's size.
    pub size: usize,
    /// Where the bytes for the decoder start.
    pub payload_start: usize,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        match *bytes {
            [0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..] => Self::parse_adts(bytes.get(..HEADER_BYTES)?),
            [0xff, kind @ 0xe0..=0xff, rates, mode, ..] => Self::parse_mpeg(kind, rates, mode),
            _ => None,
        }
    }

    fn parse_adts(bytes: &[u8]) -> Option<Self> {
        let word = big_endian(bytes);
        let (profile, rate_code, layout) = (word >> 38 & 3, word >> 34 & 15, word >> 30 & 7);
        let (size, extra_blocks) = ((word >> 13 & 0x1fff) as usize, word & 3);
        let payload_start = if bytes[1] & 1 == 0 { 9 } else { 7 };
        let config = ((profile + 1) << 11 | rate_code << 7 | layout << 3) as u16;
        (rate_code < 13 && size > payload_start && extra_blocks == 0).then_some(Self {
            format: Format::Adts(config.to_be_bytes()),
            size,
            payload_start,
        })
    }

    fn parse_mpeg(kind: u8, rates: u8, mode: u8) -> Option<Self> {
        let (version, layer) = (kind >> 3 & 3, 4 - (kind >> 1 & 3));
        let rate_divisor = [Some(4), None, Some(2), Some(1)][usize::from(version)]?;
        let rate_hz = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? / rate_divisor;
        let kbps: [u16; 14] = match (rate_divisor, layer) {
            (1, 1) => [
                32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448,
            ],
            (1, 2) => [
                32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384,
            ],
            (1, 3) => [
                32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320,
            ],
            (_, 1) => [
                32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256,
            ],
            (_, 2 | 3) => [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
            _ => return None,
        };
        let bytes_per_second = 125 * u64::from(*kbps.get(usize::from(rates >> 4).checked_sub(1)?)?);
        let format = Format::Mpeg {
            layer,
            rate_hz,
            is_mono: mode >> 6 == 3,
        };
        let slot_bytes = if layer == 1 { 4 } else { 1 };
        let slots = format.frame_samples() * bytes_per_second / u64::from(rate_hz) / slot_bytes;
        Some(Self {
            format,
            size: ((slots + u64::from(rates >> 1 & 1)) * slot_bytes) as usize,
            payload_start: 0,
        })
    }
}

/// What an encoder states in a frame that holds no audio: a Xing, Info or VBRI tag.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub frames: Option<u64>,
    pub delay_samples: u64,
    pub padding_samples: u64,
}

impl Summary {
    pub fn parse(format: Format, frame: &[u8]) -> Option<Self> {
        let Format::Mpeg {
            layer: 3,
            rate_hz,
            is_mono,
        } = format
        else {
            return None;
        };
        if let Some(vbri) = frame.get(36..).and_then(|x| x.strip_prefix(b"VBRI\0\x01")) {
            return Some(Self {
                frames: vbri.get(8..12).map(big_endian),
                ..Self::default()
            });
        }
        let side_info_bytes = match (rate_hz >= 32_000, is_mono) {
            (true, false) => 32,
            (false, true) => 9,
            _ => 17,
        };
        let mut tag = Bytes(frame.get(4 + side_info_bytes..)?);
        if !matches!(&tag.tag().ok()?, b"Xing" | b"Info") {
            return None;
        }
        let flags = tag.be(4).ok()?;
        let mut field = |flag, size| (flags & flag != 0).then(|| tag.take(size).ok()).flatten();
        let [frames, ..] = [field(1, 4), field(2, 4), field(4, 100), field(8, 4)];
        let mut summary = Self {
            frames: frames.map(big_endian).filter(|&frames| frames > 0),
            ..Self::default()
        };
        if let Ok(lame) = tag.take(24)
            && matches!(&lame[..4], b"LAME" | b"Lavf" | b"Lavc")
        {
            let packed = big_endian(&lame[21..]);
            summary.delay_samples = (packed >> 12) + DECODER_DELAY;
            summary.padding_samples = (packed & 0xfff).saturating_sub(DECODER_DELAY);
        }
        Some(summary)
    }
}
