//! Many columns to few: scaling, PCA and feature selection, with scikit-learn's answers.
//!
//! Input is any [`Source`] of shape (rows, columns): an array of `f32` or `f64` in any layout, or
//! an [`NpyFile`] that is read in blocks and never held whole. Reduced rows are `f32`. Every fitted
//! thing can be [`Stored`]. Work runs on rayon's threads, and no result depends on their number.
//!
//! ```
//! use ndarray::array;
//! use timbrel_reduce::{Keep, PcaSettings};
//!
//! let train = array![[1.0, 2.0, 0.0], [2.0, 4.1, 0.0], [3.0, 5.9, 0.1], [4.0, 8.0, 0.0]];
//! let pca = PcaSettings::new(Keep::Variance(0.9)).fit(&train)?;
//! assert_eq!(pca.transform(&array![[2.0, 4.0, 0.0]])?.dim(), (1, 1));
//! # Ok::<(), timbrel_reduce::Error>(())
//! ```
//!
//! The cargo feature `lapack` sends decompositions through ndarray-linalg and the system's
//! OpenBLAS in place of faer.

mod chi_squared;
mod columns;
mod error;
mod linalg;
mod moments;
mod npy;
mod pca;
mod scaler;
mod selection;
mod source;
mod stored;
mod sums;

pub use chi_squared::{chi_squared, chi_squared_per_class};
pub use error::{Error, Result};
pub use npy::NpyFile;
pub use pca::{Keep, Pca, PcaSettings, Spectrum};
pub use scaler::Scaler;
pub use selection::Selection;
pub use source::{Block, Source};
pub use stored::Stored;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
