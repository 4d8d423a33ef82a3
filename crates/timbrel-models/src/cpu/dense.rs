//! A dense layer with its bias and ReLU.
//!
//! With a small batch the time goes into fetching weights, so all three products read or write
//! them once, in order and in place. For that, the input's gradient is computed as its transpose.
//! A small layer with a large batch is the other way round, so there the batch is cut into groups.

use std::sync::Arc;

use candle_core::Result;
use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::chain::{Flow, Pass, View};
use super::factors::Factors;
use super::matrix::{Grid, Matrix};
use super::product::Product;
use super::rows::{line, pad, unpad};
use super::workspace::{Buffer, Workspace};
use super::{LANES, add_to, lanes, load, parts_mut, splat};
use crate::host::values;
use crate::unit::Unit;

/// A layer is small if its weights stay in the cache beside a group of examples.
const SMALL_WEIGHTS: usize = 1 << 17;
const GROUP_ROWS: usize = 256;
const MOST_GROUPS: usize = 64;
/// Up to this batch, the weights' gradient is left to the optimiser as its factors.
const DEFERRED_ROWS: usize = 128;

pub(super) struct Dense {
    pub unit: Arc<Unit>,
    pub relu: bool,
}

impl Dense {
    /// Gives `job` the rows of a group as a matrix, which they may be as they lie.
    fn with_matrix<R>(
        workspace: &Workspace,
        values: &[f32],
        columns: usize,
        job: impl FnOnce(Matrix) -> R,
    ) -> R {
        let grid = Grid::by_rows(values.len() / columns, columns);
        if grid.row_stride * LANES == columns {
            return job(grid.of(lanes(values)));
        }
        let mut padded = workspace.buffer(grid.length());
        dispatch!(workspace.level, simd => pad(simd, values, grid, &mut padded));
        job(grid.of(&padded))
    }

    /// `layout` makes the grid of the transpose.
    fn transposed(
        workspace: &Workspace,
        matrix: Matrix,
        layout: fn(usize, usize) -> Grid,
    ) -> (Grid, Buffer) {
        let grid = layout(matrix.grid.columns, matrix.grid.rows);
        let mut buffer = workspace.buffer(grid.length());
        matrix.transpose(workspace.level, grid, &mut buffer);
        (grid, buffer)
    }

    /// The grid whose parts give the threads the most to share.
    fn product_grid(rows: usize, columns: usize) -> Grid {
        if rows > columns {
            Grid::by_rows(rows, columns)
        } else {
            Grid::by_blocks(rows, columns)
        }
    }

    fn group_rows(&self, rows: usize) -> usize {
        if self.unit.weight.slot.count() <= SMALL_WEIGHTS {
            GROUP_ROWS.max(rows.div_ceil(MOST_GROUPS))
        } else {
            rows
        }
    }

    /// The gradient behind the ReLU for one group, and its sum: that of the bias.
    #[inline(always)]
    fn gate<S: Simd>(
        &self,
        simd: S,
        workspace: &Workspace,
        output: &[f32],
        gradient: &[f32],
    ) -> ((Grid, Buffer), Vec<f32>) {
        let outputs = self.unit.outputs();
        let grid = Grid::by_blocks(output.len() / outputs, outputs);
        let mut behind = workspace.buffer(grid.length());
        let mut sums = vec![[0.0; LANES]; grid.blocks()];
        for row in 0..grid.rows {
            for (block, sum) in sums.iter_mut().enumerate() {
                let mut gated = line(simd, gradient, outputs, (row, block));
                if self.relu {
                    let is_shut = line(simd, output, outputs, (row, block)).simd_le(0.0);
                    gated = is_shut.select(splat(simd, 0.0), gated);
                }
                gated.store_array(&mut behind[grid.at(row, block)]);
                add_to(simd, sum, gated);
            }
        }
        ((grid, behind), sums.into_flattened())
    }

