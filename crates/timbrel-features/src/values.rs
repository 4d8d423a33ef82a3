//! One pass that checks an array and finds its peaks.

use std::ops::RangeInclusive;

use ndarray::ArrayView3;

use crate::error::{Error, Result};
use crate::simd::vectorised;

/// Refuses an array that is empty, or has a value outside `range`. Gives the greatest value of
/// each channel, or zero if that is greater.
pub(crate) fn check_values(
    values: ArrayView3<'_, f32>,
    range: RangeInclusive<f32>,
    cure: &'static str,
) -> Result<Vec<f32>> {
    if values.is_empty() {
        let found = format!("the shape {:?}", values.dim());
        return Err(Error::shape(found, "give at least one value"));
    }
    let (low, high) = range.into_inner();
    let is_fit = |value: f32| (value >= low) & (value <= high);
    // As integers, positive floats keep their order.
    let tally = |(unfit, peak): (u32, i32), &value: &f32| {
        (
            unfit | u32::from(!is_fit(value)),
            peak.max(value.to_bits() as i32),
        )
    };
    let mut peaks = Vec::new();
    for (channel, values) in values.outer_iter().enumerate() {
        let (unfit, peak) = match values.as_slice_memory_order() {
            Some(values) => vectorised!(_simd => {
                let mut sums = (0, 0);
                for value in values {
                    sums = tally(sums, value);
                }
                sums
            }),
            None => values.fold((0, 0), tally),
        };
        if unfit != 0
            && let Some(((row, frame), &value)) =
                values.indexed_iter().find(|&(_, &value)| !is_fit(value))
        {
            let index = (channel, row, frame);
            return Err(Error::Value { index, value, cure });
        }
        peaks.push(f32::from_bits(peak as u32));
    }
    Ok(peaks)
}
