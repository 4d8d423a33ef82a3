//! Which classes are taken for which.

use ndarray::{Array2, ArrayView2};

use super::{ClassCounts, Counts};
use crate::error::{Result, check_count, check_labels};

/// How often each true class (a row) was predicted as each class (a column).
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::metrics::Confusion;
///
/// let confusion = Confusion::new(&[0, 0, 1], &[0, 1, 1], 2)?;
/// assert_eq!(confusion.matrix(), array![[1, 1], [0, 1]]);
/// assert_eq!(confusion.class_counts().per_class()[1].precision(), 0.5);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion(Array2<usize>);

impl Confusion {
    /// Counts labels below `classes`.
    pub fn new(truth: &[usize], predicted: &[usize], classes: usize) -> Result<Self> {
        check_count("predictions", truth.len(), predicted.len())?;
        check_labels(truth, classes)?;
        check_labels(predicted, classes)?;
        let mut matrix = Array2::zeros((classes, classes));
        for (&truth, &predicted) in truth.iter().zip(predicted) {
            matrix[[truth, predicted]] += 1;
        }
        Ok(Self(matrix))
    }

    /// The counts, of shape (true class, predicted class).
    pub fn matrix(&self) -> ArrayView2<'_, usize> {
        self.0.view()
    }

    /// Each class against the rest, for precision, recall and F1.
    pub fn class_counts(&self) -> ClassCounts {
        let rows = self.0.sum();
        let counts = self.0.diag().into_iter().enumerate().map(|(class, &hits)| {
            let (positives, claims) = (self.0.row(class).sum(), self.0.column(class).sum());
            Counts {
                true_positives: hits,
                false_positives: claims - hits,
                false_negatives: positives - hits,
                true_negatives: rows + hits - positives - claims,
            }
        });
        counts.collect()
    }
}

/// Gives each label vector the index of the row of `combinations` that it equals.
///
/// Any other vector is the thesis's "others", with the index after the last combination.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::metrics::combination_labels;
///
/// let combinations = array![[true, false], [false, true]];
/// let predicted = array![[false, true], [true, true], [false, false]];
/// assert_eq!(combination_labels(predicted.view(), combinations.view())?, [1, 2, 2]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
pub fn combination_labels(
    vectors: ArrayView2<bool>,
    combinations: ArrayView2<bool>,
) -> Result<Vec<usize>> {
    check_count(
        "labels in each vector",
        combinations.ncols(),
        vectors.ncols(),
    )?;
    let labels = vectors.outer_iter().map(|vector| {
        let known = combinations
            .outer_iter()
            .position(|combination| combination == vector);
        known.unwrap_or(combinations.nrows())
    });
    Ok(labels.collect())
}
