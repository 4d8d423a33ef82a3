//! From rows to their projections, and back.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, Zip};
use rayon::prelude::*;

use super::Pca;
use super::ahead::Ahead;
use super::few::FewComponents;
use super::tiles::{TILE, for_each_tile};
use crate::error::{Error, Result, check_columns, check_count};
use crate::linalg::{Real, multiply_into};
use crate::source::{
    Block, SPAN, Source, all_finite, blame, divide_and_merge, read_finite, rows_per_block, spans,
    window, with_array,
};

/// How many times its deviation the means may add to a projection of rows that are not centred.
const MOST_UNCENTRED_LEVEL: f64 = 30.0;

/// A basis of a few components in `f32`, packed for their product.
struct Packed<'a> {
    basis: ArrayView2<'a, f32>,
    for_scaled: FewComponents,
    /// With the scaling folded in, which saves a pass over the rows.
    for_raw: Option<FewComponents>,
}

impl Pca {
    /// The projections, of shape (rows, components).
    pub fn transform(&self, rows: &dyn Source) -> Result<Array2<f32>> {
        let (count, columns) = rows.size();
        check_columns(self.scaler.offsets.len(), columns)?;
        let factors = self.spectrum.output_factors(self.whiten)?;
        let mut projected = Array2::zeros((count, factors.len()));
        let block_rows = rows_per_block(columns);
        let parts: Vec<_> = spans(0..count, block_rows)
            .zip(projected.axis_chunks_iter_mut(Axis(0), block_rows))
            .collect();
        let packed = self.packed();
        let outcomes = parts.into_par_iter().map(|(span, mut target)| {
            if let Some(packed) = &packed {
                let block = rows.block(span.clone(), 0..columns)?;
                self.project_on_few(packed, &block, &factors, target.view_mut())?;
            } else {
                with_array!(&self.basis, basis => {
                    self.project_rows(basis.view(), rows, span.clone(), &factors, target.view_mut())?
                });
            }
            if all_finite(target.view()) {
                Ok(())
            } else {
                Err(blame(rows, span, 0..columns))
            }
        });
        // Of several errors, that of the first rows is given, whichever thread met it.
        outcomes
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(projected)
    }

