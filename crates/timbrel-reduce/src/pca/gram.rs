//! One pass over the data that leaves a small square matrix with all that PCA needs.
//!
//! The matrix is the product of the centred data with itself along its longer side: the covariance
//! of tall data, and the Gram matrix of wide data. The long side is read in blocks, and each block
//! is centred a tile at a time into a buffer that stays in the cache for the product. Products are
//! summed in the working precision within a block, and in `f64` across blocks.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Zip};

use super::ahead::Ahead;
use super::coarse::{CoarseProducts, ROUNDING_VARIANCE};
use super::tiles::{TILE, for_each_tile, is_wide, rectangle, sides};
use crate::error::{Error, Result};
use crate::linalg::{Real, add_gram, multiply};
use crate::moments::Moments;
use crate::scaler::Scaler;
use crate::source::{SPAN, Source, blame, divide_and_merge, spans};
use crate::sums::Sums;

/// What all threads together may hold in sums and blocks.
const WORKING_BYTES: usize = 640 << 20;

/// The most threads that share a pass. Each piece has a matrix of its own to clear and to merge.
const MOST_PIECES: usize = 32;

/// How the columns are centred and scaled.
#[derive(Clone, Copy)]
pub(super) enum Centring<'a> {
    /// By their own means, and perhaps deviations, which the same pass finds.
    Fit {
        standardise: bool,
    },
    Given(&'a Scaler),
}

pub(super) struct Gram {
    pub matrix: Array2<f64>,
    /// The scaler that was fitted, if one was.
    pub scaler: Option<Scaler>,
    /// The estimated variance of each entry's rounding error, if the precision was single.
    pub error_variances: Option<Array2<f64>>,
}

/// The sums over a part of the long side.
struct Partial {
    /// The products, in either triangle. The other holds zeros.
    triangle: Array2<f64>,
    /// The sums along the long side, and the diagonal, in double precision.
    exact: Sums,
    /// Of wide data that is being fitted: the part's columns.
    moments: Moments,
    /// Of products in integers: the bound on their errors' variances, along the diagonal.
    coarse_variances: Array1<f64>,
}

impl Partial {
    fn zeros(size: usize) -> Self {
        Self {
            triangle: Array2::zeros((size, size)),
            exact: Sums::zeros(size),
            moments: Moments::default(),
            coarse_variances: Array1::zeros(size),
        }
    }

    fn followed_by(mut self, next: Self) -> Self {
        self.triangle += &next.triangle;
        self.exact.plain += &next.exact.plain;
        self.exact.squares += &next.exact.squares;
        self.coarse_variances += &next.coarse_variances;
        Self {
            moments: self.moments.followed_by(next.moments),
            ..self
        }
    }
}

impl Gram {
    /// With a `basis`, the short side is first projected on its rows.
    pub fn of<W: Real>(
        source: &dyn Source,
        centring: Centring,
        basis: Option<ArrayView2<W>>,
    ) -> Result<Self> {
        Self::from_parts(
            source,
            centring,
            size_of::<W>() < size_of::<f64>(),
            &|part, centring| sum_part(source, part, centring, basis),
        )
    }

    /// Of tall data, with products in 16-bit integers.
    pub fn coarse(source: &dyn Source, centring: Centring) -> Result<Self> {
        Self::from_parts(source, centring, true, &|part, centring| match centring {
            Centring::Given(scaler) => sum_part_coarsely(source, part, scaler),
            Centring::Fit { .. } => unreachable!("tall data is given a provisional centring"),
        })
    }

    fn from_parts(
        source: &dyn Source,
        centring: Centring,
        is_single: bool,
        sum_part: &(dyn Fn(Range<usize>, Centring) -> Result<Partial> + Sync),
    ) -> Result<Self> {
        let (rows, (short, long)) = (source.size().0, sides(source));
        // The means of tall data are not known until its end. It is centred on those of its first
        // rows, which is near enough to keep the digits, and corrected afterwards.
        let provisional = match centring {
            Centring::Fit { .. } if !is_wide(source) => Some(Scaler::from_moments(
                Moments::of(source, 0..rows.min(SPAN / 4))?,
                false,
            )),
            _ => None,
        };
        let pass_centring = provisional.as_ref().map_or(centring, Centring::Given);
        let pieces = WORKING_BYTES / (short * (16 * short + 8 * SPAN));
        let sum = |part| sum_part(part, pass_centring);
        let Partial {
            triangle: mut matrix,
            exact,
            moments,
            coarse_variances,
        } = divide_and_merge(0..long, pieces.min(MOST_PIECES), &sum, Partial::followed_by)?;

        for row in 0..matrix.nrows() {
            for column in 0..row {
                let product = matrix[[row, column]] + matrix[[column, row]];
                (matrix[[row, column]], matrix[[column, row]]) = (product, product);
            }
        }
        if !matrix.sum().is_finite() {
            return Err(Error::OutOfRange);
        }
        let error_variances =
            is_single.then(|| error_variances(&matrix, &exact.squares, &coarse_variances.sqrt()));
        matrix.diag_mut().assign(&exact.squares);
        let mut gram = Self {
            matrix,
            scaler: None,
            error_variances,
        };
        if let Centring::Fit { standardise } = centring {
            gram.scaler = Some(match provisional {
                Some(provisional) => gram.recentre(provisional.offsets, &exact, rows, standardise),
                None => Scaler::from_moments(moments, standardise),
            });
        }
        Ok(gram)
    }

