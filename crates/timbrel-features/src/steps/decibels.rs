//! Logarithmic scales.

use std::f32::consts::LOG10_E;

use fearless_simd::prelude::*;
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use super::{flat, flat_mut};
use crate::error::within;
use crate::simd::{ln, load_some, splat, store_some, vectorised};
use crate::{Result, parallel};

const MIN_POWER: f32 = 1e-10;
const MIN_AMPLITUDE: f32 = 1e-5;
const TASK_VALUES: usize = 1 << 17;

/// The level that quieter values are raised to: librosa's `top_db`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Floor {
    /// Only the absolute floor of −100 dB. Each frame stands alone, so this can be streamed.
    None,
    /// This many decibels under the loudest value of each channel.
    EachChannel(f32),
    /// This many decibels under the loudest value of all channels, as up to librosa 0.11.
    AllChannels(f32),
}

impl Floor {
    /// The default of librosa 1.1: 80 dB under each channel's loudest value.
    pub const LIBROSA: Self = Self::EachChannel(80.0);

    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::EachChannel(range_db) | Self::AllChannels(range_db) => {
                within("floor", range_db, 0.0..=1000.0)
            }
        }
    }

    pub(super) fn least_powers(self, values: &Array3<f32>) -> Vec<f32> {
        self.least_values(values, 10.0, MIN_POWER)
    }

    /// For each channel, the value that smaller ones are raised to.
    fn least_values(self, values: &Array3<f32>, db_per_decade: f32, absolute: f32) -> Vec<f32> {
        let channels = values.dim().0;
        let (range_db, together) = match self {
            Self::None => return vec![absolute; channels],
            Self::EachChannel(range_db) => (range_db, 1),
            Self::AllChannels(range_db) => (range_db, channels),
        };
        let share = 10_f32.powf(-range_db / db_per_decade);
        let groups = flat(values).chunks(values.len() / channels * together);
        groups
            .flat_map(|group| vec![(peak(group) * share).max(absolute); together])
            .collect()
    }
}

/// The greatest value, or zero. As integers, positive floats keep their order.
fn peak(values: &[f32]) -> f32 {
    let peaks = parallel::map(
        values.chunks(TASK_VALUES),
        |values| vectorised!(_simd => values.iter().map(|value| value.to_bits() as i32).fold(0, i32::max)),
    );
    f32::from_bits(peaks.into_iter().fold(0, i32::max) as u32)
}

#[inline(always)]
pub(super) fn power_db<S: Simd>(simd: S, power: S::f32s, least: f32) -> S::f32s {
    ln(simd, power.max(least)) * (10.0 * LOG10_E)
}

pub(super) fn from_power(values: Array3<f32>, floor: Floor) -> Array3<f32> {
    let least = floor.least_powers(&values);
    rescale(values, &least, Formula::Power)
}

pub(super) fn from_amplitude(mut values: Array3<f32>, floor: Floor) -> Array3<f32> {
    values.mapv_inplace(f32::abs);
    let least = floor.least_values(&values, 20.0, MIN_AMPLITUDE);
    rescale(values, &least, Formula::Amplitude)
}

pub(super) fn signed(values: Array3<f32>) -> Array3<f32> {
    rescale(values, &[1.0], Formula::Signed)
}

#[derive(Clone, Copy)]
enum Formula {
    Power,
    Amplitude,
    Signed,
}

/// The values fall into as many equal parts as there are floors.
fn rescale(mut values: Array3<f32>, least: &[f32], formula: Formula) -> Array3<f32> {
    let part_length = values.len() / least.len();
    let parts = flat_mut(&mut values).chunks_mut(part_length).zip(least);
    let tasks = parts
        .flat_map(|(part, &least)| part.chunks_mut(TASK_VALUES).map(move |task| (task, least)));
    parallel::map(
        tasks,
        |(task, least)| vectorised!(simd => rescale_task(simd, task, least, formula)),
    );
    values
}

#[inline(always)]
fn rescale_task<S: Simd>(simd: S, values: &mut [f32], least: f32, formula: Formula) {
    for values in values.chunks_mut(S::f32s::LEN) {
        let x = load_some(simd, values);
        let decibels = match formula {
            Formula::Power => power_db(simd, x, least),
            Formula::Amplitude => power_db(simd, x, least) * 2.0,
            Formula::Signed => power_db(simd, x.abs() + 1.0, least).copysign(x),
        };
        store_some::<S>(decibels, values);
    }
}

pub(super) fn stereo_position(cross: &Array3<f32>) -> Array3<f32> {
    let (_, rows, frames) = cross.dim();
    let mut position = Array3::zeros((2, rows, frames));
    let (difference, coherence) = flat_mut(&mut position).split_at_mut(rows * frames);
    let outputs = difference
        .chunks_mut(TASK_VALUES)
        .zip(coherence.chunks_mut(TASK_VALUES));
    parallel::map(
        (0..).step_by(TASK_VALUES).zip(outputs),
        |(start, (difference, coherence))| {
            let inputs =
                [0, 1, 2, 3].map(|channel| &flat(cross)[channel * rows * frames + start..]);
            vectorised!(simd => stereo_task(simd, inputs, difference, coherence));
        },
    );
    position
}

#[inline(always)]
fn stereo_task<S: Simd>(
    simd: S,
    [left, right, real, imaginary]: [&[f32]; 4],
    difference: &mut [f32],
    coherence: &mut [f32],
) {
    for at in (0..difference.len()).step_by(S::f32s::LEN) {
        let left = load_some(simd, &left[at..]).max(MIN_POWER);
        let right = load_some(simd, &right[at..]).max(MIN_POWER);
        let decibels = power_db(simd, left, MIN_POWER) - power_db(simd, right, MIN_POWER);
        store_some::<S>(decibels, &mut difference[at..]);
        // Roots come before products, which could overflow.
        let scale = (left.sqrt() * right.sqrt()).recip();
        let (real, imaginary) = (
            load_some(simd, &real[at..]) * scale,
            load_some(simd, &imaginary[at..]) * scale,
        );
        let size = real.mul_add(real, imaginary * imaginary).sqrt();
        store_some::<S>(size.min(splat(simd, 1.0)), &mut coherence[at..]);
    }
}
