//! The description of a Matroska track.

use super::ebml::Parent;
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::{Codec, Encoding, Opus, Pcm};
use crate::container::TrackInfo;

const TRACK_NUMBER: u64 = 0xd7;
const TRACK_TYPE: u64 = 0x83;
const CODEC_ID: u64 = 0x86;
const CODEC_PRIVATE: u64 = 0x63a2;
const CODEC_DELAY: u64 = 0x56aa;
const AUDIO: u64 = 0xe1;
const SAMPLING_FREQUENCY: u64 = 0xb5;
const CHANNELS: u64 = 0x9f;
const BIT_DEPTH: u64 = 0x6264;
const CONTENT_ENCODINGS: u64 = 0x6d80;
const CONTENT_ENCODING: u64 = 0x6240;
const CONTENT_COMPRESSION: u64 = 0x5034;
const COMPRESSION_ALGORITHM: u64 = 0x4254;
const COMPRESSION_SETTINGS: u64 = 0x4255;

const AUDIO_TRACK: u64 = 2;
const HEADER_STRIPPING: u64 = 3;

pub(super) struct Track {
    pub number: u64,
    /// Bytes that the writer took off the start of every frame.
    pub stripped: Vec<u8>,
    pub is_lost: bool,
}

/// An audio track, with times in nanoseconds, or `None` for any other kind.
pub(super) fn read(entry: Parent<'_>) -> Option<(Track, TrackInfo)> {
    if entry.unsigned(TRACK_TYPE)? != AUDIO_TRACK {
        return None;
    }
    let mut codec = read_codec(entry).unwrap_or_else(Codec::from_fault);
    let mut stripped = Vec::new();
    let encodings = entry.parent(CONTENT_ENCODINGS).unwrap_or_default();
    for encoding in encodings.all(CONTENT_ENCODING) {
        let compression = Parent(encoding)
            .parent(CONTENT_COMPRESSION)
            .unwrap_or_default();
        match (
            compression.unsigned(COMPRESSION_ALGORITHM),
            compression.bytes(COMPRESSION_SETTINGS),
        ) {
            (Some(HEADER_STRIPPING), Some(bytes)) if bytes.len() < 256 => stripped = bytes.to_vec(),
            _ => codec = Codec::Unsupported("encrypted or compressed Matroska".to_owned()),
        }
    }
    // Opus states its own delay, and Vorbis drops it unasked.
    let has_own_delay = matches!(codec, Codec::Opus(_) | Codec::Vorbis(_));
    let info = TrackInfo {
        ticks_per_second: Some(1_000_000_000),
        delay: entry.unsigned(CODEC_DELAY).filter(|_| !has_own_delay),
        ..TrackInfo::new(codec)
    };
    let track = Track {
        number: entry.unsigned(TRACK_NUMBER)?,
        stripped,
        is_lost: false,
    };
    Some((track, info))
}

fn read_codec(entry: Parent<'_>) -> Result<Codec, Fault> {
    let audio = entry.parent(AUDIO).unwrap_or_default();
    let rate_hz = audio.float(SAMPLING_FREQUENCY).unwrap_or(8_000.0).round() as u32;
    let channels = audio.unsigned(CHANNELS).unwrap_or(1) as usize;
    let bytes = audio.unsigned(BIT_DEPTH).unwrap_or(0).div_ceil(8) as usize;
    let pcm = |encoding, is_big| Pcm::codec(encoding, bytes, is_big, rate_hz, channels);
    let private = entry.bytes(CODEC_PRIVATE).unwrap_or_default();
    let id = entry.bytes(CODEC_ID).unwrap_or_default();
    Ok(match id.split(|&x| x == 0).next().unwrap_or_default() {
        b"A_OPUS" => Opus::codec(Bytes(private).skip(8)?.0, false)?,
        b"A_VORBIS" => Codec::Vorbis(private.to_vec()),
        b"A_FLAC" => Codec::from_flac_metadata(Bytes(private).skip(4)?.0)?,
        b"A_ALAC" => Codec::from_alac_cookie(private),
        b"A_AAC" => Codec::Aac(private.to_vec()),
        b"A_MPEG/L1" | b"A_MPEG/L2" | b"A_MPEG/L3" => Codec::Mpeg { rate_hz },
        b"A_PCM/INT/LIT" | b"A_PCM/INT/BIG" if bytes == 1 => pcm(Encoding::Unsigned, false),
        b"A_PCM/INT/LIT" => pcm(Encoding::Signed, false),
        b"A_PCM/INT/BIG" => pcm(Encoding::Signed, true),
        b"A_PCM/FLOAT/IEEE" => pcm(Encoding::Float, false),
        id => Codec::from_unknown_name(id.strip_prefix(b"A_").unwrap_or(id)),
    })
}
