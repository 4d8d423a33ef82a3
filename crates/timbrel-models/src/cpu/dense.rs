//! A dense layer with its bias and ReLU as one candle op.
//!
//! With a small batch the time goes into fetching weights, so all three products read or write
//! them once, in order and in place. For that, the input's gradient is computed as its transpose.

use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use fearless_simd::{Simd, SimdBase, dispatch};

use super::matrix::{Grid, Matrix};
use super::product::Product;
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes, lanes, lanes_mut, load, splat};
use crate::host::{stored, values};
use crate::unit::Unit;

/// One application of a dense layer to (input, weight).
pub(crate) struct DenseOp {
    pub(crate) workspace: Workspace,
    pub(crate) unit: Arc<Unit>,
    pub(crate) relu: bool,
}

impl DenseOp {
    fn padded(&self, values: &[f32], rows: usize) -> (Grid, Buffer) {
        let grid = Grid::by_rows(rows, values.len() / rows);
        let mut buffer = self.workspace.buffer(grid.length());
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

impl CustomOp2 for DenseOp {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weights: &CpuStorage,
        weight_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (rows, inputs) = input_layout.shape().dims2()?;
        let (level, outputs) = (self.workspace.level, self.unit.outputs());
        let (input_grid, input) = self.padded(stored(input, input_layout)?, rows);
        let weights = Grid::by_blocks(inputs, outputs).of(lanes(stored(weights, weight_layout)?));
        let grid = Self::product_grid(rows, outputs);
        let mut sums = self.workspace.buffer(grid.length());
        Product::of(input_grid.of(&input), weights).write_in_parallel(level, grid, &mut sums);

        let bias = values(&self.unit.bias.tensor)?;
        let floor = if self.relu { 0.0 } else { f32::NEG_INFINITY };
        let output = dispatch!(level, simd => activate(simd, grid.of(&sums), lanes(&bias), floor));
        Ok((CpuStorage::F32(output), (rows, outputs).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weights: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let (rows, inputs) = input.dims2()?;
        let (level, outputs) = (self.workspace.level, self.unit.outputs());
        let (grid, mut behind) = self.padded(&values(&gradient.contiguous()?)?, rows);
        let mut bias_gradient = self.unit.bias.gradient.lock();
        let bias_sums = bias_gradient.sum();
        for (row, output) in values(output)?.chunks_exact(outputs).enumerate() {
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
        let (input_grid, mut padded) = self.padded(&values(input)?, rows);
        let mut weight_gradient = self.unit.weight.gradient.lock();
        let (target, add) = weight_gradient.target();
        let product = Product::of_transposed(input_grid.of(&padded), behind).adding(add);
        product.write_in_parallel(level, weight_grid, lanes_mut(target));
        if !input.track_op() {
            return Ok((None, None));
        }

        let (right_grid, grid) = (
            Grid::by_blocks(outputs, rows),
            Self::product_grid(inputs, rows),
        );
        let mut right = self.workspace.buffer(right_grid.length());
        let mut transposed = self.workspace.buffer(grid.length());
        behind.transpose(level, right_grid, &mut right);
        Product::of(
            weight_grid.of(lanes(&values(weights)?)),
            right_grid.of(&right),
        )
        .write_in_parallel(level, grid, &mut transposed);
        grid.of(&transposed)
            .transpose(level, input_grid, &mut padded);
        let mut upstream = Vec::with_capacity(rows * inputs);
        (0..rows).for_each(|row| upstream.extend_from_slice(input_grid.row(&padded, row)));
        Ok((
            Some(Tensor::from_vec(upstream, input.shape(), input.device())?),
            None,
        ))
    }
}

/// max(floor, sum + bias), row after row without padding.
#[inline(always)]
fn activate<S: Simd>(simd: S, sums: Matrix, bias: &[Lanes], floor: f32) -> Vec<f32> {
    let grid = sums.grid;
    let mut output = Vec::with_capacity(grid.rows * grid.columns + LANES);
    for row in 0..grid.rows {
        for (block, bias) in bias.iter().enumerate() {
            let value = load(simd, &sums.data[grid.at(row, block)]) + load(simd, bias);
            output.extend_from_slice(splat(simd, floor).max(value).as_array());
        }
        output.truncate((row + 1) * grid.columns);
    }
    output
}
