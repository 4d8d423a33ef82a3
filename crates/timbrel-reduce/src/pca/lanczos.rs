//! A few components of data with two long sides, by block Lanczos iteration.
//!
//! The Gram matrix is never formed. Each step multiplies a block of vectors by it, in one pass over
//! the data, and adds what is new in the products to an orthonormal basis in `f64`. The
//! matrix's small image in that basis gives estimates of its eigenvectors, and the products also
//! tell how far off those are. Vectors are the rows of their matrices.

use std::ops::{AddAssign, Range};

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::decomposition::TOLERANCE;
use super::estimates::{Estimates, leak};
use super::noise::Noise;
use super::tiles::{TILE, for_each_tile_of_part, sides};
use crate::error::Result;
use crate::linalg::{Real, add_product, eigen, multiply};
use crate::scaler::Scaler;
use crate::source::{Source, divide_and_merge, window};

/// The vectors of one step. More would need fewer passes, but more products in all.
const BLOCK: usize = 16;

/// The basis itself is no more accurate than this.
const LEAST_ROUNDING: f64 = 1e-13;

/// Outside this range, the squares of a block's products are too near the ends of `f64`.
const PRODUCT_SQUARES: Range<f64> = 1e-200..1e200;

/// Up to this size the centred data is held between the passes.
const HELD_BYTES: usize = 256 << 20;

/// The most vectors that are worth trying before the whole decomposition, if enough are.
pub(super) fn affordable_vectors(source: &dyn Source, kept: usize) -> Option<usize> {
    let (short, long) = sides(source);
    // In operations of a large product in f32, at the speeds that were measured for each part.
    let cost = |vectors: usize| {
        let [vectors, short, long] = [vectors, short, long].map(|count| count as f64);
        vectors * (5.0 * long * short + 16.0 * short * vectors + 60.0 * vectors * vectors)
    };
    let whole = (short as f64).powi(2) * (long + 20 * short) as f64;
    let counts = (BLOCK..short.saturating_sub(2 * BLOCK)).step_by(BLOCK);
    let most = counts
        .take_while(|&vectors| cost(vectors) < 0.7 * whole)
        .last()?;
    (most >= 2 * kept + 6 * BLOCK).then_some(most)
}

/// Whether the columns' variances alone prove that the last kept component drowns in `f32`.
pub(super) fn needs_double(variances: &Array1<f64>, kept: usize, short: usize) -> bool {
    if kept == 1 {
        return false;
    }
    // The first component has at least the largest column's variance, and the next share the rest.
    let largest = variances.fold(0.0, |largest: f64, &variance| largest.max(variance));
    let last = (variances.sum() - largest) / (kept - 1) as f64;
    leak(f32::EPSILON.into(), largest / last, short) > TOLERANCE
}

/// How an iteration ended.
pub(super) enum Ending {
    /// The eigenvalues, and the vectors of those that are kept, within the tolerance.
    Found(Array1<f64>, Array2<f64>),
    /// The precision is too low for this data.
    TooRough,
    /// The spectrum is too flat for so few vectors.
    TooSlow,
}

/// Seeks the `kept` largest eigenvalues and their vectors, with products in the precision `W`.
pub(super) fn iterate<W: Real>(
    source: &dyn Source,
    scaler: &Scaler,
    kept: usize,
    most_vectors: usize,
) -> Result<Ending> {
    let (data, short, mut noise) = (
        Centred::<W>::new(source, scaler)?,
        sides(source).0,
        Noise(0),
    );
    let rounding = W::epsilon().into().max(LEAST_ROUNDING);
    let start = Array2::from_shape_simple_fn((BLOCK, short), || noise.draw().into());
    let mut basis = orthonormal(&start)?.0;
    basis
        .reserve(Axis(0), most_vectors)
        .expect("the basis is smaller than the data");
    // The entry (a, b) is the product of vector a with the matrix and then with vector b.
    let mut image = Array2::zeros((most_vectors, most_vectors + BLOCK));
    let mut next_check = 2 * kept + 4 * BLOCK;
    for count in (BLOCK..=most_vectors).step_by(BLOCK) {
        let newest = count - BLOCK..count;
        let products = data.times_gram(basis.slice_axis(Axis(0), newest.clone().into()))?;
        if !PRODUCT_SQUARES.contains(&products.pow2().sum()) {
            return Ok(Ending::TooRough);
        }
        let (known, block) = extend(basis.view(), &products, rounding, &mut noise)?;
        let new = multiply(products.view(), block.t());
        window(&mut image, newest.clone(), 0..count).assign(&known);
        window(&mut image, newest, count..count + BLOCK).assign(&new);

        if count >= next_check.min(most_vectors) {
            let estimates =
                Estimates::new(window(&mut image, 0..count, 0..count + BLOCK).view(), kept)?;
            if estimates.is_faint(rounding, short) {
                return Ok(Ending::TooRough);
            }
            // A block sees no more of a cluster than it has vectors, and no residual shows the rest.
            if estimates.largest_cluster() >= BLOCK / 2 {
                return Ok(Ending::TooSlow);
            }
            let (unfinished, rounded) = estimates.worst_errors(rounding, short);
            if unfinished.hypot(rounded) <= TOLERANCE {
                let vectors = multiply(estimates.kept_weights(), basis.view());
                return Ok(Ending::Found(estimates.squares, vectors));
            }
            if unfinished < TOLERANCE && rounded > TOLERANCE {
                return Ok(Ending::TooRough);
            }
            // A check can cost more than a step, and a step seldom gains more than a factor of 30.
            let steps = (unfinished.min(1.0) / TOLERANCE).log(30.0).ceil() as usize;
            // The longer the way has been, the slower the rest.
            next_check = count + (steps * BLOCK).max(count / if unfinished < 1.0 { 8 } else { 3 });
        }
        basis
            .append(Axis(0), block.view())
            .expect("all vectors have one length");
    }
    Ok(Ending::TooSlow)
}

