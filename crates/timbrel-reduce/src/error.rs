//! What can go wrong, and what to do about it.

use std::path::{Path, PathBuf};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why data or settings were refused. Rows and columns count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// There is too little to fit on.
    #[error(
        "{rows} rows of {columns} columns are too few: at least {least_rows} rows and 1 column are needed"
    )]
    TooSmall {
        rows: usize,
        columns: usize,
        least_rows: usize,
    },

    /// Exact PCA would take hours and tens of gigabytes.
    #[error(
        "{rows} rows of {columns} columns are too many for exact PCA, which needs one of the two \
         to be at most {limit}: use incremental PCA with smaller batches"
    )]
    TooLarge {
        rows: usize,
        columns: usize,
        limit: usize,
    },

    /// Two inputs that describe the same things differ in size.
    #[error("expected {expected} {what}, but found {found}")]
    Mismatch {
        what: &'static str,
        expected: usize,
        found: usize,
    },

    /// A value is NaN or infinite.
    #[error(
        "row {row}, column {column} (counting from 0) is {value}: replace it or leave the row out"
    )]
    NotFinite {
        row: usize,
        column: usize,
        value: f64,
    },

    /// Chi-squared met a negative value.
    #[error(
        "row {row}, column {column} (counting from 0) is {value}: chi-squared needs min-max scaling first"
    )]
    Negative {
        row: usize,
        column: usize,
        value: f64,
    },

    /// Finite values give a result that `f32` cannot hold.
    #[error("the values are too large or too small for results in f32: scale the columns first")]
    OutOfRange,

    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {expected}")]
    Setting {
        name: &'static str,
        value: String,
        expected: String,
    },

    /// The linear algebra library failed.
    #[error("the eigendecomposition failed: {cause}")]
    Decomposition { cause: String },

    /// Bytes do not hold the expected kind of model.
    #[error("not a usable {kind}: {problem}")]
    Format { kind: &'static str, problem: String },

    /// A file could not be read, understood or written.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: Cause },

    /// The failure of a [`Source`](crate::Source) from outside this crate.
    #[error(transparent)]
    Source(Cause),
}

impl Error {
    pub(crate) fn in_file(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }

    pub(crate) fn setting(
        name: &'static str,
        value: impl ToString,
        expected: impl ToString,
    ) -> Self {
        Self::Setting {
            name,
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }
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

pub(crate) fn check_columns(expected: usize, found: usize) -> Result<()> {
    check_count("columns, as in training", expected, found)
}

pub(crate) fn check_size((rows, columns): (usize, usize), least_rows: usize) -> Result<()> {
    if rows >= least_rows && columns > 0 {
        return Ok(());
    }
    Err(Error::TooSmall {
        rows,
        columns,
        least_rows,
    })
}
