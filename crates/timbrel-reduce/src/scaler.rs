//! Putting columns on one scale.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Zip};

use crate::columns::{for_each_row, scale_into};
use crate::error::{Result, check_columns, check_size};
use crate::linalg::Real;
use crate::moments::Moments;
use crate::source::{
    Block, Source, all_finite, blame, for_each_finite_block, rectangles, window, with_array,
};
use crate::stored::{Reader, Writer, stored_as};

/// Maps each column's values to (value − offset) · factor. A constant column has a factor of 1.
///
/// ```
/// use ndarray::array;
/// use timbrel_reduce::Scaler;
///
/// let train = array![[1.0, 7.0], [3.0, 7.0]];
/// assert_eq!(Scaler::standard(&train)?.transform(&train)?, array![[-1.0, 0.0], [1.0, 0.0]]);
/// assert_eq!(Scaler::min_max(&train)?.transform(&array![[2.0, 8.0]])?, array![[0.5, 1.0]]);
/// # Ok::<(), timbrel_reduce::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scaler {
    pub(crate) offsets: Array1<f64>,
    pub(crate) factors: Array1<f64>,
}

impl Scaler {
    /// Gives each column a mean of 0 and a variance of 1, as scikit-learn's `StandardScaler` does.
    pub fn standard(rows: &dyn Source) -> Result<Self> {
        check_size(rows.size(), 1)?;
        let count = rows.size().0;
        Ok(Self::from_moments(Moments::of(rows, 0..count)?, true))
    }

    /// Puts each column between 0 and 1, as scikit-learn's `MinMaxScaler` does. Values beyond
    /// those that it was fitted on fall outside that range.
    pub fn min_max(rows: &dyn Source) -> Result<Self> {
        check_size(rows.size(), 1)?;
        let mut lows = vec![f64::INFINITY; rows.size().1];
        let mut highs = vec![f64::NEG_INFINITY; rows.size().1];
        for_each_finite_block(rows, &mut |_, columns, block| {
            let (lows, highs) = (&mut lows[columns.clone()], &mut highs[columns]);
            with_array!(block, values => widen_ranges(lows, highs, values.view()));
            Ok(())
        })?;
        let factors = lows
            .iter()
            .zip(highs)
            .map(|(&low, high)| inverse_spread(high - low, low));
        Ok(Self {
            factors: factors.collect(),
            offsets: lows.into(),
        })
    }

    pub(crate) fn from_moments(Moments { means, variances }: Moments, standardise: bool) -> Self {
        let factor = |variance: &f64, &mean: &f64| {
            if standardise {
                inverse_spread(variance.sqrt(), mean)
            } else {
                1.0
            }
        };
        Self {
            factors: Zip::from(&variances).and(&means).map_collect(factor),
            offsets: means,
        }
    }

    /// What is subtracted from each column: its mean, or its minimum.
    pub fn offsets(&self) -> ArrayView1<'_, f64> {
        self.offsets.view()
    }

    /// What each column is then multiplied by.
    pub fn factors(&self) -> ArrayView1<'_, f64> {
        self.factors.view()
    }

    /// Scales rows with the columns that this was fitted on.
    pub fn transform(&self, rows: &dyn Source) -> Result<Array2<f32>> {
        check_columns(self.offsets.len(), rows.size().1)?;
        let (mut scaled, mut buffer) = (Array2::zeros(rows.size()), Vec::new());
        for (row_span, columns) in rectangles(rows.size()) {
            let values = self.scale::<f32>(
                &rows.block(row_span.clone(), columns.clone())?,
                columns.clone(),
                &mut buffer,
            );
            if !all_finite(values) {
                return Err(blame(rows, row_span, columns));
            }
            window(&mut scaled, row_span, columns).assign(&values);
        }
        Ok(scaled)
    }

    /// Undoes [`transform`](Self::transform). The result is `f64`, which a large offset needs.
    pub fn inverse_transform(&self, scaled: &dyn Source) -> Result<Array2<f64>> {
        check_columns(self.offsets.len(), scaled.size().1)?;
        let mut rows = Array2::zeros(scaled.size());
        for_each_finite_block(scaled, &mut |span, columns, block| {
            let target = window(&mut rows, span, columns.clone());
            with_array!(block, values => self.unscale_into(target, values.view(), columns));
            Ok(())
        })?;
        Ok(rows)
    }

    /// Undoes the scaling of values of the given columns. The target's rows are contiguous.
    pub(crate) fn unscale_into<T: Real>(
        &self,
        mut target: ArrayViewMut2<f64>,
        scaled: ArrayView2<T>,
        columns: Range<usize>,
    ) {
        let [offsets, factors] = self.of_columns(columns);
        let spreads = Vec::from_iter(factors.iter().map(|factor| factor.recip()));
        for_each_row(
            scaled,
            #[inline(always)]
            |index, row| {
                let target = target
                    .row_mut(index)
                    .into_slice()
                    .expect("rows are contiguous");
                let terms = spreads.iter().zip(offsets);
                for ((target, &value), (spread, offset)) in target.iter_mut().zip(row).zip(terms) {
                    *target = value.into() * spread + offset;
                }
            },
        );
    }

    /// Scales a block that holds the given columns.
    pub(crate) fn scale<'a, W: Real>(
        &self,
        block: &Block,
        columns: Range<usize>,
        buffer: &'a mut Vec<W>,
    ) -> ArrayView2<'a, W> {
        let [offsets, factors] = self.of_columns(columns);
        scale_into(block, offsets, factors, buffer)
    }

    /// The offsets and the factors of some columns.
    pub(crate) fn of_columns(&self, columns: Range<usize>) -> [&[f64]; 2] {
        [&self.offsets, &self.factors]
            .map(|all| &all.as_slice().expect("vectors are contiguous")[columns.clone()])
    }

    pub(crate) fn write<'a>(&'a self, writer: Writer<'a>) -> Writer<'a> {
        writer
            .with("offsets", self.offsets.view())
            .with("factors", self.factors.view())
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let (offsets, factors) = (reader.take("offsets")?, reader.take("factors")?);
        let are_positive = factors.fold(true, |all, &factor| all & (factor > 0.0));
        reader.require(offsets.len() == factors.len() && are_positive)?;
        Ok(Self { offsets, factors })
    }
}

stored_as!(Scaler, "scaler");

fn widen_ranges<T: Real>(lows: &mut [f64], highs: &mut [f64], values: ArrayView2<T>) {
    for_each_row(
        values,
        #[inline(always)]
        |_, row| {
            for ((low, high), &value) in lows.iter_mut().zip(&mut *highs).zip(row) {
                (*low, *high) = (low.min(value.into()), high.max(value.into()));
            }
        },
    );
}

/// A spread that is only the rounding of the column's level counts as none.
fn inverse_spread(spread: f64, level: f64) -> f64 {
    let is_constant = spread <= (10.0 * f64::EPSILON * level.abs()).max(f64::MIN_POSITIVE);
    if is_constant { 1.0 } else { spread.recip() }
}
