//! What is done to measurements after they are taken.

mod across_rows;
mod along_time;
mod covariance;
mod dct;
mod decibels;
mod grey;
mod pointwise;
mod shape;
mod summaries;

use ndarray::{Array3, ArrayView3, CowArray, Ix3};
use serde::{Deserialize, Serialize};

pub use across_rows::Norm;
pub(crate) use dct::Dct;
pub use decibels::Floor;
pub(crate) use decibels::bare_db;
pub(crate) use shape::{Shape, check_size, flat, flat_mut, zeros};
pub(crate) use summaries::mean_of;

use crate::error::within;
use crate::values::{check_values, extremes};
use crate::{Error, Result, chroma, cqt};

/// Above the power of any signal that is accepted, with room left for sums.
pub(crate) const MAX_VALUE: f32 = 1e32;
const MAX_WIDTH_FRAMES: usize = 10_001;
const MAX_COVARIANCE_ROWS: usize = 4096;
const MAX_DCT_WEIGHTS: usize = 1 << 26;

/// One operation on an array of (channels, rows, frames).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Step {
    /// 10 · log10(max(x, 1e-10)): `librosa.power_to_db`.
    PowerToDb(Floor),
    /// 20 · log10(max(|x|, 1e-5)): `librosa.amplitude_to_db`.
    AmplitudeToDb(Floor),
    /// [`PowerToDb`](Self::PowerToDb) with a fixed floor for each channel, as a power.
    PowerToDbAbove(Vec<f32>),
    /// [`AmplitudeToDb`](Self::AmplitudeToDb) with a fixed floor for each channel, as an amplitude.
    AmplitudeToDbAbove(Vec<f32>),
    /// sign(x) · 10 · log10(1 + |x|).
    SignedDb,
    /// This many coefficients of the orthonormal DCT-II of each frame.
    Dct(usize),
    /// The derivative along time of a polynomial fitted to neighbouring frames (Savitzky and
    /// Golay): `librosa.feature.delta`. A clip that is too short is fitted whole.
    Delta {
        /// Which derivative, and the polynomial's degree.
        order: usize,
        /// How many frames are fitted. It is odd.
        width: usize,
    },
    /// The mean of this odd number of frames under a Hann window, with zeros beyond the ends.
    Smooth(usize),
    /// Sums the bins of a CQT into twelve rows, from C. [`Cqt::pitch_classes`](crate::Cqt::pitch_classes)
    /// fills in the fields.
    PitchClasses {
        /// A multiple of 12.
        bins_per_octave: usize,
        /// How many semitones the first bin is above a C.
        first_class: usize,
    },
    /// Gives each frame a length of 1, unless it is silent: `librosa.util.normalize`.
    Normalise(Norm),
    /// The levels of CENS: a quarter for each of 0.05, 0.1, 0.2 and 0.4 that a value is above.
    Quantise,
    /// The standard deviation of each frame's rows, as one row.
    RowDeviation,
    /// Turns the four channels of [`Source::CrossMel`](crate::Source::CrossMel) into two. The first is
    /// how many decibels louder the left is. The second is the coherence, |L · conj(R)| / (|L| · |R|),
    /// from 0 to 1. Silence gives 0 for both.
    StereoPosition,
    /// Scales the least value of all channels to 0 and the greatest to 255.
    Grey,
    /// Scales a fixed range for each channel to 0..255, and clips what lies outside.
    GreyBetween(Vec<(f32, f32)>),
    /// The nearest whole number, as an 8-bit picture holds it.
    Round,
    /// The mean of each row, as one frame.
    Mean,
    /// The standard deviation of each row, as one frame: `numpy.std`.
    Deviation,
    /// The upper triangle of the covariance of the rows, row by row, as one frame: `numpy.cov`.
    Covariance,
}

impl Step {
    /// The derivative of this order over librosa's nine frames.
    pub fn delta(order: usize) -> Self {
        Self::Delta { order, width: 9 }
    }

