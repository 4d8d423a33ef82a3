//! Summing the columns of a block, at full speed in either memory order.

use fearless_simd::{Level, dispatch};
use ndarray::{Array1, ArrayView2};

use crate::columns::{STRIP, lines, strip, whole_rows};
use crate::linalg::Real;

/// Independent sums along a column, which the compiler turns into vectors.
const LANES: usize = 32;

/// The rows whose sums are kept in registers.
const BAND: usize = 32;

/// In a smaller sum of squares, some terms may have been too small for `f32`.
const LEAST_ROUGH_SQUARES: f64 = 1e-25;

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

    /// Around zero. A band of rows may be summed in `f32`, which is off by a last digit or two.
    pub fn roughly(values: ArrayView2<f32>) -> Self {
        let columns = values.ncols();
        if let Some(rows) = whole_rows(values) {
            let (mut plain, mut squares) = (vec![0.0; columns], vec![0.0; columns]);
            let origins = vec![0.0_f32; columns];
            dispatch!(Level::new(), _simd => add_rows(&mut plain, &mut squares, rows, &origins));
            if squares.iter().all(|&sum| sum >= LEAST_ROUGH_SQUARES) {
                return Self {
                    plain: plain.into(),
                    squares: squares.into(),
                };
            }
        }
        let mut sums = Self::zeros(columns);
        sums.add(values, &vec![0.0; columns]);
        sums
    }

    pub fn add<T: Real>(&mut self, values: ArrayView2<T>, origins: &[f64]) {
        let [plain, squares] = [&mut self.plain, &mut self.squares]
            .map(|sums| sums.as_slice_mut().expect("sums are contiguous"));
        if let Some(rows) = whole_rows(values) {
            return dispatch!(Level::new(), _simd => add_rows(plain, squares, rows, origins));
        }
        let (lines, are_columns) = lines(values);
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

/// Each band is summed in the precision of the origins.
#[inline(always)]
fn add_rows<T: Real, W: Real>(plain: &mut [f64], squares: &mut [f64], rows: &[T], origins: &[W]) {
    let columns = origins.len();
    for band in rows.chunks(BAND * columns) {
        for start in (0..columns).step_by(STRIP) {
            let first = start.min(columns - STRIP);
            let mut sums = [[W::rounded(0.0); STRIP]; 2];
            let [band_plain, band_squares] = &mut sums;
            let origins = strip(origins, first);
            for row in 0..band.len() / columns {
                add_each(
                    band_plain,
                    band_squares,
                    &strip(band, row * columns + first),
                    &origins,
                );
            }
            for (totals, sums) in [&mut *plain, &mut *squares].into_iter().zip(sums) {
                let mut added = strip(totals, first);
                for lane in 0..STRIP {
                    // The strip before this one has added the columns that they share.
                    added[lane] += if lane < start - first {
                        0.0
                    } else {
                        sums[lane].into()
                    };
                }
                totals[first..][..STRIP].copy_from_slice(&added);
            }
        }
    }
}

#[inline(always)]
fn add_each<T: Real, W: Real>(plain: &mut [W], squares: &mut [W], values: &[T], origins: &[W]) {
    for ((plain, square), (&value, &origin)) in plain
        .iter_mut()
        .zip(squares)
        .zip(values.iter().zip(origins))
    {
        let distance = W::rounded(value.into()) - origin;
        *plain += distance;
        *square += distance * distance;
    }
}
