//! Rows laid out so that one query meets 64 of them at once.
//!
//! A group holds 64 rows column by column: four [`Lanes`] of the first column, four of the second,
//! and so on. A distance is then a sum down the group with the query's value in every lane, and
//! needs no shuffle. Differences are taken directly, so a large mean costs no accuracy.

use fearless_simd::{f32x16, prelude::*};
use ndarray::ArrayView2;

use crate::lanes::{Floats, LANES, Lanes};

/// Four running sums hide the latency of a multiply-add.
pub(crate) const GROUP_VECTORS: usize = 4;
pub(crate) const GROUP_ROWS: usize = GROUP_VECTORS * LANES;

/// One value for each row of a group.
pub(crate) type Strip = [Lanes; GROUP_VECTORS];
pub(crate) type Vectors<S> = [f32x16<S>; GROUP_VECTORS];

/// Rows in groups. The last group is filled with zeros.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    strips: Vec<Strip>,
    columns: usize,
}

impl Points {
    pub fn new(rows: ArrayView2<f32>) -> Self {
        let columns = rows.ncols();
        let mut strips = vec![Strip::default(); rows.nrows().div_ceil(GROUP_ROWS) * columns];
        for (index, row) in rows.outer_iter().enumerate() {
            let group = &mut strips[index / GROUP_ROWS * columns..];
            for (strip, &value) in group.iter_mut().zip(row) {
                strip.set(index % GROUP_ROWS, value);
            }
        }
        Self { strips, columns }
    }

    pub fn groups(&self) -> std::slice::ChunksExact<'_, Strip> {
        self.strips.chunks_exact(self.columns)
    }
}

/// Folds the differences between `query` and each row of a group, over the columns.
///
/// `step` gets the vector's position in the strip, its running value and the difference.
#[inline(always)]
pub(crate) fn fold_differences<S: Simd>(
    simd: S,
    group: &[Strip],
    query: &[f32],
    step: impl Fn(usize, f32x16<S>, f32x16<S>) -> f32x16<S>,
) -> Vectors<S> {
    fold_onto(simd, zeros(simd), group, query, step)
}

#[inline(always)]
pub(crate) fn zeros<S: Simd>(simd: S) -> Vectors<S> {
    [f32x16::splat(simd, 0.0); GROUP_VECTORS]
}

#[inline(always)]
fn fold_onto<S: Simd>(
    simd: S,
    mut totals: Vectors<S>,
    group: &[Strip],
    query: &[f32],
    step: impl Fn(usize, f32x16<S>, f32x16<S>) -> f32x16<S>,
) -> Vectors<S> {
    for (strip, &value) in group.iter().zip(query) {
        for vector in 0..GROUP_VECTORS {
            totals[vector] = step(vector, totals[vector], strip[vector].load(simd) - value);
        }
    }
    totals
}

#[inline(always)]
pub(crate) fn squared_distances<S: Simd>(simd: S, group: &[Strip], query: &[f32]) -> Vectors<S> {
    add_squares(simd, zeros(simd), group, query)
}

/// Goes on with [`squared_distances`] over further columns.
#[inline(always)]
pub(crate) fn add_squares<S: Simd>(
    simd: S,
    sums: Vectors<S>,
    group: &[Strip],
    query: &[f32],
) -> Vectors<S> {
    fold_onto(
        simd,
        sums,
        group,
        query,
        #[inline(always)]
        |_, sum, difference| difference.mul_add(difference, sum),
    )
}

/// A row of an array in standard layout, without the cost of making a view.
#[inline(always)]
pub(crate) fn row_slice<'a>(rows: ArrayView2<'a, f32>, row: usize) -> &'a [f32] {
    let values = rows.to_slice().expect("rows are kept in standard layout");
    &values[row * rows.ncols()..][..rows.ncols()]
}
