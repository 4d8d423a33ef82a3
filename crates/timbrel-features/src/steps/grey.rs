//! Values as grey levels.

use fearless_simd::prelude::*;
use ndarray::Array3;

use super::{MAX_VALUE, flat, flat_mut};
use crate::simd::{load, splat, vectorised};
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

pub(super) fn between_extremes(values: Array3<f32>) -> Array3<f32> {
    let extremes = vectorised!(simd => extremes_of(simd, flat(&values)));
    between(values, &[extremes])
}

#[inline(always)]
fn extremes_of<S: Simd>(simd: S, values: &[f32]) -> (f32, f32) {
    let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    let vectors = values.chunks_exact(S::f32s::LEN);
    let rest = vectors.remainder().iter().copied();
    for vector in vectors {
        (low, high) = (low.min(load(simd, vector)), high.max(load(simd, vector)));
    }
    let lows = rest.clone().chain(low.as_slice().iter().copied());
    let highs = rest.chain(high.as_slice().iter().copied());
    (
        lows.fold(f32::MAX, f32::min),
        highs.fold(f32::MIN, f32::max),
    )
}

/// One usable range for all channels. Values that are all the same lie at its bottom.
pub(super) fn range_of(extremes: &[(f32, f32)]) -> (f32, f32) {
    let join = |all: (f32, f32), own: &(f32, f32)| (all.0.min(own.0), all.1.max(own.1));
    match extremes.iter().fold((f32::MAX, f32::MIN), join) {
        (low, high) if high - low < MIN_SPAN => (low, low + low.abs().max(1.0)),
        range => range,
    }
}

/// The values fall into as many equal parts as there are ranges. An empty range gives black.
pub(super) fn between(mut values: Array3<f32>, ranges: &[(f32, f32)]) -> Array3<f32> {
    let part_length = values.len() / ranges.len();
    for (part, &(low, high)) in flat_mut(&mut values).chunks_mut(part_length).zip(ranges) {
        let span = (high - low).max(f32::MIN_POSITIVE);
        vectorised!(_simd => for value in part {
            *value = ((*value - low) / span * WHITE).clamp(0.0, WHITE);
        });
    }
    values
}

pub(super) fn round(mut values: Array3<f32>) -> Array3<f32> {
    vectorised!(_simd => for value in flat_mut(&mut values) {
        *value = value.round_ties_even();
    });
    values
}
