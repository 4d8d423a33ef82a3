//! The forms in which samples arrive, and their channels.

use std::borrow::Cow;

use ndarray::{ArrayBase, ArrayView1, ArrayView2, Data, Ix1, Ix2};
use serde::{Deserialize, Serialize};

use crate::segment::Segment;
use crate::steps::mean_of;
use crate::{Error, Result};

/// More channels than this, and than samples, mean that the axes are swapped.
const MAX_CHANNELS_OF_FEWER_SAMPLES: usize = 256;

/// Borrowed samples of any number of channels.
///
/// A slice, a `Vec` or a one-dimensional array is one channel. A two-dimensional array is
/// (channels, samples), in any memory order. A slice of slices or of `Vec`s has a channel in each.
///
/// ```
/// use timbrel_features::{Extractor, Recipe, Signal, Source};
///
/// let extractor = Extractor::new(&Recipe::new(8000, [Source::Power.into()]))?;
/// let planar = extractor.extract(&ndarray::array![[0.1, 0.2], [0.7, 0.8]])?;
/// let interleaved = extractor.extract(Signal::interleaved(&[0.1, 0.7, 0.2, 0.8], 2)?)?;
/// assert_eq!(planar, interleaved);
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signal<'a> {
    channels: Vec<ArrayView1<'a, f32>>,
}

/// What becomes of a signal's channels before any feature is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channels {
    /// The result has as many channels as the signal.
    Each,
    /// The result has one channel, from the mean of the signal's.
    Mono,
    /// The result has two channels. A single one is doubled, and more than two are refused.
    Stereo,
}

impl<'a> Signal<'a> {
    /// Samples that alternate between the channels, as sound cards deliver them.
    pub fn interleaved(samples: &'a [f32], channels: usize) -> Result<Self> {
        let length = samples.len().checked_div(channels).unwrap_or(0);
        match ArrayView2::from_shape((length, channels), samples) {
            Ok(view) if view.len() == samples.len() => Ok(view.reversed_axes().into()),
            _ => Err(Error::shape(
                format!("{} interleaved samples", samples.len()),
                format!("give a multiple of its {channels} channels"),
            )),
        }
    }

    /// The number of channels, and the number of samples in each.
    pub(crate) fn dim(&self) -> Result<(usize, usize)> {
        let samples = self.channels.first().map_or(0, ArrayView1::len);
        match self.channels.iter().find(|other| other.len() != samples) {
            Some(other) => Err(Error::shape(
                format!("channels of {samples} and {} samples", other.len()),
                "give all channels the same length",
            )),
            None => Ok((self.channels.len(), samples)),
        }
    }

    /// The length of a whole signal, which must not be empty.
    pub(crate) fn whole_length(&self) -> Result<usize> {
        match self.dim()? {
            (channels, 0) => Err(Error::EmptySignal { channels }),
            (channels, samples) if channels > samples.max(MAX_CHANNELS_OF_FEWER_SAMPLES) => {
                Err(Error::shape(
                    format!("{channels} channels of {samples} samples"),
                    "arrays are (channels, samples), so transpose it",
                ))
            }
            (_, samples) => Ok(samples),
        }
    }

    /// Each channel as a slice, which is a copy only if its samples lie apart.
    pub(crate) fn planar(&self) -> Vec<Cow<'a, [f32]>> {
        let contiguous = |channel: &ArrayView1<'a, f32>| match channel.to_slice() {
            Some(samples) => Cow::Borrowed(samples),
            None => Cow::Owned(channel.to_vec()),
        };
        self.channels.iter().map(contiguous).collect()
    }
}

impl Channels {
    /// How many channels come out when `given` go in.
    pub(crate) fn count(self, given: usize) -> Result<usize> {
        match self {
            Self::Each => Ok(given),
            Self::Mono => Ok(1),
            Self::Stereo if given <= 2 => Ok(2),
            Self::Stereo => Err(Error::shape(
                format!("{given} channels"),
                "the recipe is for stereo, so mix them down to two first",
            )),
        }
    }

    /// The channels that features see. `start` is the position of the signal's first sample.
    pub(crate) fn arrange<'a>(
        self,
        signal: &Signal<'a>,
        start: i64,
    ) -> Result<Vec<Cow<'a, [f32]>>> {
        let mut channels = signal.planar();
        if self.count(channels.len())? > channels.len() {
            channels.push(channels[0].clone());
        } else if self == Self::Mono && channels.len() > 1 {
            let share = 1.0 / channels.len() as f32;
            let mut mean = vec![0.0; channels[0].len()];
            for (channel, samples) in channels.iter().enumerate() {
                // After the mix, an error could no longer name the channel.
                Segment::new(samples, start).check(channel, start..i64::MAX)?;
                for (mean, sample) in mean.iter_mut().zip(samples.iter()) {
                    *mean += share * sample;
                }
            }
            channels = vec![Cow::Owned(mean)];
        }
        Ok(channels)
    }
}

/// A channel without its mean, scaled to a peak of 1.
pub(crate) fn normalised(samples: &[f32]) -> Vec<f32> {
    let mean = mean_of(samples, |sample| sample);
    let mut centred: Vec<f32> = samples
        .iter()
        .map(|&sample| (f64::from(sample) - mean) as f32)
        .collect();
    let peak = centred
        .iter()
        .map(|sample| sample.abs().to_bits())
        .fold(0, u32::max);
    let gain = f32::from_bits(peak).max(1e-20).recip();
    centred.iter_mut().for_each(|sample| *sample *= gain);
    centred
}

impl<'a> From<ArrayView1<'a, f32>> for Signal<'a> {
    fn from(samples: ArrayView1<'a, f32>) -> Self {
        Self {
            channels: vec![samples],
        }
    }
}

impl<'a> From<ArrayView2<'a, f32>> for Signal<'a> {
    fn from(samples: ArrayView2<'a, f32>) -> Self {
        Self {
            channels: samples.into_outer_iter().collect(),
        }
    }
}

impl<'a, S: Data<Elem = f32>> From<&'a ArrayBase<S, Ix1>> for Signal<'a> {
    fn from(samples: &'a ArrayBase<S, Ix1>) -> Self {
        samples.view().into()
    }
}

impl<'a, S: Data<Elem = f32>> From<&'a ArrayBase<S, Ix2>> for Signal<'a> {
    fn from(samples: &'a ArrayBase<S, Ix2>) -> Self {
        samples.view().into()
    }
}

impl<'a> From<&'a [f32]> for Signal<'a> {
    fn from(samples: &'a [f32]) -> Self {
        ArrayView1::from(samples).into()
    }
}

impl<'a, const N: usize> From<&'a [f32; N]> for Signal<'a> {
    fn from(samples: &'a [f32; N]) -> Self {
        samples.as_slice().into()
    }
}

impl<'a> From<&'a Vec<f32>> for Signal<'a> {
    fn from(samples: &'a Vec<f32>) -> Self {
        samples.as_slice().into()
    }
}

impl<'a> From<&[&'a [f32]]> for Signal<'a> {
    fn from(channels: &[&'a [f32]]) -> Self {
        Self {
            channels: channels.iter().copied().map(ArrayView1::from).collect(),
        }
    }
}

impl<'a> From<&'a [Vec<f32>]> for Signal<'a> {
    fn from(channels: &'a [Vec<f32>]) -> Self {
        Self {
            channels: channels.iter().map(ArrayView1::from).collect(),
        }
    }
}
