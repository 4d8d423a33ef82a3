//! How unevenly each column's total is spread over the classes.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Zip};

use crate::columns::for_each_row;
use crate::error::{Error, Result, check_count, check_size};
use crate::linalg::Real;
use crate::source::{Source, all, for_each_finite_block, with_array};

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
    let mut classes = BTreeMap::new();
    for &label in labels {
        let empty = || (0.0, Array1::zeros(rows.size().1));
        classes.entry(label).or_insert_with(empty).0 += 1.0;
    }
    for_each_finite_block(rows, &mut |rows, columns, block| {
        with_array!(block, values => {
            check_signs(values.view(), rows.start, columns.start)?;
            add_rows(&mut classes, values.view(), &labels[rows], columns);
        });
        Ok(())
    })?;
    Ok(classes)
}

fn check_signs<T: Real>(
    values: ArrayView2<T>,
    first_row: usize,
    first_column: usize,
) -> Result<()> {
    let is_usable = |value: T| value >= T::rounded(0.0);
    if all(values, is_usable) {
        return Ok(());
    }
    let negative = values.indexed_iter().find(|&(_, &value)| !is_usable(value));
    negative.map_or(Ok(()), |((row, column), &value)| {
        Err(Error::Negative {
            row: first_row + row,
            column: first_column + column,
            value: value.into(),
        })
    })
}

fn add_rows<T: Real>(
    classes: &mut BTreeMap<usize, Class>,
    values: ArrayView2<T>,
    labels: &[usize],
    columns: Range<usize>,
) {
    for_each_row(
        values,
        #[inline(always)]
        |index, row| {
            let (_, totals) = classes
                .get_mut(&labels[index])
                .expect("every label has a class");
            let totals = totals.as_slice_mut().expect("vectors are contiguous");
            for (total, &value) in totals[columns.clone()].iter_mut().zip(row) {
                *total += value.into();
            }
        },
    );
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
