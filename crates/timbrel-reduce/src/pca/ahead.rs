//! Fetching the next tile from memory while the products of this one keep the processor busy.

use std::slice::Chunks;

use ndarray::Axis;

use super::tiles::TILE;
use crate::source::{Block, with_array};

const CACHE_LINE: usize = 64;

/// The bytes of a tile that is still to come.
#[derive(Clone, Copy, Default)]
pub(super) struct Ahead<'a>(&'a [u8]);

impl<'a> Ahead<'a> {
    /// The tile that starts at this row, if the block's rows lie one after another.
    pub fn new(block: &'a Block, first_row: usize) -> Self {
        with_array!(block, values => {
            let rows = first_row.min(values.nrows())..values.nrows().min(first_row + TILE);
            let tile = values.slice_axis(Axis(0), rows.into()).to_slice();
            Self(bytemuck::cast_slice(tile.unwrap_or_default()))
        })
    }

    /// In so many parts, because a fetch of the whole would stall.
    pub fn in_parts(self, count: usize) -> Parts<'a> {
        let length = self.0.len().div_ceil(count.max(1)).max(1);
        Parts(self.0.chunks(length.next_multiple_of(CACHE_LINE)))
    }
}

pub(super) struct Parts<'a>(Chunks<'a, u8>);

impl Parts<'_> {
    /// Asks for the next part, and does not wait for it.
    #[inline(always)]
    pub fn fetch(&mut self, level: fearless_simd::Level) {
        let part = self.0.next().unwrap_or_default();
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = level.as_avx512() {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            fearless_simd::kernel!(
                #[inline(always)]
                fn prefetch(_avx512: Avx512, part: &[u8]) {
                    for line in part.chunks(CACHE_LINE) {
                        _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
                    }
                }
            );
            prefetch(avx512, part);
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = (level, part);
    }
}
