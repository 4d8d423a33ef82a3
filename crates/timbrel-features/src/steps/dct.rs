//! The first coefficients of a DCT-II down each frame.
//!
//! Few coefficients are wanted, so this is a matrix product and no FFT. Even coefficients depend
//! only on the sums of mirrored rows, and odd ones on their differences, which halves the work. The
//! sums can be folded again in the same way.

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::prelude::*;
use ndarray::{Array3, ArrayRef3};

use super::{flat, flat_mut};
use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::simd::{MAX_LANES, apart, load, load_some, prefetch, splat, store_some, vectorised};

/// Coefficients are summed this many at a time, each in a register.
const ABREAST: usize = 10;
/// Rows are read this many vectors at a time, since each lies in another page of memory.
const BLOCK_VECTORS: usize = 16;

pub(crate) struct Dct {
    rows: usize,
    /// How many times the rows are folded.
    folds: u32,
    groups: Vec<Group>,
}

/// Coefficients that depend on the same folded rows.
struct Group {
    coefficients: Vec<usize>,
    rows: Range<usize>,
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
        // Only a quarter of the circle needs cosines.
        let mut circle: Vec<f32> = (0..=rows).map(cosine).collect();
        for step in rows + 1..4 * rows {
            circle.push(-circle[step.abs_diff(2 * rows)]);
        }
        let group = |coefficients: &[usize], own_rows: Range<usize>| {
            let mut weights = vec![[0.0; ABREAST]; own_rows.len()];
            for (row, weights) in own_rows.clone().zip(&mut weights) {
                for (weight, &coefficient) in weights.iter_mut().zip(coefficients) {
                    *weight = match coefficient {
                        0 => (rows as f32).sqrt().recip(),
                        _ => circle[coefficient * (2 * row + 1) % circle.len()],
                    };
                }
            }
            Group {
                coefficients: coefficients.to_vec(),
                rows: own_rows,
                weights,
            }
        };
        let (mut groups, mut folds) = (Vec::new(), 0);
        let mut left: Vec<usize> = (0..coefficients).collect();
        while left.len() > ABREAST && (rows >> folds).is_multiple_of(2) {
            let odd: Vec<_> = left
                .extract_if(.., |left| *left >> folds & 1 == 1)
                .collect();
            let differences = rows >> (folds + 1)..rows >> folds;
            groups.extend(
                odd.chunks(ABREAST)
                    .map(|odd| group(odd, differences.clone())),
            );
            folds += 1;
        }
        groups.extend(
            left.chunks(ABREAST)
                .map(|left| group(left, 0..rows >> folds)),
        );
        Self {
            rows,
            folds,
            groups,
        }
    }

    /// Transforms the frames that start each row of `input`, whose rows are `stride` apart.
    #[inline(always)]
    fn of_rows<S: Simd>(&self, simd: S, input: &[f32], stride: usize, outputs: &mut [&mut [f32]]) {
        let (lanes, frames) = (S::f32s::LEN, outputs[0].len());
        let mut block = vec![0.0; BLOCK_VECTORS.min(frames.div_ceil(lanes)) * self.rows * lanes];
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
                splat(simd, f32::NEG_INFINITY),
                outputs,
                first,
            );
        }
    }

    /// Transforms vectors of frames that each have a vector for every row, into `outputs` from
    /// `first_frame` on. Values below `floor` are first raised to it.
    #[inline(always)]
    pub(crate) fn of_columns<S: Simd>(
        &self,
        simd: S,
        columns: &[f32],
        floor: S::f32s,
        outputs: &mut [&mut [f32]],
        first_frame: usize,
    ) {
        let lanes = S::f32s::LEN;
        let mut folded = vec![splat(simd, 0.0); self.rows];
        let mut columns = columns.chunks_exact(self.rows * lanes).peekable();
        let mut frame = first_frame;
        while let Some(column) = columns.next() {
            let level = apart!(simd, self.fold(simd, column, floor, &mut folded));
            // The next column comes from memory meanwhile.
            let next = columns.peek().copied().unwrap_or_default();
            let mut ahead = next.as_chunks().0;
            for group in &self.groups {
                let lines = ahead.split_off(..group.rows.len().min(ahead.len()));
                let (rows, lines) = (&folded[group.rows.clone()], lines.unwrap_or_default());
                let sums = apart!(simd, weighted_sums(simd, rows, &group.weights, lines));
                for (&coefficient, &sum) in group.coefficients.iter().zip(&sums) {
                    let sum = match coefficient {
                        0 => level.mul_add((self.rows as f32).sqrt(), sum),
                        _ => sum,
                    };
                    store_some::<S>(sum, &mut outputs[coefficient][frame..]);
                }
            }
            frame += lanes;
        }
    }

    /// Each fold leaves the sums of mirrored rows in the lower half, and their differences in the
    /// upper. All rows first lose the level of the first, which is returned.
    ///
    /// A flat frame then gives exact zeros and not rounding noise, which the logarithm of dB-MFCC
    /// would magnify.
    #[inline(always)]
    fn fold<S: Simd>(
        &self,
        simd: S,
        column: &[f32],
        floor: S::f32s,
        folded: &mut [S::f32s],
    ) -> S::f32s {
        let level = load(simd, column).max(floor);
        for (folded, row) in folded.iter_mut().zip(column.chunks_exact(S::f32s::LEN)) {
            *folded = load(simd, row).max(floor) - level;
        }
        for fold in 0..self.folds {
            let (lower, upper) = folded[..self.rows >> fold].split_at_mut(self.rows >> (fold + 1));
            for (low, high) in lower.iter_mut().zip(upper.iter_mut().rev()) {
                (*low, *high) = (*low + *high, *high - *low);
            }
        }
        level
    }
}

/// Also asks for one of the cache lines `ahead` with each row.
#[inline(always)]
fn weighted_sums<S: Simd>(
    simd: S,
    rows: &[S::f32s],
    weights: &[[f32; ABREAST]],
    ahead: &[[f32; MAX_LANES]],
) -> [S::f32s; ABREAST] {
    let mut sums = [splat(simd, 0.0); ABREAST];
    let mut ahead = ahead.iter();
    for (row, weights) in rows.iter().zip(weights) {
        if let Some(line) = ahead.next() {
            prefetch(simd, line);
        }
        for (sum, &weight) in sums.iter_mut().zip(weights) {
            *sum = row.mul_add(weight, *sum);
        }
    }
    sums
}
