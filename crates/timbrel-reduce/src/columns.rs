//! Passes over a block that treat each column alike, at full speed in either memory order.
//!
//! Offsets are subtracted in `f64`, before anything is rounded, so a large mean costs no accuracy.

use fearless_simd::{Level, dispatch};
use ndarray::{Array1, ArrayView2, CowArray, Ix2, ShapeBuilder};

use crate::linalg::Real;
use crate::source::{Block, with_array};

/// Independent sums along a column, which the compiler turns into vectors.
const LANES: usize = 32;

/// The same values with contiguous rows, or with contiguous columns as the rows, and which it is.
fn lines<T: Clone>(values: ArrayView2<'_, T>) -> (CowArray<'_, T, Ix2>, bool) {
    match values.strides() {
        [_, 1] if values.ncols() > 1 => (values.into(), false),
        [1, _] => (values.reversed_axes().into(), true),
        _ => (values.as_standard_layout().into_owned().into(), false),
    }
}

/// (value − offset) · factor for each column, as a contiguous matrix in `buffer`.
pub(crate) fn scale_into<'a, W: Real>(
    block: &Block,
    offsets: &[f64],
    factors: &[f64],
    buffer: &'a mut Vec<W>,
) -> ArrayView2<'a, W> {
    with_array!(block, values => scale_values(values.view(), offsets, factors, buffer))
}

fn scale_values<'a, T: Real, W: Real>(
    values: ArrayView2<T>,
    offsets: &[f64],
    factors: &[f64],
    buffer: &'a mut Vec<W>,
) -> ArrayView2<'a, W> {
    buffer.resize(values.len(), W::rounded(0.0));
    let (lines, are_columns) = lines(values);
    dispatch!(Level::new(), _simd => {
        let targets = buffer.chunks_exact_mut(lines.ncols().max(1));
        for (index, (line, target)) in lines.outer_iter().zip(targets).enumerate() {
            let cells = target.iter_mut().zip(line.to_slice().expect("lines are contiguous"));
            if are_columns {
                let (offset, factor) = (offsets[index], factors[index]);
                for (target, &value) in cells {
                    *target = W::rounded((value.into() - offset) * factor);
                }
            } else {
                for ((target, &value), (offset, factor)) in cells.zip(offsets.iter().zip(factors)) {
                    *target = W::rounded((value.into() - offset) * factor);
                }
            }
        }
    });
    ArrayView2::from_shape(values.dim().set_f(are_columns), buffer)
        .expect("the buffer was sized for it")
}

/// Each column's sum, and sum of squares, of its distances from an origin.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub plain: Array1<f64>,
    pub squares: Array1<f64>,
}

impl Sums {
    pub fn zeros(columns: usize) -> Self {
        Self {
            plain: Array1::zeros(columns),
            squares: Array1::zeros(columns),
        }
    }

    pub fn add<T: Real>(&mut self, values: ArrayView2<T>, origins: &[f64]) {
        let (lines, are_columns) = lines(values);
        let [plain, squares] = [&mut self.plain, &mut self.squares]
            .map(|sums| sums.as_slice_mut().expect("sums are contiguous"));
        dispatch!(Level::new(), _simd => {
            for (index, line) in lines.outer_iter().enumerate() {
                let line = line.to_slice().expect("lines are contiguous");
                if are_columns {
                    let (mut lane_plain, mut lane_squares) = ([0.0; LANES], [0.0; LANES]);
                    let ((whole, rest), origins) = (line.as_chunks::<LANES>(), [origins[index]; LANES]);
                    for values in whole {
                        add_each(&mut lane_plain, &mut lane_squares, values, &origins);
                    }
                    add_each(&mut lane_plain, &mut lane_squares, rest, &origins);
                    plain[index] += lane_plain.iter().sum::<f64>();
                    squares[index] += lane_squares.iter().sum::<f64>();
                } else {
                    add_each(plain, squares, line, origins);
                }
            }
        });
    }

    pub fn are_finite(&self) -> bool {
        self.squares.sum().is_finite()
    }
}

#[inline(always)]
fn add_each<T: Real>(plain: &mut [f64], squares: &mut [f64], values: &[T], origins: &[f64]) {
    for ((plain, square), (&value, origin)) in plain
        .iter_mut()
        .zip(squares)
        .zip(values.iter().zip(origins))
    {
        let distance = value.into() - origin;
        *plain += distance;
        *square += distance * distance;
    }
}