    fn packed(&self) -> Option<Packed<'_>> {
        let Block::F32(basis) = &self.basis else {
            return None;
        };
        Some(Packed {
            basis: basis.view(),
            for_scaled: FewComponents::new(basis.view(), &vec![0.0; basis.ncols()])?,
            for_raw: self.folded(basis.view()),
        })
    }

    /// Unless the means are large enough to cost accuracy, or the factors too far from 1 for `f32`.
    fn folded(&self, basis: ArrayView2<f32>) -> Option<FewComponents> {
        let (offsets, factors) = (self.scaler.offsets(), self.scaler.factors());
        let weights = basis.mapv(f64::from) * factors.insert_axis(Axis(1));
        let terms = &weights * &offsets.insert_axis(Axis(1));
        let are_small = Zip::from(&terms.abs().sum_axis(Axis(0)))
            .and(&self.spectrum.variances())
            .all(|level, variance| *level <= MOST_UNCENTRED_LEVEL * variance.sqrt());
        let are_in_range = factors.iter().all(|factor| (1e-15..1e15).contains(factor));
        let starts = terms.sum_axis(Axis(0)).mapv(|shift| -shift as f32).to_vec();
        FewComponents::new(weights.mapv(|weight| weight as f32).view(), &starts)
            .filter(|_| are_small && are_in_range)
    }

    fn project_on_few(
        &self,
        packed: &Packed,
        block: &Block,
        factors: &Array1<f64>,
        mut target: ArrayViewMut2<f32>,
    ) -> Result<()> {
        let (columns, components) = packed.basis.dim();
        if let (Some(few), Block::F32(rows)) = (&packed.for_raw, block)
            && let Some((rows, target)) = rows.as_slice().zip(target.as_slice_mut())
        {
            let tiles = rows
                .chunks(TILE * columns)
                .zip(target.chunks_mut(TILE * components));
            for (index, (rows, target)) in tiles.enumerate() {
                few.project(rows, target, Ahead::new(block, (index + 1) * TILE));
            }
        } else {
            for_each_tile(block, false, &self.scaler, 0, &mut |rows, tile| {
                let ahead = Ahead::new(block, rows.end);
                let mut target = target.slice_axis_mut(Axis(0), rows.into());
                match tile.t().to_slice().zip(target.as_slice_mut()) {
                    Some((rows, target)) => packed.for_scaled.project(rows, target, ahead),
                    None => multiply_into(target, tile.t(), packed.basis),
                }
            })?;
        }
        if self.whiten {
            target.zip_mut_with(factors, |sum, factor| {
                *sum = (f64::from(*sum) * factor) as f32
            });
        }
        Ok(())
    }

    fn project_rows<W: Real>(
        &self,
        basis: ArrayView2<W>,
        source: &dyn Source,
        rows: Range<usize>,
        factors: &Array1<f64>,
        mut target: ArrayViewMut2<f32>,
    ) -> Result<()> {
        let shape = target.dim();
        let project_columns = |columns: Range<usize>| {
            let block = source.block(rows.clone(), columns.clone())?;
            let basis = basis.slice_axis(Axis(0), columns.clone().into());
            let mut sums = Array2::zeros(shape);
            for_each_tile(
                &block,
                false,
                &self.scaler,
                columns.start,
                &mut |rows, tile| {
                    multiply_into(sums.slice_axis_mut(Axis(0), rows.into()), tile.t(), basis);
                },
            )?;
            Ok(sums)
        };
        // Without a limit on the pieces, none has more than SPAN columns.
        let sums = divide_and_merge(
            0..basis.nrows(),
            usize::MAX,
            &project_columns,
            |first, second| first + second,
        )?;
        if self.whiten {
            Zip::from(target)
                .and(&sums)
                .and_broadcast(factors)
                .for_each(|target, &sum, factor| *target = (sum.into() * factor) as f32);
        } else {
            target.zip_mut_with(&sums, |target, &sum| *target = sum.into() as f32);
        }
        Ok(())
    }

    /// The rows that have these projections and lie in the span of the components.
    ///
    /// The result is `f64`, which a large mean needs.
    pub fn inverse_transform(&self, projected: &dyn Source) -> Result<Array2<f64>> {
        let components = self.spectrum.squares.len();
        check_count(
            "columns, one for each component",
            components,
            projected.size().1,
        )?;
        let mut projected = read_finite(projected)?;
        if self.whiten {
            projected *= &self.spectrum.variances().sqrt();
        }
        with_array!(&self.basis, basis => self.restore_rows(basis.view(), &projected))
    }

    fn restore_rows<W: Real>(
        &self,
        basis: ArrayView2<W>,
        projected: &Array2<f64>,
    ) -> Result<Array2<f64>> {
        let projected = projected.mapv(W::rounded);
        let mut rows = Array2::zeros((projected.nrows(), basis.nrows()));
        let mut buffer = Vec::new();
        for columns in spans(0..basis.nrows(), SPAN) {
            let basis = basis.slice_axis(Axis(0), columns.clone().into());
            for span in spans(0..projected.nrows(), TILE) {
                buffer.resize(span.len() * columns.len(), W::rounded(0.0));
                let mut scaled =
                    ArrayViewMut2::from_shape((span.len(), columns.len()), &mut buffer)
                        .expect("the buffer was sized for it");
                let projected = projected.slice_axis(Axis(0), span.clone().into());
                multiply_into(scaled.view_mut(), projected, basis.t());
                if !all_finite(scaled.view()) {
                    return Err(Error::OutOfRange);
                }
                let target = window(&mut rows, span, columns.clone());
                self.scaler
                    .unscale_into(target, scaled.view(), columns.clone());
            }
        }
        Ok(rows)
    }
}
