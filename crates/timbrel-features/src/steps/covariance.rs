//! The covariance of rows, in double precision.
//!
//! Only the upper triangle is multiplied, which a general matrix product cannot do.

use std::convert::identity;

use fearless_simd::prelude::*;
use ndarray::{Array2, Array3, ArrayRef3};

use super::{MAX_VALUE, flat, mean_of};
use crate::Result;
use crate::simd::{apart, vectorised};
use crate::values::check_values;

/// The frames that are centred at a time, so that a tile's rows stay in the cache.
const BLOCK_FRAMES: usize = 496;
/// This many rows meet as many others, with every sum in a register.
const TILE: usize = 3;
/// Rows that stay in the second-level cache while all earlier ones pass them.
const PANEL: usize = 16 * TILE;

const STRETCH_FRAMES: usize = 8;

/// A cache line of each of a tile's rows, so that a tile is one stream through memory.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Stretch([[f64; STRETCH_FRAMES]; TILE]);

/// A single frame has no spread, and gives zeros.
pub(super) fn of_rows(values: &ArrayRef3<f32>) -> Result<Array3<f32>> {
    let (channels, rows, frames) = values.dim();
    let degrees = (frames - 1).max(1) as f64;
    let mut triangles = Vec::new();
    for channel in flat(values).chunks(rows * frames) {
        let products = vectorised!(simd => centred_products(simd, channel, frames));
        for row in 0..rows {
            triangles.extend((row..rows).map(|other| (products[[row, other]] / degrees) as f32));
        }
    }
    let triangles = Array3::from_shape_vec((channels, rows * (rows + 1) / 2, 1), triangles)
        .expect("a triangle for each channel");
    check_values(
        triangles.view(),
        -MAX_VALUE..=MAX_VALUE,
        "the covariance overflows, so take decibels first",
    )?;
    Ok(triangles)
}

/// The result has spare rows and columns, up to a whole tile.
#[inline(always)]
fn centred_products<S: Simd>(simd: S, channel: &[f32], frames: usize) -> Array2<f64> {
    let means = Vec::from_iter(channel.chunks(frames).map(|row| mean_of(row, identity)));
    let rows = means.len().next_multiple_of(TILE);
    let mut products = Array2::zeros((rows, rows));
    let mut centred = Vec::new();
    for first in (0..frames).step_by(BLOCK_FRAMES) {
        let count = BLOCK_FRAMES.min(frames - first);
        let width = count.div_ceil(STRETCH_FRAMES);
        centred.resize(rows / TILE * width, Stretch::default());
        for (row, (values, mean)) in channel.chunks(frames).zip(&means).enumerate() {
            let stretches = &mut centred[row / TILE * width..][..width];
            let (whole, rest) = values[first..][..count].as_chunks::<STRETCH_FRAMES>();
            let centre = |value: f32| f64::from(value) - mean;
            for (stretch, values) in stretches.iter_mut().zip(whole) {
                stretch.0[row % TILE] = values.map(centre);
            }
            if let Some(last) = stretches.get_mut(whole.len()) {
                last.0[row % TILE] =
                    std::array::from_fn(|at| rest.get(at).copied().map_or(0.0, centre));
            }
        }
        let tile_at = |row: usize| &centred[row / TILE * width..][..width];
        for start in (0..rows).step_by(PANEL) {
            let end = rows.min(start + PANEL);
            for top in (0..end).step_by(TILE) {
                for left in (top.max(start)..end).step_by(TILE) {
                    let sums = apart!(simd, tile(simd, tile_at(top), tile_at(left)));
                    for (index, sum) in sums.as_flattened().iter().enumerate() {
                        products[[top + index / TILE, left + index % TILE]] += sum.reduce_sum();
                    }
                }
            }
        }
    }
    products
}

/// The products of the rows of two tiles, lane by lane.
#[inline(always)]
fn tile<S: Simd>(simd: S, these: &[Stretch], those: &[Stretch]) -> [[S::f64s; TILE]; TILE] {
    let lanes = S::f64s::LEN;
    let mut sums = [[S::f64s::splat(simd, 0.0); TILE]; TILE];
    for (these, those) in these.iter().zip(those) {
        for at in (0..STRETCH_FRAMES / lanes).map(|vector| vector * lanes) {
            for (sums, this) in sums.iter_mut().zip(&these.0) {
                let this = S::f64s::from_slice(simd, &this[at..][..lanes]);
                for (sum, that) in sums.iter_mut().zip(&those.0) {
                    *sum = this.mul_add(S::f64s::from_slice(simd, &that[at..][..lanes]), *sum);
                }
            }
        }
    }
    sums
}
