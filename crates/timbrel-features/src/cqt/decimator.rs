//! Halving the rate between octaves.
//!
//! A general resampler keeps nearly everything under the new Nyquist frequency. The lower octaves
//! look at far less, so a half-band filter of some twenty taps does for them, and every second tap
//! of such a filter is zero.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::prelude::*;

use crate::Padding;
use crate::segment::Segment;
use crate::simd::{MAX_LANES, load, store_some};

/// Kaiser's parameters for 90 dB of attenuation: the shape, and the length times the transition.
const KAISER_BETA: f64 = 8.96;
const KAISER_LENGTH: f64 = 5.72;
/// No more is kept than by soxr, which librosa uses.
const MAX_PASSBAND: f64 = 0.228;
const BLOCK_SAMPLES: usize = 1024;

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
        let tap = |pair: usize| {
            let distance = (2 * pair + 1) as f64;
            let taper =
                bessel_i0(KAISER_BETA * (1.0 - (distance / (2 * pairs) as f64).powi(2)).sqrt());
            (PI * distance / 2.0).sin() / (PI * distance) * taper / bessel_i0(KAISER_BETA)
        };
        Self {
            taps: (0..pairs).map(|pair| tap(pair) as f32).collect(),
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

fn bessel_i0(x: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    for k in 1..30 {
        term *= (x / f64::from(2 * k)).powi(2);
        sum += term;
    }
    sum
}
