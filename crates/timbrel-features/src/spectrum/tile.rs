//! Samples rearranged so that one load gives the same sample of consecutive frames.
//!
//! The signal is cut into pieces of one hop, and each piece becomes a column. Sample `n` of frame
//! `f` then lies in row `n % hop`, at column `f + n / hop`. Frames that overlap share their
//! columns, so a sample is moved once, however many frames it is in.

use fearless_simd::prelude::*;

use crate::Framing;
use crate::segment::Segment;
use crate::simd::{MAX_LANES, splat, transpose};

/// How many frames a tile holds.
pub(super) const TILE_FRAMES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct TileShape {
    framing: Framing,
    rows: usize,
    /// How many more columns than frames there are.
    overhang: usize,
    stride: usize,
}

impl TileShape {
    pub(super) fn new(framing: &Framing) -> Self {
        let overhang = (framing.fft_samples - 1) / framing.hop_samples;
        Self {
            framing: *framing,
            rows: framing.hop_samples.min(framing.fft_samples),
            overhang,
            stride: (TILE_FRAMES + overhang).next_multiple_of(MAX_LANES),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rows * self.stride
    }

    /// Where a sample of the tile's first frame lies.
    pub(super) fn offset_of(&self, sample: usize) -> usize {
        let hop = self.framing.hop_samples;
        sample % hop * self.stride + sample / hop
    }

    /// Arranges `frames` frames, from `first_frame` on, in `tile`.
    #[inline(always)]
    pub(super) fn fill<S: Simd>(
        &self,
        simd: S,
        signal: Segment<'_>,
        first_frame: i64,
        frames: usize,
        tile: &mut [f32],
    ) {
        let lanes = S::f32s::LEN;
        let hop = self.framing.hop_samples;
        let columns = frames + self.overhang;
        for column in (0..columns).step_by(lanes) {
            let start = self.framing.start_of(first_frame + column as i64);
            for row in (0..self.rows).step_by(lanes) {
                let corner = start + row as i64;
                let mut square = [splat(simd, 0.0); MAX_LANES];
                for (lane, piece) in square[..lanes].iter_mut().enumerate() {
                    if column + lane < columns {
                        *piece =
                            signal.load(simd, corner + (lane * hop) as i64, self.framing.padding);
                    }
                }
                transpose::<S>(&mut square);
                for (lane, vector) in square[..lanes].iter().enumerate() {
                    if row + lane < self.rows {
                        vector
                            .store_slice(&mut tile[(row + lane) * self.stride + column..][..lanes]);
                    }
                }
            }
        }
    }
}
