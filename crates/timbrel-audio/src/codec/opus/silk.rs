//! Opus's speech layer, brought from its own rate to 48 kHz.
//!
//! The standard leaves the resampler to the decoder, and sets aside a delay for it. This one has a
//! linear phase and the delays of ffmpeg's.

use std::f64::consts::PI;

use rusty_opus::range_coder::RangeCoder;
use rusty_opus::silk::dec_api::SilkDecoder;
use rusty_opus::silk::decode_frame::FLAG_DECODE_NORMAL;
use rusty_opus::silk::init_decoder::silk_init_decoder;

use super::RATE_HZ;
use super::toc::Toc;
use crate::kaiser::kaiser;

/// SILK divides longer frames into parts of 20 ms.
const PART_MS: usize = 20;
const MAX_PART_SAMPLES: usize = 320;

/// The filter reaches this many samples to each side, where the delay allows it.
const REACH_SAMPLES: usize = 8;
const KAISER_BETA: f64 = 9.0;

/// Enough for the longest delay and the reach behind it.
const KEPT_SAMPLES: usize = 20;

/// The sums of this many inputs stay in registers. It divides 10 ms at each of SILK's rates.
const RUN_SAMPLES: usize = 40;

#[derive(Default)]
pub(super) struct Silk {
    decoder: Box<SilkDecoder>,
    rate_hz: u32,
    channels: usize,
    /// For each output sample from one input sample to the next, the weights of the inputs.
    phases: Vec<Vec<f32>>,
    /// Where the inputs of a frame's first output start.
    first_input: usize,
    /// For left and right, [`KEPT_SAMPLES`] earlier samples, then those of the last frame.
    inputs: [Vec<f32>; 2],
}

impl Silk {
    /// Decodes the SILK layer of one frame, or gives `None` if it is damaged.
    pub fn decode(&mut self, toc: Toc, bits: &mut RangeCoder) -> Option<()> {
        if (self.rate_hz, self.channels) != (toc.silk_rate_hz(), toc.channels) {
            self.change_to(toc.silk_rate_hz(), toc.channels);
        }
        for channel in &mut self.inputs {
            channel.drain(..channel.len() - KEPT_SAMPLES);
        }
        let frame_ms = toc.frame_samples * 1_000 / RATE_HZ as usize;
        let (decoder, rate_hz) = (&mut *self.decoder, self.rate_hz as i32);
        for part in 0..frame_ms.div_ceil(PART_MS) {
            // Unmixing stereo takes one sample, by which mono is delayed too.
            let mut mono = [decoder.s_stereo_mid[1]; 1 + MAX_PART_SAMPLES];
            let (flag, ms) = (FLAG_DECODE_NORMAL, frame_ms as i32);
            let len = decoder.decode(bits, &mut mono[1..], flag, part == 0, ms, rate_hz);
            let len = usize::try_from(len).ok()?;
            let decoded = match toc.channels {
                1 => [&mono[..len]; 2],
                _ => [&decoder.l_out[..len], &decoder.r_out[..len]],
            };
            for (channel, decoded) in self.inputs.iter_mut().zip(decoded) {
                channel.extend(decoded.iter().map(|&x| f32::from(x) / 32_768.0));
            }
        }
        Some(())
    }

    fn change_to(&mut self, rate_hz: u32, channels: usize) {
        if rate_hz != self.rate_hz {
            self.inputs = [vec![0.0; KEPT_SAMPLES], vec![0.0; KEPT_SAMPLES]];
        }
        let decoder = &mut self.decoder;
        if channels > self.channels {
            silk_init_decoder(&mut decoder.channel_state[1]);
            (decoder.s_stereo_pred_prev_q13, decoder.s_stereo_side) = ([0; 2], [0; 2]);
        }
        (decoder.produce_lr, decoder.n_channels_internal) = (true, channels as i32);

        // The standard's delays are 4.3, 8.3 and 11.3 samples. ffmpeg rounds them up for mono.
        let delay = match rate_hz {
            8_000 => 4,
            12_000 => 8,
            _ => 11,
        } + usize::from(channels == 1);
        let reach = REACH_SAMPLES.min(delay);
        self.phases = interpolator((RATE_HZ / rate_hz) as usize, reach);
        self.first_input = KEPT_SAMPLES + 1 - delay - reach;
        (self.rate_hz, self.channels) = (rate_hz, channels);
    }

    /// Adds the last frame to each channel of `rows`.
    pub fn add_to(&self, rows: &mut [f32], frame_samples: usize) {
        let factor = self.phases.len();
        for (row, input) in rows.chunks_mut(frame_samples).zip(&self.inputs) {
            for (run, outputs) in row.chunks_exact_mut(factor * RUN_SAMPLES).enumerate() {
                let input = &input[self.first_input + run * RUN_SAMPLES..];
                for (phase, weights) in self.phases.iter().enumerate() {
                    let mut sums = [0.0; RUN_SAMPLES];
                    for (shifted, weight) in input.array_windows::<RUN_SAMPLES>().zip(weights) {
                        for (sum, sample) in sums.iter_mut().zip(shifted) {
                            *sum += weight * sample;
                        }
                    }
                    for (outputs, sum) in outputs.chunks_exact_mut(factor).zip(sums) {
                        outputs[phase] += sum;
                    }
                }
            }
        }
    }
}

/// The phases of a windowed sinc that raises the rate by `factor`. Each sums to 1.
fn interpolator(factor: usize, reach: usize) -> Vec<Vec<f32>> {
    let beta = KAISER_BETA * reach as f64 / REACH_SAMPLES as f64;
    let phase = |phase: usize| {
        let centre = (reach - 1) as f64 + phase as f64 / factor as f64;
        let weight = |tap: usize| {
            let x = tap as f64 - centre;
            let sinc = if x == 0.0 {
                1.0
            } else {
                (PI * x).sin() / (PI * x)
            };
            sinc * kaiser(beta, x / reach as f64)
        };
        let weights = (0..2 * reach).map(weight);
        let total: f64 = weights.clone().sum();
        weights.map(|weight| (weight / total) as f32).collect()
    };
    (0..factor).map(phase).collect()
}
