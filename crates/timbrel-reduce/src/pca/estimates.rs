//! Eigenvectors as far as an iteration has found them, and how far off they may be.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::decomposition::{LEAST_SINGLE_SQUARE, TOLERANCE};
use crate::error::Result;
use crate::linalg::{eigen, multiply};

/// The estimates beyond those kept that are watched, to know what lies below the last.
const GUARDS: usize = 16;

/// Eigenvalues within this share of each other are one cluster.
const CLUSTER_WIDTH: f64 = 1e-3;

/// Rounding a component lets some of one with `ratio` times its variance into its projection.
pub(super) fn leak(rounding: f64, ratio: f64, short: usize) -> f64 {
    rounding * ratio / (short as f64).sqrt()
}

/// The eigenvectors of the matrix's image, which are its own as far as the basis reaches.
pub(super) struct Estimates {
    kept: usize,
    pub squares: Array1<f64>,
    /// Of each estimate on the basis.
    weights: Array2<f64>,
    /// Of the kept estimates and the guards: the length of their products outside the basis.
    residuals: Array1<f64>,
    /// What rounding has put between each kept estimate and each other one.
    couplings: Array2<f64>,
}

impl Estimates {
    /// The image has a row for each vector of the basis, and further columns for the next block.
    pub fn new(image: ArrayView2<f64>, kept: usize) -> Result<Self> {
        let (inside, outside) = image.split_at(Axis(1), image.nrows());
        // Each entry was computed twice, and the difference measures the rounding.
        let (mean, difference) = ((&inside + &inside.t()) / 2.0, &inside - &inside.t());
        let (squares, weights) = eigen(mean.view())?;
        let first = |count: usize| weights.slice_axis(Axis(0), (..count).into());
        let residuals = multiply(first(kept + GUARDS), outside.as_standard_layout().view());
        let couplings = multiply(multiply(first(kept), difference.view()).view(), weights.t());
        Ok(Self {
            kept,
            squares,
            residuals: residuals.pow2().sum_axis(Axis(1)).sqrt(),
            couplings,
            weights,
        })
    }

    /// The weights of the kept estimates on the basis.
    pub fn kept_weights(&self) -> ArrayView2<'_, f64> {
        self.weights.slice_axis(Axis(0), (..self.kept).into())
    }

    /// Whether the last kept component drowns in the relative `rounding` of the products.
    pub fn is_faint(&self, rounding: f64, short: usize) -> bool {
        let last = self.kept - 1;
        self.squares[last] < LEAST_SINGLE_SQUARE || self.leak(last, rounding, short) > TOLERANCE
    }

    /// The most estimates that cluster around a kept one.
    pub fn largest_cluster(&self) -> usize {
        let around = |&square: &f64| {
            let is_near = |&&other: &&f64| (other - square).abs() < CLUSTER_WIDTH * square;
            self.squares.iter().filter(is_near).count()
        };
        self.squares
            .iter()
            .take(self.kept)
            .map(around)
            .max()
            .unwrap_or(0)
    }

    fn leak(&self, index: usize, rounding: f64, short: usize) -> f64 {
        leak(rounding, self.squares[0] / self.squares[index], short)
    }

    /// The worst relative errors of a kept projection: from stopping now, and from rounding.
    pub fn worst_errors(&self, rounding: f64, short: usize) -> (f64, f64) {
        let worst = |error: &dyn Fn(usize) -> f64| {
            let errors = (0..self.kept).map(|index| error(index).abs());
            errors.max_by(f64::total_cmp).unwrap_or(0.0)
        };
        (
            worst(&|index| self.unfinished_error(index)),
            worst(&|index| {
                self.rounding_error(index, rounding)
                    .hypot(self.leak(index, rounding, short))
            }),
        )
    }

    /// An eigenvector's part outside the watched estimates is at most the residual over its gap to
    /// the rest of the spectrum. That part reaches the other watched ones through their residuals.
    fn unfinished_error(&self, index: usize) -> f64 {
        let (square, last) = (self.squares[index], self.residuals.len() - 1);
        let mut room = square - self.squares[last] - self.residuals[last];
        let mut spread = 1.0;
        for other in (0..last).filter(|&other| other != index) {
            let mixing = self.residuals[other] / (self.squares[other] - square).abs();
            room -= mixing * self.residuals[other];
            spread += mixing * mixing;
        }
        if room > 0.0 {
            self.residuals[index] / room * spread.sqrt()
        } else {
            f64::INFINITY
        }
    }

    /// By first-order perturbation. A share of a stronger component counts more in a projection.
    fn rounding_error(&self, index: usize, rounding: f64) -> f64 {
        let square = self.squares[index];
        let others = self
            .couplings
            .row(index)
            .into_iter()
            .zip(&self.squares)
            .enumerate();
        let mixed_in = others
            .filter(|&(other, _)| other != index)
            .map(|(_, (coupling, other))| {
                // One measurement can be small by luck.
                let coupling = coupling.hypot(rounding * square.min(*other) / 4.0);
                (coupling / (other - square) * (other / square).max(1.0)).powi(2)
            });
        mixed_in.sum::<f64>().sqrt()
    }
}
