//! One stream's frames, put together from their SILK and CELT layers (RFC 6716, section 4.5).
//!
//! rusty-opus's own decoder would do this too, but it clips at full scale, which costs loud music
//! several percent, and it resamples SILK with a filter that distorts the phase.

use rusty_opus::CeltDecoder;
use rusty_opus::modes::default_mode;
use rusty_opus::range_coder::RangeCoder;

use super::silk::Silk;
use super::toc::{Mode, Toc};

/// 2.5 ms, the length of a cross-fade.
const FADE_SAMPLES: usize = 120;
const BRIDGE_SAMPLES: usize = 2 * FADE_SAMPLES;

/// In a hybrid frame, CELT starts with this band.
const HYBRID_START_BAND: usize = 17;
const SILENT_CELT_FRAME: [u8; 2] = [0xff; 2];

/// A short CELT frame at the end of the bytes, which bridges a change of mode.
#[derive(Clone, Copy)]
struct Redundancy {
    /// Whether it leads into this frame. Otherwise it leads out of it.
    is_leading: bool,
    bytes: usize,
}

pub(super) struct Layers {
    channels: usize,
    celt: CeltDecoder,
    silk: Silk,
    last_mode: Option<Mode>,
    /// Whether the last frame's redundancy has already started CELT for this one.
    is_primed: bool,
    /// The range decoder's memory.
    spare: Vec<u8>,
    /// The last frame, one channel after the other.
    samples: Vec<f32>,
}

impl Layers {
    pub fn new(channels: usize) -> Self {
        Self {
            channels,
            celt: CeltDecoder::new(default_mode(), channels),
            silk: Silk::default(),
            last_mode: None,
            is_primed: false,
            spare: Vec::new(),
            samples: Vec::new(),
        }
    }

