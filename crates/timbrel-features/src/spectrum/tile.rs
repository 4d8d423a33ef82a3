//! Samples rearranged so that one load gives the same sample of consecutive frames.
//!
//! The signal is cut into pieces of one hop, and each piece becomes a column. Sample `n` of frame
//! `f` then lies in row `n % hop`, at column `f + n / hop`. Frames that overlap share their
//! columns, so a sample is moved once, however many frames it is in.

use fearless_simd::prelude::*;

use crate::Framing;
use crate::segment::Segment;
use crate::simd::{MAX_LANES, load, splat, transpose};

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
        self.rows.next_multiple_of(MAX_LANES) * self.stride
    }

    /// Where a sample of the tile's first frame lies.
    pub(super) fn offset_of(&self, sample: usize) -> usize {
        let hop = self.framing.hop_samples;
        sample % hop * self.stride + sample / hop
    }

    /// The samples that `frames` frames add, one tile after `first_frame`, unless frames skip some.
    pub(super) fn ahead<'a>(
        &self,
        signal: Segment<'a>,
        first_frame: i64,
        frames: usize,
    ) -> &'a [f32] {
        let column = first_frame + (TILE_FRAMES + self.overhang) as i64;
        let samples = signal.get(self.framing.start_of(column), frames * self.rows);
        samples
            .filter(|_| self.rows == self.framing.hop_samples)
            .unwrap_or_default()
    }

    /// Arranges `frames` frames, from `first_frame` on, in `tile`. Gives the bits of the greatest
    /// magnitude that it met.
    #[inline(always)]
    pub(super) fn fill<S: Simd>(
        &self,
        simd: S,
        signal: Segment<'_>,
        first_frame: i64,
        frames: usize,
        tile: &mut [f32],
    ) -> u32 {
        let (lanes, hop) = (S::f32s::LEN, self.framing.hop_samples);
        let (rows, columns) = (self.rows.next_multiple_of(lanes), frames + self.overhang);
        let mut spare = Vec::new();
        let mut largest = S::u32s::splat(simd, 0);
        for column in (0..columns).step_by(lanes) {
            let start = self.framing.start_of(first_frame + column as i64);
            // Near an end, the pieces that count are padded, and packed with no gaps between them.
            let (pieces, spacing) = match signal.get(start, (lanes - 1) * hop + rows) {
                Some(pieces) => (pieces, hop),
                None => {
                    spare.resize(lanes * rows, 0.0);
                    let pieces = spare.chunks_exact_mut(rows).take(columns - column);
                    for (position, piece) in (start..).step_by(hop).zip(pieces) {
                        signal.copy_to(position, self.framing.padding, piece);
                    }
                    (&spare[..], rows)
                }
            };
            for row in (0..rows).step_by(lanes) {
                let mut square = [splat(simd, 0.0); MAX_LANES];
                let pieces = &pieces[row..][..(lanes - 1) * spacing + lanes];
                for (lane, vector) in square[..lanes].iter_mut().enumerate() {
                    *vector = load(simd, &pieces[lane * spacing..]);
                    let bits: S::u32s = vector.abs().bitcast();
                    largest = largest.max(bits);
                }
                transpose::<S>(&mut square);
                let target =
                    &mut tile[row * self.stride + column..][..(lanes - 1) * self.stride + lanes];
                for (lane, vector) in square[..lanes].iter().enumerate() {
                    vector.store_slice(&mut target[lane * self.stride..][..lanes]);
                }
            }
        }
        largest.as_slice().iter().copied().fold(0, u32::max)
    }
}
