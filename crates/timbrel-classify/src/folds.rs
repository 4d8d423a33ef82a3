//! Cross-validation and grid search, for any learner.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::classifier::{MAX_CLASSES, first_highest};
use crate::error::{Error, Result, check_count, check_labels, check_setting};
use crate::metrics::accuracy;

/// One division of the rows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fold {
    /// The rows to fit on: the learner, and also any scaling or selection before it.
    pub train: Vec<usize>,
    /// The labels of those rows.
    pub train_labels: Vec<usize>,
    /// The rows to predict.
    pub test: Vec<usize>,
}

/// A division of labelled rows into folds, of which each is held out once.
///
/// A learner is a closure that fits on a [`Fold`]'s training rows and predicts its test rows. It
/// is not given their labels. Folds run in parallel.
///
/// ```
/// use ndarray::{Array2, Axis};
/// use timbrel_classify::{Classifier, Folds, NeighboursSettings};
///
/// let rows = Array2::from_shape_fn((12, 1), |(row, _)| (row + 10 * (row / 4)) as f32);
/// let labels = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2];
/// let search = Folds::stratified(&labels, 4, None)?.grid_search(&[9, 1], |&k, fold| {
///     NeighboursSettings { k, ..Default::default() }
///         .fit(rows.select(Axis(0), &fold.train).view(), &fold.train_labels)?
///         .predict(rows.select(Axis(0), &fold.test).view())
/// })?;
/// assert_eq!(search.best, 1);
/// assert_eq!(search.validations[1].mean_accuracy(), 1.0);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folds {
    count: usize,
    labels: Vec<usize>,
    fold_of_row: Vec<usize>,
}

/// The outcome of cross-validation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// Each row's class, as predicted while it was held out. Any metric can be taken from these.
    pub predictions: Vec<usize>,
    /// The accuracy of each fold.
    pub accuracies: Vec<f64>,
}

impl Validation {
    /// The mean of the folds' accuracies.
    pub fn mean_accuracy(&self) -> f64 {
        self.accuracies.iter().sum::<f64>() / self.accuracies.len() as f64
    }
}

/// The outcome of a grid search.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GridSearch {
    /// The index of the candidate with the highest mean accuracy. The first wins a tie.
    pub best: usize,
    /// The outcome of each candidate.
    pub validations: Vec<Validation>,
}

impl Folds {
    /// Gives every fold its share of each class.
    ///
    /// Without a seed, each class is cut into runs of neighbouring rows, which are the folds of
    /// scikit-learn's `StratifiedKFold`. With one, each class is shuffled first.
    pub fn stratified(labels: &[usize], folds: usize, seed: Option<u64>) -> Result<Self> {
        check_folds(labels, folds, labels.len(), "rows")?;
        let mut classes: Vec<Vec<usize>> = rows_by_key(labels);
        classes.sort_by_key(|rows| rows[0]);
        let mut random = seed.map(ChaCha8Rng::seed_from_u64);
        let mut deal = (0..folds).cycle();
        let mut fold_of_row = vec![0; labels.len()];
        for mut rows in classes {
            let mut dealt: Vec<usize> = deal.by_ref().take(rows.len()).collect();
            dealt.sort_unstable();
            if let Some(random) = &mut random {
                rows.shuffle(random);
            }
            for (row, fold) in rows.into_iter().zip(dealt) {
                fold_of_row[row] = fold;
            }
        }
        Ok(Self {
            count: folds,
            labels: labels.to_vec(),
            fold_of_row,
        })
    }

