//! Shares of rows, or of cells, that are right.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ndarray::ArrayView2;

use super::{check_shapes, mean_of_defined, share};
use crate::error::{Error, Result, check_count};

fn share_of_rows(
    rows: usize,
    predicted: &[usize],
    is_right: impl Fn(usize) -> bool,
) -> Result<f64> {
    check_count("predictions", rows, predicted.len())?;
    share((0..rows).filter(|&row| is_right(row)).count(), rows).ok_or(Error::Empty { what: "rows" })
}

/// The share of rows whose predicted class is the true one.
pub fn accuracy(truth: &[usize], predicted: &[usize]) -> Result<f64> {
    share_of_rows(truth.len(), predicted, |row| truth[row] == predicted[row])
}

/// IRMAS's rule: the share of rows whose predicted class is among those that the row lists.
pub fn any_label_accuracy(truth: &[Vec<usize>], predicted: &[usize]) -> Result<f64> {
    share_of_rows(truth.len(), predicted, |row| {
        truth[row].contains(&predicted[row])
    })
}

/// The label that most rows list, and the [`any_label_accuracy`] of always answering it.
pub fn commonest_label(truth: &[Vec<usize>]) -> Option<(usize, f64)> {
    let mut rows_of = BTreeMap::new();
    for labels in truth {
        for (position, &label) in labels.iter().enumerate() {
            *rows_of.entry(label).or_insert(0) += usize::from(!labels[..position].contains(&label));
        }
    }
    let (label, rows) = rows_of.into_iter().min_by_key(|&(_, rows)| Reverse(rows))?;
    Some((label, share(rows, truth.len())?))
}

/// The share of rows whose whole label vector is right: the thesis's accuracy.
///
/// A row with an unknown label is left out, as it would be easier to match than the others.
pub fn exact_match(
    truth: ArrayView2<Option<bool>>,
    predicted: ArrayView2<bool>,
) -> Result<Option<f64>> {
    check_shapes(truth, predicted)?;
    let rows = truth.outer_iter().zip(predicted.outer_iter());
    Ok(mean_of_defined(rows.map(|(truth, predicted)| {
        let mut cells = truth.iter().zip(predicted);
        let is_right = cells.try_fold(true, |so_far, (&truth, &guess)| {
            Some(so_far & (truth? == guess))
        });
        is_right.map(f64::from)
    })))
}

/// The share of known labels that are predicted wrongly.
pub fn hamming_loss(
    truth: ArrayView2<Option<bool>>,
    predicted: ArrayView2<bool>,
) -> Result<Option<f64>> {
    check_shapes(truth, predicted)?;
    let cells = truth.iter().zip(predicted);
    Ok(mean_of_defined(
        cells.map(|(&truth, &guess)| Some(f64::from(truth? != guess))),
    ))
}
