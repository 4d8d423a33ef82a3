//! Means, deviations and covariances, summed in double precision.

use ndarray::{Array1, Array3, ArrayRef3, ArrayView1, Axis};

use super::MAX_VALUE;
use crate::Result;
use crate::error::check_values;

fn mean_of(values: ArrayView1<'_, f32>) -> f64 {
    values.fold(0.0, |sum, &value| sum + f64::from(value)) / values.len() as f64
}

fn deviation_of(values: ArrayView1<'_, f32>) -> f32 {
    let mean = mean_of(values);
    let squares = values.fold(0.0, |sum, &value| sum + (f64::from(value) - mean).powi(2));
    (squares / values.len() as f64).sqrt() as f32
}

pub(super) fn mean(values: &ArrayRef3<f32>) -> Array3<f32> {
    values
        .map_axis(Axis(2), |row| mean_of(row) as f32)
        .insert_axis(Axis(2))
}

pub(super) fn deviation(values: &ArrayRef3<f32>) -> Array3<f32> {
    values.map_axis(Axis(2), deviation_of).insert_axis(Axis(2))
}

pub(super) fn row_deviation(values: &ArrayRef3<f32>) -> Array3<f32> {
    let deviations = values.map_axis(Axis(1), deviation_of).insert_axis(Axis(1));
    deviations.as_standard_layout().into_owned()
}

/// A single frame has no spread, and gives zeros.
pub(super) fn covariance(values: &ArrayRef3<f32>) -> Result<Array3<f32>> {
    let (channels, rows, frames) = values.dim();
    let centre = |row: ArrayView1<'_, f32>| row.mapv(f64::from) - mean_of(row);
    let mut triangles = Vec::new();
    for channel in values.outer_iter() {
        let centred: Vec<Array1<f64>> = channel.outer_iter().map(centre).collect();
        for (index, row) in centred.iter().enumerate() {
            let products = centred[index..].iter().map(|other| row.dot(other));
            triangles.extend(products.map(|sum| (sum / (frames - 1).max(1) as f64) as f32));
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
