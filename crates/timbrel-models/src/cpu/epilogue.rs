//! What follows a convolution, done on each tile while it is still in registers: the affine map of
//! bias or normalisation, pooling and ReLU; and the same backwards.

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, f32x16, mask32x16};

use super::scheme::{Scheme, Tile};
use super::sums::Sums;
use super::tiling::{Place, Tiling, Window};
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
    pub moments: Sums,
}

#[inline(always)]
fn is_computed(tiling: &Tiling, place: Place, i: usize, j: usize) -> bool {
    place.row + i < tiling.extent[0] && place.frame + j < tiling.extent[1]
}

impl Sink<'_> {
    /// Takes one block of a tile, whose size is the outputs of two schemes.
    #[inline(always)]
    pub fn absorb<S: Simd, Down: Scheme, Across: Scheme>(
        &mut self,
        simd: S,
        z: &Tile<S>,
        (place, window): (Place, &Window),
        block: usize,
    ) {
        let tiling = &self.tiling;
        let area = Down::OUTPUTS * Across::OUTPUTS;
        if !self.kept.is_empty() {
            let kept =
                &mut self.kept[(place.tile * tiling.output_blocks() + block) * area..][..area];
            let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
            unroll!(
                i < Down::OUTPUTS,
                unroll!(j < Across::OUTPUTS, {
                    z[i][j].store_array(&mut kept[i * Across::OUTPUTS + j]);
                    if is_computed(tiling, place, i, j) {
                        sum += z[i][j];
                        squares = z[i][j].mul_add(z[i][j], squares);
                    }
                })
            );
            let [sums, sums_of_squares] = &mut self.moments.recent[block];
            add_to(simd, sums, sum);
            add_to(simd, sums_of_squares, squares);
        }

        let (scale, shift) = (
            load(simd, &self.scale[block]),
            load(simd, &self.shift[block]),
        );
        let floor = splat(simd, self.floor);
        if !tiling.pool {
            unroll!(
                i < Down::OUTPUTS,
                unroll!(j < Across::OUTPUTS, {
                    if let Some(output) = self.output.get_mut(window.at(i, j, block)) {
                        floor.max(z[i][j].mul_add(scale, shift)).store_array(output);
                    }
                })
            );
            return;
        }
        unroll!(i < Down::OUTPUTS / 2, unroll!(j < Across::OUTPUTS / 2, {
            let at = window.at(i, j, block);
            if let Some(output) = self.output.get_mut(at) {
                let (upper, lower) = (&z[2 * i], &z[2 * i + 1]);
                let (top, top_right) = larger(upper[2 * j] * scale, upper[2 * j + 1] * scale);
                let (low, low_right) = larger(lower[2 * j] * scale, lower[2 * j + 1] * scale);
                let (peak, bottom) = larger(top, low);
                floor.max(peak + shift).store_array(output);
                if let Some(winners) = self.winners.get_mut(at) {
                    let right = (bottom & low_right) | (!bottom & top_right);
                    *winners = [right.to_bitmask() as u16, bottom.to_bitmask() as u16];
                }
            }
        }, 0 1), 0 1);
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

impl Source<'_> {
    #[inline(always)]
    pub fn emit<S: Simd, Down: Scheme, Across: Scheme>(
        &self,
        simd: S,
        (place, window): (Place, &Window),
        block: usize,
    ) -> Tile<S> {
        let tiling = &self.tiling;
        let zero = splat(simd, 0.0);
        let scale = load(simd, &self.scale[block]);
        let gradients = &self.gradient[..self.output.len()];
        let mut tile: Tile<S> = [[zero; _]; _];
        if tiling.pool {
            unroll!(i < Down::OUTPUTS / 2, unroll!(j < Across::OUTPUTS / 2, {
                let at = window.at(i, j, block);
                if let Some(output) = self.output.get(at) {
                    let gradient = gated(simd, &gradients[at], output) * scale;
                    let right = mask32x16::from_bitmask(simd, self.winners[at][0].into());
                    let bottom = mask32x16::from_bitmask(simd, self.winners[at][1].into());
                    let halves = [bottom.select(zero, gradient), bottom.select(gradient, zero)];
                    unroll!(half < 2, {
                        tile[2 * i + half][2 * j] = right.select(zero, halves[half]);
                        tile[2 * i + half][2 * j + 1] = right.select(halves[half], zero);
                    }, 0 1);
                }
            }, 0 1), 0 1);
        } else {
            unroll!(
                i < Down::OUTPUTS,
                unroll!(j < Across::OUTPUTS, {
                    let at = window.at(i, j, block);
                    if let Some(output) = self.output.get(at) {
                        tile[i][j] = gated(simd, &gradients[at], output) * scale;
                    }
                })
            );
        }

        if !self.kept.is_empty() {
            let area = Down::OUTPUTS * Across::OUTPUTS;
            let kept = &self.kept[(place.tile * tiling.output_blocks() + block) * area..][..area];
            let (offset, slope) = (
                load(simd, &self.offset[block]),
                load(simd, &self.slope[block]),
            );
            unroll!(
                i < Down::OUTPUTS,
                unroll!(j < Across::OUTPUTS, {
                    if is_computed(tiling, place, i, j) {
                        let z = load(simd, &kept[i * Across::OUTPUTS + j]);
                        tile[i][j] += z.mul_add(slope, offset);
                    }
                })
            );
        }
        tile
    }
}
