//! A recording in memory.

use ndarray::Array2;

use crate::Damage;

/// A decoded recording, as [`read`](crate::read) gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Audio {
    /// Finite samples of shape (channels, samples), in standard layout and never empty.
    ///
    /// Full scale is 1, but nothing is clipped: lossy and float files may peak above it.
    pub samples: Array2<f32>,
    /// Samples per second and channel.
    pub rate_hz: u32,
    /// What was wrong with the file. Empty for a sound one.
    pub damage: Vec<Damage>,
}

impl Audio {
    /// The length of the recording.
    pub fn seconds(&self) -> f64 {
        self.samples.ncols() as f64 / f64::from(self.rate_hz)
    }
}