    /// Writes `behind` × `weights`ᵀ, transposing whichever operand is smaller.
    fn propagate(workspace: &Workspace, behind: Matrix, weights: Matrix, upstream: &mut [f32]) {
        let (level, rows, inputs) = (workspace.level, behind.grid.rows, weights.grid.rows);
        let transposed = |matrix| Self::transposed(workspace, matrix, Grid::by_blocks);
        let grid = Grid::by_rows(rows, inputs);
        let mut padded = workspace.buffer(grid.length());
        if inputs < rows {
            let (right_grid, right) = transposed(weights);
            Product::of(behind, right_grid.of(&right)).write_in_parallel(
                workspace.multiplier,
                grid,
                &mut padded,
            );
        } else {
            let (right_grid, right) = transposed(behind);
            let flipped_grid = Self::product_grid(inputs, rows);
            let mut flipped = workspace.buffer(flipped_grid.length());
            Product::of(weights, right_grid.of(&right)).write_in_parallel(
                workspace.multiplier,
                flipped_grid,
                &mut flipped,
            );
            flipped_grid
                .of(&flipped)
                .transpose(level, grid, &mut padded);
        }
        dispatch!(level, simd => {
            unpad(simd, grid.of(&padded), upstream, #[inline(always)] |_, line| line)
        });
    }
}

impl Pass for Dense {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow> {
        let (level, rows) = (workspace.level, input.shape[0]);
        let (inputs, outputs) = (self.unit.weight.slot.fan_in(), self.unit.outputs());
        let (weights, bias) = (
            values(&self.unit.weight.tensor)?,
            values(&self.unit.bias.tensor)?,
        );
        let (weights, bias) = (
            Grid::by_blocks(inputs, outputs).of(lanes(&weights)),
            lanes(&bias),
        );
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };

        let mut flow = Flow::new(workspace, [rows, 1, 1, outputs]);
        let group = self.group_rows(rows);
        let groups = input.values.par_chunks(group * inputs);
        groups
            .zip(flow.values_mut().par_chunks_mut(group * outputs))
            .for_each(|(input, output)| {
                let grid = Self::product_grid(input.len() / inputs, outputs);
                let mut sums = workspace.buffer(grid.length());
                Self::with_matrix(workspace, input, inputs, |input| {
                    let product = Product::of(input, weights);
                    product.write_in_parallel(workspace.multiplier, grid, &mut sums);
                });
                dispatch!(level, simd => {
                    unpad(simd, grid.of(&sums), output, #[inline(always)] |block, sum| {
                        splat(simd, floor).max(sum + load(simd, &bias[block]))
                    })
                });
            });
        Ok(flow)
    }

    fn backward(
        &self,
        workspace: &Workspace,
        input: View,
        output: View,
        gradient: &[f32],
        upstream: Option<&mut Flow>,
    ) -> Result<()> {
        let (rows, weight) = (input.shape[0], &self.unit.weight);
        let (inputs, outputs) = (weight.slot.fan_in(), self.unit.outputs());
        let weights = values(&weight.tensor)?;
        let weights = Grid::by_blocks(inputs, outputs).of(lanes(&weights));
        let differentiate = |input: &[f32], output, gradient, upstream: &mut [f32]| {
            let (behind, of_bias) =
                dispatch!(workspace.level, simd => self.gate(simd, workspace, output, gradient));
            if !upstream.is_empty() {
                Self::propagate(workspace, behind.0.of(&behind.1), weights, upstream);
            }
            let input = Self::with_matrix(workspace, input, inputs, |input| {
                Self::transposed(workspace, input, Grid::by_rows)
            });
            (
                Factors {
                    workspace: workspace.clone(),
                    input,
                    behind,
                },
                of_bias,
            )
        };

        let upstream = upstream.map(Flow::values_mut).unwrap_or_default();
        let group = self.group_rows(rows);
        if group >= rows {
            let (factors, of_bias) = differentiate(input.values, output.values, gradient, upstream);
            self.unit.bias.gradient.lock().add(&of_bias);
            weight
                .gradient
                .lock()
                .add_product(factors, rows <= DEFERRED_ROWS);
            return Ok(());
        }
        let jobs: Vec<_> = (input.values.chunks(group * inputs))
            .zip(output.values.chunks(group * outputs))
            .zip(gradient.chunks(group * outputs))
            .zip(parts_mut(upstream, group * inputs))
            .collect();
        let shares = jobs
            .into_par_iter()
            .map(|(((input, output), gradient), upstream)| {
                let (factors, of_bias) = differentiate(input, output, gradient, upstream);
                let mut share = workspace.buffer(weights.grid.length());
                factors.write(share.as_flattened_mut(), false);
                (share, of_bias)
            });
        for (share, of_bias) in shares.collect::<Vec<_>>() {
            self.unit.bias.gradient.lock().add(&of_bias);
            weight.gradient.lock().add(share.as_flattened());
        }
        Ok(())
    }
}