    /// Turns the products of columns around `origins` into those of centred and scaled columns.
    fn recentre(
        &mut self,
        origins: Array1<f64>,
        sums: &Sums,
        rows: usize,
        standardise: bool,
    ) -> Scaler {
        let scaler = Scaler::from_moments(Moments::from_sums(origins, sums, rows), standardise);
        let factor = |(a, b): (usize, usize)| scaler.factors[a] * scaler.factors[b];
        for ((a, b), product) in self.matrix.indexed_iter_mut() {
            *product = (*product - sums.plain[a] * sums.plain[b] / rows as f64) * factor((a, b));
        }
        for (position, variance) in self
            .error_variances
            .iter_mut()
            .flat_map(|variances| variances.indexed_iter_mut())
        {
            *variance *= factor(position).powi(2);
        }
        scaler
    }
}

fn sum_part<W: Real>(
    source: &dyn Source,
    part: Range<usize>,
    centring: Centring,
    basis: Option<ArrayView2<W>>,
) -> Result<Partial> {
    let is_wide = is_wide(source);
    let size = basis.map_or(sides(source).0, |basis| basis.nrows());
    let mut partial = Partial::zeros(size);
    let (mut products, origins) = (Array2::<W>::zeros((size, size)), vec![0.0; size]);
    for span in spans(part, SPAN) {
        let (rows, columns) = rectangle(source, is_wide, span);
        let block = source.block(rows.clone(), columns.clone())?;
        let explain = || blame(source, rows.clone(), columns.clone());
        let fitted;
        let (scaler, first_column) = match centring {
            Centring::Given(scaler) => (scaler, columns.start),
            Centring::Fit { standardise } => {
                let moments = Moments::of(&block, rows.clone()).map_err(|_| explain())?;
                fitted = Scaler::from_moments(moments.clone(), standardise);
                partial.moments = partial.moments.followed_by(moments);
                (&fitted, 0)
            }
        };
        for_each_tile(
            &block,
            is_wide,
            scaler,
            first_column,
            &mut |_, tile: ArrayView2<W>| {
                let projected = basis.map(|basis| multiply(basis, tile));
                let tile = projected.as_ref().map_or(tile.view(), |tile| tile.view());
                partial.exact.add(tile.t(), &origins);
                add_gram(products.view_mut(), tile);
            },
        )?;
        if !partial.exact.are_finite() {
            return Err(explain());
        }
        Zip::from(&mut partial.triangle)
            .and(&mut products)
            .for_each(|sum, product| {
                *sum += std::mem::replace(product, W::rounded(0.0)).into();
            });
    }
    Ok(partial)
}

fn sum_part_coarsely(source: &dyn Source, part: Range<usize>, scaler: &Scaler) -> Result<Partial> {
    let size = source.size().1;
    let mut partial = Partial::zeros(size);
    let mut products = CoarseProducts::new(size, part.start as u64);
    for span in spans(part, SPAN) {
        let block = source.block(span.clone(), 0..size)?;
        for_each_tile(
            &block,
            false,
            scaler,
            0,
            &mut |part, tile: ArrayView2<f32>| {
                let rows = tile.t();
                let rows = rows.as_standard_layout();
                let sums = Sums::roughly(rows.view());
                let both = rows.as_slice().zip(sums.squares.as_slice());
                let (rows, squares) = both.expect("both are in standard layout");
                products.add(rows, squares, Ahead::new(&block, part.end));
                partial.exact.plain += &sums.plain;
                partial.exact.squares += &sums.squares;
                partial
                    .coarse_variances
                    .scaled_add(ROUNDING_VARIANCE, &sums.squares.pow2());
            },
        )?;
        if !partial.exact.are_finite() {
            return Err(blame(source, span, 0..size));
        }
        for (column, totals) in partial.triangle.outer_iter_mut().enumerate() {
            let totals = totals.into_slice().expect("rows are contiguous");
            for (total, &sum) in totals.iter_mut().zip(products.sums(column)) {
                *total += f64::from(sum);
            }
        }
        products.clear();
    }
    Ok(partial)
}

/// The diagonal is known exactly, so its error is measured. Data with few distinct values rounds
/// the same way again and again, which no formula would foresee. The other entries are taken to
/// err in the same proportion to their running sums, which wander by 1/√TILE even when they end at 0.
fn error_variances(
    matrix: &Array2<f64>,
    exact_diagonal: &Array1<f64>,
    coarse_deviations: &Array1<f64>,
) -> Array2<f64> {
    let squared_errors =
        Zip::from(matrix.diag())
            .and(exact_diagonal)
            .map_collect(|&rounded, &exact| {
                if exact > 0.0 {
                    (rounded / exact - 1.0).powi(2)
                } else {
                    0.0
                }
            });
    // A short diagonal can be exact by luck, so it counts as having one more, ordinary, rounding.
    let squared_error =
        (squared_errors.sum() + f64::from(f32::EPSILON).powi(2)) / squared_errors.len() as f64;
    Array2::from_shape_fn(matrix.dim(), |(a, b)| {
        let squared_size =
            matrix[[a, b]].powi(2) + exact_diagonal[a] * exact_diagonal[b] / TILE as f64;
        if a == b {
            0.0
        } else {
            squared_size * squared_error + coarse_deviations[a] * coarse_deviations[b]
        }
    })
}
