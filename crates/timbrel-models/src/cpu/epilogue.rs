//! What follows a convolution, done on each tile while it is still in registers: the affine map of
//! bias or normalisation, pooling and ReLU; and the same backwards.

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, f32x16, mask32x16};

use super::scheme::Tile;
use super::tiling::{Place, Tiling};
use super::{Lanes, add_to, load, splat};

/// Which corner of a pool won, a bit for each lane: the right column, and the bottom row.
pub(super) type Winners = [u16; 2];

/// Takes the tiles of one group of images, and writes max(floor, pool(scale·z + shift)).
pub(super) struct Sink<'a> {
    pub tiling: Tiling,
    pub scale: &'a [Lanes],
    pub shift: &'a [Lanes],
    pub floor: f32,
    pub output: &'a mut [Lanes],
    /// Empty unless there is pooling and a backward pass.
    pub winners: &'a mut [Winners],
    /// Every z, in the order of the tiles. Empty unless batch statistics are taken.
    pub kept: &'a mut [Lanes],
    /// The sums of z and z² for each block, filled beside `kept`.
    pub moments: Vec<[Lanes; 2]>,
}

/// The index in the block's output of a position, if it has one.
#[inline(always)]
fn output_at(
    tiling: &Tiling,
    image: usize,
    row: usize,
    frame: usize,
    block: usize,
) -> Option<usize> {
    let [rows, frames] = tiling.pooled();
    let at = ((image * rows + row) * frames + frame) * tiling.output_blocks() + block;
    (row < rows && frame < frames).then_some(at)
}

#[inline(always)]
fn is_computed(tiling: &Tiling, place: Place, i: usize, j: usize) -> bool {
    place.row + i < tiling.extent[0] && place.frame + j < tiling.extent[1]
}

#[expect(
    clippy::needless_range_loop,
    reason = "counted loops unroll into registers"
)]
impl Sink<'_> {
    /// `size` repeats the tiling's, as a constant that the loops unroll by.
    #[inline(always)]
    pub fn absorb<S: Simd>(
        &mut self,
        simd: S,
        z: &Tile<S>,
        size: [usize; 2],
        place: Place,
        block: usize,
    ) {
        let tiling = &self.tiling;
        let area = size[0] * size[1];
        if !self.kept.is_empty() {
            let kept =
                &mut self.kept[(place.tile * tiling.output_blocks() + block) * area..][..area];
            let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
            for i in 0..size[0] {
                for j in 0..size[1] {
                    z[i][j].store_array(&mut kept[i * size[1] + j]);
                    if is_computed(tiling, place, i, j) {
                        sum += z[i][j];
                        squares = z[i][j].mul_add(z[i][j], squares);
                    }
                }
            }
            add_to(simd, &mut self.moments[block][0], sum);
            add_to(simd, &mut self.moments[block][1], squares);
        }

        let (scale, shift) = (
            load(simd, &self.scale[block]),
            load(simd, &self.shift[block]),
        );
        let floor = splat(simd, self.floor);
        if !tiling.pool {
            for i in 0..size[0] {
                for j in 0..size[1] {
                    if let Some(at) =
                        output_at(tiling, place.image, place.row + i, place.frame + j, block)
                    {
                        floor
                            .max(z[i][j].mul_add(scale, shift))
                            .store_array(&mut self.output[at]);
                    }
                }
            }
            return;
        }
        for i in 0..size[0] / 2 {
            for j in 0..size[1] / 2 {
                let (row, frame) = (place.row / 2 + i, place.frame / 2 + j);
                let Some(at) = output_at(tiling, place.image, row, frame, block) else {
                    continue;
                };
                let (top, top_right) = larger(z[2 * i][2 * j] * scale, z[2 * i][2 * j + 1] * scale);
                let (low, low_right) =
                    larger(z[2 * i + 1][2 * j] * scale, z[2 * i + 1][2 * j + 1] * scale);
                let (peak, bottom) = larger(top, low);
                floor.max(peak + shift).store_array(&mut self.output[at]);
                if !self.winners.is_empty() {
                    let right = (bottom & low_right) | (!bottom & top_right);
                    self.winners[at] = [right.to_bitmask() as u16, bottom.to_bitmask() as u16];
                }
            }
        }
    }
}

/// The larger value, and where that is the second. The first wins a tie.
#[inline(always)]
fn larger<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> (f32x16<S>, mask32x16<S>) {
    (first.max(second), second.simd_gt(first))
}

/// Gives the gradient of each tile of one group: scale·g at the winners, plus offset + slope·z.
///
/// g is the gradient of the output where the ReLU is open. The other two terms carry the gradient
/// through the batch's mean and variance.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub tiling: Tiling,
    pub scale: &'a [Lanes],
    pub offset: &'a [Lanes],
    pub slope: &'a [Lanes],
    pub output: &'a [Lanes],
    pub gradient: &'a [Lanes],
    pub winners: &'a [Winners],
    pub kept: &'a [Lanes],
}

/// The gradient behind a ReLU, from its output.
#[inline(always)]
pub(super) fn gated<S: Simd>(simd: S, gradient: &Lanes, output: &Lanes) -> f32x16<S> {
    let zero = splat(simd, 0.0);
    load(simd, output)
        .simd_gt(zero)
        .select(load(simd, gradient), zero)
}

#[expect(
    clippy::needless_range_loop,
    reason = "counted loops unroll into registers"
)]
impl Source<'_> {
    #[inline(always)]
    pub fn emit<S: Simd>(&self, simd: S, size: [usize; 2], place: Place, block: usize) -> Tile<S> {
        let tiling = &self.tiling;
        let zero = splat(simd, 0.0);
        let scale = load(simd, &self.scale[block]);
        let mut tile: Tile<S> = [[zero; _]; _];
        if tiling.pool {
            for i in 0..size[0] / 2 {
                for j in 0..size[1] / 2 {
                    let (row, frame) = (place.row / 2 + i, place.frame / 2 + j);
                    let Some(at) = output_at(tiling, place.image, row, frame, block) else {
                        continue;
                    };
                    let gradient = gated(simd, &self.gradient[at], &self.output[at]) * scale;
                    let right = mask32x16::from_bitmask(simd, self.winners[at][0].into());
                    let bottom = mask32x16::from_bitmask(simd, self.winners[at][1].into());
                    let halves = [bottom.select(zero, gradient), bottom.select(gradient, zero)];
                    for half in 0..2 {
                        tile[2 * i + half][2 * j] = right.select(zero, halves[half]);
                        tile[2 * i + half][2 * j + 1] = right.select(halves[half], zero);
                    }
                }
            }
        } else {
            for i in 0..size[0] {
                for j in 0..size[1] {
                    if let Some(at) =
                        output_at(tiling, place.image, place.row + i, place.frame + j, block)
                    {
                        tile[i][j] = gated(simd, &self.gradient[at], &self.output[at]) * scale;
                    }
                }
            }
        }

        if !self.kept.is_empty() {
            let area = size[0] * size[1];
            let kept = &self.kept[(place.tile * tiling.output_blocks() + block) * area..][..area];
            let (offset, slope) = (
                load(simd, &self.offset[block]),
                load(simd, &self.slope[block]),
            );
            for i in 0..size[0] {
                for j in 0..size[1] {
                    if is_computed(tiling, place, i, j) {
                        tile[i][j] += load(simd, &kept[i * size[1] + j]).mul_add(slope, offset);
                    }
                }
            }
        }
        tile
    }
}
