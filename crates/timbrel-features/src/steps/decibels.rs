//! Logarithmic scales.

use std::f32::consts::LOG10_E;

use fearless_simd::prelude::*;
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::within;
use crate::simd::{ln, load_some, store_some, vectorised};

const MIN_POWER: f32 = 1e-10;

/// The level that quieter values are raised to: librosa's `top_db`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Floor {
    /// Only the absolute floor of −100 dB. Each frame stands alone, so this can be streamed.
    None,
    /// This many decibels under the loudest value of each channel.
    EachChannel(f32),
}

impl Floor {
    /// The default of librosa 1.1: 80 dB under each channel's loudest value.
    pub const LIBROSA: Self = Self::EachChannel(80.0);

    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::EachChannel(range_db) => within("floor", range_db, 0.0..=1000.0),
        }
    }
}

pub(super) fn from_power(values: &mut Array3<f32>, floor: Floor) {
    for channel in values.outer_iter_mut() {
        let channel = channel.into_slice().expect("steps get standard layout");
        let least = match floor {
            Floor::None => 0.0,
            Floor::EachChannel(range_db) => {
                channel.iter().copied().fold(0.0, f32::max) * 10_f32.powf(-range_db / 10.0)
            }
        };
        vectorised!(simd => to_decibels(simd, channel, least.max(MIN_POWER)));
    }
}

#[inline(always)]
fn to_decibels<S: Simd>(simd: S, values: &mut [f32], least: f32) {
    for values in values.chunks_mut(S::f32s::LEN) {
        let decibels = ln(simd, load_some(simd, values).max(least)) * (10.0 * LOG10_E);
        store_some::<S>(decibels, values);
    }
}
