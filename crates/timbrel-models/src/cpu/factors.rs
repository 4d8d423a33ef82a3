//! The gradient of a dense layer's weights, kept as the two matrices whose product it is.
//!
//! With a small batch these are far smaller than the product. The optimiser then multiplies out a
//! piece at a time, which never leaves the cache.

use super::matrix::Grid;
use super::product::Product;
use super::workspace::{Buffer, Workspace};
use super::{LANES, lanes_mut};

/// The inputs and the blocks of outputs in a piece. Shorter pieces defeat the prefetcher.
const PIECE: [usize; 2] = [2048, 3];

pub(crate) struct Factors {
    pub(super) workspace: Workspace,
    /// (input, example), since a product is fastest with its sums along the left operand's rows.
    pub(super) input: (Grid, Buffer),
    /// (example, output): the gradient behind the ReLU.
    pub(super) behind: (Grid, Buffer),
}

impl Factors {
    /// Writes or adds the whole product.
    pub fn write(&self, target: &mut [f32], add: bool) {
        let ((left, input), (right, behind)) = (&self.input, &self.behind);
        let grid = Grid::by_blocks(left.rows, right.columns);
        let product = Product::of(left.of(input), right.of(behind)).adding(add);
        product.write_in_parallel(self.workspace.multiplier, grid, lanes_mut(target));
    }

    /// The values in each of the product's consecutive panels, but the last.
    pub fn panel_length(&self) -> usize {
        self.input.0.rows * PIECE[1] * LANES
    }

    /// Gives each stretch of a panel's values, with its offset in the panel.
    pub fn visit_panel(&self, panel: usize, mut visit: impl FnMut(usize, &[f32])) {
        let ((left, input), (right, behind)) = (&self.input, &self.behind);
        let columns = (PIECE[1] * LANES).min(right.columns - panel * PIECE[1] * LANES);
        let behind = right.of(behind).columns(panel * PIECE[1], columns);
        let mut piece = self.workspace.buffer(PIECE[0].min(left.rows) * PIECE[1]);
        for start in (0..left.rows).step_by(PIECE[0]) {
            let grid = Grid::by_blocks(PIECE[0].min(left.rows - start), columns);
            let input = left.of(input).rows(start, grid.rows);
            Product::of(input, behind).write(self.workspace.multiplier, grid, &mut piece);
            for (block, lines) in piece[..grid.length()].chunks(grid.rows).enumerate() {
                visit((block * left.rows + start) * LANES, lines.as_flattened());
            }
        }
    }
}