    /// Keeps each group, such as an artist or a recording, in one fold, and spreads the classes as
    /// evenly as that allows.
    pub fn grouped<G: Ord>(labels: &[usize], groups: &[G], folds: usize) -> Result<Self> {
        check_count("groups, one for each row", labels.len(), groups.len())?;
        let mut groups = rows_by_key(groups);
        check_folds(labels, folds, groups.len(), "groups")?;
        groups.sort_by_key(|rows| Reverse(rows.len()));
        let mut class_sizes = vec![0.0_f64; labels.iter().max().map_or(0, |last| last + 1)];
        labels.iter().for_each(|&label| class_sizes[label] += 1.0);

        // The largest group goes first, to the fold that holds least of its classes so far.
        let mut held = vec![vec![0.0; class_sizes.len()]; folds];
        let mut fold_sizes = vec![0; folds];
        let mut fold_of_row = vec![0; labels.len()];
        for rows in groups {
            let crowding = |fold: usize| -> f64 {
                rows.iter()
                    .map(|&row| held[fold][labels[row]] / class_sizes[labels[row]].powi(2))
                    .sum()
            };
            let fold =
                first_highest((0..folds).map(|fold| Reverse((crowding(fold), fold_sizes[fold]))));
            fold_sizes[fold] += rows.len();
            for row in rows {
                held[fold][labels[row]] += 1.0;
                fold_of_row[row] = fold;
            }
        }
        Ok(Self {
            count: folds,
            labels: labels.to_vec(),
            fold_of_row,
        })
    }

    /// The folds, in order.
    pub fn iter(&self) -> impl Iterator<Item = Fold> {
        (0..self.count).map(|fold| self.fold(fold))
    }

    fn fold(&self, fold: usize) -> Fold {
        let (test, train): (Vec<_>, Vec<_>) =
            (0..self.labels.len()).partition(|&row| self.fold_of_row[row] == fold);
        Fold {
            train_labels: self.labels_of(&train),
            train,
            test,
        }
    }

    fn labels_of(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.labels[row]).collect()
    }

    /// Holds out each fold in turn.
    pub fn cross_validate<E: From<Error> + Send>(
        &self,
        fit_and_predict: impl Fn(&Fold) -> Result<Vec<usize>, E> + Sync,
    ) -> Result<Validation, E> {
        let outcomes = (0..self.count).into_par_iter().map(|fold| {
            let fold = self.fold(fold);
            Ok((fit_and_predict(&fold)?, fold.test))
        });
        let mut validation = Validation {
            predictions: vec![0; self.labels.len()],
            accuracies: Vec::new(),
        };
        for (predicted, rows) in outcomes.collect::<Result<Vec<_>, E>>()? {
            validation
                .accuracies
                .push(accuracy(&self.labels_of(&rows), &predicted)?);
            for (row, class) in rows.into_iter().zip(predicted) {
                validation.predictions[row] = class;
            }
        }
        Ok(validation)
    }

    /// Cross-validates each candidate, which can be any description of settings.
    pub fn grid_search<C: Sync, E: From<Error> + Send>(
        &self,
        candidates: &[C],
        fit_and_predict: impl Fn(&C, &Fold) -> Result<Vec<usize>, E> + Sync,
    ) -> Result<GridSearch, E> {
        if candidates.is_empty() {
            return Err(Error::Empty { what: "candidates" }.into());
        }
        let validate = |candidate| self.cross_validate(|fold| fit_and_predict(candidate, fold));
        let validations: Vec<_> = candidates.iter().map(validate).collect::<Result<_, E>>()?;
        Ok(GridSearch {
            best: first_highest(validations.iter().map(Validation::mean_accuracy)),
            validations,
        })
    }
}

fn check_folds(labels: &[usize], folds: usize, units: usize, unit: &str) -> Result<()> {
    check_labels(labels, MAX_CLASSES)?;
    let expected = format_args!("at least 2 and at most the number of {unit}, {units}");
    check_setting(
        (2..=units).contains(&folds),
        "the number of folds",
        folds,
        expected,
    )
}

/// The rows of each distinct key, in the order of the keys.
pub(crate) fn rows_by_key<K: Ord>(keys: &[K]) -> Vec<Vec<usize>> {
    let mut rows: BTreeMap<&K, Vec<usize>> = BTreeMap::new();
    for (row, key) in keys.iter().enumerate() {
        rows.entry(key).or_default().push(row);
    }
    rows.into_values().collect()
}
