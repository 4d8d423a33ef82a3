//! One pass that checks an array and finds its extremes.

use std::ops::RangeInclusive;

use ndarray::{ArrayView2, ArrayView3};

use crate::error::{Error, Result};
use crate::parallel::{self, TASK_VALUES};
use crate::simd::vectorised;

/// Refuses an array that is empty, or has a value outside `range`. Gives its [`extremes`].
pub(crate) fn check_values(
    values: ArrayView3<'_, f32>,
    range: RangeInclusive<f32>,
    cure: &'static str,
) -> Result<Vec<(f32, f32)>> {
    if values.is_empty() {
        let found = format!("the shape {:?}", values.dim());
        return Err(Error::shape(found, "give at least one value"));
    }
    let extremes = extremes(values);
    let is_fit = |value: &f32| range.contains(value);
    if !extremes
        .iter()
        .all(|(low, high)| is_fit(low) && is_fit(high))
        && let Some((index, &value)) = values.indexed_iter().find(|(_, value)| !is_fit(value))
    {
        return Err(Error::Value { index, value, cure });
    }
    Ok(extremes)
}

/// The least and the greatest value of each channel. A NaN lies beyond every number.
pub(crate) fn extremes(values: ArrayView3<'_, f32>) -> Vec<(f32, f32)> {
    // This orders the bits of floats as `total_cmp` does, and is its own inverse.
    let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let join = |a: (i32, i32), b: (i32, i32)| (a.0.min(b.0), a.1.max(b.1));
    let widen = |keys, value: &f32| {
        let key = ordered(value.to_bits() as i32);
        join(keys, (key, key))
    };
    let none = (i32::MAX, i32::MIN);
    let of_task = |values: &[f32]| {
        vectorised!(_simd => {
            let mut keys = none;
            for value in values {
                keys = widen(keys, value);
            }
            keys
        })
    };
    let of_channel = |values: ArrayView2<'_, f32>| {
        let (low, high) = match values.as_slice_memory_order() {
            Some(values) => {
                let tasks = parallel::map(values.chunks(TASK_VALUES), of_task);
                tasks.into_iter().fold(none, join)
            }
            None => values.fold(none, widen),
        };
        [low, high]
            .map(|key| f32::from_bits(ordered(key) as u32))
            .into()
    };
    values.outer_iter().map(of_channel).collect()
}
