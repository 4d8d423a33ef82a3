//! The length of a frame without decoding it, to reach an offset quickly and exactly.
//!
//! A container's times cannot serve: those that ffmpeg writes wander by hundreds of samples.

use super::{Codec, opus};
use crate::bytes::big_endian;

#[derive(Debug)]
pub(super) enum Lengths {
    Unknown,
    Fixed(usize),
    /// The length of a frame that does not state one.
    Alac(usize),
    Flac,
    Opus,
    Vorbis {
        /// The window of each mode.
        windows: Vec<usize>,
        last_window: Option<usize>,
    },
}

impl Lengths {
    /// `first_len` is the length of the first frame that was decoded.
    pub fn new(codec: &Codec, first_len: usize) -> Self {
        match codec {
            Codec::Aac(_) | Codec::Mpeg { .. } => Self::Fixed(first_len),
            Codec::Alac(cookie) => Self::Alac(big_endian(&cookie[..4]) as usize),
            Codec::Flac(_) => Self::Flac,
            Codec::Opus(_) => Self::Opus,
            Codec::Vorbis(headers) => {
                vorbis_windows(headers).map_or(Self::Unknown, |windows| Self::Vorbis {
                    windows,
                    last_window: None,
                })
            }
            _ => Self::Unknown,
        }
    }

    /// The length of the next frame. It must be given every frame, in order.
    pub fn next(&mut self, frame: &[u8]) -> Option<usize> {
        match self {
            Self::Unknown => None,
            Self::Fixed(len) => Some(*len),
            Self::Alac(len) => (frame.get(2)? & 0x10 == 0).then_some(*len),
            Self::Flac => flac_frame_samples(frame.get(2)? >> 4),
            Self::Opus => opus::packet_samples(frame),
            Self::Vorbis {
                windows,
                last_window,
            } => {
                let mode = usize::from(frame.first()? >> 1) % windows.len().next_power_of_two();
                let window = *windows.get(mode)?;
                Some((last_window.replace(window)? + window) / 4)
            }
        }
    }

    /// Notes that the decoder has forgotten the last frame.
    pub fn reset(&mut self) {
        if let Self::Vorbis { last_window, .. } = self {
            *last_window = None;
        }
    }
}

/// The length that the code in a FLAC frame's header stands for, unless later bytes give it.
pub(crate) fn flac_frame_samples(code: u8) -> Option<usize> {
    match code {
        1 => Some(192),
        2..=5 => Some(144 << code),
        8.. => Some(1 << code),
        _ => None,
    }
}

/// Reads the modes backwards from the end of the setup header, which spares parsing its codebooks.
///
/// From the end come a framing bit, the modes and their count. A mode, backwards, is a mapping of
/// 8 bits, 32 zeros, and a bit that chooses the long window.
fn vorbis_windows(headers: &[u8]) -> Option<Vec<usize>> {
    let exponents = headers.get(memchr::memmem::find(headers, b"\x01vorbis")? + 28)?;
    let bits = headers
        .iter()
        .rev()
        .flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
    let mut bits = bits.skip_while(|&bit| bit == 0).skip(1);
    let number = |bits: &mut dyn Iterator<Item = u8>, count: usize| {
        bits.take(count)
            .fold(0_u64, |n, bit| n << 1 | u64::from(bit))
    };
    let (mut windows, mut found) = (Vec::new(), None);
    while windows.len() < 64 && number(&mut bits, 8) < 64 && number(&mut bits, 32) == 0 {
        windows.insert(0, 1 << (exponents >> (4 * bits.next()?) & 15));
        if number(&mut bits.clone(), 6) + 1 == windows.len() as u64 {
            found = Some(windows.clone());
        }
    }
    found
}
