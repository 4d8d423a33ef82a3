//! Values as grey levels.

use fearless_simd::prelude::*;
use ndarray::{Array3, CowArray, Ix3};

use super::MAX_VALUE;
use super::pointwise::{self, Formula};
use crate::{Error, Result};

const WHITE: f32 = 255.0;
const MIN_SPAN: f32 = 1e-30;

pub(super) fn check(ranges: &[(f32, f32)]) -> Result<()> {
    let is_usable = |(low, high): &(f32, f32)| (MIN_SPAN..=MAX_VALUE).contains(&(high - low));
    if ranges.is_empty() || !ranges.iter().all(is_usable) {
        let cure = "give one rising, finite range, or one for each channel";
        return Err(Error::setting("grey_between", format!("{ranges:?}"), cure));
    }
    Ok(())
}

/// One usable range for the `extremes` of all channels. Values that are all the same lie at its
/// bottom.
pub(super) fn range_of(extremes: &[(f32, f32)]) -> (f32, f32) {
    let join = |all: (f32, f32), own: &(f32, f32)| (all.0.min(own.0), all.1.max(own.1));
    match extremes.iter().fold((f32::MAX, f32::MIN), join) {
        (low, high) if high - low < MIN_SPAN => (low, low + low.abs().max(1.0)),
        range => range,
    }
}

/// The values fall into as many equal parts as there are ranges.
pub(super) fn between(values: CowArray<'_, f32, Ix3>, ranges: &[(f32, f32)]) -> Array3<f32> {
    let levels = ranges.iter().map(|&(low, high)| Levels {
        low,
        span: high - low,
    });
    pointwise::map(values, levels)
}

#[derive(Clone, Copy)]
struct Levels {
    low: f32,
    span: f32,
}

impl Formula for Levels {
    #[inline(always)]
    fn of<S: Simd>(self, _: S, x: S::f32s) -> S::f32s {
        ((x - self.low) / self.span * WHITE).max(0.0).min(WHITE)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Round;

impl Formula for Round {
    #[inline(always)]
    fn of<S: Simd>(self, _: S, x: S::f32s) -> S::f32s {
        x.round_ties_even()
    }
}
