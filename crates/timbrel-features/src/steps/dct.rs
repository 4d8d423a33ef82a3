//! The first coefficients of a DCT-II down each frame.
//!
//! Few coefficients are wanted, so this is a matrix product and no FFT. Even coefficients depend
//! only on the sums of mirrored rows, and odd ones on their differences, which halves the work.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use ndarray::Array3;

use super::decibels::{Floor, power_db};
use super::{flat, flat_mut};
use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::simd::{load_some, splat, store_column, vectorised};

/// Coefficients are summed this many at a time, each in a register. It is even.
const ABREAST: usize = 10;
/// Rows are read this many vectors at a time, since each lies in another page of memory.
const BLOCK_VECTORS: usize = 4;

struct Dct {
    rows: usize,
    /// For each group of coefficients, their weights for each pair of mirrored rows.
    weights: Vec<[f32; ABREAST]>,
}

/// With a floor, the values are powers, and their decibels are transformed.
pub(super) fn of_frames(
    values: &Array3<f32>,
    coefficients: usize,
    floor: Option<Floor>,
) -> Array3<f32> {
    let (channels, rows, frames) = values.dim();
    let least = floor.map(|floor| floor.least_powers(values));
    let dct = Dct::new(rows, coefficients);
    let mut output = Array3::zeros((channels, coefficients, frames));
    let tasks = pieces_of_rows(flat_mut(&mut output), frames, 1);
    parallel::map(
        (0..).step_by(TASK_FRAMES).zip(tasks),
        |(first, mut outputs)| {
            for (channel, outputs) in outputs.chunks_mut(coefficients).enumerate() {
                let input = &flat(values)[channel * rows * frames + first..];
                let least = least.as_ref().map(|least| least[channel]);
                vectorised!(simd => dct.run(simd, input, frames, least, outputs));
            }
        },
    );
    output
}

impl Dct {
    fn new(rows: usize, coefficients: usize) -> Self {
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

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        stride: usize,
        least: Option<f32>,
        outputs: &mut [&mut [f32]],
    ) {
        let (lanes, pairs, frames) = (S::f32s::LEN, self.rows.div_ceil(2), outputs[0].len());
        let zero = splat(simd, 0.0);
        let mut columns = vec![zero; BLOCK_VECTORS * self.rows];
        let mut folded = vec![[zero; 2]; pairs];
        for block in (0..frames).step_by(BLOCK_VECTORS * lanes) {
            let vectors = (frames - block).div_ceil(lanes).min(BLOCK_VECTORS);
            for row in 0..self.rows {
                for vector in 0..vectors {
                    columns[vector * self.rows + row] =
                        load_some(simd, &input[row * stride + block + vector * lanes..]);
                }
            }
            for (vector, column) in columns
                .chunks_exact_mut(self.rows)
                .take(vectors)
                .enumerate()
            {
                if let Some(least) = least {
                    for value in column.iter_mut() {
                        *value = power_db(simd, *value, least);
                    }
                }
                // Without its first value, a flat frame gives exact zeros and not rounding noise,
                // which the logarithm of dB-MFCC would magnify.
                let level = column[0];
                for (folded, (&low, &high)) in folded
                    .iter_mut()
                    .zip(column.iter().zip(column.iter().rev()))
                {
                    *folded = [(low - level) + (high - level), low - high];
                }
                for (group, weights) in self.weights.chunks_exact(pairs).enumerate() {
                    let mut sums = [zero; ABREAST];
                    for (folded, weights) in folded.iter().zip(weights) {
                        for (index, sum) in sums.iter_mut().enumerate() {
                            *sum = folded[index % 2].mul_add(weights[index], *sum);
                        }
                    }
                    let mut sums = sums;
                    if group == 0 {
                        sums[0] = level.mul_add((self.rows as f32).sqrt(), sums[0]);
                    }
                    store_column::<S>(
                        &sums,
                        &mut outputs[group * ABREAST..],
                        block + vector * lanes,
                    );
                }
            }
        }
    }
}
