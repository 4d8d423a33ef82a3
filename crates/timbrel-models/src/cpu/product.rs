//! Matrix products on operands as they lie.
//!
//! A general library copies both operands into its own layout first. Here each product is small or
//! uses each weight only a few times, so that copy would cost as much as the multiplications.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::matrix::{Grid, Matrix};
use super::registers::{Fearless, Registers};
use super::{LANES, Lanes};

/// Rows of the right operand in one sweep, so that its panel stays in the first-level cache.
const SWEEP_DEPTH: usize = 128;
/// The same for a left operand stored by blocks, each of which is a stream to prefetch.
const STREAMED_DEPTH: usize = 64;
/// Multiplications that are worth handing to another thread.
pub(super) const PARALLEL_WORK: usize = 1 << 22;

/// `left` × `right`, to be written to a target.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    left: Matrix<'a>,
    right: Matrix<'a>,
    transposed: bool,
    add: bool,
}

impl<'a> Product<'a> {
    pub fn of(left: Matrix<'a>, right: Matrix<'a>) -> Self {
        debug_assert_eq!(left.grid.columns, right.grid.rows);
        Self {
            left,
            right,
            transposed: false,
            add: false,
        }
    }

    /// `left`ᵀ × `right`, where `left` is stored by rows.
    pub fn of_transposed(left: Matrix<'a>, right: Matrix<'a>) -> Self {
        debug_assert_eq!(
            (left.grid.rows, left.grid.block_stride),
            (right.grid.rows, 1)
        );
        Self {
            left,
            right,
            transposed: true,
            add: false,
        }
    }

    /// Whether to add to what the target holds.
    pub fn adding(self, add: bool) -> Self {
        Self { add, ..self }
    }

    pub fn write(self, level: Level, grid: Grid, target: &mut [Lanes]) {
        if self.transposed {
            self.write_as::<true>(level, grid, target);
        } else {
            self.write_as::<false>(level, grid, target);
        }
    }

    fn write_as<const TRANSPOSED: bool>(self, level: Level, grid: Grid, target: &mut [Lanes]) {
        #[cfg(target_arch = "x86_64")]
        if let (Level::Avx2(_), Some(avx512)) = (level, pulp::x86::V4::try_new()) {
            return super::registers::vectorise(
                avx512,
                #[inline(always)]
                || self.sweep::<_, TRANSPOSED>(avx512, grid, target),
            );
        }
        dispatch!(level, simd => self.sweep::<_, TRANSPOSED>(Fearless(simd), grid, target));
    }

    /// Like `write`, with the target's outer axis divided among the threads.
    pub fn write_in_parallel(self, level: Level, grid: Grid, target: &mut [Lanes]) {
        const ROWS: usize = 15 * LANES;
        const BLOCKS: usize = 6;
        let target = &mut target[..grid.length()];
        if grid.rows * grid.columns * self.right.grid.rows < PARALLEL_WORK {
            self.write(level, grid, target);
        } else if grid.block_stride == 1 && grid.rows > 1 {
            let parts = target.par_chunks_mut(ROWS * grid.row_stride).enumerate();
            parts.for_each(|(part, target)| {
                let rows = ROWS.min(grid.rows - part * ROWS);
                let left = if self.transposed {
                    self.left.columns(part * ROWS / LANES, rows)
                } else {
                    self.left.rows(part * ROWS, rows)
                };
                Self { left, ..self }.write(level, Grid { rows, ..grid }, target);
            });
        } else {
            let target = &mut target[..grid.blocks() * grid.block_stride];
            let parts = target
                .par_chunks_mut(BLOCKS * grid.block_stride)
                .enumerate();
            parts.for_each(|(part, target)| {
                let columns = (BLOCKS * LANES).min(grid.columns - part * BLOCKS * LANES);
                let right = self.right.columns(part * BLOCKS, columns);
                Self { right, ..self }.write(level, Grid { columns, ..grid }, target);
            });
        }
    }

    /// Covers the target with the largest tiles that the registers hold.
    #[inline(always)]
    fn sweep<S: Registers, const TRANSPOSED: bool>(
        self,
        simd: S,
        grid: Grid,
        target: &mut [Lanes],
    ) {
        let mut block = 0;
        while block < grid.blocks() {
            block += match grid.blocks() - block {
                // So few rows of one block would leave each sum waiting for its last term.
                3.. if const { !S::ARE_WIDE } && grid.rows <= 2 => {
                    self.panel::<S, TRANSPOSED, 2, 3>(simd, grid, target, block)
                }
                _ if const { !S::ARE_WIDE } => {
                    self.panel::<S, TRANSPOSED, 6, 1>(simd, grid, target, block)
                }
                1 => self.panel::<S, TRANSPOSED, 8, 1>(simd, grid, target, block),
                2 | 4 => self.panel::<S, TRANSPOSED, 8, 2>(simd, grid, target, block),
                _ => self.panel::<S, TRANSPOSED, 8, 3>(simd, grid, target, block),
            };
        }
    }

