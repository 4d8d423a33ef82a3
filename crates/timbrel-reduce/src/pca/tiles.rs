//! Walking the long side of the data in centred tiles, each small enough to stay in the cache.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::columns::scale_roughly_into;
use crate::error::Result;
use crate::linalg::Real;
use crate::scaler::Scaler;
use crate::source::{Block, SPAN, Source, spans};

/// The extent of a tile along the long side.
pub(super) const TILE: usize = 256;

/// Whether the columns are the long side.
pub(super) fn is_wide(source: &dyn Source) -> bool {
    source.size().1 > source.size().0
}

/// The lengths of the short side and of the long one.
pub(super) fn sides(source: &dyn Source) -> (usize, usize) {
    let (rows, columns) = source.size();
    (rows.min(columns), rows.max(columns))
}

/// The rows and columns of a part of the long side.
pub(super) fn rectangle(
    source: &dyn Source,
    is_wide: bool,
    span: Range<usize>,
) -> (Range<usize>, Range<usize>) {
    if is_wide {
        (0..source.size().0, span)
    } else {
        (span, 0..source.size().1)
    }
}

/// Visits a block's scaled tiles, of shape (short side, part of the long side), with their parts.
/// The block starts at the scaler's `first_column`.
pub(super) fn for_each_tile<W: Real>(
    block: &Block,
    is_wide: bool,
    scaler: &Scaler,
    first_column: usize,
    visit: &mut dyn FnMut(Range<usize>, ArrayView2<W>),
) -> Result<()> {
    let (rows, columns) = block.size();
    let mut buffer = Vec::new();
    for span in spans(0..if is_wide { columns } else { rows }, TILE) {
        let (rows, columns) = rectangle(block, is_wide, span.clone());
        let scaled_columns = first_column + columns.start..first_column + columns.end;
        let [offsets, factors] = scaler.of_columns(scaled_columns);
        let tile = scale_roughly_into(&block.block(rows, columns)?, offsets, factors, &mut buffer);
        visit(span, if is_wide { tile } else { tile.reversed_axes() });
    }
    Ok(())
}

/// Reads a part of the long side, and visits its tiles.
pub(super) fn for_each_tile_of_part<W: Real>(
    source: &dyn Source,
    part: Range<usize>,
    scaler: &Scaler,
    visit: &mut dyn FnMut(ArrayView2<W>),
) -> Result<()> {
    let is_wide = is_wide(source);
    for span in spans(part, SPAN) {
        let (rows, columns) = rectangle(source, is_wide, span);
        let block = source.block(rows, columns.clone())?;
        for_each_tile(&block, is_wide, scaler, columns.start, &mut |_, tile| {
            visit(tile)
        })?;
    }
    Ok(())
}
