//! Metrics of scores before any threshold: AP, ROC-AUC and the precision-recall curve.

use ndarray::ArrayView1;

use super::{Counts, share};
use crate::error::{Error, Result, check_count};

/// The outcome of predicting a class wherever its score is at least `threshold`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// One of the scores.
    pub threshold: f32,
    /// The outcomes, which give precision, recall and F1.
    pub counts: Counts,
}

/// One class's rows, ordered by score. Tied scores share a threshold.
///
/// For a micro average, rank the flattened arrays of all classes.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::metrics::Ranking;
///
/// let truth = array![Some(true), Some(false), None, Some(true)];
/// let ranking = Ranking::new(truth.view(), array![0.9, 0.5, 0.7, 0.5].view())?;
/// assert_eq!(ranking.roc_auc(), Some(0.75));
/// assert_eq!(ranking.curve()[0].counts.recall(), 0.5);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    curve: Vec<CurvePoint>,
    positives: usize,
    negatives: usize,
}

impl Ranking {
    /// Orders the rows whose label is known.
    pub fn new(truth: ArrayView1<Option<bool>>, scores: ArrayView1<f32>) -> Result<Self> {
        check_count("scores", truth.len(), scores.len())?;
        if let Some(row) = scores.iter().position(|score| score.is_nan()) {
            return Err(Error::NanScore { row });
        }
        let known = scores
            .iter()
            .zip(truth)
            .filter_map(|(&score, &truth)| Some((score, truth?)));
        let mut rows: Vec<(f32, bool)> = known.collect();
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));

        let count_positives = |rows: &[(f32, bool)]| rows.iter().filter(|row| row.1).count();
        let positives = count_positives(&rows);
        let negatives = rows.len() - positives;
        let (mut claims, mut hits) = (0, 0);
        let curve = rows.chunk_by(|a, b| a.0 == b.0).map(|tied| {
            claims += tied.len();
            hits += count_positives(tied);
            CurvePoint {
                threshold: tied[0].0,
                counts: Counts {
                    true_positives: hits,
                    false_positives: claims - hits,
                    false_negatives: positives - hits,
                    true_negatives: negatives - (claims - hits),
                },
            }
        });
        Ok(Self {
            curve: curve.collect(),
            positives,
            negatives,
        })
    }

    /// Rows where the class is known to be present.
    pub fn positives(&self) -> usize {
        self.positives
    }

    /// Rows where the class is known to be absent.
    pub fn negatives(&self) -> usize {
        self.negatives
    }

    /// The precision-recall (and ROC) curve: a point for each distinct score, highest first.
    pub fn curve(&self) -> &[CurvePoint] {
        &self.curve
    }

    /// Each point's counts, after those of the point before it.
    fn steps(&self) -> impl Iterator<Item = (Counts, Counts)> {
        let counts = self.curve.iter().map(|point| point.counts);
        std::iter::once(Counts::default())
            .chain(counts.clone())
            .zip(counts)
    }

    /// The sum of precision times the gain in recall, not interpolated. It needs a positive.
    pub fn average_precision(&self) -> Option<f64> {
        let gains = self.steps().map(|(before, now)| {
            (now.true_positives - before.true_positives) as f64 * now.precision()
        });
        (self.positives > 0).then(|| gains.sum::<f64>() / self.positives as f64)
    }

    /// The AP of giving every row the same score: the share of positives.
    pub fn chance_precision(&self) -> Option<f64> {
        share(self.positives, self.positives + self.negatives)
    }

    /// The chance that a positive outscores a negative, with ties as a half. It needs both.
    pub fn roc_auc(&self) -> Option<f64> {
        let doubled_areas = self.steps().map(|(before, now)| {
            (now.false_positives - before.false_positives) as f64
                * (now.true_positives + before.true_positives) as f64
        });
        let pairs = self.positives as f64 * self.negatives as f64;
        (pairs > 0.0).then(|| doubled_areas.sum::<f64>() / (2.0 * pairs))
    }
}
