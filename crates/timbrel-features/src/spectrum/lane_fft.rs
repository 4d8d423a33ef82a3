//! A real FFT of a power of two, with a frame in each lane.
//!
//! Even and odd samples are the real and imaginary parts of a complex transform of half the
//! length, which is decimated in time. Its leaves gather their samples from a tile in
//! digit-reversed order, taper them, and transform 8 or 16 points in registers, since stores cost
//! more than arithmetic. Radix-4 passes then merge neighbours, depth first, so that all but the
//! last run in the first-level cache. The last pass also untangles the spectra of the even and the
//! odd samples into that of the frame, which saves a trip through the second-level cache.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use num_complex::{Complex32, Complex64};

use super::butterflies::{Tap, leaves_of_8, leaves_of_16, merge, merged_at};
use super::complex::Lanes;
use super::tile::TileShape;
use crate::simd::prefetch;

/// Leaves and their first merges are done for this many points at a time.
const BLOCK_POINTS: usize = 128;

#[derive(Clone, Debug)]
pub(super) struct LaneFft {
    /// 8 or 16, so that a power of four is left for the passes.
    leaf_points: usize,
    /// The real and the imaginary part of each point, in the order of the leaves.
    taps: Vec<[Tap; 2]>,
    /// For each pass, the twiddles of each of its butterflies.
    passes: Vec<Vec<[Complex32; 3]>>,
    untangling: Vec<Complex32>,
}

impl LaneFft {
    pub(super) fn supports(fft_samples: usize) -> bool {
        fft_samples.is_power_of_two() && fft_samples >= 64
    }

    pub(super) fn new(taper: &[f32], shape: &TileShape) -> Self {
        let points = taper.len() / 2;
        let leaf_points = 16 >> (points.ilog2() % 2);

        let mut order: Vec<usize> = (0..leaf_points).collect();
        let mut passes = Vec::new();
        let circle = unit_circle(taper.len());
        while order.len() < points {
            let step = taper.len() / (4 * order.len());
            let twiddles = |k| [1, 2, 3].map(|power| circle[power * k * step]);
            passes.push((0..order.len()).map(twiddles).collect());
            order = (0..4)
                .flat_map(|digit| order.iter().map(move |point| 4 * point + digit))
                .collect();
        }

        // Untangling doubles every bin, so the taper is halved.
        let tap = |sample: usize| Tap {
            offset: shape.offset_of(sample) as u32,
            weight: 0.5 * taper[sample],
        };
        Self {
            leaf_points,
            taps: order.iter().map(|n| [tap(2 * n), tap(2 * n + 1)]).collect(),
            passes,
            untangling: circle[points / 2..points].to_vec(),
        }
    }

    /// The four quarters of the half-length transform, not yet merged, of the frames that start at
    /// the beginning of `tile`. The samples `ahead` come from memory meanwhile, a few with each block.
    #[inline(always)]
    pub(super) fn tangled<S: Simd>(
        &self,
        simd: S,
        tile: &[f32],
        ahead: &[f32],
        points: &mut [Lanes<S>],
    ) {
        assert!(tile.len() >= S::f32s::LEN);
        let block_points = BLOCK_POINTS.min(self.taps.len());
        let share = ahead.len() * block_points / self.taps.len();
        for (index, taps) in self.taps.chunks_exact(block_points).enumerate() {
            let end = (index + 1) * block_points;
            let block = &mut points[end - block_points..end];
            if self.leaf_points == 16 {
                leaves_of_16(simd, tile, taps, block);
            } else {
                leaves_of_8(simd, tile, taps, block);
            }
            prefetch(simd, &ahead[index * share..][..share]);
            for twiddles in &self.passes[..self.passes.len() - 1] {
                let merged_points = 4 * twiddles.len();
                if end & (merged_points - 1) != 0 {
                    break;
                }
                let ready = &mut points[end - merged_points.max(block_points)..end];
                for quarters in ready.chunks_exact_mut(merged_points) {
                    merge(quarters, twiddles);
                }
            }
        }
    }

    /// Turns the quarters into the spectrum, in place. It has one more point.
    #[inline(always)]
    pub(super) fn untangle<S: Simd>(&self, points: &mut [Lanes<S>]) {
        self.last_pass(
            points,
            #[inline(always)]
            |points, bin, value| points[bin] = value,
        );
    }

    /// The power of each bin, straight from the quarters.
    #[inline(always)]
    pub(super) fn untangle_power<S: Simd>(&self, points: &mut [Lanes<S>], power: &mut [S::f32s]) {
        self.last_pass(
            points,
            #[inline(always)]
            |_, bin, value| power[bin] = value.power(),
        );
    }

    /// Butterflies `k` and `quarter − k` give each other's mirror images, which untangling needs.
    /// A bin is handed to `put` only after the point in its place has been read.
    #[inline(always)]
    fn last_pass<S: Simd>(
        &self,
        points: &mut [Lanes<S>],
        mut put: impl FnMut(&mut [Lanes<S>], usize, Lanes<S>),
    ) {
        let twiddles = &self.passes[self.passes.len() - 1][..];
        let (quarter, half) = (twiddles.len(), 4 * twiddles.len());
        let (points, untangling) = (&mut points[..=half], &self.untangling[..2 * quarter]);
        // A closure might not be inlined, and would then lose the kernel's instructions.
        macro_rules! put_pair {
            ($bin:expr, $low:expr, $high:expr) => {
                let (low, high) = untangle_pair($low, $high, untangling[$bin]);
                put(points, $bin, low);
                put(points, half - $bin, high);
            };
        }
        let [first, second, middle, fourth] = merged_at(points, twiddles, 0);
        put_pair!(0, first, first);
        put_pair!(quarter, second, fourth);
        for k in 1..=quarter / 2 {
            let (own, mirror) = (
                merged_at(points, twiddles, k),
                merged_at(points, twiddles, quarter - k),
            );
            put_pair!(k, own[0], mirror[3]);
            put_pair!(quarter + k, own[1], mirror[2]);
            put_pair!(quarter - k, mirror[0], own[3]);
            put_pair!(2 * quarter - k, mirror[1], own[2]);
        }
        put(points, half / 2, (middle + middle).conj());
    }
}

/// e^(−2πik/n) for each k. Only a quarter of the circle needs sines.
fn unit_circle(n: usize) -> Vec<Complex32> {
    let mut circle = Vec::with_capacity(n);
    for k in 0..n / 4 {
        let point = Complex64::cis(-TAU * k as f64 / n as f64);
        circle.push(Complex32::new(point.re as f32, point.im as f32));
    }
    for k in 0..n - n / 4 {
        circle.push(circle[k] * -Complex32::I);
    }
    circle
}

/// Bins `k` and `half − k` from the points at the same places. `twiddle` is −i · e^(−2πik/n).
#[inline(always)]
fn untangle_pair<S: Simd>(
    low: Lanes<S>,
    high: Lanes<S>,
    twiddle: Complex32,
) -> (Lanes<S>, Lanes<S>) {
    let even = low + high.conj();
    let odd = (low - high.conj()).times(twiddle);
    (even + odd, Lanes::new(even.re - odd.re, odd.im - even.im))
}
