//! Sixteen floats as the unit of storage and of arithmetic.
//!
//! That is one AVX-512 register, two of AVX2 or four of NEON, so one kernel serves them all.

use std::f32::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::{f32x16, f64x8, prelude::*};

pub(crate) const LANES: usize = 16;

/// One cache line of floats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub(crate) struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: f32x16<S>) {
        vector.store_slice(&mut self.0);
    }

    /// Adds `scale` times these values to sums in double precision.
    #[inline(always)]
    pub fn add_scaled_to<S: Simd>(&self, simd: S, sums: &mut [f64; LANES], scale: f64) {
        let (low, high) = self.load(simd).widen();
        for (half, sums) in [low, high]
            .into_iter()
            .zip(sums.as_chunks_mut::<{ LANES / 2 }>().0)
        {
            half.mul_add(scale, f64x8::from_slice(simd, sums))
                .store_slice(sums);
        }
    }
}

/// Single floats of a run of [`Lanes`].
pub(crate) trait Floats {
    fn at(&self, index: usize) -> f32;
    fn set(&mut self, index: usize, value: f32);
}

impl Floats for [Lanes] {
    #[inline(always)]
    fn at(&self, index: usize) -> f32 {
        self[index / LANES].0[index % LANES]
    }

    #[inline(always)]
    fn set(&mut self, index: usize, value: f32) {
        self[index / LANES].0[index % LANES] = value;
    }
}

/// 2^x − `offset` for x ≤ 0, which stays accurate near x = 0 when the offset is 1.
///
/// x stops at −60, so that no later product is subnormal, which some processors are slow at.
#[inline(always)]
pub(crate) fn exp2_minus<S: Simd>(x: f32x16<S>, offset: f32) -> f32x16<S> {
    // Adding 1.5 · 2^23 rounds to a whole number, left in the low bits with the exponent's bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let x = x.max(-60.0);
    let rounded = x + ROUNDER;
    let whole_power = f32x16::<S>::from_bits(rounded.to_bits() << 23);
    let rest = (x - (rounded - ROUNDER)) * LN_2;
    let mut series = rest * (1.0 / 5040.0) + 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    whole_power.mul_add(series * rest, whole_power - offset)
}

/// log₂ x for x ≥ 0, where 0 gives −127.
#[inline(always)]
pub(crate) fn log2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let biased_exponent = (x * SQRT_2).to_bits() >> 23;
    let exponent = biased_exponent.to_float::<f32x16<S>>() - 127.0;
    // Within a factor of √2 of 1, where the series of 2 atanh((m − 1) / (m + 1)) is short.
    let mantissa = f32x16::<S>::from_bits(x.to_bits() + (127 << 23) - (biased_exponent << 23));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let mut series = square * (1.0 / 7.0) + 0.2;
    for coefficient in [1.0 / 3.0, 1.0] {
        series = series.mul_add(square, coefficient);
    }
    (series * ratio).mul_add(2.0 * LOG2_E, exponent)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn powers_and_logarithms_match_the_standard_library() {
        for level in [Level::baseline(), Level::new()] {
            for step in 0..2000 {
                let x = 1e-7 * 1.01_f32.powi(step);
                let ours = dispatch!(level, simd => {
                    let x = f32x16::splat(simd, x);
                    [exp2_minus(-x, 0.0)[0], exp2_minus(-x, 1.0)[0], log2(x)[0]]
                });
                let x = f64::from(x);
                let exact = [
                    (-x).exp2(),
                    (-x * std::f64::consts::LN_2).exp_m1(),
                    x.log2(),
                ];
                for (ours, exact) in ours.into_iter().zip(exact) {
                    assert!(
                        (f64::from(ours) / exact - 1.0).abs() < 4e-7,
                        "{x}: {ours} {exact}"
                    );
                }
            }
        }
    }
}
