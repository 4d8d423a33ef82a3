//! Nearest neighbours, by exact search.

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

use crate::classifier::{Classifier, best_classes, check_rows, check_training, score_in_tiles};
use crate::error::{Result, check_setting};
use crate::lanes::{exp2_minus, log2};
use crate::points::{
    GROUP_ROWS, Points, Strip, Vectors, add_squares, fold_differences, row_slice,
    squared_distances, zeros,
};
use crate::shortlist::Shortlist;
use crate::stored::Stored;

/// Queries that meet each group of training rows while it is in the first-level cache.
const TILE_ROWS: usize = 64;

/// The columns of a group that stay there. Euclidean distances over more are summed in runs.
const RUN_COLUMNS: usize = 64;

/// How far apart two rows are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Metric {
    /// The root of the summed squares of the differences.
    #[default]
    Euclidean,
    /// The sum of the absolute differences.
    Manhattan,
    /// The p-th root of the summed p-th powers of the absolute differences, for p of at least 1.
    Minkowski(f32),
    /// The largest absolute difference.
    Chebyshev,
}

impl Metric {
    /// Values that are ordered as the distances from `query` to the group's rows are.
    #[inline(always)]
    fn keys<S: Simd>(self, simd: S, group: &[Strip], query: &[f32]) -> Vectors<S> {
        let power = match self {
            Self::Euclidean | Self::Minkowski(2.0) => return squared_distances(simd, group, query),
            Self::Manhattan | Self::Minkowski(1.0) => {
                return fold_differences(
                    simd,
                    group,
                    query,
                    #[inline(always)]
                    |_, sum, step| sum + step.abs(),
                );
            }
            Self::Minkowski(power) => Some(power),
            Self::Chebyshev => None,
        };
        let mut keys = fold_differences(
            simd,
            group,
            query,
            #[inline(always)]
            |_, most, step| most.max(step.abs()),
        );
        if let Some(power) = power {
            // In logarithms and relative to the largest difference, so that no power overflows.
            for key in &mut keys {
                *key = log2(*key);
            }
            let sums = fold_differences(
                simd,
                group,
                query,
                #[inline(always)]
                |vector, sum, step| {
                    sum + exp2_minus((log2(step.abs()) - keys[vector]).min(0.0) * power, 0.0)
                },
            );
            for (key, sum) in keys.iter_mut().zip(sums) {
                *key += log2(sum) / power;
            }
        }
        keys
    }
}

/// How to fit [`Neighbours`]. The defaults are scikit-learn's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeighboursSettings {
    /// How many training rows vote. The default is 5.
    pub k: usize,
    /// The distance between rows.
    pub metric: Metric,
}

impl Default for NeighboursSettings {
    fn default() -> Self {
        Self {
            k: 5,
            metric: Metric::Euclidean,
        }
    }
}

impl NeighboursSettings {
    /// The IRMAS paper's best: 105 neighbours by Euclidean distance.
    pub fn paper() -> Self {
        Self {
            k: 105,
            ..Self::default()
        }
    }

    /// Keeps a copy of the training set.
    pub fn fit(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<Neighbours> {
        Ok(Neighbours {
            classes: self.check(rows, labels)?,
            settings: *self,
            rows: rows.as_standard_layout().into_owned(),
            labels: labels.to_vec(),
        })
    }

    fn check(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<usize> {
        let classes = check_training(rows, labels)?;
        let expected = format_args!("from 1 to the {} training rows", labels.len());
        check_setting((1..=labels.len()).contains(&self.k), "k", self.k, expected)?;
        if let Metric::Minkowski(power) = self.metric {
            let is_valid = power.is_finite() && power >= 1.0;
            check_setting(
                is_valid,
                "Minkowski's p",
                power,
                "a finite number of at least 1",
            )?;
        }
        Ok(classes)
    }
}

/// Gives a row the commonest class among the `k` training rows nearest to it.
///
/// Of equally distant rows the earlier is nearer, and of equally common classes the lower wins.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::{Classifier, Metric, NeighboursSettings};
///
/// let rows = array![[0.0], [1.0], [2.0], [9.0], [10.0]];
/// let settings = NeighboursSettings { k: 3, metric: Metric::Manhattan };
/// let model = settings.fit(rows.view(), &[0, 0, 0, 1, 1])?;
/// assert_eq!(model.predict(array![[3.0], [8.0]].view())?, [0, 1]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbours {
    settings: NeighboursSettings,
    #[serde(with = "crate::packed")]
    rows: Array2<f32>,
    labels: Vec<usize>,
    classes: usize,
}

impl Neighbours {
    /// Each class's share of the votes, of shape (rows, classes).
    pub fn probabilities(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        check_rows(rows, self.rows.ncols())?;
        let (points, level) = (Points::new(self.rows.view()), Level::new());
        let votes = score_in_tiles(rows, TILE_ROWS, self.classes, &|queries, votes| {
            dispatch!(level, simd => self.vote(simd, &points, queries, votes));
        });
        Ok(votes / self.settings.k as f32)
    }

    #[inline(always)]
    fn vote<S: Simd>(
        &self,
        simd: S,
        points: &Points,
        queries: ArrayView2<f32>,
        mut votes: ArrayViewMut2<f32>,
    ) {
        let NeighboursSettings { k, metric } = self.settings;
        let mut shortlists: Vec<_> = (0..queries.nrows()).map(|_| Shortlist::new(k)).collect();
        let queries: Vec<_> = (0..queries.nrows())
            .map(|row| row_slice(queries, row))
            .collect();
        // Training sets are often sorted by class. A scattered order finds near rows early, and
        // then few others get onto a shortlist.
        let groups: Vec<_> = points.groups().collect();
        let bits = groups.len().next_power_of_two().ilog2();
        let scattered =
            (0..1_usize << bits).map(|step| step.reverse_bits().unbounded_shr(usize::BITS - bits));
        let last_run = match metric {
            Metric::Euclidean | Metric::Minkowski(2.0) => {
                (self.rows.ncols() - 1) / RUN_COLUMNS * RUN_COLUMNS
            }
            _ => 0,
        };
        let mut sums = [zeros(simd); TILE_ROWS];
        for index in scattered.filter(|&index| index < groups.len()) {
            let first_row = index * GROUP_ROWS;
            let real_rows = u64::MAX >> (first_row + GROUP_ROWS).saturating_sub(self.labels.len());
            let group = groups[index];
            for first in (0..last_run).step_by(RUN_COLUMNS) {
                let run = &group[first..][..RUN_COLUMNS];
                for (query, sums) in queries.iter().zip(&mut sums) {
                    *sums = add_squares(simd, *sums, run, &query[first..]);
                }
            }
            for ((query, sums), shortlist) in queries.iter().zip(&mut sums).zip(&mut shortlists) {
                let keys = if last_run == 0 {
                    metric.keys(simd, group, query)
                } else {
                    let sums = std::mem::replace(sums, zeros(simd));
                    add_squares(simd, sums, &group[last_run..], &query[last_run..])
                };
                shortlist.offer(simd, keys, first_row, real_rows);
            }
        }
        for (mut shortlist, mut votes) in shortlists.into_iter().zip(votes.outer_iter_mut()) {
            for row in shortlist.nearest() {
                votes[self.labels[row]] += 1.0;
            }
        }
    }
}

impl Classifier for Neighbours {
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
        Ok(best_classes(&self.probabilities(rows)?))
    }
}

impl Stored for Neighbours {
    const KIND: &'static str = "neighbours";

    fn is_consistent(&self) -> bool {
        self.settings.check(self.rows.view(), &self.labels).ok() == Some(self.classes)
    }
}
