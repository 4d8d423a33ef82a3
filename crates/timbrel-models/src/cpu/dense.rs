//! A dense layer with its bias and ReLU.
//!
//! With a small batch the time goes into fetching weights, so all three products read or write
//! them once, in order and in place. For that, the input's gradient is computed as its transpose.
//! A small layer with a large batch is the other way round, so there the batch is cut into groups.

use std::sync::Arc;

use candle_core::Result;
use fearless_simd::{Simd, SimdBase, dispatch};
use rayon::prelude::*;

use super::chain::{Flow, Pass, View};
use super::factors::Factors;
use super::matrix::{Grid, Matrix};
use super::product::Product;
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes, lanes, load, parts_mut, splat};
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
    fn padded(workspace: &Workspace, values: &[f32], rows: usize) -> (Grid, Buffer) {
        let grid = Grid::by_rows(rows, values.len() / rows);
        let mut buffer = workspace.buffer(grid.length());
        for (row, values) in values.chunks_exact(grid.columns).enumerate() {
            buffer[grid.at(row, grid.blocks() - 1)] = [0.0; LANES];
            grid.row_mut(&mut buffer, row).copy_from_slice(values);
        }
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
    fn gate(
        &self,
        workspace: &Workspace,
        output: &[f32],
        gradient: &[f32],
    ) -> ((Grid, Buffer), Vec<f32>) {
        let outputs = self.unit.outputs();
        let (grid, mut behind) = Self::padded(workspace, gradient, output.len() / outputs);
        let mut sums = vec![0.0; outputs];
        for (row, output) in output.chunks_exact(outputs).enumerate() {
            let gradients = grid.row_mut(&mut behind, row).iter_mut();
            for ((gradient, &output), sum) in gradients.zip(output).zip(&mut sums) {
                *gradient = if self.relu && output <= 0.0 {
                    0.0
                } else {
                    *gradient
                };
                *sum += *gradient;
            }
        }
        ((grid, behind), sums)
    }

    /// Writes `behind` × `weights`ᵀ, transposing whichever operand is smaller.
    fn propagate(workspace: &Workspace, behind: Matrix, weights: Matrix, upstream: &mut [f32]) {
        let (level, rows, inputs) = (workspace.level, behind.grid.rows, weights.grid.rows);
        let transposed = |matrix: Matrix| {
            let grid = Grid::by_blocks(matrix.grid.columns, matrix.grid.rows);
            let mut buffer = workspace.buffer(grid.length());
            matrix.transpose(level, grid, &mut buffer);
            (grid, buffer)
        };
        let grid = Grid::by_rows(rows, inputs);
        let mut padded = workspace.buffer(grid.length());
        if inputs < rows {
            let (right_grid, right) = transposed(weights);
            Product::of(behind, right_grid.of(&right)).write_in_parallel(level, grid, &mut padded);
        } else {
            let (right_grid, right) = transposed(behind);
            let flipped_grid = Self::product_grid(inputs, rows);
            let mut flipped = workspace.buffer(flipped_grid.length());
            Product::of(weights, right_grid.of(&right)).write_in_parallel(
                level,
                flipped_grid,
                &mut flipped,
            );
            flipped_grid
                .of(&flipped)
                .transpose(level, grid, &mut padded);
        }
        for (row, target) in upstream.chunks_exact_mut(inputs).enumerate() {
            target.copy_from_slice(grid.row(&padded, row));
        }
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
                let (input_grid, input) = Self::padded(workspace, input, input.len() / inputs);
                let grid = Self::product_grid(input_grid.rows, outputs);
                let mut sums = workspace.buffer(grid.length());
                Product::of(input_grid.of(&input), weights)
                    .write_in_parallel(level, grid, &mut sums);
                dispatch!(level, simd => activate(simd, grid.of(&sums), bias, floor, output));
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
            let (behind, of_bias) = self.gate(workspace, output, gradient);
            if !upstream.is_empty() {
                Self::propagate(workspace, behind.0.of(&behind.1), weights, upstream);
            }
            let input = Self::padded(workspace, input, behind.0.rows);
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

/// max(floor, sum + bias), row after row without padding.
#[inline(always)]
fn activate<S: Simd>(simd: S, sums: Matrix, bias: &[Lanes], floor: f32, output: &mut [f32]) {
    for (row, output) in output.chunks_exact_mut(sums.grid.columns).enumerate() {
        let (whole, rest) = output.as_chunks_mut();
        for (block, bias) in bias.iter().enumerate() {
            let value = load(simd, &sums.data[sums.grid.at(row, block)]) + load(simd, bias);
            let value = splat(simd, floor).max(value);
            match whole.get_mut(block) {
                Some(line) => value.store_array(line),
                None => rest.copy_from_slice(&value.as_array()[..rest.len()]),
            }
        }
    }
}
