//! Keeping the columns that matter.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, aview0};

use crate::error::{Error, Result, check_columns, check_count};
use crate::stored::{Reader, Writer, stored_as};

/// A choice of columns, by scores from [`chi_squared`](crate::chi_squared) or from any learner.
///
/// ```
/// use ndarray::array;
/// use timbrel_reduce::Selection;
///
/// let selection = Selection::top(array![0.5, 0.1, 0.4].view(), 2)?;
/// assert_eq!(selection.transform(array![[7.0, 8.0, 9.0]].view())?, array![[7.0, 9.0]]);
/// # Ok::<(), timbrel_reduce::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    columns: Vec<usize>,
    input_columns: usize,
}

impl Selection {
    /// The `count` columns with the highest scores. The later wins a tie, as in scikit-learn.
    pub fn top(scores: ArrayView1<f64>, count: usize) -> Result<Self> {
        check_kept(count, scores.len())?;
        if let Some(column) = scores.iter().position(|score| score.is_nan()) {
            return Err(Error::setting(
                "a score",
                format_args!("NaN for column {column}"),
                "a number",
            ));
        }
        let mut columns: Vec<usize> = (0..scores.len()).collect();
        columns.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        columns.drain(..scores.len() - count);
        columns.sort_unstable();
        Ok(Self {
            columns,
            input_columns: scores.len(),
        })
    }

    /// The columns whose importance is at least the mean, as `SelectFromModel` keeps by default.
    pub fn above_mean(importances: ArrayView1<f64>) -> Result<Self> {
        let mean = importances.mean().unwrap_or(0.0);
        let below = importances
            .iter()
            .filter(|&&importance| importance < mean)
            .count();
        // The rounded mean of equal values can be above them all.
        Self::top(
            importances,
            importances.len() - if below == importances.len() { 0 } else { below },
        )
    }

    /// Recursive elimination: drops the `step` least important columns until `count` are left.
    ///
    /// `importances` fits a learner on the columns that it is given, and scores each of them.
    pub fn recursive<E: From<Error>>(
        input_columns: usize,
        count: usize,
        step: usize,
        mut importances: impl FnMut(&[usize]) -> Result<Array1<f64>, E>,
    ) -> Result<Self, E> {
        check_kept(count, input_columns)?;
        if step == 0 {
            return Err(Error::setting("the step", step, "at least 1").into());
        }
        let mut columns: Vec<usize> = (0..input_columns).collect();
        while columns.len() > count {
            let scores = importances(&columns)?;
            check_count("importances", columns.len(), scores.len())?;
            let kept = Self::top(scores.view(), columns.len().saturating_sub(step).max(count))?;
            columns = kept
                .columns
                .iter()
                .map(|&position| columns[position])
                .collect();
        }
        Ok(Self {
            columns,
            input_columns,
        })
    }

    /// The kept columns, in rising order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The kept columns of rows that have all the columns.
    pub fn transform<T: Clone>(&self, rows: ArrayView2<T>) -> Result<Array2<T>> {
        check_columns(self.input_columns, rows.ncols())?;
        // ndarray's `select` walks down each column in turn, and so reads every row many times.
        let mut values = Vec::with_capacity(rows.nrows() * self.columns.len());
        for row in rows.outer_iter() {
            values.extend(self.columns.iter().map(|&column| row[column].clone()));
        }
        Ok(
            Array2::from_shape_vec((rows.nrows(), self.columns.len()), values)
                .expect("every row gave every kept column"),
        )
    }

    fn write<'a>(&self, writer: Writer<'a>) -> Writer<'a> {
        let columns: Array1<u64> = self.columns.iter().map(|&column| column as u64).collect();
        writer
            .with_copy("columns", columns.view())
            .with_copy("input_columns", aview0(&(self.input_columns as u64)))
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let columns: Array1<u64> = reader.take("columns")?;
        let input_columns: u64 = reader.take("input_columns")?.into_scalar();
        reader.require(columns.iter().all(|&column| column < input_columns))?;
        Ok(Self {
            columns: columns.iter().map(|&column| column as usize).collect(),
            input_columns: input_columns as usize,
        })
    }
}

stored_as!(Selection, "selection");

fn check_kept(count: usize, columns: usize) -> Result<()> {
    if (1..=columns).contains(&count) {
        return Ok(());
    }
    Err(Error::setting(
        "the number of columns to keep",
        count,
        format_args!("from 1 to {columns}"),
    ))
}
