//! The small transforms from which the lanes' FFT is built.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::complex::Lanes;
use crate::simd::load;

/// e^(−2πik/16) for k = 1, 2 and 3.
const SIXTEENTH_TURN: Complex32 = Complex32::new(0.923_879_5, -0.382_683_43);
const EIGHTH_TURN: Complex32 = Complex32::new(FRAC_1_SQRT_2, -FRAC_1_SQRT_2);
const THREE_SIXTEENTHS: Complex32 = Complex32::new(0.382_683_43, -0.923_879_5);

/// Where a sample lies in the tile, and its weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tap {
    pub(super) offset: u32,
    pub(super) weight: f32,
}

/// The sum and the difference of two tapered samples. One product is fused with each.
#[inline(always)]
fn gather<S: Simd>(simd: S, tile: &[f32], first: Tap, second: Tap) -> (S::f32s, S::f32s) {
    // Against the last place where a vector fits, each load needs just one comparison.
    let last = tile.len() - S::f32s::LEN;
    let (first_at, second_at) = (first.offset as usize, second.offset as usize);
    assert!(first_at <= last && second_at <= last);
    let bare = load(simd, &tile[first_at..]);
    let tapered = load(simd, &tile[second_at..]) * second.weight;
    (
        bare.mul_add(first.weight, tapered),
        bare.mul_sub(first.weight, tapered),
    )
}

/// The same for two points.
#[inline(always)]
fn gather_points<S: Simd>(
    simd: S,
    tile: &[f32],
    first: [Tap; 2],
    second: [Tap; 2],
) -> (Lanes<S>, Lanes<S>) {
    let re = gather(simd, tile, first[0], second[0]);
    let im = gather(simd, tile, first[1], second[1]);
    (Lanes::new(re.0, im.0), Lanes::new(re.1, im.1))
}

/// The rest of a radix-4 butterfly, from the sums and differences of its even and its odd inputs.
#[inline(always)]
fn second_half<S: Simd>(even: (Lanes<S>, Lanes<S>), odd: (Lanes<S>, Lanes<S>)) -> [Lanes<S>; 4] {
    let turned = odd.1.times_minus_i();
    [
        even.0 + odd.0,
        even.1 + turned,
        even.0 - odd.0,
        even.1 - turned,
    ]
}

/// The transform of the four points that lie `step` apart from the start of `taps`.
#[inline(always)]
fn gathered_butterfly<S: Simd>(
    simd: S,
    tile: &[f32],
    taps: &[[Tap; 2]],
    step: usize,
) -> [Lanes<S>; 4] {
    second_half(
        gather_points(simd, tile, taps[0], taps[2 * step]),
        gather_points(simd, tile, taps[step], taps[3 * step]),
    )
}

#[inline(always)]
pub(super) fn leaves_of_8<S: Simd>(
    simd: S,
    tile: &[f32],
    taps: &[[Tap; 2]],
    points: &mut [Lanes<S>],
) {
    let leaves = points.as_chunks_mut::<8>().0.iter_mut();
    for (leaf, taps) in leaves.zip(taps.as_chunks::<8>().0) {
        let even = gathered_butterfly(simd, tile, taps, 2);
        let odd = gathered_butterfly(simd, tile, &taps[1..], 2);
        let odd = [
            odd[0],
            odd[1].times(EIGHTH_TURN),
            odd[2].times_minus_i(),
            odd[3].times(EIGHTH_TURN).times_minus_i(),
        ];
        for k in 0..4 {
            (leaf[k], leaf[k + 4]) = (even[k] + odd[k], even[k] - odd[k]);
        }
    }
}

#[inline(always)]
pub(super) fn leaves_of_16<S: Simd>(
    simd: S,
    tile: &[f32],
    taps: &[[Tap; 2]],
    points: &mut [Lanes<S>],
) {
    let three_eighths = Complex32::new(-FRAC_1_SQRT_2, -FRAC_1_SQRT_2);
    let leaves = points.as_chunks_mut::<16>().0.iter_mut();
    for (leaf, taps) in leaves.zip(taps.as_chunks::<16>().0) {
        let a = gathered_butterfly(simd, tile, taps, 4);
        let b = gathered_butterfly(simd, tile, &taps[1..], 4);
        let c = gathered_butterfly(simd, tile, &taps[2..], 4);
        let d = gathered_butterfly(simd, tile, &taps[3..], 4);
        [leaf[0], leaf[4], leaf[8], leaf[12]] =
            second_half((a[0] + c[0], a[0] - c[0]), (b[0] + d[0], b[0] - d[0]));
        [leaf[1], leaf[5], leaf[9], leaf[13]] = twiddled_butterfly(
            [a[1], b[1], c[1], d[1]],
            [SIXTEENTH_TURN, EIGHTH_TURN, THREE_SIXTEENTHS],
        );
        let turned = c[2].times_minus_i();
        [leaf[2], leaf[6], leaf[10], leaf[14]] = second_half(
            (a[2] + turned, a[2] - turned),
            plus_and_minus(b[2].times(EIGHTH_TURN), d[2], three_eighths),
        );
        [leaf[3], leaf[7], leaf[11], leaf[15]] = twiddled_butterfly(
            [a[3], b[3], c[3], d[3]],
            [THREE_SIXTEENTHS, three_eighths, -SIXTEENTH_TURN],
        );
    }
}

/// Merges four transforms that lie side by side into one.
#[inline(always)]
pub(super) fn merge<S: Simd>(quarters: &mut [Lanes<S>], twiddles: &[[Complex32; 3]]) {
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
pub(super) fn merged_at<S: Simd>(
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
    // Fusing only one of the products evens out the multipliers' and the adders' work.
    let (b, d) = (b.times(once), d.times(thrice));
    second_half(plus_and_minus(a, c, twice), (b + d, b - d))
}

/// `term ± point · twiddle`, all in fused operations.
#[inline(always)]
fn plus_and_minus<S: Simd>(
    term: Lanes<S>,
    point: Lanes<S>,
    twiddle: Complex32,
) -> (Lanes<S>, Lanes<S>) {
    let sum = point.times_plus(twiddle, term);
    let difference = Lanes::new(term.re.mul_sub(2.0, sum.re), term.im.mul_sub(2.0, sum.im));
    (sum, difference)
}
