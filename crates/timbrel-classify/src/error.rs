//! What can go wrong, and the checks that every entry point shares.

use std::path::PathBuf;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a learner or a metric refused its input. Rows and columns count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// There is nothing to learn from or to judge.
    #[error("there are no {what}")]
    Empty { what: &'static str },

    /// Two inputs that describe the same things differ in size.
    #[error("expected {expected} {what}, but found {found}")]
    Mismatch {
        what: &'static str,
        expected: usize,
        found: usize,
    },

    /// A feature is NaN, infinite, or too large for its square to be summed.
    #[error(
        "row {row}, column {column} (counting from 0) is {value:e}: \
         values must be numbers between -1e15 and 1e15, so replace it or scale the column"
    )]
    Value {
        row: usize,
        column: usize,
        value: f32,
    },

    /// A score that should be ranked is NaN.
    #[error("the score of row {row} (counting from 0) is NaN")]
    NanScore { row: usize },

    /// A label is not the index of a class.
    #[error(
        "row {row} (counting from 0) has the label {label}, but labels must be below {classes}"
    )]
    Label {
        row: usize,
        label: usize,
        classes: usize,
    },

    /// Labels that are given as text do not make classes.
    #[error("{problem}")]
    LabelText { problem: String },

    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {expected}")]
    Setting {
        name: &'static str,
        value: String,
        expected: String,
    },

    /// The SVM's solver reached its limit of steps.
    #[error("the SVM did not converge in {steps} steps: standardise the columns or lower C")]
    NotConverged { steps: u64 },

    /// A hierarchy does not fit its classes.
    #[error("the hierarchy cannot be used: {problem}")]
    Hierarchy { problem: String },

    /// Bytes do not hold the expected kind of model.
    #[error("not a usable {kind} model: {problem}")]
    Format { kind: &'static str, problem: String },

    /// A model's file could not be read, understood or written.
    #[error("{}: {cause}", path.display())]
    File {
        path: PathBuf,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The failure of a learner from outside this crate.
    #[error(transparent)]
    Learner(Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) fn check_count(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::Mismatch {
        what,
        expected,
        found,
    })
}

pub(crate) fn check_setting(
    is_valid: bool,
    name: &'static str,
    value: impl ToString,
    expected: impl ToString,
) -> Result<()> {
    if is_valid {
        return Ok(());
    }
    Err(Error::Setting {
        name,
        value: value.to_string(),
        expected: expected.to_string(),
    })
}

pub(crate) fn check_labels(labels: &[usize], classes: usize) -> Result<()> {
    match labels.iter().position(|&label| label >= classes) {
        Some(row) => Err(Error::Label {
            row,
            label: labels[row],
            classes,
        }),
        None => Ok(()),
    }
}
