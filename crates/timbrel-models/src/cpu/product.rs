//! Matrix products on operands as they lie.
//!
//! A general library copies both operands into its own layout first. Here each product is small or
//! uses each weight only a few times, so that copy would cost as much as the multiplications.

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::matrix::{Grid, Matrix};
use super::registers::{Fearless, Multiplier, Registers};
use super::{LANES, Lanes};

/// Rows of the right operand in one sweep, so that its panel stays in the first-level cache.
const SWEEP_DEPTH: usize = 128;
/// The same for a left operand stored by blocks, each of which is a stream to prefetch.
const STREAMED_DEPTH: usize = 64;
/// With more blocks than this in the target, fetching those streams hardly counts.
const FEW_BLOCKS: usize = 6;
/// Values of the left operand that stay in the second-level cache while all panels pass them.
const HELD_VALUES: usize = 1 << 16;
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

    /// A large left operand is taken in pieces that stay in the cache.
    pub fn write(self, multiplier: Multiplier, grid: Grid, target: &mut [Lanes]) {
        let depth = self.right.grid.rows;
        if grid.rows * depth <= HELD_VALUES {
            return self.write_piece(multiplier, grid, target);
        }
        let held_depth = (HELD_VALUES / grid.rows / SWEEP_DEPTH).max(2) * SWEEP_DEPTH;
        let held_rows = (HELD_VALUES / held_depth.min(depth)).next_multiple_of(3 * LANES);
        for row in (0..grid.rows).step_by(held_rows) {
            let rows = held_rows.min(grid.rows - row);
            let (grid, target) = (Grid { rows, ..grid }, &mut target[grid.at(row, 0)..]);
            for start in (0..depth).step_by(held_depth) {
                let part = self
                    .rows(row, rows)
                    .terms(start, held_depth.min(depth - start));
                part.write_piece(multiplier, grid, target);
            }
        }
    }

    fn write_piece(self, multiplier: Multiplier, grid: Grid, target: &mut [Lanes]) {
        match self.transposed {
            true => self.write_as::<true>(multiplier, grid, target),
            false => self.write_as::<false>(multiplier, grid, target),
        }
    }

    /// Some rows of the product, from a multiple of sixteen on.
    fn rows(self, start: usize, rows: usize) -> Self {
        let left = match self.transposed {
            true => self.left.columns(start / LANES, rows),
            false => self.left.rows(start, rows),
        };
        Self { left, ..self }
    }

    /// Some terms of each sum, from a multiple of sixteen on, to be added to those before.
    fn terms(self, start: usize, terms: usize) -> Self {
        Self {
            left: match self.transposed {
                true => self.left.rows(start, terms),
                false => self.left.columns(start / LANES, terms),
            },
            right: self.right.rows(start, terms),
            add: self.add || start > 0,
            ..self
        }
    }

    fn write_as<const TRANSPOSED: bool>(
        self,
        multiplier: Multiplier,
        grid: Grid,
        target: &mut [Lanes],
    ) {
        match multiplier {
            Multiplier::Level(level) => {
                dispatch!(level, simd => self.sweep::<_, TRANSPOSED>(Fearless(simd), grid, target))
            }
            #[cfg(target_arch = "x86_64")]
            Multiplier::EarlyAvx512(avx512) => super::registers::vectorise(
                avx512,
                #[inline(always)]
                || self.sweep::<_, TRANSPOSED>(avx512, grid, target),
            ),
        }
    }

    /// Like `write`, with the target's outer axis divided among the threads.
    pub fn write_in_parallel(self, multiplier: Multiplier, grid: Grid, target: &mut [Lanes]) {
        const ROWS: usize = 15 * LANES;
        let target = &mut target[..grid.length()];
        if grid.rows * grid.columns * self.right.grid.rows < PARALLEL_WORK {
            self.write(multiplier, grid, target);
        } else if grid.block_stride == 1 && grid.rows > 1 {
            let parts = target.par_chunks_mut(ROWS * grid.row_stride).enumerate();
            parts.for_each(|(part, target)| {
                let rows = ROWS.min(grid.rows - part * ROWS);
                self.rows(part * ROWS, rows)
                    .write(multiplier, Grid { rows, ..grid }, target);
            });
        } else {
            let target = &mut target[..grid.blocks() * grid.block_stride];
            // Each part reads the whole left operand, so there are few. No sum depends on them.
            let blocks = grid
                .blocks()
                .div_ceil(4 * rayon::current_num_threads())
                .next_multiple_of(6);
            let parts = target
                .par_chunks_mut(blocks * grid.block_stride)
                .enumerate();
            parts.for_each(|(part, target)| {
                let columns = (blocks * LANES).min(grid.columns - part * blocks * LANES);
                let right = self.right.columns(part * blocks, columns);
                Self { right, ..self }.write(multiplier, Grid { columns, ..grid }, target);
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
                // They wait for memory, which is faster in more streams.
                6.. if grid.rows <= 2 => {
                    self.panel::<S, TRANSPOSED, 2, 6>(simd, grid, target, block)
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
        let step = if self.left.grid.block_stride == 1 || grid.blocks() > FEW_BLOCKS {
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
                // Four terms a round spare three quarters of the counting and checking.
                if const { ROWS > 4 } && depth.end - start >= LANES && right.grid.row_stride == 1 {
                    let mut squares = columns;
                    for square in &mut squares {
                        *square = &square[at..][..LANES];
                    }
                    for quarter in 0..LANES / 4 {
                        unroll!(step < 4, {
                            let lane = 4 * quarter + step;
                            accumulate(
                                simd,
                                &mut sums,
                                #[inline(always)]
                                |i| lines[i][lane],
                                &squares,
                                lane,
                            )
                        });
                    }
                    at += LANES;
                    continue;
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
