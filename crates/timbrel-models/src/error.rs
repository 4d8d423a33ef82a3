//! What can go wrong.

use std::path::{Path, PathBuf};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the caller's own, from a closure or an iterator that it supplied.
pub type CallerError = Box<dyn std::error::Error + Send + Sync>;

/// What can go wrong in this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The layers do not fit together, or are too large.
    #[error("the architecture is not possible: {problem}")]
    Architecture {
        /// The layer, the value and the cure.
        problem: String,
    },
    /// Inputs or labels do not suit the network.
    #[error("{problem}")]
    Input {
        /// The value and the cure.
        problem: String,
    },
    /// A setting is out of its range.
    #[error("{name} is {value}; it must be {expected}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// The value given.
        value: String,
        /// What it may be.
        expected: String,
    },
    /// The features were made with another recipe than the model was trained on.
    #[error(
        "the model was trained on the recipe {expected}, not {given}; make the features with the model's own recipe"
    )]
    Recipe {
        /// The model's recipe.
        expected: String,
        /// The recipe of the features.
        given: String,
    },
    /// Training diverged. The last checkpoint is left as it was.
    #[error(
        "the loss or the weights are no longer finite at step {step}; lower the learning rate, or scale the inputs"
    )]
    Diverged {
        /// The step, counted from 1.
        step: u64,
    },
    /// The bytes are not a whole file of the expected kind.
    #[error("it is not a whole timbrel {kind}: {problem}; copy or make it again")]
    Damaged {
        /// `model` or `checkpoint`.
        kind: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The file comes from a later release.
    #[error(
        "it is in format {found}, and this release reads up to format {supported}; upgrade timbrel"
    )]
    NewerFormat {
        /// The file's version.
        found: u64,
        /// The latest version that this release knows.
        supported: u64,
    },
    /// The checkpoint was written by a run with other data, layers or settings.
    #[error(
        "it belongs to a run with other {difference}; repeat that run, or delete the checkpoint to start afresh"
    )]
    OtherRun {
        /// What differs.
        difference: &'static str,
    },
    /// A file could not be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: Box<Error>,
    },
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// candle failed, such as when a GPU runs out of memory.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
    /// The caller's closure or iterator failed.
    #[error(transparent)]
    Caller(CallerError),
}

impl Error {
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: Box::new(self),
        }
    }

    pub(crate) fn caller(error: impl Into<CallerError>) -> Self {
        Self::Caller(error.into())
    }
}

/// Refuses a setting unless it is `valid`.
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: impl std::fmt::Debug,
    expected: impl Into<String>,
) -> Result<(), Error> {
    if valid {
        Ok(())
    } else {
        Err(Error::Setting {
            name,
            value: format!("{value:?}"),
            expected: expected.into(),
        })
    }
}
