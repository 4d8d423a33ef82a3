//! Logarithmic scales.

use std::f32::consts::LOG10_E;

use fearless_simd::prelude::*;
use ndarray::{Array3, ArrayRef3, CowArray, Ix3};
use serde::{Deserialize, Serialize};

use super::pointwise::{self, Formula};
use super::{flat, flat_mut};
use crate::error::within;
use crate::parallel::TASK_VALUES;
use crate::simd::{ln, load_some, splat, store_some, vectorised};
use crate::{Result, parallel};

const MIN_POWER: f32 = 1e-10;
const MIN_AMPLITUDE: f32 = 1e-5;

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

    /// For each channel, the power that smaller ones are raised to, given each channel's peak.
    pub(crate) fn least_powers(self, channels: usize, peak_of: impl Fn(usize) -> f32) -> Vec<f32> {
        self.least_values(channels, peak_of, 10.0, MIN_POWER)
    }

    /// The same for amplitudes.
    pub(super) fn least_amplitudes(
        self,
        channels: usize,
        peak_of: impl Fn(usize) -> f32,
    ) -> Vec<f32> {
        self.least_values(channels, peak_of, 20.0, MIN_AMPLITUDE)
    }

    fn least_values(
        self,
        channels: usize,
        peak_of: impl Fn(usize) -> f32,
        db_per_decade: f32,
        absolute: f32,
    ) -> Vec<f32> {
        let under = |peak: f32, range_db: f32| {
            (peak * 10_f32.powf(-range_db / db_per_decade)).max(absolute)
        };
        let peaks = (0..channels).map(peak_of);
        match self {
            Self::None => vec![absolute; channels],
            Self::EachChannel(range_db) => peaks.map(|peak| under(peak, range_db)).collect(),
            Self::AllChannels(range_db) => {
                vec![under(peaks.fold(0.0, f32::max), range_db); channels]
            }
        }
    }
}

/// The decibels of a power, before any floor.
#[inline(always)]
pub(crate) fn bare_db<S: Simd>(simd: S, power: S::f32s) -> S::f32s {
    ln(simd, power.max(f32::MIN_POSITIVE)) * (10.0 * LOG10_E)
}

/// The floor comes last, so that MFCCs can take the logarithm before they know it.
#[inline(always)]
fn power_db<S: Simd>(simd: S, power: S::f32s, least: f32) -> S::f32s {
    bare_db(simd, power).max(bare_db(simd, splat(simd, least)))
}

pub(super) fn from_power(values: CowArray<'_, f32, Ix3>, least: &[f32]) -> Array3<f32> {
    pointwise::map(values, least.iter().copied().map(Scale::Power))
}

pub(super) fn from_amplitude(values: CowArray<'_, f32, Ix3>, least: &[f32]) -> Array3<f32> {
    pointwise::map(values, least.iter().copied().map(Scale::Amplitude))
}

pub(super) fn signed(values: CowArray<'_, f32, Ix3>) -> Array3<f32> {
    pointwise::map(values, [Scale::Signed])
}

/// Powers and amplitudes have a floor.
#[derive(Clone, Copy)]
enum Scale {
    Power(f32),
    Amplitude(f32),
    Signed,
}

impl Formula for Scale {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, x: S::f32s) -> S::f32s {
        match self {
            Self::Power(least) => power_db(simd, x, least),
            Self::Amplitude(least) => power_db(simd, x.abs(), least) * 2.0,
            Self::Signed => power_db(simd, x.abs() + 1.0, 1.0).copysign(x),
        }
    }
}

pub(super) fn stereo_position(cross: &ArrayRef3<f32>) -> Array3<f32> {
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
