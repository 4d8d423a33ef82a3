//! Means, deviations and covariances, summed in double precision.

use std::convert::identity;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Array3, ArrayRef3};

use super::{MAX_VALUE, flat};
use crate::Result;
use crate::simd::vectorised;
use crate::values::check_values;

/// Independent running sums, so that an addition need not wait for the one before.
const SUMS: usize = 32;

/// The frames that a covariance centres at a time, so that they stay in the cache.
const CENTRED_FRAMES: usize = 1024;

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

/// A single frame has no spread, and gives zeros.
pub(super) fn covariance(values: &ArrayRef3<f32>) -> Result<Array3<f32>> {
    let (channels, rows, frames) = values.dim();
    let mut triangles = Vec::new();
    for channel in flat(values).chunks(rows * frames) {
        let means = Vec::from_iter(channel.chunks(frames).map(|row| mean_of(row, identity)));
        let mut products = Array2::zeros((rows, rows));
        for first in (0..frames).step_by(CENTRED_FRAMES) {
            let count = CENTRED_FRAMES.min(frames - first);
            let mut centred = Vec::with_capacity(rows * count);
            for (row, mean) in channel.chunks(frames).zip(&means) {
                centred.extend(
                    row[first..][..count]
                        .iter()
                        .map(|&value| f64::from(value) - mean),
                );
            }
            let centred = Array2::from_shape_vec((rows, count), centred).expect("no value is lost");
            let share = 1.0 / (frames - 1).max(1) as f64;
            general_mat_mul(share, &centred, &centred.t(), 1.0, &mut products);
        }
        for (index, row) in products.outer_iter().enumerate() {
            triangles.extend(row.iter().skip(index).map(|&product| product as f32));
        }
    }
    let triangles = Array3::from_shape_vec((channels, rows * (rows + 1) / 2, 1), triangles)
        .expect("a triangle for each channel");
    check_values(
        triangles.view(),
        -MAX_VALUE..=MAX_VALUE,
        "the covariance overflows, so take decibels first",
    )?;
    Ok(triangles)
}
