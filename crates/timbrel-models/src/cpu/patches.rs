//! The first convolution of a network, whose few input channels come as planes.
//!
//! For a strip of two rows, the patch matrix has a row for each tap of each channel, and that row
//! is just a shifted piece of the plane. The input needs no gradient.

use fearless_simd::{Simd, SimdBase, dispatch};

use super::epilogue::{Sink, Source};
use super::matrix::Grid;
use super::product::Product;
use super::scheme::{F, Scheme, Tile};
use super::tiling::{Place, Tiling};
use super::workspace::{Buffer, Workspace};
use super::{Lanes, load, splat};

/// Only the tile sizes of these schemes are used.
type Down = F<2, 1>;
type Across = F<4, 1>;

pub(super) const TILE: [usize; 2] = [Down::OUTPUTS, Across::OUTPUTS];
const STRIP_TILES: usize = 32;

/// A run of tiles in one band, with its patch matrix and its convolution.
struct Strip {
    first: Place,
    tiles: usize,
    patches: Grid,
    values: Grid,
}

impl Strip {
    fn new(tiling: &Tiling, first: usize, tiles: usize) -> Self {
        let positions = tiles * TILE[0] * TILE[1];
        Self {
            first: tiling.place(first),
            tiles,
            patches: Grid::by_rows(tiling.fan_in(), positions),
            values: Grid::by_rows(positions, tiling.outputs),
        }
    }

    fn all(tiling: &Tiling, input: &[f32]) -> impl Iterator<Item = Self> {
        let across = tiling.tiles_across();
        let bands = input.len() / tiling.input_values_per_image() * tiling.tiles_down();
        (0..bands).flat_map(move |band| {
            let starts = (0..across).step_by(STRIP_TILES);
            starts.map(move |start| {
                Self::new(
                    tiling,
                    band * across + start,
                    STRIP_TILES.min(across - start),
                )
            })
        })
    }

    fn buffers(workspace: &Workspace, tiling: &Tiling) -> (Buffer, Buffer) {
        let longest = Self::new(tiling, 0, STRIP_TILES);
        (
            workspace.buffer(longest.patches.length()),
            workspace.buffer(longest.values.length()),
        )
    }

    fn gather(&self, tiling: &Tiling, input: &[f32], patches: &mut [Lanes]) {
        let Tiling {
            rows,
            frames,
            inputs,
            kernel,
            ..
        } = *tiling;
        let span = self.tiles * TILE[1];
        let mut patch_row = 0;
        for (i, j) in (0..kernel[0]).flat_map(|i| (0..kernel[1]).map(move |j| (i, j))) {
            let before = (kernel[1] / 2).saturating_sub(self.first.frame + j);
            let start = (self.first.frame + j)
                .saturating_sub(kernel[1] / 2)
                .min(frames);
            let length = (span - before).min(frames - start);
            for plane in self.first.image * inputs..(self.first.image + 1) * inputs {
                let lines = self
                    .patches
                    .row_mut(patches, patch_row)
                    .chunks_exact_mut(span);
                for (row, line) in (self.first.row + i..).zip(lines) {
                    let row = row.wrapping_sub(kernel[0] / 2);
                    if row >= rows || length < span {
                        line.fill(0.0);
                    }
                    if row < rows {
                        let source = &input[(plane * rows + row) * frames + start..][..length];
                        line[before..][..length].copy_from_slice(source);
                    }
                }
                patch_row += 1;
            }
        }
    }

    #[inline(always)]
    fn place(&self, tile: usize) -> Place {
        Place {
            tile: self.first.tile + tile,
            frame: self.first.frame + tile * TILE[1],
            ..self.first
        }
    }

    #[inline(always)]
    fn at(&self, tile: usize, i: usize, j: usize, block: usize) -> usize {
        self.values.at((i * self.tiles + tile) * TILE[1] + j, block)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, values: &[Lanes], sink: &mut Sink) {
        for tile in 0..self.tiles {
            let place = self.place(tile);
            let window = sink.tiling.output_window(place);
            for block in 0..self.values.blocks() {
                let mut z: Tile<S> = [[splat(simd, 0.0); _]; _];
                unroll!(
                    i < TILE[0],
                    unroll!(j < TILE[1], {
                        z[i][j] = load(simd, &values[self.at(tile, i, j, block)]);
                    })
                );
                sink.absorb::<S, Down, Across>(simd, &z, (place, &window), block);
            }
        }
        sink.moments.settle();
    }

    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, source: &Source, values: &mut [Lanes]) {
        for tile in 0..self.tiles {
            let place = self.place(tile);
            let window = source.tiling.output_window(place);
            for block in 0..self.values.blocks() {
                let gradient = source.emit::<S, Down, Across>(simd, (place, &window), block);
                unroll!(
                    i < TILE[0],
                    unroll!(j < TILE[1], {
                        gradient[i][j].store_array(&mut values[self.at(tile, i, j, block)]);
                    })
                );
            }
        }
    }
}

pub(super) fn forward(workspace: &Workspace, input: &[f32], weights: &[Lanes], sink: &mut Sink) {
    let tiling = sink.tiling;
    let weights = Grid::by_blocks(tiling.fan_in(), tiling.outputs).of(weights);
    let (mut patches, mut values) = Strip::buffers(workspace, &tiling);
    for strip in Strip::all(&tiling, input) {
        strip.gather(&tiling, input, &mut patches);
        Product::of_transposed(strip.patches.of(&patches), weights).write(
            workspace.multiplier,
            strip.values,
            &mut values,
        );
        dispatch!(workspace.level, simd => strip.finish(simd, &values, sink));
    }
}

/// One group's share of the weights' gradient.
pub(super) fn backward(workspace: &Workspace, input: &[f32], source: &Source) -> Buffer {
    let tiling = source.tiling;
    let grid = Grid::by_blocks(tiling.fan_in(), tiling.outputs);
    let mut gradient = workspace.zeros(grid.length());
    let (mut patches, mut values) = Strip::buffers(workspace, &tiling);
    for strip in Strip::all(&tiling, input) {
        strip.gather(&tiling, input, &mut patches);
        dispatch!(workspace.level, simd => strip.spread(simd, source, &mut values));
        let product = Product::of(strip.patches.of(&patches), strip.values.of(&values));
        product
            .adding(true)
            .write(workspace.multiplier, grid, &mut gradient);
    }
    gradient
}
