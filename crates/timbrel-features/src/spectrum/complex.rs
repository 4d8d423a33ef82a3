//! Complex numbers with a frame in each lane.

use std::ops::{Add, Sub};

use fearless_simd::prelude::*;
use num_complex::Complex32;

use crate::simd::{splat, store_some};

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd> {
    pub(crate) re: S::f32s,
    pub(crate) im: S::f32s,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub(crate) fn new(re: S::f32s, im: S::f32s) -> Self {
        Self { re, im }
    }

    #[inline(always)]
    pub(crate) fn zero(simd: S) -> Self {
        Self::new(splat(simd, 0.0), splat(simd, 0.0))
    }

    #[inline(always)]
    pub(crate) fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    #[inline(always)]
    pub(crate) fn times(self, factor: Complex32) -> Self {
        Self::new(
            self.re.mul_sub(factor.re, self.im * factor.im),
            self.re.mul_add(factor.im, self.im * factor.re),
        )
    }

    #[inline(always)]
    pub(crate) fn times_plus(self, factor: Complex32, term: Self) -> Self {
        Self::new(
            self.re
                .mul_add(factor.re, (-self.im).mul_add(factor.im, term.re)),
            self.re
                .mul_add(factor.im, self.im.mul_add(factor.re, term.im)),
        )
    }

    #[inline(always)]
    pub(crate) fn times_minus_i(self) -> Self {
        Self::new(self.im, -self.re)
    }

    /// Stores the frames from `frame` on in a row where real and imaginary parts alternate.
    #[inline(always)]
    pub(crate) fn store(self, row: &mut [f32], frame: usize) {
        let (earlier, later) = self.re.interleave(self.im);
        store_some::<S>(earlier, &mut row[2 * frame..]);
        if let Some(rest) = row.get_mut(2 * frame + S::f32s::LEN..) {
            store_some::<S>(later, rest);
        }
    }

    #[inline(always)]
    pub(crate) fn power(self) -> S::f32s {
        self.re.mul_add(self.re, self.im * self.im)
    }
}

impl<S: Simd> Add for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl<S: Simd> Sub for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}
