//! The constant-Q transform of Schörkhuber and Klapuri, with librosa's filters and scaling.

mod decimator;
mod kernels;
mod plan;

use serde::{Deserialize, Serialize};

pub(crate) use plan::CqtPlan;

use crate::error::within;
use crate::{Error, Framing, Norm, Padding, Result, Step, Tuning, chroma};

const C1_HZ: f64 = 32.703_195_662_574_83;
const MAX_BINS: usize = 4096;
/// The equivalent noise bandwidth of a Hann window, in bins, as librosa has it.
const HANN_BANDWIDTH: f64 = 1.500_183_105_468_75;
/// The most that an estimate of the tuning can be, either way.
const MAX_ESTIMATED_BINS: f64 = 0.5;

/// Filters whose frequencies rise by a fixed ratio, and whose widths grow with them.
///
/// ```
/// use timbrel_features::{Cqt, Tuning};
///
/// assert_eq!(Cqt::for_rate(44_100).bins, 84);
/// assert_eq!(Cqt::for_rate(8000).bins, 83); // B7 would pass Nyquist
/// let guitar = Cqt::new(82.4, 96, 24).with_tuning(Tuning::Estimated);
/// assert_eq!(guitar.centres_hz()[24], 164.8);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Cqt {
    /// The frequency of the first bin, before tuning.
    pub min_hz: f64,
    /// The number of bins.
    pub bins: usize,
    /// How many of them make an octave.
    pub bins_per_octave: usize,
    /// A shift of all bins.
    pub tuning: Tuning,
    /// The norm in which each filter has length 1. It changes only each bin's gain.
    pub norm: Norm,
    /// The real number that stands for each complex one.
    pub part: Part,
}

/// A real view of a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// The absolute value.
    Magnitude,
    /// The real part, which changes with a shift of a few samples.
    Real,
    /// The imaginary part.
    Imaginary,
}

pub(crate) fn check_bins_per_octave(bins_per_octave: usize) -> Result<()> {
    within("bins_per_octave", bins_per_octave, 1..=1200)
}

impl Cqt {
    /// The magnitudes of these bins, tuned to A440.
    pub fn new(min_hz: f64, bins: usize, bins_per_octave: usize) -> Self {
        Self {
            min_hz,
            bins,
            bins_per_octave,
            tuning: Tuning::A440,
            norm: Norm::L1,
            part: Part::Magnitude,
        }
    }

    /// Seven octaves of semitones from C1, less any that would pass Nyquist.
    pub fn for_rate(rate_hz: u32) -> Self {
        Self::new(C1_HZ, 84, 12).below_nyquist(rate_hz)
    }

    /// Seven octaves of thirds of a semitone from C1, less any that would pass Nyquist, with the
    /// tuning estimated.
    pub fn for_chroma(rate_hz: u32) -> Self {
        Self::new(C1_HZ, 252, 36)
            .with_tuning(Tuning::Estimated)
            .below_nyquist(rate_hz)
    }

    /// The same transform with another number of bins.
    #[must_use]
    pub fn with_bins(self, bins: usize) -> Self {
        Self { bins, ..self }
    }

    /// The same transform with another tuning.
    #[must_use]
    pub fn with_tuning(self, tuning: Tuning) -> Self {
        Self { tuning, ..self }
    }

    /// The same transform with its filters normalised another way.
    #[must_use]
    pub fn with_norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Another view of the same transform.
    #[must_use]
    pub fn with_part(self, part: Part) -> Self {
        Self { part, ..self }
    }

    /// The frequency of each bin. A tuning that is yet to be estimated counts as none.
    pub fn centres_hz(&self) -> Vec<f64> {
        let tuning = self.tuning_or(0.0);
        (0..self.bins)
            .map(|bin| self.hz_at(bin as f64 + tuning))
            .collect()
    }

    /// The step that folds this transform's bins into twelve pitch classes.
    pub fn pitch_classes(&self) -> Step {
        let classes = chroma::CLASSES as f64;
        let semitones_above_c = classes * (self.min_hz / C1_HZ).log2();
        Step::PitchClasses {
            bins_per_octave: self.bins_per_octave,
            first_class: semitones_above_c.round().rem_euclid(classes) as usize,
        }
    }

    fn tuning_or(&self, estimate: f64) -> f64 {
        match self.tuning {
            Tuning::Bins(bins) => bins,
            Tuning::Estimated => estimate,
        }
    }

    fn hz_at(&self, bin: f64) -> f64 {
        self.min_hz * (bin / self.bins_per_octave as f64).exp2()
    }

    /// How many periods of its frequency each filter lasts.
    fn quality(&self) -> f64 {
        let two_bins = (2.0 / self.bins_per_octave as f64).exp2();
        (two_bins + 1.0) / (two_bins - 1.0)
    }

    /// The upper edge of a bin's filter, at the sharpest tuning that it can have.
    fn upper_edge_hz(&self, bin: usize) -> f64 {
        self.hz_at(bin as f64 + self.tuning_or(MAX_ESTIMATED_BINS))
            * (1.0 + 0.5 * HANN_BANDWIDTH / self.quality())
    }

    fn below_nyquist(self, rate_hz: u32) -> Self {
        let fits = |bin: &usize| self.upper_edge_hz(*bin) <= f64::from(rate_hz) / 2.0;
        self.with_bins((0..self.bins).take_while(fits).count())
    }

    /// Checks the settings and plans the transform, unless that must wait for the signal's tuning.
    pub(crate) fn plan(&self, rate_hz: u32, framing: &Framing) -> Result<Option<CqtPlan>> {
        within("bins", self.bins, 1..=MAX_BINS)?;
        check_bins_per_octave(self.bins_per_octave)?;
        within("min_hz", self.min_hz, 1.0..=f64::from(rate_hz) / 2.0)?;
        let is_tuned = self.tuning.checked()?.is_some();
        let fitting = self.below_nyquist(rate_hz).bins;
        if fitting < self.bins {
            let cure = format!(
                "only {fitting} filters of this CQT lie under Nyquist at {rate_hz} Hz, so use fewer, or a higher rate"
            );
            return Err(Error::setting("bins", self.bins, cure));
        }
        if framing.padding == Padding::None {
            return Err(Error::setting(
                "padding",
                "none",
                "the CQT is centred, so use zeros or reflect",
            ));
        }
        if is_tuned {
            return CqtPlan::new(self, rate_hz, framing).map(Some);
        }
        // The flattest tuning has the longest filters.
        plan::lay_out(
            &self.with_tuning(Tuning::Bins(-MAX_ESTIMATED_BINS)),
            rate_hz,
            framing,
        )
        .map(|_| None)
    }
}
