//! The `k` smallest of a stream of distances, found without a heap.
//!
//! Distances within a bound are packed onto a list by vector instructions, with no branch for
//! each. When the list is full, a bisection on the distance lowers the bound until little more than
//! `k` are left. Only the last few are ever compared one by one.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use crate::lanes::LANES;
use crate::points::{GROUP_ROWS, Vectors};

/// More rounds than this mean tied distances, which bisection cannot part.
const MAX_BISECTIONS: usize = 16;

#[derive(Debug)]
pub(crate) struct Shortlist {
    k: usize,
    /// At least `k` of the distances offered are within it, or it is infinite.
    bound: f32,
    length: usize,
    distances: Vec<f32>,
    rows: Vec<u32>,
}

impl Shortlist {
    pub fn new(k: usize) -> Self {
        let room = 2 * k + 2 * GROUP_ROWS;
        Self {
            k,
            bound: f32::INFINITY,
            length: 0,
            distances: vec![0.0; room],
            rows: vec![0; room],
        }
    }

    /// Takes the distances of a group's rows, of which those with a bit in `real_rows` exist.
    #[inline(always)]
    pub fn offer<S: Simd>(
        &mut self,
        simd: S,
        distances: Vectors<S>,
        first_row: usize,
        real_rows: u64,
    ) {
        let [a, b, c, d] = distances;
        if !a.min(b).min(c.min(d)).simd_le(self.bound).any_true() {
            return;
        }
        let mut rows = u32x16::from_fn(simd, |lane| lane as u32) + first_row as u32;
        for (vector, distances) in distances.into_iter().enumerate() {
            let near = distances.simd_le(self.bound).to_bitmask() & (real_rows >> (vector * LANES));
            self.push(simd, distances, rows, near);
            rows += LANES as u32;
        }
        if self.length + GROUP_ROWS + LANES > self.rows.len() {
            simd.vectorize(
                #[inline(always)]
                || self.tighten(simd),
            );
        }
    }

    #[inline(always)]
    fn push<S: Simd>(&mut self, simd: S, distances: f32x16<S>, rows: u32x16<S>, chosen: u64) {
        let mask = mask32x16::from_bitmask(simd, chosen);
        distances
            .compress(mask)
            .store_slice(&mut self.distances[self.length..][..LANES]);
        rows.compress(mask)
            .store_slice(&mut self.rows[self.length..][..LANES]);
        self.length += chosen.count_ones() as usize;
    }

    #[inline(always)]
    fn tighten<S: Simd>(&mut self, simd: S) {
        let (mut least, mut most) = (
            f32x16::splat(simd, f32::INFINITY),
            f32x16::splat(simd, f32::NEG_INFINITY),
        );
        // The last vector is filled with a value that is there already, then with one never kept.
        let (length, padded) = (self.length, self.length.next_multiple_of(LANES));
        let first = self.distances[0];
        self.distances[length..][..LANES].fill(first);
        for distances in self.distances[..padded].as_chunks::<LANES>().0 {
            let distances = f32x16::from_slice(simd, distances);
            (least, most) = (least.min(distances), most.max(distances));
        }
        self.distances[length..][..LANES].fill(f32::NAN);

        let (mut low, mut high, mut within) = (least.reduce_min(), most.reduce_max(), length);
        let few_enough = self.k + self.k / 8 + 2;
        for _ in 0..MAX_BISECTIONS {
            let (middle, mut count) = (0.5 * (low + high), 0);
            for distances in self.distances[..padded].as_chunks::<LANES>().0 {
                count += f32x16::from_slice(simd, distances)
                    .simd_le(middle)
                    .to_bitmask()
                    .count_ones() as usize;
            }
            (low, high, within) = if count < self.k {
                (middle, high, within)
            } else {
                (low, middle, count)
            };
            if within <= few_enough {
                break;
            }
        }

        (self.bound, self.length) = (high, 0);
        for start in (0..padded).step_by(LANES) {
            let distances = f32x16::from_slice(simd, &self.distances[start..][..LANES]);
            let rows = u32x16::from_slice(simd, &self.rows[start..][..LANES]);
            self.push(simd, distances, rows, distances.simd_le(high).to_bitmask());
        }
        if within > few_enough {
            self.keep_exactly_k();
        }
    }

    fn keep_exactly_k(&mut self) {
        // Whole numbers in the order of (distance, row) are much quicker to select among.
        let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
        let entries = self.distances.iter().zip(&self.rows).take(self.length);
        let mut keys: Vec<i64> = entries
            .map(|(distance, &row)| {
                i64::from(flip(distance.to_bits() as i32)) << 32 | i64::from(row)
            })
            .collect();
        keys.select_nth_unstable(self.k - 1);
        for ((key, distance), row) in keys
            .iter()
            .zip(&mut self.distances)
            .zip(&mut self.rows)
            .take(self.k)
        {
            (*distance, *row) = (f32::from_bits(flip((key >> 32) as i32) as u32), *key as u32);
        }
        (self.bound, self.length) = (self.distances[self.k - 1], self.k);
    }

    /// The rows of the `k` smallest distances, in no order. At least `k` must have been offered.
    pub fn nearest(&mut self) -> impl Iterator<Item = usize> {
        self.keep_exactly_k();
        self.rows[..self.k].iter().map(|&row| row as usize)
    }
}
