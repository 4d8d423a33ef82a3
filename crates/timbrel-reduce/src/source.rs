//! Where rows come from, and how they are walked in pieces of bounded size.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayBase, ArrayView2, ArrayViewMut2, Axis, CowArray, Data, Ix2, NdFloat};

use crate::error::{Error, Result};

/// A rectangle of values, borrowed or owned, in the precision that it has.
#[derive(Clone, Debug, PartialEq)]
pub enum Block<'a> {
    /// Single precision.
    F32(CowArray<'a, f32, Ix2>),
    /// Double precision.
    F64(CowArray<'a, f64, Ix2>),
}

/// Evaluates one expression on a block's array, whichever its type.
macro_rules! with_array {
    ($block:expr, $array:ident => $body:expr) => {
        match $block {
            $crate::source::Block::F32($array) => $body,
            $crate::source::Block::F64($array) => $body,
        }
    };
}
pub(crate) use with_array;

impl Block<'_> {
    /// A copy in double precision.
    pub fn to_f64(&self) -> Array2<f64> {
        with_array!(self, array => array.mapv(Into::into))
    }
}

/// A matrix that can be read a rectangle at a time, such as an array, a file or a cache on disk.
pub trait Source: Sync {
    /// The number of rows and of columns.
    fn size(&self) -> (usize, usize);

    /// The values in these ranges, which lie within [`size`](Self::size).
    fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Block<'_>>;
}

/// The element types of arrays that are a [`Source`]: `f32` and `f64`.
pub trait Element: Copy + Sync {
    fn wrap(values: CowArray<'_, Self, Ix2>) -> Block<'_>;
}

impl Element for f32 {
    fn wrap(values: CowArray<'_, Self, Ix2>) -> Block<'_> {
        Block::F32(values)
    }
}

impl Element for f64 {
    fn wrap(values: CowArray<'_, Self, Ix2>) -> Block<'_> {
        Block::F64(values)
    }
}

fn part<T: Element>(
    array: ArrayView2<'_, T>,
    rows: Range<usize>,
    columns: Range<usize>,
) -> Block<'_> {
    T::wrap(
        array
            .slice_axis_move(Axis(0), rows.into())
            .slice_axis_move(Axis(1), columns.into())
            .into(),
    )
}

impl<T: Element, S: Data<Elem = T> + Sync> Source for ArrayBase<S, Ix2, T> {
    fn size(&self) -> (usize, usize) {
        self.dim()
    }

    fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Block<'_>> {
        Ok(part(self.view(), rows, columns))
    }
}

impl Source for Block<'_> {
    fn size(&self) -> (usize, usize) {
        with_array!(self, array => array.dim())
    }

    fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Block<'_>> {
        with_array!(self, array => array.block(rows, columns))
    }
}

/// The most rows, or columns, that are read at once.
pub(crate) const SPAN: usize = 4096;

/// Cuts a range into consecutive ones of at most `length`.
pub(crate) fn spans(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range
        .clone()
        .step_by(length)
        .map(move |start| start..range.end.min(start + length))
}

/// How many rows of `columns` columns are read at once: about a million values.
pub(crate) fn rows_per_block(columns: usize) -> usize {
    ((1 << 20) / columns.clamp(1, SPAN)).min(SPAN)
}

/// Computes up to `pieces` parts of a range in parallel, and merges neighbours. The order of the
/// merges is fixed, so the rounding does not depend on the threads.
pub(crate) fn divide_and_merge<T: Send>(
    range: Range<usize>,
    pieces: usize,
    compute: &(dyn Fn(Range<usize>) -> Result<T> + Sync),
    merge: fn(T, T) -> T,
) -> Result<T> {
    let middle = range.start + (range.len() / 2).next_multiple_of(SPAN);
    if pieces < 2 || range.len() <= SPAN {
        return compute(range);
    }
    let (first, second) = rayon::join(
        || divide_and_merge(range.start..middle, pieces / 2, compute, merge),
        || divide_and_merge(middle..range.end, pieces / 2, compute, merge),
    );
    Ok(merge(first?, second?))
}

/// Explains a result that is not finite: by a value in the given ranges, or else by overflow.
pub(crate) fn blame(source: &dyn Source, rows: Range<usize>, columns: Range<usize>) -> Error {
    for rows in spans(rows, rows_per_block(columns.len())) {
        for columns in spans(columns.clone(), SPAN) {
            let values = match source.block(rows.clone(), columns.clone()) {
                Ok(block) => block.to_f64(),
                Err(error) => return error,
            };
            if let Some(((row, column), &value)) =
                values.indexed_iter().find(|(_, value)| !value.is_finite())
            {
                return Error::NotFinite {
                    row: rows.start + row,
                    column: columns.start + column,
                    value,
                };
            }
        }
    }
    Error::OutOfRange
}

/// A rectangle of a matrix, to write to.
pub(crate) fn window<T>(
    matrix: &mut Array2<T>,
    rows: Range<usize>,
    columns: Range<usize>,
) -> ArrayViewMut2<'_, T> {
    matrix
        .slice_axis_mut(Axis(0), rows.into())
        .slice_axis_move(Axis(1), columns.into())
}

/// Blocks that cover a matrix of this size, each small enough to stay in the cache.
pub(crate) fn rectangles(
    (rows, columns): (usize, usize),
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    spans(0..rows, rows_per_block(columns) / 8)
        .flat_map(move |rows| spans(0..columns, SPAN).map(move |columns| (rows.clone(), columns)))
}

/// Whether every value passes a test. It never stops early, which lets it use vectors.
#[inline(always)]
pub(crate) fn all<T: Copy>(values: ArrayView2<T>, test: impl Fn(T) -> bool) -> bool {
    let add = |all: bool, &value: &T| all & test(value);
    match values.as_slice_memory_order() {
        Some(values) => dispatch!(Level::new(), _simd => values.iter().fold(true, add)),
        None => values.fold(true, add),
    }
}

pub(crate) fn all_finite<T: NdFloat>(values: ArrayView2<T>) -> bool {
    all(values, T::is_finite)
}

/// What is done with a block, given its rows and columns.
type Visit<'a> = dyn FnMut(Range<usize>, Range<usize>, &Block) -> Result<()> + 'a;

/// Visits all of a source, and refuses a value that is not finite.
pub(crate) fn for_each_finite_block(source: &dyn Source, visit: &mut Visit) -> Result<()> {
    for (rows, columns) in rectangles(source.size()) {
        let block = source.block(rows.clone(), columns.clone())?;
        if !with_array!(&block, values => all_finite(values.view())) {
            return Err(blame(source, rows, columns));
        }
        visit(rows, columns, &block)?;
    }
    Ok(())
}

/// All of a source, which must be small enough to hold, in standard layout.
pub(crate) fn read_finite(source: &dyn Source) -> Result<Array2<f64>> {
    let mut values = Array2::zeros(source.size());
    for_each_finite_block(source, &mut |rows, columns, block| {
        window(&mut values, rows, columns).assign(&block.to_f64());
        Ok(())
    })?;
    Ok(values)
}
