//! Matrices whose columns come in blocks of sixteen.

use fearless_simd::{Level, Simd, SimdBase, dispatch, f32x4};

use super::{LANES, Lanes};

/// Where each block of each row lies. Lanes past the last column are padding.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub row_stride: usize,
    pub block_stride: usize,
}

impl Grid {
    /// One row after another.
    pub fn by_rows(rows: usize, columns: usize) -> Self {
        let blocks = columns.div_ceil(LANES);
        // A stride that is a large power of two would put a whole column in one cache set.
        let row_stride = blocks + usize::from(blocks.is_multiple_of(8));
        Self {
            rows,
            columns,
            row_stride,
            block_stride: 1,
        }
    }

    /// One block of columns after another: the layout of weights.
    pub fn by_blocks(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            row_stride: 1,
            block_stride: rows,
        }
    }

    #[inline(always)]
    pub fn blocks(self) -> usize {
        self.columns.div_ceil(LANES)
    }

    pub fn length(self) -> usize {
        (self.rows * self.row_stride).max(self.blocks() * self.block_stride)
    }

    #[inline(always)]
    pub fn at(self, row: usize, block: usize) -> usize {
        row * self.row_stride + block * self.block_stride
    }

    pub fn of(self, data: &[Lanes]) -> Matrix<'_> {
        Matrix { grid: self, data }
    }

    /// The values of one row of a grid made `by_rows`.
    pub fn row(self, data: &[Lanes], row: usize) -> &[f32] {
        &data[self.at(row, 0)..].as_flattened()[..self.columns]
    }

    pub fn row_mut(self, data: &mut [Lanes], row: usize) -> &mut [f32] {
        &mut data[self.at(row, 0)..].as_flattened_mut()[..self.columns]
    }
}

/// A grid with its values.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub grid: Grid,
    pub data: &'a [Lanes],
}

impl Matrix<'_> {
    pub fn rows(self, start: usize, rows: usize) -> Self {
        Self {
            grid: Grid { rows, ..self.grid },
            data: &self.data[self.grid.at(start, 0)..],
        }
    }

    pub fn columns(self, start_block: usize, columns: usize) -> Self {
        let data = &self.data[self.grid.at(0, start_block)..];
        Self {
            grid: Grid {
                columns,
                ..self.grid
            },
            data,
        }
    }

    /// Writes the matrix, or its transpose, to `target` in another layout.
    pub fn copy(self, level: Level, transposed: bool, grid: Grid, target: &mut [Lanes]) {
        if transposed {
            return self.transpose(level, grid, target);
        }
        for block in 0..grid.blocks() {
            (0..grid.rows)
                .for_each(|row| target[grid.at(row, block)] = self.data[self.grid.at(row, block)]);
        }
    }

    /// Writes the transpose to `target`, with zeros as its padding.
    pub fn transpose(self, level: Level, grid: Grid, target: &mut [Lanes]) {
        dispatch!(level, simd => self.transpose_squares(simd, grid, target));
    }

    /// In squares of four, which every instruction set shuffles quickly and holds in registers.
    #[inline(always)]
    fn transpose_squares<S: Simd>(self, simd: S, grid: Grid, target: &mut [Lanes]) {
        const ZEROS: Lanes = [0.0; LANES];
        for target_block in 0..grid.blocks() {
            for block in 0..self.grid.blocks() {
                let mut lines = [&ZEROS; LANES];
                for (row, line) in (target_block * LANES..self.grid.rows).zip(&mut lines) {
                    *line = &self.data[self.grid.at(row, block)];
                }
                let mut columns = [ZEROS; LANES];
                for across in 0..LANES / 4 {
                    for (down, lines) in lines.as_chunks::<4>().0.iter().enumerate() {
                        let mut square = [f32x4::splat(simd, 0.0); 4];
                        for (row, line) in square.iter_mut().zip(lines) {
                            *row = f32x4::from_slice(simd, &line[4 * across..][..4]);
                        }
                        // Two perfect shuffles of four rows transpose them.
                        for _ in 0..2 {
                            let [a, b, c, d] = square;
                            (square[0], square[1]) = a.interleave(c);
                            (square[2], square[3]) = b.interleave(d);
                        }
                        for (row, column) in square.iter().zip(&mut columns[4 * across..]) {
                            row.store_slice(&mut column[4 * down..][..4]);
                        }
                    }
                }
                for (row, column) in (block * LANES..grid.rows).zip(&columns) {
                    target[grid.at(row, target_block)] = *column;
                }
            }
        }
    }
}
