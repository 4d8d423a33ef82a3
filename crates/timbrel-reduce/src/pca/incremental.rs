//! Incremental PCA (Ross, Lim, Lin and Yang), with the steps of scikit-learn's `IncrementalPCA`.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, Zip};

use super::decomposition::Decomposition;
use super::gram::Centring;
use super::{Keep, Pca, PcaSettings, Spectrum};
use crate::error::{Error, Result, check_columns, check_size};
use crate::moments::Moments;
use crate::scaler::Scaler;
use crate::source::{Block, Source, with_array};

impl PcaSettings {
    /// Fits on `batch_rows` rows at a time, keeping only the components between batches.
    ///
    /// What a batch leaves out is lost, so this is an approximation. It suits data of which both
    /// sides are long. [`keep`](Self::keep) must be a number of components.
    pub fn fit_incremental(&self, rows: &dyn Source, batch_rows: usize) -> Result<Pca> {
        let (count, columns) = rows.size();
        self.keep.check((count, columns))?;
        let Keep::Components(components) = self.keep else {
            return Err(Error::setting(
                "what incremental PCA keeps",
                format_args!("{:?}", self.keep),
                "a number of components",
            ));
        };
        if batch_rows < components {
            return Err(Error::setting(
                "the batch size",
                batch_rows,
                format_args!("at least the {components} components"),
            ));
        }
        let mut pca = Pca {
            scaler: if self.standardise {
                Scaler::standard(rows)?
            } else {
                identity(columns)
            },
            basis: Block::F64(Array2::zeros((columns, 0)).into()),
            spectrum: Spectrum {
                squares: Array1::zeros(0),
                total_squares: 0.0,
                rows: 0,
            },
            whiten: self.whiten,
            column_names: None,
        };
        let mut start = 0;
        while start < count {
            // Fewer rows than components at the end join the batch before them.
            let end = if (count - start).saturating_sub(batch_rows) < components {
                count
            } else {
                start + batch_rows
            };
            pca.absorb(rows, start..end, components)?;
            start = end;
        }
        Ok(pca)
    }
}

impl Pca {
    /// Takes in more rows, as scikit-learn's `partial_fit` does. An error changes nothing.
    ///
    /// The number of components and any standardising factors stay as they were first fitted.
    pub fn update(&mut self, rows: &dyn Source) -> Result<()> {
        check_columns(self.scaler.offsets.len(), rows.size().1)?;
        check_size(rows.size(), 1)?;
        self.absorb(rows, 0..rows.size().0, self.spectrum.squares.len())
    }

    fn absorb(&mut self, source: &dyn Source, rows: Range<usize>, components: usize) -> Result<()> {
        let Moments { means, variances } = Moments::of(source, rows.clone())?;
        let (seen, added) = (self.spectrum.rows as f64, rows.len() as f64);
        let (shift, factors) = (&means - &self.scaler.offsets, &self.scaler.factors);
        let stack = Stack {
            earlier: self,
            source,
            rows: rows.clone(),
            batch_scaler: Scaler {
                offsets: means,
                factors: factors.clone(),
            },
            between_means: &shift * factors * (seen * added / (seen + added)).sqrt(),
        };
        // Errors would add up over the batches, so single precision is not tried.
        let decomposition = Decomposition::in_double(
            &stack,
            Centring::Given(&identity(shift.len())),
            Keep::Components(components),
        )?;
        let basis = decomposition.basis(&stack)?;
        let added_squares =
            added * variances.dot(&factors.pow2()) + stack.between_means.pow2().sum();
        self.scaler.offsets = stack.batch_scaler.offsets - shift * (seen / (seen + added));
        self.basis = basis;
        self.spectrum.squares = decomposition.squares;
        self.spectrum.total_squares += added_squares;
        self.spectrum.rows += rows.len() as u64;
        Ok(())
    }
}

fn identity(columns: usize) -> Scaler {
    Scaler {
        offsets: Array1::zeros(columns),
        factors: Array1::ones(columns),
    }
}

/// Rows with the scatter of all data so far: the earlier components at their lengths, the centred
/// batch, and one row for the distance between the two means.
struct Stack<'a> {
    earlier: &'a Pca,
    source: &'a dyn Source,
    rows: Range<usize>,
    batch_scaler: Scaler,
    between_means: Array1<f64>,
}

impl Source for Stack<'_> {
    fn size(&self) -> (usize, usize) {
        (
            self.earlier.spectrum.squares.len() + self.rows.len() + 1,
            self.between_means.len(),
        )
    }

    fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Block<'_>> {
        let squares = &self.earlier.spectrum.squares;
        // The wanted rows within a part of the stack, counted from that part's start.
        let within = |start: usize, length: usize| {
            let clamp = |row: usize| row.saturating_sub(start).min(length);
            clamp(rows.start)..clamp(rows.end)
        };
        let (components, batch) = (
            within(0, squares.len()),
            within(squares.len(), self.rows.len()),
        );
        let mut values = Array2::zeros((rows.len(), columns.len()));
        let (mut top, rest) = values.view_mut().split_at(Axis(0), components.len());
        let (mut middle, mut bottom) = rest.split_at(Axis(0), batch.len());

        let lengths = squares
            .slice_axis(Axis(0), components.clone().into())
            .sqrt();
        with_array!(self.earlier.basis.block(columns.clone(), components)?, basis => {
            for (mut column, weights) in top.columns_mut().into_iter().zip(basis.outer_iter()) {
                Zip::from(&mut column).and(weights).and(&lengths).for_each(|value, &weight, length| {
                    *value = length * Into::<f64>::into(weight);
                });
            }
        });
        let batch = self.source.block(
            self.rows.start + batch.start..self.rows.start + batch.end,
            columns.clone(),
        )?;
        middle.assign(
            &self
                .batch_scaler
                .scale(&batch, columns.clone(), &mut Vec::new()),
        );
        bottom.assign(&self.between_means.slice_axis(Axis(0), columns.into()));
        Ok(Block::F64(values.into()))
    }
}
