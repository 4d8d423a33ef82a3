//! How unevenly each column's total is spread over the classes.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Zip};

use crate::error::{Error, Result, check_count, check_size};
use crate::source::{Source, read_finite};

/// A class's number of rows, and the total of each column over them.
type Class = (f64, Array1<f64>);

/// Each column's chi-squared statistic against the labels, as scikit-learn's `chi2` gives it.
///
/// Values must not be negative, so scale them with [`Scaler::min_max`](crate::Scaler::min_max)
/// first. A column of zeros scores 0.
///
/// ```
/// let rows = ndarray::array![[1.0, 1.0], [1.0, 1.0], [0.0, 1.0], [0.0, 1.0]];
/// assert_eq!(timbrel_reduce::chi_squared(&rows, &[0, 0, 1, 1])?.to_vec(), [2.0, 0.0]);
/// # Ok::<(), timbrel_reduce::Error>(())
/// ```
pub fn chi_squared(rows: &dyn Source, labels: &[usize]) -> Result<Array1<f64>> {
    Ok(statistic(
        &totals(rows, labels)?.values().collect::<Vec<_>>(),
    ))
}

/// The IRMAS paper's scores for choosing columns per class, of shape (classes, columns).
///
/// A class's score is the sum of [`chi_squared`] between it and each other class. Labels must be
/// below `classes`, and a class without rows scores 0.
pub fn chi_squared_per_class(
    rows: &dyn Source,
    labels: &[usize],
    classes: usize,
) -> Result<Array2<f64>> {
    if let Some(label) = labels.iter().find(|&&label| label >= classes) {
        return Err(Error::setting(
            "a label",
            label,
            format_args!("below the {classes} classes"),
        ));
    }
    let totals = totals(rows, labels)?;
    let mut scores = Array2::zeros((classes, rows.size().1));
    for (&label, class) in &totals {
        for (&rival_label, rival) in totals.range(..label) {
            let pair = statistic(&[class, rival]);
            scores.row_mut(label).scaled_add(1.0, &pair);
            scores.row_mut(rival_label).scaled_add(1.0, &pair);
        }
    }
    Ok(scores)
}

fn totals(rows: &dyn Source, labels: &[usize]) -> Result<BTreeMap<usize, Class>> {
    check_size(rows.size(), 1)?;
    check_count("labels, one for each row", rows.size().0, labels.len())?;
    let rows = read_finite(rows)?;
    if let Some(((row, column), &value)) = rows.indexed_iter().find(|&(_, &value)| value < 0.0) {
        return Err(Error::Negative { row, column, value });
    }
    let mut classes = BTreeMap::new();
    for (row, &label) in rows.outer_iter().zip(labels) {
        let (count, totals) = classes
            .entry(label)
            .or_insert_with(|| (0.0, Array1::zeros(row.len())));
        *count += 1.0;
        *totals += &row;
    }
    Ok(classes)
}

fn statistic(classes: &[&Class]) -> Array1<f64> {
    let zeros = Array1::zeros(classes[0].1.len());
    let rows: f64 = classes.iter().map(|class| class.0).sum();
    let overall = classes
        .iter()
        .fold(zeros.clone(), |sum, class| sum + &class.1);
    classes.iter().fold(zeros, |sum, (count, totals)| {
        sum + Zip::from(totals)
            .and(&overall)
            .map_collect(|observed, overall| {
                let expected = overall * count / rows;
                if expected > 0.0 {
                    (observed - expected).powi(2) / expected
                } else {
                    0.0
                }
            })
    })
}
