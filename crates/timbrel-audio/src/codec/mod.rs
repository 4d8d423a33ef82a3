//! Coded frames to samples.

mod aac;
mod decoder;
mod guard;
mod lengths;
mod mp3;
mod opus;
mod pcm;
mod run_up;

pub(crate) use self::decoder::Decoder;
pub(crate) use self::lengths::flac_frame_samples;
pub(crate) use self::opus::Opus;
pub(crate) use self::pcm::{Encoding, Pcm};
use crate::Fault;
use crate::bytes::Bytes;
use crate::limits::check_layout;

/// A track's codec, with what its decoder needs to start.
#[derive(Clone, Debug)]
pub(crate) enum Codec {
    Pcm(Pcm),
    Adpcm {
        kind: Adpcm,
        rate_hz: u32,
        channels: usize,
        block_bytes: usize,
    },
    /// MP1, MP2 or MP3: the first frame tells which.
    Mpeg {
        rate_hz: u32,
    },
    /// The audio specific configuration.
    Aac(Vec<u8>),
    /// The magic cookie.
    Alac(Vec<u8>),
    /// The stream information block.
    Flac(Vec<u8>),
    /// The identification and setup headers.
    Vorbis(Vec<u8>),
    Opus(Opus),
    /// The name to refuse it by. Like the next, it is an error only if the track is chosen.
    Unsupported(String),
    Malformed(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Adpcm {
    Microsoft,
    Ima,
}

impl Codec {
    pub fn from_fault(fault: Fault) -> Self {
        match fault {
            Fault::Unsupported(name) => Self::Unsupported(name),
            Fault::Malformed(cause) => Self::Malformed(cause),
            fault => Self::Malformed(fault.to_string()),
        }
    }

    pub fn from_unknown_name(name: &[u8]) -> Self {
        Self::Unsupported(match name {
            b"ac-3" | b"AC3" => "AC-3".to_owned(),
            b"ec-3" | b"EAC3" => "E-AC-3".to_owned(),
            b"samr" | b"sawb" => "AMR".to_owned(),
            b"enca" | b"drms" => "encrypted audio".to_owned(),
            _ => format!(
                "the codec \"{}\"",
                name[..name.len().min(32)].escape_ascii()
            ),
        })
    }

    /// The codecs that AIFF, CAF and QuickTime know by the same four letters.
    pub fn from_apple_name(
        name: [u8; 4],
        bits: usize,
        is_little_endian: bool,
        rate_hz: u32,
        channels: usize,
    ) -> Self {
        let (encoding, bytes) = match &name.map(|x| x.to_ascii_lowercase()) {
            b"none" | b"twos" | b"sowt" => (Encoding::Signed, bits.div_ceil(8)),
            b"raw " => (Encoding::Unsigned, bits.div_ceil(8)),
            b"in24" => (Encoding::Signed, 3),
            b"in32" => (Encoding::Signed, 4),
            b"fl32" => (Encoding::Float, 4),
            b"fl64" => (Encoding::Float, 8),
            b"alaw" => (Encoding::ALaw, 1),
            b"ulaw" => (Encoding::MuLaw, 1),
            b".mp3" | b".mp2" => return Self::Mpeg { rate_hz },
            _ => return Self::from_unknown_name(&name),
        };
        let is_big_endian = !is_little_endian && name != *b"sowt";
        Pcm::codec(encoding, bytes, is_big_endian, rate_hz, channels)
    }

    /// From FLAC's metadata blocks, the first of which is the stream information.
    pub fn from_flac_metadata(blocks: &[u8]) -> Result<Self, Fault> {
        Ok(Self::Flac(Bytes(blocks).skip(4)?.take(34)?.to_vec()))
    }

    /// From an ALAC cookie, with or without the box headers that old writers put before it.
    pub fn from_alac_cookie(mut cookie: &[u8]) -> Self {
        while let Some((header, rest)) = cookie.split_at_checked(12)
            && matches!(&header[4..8], b"frma" | b"alac")
        {
            cookie = rest;
        }
        Self::Alac(cookie[..cookie.len().min(24)].to_vec())
    }

    /// From an MPEG-4 elementary stream descriptor.
    pub fn from_descriptor(mut bytes: Bytes<'_>, rate_hz: u32) -> Result<Self, Fault> {
        // Each level is a tag and a length, and holds the next after a few fields of its own.
        bytes.skip(1)?.base_128()?;
        let flags = bytes.skip(2)?.be(1)?;
        bytes.skip(if flags & 0x80 != 0 { 2 } else { 0 })?;
        let url_bytes = if flags & 0x40 != 0 { bytes.be(1)? } else { 0 };
        bytes.skip(url_bytes as usize + if flags & 0x20 != 0 { 2 } else { 0 })?;
        bytes.skip(1)?.base_128()?;
        let object_type = bytes.be(1)?;
        let mut setup = || {
            let len = bytes.skip(13)?.base_128()?;
            bytes.take(len as usize).map(<[u8]>::to_vec)
        };
        Ok(match object_type {
            0x40 | 0x66..=0x68 => Self::Aac(setup()?),
            0x69 | 0x6b => Self::Mpeg { rate_hz },
            0xdd => Self::Vorbis(setup()?),
            0xa9 => Self::Unsupported("DTS".to_owned()),
            _ => Self::Unsupported(format!("the MPEG-4 codec 0x{object_type:02x}")),
        })
    }

    pub fn is_lossless(&self) -> bool {
        matches!(self, Self::Pcm(_) | Self::Flac(_) | Self::Alac(_))
    }

    /// The bytes and the samples of one block, for codecs whose blocks are all alike.
    pub fn block_size(&self) -> Result<(u64, u64), Fault> {
        match *self {
            Self::Pcm(pcm) => Ok((pcm.block_bytes()? as u64, 1)),
            Self::Adpcm {
                kind,
                rate_hz,
                channels,
                block_bytes,
            } => {
                check_layout(rate_hz, channels)?;
                let (header_bytes, header_samples) = match kind {
                    Adpcm::Microsoft => (7, 2),
                    Adpcm::Ima => (4, 1),
                };
                match block_bytes.checked_sub(header_bytes * channels) {
                    Some(coded @ 1..) => Ok((
                        block_bytes as u64,
                        (2 * coded / channels + header_samples) as u64,
                    )),
                    _ => Err(Fault::malformed("its ADPCM blocks are too small")),
                }
            }
            Self::Unsupported(ref name) => Err(Fault::unsupported(name)),
            _ => Err(Fault::unsupported("this codec in this container")),
        }
    }
}