    /// Applies the step to an array that you already have: a view, or an array whose memory it may reuse.
    ///
    /// ```
    /// use timbrel_features::{Floor, Step};
    ///
    /// let mel = ndarray::Array3::from_elem((1, 64, 10), 0.1);
    /// let mfcc = Step::Dct(13).apply(Step::PowerToDb(Floor::LIBROSA).apply(mel.view())?)?;
    /// assert!((mfcc[[0, 0, 0]] + 80.0).abs() < 1e-4);
    /// # Ok::<(), timbrel_features::Error>(())
    /// ```
    pub fn apply<'a>(&self, values: impl Into<CowArray<'a, f32, Ix3>>) -> Result<Array3<f32>> {
        let values = values.into();
        let check = |values: ArrayView3<'_, f32>| {
            check_values(values, -MAX_VALUE..=MAX_VALUE, "give numbers within ±1e32")
        };
        // A bad value shows in a sum, so these steps are spared a trip through memory.
        let is_sum = matches!(
            self,
            Self::Dct(_) | Self::Mean | Self::Deviation | Self::RowDeviation | Self::Covariance
        );
        let checked = match is_sum && !values.is_empty() {
            true => Vec::new(),
            false => check(values.view())?,
        };
        let (channels, rows, _) = values.dim();
        self.shape(Shape {
            channels,
            rows,
            is_summary: false,
        })?;
        let values = if values.is_standard_layout() {
            values
        } else {
            values.as_standard_layout().into_owned().into()
        };
        if !is_sum {
            // The check has found the extremes, which saves a trip through memory.
            return self.settled(&checked).run(values);
        }
        let sums = self.run(values.view().into());
        if !sums.as_ref().is_ok_and(|sums| check(sums.view()).is_ok()) {
            check(values.view())?;
        }
        sums
    }

    /// The step that does the same to one signal without seeing all of it, given the least and the
    /// greatest value that each channel brings here.
    pub(crate) fn settled(&self, extremes: &[(f32, f32)]) -> Self {
        let channels = extremes.len();
        match *self {
            Self::PowerToDb(floor) => {
                Self::PowerToDbAbove(floor.least_powers(channels, |channel| extremes[channel].1))
            }
            Self::AmplitudeToDb(floor) => {
                let peak_of = |channel: usize| extremes[channel].1.max(-extremes[channel].0);
                Self::AmplitudeToDbAbove(floor.least_amplitudes(channels, peak_of))
            }
            Self::Grey => Self::GreyBetween(vec![grey::range_of(extremes)]),
            _ => self.clone(),
        }
    }

    /// Checks the step against the shape that it gets, and gives the shape that it leaves.
    pub(crate) fn shape(&self, mut shape: Shape) -> Result<Shape> {
        let channels_must_be = |wanted: usize, name| {
            let cure = format!("it needs {wanted} channels, and gets {}", shape.channels);
            (shape.channels == wanted)
                .then_some(())
                .ok_or_else(|| Error::setting("a step", name, cure))
        };
        match *self {
            Self::PowerToDb(floor) | Self::AmplitudeToDb(floor) => floor.check()?,
            Self::PowerToDbAbove(ref least) | Self::AmplitudeToDbAbove(ref least) => {
                let name = "a fixed floor";
                within("the number of fixed floors", least.len(), 1..=usize::MAX)?;
                for &least in least {
                    within(name, least, f32::MIN_POSITIVE..=f32::MAX)?;
                }
                if least.len() > 1 {
                    channels_must_be(least.len(), name)?;
                }
            }
            Self::Dct(coefficients) => {
                within(
                    "the number of DCT coefficients",
                    coefficients,
                    1..=shape.rows.min(MAX_DCT_WEIGHTS / shape.rows),
                )?;
                shape.rows = coefficients;
            }
            Self::Delta { .. } | Self::Smooth(_) if shape.is_summary => {
                let cure = "a summary has no time axis, so leave the step out or take it earlier";
                return Err(Error::setting("a step", "along time after a summary", cure));
            }
            Self::Delta { order, width } => {
                check_width("width", width)?;
                within("order", order, 1..=width.min(9) - 1)?;
            }
            Self::Smooth(width) => check_width("smooth", width)?,
            Self::PitchClasses {
                bins_per_octave,
                first_class,
            } => {
                cqt::check_bins_per_octave(bins_per_octave)?;
                if bins_per_octave % chroma::CLASSES != 0 {
                    return Err(Error::setting(
                        "bins_per_octave",
                        bins_per_octave,
                        "pitch classes need a multiple of 12",
                    ));
                }
                within("first_class", first_class, 0..=chroma::CLASSES - 1)?;
                shape.rows = chroma::CLASSES;
            }
            Self::RowDeviation => shape.rows = 1,
            Self::StereoPosition => {
                channels_must_be(4, "stereo_position")?;
                shape.channels = 2;
            }
            Self::GreyBetween(ref ranges) => {
                grey::check(ranges)?;
                if ranges.len() > 1 {
                    channels_must_be(ranges.len(), "grey_between")?;
                }
            }
            Self::Mean | Self::Deviation => shape.is_summary = true,
            Self::Covariance => {
                within(
                    "the number of rows before a covariance",
                    shape.rows,
                    1..=MAX_COVARIANCE_ROWS,
                )?;
                (shape.rows, shape.is_summary) = (shape.rows * (shape.rows + 1) / 2, true);
            }
            Self::SignedDb | Self::Normalise(_) | Self::Quantise | Self::Grey | Self::Round => {}
        }
        Ok(shape)
    }

    /// How many neighbours on each side a frame can depend on, unless it needs them all.
    pub(crate) fn margin_frames(&self) -> Result<usize> {
        let whole = |what, cure| Err(Error::NeedsWholeSignal { what, cure });
        match *self {
            Self::PowerToDb(floor) | Self::AmplitudeToDb(floor) if floor != Floor::None => whole(
                "a floor under the loudest value",
                "use `Floor::None`, `settle` or `extract`",
            ),
            Self::Grey => whole(
                "scaling between the extremes",
                "use `Step::GreyBetween`, `settle` or `extract`",
            ),
            Self::Mean | Self::Deviation | Self::Covariance => whole("a summary", "use `extract`"),
            // The frames at an end take their fit from further inside.
            Self::Delta { width, .. } => Ok(width - 1),
            Self::Smooth(width) => Ok(width / 2),
            _ => Ok(0),
        }
    }

    /// `values` are in standard layout, not empty, and of a shape that was checked.
    fn run(&self, values: CowArray<'_, f32, Ix3>) -> Result<Array3<f32>> {
        Ok(match *self {
            Self::PowerToDb(Floor::None) | Self::AmplitudeToDb(Floor::None) => {
                self.settled(&[Default::default()]).run(values)?
            }
            Self::PowerToDb(_) | Self::AmplitudeToDb(_) | Self::Grey => {
                self.settled(&extremes(values.view())).run(values)?
            }
            Self::PowerToDbAbove(ref least) => decibels::from_power(values, least),
            Self::AmplitudeToDbAbove(ref least) => decibels::from_amplitude(values, least),
            Self::SignedDb => decibels::signed(values),
            Self::Dct(coefficients) => dct::of_frames(&values, coefficients),
            Self::Delta { order, width } => along_time::delta(&values, order, width),
            Self::Smooth(width) => along_time::smooth(&values, width),
            Self::PitchClasses {
                bins_per_octave,
                first_class,
            } => across_rows::pitch_classes(&values, bins_per_octave, first_class),
            Self::Normalise(norm) => across_rows::normalise(values.into_owned(), norm),
            Self::Quantise => across_rows::quantise(values.into_owned()),
            Self::RowDeviation => summaries::row_deviation(&values),
            Self::StereoPosition => decibels::stereo_position(&values),
            Self::GreyBetween(ref ranges) => grey::between(values, ranges),
            Self::Round => pointwise::map(values, [grey::Round]),
            Self::Mean => summaries::mean(&values),
            Self::Deviation => summaries::deviation(&values),
            Self::Covariance => covariance::of_rows(&values)?,
        })
    }
}

