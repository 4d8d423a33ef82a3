//! What all learners have in common: their input, and how scores become a class.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::error::{Error, Result, check_count, check_labels};

/// The most classes that a learner takes. More is a sign that a feature was taken for the label.
pub const MAX_CLASSES: usize = 1000;

/// Keeps squared distances finite in `f32`.
const MAX_MAGNITUDE: f32 = 1e15;

/// A fitted model that gives each row a class.
pub trait Classifier {
    /// The class of each row. The columns must be those that the model was fitted on.
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>>;
}

impl<C: Classifier + ?Sized> Classifier for Box<C> {
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
        C::predict(self, rows)
    }
}

/// Checks rows that a model with `columns` columns is given.
pub(crate) fn check_rows(rows: ArrayView2<f32>, columns: usize) -> Result<()> {
    check_count("columns, as in training", columns, rows.ncols())?;
    let is_usable = |value: f32| value.abs() <= MAX_MAGNITUDE;
    if rows.fold(true, |all, &value| all & is_usable(value)) {
        return Ok(());
    }
    let mut cells = rows.indexed_iter();
    cells
        .find(|&(_, &value)| !is_usable(value))
        .map_or(Ok(()), |((row, column), &value)| {
            Err(Error::Value { row, column, value })
        })
}

/// Checks a training set, and gives its number of classes: one more than the largest label.
pub(crate) fn check_training(rows: ArrayView2<f32>, labels: &[usize]) -> Result<usize> {
    check_count("labels, one for each row", rows.nrows(), labels.len())?;
    check_labels(labels, MAX_CLASSES)?;
    check_rows(rows, rows.ncols())?;
    match labels.iter().max() {
        None => Err(Error::Empty {
            what: "training rows",
        }),
        Some(_) if rows.ncols() == 0 => Err(Error::Empty {
            what: "feature columns",
        }),
        Some(largest) => Ok(largest + 1),
    }
}

/// Fills `width` scores for each row, `tile_rows` rows at a time on all threads.
pub(crate) fn score_in_tiles(
    rows: ArrayView2<f32>,
    tile_rows: usize,
    width: usize,
    score: &(dyn Fn(ArrayView2<f32>, ArrayViewMut2<f32>) + Sync),
) -> Array2<f32> {
    let rows = rows.as_standard_layout();
    let mut scores = Array2::zeros((rows.nrows(), width));
    let tiles = rows.axis_chunks_iter(Axis(0), tile_rows);
    let tiles: Vec<_> = tiles
        .zip(scores.axis_chunks_iter_mut(Axis(0), tile_rows))
        .collect();
    tiles
        .into_par_iter()
        .for_each(|(rows, scores)| score(rows, scores));
    scores
}

/// The position of the highest score. The first wins a tie, as in scikit-learn.
pub(crate) fn first_highest<T: PartialOrd>(scores: impl IntoIterator<Item = T>) -> usize {
    let scores = scores.into_iter().enumerate();
    let best = scores.reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(position, _)| position)
}

/// The class with the highest score in each row.
pub(crate) fn best_classes(scores: &Array2<f32>) -> Vec<usize> {
    scores.outer_iter().map(first_highest).collect()
}
