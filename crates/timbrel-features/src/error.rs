//! What can go wrong, and what to do about it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// The result of planning or extracting.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recipe or a signal was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is impossible, alone or beside the others.
    #[error("{name} is {value}: {cure}")]
    Setting {
        /// The setting's name, as in a recipe's text.
        name: &'static str,
        /// Its value.
        value: String,
        /// What would work.
        cure: String,
    },

    /// Some mel bands fall between two bins of the FFT, so they would always be zero.
    #[error(
        "{empty} of {bands} mel bands hold no bin of an FFT of {fft_samples} samples: \
         use an FFT of {enough_fft_samples}, or fewer bands"
    )]
    EmptyMelBands {
        /// How many bands are empty.
        empty: usize,
        /// How many were asked for.
        bands: usize,
        /// The FFT size that was asked for.
        fft_samples: usize,
        /// A size that fills every band.
        enough_fft_samples: usize,
    },

    /// A text is not a recipe.
    #[error("this is not a feature recipe ({cause}): use the text that a `Recipe` prints")]
    RecipeText {
        /// What is wrong, and where.
        cause: String,
    },

    /// A recipe was written by a later version of this crate.
    #[error(
        "the recipe has version {version}, and this build reads up to version {supported}: \
         update timbrel-features"
    )]
    NewerRecipe {
        /// The recipe's version.
        version: u64,
        /// The newest version that this build reads.
        supported: u64,
    },

    /// The signal has no channels or no samples.
    #[error("the signal is empty ({channels} channels of 0 samples): give at least one sample")]
    EmptySignal {
        /// How many channels it has.
        channels: usize,
    },

    /// A sample is NaN, infinite, or so large that its power would overflow.
    #[error(
        "sample {index} of channel {channel} is {value:e}: \
         repair or remove it, since samples must be numbers within ±1e10"
    )]
    Sample {
        /// Its channel, from 0.
        channel: usize,
        /// Its position in the whole signal, from 0.
        index: u64,
        /// Its value.
        value: f32,
    },

    /// A value of an array of features is NaN, out of range, or negative where it is a power.
    #[error("the value at {index:?} is {value:e}: {cure}")]
    Value {
        /// Its channel, row and frame.
        index: (usize, usize, usize),
        /// The value, or the magnitude of a complex one.
        value: f32,
        /// What would work.
        cure: &'static str,
    },

    /// An input's shape does not suit the recipe.
    #[error("the input has {found}: {cure}")]
    Shape {
        /// What was given.
        found: String,
        /// What would work.
        cure: String,
    },

    /// The recipe cannot be streamed.
    #[error("{what} needs the whole signal: {cure}")]
    NeedsWholeSignal {
        /// The part of the recipe that does.
        what: &'static str,
        /// What would work.
        cure: &'static str,
    },

    /// The cache cannot use a file or a folder.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The kind of failure, for a program to act on. An `io::Error` cannot be cloned or compared.
        kind: std::io::ErrorKind,
        /// The system's reason.
        cause: String,
    },
}

impl Error {
    pub(crate) fn setting(name: &'static str, value: impl Display, cure: impl Display) -> Self {
        Self::Setting {
            name,
            value: value.to_string(),
            cure: cure.to_string(),
        }
    }

    pub(crate) fn shape(found: impl Display, cure: impl Display) -> Self {
        Self::Shape {
            found: found.to_string(),
            cure: cure.to_string(),
        }
    }
}

/// Refuses a setting that is outside `range`, or NaN.
pub(crate) fn within<T: PartialOrd + Display>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let cure = format!("use a value from {} to {}", range.start(), range.end());
    Err(Error::setting(name, value, cure))
}

pub(crate) fn check_rate(rate_hz: u32) -> Result<()> {
    within("rate_hz", rate_hz, 1..=10_000_000)
}