    #[inline(always)]
    fn panel<S: Registers, const TRANSPOSED: bool, const ROWS: usize, const BLOCKS: usize>(
        self,
        simd: S,
        grid: Grid,
        target: &mut [Lanes],
        block: usize,
    ) -> usize {
        let step = if self.left.grid.block_stride == 1 {
            SWEEP_DEPTH
        } else {
            STREAMED_DEPTH
        };
        for start in (0..self.right.grid.rows).step_by(step) {
            let depth = start..self.right.grid.rows.min(start + step);
            let mut row = 0;
            while row < grid.rows {
                let (corner, depth) = ((row, block), depth.clone());
                row += match grid.rows - row {
                    left if left >= ROWS => {
                        self.tile::<S, TRANSPOSED, ROWS, BLOCKS>(simd, grid, target, corner, depth)
                    }
                    4.. => self.tile::<S, TRANSPOSED, 4, BLOCKS>(simd, grid, target, corner, depth),
                    2.. => self.tile::<S, TRANSPOSED, 2, BLOCKS>(simd, grid, target, corner, depth),
                    _ => self.tile::<S, TRANSPOSED, 1, BLOCKS>(simd, grid, target, corner, depth),
                };
            }
        }
        BLOCKS
    }

    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "counted loops unroll into registers"
    )]
    fn tile<S: Registers, const TRANSPOSED: bool, const ROWS: usize, const BLOCKS: usize>(
        self,
        simd: S,
        grid: Grid,
        target: &mut [Lanes],
        (row, block): (usize, usize),
        depth: Range<usize>,
    ) -> usize {
        let Self { left, right, .. } = self;
        let mut sums = [[simd.splat(0.0); BLOCKS]; ROWS];
        if self.add || depth.start > 0 {
            for i in 0..ROWS {
                for j in 0..BLOCKS {
                    sums[i][j] = simd.load(&target[grid.at(row + i, block + j)]);
                }
            }
        }

        // Equal lengths let one bounds check serve all the blocks.
        let span = (depth.len() - 1) * right.grid.row_stride + 1;
        let mut columns = [&right.data[..0]; BLOCKS];
        for j in 0..BLOCKS {
            columns[j] = &right.data[right.grid.at(depth.start, block + j)..][..span];
        }
        let mut at = 0;
        if TRANSPOSED {
            let values = left.data.as_flattened();
            for k in depth {
                let factors = &values[k * left.grid.row_stride * LANES + row..][..ROWS];
                accumulate(
                    simd,
                    &mut sums,
                    #[inline(always)]
                    |i| factors[i],
                    &columns,
                    at,
                );
                at += right.grid.row_stride;
            }
        } else {
            for start in depth.clone().step_by(LANES) {
                let mut lines = [&[0.0; LANES]; ROWS];
                for i in 0..ROWS {
                    lines[i] = &left.data[left.grid.at(row + i, start / LANES)];
                }
                for lane in 0..LANES.min(depth.end - start) {
                    accumulate(
                        simd,
                        &mut sums,
                        #[inline(always)]
                        |i| lines[i][lane],
                        &columns,
                        at,
                    );
                    at += right.grid.row_stride;
                }
            }
        }

        for i in 0..ROWS {
            for j in 0..BLOCKS {
                simd.store(sums[i][j], &mut target[grid.at(row + i, block + j)]);
            }
        }
        ROWS
    }
}

/// Adds the outer product of a column of factors and one row of the right operand.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "counted loops unroll into registers"
)]
fn accumulate<S: Registers, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    sums: &mut [[S::Line; BLOCKS]; ROWS],
    factor: impl Fn(usize) -> f32,
    columns: &[&[Lanes]; BLOCKS],
    at: usize,
) {
    let mut row = [simd.splat(0.0); BLOCKS];
    for j in 0..BLOCKS {
        row[j] = simd.load(&columns[j][at]);
    }
    for i in 0..ROWS {
        let factor = simd.splat(factor(i));
        for j in 0..BLOCKS {
            sums[i][j] = simd.mul_add(factor, row[j], sums[i][j]);
        }
    }
}
