//! What can go wrong, and what to do about it.

use std::path::PathBuf;

use plotters::drawing::DrawingAreaErrorKind;

/// The result of drawing or saving.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a picture was not drawn or not saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be shown.
    #[error("cannot plot {found}: {cure}")]
    Data {
        /// What was given.
        found: String,
        /// What would work.
        cure: String,
    },

    /// The drawing library failed.
    #[error("cannot draw the picture: {cause}")]
    Drawing {
        /// Its message.
        cause: String,
    },

    /// The file could not be written. Any earlier file of that name is unchanged.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
}

impl Error {
    pub(crate) fn data(found: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Data {
            found: found.into(),
            cure: cure.into(),
        }
    }

    pub(crate) fn drawing(cause: impl ToString) -> Self {
        Self::Drawing {
            cause: cause.to_string(),
        }
    }
}

impl<E: std::error::Error + Send + Sync> From<DrawingAreaErrorKind<E>> for Error {
    fn from(error: DrawingAreaErrorKind<E>) -> Self {
        Self::drawing(error)
    }
}
