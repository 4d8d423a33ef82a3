//! Steps that combine the rows of each frame, as chroma features do.

use ndarray::{Array3, ArrayRef3, Axis, Zip};
use serde::{Deserialize, Serialize};

use crate::chroma::CLASSES;
use crate::parallel;

const CENS_THRESHOLDS: [f32; 4] = [0.05, 0.1, 0.2, 0.4];

/// A way to measure the length of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Norm {
    /// The sum of the magnitudes.
    L1,
    /// The root of the sum of the squares.
    L2,
    /// The greatest magnitude.
    Max,
}

impl Norm {
    pub(crate) fn of(self, values: &[f64]) -> f64 {
        self.finish(
            values
                .iter()
                .fold(0.0, |total, &value| self.add(total, value)),
        )
    }

    fn add(self, total: f64, value: f64) -> f64 {
        match self {
            Self::L1 => total + value.abs(),
            Self::L2 => total + value * value,
            Self::Max => total.max(value.abs()),
        }
    }

    fn finish(self, total: f64) -> f64 {
        if self == Self::L2 {
            total.sqrt()
        } else {
            total
        }
    }
}

pub(super) fn normalise(mut values: Array3<f32>, norm: Norm) -> Array3<f32> {
    parallel::map(values.outer_iter_mut(), |mut channel| {
        let mut gains =
            channel.fold_axis(Axis(0), 0.0, |&total, &value| norm.add(total, value.into()));
        gains.mapv_inplace(|total| match norm.finish(total) {
            length if length < f32::MIN_POSITIVE.into() => 1.0,
            length => length.recip(),
        });
        for row in channel.rows_mut() {
            Zip::from(row)
                .and(&gains)
                .for_each(|value, gain| *value = (f64::from(*value) * gain) as f32);
        }
    });
    values
}

pub(super) fn pitch_classes(
    values: &ArrayRef3<f32>,
    bins_per_octave: usize,
    first_class: usize,
) -> Array3<f32> {
    let (channels, _, frames) = values.dim();
    let bins_per_class = bins_per_octave / CLASSES;
    let mut classes = Array3::zeros((channels, CLASSES, frames));
    parallel::map(
        values.outer_iter().zip(classes.outer_iter_mut()),
        |(bins, mut classes)| {
            for (bin, row) in bins.outer_iter().enumerate() {
                let nearest = (bin + bins_per_class / 2) / bins_per_class;
                let mut class = classes.row_mut((first_class + nearest) % CLASSES);
                class += &row;
            }
        },
    );
    classes
}

pub(super) fn quantise(values: Array3<f32>) -> Array3<f32> {
    values.mapv_into(|value| {
        CENS_THRESHOLDS
            .iter()
            .map(|&level| if value > level { 0.25 } else { 0.0 })
            .sum()
    })
}