fn check_width(name: &'static str, frames: usize) -> Result<()> {
    within(name, frames, 3..=MAX_WIDTH_FRAMES)?;
    match frames % 2 {
        0 => Err(Error::setting(
            name,
            frames,
            "use an odd number, which has a middle frame",
        )),
        _ => Ok(()),
    }
}

/// Runs numbered chains of steps on the same values, and the steps that they start with only once.
pub(crate) fn run_chains(
    mut values: Array3<f32>,
    mut chains: Vec<(usize, &[Step])>,
    results: &mut Vec<(usize, Array3<f32>)>,
) -> Result<()> {
    while let Some(&(_, leader)) = chains.first() {
        let alike: Vec<_> = chains
            .extract_if(.., |(_, steps)| steps.first() == leader.first())
            .collect();
        let own = if chains.is_empty() {
            std::mem::take(&mut values)
        } else {
            values.clone()
        };
        match leader.first() {
            Some(step) => {
                let rest = alike.iter().map(|&(number, steps)| (number, &steps[1..]));
                run_chains(step.run(own.into())?, rest.collect(), results)?;
            }
            None => results.extend(
                alike
                    .iter()
                    .map(|&(number, _)| number)
                    .zip(std::iter::repeat_n(own, alike.len())),
            ),
        }
    }
    Ok(())
}
