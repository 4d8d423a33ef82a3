//! Which classes are taken for which.

use ndarray::{Array2, ArrayView2};

use super::{ClassCounts, Counts, check_shapes};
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

    /// Counts rows that list one or more labels, as IRMAS's test clips do. A row stands under the
    /// label that was found, or else under its first. One without labels is left out.
    pub fn from_label_lists(
        truth: &[Vec<usize>],
        predicted: &[usize],
        classes: usize,
    ) -> Result<Self> {
        check_count("predictions", truth.len(), predicted.len())?;
        let rows = truth.iter().zip(predicted).filter_map(|(listed, &guess)| {
            let found = listed.iter().find(|&&label| label == guess);
            Some((*found.or(listed.first())?, guess))
        });
        let (truth, predicted): (Vec<_>, Vec<_>) = rows.unzip();
        Self::new(&truth, &predicted, classes)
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

/// A confusion matrix of label vectors, whose last row and column stand for no class.
///
/// A class that is found counts on the diagonal. One that is missed counts under each class that
/// the row wrongly claims, or in the last column if there is none. A wrong claim in a row that
/// misses nothing counts in the last row. Unknown labels count nowhere.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::metrics::label_confusion;
///
/// let (yes, no) = (Some(true), Some(false));
/// let truth = array![[yes, no], [yes, no], [yes, None]];
/// let predicted = array![[false, true], [true, true], [false, true]];
/// let matrix = label_confusion(truth.view(), predicted.view())?;
/// assert_eq!(matrix, array![[1, 1, 1], [0, 0, 0], [0, 1, 0]]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
pub fn label_confusion(
    truth: ArrayView2<Option<bool>>,
    predicted: ArrayView2<bool>,
) -> Result<Array2<usize>> {
    check_shapes(truth, predicted)?;
    let nothing = truth.ncols();
    let mut matrix = Array2::zeros((nothing + 1, nothing + 1));
    for (truth, predicted) in truth.outer_iter().zip(predicted.outer_iter()) {
        let (mut missed, mut claimed) = (Vec::new(), Vec::new());
        for (class, outcome) in truth.iter().zip(predicted).enumerate() {
            match outcome {
                (Some(true), true) => matrix[[class, class]] += 1,
                (Some(true), false) => missed.push(class),
                (Some(false), true) => claimed.push(class),
                _ => {}
            }
        }
        match (missed.is_empty(), claimed.is_empty()) {
            (true, false) => missed.push(nothing),
            (false, true) => claimed.push(nothing),
            _ => {}
        }
        for &missed in &missed {
            claimed
                .iter()
                .for_each(|&claimed| matrix[[missed, claimed]] += 1);
        }
    }
    Ok(matrix)
}
