//! A real FFT of a power of two, with a frame in each lane.
//!
//! Even and odd samples are the real and imaginary parts of a complex transform of half the
//! length, which is decimated in time. Its leaves gather their samples from a tile in
//! digit-reversed order and taper them on the way. Radix-4 passes then merge neighbours, depth
//! first, so that all but the last run in the first-level cache. The last pass also untangles
//! the spectra of the even and the odd samples into that of the frame, which saves a trip through
//! the second-level cache.

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use num_complex::{Complex32, Complex64};

use super::complex::Lanes;
use super::tile::TileShape;
use crate::simd::{load, prefetch};

/// Leaves and their first merges are done for this many points at a time.
const BLOCK_POINTS: usize = 128;

/// Where a sample lies in the tile, and its weight.
#[derive(Clone, Copy, Debug)]
struct Tap {
    offset: u32,
    weight: f32,
}

#[derive(Clone, Debug)]
pub(super) struct LaneFft {
    /// 4 or 8, so that a power of four is left for the passes.
    leaf_points: usize,
    /// The real and the imaginary part of each point, in the order of the leaves.
    taps: Vec<[Tap; 2]>,
    /// For each pass, the twiddles of each of its butterflies.
    passes: Vec<Vec<[Complex32; 3]>>,
    untangling: Vec<Complex32>,
}

impl LaneFft {
    pub(super) fn supports(fft_samples: usize) -> bool {
        fft_samples.is_power_of_two() && fft_samples >= 32
    }

    pub(super) fn new(taper: &[f32], shape: &TileShape) -> Self {
        let points = taper.len() / 2;
        let leaf_points = 4 << (points.ilog2() % 2);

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
            if self.leaf_points == 4 {
                leaves_of_4(simd, tile, taps, block);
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

#[inline(always)]
fn gather<S: Simd>(simd: S, tile: &[f32], [re, im]: [Tap; 2]) -> Lanes<S> {
    // Against the last place where a vector fits, each load needs just one comparison.
    let last = tile.len() - S::f32s::LEN;
    let (re_at, im_at) = (re.offset as usize, im.offset as usize);
    assert!(re_at <= last && im_at <= last);
    Lanes::new(
        load(simd, &tile[re_at..]) * re.weight,
        load(simd, &tile[im_at..]) * im.weight,
    )
}

#[inline(always)]
fn butterfly<S: Simd>(a: Lanes<S>, b: Lanes<S>, c: Lanes<S>, d: Lanes<S>) -> [Lanes<S>; 4] {
    second_half(a + c, a - c, b, d)
}

/// The rest of a butterfly, once its first and third inputs are combined.
#[inline(always)]
fn second_half<S: Simd>(
    even_sum: Lanes<S>,
    even_difference: Lanes<S>,
    b: Lanes<S>,
    d: Lanes<S>,
) -> [Lanes<S>; 4] {
    let (odd_sum, odd_difference) = (b + d, (b - d).times_minus_i());
    [
        even_sum + odd_sum,
        even_difference + odd_difference,
        even_sum - odd_sum,
        even_difference - odd_difference,
    ]
}

#[inline(always)]
fn gathered_butterfly<S: Simd>(simd: S, tile: &[f32], taps: [[Tap; 2]; 4]) -> [Lanes<S>; 4] {
    butterfly(
        gather(simd, tile, taps[0]),
        gather(simd, tile, taps[1]),
        gather(simd, tile, taps[2]),
        gather(simd, tile, taps[3]),
    )
}

#[inline(always)]
fn leaves_of_4<S: Simd>(simd: S, tile: &[f32], taps: &[[Tap; 2]], points: &mut [Lanes<S>]) {
    for (leaf, taps) in points.as_chunks_mut().0.iter_mut().zip(taps.as_chunks().0) {
        *leaf = gathered_butterfly(simd, tile, *taps);
    }
}

#[inline(always)]
fn leaves_of_8<S: Simd>(simd: S, tile: &[f32], taps: &[[Tap; 2]], points: &mut [Lanes<S>]) {
    let eighth_turn = Complex32::new(FRAC_1_SQRT_2, -FRAC_1_SQRT_2);
    let leaves = points.as_chunks_mut::<8>().0.iter_mut();
    for (leaf, taps) in leaves.zip(taps.as_chunks::<8>().0) {
        let even = gathered_butterfly(simd, tile, [taps[0], taps[2], taps[4], taps[6]]);
        let odd = gathered_butterfly(simd, tile, [taps[1], taps[3], taps[5], taps[7]]);
        let odd = [
            odd[0],
            odd[1].times(eighth_turn),
            odd[2].times_minus_i(),
            odd[3].times(eighth_turn).times_minus_i(),
        ];
        for k in 0..4 {
            (leaf[k], leaf[k + 4]) = (even[k] + odd[k], even[k] - odd[k]);
        }
    }
}

/// Merges four transforms that lie side by side into one.
#[inline(always)]
fn merge<S: Simd>(quarters: &mut [Lanes<S>], twiddles: &[[Complex32; 3]]) {
    let (a, rest) = quarters.split_at_mut(twiddles.len());
    let (b, rest) = rest.split_at_mut(twiddles.len());
    let (c, d) = rest.split_at_mut(twiddles.len());
    let points = a.iter_mut().zip(b).zip(c).zip(d);
    for ((((a, b), c), d), &twiddles) in points.zip(twiddles) {
        [*a, *b, *c, *d] = twiddled_butterfly([*a, *b, *c, *d], twiddles);
    }
}

/// The `k`-th butterfly of [`merge`].
#[inline(always)]
fn merged_at<S: Simd>(
    quarters: &[Lanes<S>],
    twiddles: &[[Complex32; 3]],
    k: usize,
) -> [Lanes<S>; 4] {
    let step = twiddles.len();
    let inputs = [
        quarters[k],
        quarters[k + step],
        quarters[k + 2 * step],
        quarters[k + 3 * step],
    ];
    twiddled_butterfly(inputs, twiddles[k])
}

#[inline(always)]
fn twiddled_butterfly<S: Simd>(
    [a, b, c, d]: [Lanes<S>; 4],
    [once, twice, thrice]: [Complex32; 3],
) -> [Lanes<S>; 4] {
    // Fusing one of the products with its sum and difference evens out the multipliers' and the
    // adders' work.
    let even_sum = c.times_plus(twice, a);
    let even_difference = Lanes::new(
        a.re.mul_sub(2.0, even_sum.re),
        a.im.mul_sub(2.0, even_sum.im),
    );
    second_half(even_sum, even_difference, b.times(once), d.times(thrice))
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
