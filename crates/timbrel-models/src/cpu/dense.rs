//! A dense layer with its bias and ReLU.
//!
//! With a small batch the time goes into fetching weights, so all three products read or write
//! them once, in order and in place. For that, the input's gradient is computed as its transpose.

use std::sync::Arc;

use candle_core::Result;
use fearless_simd::{Simd, SimdBase, dispatch};

use super::chain::{Flow, Pass, View};
use super::matrix::{Grid, Matrix};
use super::product::Product;
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes, lanes, lanes_mut, load, splat};
use crate::host::values;
use crate::unit::Unit;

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
}

impl Pass for Dense {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow> {
        let (level, rows, outputs) = (workspace.level, input.shape[0], self.unit.outputs());
        let (input_grid, input) = Self::padded(workspace, input.values, rows);
        let weights = values(&self.unit.weight.tensor)?;
        let weights = Grid::by_blocks(input_grid.columns, outputs).of(lanes(&weights));
        let grid = Self::product_grid(rows, outputs);
        let mut sums = workspace.buffer(grid.length());
        Product::of(input_grid.of(&input), weights).write_in_parallel(level, grid, &mut sums);

        let bias = values(&self.unit.bias.tensor)?;
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        let mut flow = Flow::new(workspace, [rows, 1, 1, outputs]);
        let output = flow.values_mut();
        dispatch!(level, simd => activate(simd, grid.of(&sums), lanes(&bias), floor, output));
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
        let (rows, inputs) = (input.shape[0], input.values.len() / input.shape[0]);
        let (level, outputs) = (workspace.level, self.unit.outputs());
        let (grid, mut behind) = Self::padded(workspace, gradient, rows);
        let mut bias_gradient = self.unit.bias.gradient.lock();
        let bias_sums = bias_gradient.sum();
        for (row, output) in output.values.chunks_exact(outputs).enumerate() {
            for ((gradient, &output), sum) in grid
                .row_mut(&mut behind, row)
                .iter_mut()
                .zip(output)
                .zip(&mut *bias_sums)
            {
                *gradient = if self.relu && output <= 0.0 {
                    0.0
                } else {
                    *gradient
                };
                *sum += *gradient;
            }
        }
        let behind = grid.of(&behind);

        let weight_grid = Grid::by_blocks(inputs, outputs);
        let (input_grid, mut padded) = Self::padded(workspace, input.values, rows);
        let mut weight_gradient = self.unit.weight.gradient.lock();
        let (target, add) = weight_gradient.target();
        let product = Product::of_transposed(input_grid.of(&padded), behind).adding(add);
        product.write_in_parallel(level, weight_grid, lanes_mut(target));
        let Some(upstream) = upstream else {
            return Ok(());
        };

        let (right_grid, grid) = (
            Grid::by_blocks(outputs, rows),
            Self::product_grid(inputs, rows),
        );
        let mut right = workspace.buffer(right_grid.length());
        let mut transposed = workspace.buffer(grid.length());
        behind.transpose(level, right_grid, &mut right);
        Product::of(
            weight_grid.of(lanes(&values(&self.unit.weight.tensor)?)),
            right_grid.of(&right),
        )
        .write_in_parallel(level, grid, &mut transposed);
        grid.of(&transposed)
            .transpose(level, input_grid, &mut padded);
        for (row, target) in upstream.values_mut().chunks_exact_mut(inputs).enumerate() {
            target.copy_from_slice(input_grid.row(&padded, row));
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
