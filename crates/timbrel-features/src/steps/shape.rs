//! The shapes of features, and arrays of them.

use ndarray::{Array3, ArrayRef3};

use crate::{Error, Layout, Result};

/// 16 GiB of `f32`. Ten hours of stereo mel take a third of that.
const MAX_VALUES: u64 = 1 << 32;

/// What is known of an array before its frames are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) channels: usize,
    pub(crate) rows: usize,
    /// Whether it has one frame for the whole clip.
    pub(crate) is_summary: bool,
}

impl Shape {
    pub(crate) fn zeros(self, frames: usize) -> Result<Array3<f32>> {
        zeros((
            self.channels,
            self.rows,
            if self.is_summary { 1 } else { frames },
        ))
    }

    pub(crate) fn join(mut self, other: Self, layout: Layout) -> Result<Self> {
        let refuse = |found: String, cure| Err(Error::setting("the list of features", found, cure));
        if self.is_summary != other.is_summary {
            return refuse(
                "a mixture of summaries and frames".to_owned(),
                "give them a recipe each",
            );
        }
        match layout {
            Layout::Rows if self.channels == other.channels => self.rows += other.rows,
            Layout::Channels if self.rows == other.rows => self.channels += other.channels,
            Layout::Rows => {
                let found = format!("of {} and of {} channels", self.channels, other.channels);
                return refuse(found, "join them as channels, or give them a recipe each");
            }
            Layout::Channels => {
                let found = format!("of {} and of {} rows", self.rows, other.rows);
                return refuse(
                    found,
                    "features that are joined as channels need the same number of rows",
                );
            }
        }
        Ok(self)
    }
}

pub(crate) fn check_size((channels, rows, frames): (usize, usize, usize)) -> Result<()> {
    let values = (channels as u64)
        .saturating_mul(rows as u64)
        .saturating_mul(frames as u64);
    if values <= MAX_VALUES.min(isize::MAX as u64 / 8) {
        return Ok(());
    }
    let found = format!("a result of {channels} × {rows} × {frames} values, which is too large");
    Err(Error::shape(
        found,
        "use a longer hop, or stream it in smaller blocks",
    ))
}

pub(crate) fn zeros(dim: (usize, usize, usize)) -> Result<Array3<f32>> {
    check_size(dim).map(|()| Array3::zeros(dim))
}

pub(crate) fn flat(values: &ArrayRef3<f32>) -> &[f32] {
    values.as_slice().expect("features are in standard layout")
}

pub(crate) fn flat_mut<T>(values: &mut Array3<T>) -> &mut [T] {
    values
        .as_slice_mut()
        .expect("features are in standard layout")
}
