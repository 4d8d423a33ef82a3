//! How good a set of predictions is, with scikit-learn's definitions.
//!
//! A row with one class has an index as its label. A row with several has a vector of
//! `Option<bool>`, where `None` is an unknown label that counts neither for nor against. A metric
//! that is undefined on its input, such as ROC-AUC without a negative, is `None` and never NaN.
//!
//! ```
//! use ndarray::array;
//! use timbrel_classify::metrics::{ClassCounts, Ranking};
//!
//! let truth = array![[Some(true), None], [Some(false), Some(true)], [Some(true), Some(false)]];
//! let scores = array![[0.9, 0.8], [0.6, 0.7], [0.4, 0.1]];
//!
//! let counts = ClassCounts::new(truth.view(), scores.mapv(|score| score > 0.5).view())?;
//! assert_eq!(counts.macro_average().f1, 0.75);
//! assert_eq!(Ranking::new(truth.column(0), scores.column(0))?.roc_auc(), Some(0.5));
//! # Ok::<(), timbrel_classify::Error>(())
//! ```

mod bootstrap;
mod confusion;
mod counts;
mod ranking;
mod rows;

pub use bootstrap::{Bootstrap, Interval};
pub use confusion::{Confusion, combination_labels, label_confusion};
pub use counts::{Average, ClassCounts, Counts};
pub use ranking::{CurvePoint, Ranking};
pub use rows::{accuracy, any_label_accuracy, commonest_label, exact_match, hamming_loss};

use ndarray::ArrayView2;

use crate::error::{Result, check_count};

/// The mean of the values that are defined, such as the macro average of each class's AP.
pub fn mean_of_defined(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .flatten()
        .fold((0.0, 0_u64), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn check_shapes(truth: ArrayView2<Option<bool>>, predicted: ArrayView2<bool>) -> Result<()> {
    check_count("rows of predictions", truth.nrows(), predicted.nrows())?;
    check_count("columns of predictions", truth.ncols(), predicted.ncols())
}
