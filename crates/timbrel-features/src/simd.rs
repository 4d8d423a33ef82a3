//! Run-time choice of instructions, and arithmetic that several kernels share.
//!
//! A kernel is generic over the instruction set and `#[inline(always)]`, since it gets the
//! instructions only by being inlined into [`vectorised!`] or [`apart!`].

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::Level;
use fearless_simd::prelude::*;

/// The lanes of the widest vector.
pub(crate) const MAX_LANES: usize = 16;

/// Runs a kernel with the best instructions of this processor.
macro_rules! vectorised {
    ($simd:ident => $kernel:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $kernel)
    };
}

/// Compiles a part of a kernel as a function of its own, with all registers to itself.
macro_rules! apart {
    ($simd:expr, $kernel:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $kernel,
        )
    };
}

pub(crate) use {apart, vectorised};

#[cfg(test)]
thread_local! {
    /// Lets tests run the kernels of lesser processors.
    pub(crate) static FORCED_LEVEL: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = FORCED_LEVEL.get() {
        return level;
    }
    Level::new()
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

/// The vector at the start of `values`.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    S::f32s::from_slice(simd, &values[..S::f32s::LEN])
}

/// The vector at the start of `values`, with zeros where they run out.
#[inline(always)]
pub(crate) fn load_some<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    if values.len() >= S::f32s::LEN {
        return load(simd, values);
    }
    let mut lanes = [0.0; MAX_LANES];
    lanes[..values.len()].copy_from_slice(values);
    load(simd, &lanes)
}

/// Stores as many lanes as fit at the start of `values`.
#[inline(always)]
pub(crate) fn store_some<S: Simd>(vector: S::f32s, values: &mut [f32]) {
    if let Some(whole) = values.get_mut(..S::f32s::LEN) {
        return vector.store_slice(whole);
    }
    let mut lanes = [0.0; MAX_LANES];
    vector.store_slice(&mut lanes[..S::f32s::LEN]);
    values.copy_from_slice(&lanes[..values.len()]);
}

/// Starts to bring `values` into the cache, on processors where that can be asked for safely.
#[inline(always)]
pub(crate) fn prefetch<S: Simd>(simd: S, values: &[f32]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = simd.level().as_sse4_2() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn each_line(_sse: Sse4_2, values: &[f32]) {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                for line in values.as_chunks::<MAX_LANES>().0 {
                    _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
                }
            }
        );
        each_line(sse, values);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (simd, values);
}

/// Turns the rows of a square of vectors into its columns. Only the first `LEN` vectors count.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(square: &mut [S::f32s; MAX_LANES]) {
    let half = S::f32s::LEN / 2;
    for _ in 0..S::f32s::LEN.ilog2() {
        let before = *square;
        for row in 0..half {
            (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + half]);
        }
    }
}

/// The natural logarithm of positive, normal numbers, to 1e-7 or the last place.
#[inline(always)]
pub(crate) fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // x = m · 2^e with m between √½ and √2, and ln m = 2 artanh((m − 1) / (m + 1)).
    let bits: S::i32s = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: S::f32s = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let mut series = splat(simd, 2.0 / 7.0);
    for coefficient in [2.0 / 5.0, 2.0 / 3.0, 2.0] {
        series = series.mul_add(square, coefficient);
    }
    S::f32s::float_from(exponent).mul_add(LN_2, series * ratio)
}

/// Stores a vector of frames in each of `rows`, from `frame` on.
#[inline(always)]
pub(crate) fn store_column<S: Simd>(column: &[S::f32s], rows: &mut [&mut [f32]], frame: usize) {
    for (row, &vector) in rows.iter_mut().zip(column) {
        store_some::<S>(vector, &mut row[frame..]);
    }
}

/// The sum of the products of two slices of one length.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let lanes = S::f32s::LEN;
    // Several sums, so that an addition need not wait for the one before.
    let mut sums = [splat(simd, 0.0); 4];
    let (a, b) = (
        a.chunks_exact(sums.len() * lanes),
        b.chunks_exact(sums.len() * lanes),
    );
    let rest = a.remainder().chunks(lanes).zip(b.remainder().chunks(lanes));
    for (a, b) in a.zip(b) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = load(simd, &a[index * lanes..]).mul_add(load(simd, &b[index * lanes..]), *sum);
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (a, b) in rest {
        sum = load_some(simd, a).mul_add(load_some(simd, b), sum);
    }
    sum.reduce_sum()
}
