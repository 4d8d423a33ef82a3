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
use crate::simd::{apart, load, splat, store_column, vectorised};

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

    /// Transforms the frames that start each row of `input`, whose rows are `stride` apart.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        input: &[f32],
        stride: usize,
        least: Option<f32>,
        outputs: &mut [&mut [f32]],
    ) {
        let (block_frames, frames) = (BLOCK_VECTORS * S::f32s::LEN, outputs[0].len());
        let mut block = vec![[splat(simd, 0.0); BLOCK_VECTORS]; self.rows];
        let mut folded = vec![[splat(simd, 0.0); 2]; self.rows.div_ceil(2)];
        for first in (0..frames).step_by(block_frames) {
            apart!(
                simd,
                read_block(simd, &input[first..], stride, least, &mut block)
            );
            for (vector, frame) in (first..frames)
                .step_by(S::f32s::LEN)
                .take(BLOCK_VECTORS)
                .enumerate()
            {
                // Without its first value, a flat frame gives exact zeros and not rounding noise,
                // which the logarithm of dB-MFCC would magnify.
                let level = block[0][vector];
                for (folded, (low, high)) in
                    folded.iter_mut().zip(block.iter().zip(block.iter().rev()))
                {
                    let (low, high) = (low[vector], high[vector]);
                    *folded = [(low - level) + (high - level), low - high];
                }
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
}

/// Lanes past the end of a row get the start of the next, and their results are dropped.
#[inline(always)]
fn read_block<S: Simd>(
    simd: S,
    input: &[f32],
    stride: usize,
    least: Option<f32>,
    block: &mut [[S::f32s; BLOCK_VECTORS]],
) {
    let lanes = S::f32s::LEN;
    // A loop of loads alone has many cache misses under way at once.
    for (row, vectors) in block.iter_mut().enumerate() {
        let mut last;
        let values = match input[row * stride..].get(..BLOCK_VECTORS * lanes) {
            Some(values) => values,
            None => {
                last = input[row * stride..].to_vec();
                last.resize(BLOCK_VECTORS * lanes, 0.0);
                &last[..BLOCK_VECTORS * lanes]
            }
        };
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = load(simd, &values[index * lanes..]);
        }
    }
    if let Some(least) = least {
        for value in block.as_flattened_mut() {
            *value = power_db(simd, *value, least);
        }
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
