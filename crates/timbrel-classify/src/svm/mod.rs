//! Support vector machines.

mod bank;
mod kernel;
mod machines;
mod probability;
mod settings;
mod solver;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis};
use serde::{Deserialize, Serialize};

pub use settings::{ClassWeights, Kernel, Strategy, SvmSettings};

use crate::classifier::{Classifier, MAX_CLASSES, best_classes, check_rows, score_in_tiles};
use crate::error::{Result, check_setting};
use crate::points::GROUP_ROWS;
use crate::stored::Stored;
use bank::{Bank, Contest};
use machines::Machines;

/// A fitted support vector machine for any number of classes.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::{Classifier, Kernel, Strategy, SvmSettings};
///
/// let rows = array![[0.0, 0.0], [0.0, 1.0], [4.0, 0.0], [4.0, 1.0], [2.0, 5.0]];
/// let settings = SvmSettings {
///     kernel: Kernel::Linear,
///     strategy: Strategy::OneVersusRest,
///     ..SvmSettings::default()
/// };
/// let svm = settings.fit(rows.view(), &[0, 0, 1, 1, 2])?;
/// assert_eq!(svm.predict(array![[5.0, 0.0], [2.0, 6.0]].view())?, [1, 2]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Svm {
    columns: usize,
    classes: usize,
    banks: Vec<Bank>,
}

impl Svm {
    /// Every machine's decision, of shape (rows, machines), for the classes seen in training.
    ///
    /// One versus one has the pairs (0, 1), (0, 2), … (1, 2), …, and is positive for the first of a
    /// pair. One versus rest has the classes in order, and [`Strategy::SvmPerClass`] has them once
    /// for each list of columns.
    pub fn decisions(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.score(rows, self.contests().count(), &|decisions, mut scores| {
            scores.zip_mut_with(&decisions, |score, &decision| *score = decision as f32);
        })
    }

    /// The probability of each class, of shape (rows, classes).
    ///
    /// It needs [`SvmSettings::probabilities`]. Near a boundary, the likeliest class can differ
    /// from the predicted one, as it can in scikit-learn.
    pub fn probabilities(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        let sigmoids: Vec<_> = self
            .banks
            .iter()
            .flat_map(|bank| bank.sigmoids.iter().flatten())
            .collect();
        let is_calibrated = sigmoids.len() == self.contests().count();
        check_setting(
            is_calibrated,
            "the setting `probabilities`",
            false,
            "true when the SVM is fitted",
        )?;
        self.score(rows, self.classes, &|decisions, mut scores| {
            let wins = sigmoids
                .iter()
                .zip(decisions)
                .map(|(sigmoid, &decision)| sigmoid.at(decision));
            let outcomes = self.contests().zip(wins);
            let shares = if self.is_pairwise() {
                let pairs = outcomes
                    .filter_map(|(contest, wins)| Some((contest.class, contest.rival?, wins)));
                probability::couple(self.classes, pairs)
            } else {
                let mut shares = Array1::<f64>::zeros(self.classes);
                for (Contest { class, .. }, wins) in outcomes {
                    shares[class] = shares[class].max(wins).max(f64::MIN_POSITIVE);
                }
                &shares / shares.sum()
            };
            scores.zip_mut_with(&shares, |score, &share| *score = share as f32);
        })
    }

    /// For a linear kernel, each column's squared weights summed over the machines.
    ///
    /// This is what scikit-learn's recursive elimination ranks columns by.
    pub fn importances(&self) -> Option<Array1<f64>> {
        let mut importances = Array1::zeros(self.columns);
        for bank in &self.banks {
            let Machines::Linear { weights, .. } = &bank.machines else {
                return None;
            };
            for (&column, weights) in bank.columns.iter().zip(weights.axis_iter(Axis(1))) {
                importances[column] += weights.dot(&weights);
            }
        }
        Some(importances)
    }

    fn contests(&self) -> impl Iterator<Item = Contest> {
        self.banks
            .iter()
            .flat_map(|bank| bank.contests.iter().copied())
    }

    fn is_pairwise(&self) -> bool {
        self.contests().any(|contest| contest.rival.is_some())
    }

    /// Turns each row's decisions into `width` scores, without holding the decisions of all rows.
    fn score(
        &self,
        rows: ArrayView2<f32>,
        width: usize,
        convert: &(dyn Fn(ArrayView1<f64>, ArrayViewMut1<f32>) + Sync),
    ) -> Result<Array2<f32>> {
        check_rows(rows, self.columns)?;
        Ok(score_in_tiles(
            rows,
            GROUP_ROWS,
            width,
            &|rows, mut scores| {
                let mut decisions = Array2::zeros((rows.nrows(), 0));
                for bank in &self.banks {
                    decisions
                        .append(Axis(1), bank.decide(rows).view())
                        .expect("every bank decides every row");
                }
                for (decisions, scores) in decisions.outer_iter().zip(scores.outer_iter_mut()) {
                    convert(decisions, scores);
                }
            },
        ))
    }
}

impl Classifier for Svm {
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
        let unseen = if self.is_pairwise() {
            0.0
        } else {
            f32::NEG_INFINITY
        };
        let scores = self.score(rows, self.classes, &|decisions, mut scores| {
            scores.fill(unseen);
            for (Contest { class, rival }, &decision) in self.contests().zip(decisions) {
                match rival {
                    Some(rival) => scores[if decision > 0.0 { class } else { rival }] += 1.0,
                    None => scores[class] = scores[class].max(decision as f32),
                }
            }
        })?;
        Ok(best_classes(&scores))
    }
}

impl Stored for Svm {
    const KIND: &'static str = "svm";

    fn is_consistent(&self) -> bool {
        self.classes <= MAX_CLASSES
            && self.contests().next().is_some()
            && self
                .banks
                .iter()
                .all(|bank| bank.is_consistent(self.columns, self.classes))
    }
}
