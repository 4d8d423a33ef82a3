//! The first coefficients of a DCT-II down each frame.
//!
//! Few coefficients are wanted, so this is a matrix product and no FFT. Even coefficients depend
//! only on the sums of mirrored rows, and odd ones on their differences, which halves the work.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use ndarray::{Array3, ArrayRef3};

use super::decibels::power_db;
use super::{flat, flat_mut};
use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::simd::{apart, load, load_some, splat, store_column, vectorised};

/// Coefficients are summed this many at a time, each in a register. It is even.
const ABREAST: usize = 10;
/// Rows are read this many vectors at a time, since each lies in another page of memory.
const BLOCK_VECTORS: usize = 4;

pub(crate) struct Dct {
    rows: usize,
    /// For each group of coefficients, their weights for each pair of mirrored rows.
    weights: Vec<[f32; ABREAST]>,
}

pub(super) fn of_frames(values: &ArrayRef3<f32>, coefficients: usize) -> Array3<f32> {
    let (channels, rows, frames) = values.dim();
    let dct = Dct::new(rows, coefficients);
    let mut output = Array3::zeros((channels, coefficients, frames));
    let tasks = pieces_of_rows(flat_mut(&mut output), frames, 1);
    parallel::map(
        (0..).step_by(TASK_FRAMES).zip(tasks),
        |(first, mut outputs)| {
            for (channel, outputs) in outputs.chunks_mut(coefficients).enumerate() {
                let input = &flat(values)[channel * rows * frames + first..];
                vectorised!(simd => dct.of_rows(simd, input, frames, outputs));
            }
        },
    );
    output
}

impl Dct {
    pub(crate) fn new(rows: usize, coefficients: usize) -> Self {
        let scale = (2.0 / rows as f64).sqrt();
        let cosine = |step| (scale * (PI * step as f64 / (2 * rows) as f64).cos()) as f32;
        let circle: Vec<f32> = (0..4 * rows).map(cosine).collect();
        let pairs = rows.div_ceil(2);
        let mut weights = vec![[0.0; ABREAST]; coefficients.div_ceil(ABREAST) * pairs];
        for coefficient in 0..coefficients {
            let mut step = coefficient;
            for (pair, weights) in weights[coefficient / ABREAST * pairs..][..pairs]
                .iter_mut()
                .enumerate()
            {
                let weight = if coefficient == 0 {
                    (rows as f32).sqrt().recip()
                } else {
                    circle[step]
                };
                // A middle row is its own mirror, so it is in its sum twice.
                weights[coefficient % ABREAST] = if 2 * pair + 1 == rows {
                    weight / 2.0
                } else {
                    weight
                };
                step += 2 * coefficient;
                if step >= circle.len() {
                    step -= circle.len();
                }
            }
        }
        Self { rows, weights }
    }

    /// Transforms the frames that start each row of `input`, whose rows are `stride` apart.
    #[inline(always)]
    fn of_rows<S: Simd>(&self, simd: S, input: &[f32], stride: usize, outputs: &mut [&mut [f32]]) {
        let (lanes, frames) = (S::f32s::LEN, outputs[0].len());
        let mut block = vec![0.0; BLOCK_VECTORS * self.rows * lanes];
        for first in (0..frames).step_by(BLOCK_VECTORS * lanes) {
            let vectors = (frames - first).div_ceil(lanes).min(BLOCK_VECTORS);
            // Lanes past the end of a row get the start of the next, and their results are dropped.
            for row in 0..self.rows {
                for vector in 0..vectors {
                    load_some(simd, &input[row * stride + first + vector * lanes..])
                        .store_slice(&mut block[(vector * self.rows + row) * lanes..][..lanes]);
                }
            }
            self.of_columns(
                simd,
                &block[..vectors * self.rows * lanes],
                None,
                outputs,
                first,
            );
        }
    }

    /// Transforms vectors of frames that each have a vector for every row, into `outputs` from
    /// `first_frame` on. With a `least` power, their decibels are transformed.
    #[inline(always)]
    pub(crate) fn of_columns<S: Simd>(
        &self,
        simd: S,
        columns: &[f32],
        least: Option<f32>,
        outputs: &mut [&mut [f32]],
        first_frame: usize,
    ) {
        let lanes = S::f32s::LEN;
        let mut folded = vec![[splat(simd, 0.0); 2]; self.rows.div_ceil(2)];
        let frames = (first_frame..).step_by(lanes);
        for (column, frame) in columns.chunks_exact(self.rows * lanes).zip(frames) {
            let level = apart!(simd, fold(simd, column, least, &mut folded));
            for (group, weights) in self.weights.chunks_exact(folded.len()).enumerate() {
                let mut sums = apart!(simd, weighted_sums(simd, &folded, weights));
                if group == 0 {
                    sums[0] = level.mul_add((self.rows as f32).sqrt(), sums[0]);
                }
                store_column::<S>(&sums, &mut outputs[group * ABREAST..], frame);
            }
        }
    }
}

/// The sums and differences of mirrored rows, without the level of the first, which is returned.
///
/// A flat frame then gives exact zeros and not rounding noise, which the logarithm of dB-MFCC
/// would magnify.
#[inline(always)]
fn fold<S: Simd>(
    simd: S,
    column: &[f32],
    least: Option<f32>,
    folded: &mut [[S::f32s; 2]],
) -> S::f32s {
    let level = read(simd, column, least);
    let mirrored = column
        .chunks_exact(S::f32s::LEN)
        .zip(column.rchunks_exact(S::f32s::LEN));
    for (folded, (low, high)) in folded.iter_mut().zip(mirrored) {
        let (low, high) = (read(simd, low, least), read(simd, high, least));
        *folded = [(low - level) + (high - level), low - high];
    }
    level
}

#[inline(always)]
fn read<S: Simd>(simd: S, values: &[f32], least: Option<f32>) -> S::f32s {
    match least {
        Some(least) => power_db(simd, load(simd, values), least),
        None => load(simd, values),
    }
}

#[inline(always)]
fn weighted_sums<S: Simd>(
    simd: S,
    folded: &[[S::f32s; 2]],
    weights: &[[f32; ABREAST]],
) -> [S::f32s; ABREAST] {
    let mut sums = [splat(simd, 0.0); ABREAST];
    for (folded, weights) in folded.iter().zip(weights) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = folded[index % 2].mul_add(weights[index], *sum);
        }
    }
    sums
}
