//! Makes a matrix's singular values all about one, by Newton and Schulz's iteration.

use super::matrix::Grid;
use super::product::Product;
use super::workspace::Workspace;
use super::{lanes, lanes_mut};

/// Muon's polynomial a·x + b·x³ + c·x⁵. Five rounds take 0.003 to 1 into 0.68 to 1.21.
const POLYNOMIAL: [f32; 3] = [3.4445, -4.775, 2.0315];
const ROUNDS: usize = 5;

/// Changes `weights`, which lie by blocks of `outputs`, in place.
pub(crate) fn orthogonalise(weights: &mut [f32], inputs: usize, outputs: usize) {
    let norm = weights
        .iter()
        .map(|&value| f64::from(value).powi(2))
        .sum::<f64>()
        .sqrt();
    let scale = (norm + 1e-12).recip() as f32;
    weights.iter_mut().for_each(|value| *value *= scale);

    // Each round multiplies by a square matrix, so the shorter side must be the columns.
    let workspace = Workspace::new();
    let (level, multiplier) = (workspace.level, workspace.multiplier);
    let stored = Grid::by_blocks(inputs, outputs);
    let tall = Grid::by_rows(inputs.max(outputs), inputs.min(outputs));
    let square = Grid::by_rows(tall.columns, tall.columns);
    let [mut matrix, mut next] = [tall; 2].map(|grid| workspace.zeros(grid.length()));
    let [mut gram, mut factor] = [square; 2].map(|grid| workspace.zeros(grid.length()));
    let is_wide = outputs > inputs;
    stored
        .of(lanes(weights))
        .copy(level, is_wide, tall, &mut matrix);

    let [a, b, c] = POLYNOMIAL;
    for _ in 0..ROUNDS {
        Product::of_transposed(tall.of(&matrix), tall.of(&matrix))
            .write_in_parallel(multiplier, square, &mut gram);
        Product::of(square.of(&gram), square.of(&gram)).write_in_parallel(
            multiplier,
            square,
            &mut factor,
        );
        for row in 0..square.rows {
            let line = square.row_mut(&mut factor, row);
            for (value, gram) in line.iter_mut().zip(square.row(&gram, row)) {
                *value = c * *value + b * gram;
            }
            line[row] += a;
        }
        Product::of(tall.of(&matrix), square.of(&factor))
            .write_in_parallel(multiplier, tall, &mut next);
        std::mem::swap(&mut matrix, &mut next);
    }
    tall.of(&matrix)
        .copy(level, is_wide, stored, lanes_mut(weights));
}
