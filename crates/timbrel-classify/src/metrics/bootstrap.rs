//! How far a metric could move on another sample of the same size.

use rand::SeedableRng;
use rand::distr::{Distribution, Uniform};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::error::{Result, check_setting};
use crate::folds::rows_by_key;

const MAX_RESAMPLES: usize = 10_000_000;

/// The ends of a confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// Percentile bootstrap intervals of any metric. The result does not depend on the threads.
///
/// The metric gets the indices of the drawn rows. Draws on which it is `None` or NaN are left out,
/// and there is no interval when that is most of them, or when there are not two things to draw.
///
/// ```
/// use timbrel_classify::metrics::{Bootstrap, mean_of_defined};
///
/// let is_right = [1.0, 1.0, 0.0, 1.0, 0.0, 1.0];
/// let artists = ["a", "a", "b", "c", "c", "d"];
/// let accuracy = |rows: &[usize]| mean_of_defined(rows.iter().map(|&row| Some(is_right[row])));
/// let interval = Bootstrap::default().over_groups(&artists, accuracy)?.unwrap();
/// assert!(interval.low < 0.66 && 0.67 < interval.high);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bootstrap {
    /// How many samples are drawn. The default is 1000.
    pub resamples: usize,
    /// The share of the draws that the interval covers. The default is 0.95.
    pub confidence: f64,
    /// Fixes the draws.
    pub seed: u64,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self {
            resamples: 1000,
            confidence: 0.95,
            seed: 0,
        }
    }
}

impl Bootstrap {
    /// Draws single rows, which suits rows that are independent of each other.
    pub fn over_rows(
        &self,
        rows: usize,
        metric: impl Fn(&[usize]) -> Option<f64> + Sync,
    ) -> Result<Option<Interval>> {
        let intervals = self.draw(rows, &|rows| vec![metric(rows)])?;
        Ok(intervals.into_iter().next().flatten())
    }

    /// Draws whole groups, given each row's group. Clips of one song or artist are right or wrong
    /// together, so drawing them singly would give an interval that is too narrow.
    pub fn over_groups<G: Ord>(
        &self,
        groups: &[G],
        metric: impl Fn(&[usize]) -> Option<f64> + Sync,
    ) -> Result<Option<Interval>> {
        let intervals = self.each_over_groups(groups, |rows| vec![metric(rows)])?;
        Ok(intervals.into_iter().next().flatten())
    }

    /// As [`over_groups`](Self::over_groups), for a list of metrics that share their work. Each
    /// draw must give them in the same order.
    pub fn each_over_groups<G: Ord>(
        &self,
        groups: &[G],
        metrics: impl Fn(&[usize]) -> Vec<Option<f64>> + Sync,
    ) -> Result<Vec<Option<Interval>>> {
        let groups = rows_by_key(groups);
        self.draw(groups.len(), &|drawn| {
            let mut rows = Vec::with_capacity(drawn.len());
            for &group in drawn {
                rows.extend(groups[group].iter().copied());
            }
            metrics(&rows)
        })
    }

    /// Each sample is `count` indices below `count`.
    fn draw(
        &self,
        count: usize,
        metrics: &(dyn Fn(&[usize]) -> Vec<Option<f64>> + Sync),
    ) -> Result<Vec<Option<Interval>>> {
        let Self {
            resamples,
            confidence,
            seed,
        } = *self;
        let expected = format_args!("from 2 to {MAX_RESAMPLES}");
        check_setting(
            (2..=MAX_RESAMPLES).contains(&resamples),
            "resamples",
            resamples,
            expected,
        )?;
        check_setting(
            confidence > 0.0 && confidence < 1.0,
            "confidence",
            confidence,
            "between 0 and 1",
        )?;
        let indices = Uniform::new(0, count.max(1)).expect("the range is not empty");
        let draws = (0..resamples).into_par_iter().map(|draw| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(draw as u64);
            metrics(&Vec::from_iter(
                (0..count).map(|_| indices.sample(&mut random)),
            ))
        });
        let draws: Vec<_> = draws.collect();
        let interval = |metric: usize| {
            let values = draws.iter().filter_map(|values| *values.get(metric)?);
            let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
            values.sort_unstable_by(f64::total_cmp);
            (count >= 2 && 2 * values.len() >= resamples).then(|| Interval {
                low: quantile(&values, (1.0 - confidence) / 2.0),
                high: quantile(&values, (1.0 + confidence) / 2.0),
            })
        };
        Ok((0..draws[0].len()).map(interval).collect())
    }
}

/// Interpolates linearly, as NumPy does.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}
