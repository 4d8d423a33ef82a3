//! The first byte of an Opus packet, its "table of contents" (RFC 6716, section 3.1).

use rusty_opus::repacketizer::samples_per_frame;

use super::RATE_HZ;

/// The layers that a frame has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Silk,
    /// SILK up to 8 kHz, and CELT above.
    Hybrid,
    Celt,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Toc {
    pub mode: Mode,
    pub channels: usize,
    pub frame_samples: usize,
    /// From 0 for 4 kHz, through 6, 8 and 12, to 4 for 20 kHz.
    bandwidth: usize,
}

impl Toc {
    pub fn new(byte: u8) -> Self {
        let (mode, bandwidth) = match usize::from(byte >> 3) {
            configuration @ ..12 => (Mode::Silk, configuration / 4),
            configuration @ 12..16 => (Mode::Hybrid, configuration / 2 - 3),
            configuration => (Mode::Celt, [0, 2, 3, 4][configuration / 4 - 4]),
        };
        Self {
            mode,
            channels: 1 + usize::from(byte >> 2 & 1),
            frame_samples: samples_per_frame(byte, RATE_HZ as i32) as usize,
            bandwidth,
        }
    }

    pub fn silk_rate_hz(self) -> u32 {
        [8_000, 12_000, 16_000][self.bandwidth.min(2)]
    }

    /// The first of CELT's bands that lies above the bandwidth.
    pub fn celt_end_band(self) -> usize {
        [13, 17, 17, 19, 21][self.bandwidth]
    }
}
