//! Halving the rate between octaves.
//!
//! A general resampler keeps nearly everything under the new Nyquist frequency. The lower octaves
//! look at far less, so a half-band filter of some twenty taps does for them, and every second tap
//! of such a filter is zero.
//!
//! The filter does show at the ends. librosa's rings on beyond them, and cutting that off at each
//! octave leaves a click of about 1% of a short clip. To give its numbers, we keep our own filter's
//! output beyond the ends, and subtract what librosa's would have put there.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;

use crate::Padding;
use crate::segment::Segment;
use crate::simd::{MAX_LANES, dot, load, store_some};

/// Kaiser's parameters for 90 dB of attenuation: the shape, and the length times the transition.
const KAISER_BETA: f64 = 8.96;
const KAISER_LENGTH: f64 = 5.72;
/// No more is kept than by soxr, which librosa uses.
const MAX_PASSBAND: f64 = 0.228;
const BLOCK_SAMPLES: usize = 1024;
/// The cutoff and the reach of a Kaiser filter that is within 3e-5 of soxr's high-quality one.
const SOXR_CUTOFF: f64 = 0.239_218;
pub(super) const SOXR_REACH: i64 = 160;

static SOXR_TAPS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    (-SOXR_REACH..SOXR_REACH)
        .map(|distance| low_pass(SOXR_CUTOFF, SOXR_REACH, distance))
        .collect()
});

#[derive(Clone, Debug)]
pub(super) struct Decimator {
    /// The taps at distances 1, 3, 5 and so on, on both sides. The middle one is a half.
    taps: Vec<f32>,
}

impl Decimator {
    /// Keeps frequencies up to `passband`, in cycles per input sample.
    pub(super) fn new(passband: f64) -> Self {
        let transition = 0.5 - 2.0 * passband.min(MAX_PASSBAND);
        let pairs = (KAISER_LENGTH / transition / 4.0).ceil() as usize + 1;
        let reach = 2 * pairs as i64;
        Self {
            taps: (1..reach)
                .step_by(2)
                .map(|distance| low_pass(0.25, reach, distance))
                .collect(),
        }
    }

    /// How far an output looks to either side, in input samples.
    pub(super) fn reach(&self) -> i64 {
        2 * self.taps.len() as i64
    }

    /// Makes `output` the samples at `positions` of the signal at half its rate.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &self,
        simd: S,
        input: Segment<'_>,
        positions: Range<i64>,
        output: &mut Vec<f32>,
    ) {
        let (lanes, pairs) = (S::f32s::LEN, self.taps.len());
        output.resize((positions.end - positions.start) as usize, 0.0);
        let room = BLOCK_SAMPLES + 2 * pairs + 2 * MAX_LANES;
        let (mut even, mut odd, mut spare) = (vec![0.0; room], vec![0.0; room], Vec::new());
        for (start, block) in positions
            .step_by(BLOCK_SAMPLES)
            .zip(output.chunks_mut(BLOCK_SAMPLES))
        {
            let count = 2 * (block.len() + 2 * pairs).next_multiple_of(lanes);
            let samples = input.padded(2 * start - self.reach(), count, Padding::Zeros, &mut spare);
            let halves = even
                .chunks_exact_mut(lanes)
                .zip(odd.chunks_exact_mut(lanes));
            for (samples, (even, odd)) in samples.chunks_exact(2 * lanes).zip(halves) {
                let parts = load(simd, samples).deinterleave(load(simd, &samples[lanes..]));
                parts.0.store_slice(even);
                parts.1.store_slice(odd);
            }
            for (index, block) in block.chunks_mut(lanes).enumerate() {
                let odd = &odd[index * lanes..][..2 * pairs + lanes - 1];
                let mut sum = load(simd, &even[index * lanes + pairs..]) * 0.5;
                let (before, after) = (
                    odd[..pairs + lanes - 1].windows(lanes).rev(),
                    odd[pairs..].windows(lanes),
                );
                for ((before, after), &tap) in before.zip(after).zip(&self.taps) {
                    sum = (load(simd, before) + load(simd, after)).mul_add(tap, sum);
                }
                store_some::<S>(sum, block);
            }
        }
    }
}

/// Subtracts soxr's ringing from the samples of `output` that lie outside `0..length`.
#[inline(always)]
pub(super) fn cut_ringing<S: Simd>(
    simd: S,
    input: Segment<'_>,
    length: i64,
    output_start: i64,
    output: &mut [f32],
) {
    let (taps, mut spare) = (&SOXR_TAPS[..], Vec::new());
    let output_end = output_start + output.len() as i64;
    for position in (output_start..output_end.min(0)).chain(length.max(output_start)..output_end) {
        let samples = input.padded(
            2 * position - SOXR_REACH,
            taps.len(),
            Padding::Zeros,
            &mut spare,
        );
        output[(position - output_start) as usize] -= dot(simd, samples, taps);
    }
}

/// One tap of a sinc under a Kaiser window.
fn low_pass(cutoff: f64, reach: i64, distance: i64) -> f32 {
    let (share, angle) = (distance as f64 / reach as f64, PI * distance as f64);
    let sinc = if distance == 0 {
        2.0 * cutoff
    } else {
        (2.0 * cutoff * angle).sin() / angle
    };
    (sinc * bessel_i0(KAISER_BETA * (1.0 - share * share).sqrt()) / bessel_i0(KAISER_BETA)) as f32
}

fn bessel_i0(x: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    for k in 1..30 {
        term *= (x / f64::from(2 * k)).powi(2);
        sum += term;
    }
    sum
}
