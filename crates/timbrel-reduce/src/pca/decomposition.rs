//! Principal axes from the Gram matrix, in the cheapest precision that is accurate enough.
//!
//! A few components of a large matrix are first sought by iteration, without forming it.
//!
//! Products in `f32` are twice as fast as in `f64`, and those in 16-bit integers twice again. The
//! error of each is estimated, and the work is done again in the next if it is too large. A Gram
//! matrix squares the range of the spectrum, so very faint components drown even in `f64`. They are
//! found by a further pass, in which the data is projected off the strong ones.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::gram::{Centring, Gram};
use super::lanczos::Ending;
use super::tiles::{for_each_tile, is_wide, sides};
use super::{Keep, coarse, lanczos};
use crate::error::{Error, Result};
use crate::linalg::{Real, eigen, multiply, multiply_into};
use crate::moments::Moments;
use crate::scaler::Scaler;
use crate::source::{Block, SPAN, Source};

/// The most that the shorter side may be.
const MAX_SHORT_SIDE: usize = 16_384;

/// The estimated relative error that any one projection may have: a quarter of the 1e-3 promised.
pub(super) const TOLERANCE: f64 = 2.5e-4;

/// The products behind a smaller eigenvalue than this are subnormal in single precision.
pub(super) const LEAST_SINGLE_SQUARE: f64 = 1e-24;

/// Eigenvalues below this share of the largest in their matrix are computed again.
const FAINT: f64 = 1e-7;

/// Eigenvalues below this share of the largest are rounding errors of zero.
const NULL: f64 = 1e-22;

pub(super) struct Decomposition {
    pub scaler: Scaler,
    /// The sum of the squared projections on each kept component.
    pub squares: Array1<f64>,
    /// The sum of all squared values.
    pub total_squares: f64,
    /// The kept eigenvectors as rows: components of tall data, and unit projections of wide data.
    pub vectors: Array2<f64>,
    is_single: bool,
}

impl Decomposition {
    /// In the cheapest precision that is accurate enough.
    pub fn quickest(source: &dyn Source, standardise: bool, keep: Keep) -> Result<Self> {
        check_size(source)?;
        if let Keep::Components(kept) = keep
            && let Some(found) = Self::by_iteration(source, standardise, kept)?
        {
            return Ok(found);
        }
        let centring = Centring::Fit { standardise };
        // Projections of centred wide data span one dimension fewer than there are rows.
        let has_null = is_wide(source) && keep.is_all(source.size().0);
        let coarse = coarse::suits(source.size()).then(|| Gram::coarse(source, centring));
        let single =
            std::iter::once_with(|| (!has_null).then(|| Gram::of::<f32>(source, centring, None)));
        for attempt in coarse.into_iter().chain(single.flatten()) {
            match attempt {
                Ok(gram) => {
                    let (squares, vectors) = eigen(gram.matrix.view())?;
                    let kept = keep.count(squares.view());
                    if is_accurate(&gram, &squares, &vectors, kept, is_wide(source)) {
                        return Ok(Self::new(gram, centring, squares, vectors, kept));
                    }
                }
                Err(Error::OutOfRange) => {}
                Err(error) => return Err(error),
            }
        }
        Self::in_double(source, centring, keep)
    }

    fn by_iteration(source: &dyn Source, standardise: bool, kept: usize) -> Result<Option<Self>> {
        let Some(most_vectors) = lanczos::affordable_vectors(source, kept) else {
            return Ok(None);
        };
        let rows = source.size().0;
        let moments = Moments::of(source, 0..rows)?;
        let scaler = Scaler::from_moments(moments.clone(), standardise);
        let variances = moments.variances * scaler.factors.pow2();
        let mut ending = Ending::TooRough;
        if !lanczos::needs_double(&variances, kept, sides(source).0) {
            ending = lanczos::iterate::<f32>(source, &scaler, kept, most_vectors)?;
        }
        let is_single = !matches!(ending, Ending::TooRough);
        if !is_single {
            ending = lanczos::iterate::<f64>(source, &scaler, kept, most_vectors)?;
        }
        let Ending::Found(squares, vectors) = ending else {
            return Ok(None);
        };
        Ok(Some(Self {
            total_squares: rows as f64 * variances.sum(),
            scaler,
            squares: squares.iter().take(kept).copied().collect(),
            vectors: with_fixed_signs(vectors),
            is_single,
        }))
    }

    pub fn in_double(source: &dyn Source, centring: Centring, keep: Keep) -> Result<Self> {
        check_size(source)?;
        let gram = Gram::of::<f64>(source, centring, None)?;
        let (mut squares, mut vectors) = eigen(gram.matrix.view())?;
        let kept = keep.count(squares.view());
        let rank = if is_wide(source) && gram.scaler.is_some() {
            squares.len() - 1
        } else {
            squares.len()
        };

        let (mut first_faint, null) = (0, NULL * squares[0]);
        while squares[first_faint] > null {
            let strongest = squares[first_faint];
            first_faint = squares
                .iter()
                .take_while(|&&square| square >= FAINT * strongest)
                .count();
            if first_faint >= kept.min(rank) {
                break;
            }
            let mut faint = vectors.slice_axis_mut(Axis(0), (first_faint..).into());
            let centring = gram.scaler.as_ref().map_or(centring, Centring::Given);
            let (faint_squares, rotation) = eigen(
                Gram::of(source, centring, Some(faint.view()))?
                    .matrix
                    .view(),
            )?;
            let rotated = multiply(rotation.view(), faint.view());
            faint.assign(&rotated);
            squares
                .slice_axis_mut(Axis(0), (first_faint..).into())
                .assign(&faint_squares);
        }
        for (index, square) in squares.iter_mut().enumerate() {
            *square = if index < rank && *square > null {
                *square
            } else {
                0.0
            };
        }
        Ok(Self::new(gram, centring, squares, vectors, kept))
    }

