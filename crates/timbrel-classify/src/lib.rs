//! Classical learners, cross-validation and metrics, with scikit-learn's answers.
//!
//! Features are `f32` of shape (rows, columns), and a label is the index of a class. Settings
//! ([`SvmSettings`], [`NeighboursSettings`], [`ExtraTreesSettings`]) are fitted to give a model,
//! which is a [`Classifier`] and can be [`Stored`]. [`Hierarchy`] and [`Folds`] take any learner
//! through a closure, and [`metrics`] judges any predictions. Work runs on rayon's threads, and
//! no result depends on their number.
//!
//! ```
//! use ndarray::array;
//! use timbrel_classify::{Classifier, SvmSettings};
//!
//! let rows = array![[0.0, 0.1], [0.2, 0.0], [1.0, 0.9], [0.8, 1.0]];
//! let svm = SvmSettings::default().fit(rows.view(), &[0, 0, 1, 1])?;
//! assert_eq!(svm.predict(array![[0.9, 0.8], [0.1, 0.2]].view())?, [1, 0]);
//! # Ok::<(), timbrel_classify::Error>(())
//! ```

mod classes;
mod classifier;
mod error;
mod folds;
mod hierarchy;
mod lanes;
pub mod metrics;
mod neighbours;
mod packed;
mod points;
mod shortlist;
mod stored;
mod svm;
mod taxonomy;
mod trees;

pub use classes::Classes;
pub use classifier::{Classifier, MAX_CLASSES};
pub use error::{Error, Result};
pub use folds::{Fold, Folds, GridSearch, Validation};
pub use hierarchy::{Hierarchy, Node};
pub use neighbours::{Metric, Neighbours, NeighboursSettings};
pub use stored::Stored;
pub use svm::{ClassWeights, Kernel, Strategy, Svm, SvmSettings};
pub use taxonomy::Taxonomy;
pub use trees::{ExtraTrees, ExtraTreesSettings};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
