//! What can go wrong.

use std::path::{Path, PathBuf};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What can go wrong while reading a corpus or making examples from it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused to read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
    /// An audio file could not be read or written.
    #[error(transparent)]
    Audio(#[from] timbrel_audio::Error),
    /// A file or folder does not hold what it should.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and the cure.
        problem: String,
    },
    /// One line of a table is wrong.
    #[error("{}, line {line}: {problem}", path.display())]
    Line {
        /// The table's file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong, and the cure.
        problem: String,
    },
    /// A data set is not all that was asked for, though no one file is at fault.
    #[error("{0}")]
    Incomplete(String),
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {expected}")]
    Setting {
        /// The setting's name.
        name: &'static str,
        /// Its value.
        value: String,
        /// The values that it may take.
        expected: String,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }

    pub(crate) fn content(path: &Path, problem: impl Into<String>) -> Self {
        Self::Content {
            path: path.into(),
            problem: problem.into(),
        }
    }

    /// Refuses the setting `name` unless it is `valid`.
    pub(crate) fn require(
        valid: bool,
        name: &'static str,
        value: impl std::fmt::Debug,
        expected: &str,
    ) -> Result<(), Self> {
        if valid {
            return Ok(());
        }
        Err(Self::Setting {
            name,
            value: format!("{value:?}"),
            expected: expected.into(),
        })
    }
}
