//! Single numbers that describe the shape of a spectrum.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::Framing;
use crate::simd::{ln, splat};

pub(crate) const ENTROPY_BLOCKS: usize = 10;
/// What pyAudioAnalysis adds to keep silence finite.
pub(crate) const EPSILON: f32 = f64::EPSILON as f32;

/// The bins that count, and the position of each: `first + step · bin`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    bins: usize,
    first: f32,
    step: f32,
}

impl Scale {
    pub(crate) fn hertz(framing: &Framing, rate_hz: u32) -> Self {
        Self {
            bins: framing.bins(),
            first: 0.0,
            step: framing.bin_hz(rate_hz) as f32,
        }
    }

    pub(crate) fn share_of_nyquist(framing: &Framing) -> Self {
        let bins = framing.bins() - 1;
        Self {
            bins,
            first: 0.0,
            step: 1.0 / bins as f32,
        }
    }

    pub(crate) fn counted_from_one(self) -> Self {
        Self {
            first: self.step,
            ..self
        }
    }

    /// The sum of the weights, but never zero, and their mean position.
    #[inline(always)]
    pub(super) fn total_and_centroid<S: Simd>(
        &self,
        simd: S,
        weights: &[S::f32s],
    ) -> (S::f32s, S::f32s) {
        // Summing the sums from the top down weighs each bin by its index plus one.
        let (mut total, mut moment) = (splat(simd, 0.0), splat(simd, 0.0));
        for &weight in weights[1..self.bins].iter().rev() {
            total += weight;
            moment += total;
        }
        total += weights[0];
        let moment = moment.mul_add(self.step, total * self.first);
        let total = total.max(f32::MIN_POSITIVE);
        (total, moment / total)
    }

    #[inline(always)]
    pub(super) fn spread<S: Simd>(&self, simd: S, weights: &[S::f32s]) -> S::f32s {
        let (total, centroid) = self.total_and_centroid(simd, weights);
        let mut sum = splat(simd, 0.0);
        for (bin, &weight) in (0_i32..).zip(&weights[..self.bins]) {
            let distance = centroid - (self.first + self.step * bin as f32);
            sum = (distance * distance).mul_add(weight, sum);
        }
        (sum / total).sqrt()
    }

    #[inline(always)]
    pub(super) fn roll_off<S: Simd>(&self, simd: S, weights: &[S::f32s], share: f32) -> S::f32s {
        let weights = &weights[..self.bins];
        let threshold = sum(simd, weights) * share;
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let (mut so_far, mut bins_below) = (zero, zero);
        for &weight in weights {
            so_far += weight;
            bins_below += so_far.simd_lt(threshold).select(one, zero);
        }
        bins_below.mul_add(self.step, self.first)
    }
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[S::f32s]) -> S::f32s {
    let mut sum = splat(simd, 0.0);
    for &value in values {
        sum += value;
    }
    sum
}

#[inline(always)]
pub(super) fn entropy<S: Simd>(simd: S, power: &[S::f32s]) -> S::f32s {
    let power = &power[..power.len() - 1];
    // pyAudioAnalysis divides magnitudes by the number of bins before it adds its epsilon.
    let total = sum(simd, power) + EPSILON * (power.len() as f32).powi(2);
    let mut nats = splat(simd, 0.0);
    for block in power
        .chunks_exact(power.len() / ENTROPY_BLOCKS)
        .take(ENTROPY_BLOCKS)
    {
        let share = sum(simd, block) / total;
        nats -= share * ln(simd, share + EPSILON);
    }
    nats * LOG2_E
}

/// `earlier` holds the shares of the vector of frames before, and gets those of this one.
#[inline(always)]
pub(super) fn flux<S: Simd>(simd: S, magnitude: &[S::f32s], earlier: &mut Vec<S::f32s>) -> S::f32s {
    let magnitude = &magnitude[..magnitude.len() - 1];
    earlier.resize(magnitude.len(), splat(simd, 0.0));
    let scale = (sum(simd, magnitude) + EPSILON * (magnitude.len() as f32).powi(2)).recip();
    let is_last_lane =
        S::f32s::from_fn(simd, |lane| lane as f32).simd_eq((S::f32s::LEN - 1) as f32);
    let mut flux = splat(simd, 0.0);
    for (&magnitude, earlier) in magnitude.iter().zip(earlier) {
        let share = magnitude * scale;
        let change = share
            - is_last_lane
                .select(*earlier, share)
                .rotate_elements_right::<1>();
        flux = change.mul_add(change, flux);
        *earlier = share;
    }
    flux
}
