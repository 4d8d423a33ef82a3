//! Precision, recall and F1: per class, micro and macro.

use ndarray::{Array2, ArrayView2};

use super::{check_shapes, mean_of_defined, share};
use crate::error::{Result, check_count, check_labels};

/// The four outcomes of a yes-or-no decision. A ratio with nothing to divide by is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Present and predicted.
    pub true_positives: usize,
    /// Absent but predicted.
    pub false_positives: usize,
    /// Present but not predicted.
    pub false_negatives: usize,
    /// Absent and not predicted.
    pub true_negatives: usize,
}

impl Counts {
    /// Rows where the class is known to be present: its support.
    pub fn positives(&self) -> usize {
        self.true_positives + self.false_negatives
    }

    /// Rows where the class is known to be absent.
    pub fn negatives(&self) -> usize {
        self.false_positives + self.true_negatives
    }

    fn claims(&self) -> usize {
        self.true_positives + self.false_positives
    }

    /// The share of predicted rows that have the class.
    pub fn precision(&self) -> f64 {
        share(self.true_positives, self.claims()).unwrap_or(0.0)
    }

    /// The share of rows with the class that were predicted.
    pub fn recall(&self) -> f64 {
        share(self.true_positives, self.positives()).unwrap_or(0.0)
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> f64 {
        share(2 * self.true_positives, self.positives() + self.claims()).unwrap_or(0.0)
    }
}

/// Precision, recall and F1 over all classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Average {
    /// See [`Counts::precision`].
    pub precision: f64,
    /// See [`Counts::recall`].
    pub recall: f64,
    /// See [`Counts::f1`].
    pub f1: f64,
}

/// The [`Counts`] of every class. Collect some of them to average over those alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassCounts(Vec<Counts>);

impl ClassCounts {
    /// Counts label vectors of shape (rows, classes), passing over unknown labels.
    pub fn new(truth: ArrayView2<Option<bool>>, predicted: ArrayView2<bool>) -> Result<Self> {
        check_shapes(truth, predicted)?;
        let mut classes = vec![Counts::default(); truth.ncols()];
        for (truth, predicted) in truth.outer_iter().zip(predicted.outer_iter()) {
            for (counts, outcome) in classes.iter_mut().zip(truth.iter().zip(predicted)) {
                match outcome {
                    (Some(true), true) => counts.true_positives += 1,
                    (Some(true), false) => counts.false_negatives += 1,
                    (Some(false), true) => counts.false_positives += 1,
                    (Some(false), false) => counts.true_negatives += 1,
                    (None, _) => {}
                }
            }
        }
        Ok(Self(classes))
    }

    /// Counts one predicted class a row against all the labels that the row lists, as IRMAS's
    /// test set needs. Each listed label that was not predicted is a false negative.
    pub fn from_label_lists(
        truth: &[Vec<usize>],
        predicted: &[usize],
        classes: usize,
    ) -> Result<Self> {
        check_count("predictions", truth.len(), predicted.len())?;
        check_labels(predicted, classes)?;
        let largest = |labels: &Vec<usize>| labels.iter().copied().max().unwrap_or(0);
        check_labels(&truth.iter().map(largest).collect::<Vec<_>>(), classes)?;
        let shape = (truth.len(), classes);
        Self::new(
            Array2::from_shape_fn(shape, |(row, class)| Some(truth[row].contains(&class))).view(),
            Array2::from_shape_fn(shape, |(row, class)| predicted[row] == class).view(),
        )
    }

    /// The counts in the order of the classes.
    pub fn per_class(&self) -> &[Counts] {
        &self.0
    }

    /// The scores of the summed counts, so that every decision weighs the same.
    pub fn micro_average(&self) -> Average {
        let sum = |count: fn(&Counts) -> usize| self.0.iter().map(count).sum();
        let total = Counts {
            true_positives: sum(|counts| counts.true_positives),
            false_positives: sum(|counts| counts.false_positives),
            false_negatives: sum(|counts| counts.false_negatives),
            true_negatives: sum(|counts| counts.true_negatives),
        };
        Self(vec![total]).macro_average()
    }

    /// The mean of the classes' scores, so that every class weighs the same.
    pub fn macro_average(&self) -> Average {
        let mean = |score: fn(&Counts) -> f64| {
            mean_of_defined(self.0.iter().map(|counts| Some(score(counts)))).unwrap_or(0.0)
        };
        Average {
            precision: mean(Counts::precision),
            recall: mean(Counts::recall),
            f1: mean(Counts::f1),
        }
    }
}

impl FromIterator<Counts> for ClassCounts {
    fn from_iter<I: IntoIterator<Item = Counts>>(counts: I) -> Self {
        Self(counts.into_iter().collect())
    }
}
