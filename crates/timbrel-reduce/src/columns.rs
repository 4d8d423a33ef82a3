//! Centring and scaling the columns of a block, at full speed in either memory order.
//!
//! Offsets are subtracted before anything is rounded, so a large mean costs no accuracy.

use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView2, CowArray, Ix2, ShapeBuilder};

use crate::linalg::Real;
use crate::source::{Block, with_array};

/// The columns that are taken at once from rows that lie one after another. The last strip overlaps
/// the one before it, so that no row ends in a loop over single values.
pub(crate) const STRIP: usize = 16;

/// The values, if they are rows that lie one after another and hold a strip.
pub(crate) fn whole_rows<T>(values: ArrayView2<'_, T>) -> Option<&[T]> {
    values.to_slice().filter(|_| values.ncols() >= STRIP)
}

#[inline(always)]
pub(crate) fn strip<T: Copy>(row: &[T], first: usize) -> [T; STRIP] {
    *row[first..].first_chunk().expect("the row holds the strip")
}

/// Visits each row and its index, with the processor's widest vectors at hand.
#[inline(always)]
pub(crate) fn for_each_row<T: Clone>(values: ArrayView2<T>, mut visit: impl FnMut(usize, &[T])) {
    let values = if values.strides()[1] == 1 {
        values.into()
    } else {
        values.as_standard_layout()
    };
    dispatch!(Level::new(), _simd => {
        for (index, row) in values.outer_iter().enumerate() {
            visit(index, row.to_slice().expect("rows are contiguous"));
        }
    });
}

/// The same values with contiguous rows, or with contiguous columns as the rows, and which it is.
pub(crate) fn lines<T: Clone>(values: ArrayView2<'_, T>) -> (CowArray<'_, T, Ix2>, bool) {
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

/// A strip's offsets as the sums of two `f32`, and its factors.
#[repr(align(64))]
struct StripScaling {
    coarse_offsets: [f32; STRIP],
    fine_offsets: [f32; STRIP],
    factors: [f32; STRIP],
}

/// As [`scale_into`], but rows of `f32` may stay in `f32`, which is off by a last digit or two.
///
/// A value near its offset loses nothing when the offset's coarse part is subtracted, and the fine
/// part follows. So here too a large mean costs no accuracy.
pub(crate) fn scale_roughly_into<'a, W: Real>(
    block: &Block,
    offsets: &[f64],
    factors: &[f64],
    buffer: &'a mut Vec<W>,
) -> ArrayView2<'a, W> {
    let is_in_range =
        |(offset, factor): (&f64, &f64)| offset.abs() < 1e30 && (1e-30..1e30).contains(factor);
    let Block::F32(values) = block else {
        return scale_into(block, offsets, factors, buffer);
    };
    let Some(rows) = whole_rows(values.view()).filter(|_| {
        size_of::<W>() == size_of::<f32>() && offsets.iter().zip(factors).all(is_in_range)
    }) else {
        return scale_into(block, offsets, factors, buffer);
    };
    let (columns, last) = (offsets.len(), offsets.len() - STRIP);
    let scalings = (0..columns).step_by(STRIP).map(|first| {
        let offsets = strip(offsets, first.min(last));
        StripScaling {
            coarse_offsets: offsets.map(|offset| offset as f32),
            fine_offsets: offsets.map(|offset| (offset - f64::from(offset as f32)) as f32),
            factors: strip(factors, first.min(last)).map(|factor| factor as f32),
        }
    });
    let scalings: Vec<_> = scalings.collect();
    buffer.resize(rows.len(), W::rounded(0.0));
    dispatch!(Level::new(), _simd => scale_rows(rows, columns, &scalings, buffer));
    ArrayView2::from_shape(values.dim(), buffer).expect("the buffer was sized for it")
}

#[inline(always)]
fn scale_rows<W: Real>(rows: &[f32], columns: usize, scalings: &[StripScaling], target: &mut [W]) {
    for (row, target) in rows
        .chunks_exact(columns)
        .zip(target.chunks_exact_mut(columns))
    {
        for (index, scaling) in scalings.iter().enumerate() {
            let first = (index * STRIP).min(columns - STRIP);
            let (values, mut scaled) = (strip(row, first), [W::rounded(0.0); STRIP]);
            for lane in 0..STRIP {
                let centred =
                    values[lane] - scaling.coarse_offsets[lane] - scaling.fine_offsets[lane];
                scaled[lane] = W::rounded((centred * scaling.factors[lane]).into());
            }
            target[first..][..STRIP].copy_from_slice(&scaled);
        }
    }
}
