//! The few calls into linear algebra libraries, on ndarray's types.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, NdFloat};

use crate::error::{Error, Result};
use crate::source::Element;

/// A precision to compute in.
pub(crate) trait Real: NdFloat + Element + Into<f64> + faer::traits::RealField {
    fn rounded(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }
}

const CONTIGUOUS: &str = "matrices for products are contiguous";

fn matrix<W>(view: ArrayView2<'_, W>) -> MatRef<'_, W> {
    let (rows, columns) = view.dim();
    match view.to_slice() {
        Some(values) => MatRef::from_row_major_slice(values, rows, columns),
        None => MatRef::from_column_major_slice(
            view.reversed_axes().to_slice().expect(CONTIGUOUS),
            rows,
            columns,
        ),
    }
}

/// The transpose of a matrix in standard layout, which is in the layout that faer writes fastest.
fn transposed_target<W>(view: ArrayViewMut2<'_, W>) -> MatMut<'_, W> {
    let (rows, columns) = view.dim();
    MatMut::from_column_major_slice_mut(view.into_slice().expect(CONTIGUOUS), columns, rows)
}

/// All matrices are contiguous, and the target is in standard layout.
fn product<W: Real>(
    target: ArrayViewMut2<W>,
    onto: Accum,
    left: ArrayView2<W>,
    right: ArrayView2<W>,
) {
    let (left, right) = (matrix(left).transpose(), matrix(right).transpose());
    faer::linalg::matmul::matmul(
        transposed_target(target),
        onto,
        right,
        left,
        W::rounded(1.0),
        Par::Seq,
    );
}

/// target = left · right.
pub(crate) fn multiply_into<W: Real>(
    target: ArrayViewMut2<W>,
    left: ArrayView2<W>,
    right: ArrayView2<W>,
) {
    product(target, Accum::Replace, left, right);
}

/// target += left · right.
pub(crate) fn add_product<W: Real>(
    target: ArrayViewMut2<W>,
    left: ArrayView2<W>,
    right: ArrayView2<W>,
) {
    product(target, Accum::Add, left, right);
}

pub(crate) fn multiply<W: Real>(left: ArrayView2<W>, right: ArrayView2<W>) -> Array2<W> {
    let mut product = Array2::zeros((left.nrows(), right.ncols()));
    multiply_into(product.view_mut(), left, right);
    product
}

/// Adds factor · factorᵀ to the upper triangle of the target.
pub(crate) fn add_gram<W: Real>(target: ArrayViewMut2<W>, factor: ArrayView2<W>) {
    let (factor, whole) = (matrix(factor), BlockStructure::Rectangular);
    let (target, half) = (transposed_target(target), BlockStructure::TriangularLower);
    triangular::matmul(
        target,
        half,
        Accum::Add,
        factor,
        whole,
        factor.transpose(),
        whole,
        W::rounded(1.0),
        Par::Seq,
    );
}

/// A symmetric matrix's eigenvalues, largest first, and its eigenvectors as the rows of a matrix.
pub(crate) fn eigen(symmetric: ArrayView2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    // The solvers' thresholds suit values near 1.
    let scale = symmetric
        .diag()
        .fold(f64::MIN_POSITIVE, |largest, &value| largest.max(value));
    let (values, mut vectors) =
        ascending_eigen(&symmetric / scale).map_err(|cause| Error::Decomposition { cause })?;
    vectors.invert_axis(Axis(1));
    let values = values
        .into_iter()
        .rev()
        .map(|value| scale * value.max(0.0))
        .collect();
    Ok((values, vectors.t().as_standard_layout().into_owned()))
}

#[cfg(not(feature = "lapack"))]
fn ascending_eigen(symmetric: Array2<f64>) -> Result<(Vec<f64>, Array2<f64>), String> {
    let eigen = matrix(symmetric.view())
        .self_adjoint_eigen(faer::Side::Lower)
        .map_err(|cause| format!("{cause:?}"))?;
    let vectors = Array2::from_shape_fn(symmetric.dim(), |(vector, position)| {
        eigen.U()[(position, vector)]
    });
    Ok((
        eigen.S().column_vector().iter().copied().collect(),
        vectors.reversed_axes(),
    ))
}

#[cfg(feature = "lapack")]
fn ascending_eigen(symmetric: Array2<f64>) -> Result<(Vec<f64>, Array2<f64>), String> {
    use ndarray_linalg::{EighInto, UPLO};
    let (values, vectors) = symmetric
        .eigh_into(UPLO::Lower)
        .map_err(|cause| cause.to_string())?;
    Ok((values.to_vec(), vectors))
}