    /// The channels of the last frame. A mono stream has two once a frame has had two.
    pub fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.samples.chunks(self.samples.len() / self.channels)
    }

    /// Decodes one frame, or gives `None` if it is damaged. Unless it `is_heard`, only the state
    /// that it leaves is right.
    pub fn decode(&mut self, toc: Toc, frame: &[u8], is_heard: bool) -> Option<()> {
        if toc.channels > self.channels {
            *self = Self::new(toc.channels);
            // The channels will be mixed, and must not cancel.
            self.celt.disable_inv = true;
        }
        self.samples.resize(self.channels * toc.frame_samples, 0.0);
        self.celt.set_stream_channels(toc.channels);
        let mut bits = RangeCoder::new_decoder_in(std::mem::take(&mut self.spare), frame);

        let mut redundancy = None;
        if toc.mode != Mode::Celt {
            if self.last_mode == Some(Mode::Celt) {
                self.silk = Silk::default();
            }
            self.silk.decode(toc, &mut bits)?;
            redundancy = read_redundancy(toc, frame.len(), &mut bits);
        }
        let main_bytes = frame.len().checked_sub(redundancy.map_or(0, |x| x.bytes))?;
        if redundancy.is_some() && bits.tell() > 8 * main_bytes as i32 {
            return None;
        }
        bits.storage = main_bytes as u32;
        let bridge_bytes = &frame[main_bytes..];
        let is_leading = redundancy.map(|x| x.is_leading);

        let lead = (is_leading == Some(true))
            .then(|| self.short_celt_frame(toc, bridge_bytes, BRIDGE_SAMPLES));
        self.main_celt_frame(toc, &mut bits, lead.is_some());
        if toc.mode != Mode::Celt && is_heard {
            self.silk.add_to(&mut self.samples, toc.frame_samples);
        }
        if let Some(lead) = lead {
            self.fade_in_from(&lead, toc.frame_samples);
        }
        self.is_primed = is_leading == Some(false);
        if self.is_primed {
            self.celt.reset();
            let tail = self.short_celt_frame(toc, bridge_bytes, BRIDGE_SAMPLES);
            self.fade_out_to(&tail, toc.frame_samples);
        }
        (self.last_mode, self.spare) = (Some(toc.mode), bits.buf);
        Some(())
    }

    /// Overwrites the samples with what CELT gives to this frame, which may be nothing.
    fn main_celt_frame(&mut self, toc: Toc, bits: &mut RangeCoder, has_lead: bool) {
        if toc.mode == Mode::Silk {
            self.samples.fill(0.0);
            if self.last_mode == Some(Mode::Hybrid) && !(has_lead && self.is_primed) {
                // A silent frame brings out the overlap that the last one left.
                let overlap = self.short_celt_frame(toc, &SILENT_CELT_FRAME, FADE_SAMPLES);
                let rows = self.samples.chunks_mut(toc.frame_samples);
                for (row, overlap) in rows.zip(overlap.chunks(FADE_SAMPLES)) {
                    row[..FADE_SAMPLES].copy_from_slice(overlap);
                }
            }
            return;
        }
        if self.last_mode.is_some_and(|last| last != toc.mode) && !self.is_primed {
            self.celt.reset();
        }
        let start_band = match toc.mode {
            Mode::Hybrid => HYBRID_START_BAND,
            _ => 0,
        };
        self.celt.decode_from_range_coder_with_band_range(
            bits,
            8 * bits.storage as i32,
            toc.frame_samples,
            &mut self.samples,
            start_band,
            toc.celt_end_band(),
        );
    }

    fn short_celt_frame(&mut self, toc: Toc, bytes: &[u8], samples: usize) -> Vec<f32> {
        let mut rows = vec![0.0; self.channels * samples];
        self.celt.decode_from_range_coder_with_band_range(
            &mut RangeCoder::new_decoder(bytes),
            8 * bytes.len() as i32,
            samples,
            &mut rows,
            0,
            toc.celt_end_band(),
        );
        rows
    }

    /// The first half of `lead` replaces the frame's start, and the second fades into the frame.
    fn fade_in_from(&mut self, lead: &[f32], frame_samples: usize) {
        let rows = self.samples.chunks_mut(frame_samples);
        for (row, lead) in rows.zip(lead.chunks(BRIDGE_SAMPLES)) {
            row[..FADE_SAMPLES].copy_from_slice(&lead[..FADE_SAMPLES]);
            mix(&mut row[FADE_SAMPLES..], &lead[FADE_SAMPLES..], |x| 1.0 - x);
        }
    }

    /// The frame's end fades into the second half of `tail`.
    fn fade_out_to(&mut self, tail: &[f32], frame_samples: usize) {
        let rows = self.samples.chunks_mut(frame_samples);
        for (row, tail) in rows.zip(tail.chunks(BRIDGE_SAMPLES)) {
            let end = &mut row[frame_samples - FADE_SAMPLES..];
            mix(end, &tail[FADE_SAMPLES..], |x| x);
        }
    }
}

/// Gives `other` a `share` of each sample, as a function of a fade that rises from 0 to 1.
fn mix(samples: &mut [f32], other: &[f32], share: fn(f32) -> f32) {
    for ((sample, other), window) in samples.iter_mut().zip(other).zip(default_mode().window) {
        *sample += share(window * window) * (other - *sample);
    }
}

/// Reads what follows the SILK layer of a frame of `frame_bytes`.
fn read_redundancy(toc: Toc, frame_bytes: usize, bits: &mut RangeCoder) -> Option<Redundancy> {
    let bits_left = 8 * frame_bytes as i32 - bits.tell();
    let is_present = match toc.mode {
        Mode::Hybrid => bits_left >= 37 && bits.decode_bit_logp(12),
        _ => bits_left >= 17,
    };
    is_present.then(|| Redundancy {
        is_leading: bits.decode_bit_logp(1),
        bytes: match toc.mode {
            Mode::Hybrid => bits.dec_uint(256) as usize + 2,
            _ => frame_bytes - (bits.tell() as usize).div_ceil(8),
        },
    })
}
