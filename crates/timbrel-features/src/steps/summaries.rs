//! Means and deviations, summed in double precision.

use std::convert::identity;

use ndarray::{Array3, ArrayRef3};

use super::flat;
use crate::simd::vectorised;

/// Independent running sums, so that an addition need not wait for the one before.
const SUMS: usize = 32;

/// The mean of `term` over `values`.
pub(crate) fn mean_of(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<SUMS>();
    // Sums that the kernel owns stay in registers, and borrowed ones do not.
    let sums = vectorised!(_simd => {
        let mut sums = [0.0; SUMS];
        for chunk in chunks {
            for lane in 0..SUMS {
                sums[lane] += term(chunk[lane].into());
            }
        }
        sums
    });
    let rest = rest.iter().map(|&value| term(value.into()));
    sums.into_iter().chain(rest).sum::<f64>() / values.len() as f64
}

fn of_each_row(values: &ArrayRef3<f32>, summary: impl Fn(&[f32]) -> f64) -> Array3<f32> {
    let (channels, rows, frames) = values.dim();
    let summaries = flat(values).chunks(frames).map(|row| summary(row) as f32);
    Array3::from_shape_vec((channels, rows, 1), summaries.collect()).expect("one for each row")
}

pub(super) fn mean(values: &ArrayRef3<f32>) -> Array3<f32> {
    of_each_row(values, |row| mean_of(row, identity))
}

pub(super) fn deviation(values: &ArrayRef3<f32>) -> Array3<f32> {
    of_each_row(values, |row| {
        let mean = mean_of(row, identity);
        mean_of(row, |value| (value - mean).powi(2)).sqrt()
    })
}

pub(super) fn row_deviation(values: &ArrayRef3<f32>) -> Array3<f32> {
    let (channels, rows, frames) = values.dim();
    let mut deviations = Vec::with_capacity(channels * frames);
    for channel in flat(values).chunks(rows * frames) {
        // About the first row, one pass gives the variance without cancelling.
        let (mut sums, mut squares) = (vec![0.0; frames], vec![0.0; frames]);
        vectorised!(_simd => for row in channel.chunks(frames) {
            let totals = sums.iter_mut().zip(&mut squares);
            for ((sum, square), (&value, &first)) in totals.zip(row.iter().zip(channel)) {
                let offset = f64::from(value) - f64::from(first);
                (*sum, *square) = (*sum + offset, *square + offset * offset);
            }
        });
        let count = rows as f64;
        let deviation =
            |(sum, square): (f64, f64)| (square * count - sum * sum).abs().sqrt() / count;
        deviations.extend(sums.into_iter().zip(squares).map(|x| deviation(x) as f32));
    }
    Array3::from_shape_vec((channels, 1, frames), deviations).expect("one for each frame")
}
