//! What a perceptual codec does at a low bit rate: it empties the valleys between partials.
//!
//! A model that has not heard this takes any instrument in such a file for a clean synthesiser.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rustdct::DctPlanner;
use rustdct::mdct::{Mdct, window_fn};

use crate::random::{Draw, Random};

/// The long blocks of MP3, and of Vorbis and AAC.
const HOP_SECONDS: [f32; 3] = [0.013, 0.023, 0.023];
/// Hops are rounded to a multiple of this, for a fast transform.
const HOP_STEP: usize = 64;
/// A coefficient is masked by those within this distance, plus a share of its frequency.
const MASKING_HZ: f32 = 100.0;
const MASKING_SHARE: RangeInclusive<f32> = 0.1..=0.3;
/// Below this frequency the steps are finer in proportion, down to this share.
const COARSE_FROM_HZ: f32 = 1500.0;
const FINEST_SHARE: f32 = 0.25;

pub(super) struct Codec {
    rate_hz: f32,
    transforms: [Arc<dyn Mdct<f32>>; HOP_SECONDS.len()],
}

impl std::fmt::Debug for Codec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Codec({} Hz)", self.rate_hz)
    }
}

impl Codec {
    pub fn new(rate_hz: u32) -> Self {
        let (rate_hz, mut planner) = (rate_hz as f32, DctPlanner::new());
        let transforms = HOP_SECONDS.map(|seconds| {
            let hop = (seconds * rate_hz / HOP_STEP as f32).round() as usize * HOP_STEP;
            planner.plan_mdct(hop, window_fn::vorbis_invertible)
        });
        Self {
            rate_hz,
            transforms,
        }
    }

    /// Rounds each MDCT coefficient to a step of `coarseness` times the level of its neighbours.
    pub fn damage(&self, samples: &mut [f32], coarseness: f32, random: &mut Random) {
        let Some(transform) = self.transforms.choose(random) else {
            return;
        };
        let (hop, masking_share) = (transform.len(), random.within(&MASKING_SHARE));
        let bin_hz = self.rate_hz / (2 * hop) as f32;
        // Each bin's neighbours, and what turns their energy into the square of its step.
        let neighbourhood = |bin: usize| {
            let hz = (bin as f32 + 0.5) * bin_hz;
            let reach = ((MASKING_HZ + masking_share * hz) / bin_hz) as usize;
            let bins = bin.saturating_sub(reach)..(bin + reach + 1).min(hop);
            let step = coarseness * (hz / COARSE_FROM_HZ).clamp(FINEST_SHARE, 1.0);
            (step * step / bins.len() as f32, bins)
        };
        let neighbourhoods: Vec<_> = (0..hop).map(neighbourhood).collect();

        let mut input = vec![0.0; samples.len().next_multiple_of(hop) + 2 * hop];
        input[hop..][..samples.len()].copy_from_slice(samples);
        let mut output = vec![0.0; input.len()];
        let (mut coefficients, mut scratch) =
            (vec![0.0; hop], vec![0.0; transform.get_scratch_len()]);
        // The energy below each bin, in f64 because the treble's is a small difference of these.
        let mut below = vec![0.0; hop + 1];
        for start in (0..input.len() - hop).step_by(hop) {
            let (earlier, later) = input[start..][..2 * hop].split_at(hop);
            transform.process_mdct_with_scratch(earlier, later, &mut coefficients, &mut scratch);
            for (bin, &value) in coefficients.iter().enumerate() {
                below[bin + 1] = below[bin] + f64::from(value * value);
            }
            for (value, (scale, bins)) in coefficients.iter_mut().zip(&neighbourhoods) {
                let step = (scale * (below[bins.end] - below[bins.start]) as f32).sqrt();
                if step > 0.0 {
                    *value = (*value / step).round() * step;
                }
            }
            let (earlier, later) = output[start..][..2 * hop].split_at_mut(hop);
            transform.process_imdct_with_scratch(&coefficients, earlier, later, &mut scratch);
        }
        samples.copy_from_slice(&output[hop..][..samples.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mix;
    use crate::random::stream;

    #[test]
    fn the_error_is_that_of_rounding_to_the_step() {
        for (seed, rate_hz) in (0..).zip([8000, 16_000, 44_100, 96_000]) {
            let mut random = stream(seed, 0);
            let noise: Vec<f32> = (0..20_001).map(|_| random.within(&(-1.0..=1.0))).collect();
            for coarseness in [0.0, 0.4, 1.2] {
                let mut error = noise.clone();
                Codec::new(rate_hz).damage(&mut error, coarseness, &mut random);
                mix::add(&mut error, &noise, -1.0);
                // Rounding adds a twelfth of the step's square, and the bass has finer steps.
                let (share, most) = (
                    mix::rms(&error) / mix::rms(&noise),
                    coarseness / 12_f32.sqrt(),
                );
                assert!(
                    (0.8 * most..1.03 * most + 1e-5).contains(&share),
                    "{rate_hz} Hz, {coarseness}: {share}"
                );
            }
        }
    }
}
