//! Between matrices and the rows of a batch, which have no padding.
//!
//! A row's last line reaches into the next row, since copying only a part of it would be a call.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::matrix::{Grid, Matrix};
use super::{LANES, Lanes, load, splat};

/// A block of a row of `columns` values, with zeros as its padding.
#[inline(always)]
pub(super) fn line<S: Simd>(
    simd: S,
    values: &[f32],
    columns: usize,
    (row, block): (usize, usize),
) -> f32x16<S> {
    let (rest, count) = (
        &values[row * columns + block * LANES..],
        columns - block * LANES,
    );
    let Some(lanes) = rest.first_chunk() else {
        let mut lanes = [0.0; LANES];
        lanes[..count.min(rest.len())].copy_from_slice(&rest[..count.min(rest.len())]);
        return load(simd, &lanes);
    };
    if count >= LANES {
        return load(simd, lanes);
    }
    let numbers = i32x16::from_fn(simd, |lane| lane as i32);
    (numbers.simd_lt(count as i32)).select(load(simd, lanes), splat(simd, 0.0))
}

#[inline(always)]
pub(super) fn pad<S: Simd>(simd: S, values: &[f32], grid: Grid, target: &mut [Lanes]) {
    for row in 0..grid.rows {
        for block in 0..grid.blocks() {
            line(simd, values, grid.columns, (row, block))
                .store_array(&mut target[grid.at(row, block)]);
        }
    }
}

/// Writes what `change` makes of each block of each row.
#[inline(always)]
pub(super) fn unpad<S: Simd>(
    simd: S,
    Matrix { grid, data }: Matrix,
    target: &mut [f32],
    change: impl Fn(usize, f32x16<S>) -> f32x16<S>,
) {
    for row in 0..grid.rows {
        for block in 0..grid.blocks() {
            let line = change(block, load(simd, &data[grid.at(row, block)]));
            let rest = &mut target[row * grid.columns + block * LANES..];
            match rest.first_chunk_mut() {
                Some(lanes) => line.store_array(lanes),
                None => rest.copy_from_slice(&line.as_array()[..rest.len()]),
            }
        }
    }
}
