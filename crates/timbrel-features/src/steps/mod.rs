//! What is done to measurements after they are taken.

mod decibels;

use ndarray::Array3;
use serde::{Deserialize, Serialize};

pub use decibels::Floor;

use crate::Result;

/// One operation on an array of (channels, rows, frames).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Step {
    /// 10 · log10(max(x, 1e-10)), as `librosa.power_to_db`.
    PowerToDb(Floor),
}

impl Step {
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::PowerToDb(floor) => floor.check(),
        }
    }

    pub(crate) fn is_frame_wise(&self) -> bool {
        matches!(self, Self::PowerToDb(Floor::None))
    }

    pub(crate) fn run(&self, mut values: Array3<f32>) -> Array3<f32> {
        match self {
            Self::PowerToDb(floor) => decibels::from_power(&mut values, *floor),
        }
        values
    }
}