/// The centred and scaled data.
struct Centred<'a, W> {
    source: &'a dyn Source,
    scaler: &'a Scaler,
    /// All its tiles, or none if it is too large to hold.
    tiles: Vec<Array2<W>>,
}

impl<'a, W: Real> Centred<'a, W> {
    fn new(source: &'a dyn Source, scaler: &'a Scaler) -> Result<Self> {
        let ((short, long), mut tiles) = (sides(source), Vec::new());
        if long <= HELD_BYTES / size_of::<W>() / short {
            for_each_tile_of_part(source, 0..long, scaler, &mut |tile| {
                tiles.push(tile.to_owned())
            })?;
        }
        Ok(Self {
            source,
            scaler,
            tiles,
        })
    }

    fn times_gram(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        // As columns, the vectors lie along the processor's registers in both products.
        let columns = vectors.t().as_standard_layout().mapv(W::rounded);
        let sum_part = |part: Range<usize>| {
            let mut sums = Array2::zeros(columns.dim());
            let mut add = |tile: ArrayView2<W>| {
                add_product(
                    sums.view_mut(),
                    tile,
                    multiply(tile.t(), columns.view()).view(),
                );
            };
            match self.tiles.get(part.start / TILE..part.end.div_ceil(TILE)) {
                Some(tiles) => tiles.iter().for_each(|tile| add(tile.view())),
                None => for_each_tile_of_part(self.source, part, self.scaler, &mut add)?,
            }
            Ok(sums)
        };
        let long = sides(self.source).1;
        let sums = divide_and_merge(0..long, 32, &sum_part, |first, second| first + second)?;
        Ok(sums.t().as_standard_layout().mapv(Into::into))
    }
}

/// The products' weights on the basis, and an orthonormal block that spans the rest of them.
fn extend(
    basis: ArrayView2<f64>,
    products: &Array2<f64>,
    rounding: f64,
    noise: &mut Noise,
) -> Result<(Array2<f64>, Array2<f64>)> {
    // But for rounding, the products have no part in any block before the last two.
    let first_near = basis.nrows().saturating_sub(2 * BLOCK);
    let near = basis.slice_axis(Axis(0), (first_near..).into());
    let on_near = multiply(products.view(), near.t());
    let rest = products - multiply(on_near.view(), near);
    let mut known = multiply(rest.view(), basis.t());
    let least_square = (1e-3 * rest.pow2().sum()).max(1e2 * known.pow2().sum());
    let mut rest = rest - multiply(known.view(), basis);
    window(&mut known, 0..BLOCK, first_near..basis.nrows()).add_assign(&on_near);
    let (block, faintest_square) = orthonormal(&rest)?;
    if faintest_square > least_square {
        return Ok((known, block));
    }

    // Data of low rank leaves no rest. Noise at the level of the products' rounding fills the block.
    let level = rounding * (products.pow2().sum() / products.len() as f64).sqrt();
    rest.map_inplace(|value| *value += level * f64::from(noise.draw()));
    // Scaling up a faint rest also scales up what it has left of the basis, so that goes again.
    // Each round can level lengths that differ by a factor of 1e8.
    let mut block = orthonormal(&rest)?.0;
    for _ in 0..if rounding < 1e-8 { 2 } else { 1 } {
        let within = multiply(multiply(block.view(), basis.t()).view(), basis);
        block = orthonormal(&(block - within))?.0;
    }
    Ok((known, block))
}

/// Vectors with the same span. They are only nearly orthonormal if the given ones are nearly dependent,
/// which the least eigenvalue of their products shows.
fn orthonormal(vectors: &Array2<f64>) -> Result<(Array2<f64>, f64)> {
    let (squares, rotation) = eigen(multiply(vectors.view(), vectors.t()).view())?;
    let lengths = squares.mapv(|square| square.max(f64::EPSILON * squares[0]).sqrt());
    let weights = rotation / lengths.insert_axis(Axis(1));
    Ok((multiply(weights.view(), vectors.view()), squares[BLOCK - 1]))
}