    fn new(
        gram: Gram,
        centring: Centring,
        squares: Array1<f64>,
        vectors: Array2<f64>,
        kept: usize,
    ) -> Self {
        Self {
            total_squares: gram.matrix.diag().sum().max(0.0),
            is_single: gram.error_variances.is_some(),
            scaler: match centring {
                Centring::Given(scaler) => scaler.clone(),
                Centring::Fit { .. } => gram.scaler.expect("fitting gives a scaler"),
            },
            squares: squares.iter().take(kept).copied().collect(),
            vectors: with_fixed_signs(vectors.slice_axis(Axis(0), (..kept).into()).to_owned()),
        }
    }

    /// The components as the columns of a matrix. Those of wide data take another pass.
    pub fn basis(&self, source: &dyn Source) -> Result<Block<'static>> {
        if self.is_single {
            self.basis_in::<f32>(source)
        } else {
            self.basis_in::<f64>(source)
        }
    }

    fn basis_in<W: Real>(&self, source: &dyn Source) -> Result<Block<'static>> {
        let round = |values: ArrayView2<f64>| values.as_standard_layout().mapv(W::rounded);
        if !is_wide(source) {
            return Ok(W::wrap(round(self.vectors.t()).into()));
        }
        let inverse_lengths = self.squares.mapv(|square| {
            if square > 0.0 {
                square.sqrt().recip()
            } else {
                0.0
            }
        });
        let weights = round((&self.vectors.t() * &inverse_lengths).view());
        let (rows, columns) = source.size();
        let mut basis = Array2::zeros((columns, self.squares.len()));
        let parts: Vec<_> = basis
            .axis_chunks_iter_mut(Axis(0), SPAN)
            .enumerate()
            .collect();
        parts.into_par_iter().try_for_each(|(index, mut part)| {
            let first_column = index * SPAN;
            let block = source.block(0..rows, first_column..first_column + part.nrows())?;
            for_each_tile(
                &block,
                true,
                &self.scaler,
                first_column,
                &mut |span, tile| {
                    multiply_into(
                        part.slice_axis_mut(Axis(0), span.into()),
                        tile.t(),
                        weights.view(),
                    );
                },
            )
        })?;
        Ok(W::wrap(basis.into()))
    }
}

/// The largest value of each vector becomes positive, so that every method gives the same signs.
fn with_fixed_signs(mut vectors: Array2<f64>) -> Array2<f64> {
    for mut vector in vectors.outer_iter_mut() {
        let larger = |a: f64, &b: &f64| if b.abs() > a.abs() { b } else { a };
        vector *= vector.fold(0.0, larger).signum();
    }
    vectors
}

fn check_size(source: &dyn Source) -> Result<()> {
    let (rows, columns) = source.size();
    if rows.min(columns) > MAX_SHORT_SIDE {
        return Err(Error::TooLarge {
            rows,
            columns,
            limit: MAX_SHORT_SIDE,
        });
    }
    Ok(())
}

/// Whether first-order perturbation theory puts every kept projection within the tolerance.
fn is_accurate(
    gram: &Gram,
    squares: &Array1<f64>,
    vectors: &Array2<f64>,
    kept: usize,
    is_wide: bool,
) -> bool {
    let Some(error_variances) = &gram.error_variances else {
        return true;
    };
    if squares[kept - 1] < LEAST_SINGLE_SQUARE {
        return false;
    }
    let weights = vectors.mapv(|value| value * value);
    let kept_weights = weights.slice_axis(Axis(0), (..kept).into());
    // The variance of the error that couples each kept eigenvector to each other one.
    let couplings = multiply(
        multiply(kept_weights, error_variances.view()).view(),
        weights.t(),
    );
    let rounding = f64::from(f32::EPSILON);
    couplings
        .outer_iter()
        .enumerate()
        .all(|(index, couplings)| {
            let square = squares[index];
            let mixed_in = couplings.iter().zip(squares).enumerate().map(
                |(other, (coupling, other_square))| {
                    let gap = if other == index {
                        square
                    } else {
                        other_square - square
                    };
                    coupling / (gap * gap)
                        * (other_square / square).max(if is_wide { 1.0 } else { 0.0 })
                },
            );
            // Rounding the component itself lets some of the strongest ones into its projection.
            let leak = if is_wide {
                rounding * squares[0] / square / (squares.len() as f64).sqrt()
            } else {
                4.0 * rounding * (weights.row(index).dot(&gram.matrix.diag()) / square).sqrt()
            };
            mixed_in.sum::<f64>() + leak * leak <= TOLERANCE * TOLERANCE
        })
}
