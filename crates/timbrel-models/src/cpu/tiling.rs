//! How a convolution is cut into tiles, and its images into groups for the threads.

use super::LANES;
use super::scheme::MOST;

/// Tiles in a group, at least: each group pays for a weight gradient of its own.
const GROUP_TILES: usize = 96;
const MOST_GROUPS: usize = 16;
/// Weights that the groups' gradients may hold between them.
const GROUPED_WEIGHTS: usize = 1 << 22;

/// The sizes of one convolution block for one batch.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub images: usize,
    pub rows: usize,
    pub frames: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub kernel: [usize; 2],
    pub pool: bool,
    /// The rows and frames to compute. Pooling drops an odd last one, unless statistics need it.
    pub extent: [usize; 2],
    /// The rows and frames of a tile.
    pub tile: [usize; 2],
}

/// The first position of a tile, with its image counted from the group's first.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub tile: usize,
    pub image: usize,
    pub row: usize,
    pub frame: usize,
}

/// Where the positions of a tile lie among the lines of a batch.
///
/// A position outside the image gets an index beyond any slice, so the one check of `get` serves
/// for both padding and bounds.
#[derive(Clone, Copy)]
pub(super) struct Window {
    rows: [usize; MOST],
    frames: [usize; MOST],
}

impl Window {
    /// For images of `[rows, frames]` with `blocks` lines a position. `corner` wraps below zero.
    #[inline(always)]
    pub fn new(
        image: usize,
        corner: [usize; 2],
        [rows, frames]: [usize; 2],
        blocks: usize,
    ) -> Self {
        const OUTSIDE: usize = usize::MAX / 4;
        let mut window = Self {
            rows: [OUTSIDE; MOST],
            frames: [OUTSIDE; MOST],
        };
        unroll!(step < MOST, {
            let (row, frame) = (corner[0].wrapping_add(step), corner[1].wrapping_add(step));
            if row < rows {
                window.rows[step] = (image * rows + row) * frames * blocks;
            }
            if frame < frames {
                window.frames[step] = frame * blocks;
            }
        });
        window
    }

    #[inline(always)]
    pub fn at(&self, i: usize, j: usize, block: usize) -> usize {
        self.rows[i] + block + self.frames[j]
    }
}

impl Tiling {
    /// The positions of the block's output that come from a tile.
    #[inline(always)]
    pub fn output_window(&self, place: Place) -> Window {
        let halve = usize::from(self.pool);
        let corner = [place.row >> halve, place.frame >> halve];
        Window::new(place.image, corner, self.pooled(), self.output_blocks())
    }

    pub fn tiles_down(&self) -> usize {
        self.extent[0].div_ceil(self.tile[0])
    }

    pub fn tiles_across(&self) -> usize {
        self.extent[1].div_ceil(self.tile[1])
    }

    pub fn tiles_per_image(&self) -> usize {
        self.tiles_down() * self.tiles_across()
    }

    #[inline(always)]
    pub fn place(&self, tile: usize) -> Place {
        let band = tile / self.tiles_across();
        Place {
            tile,
            image: band / self.tiles_down(),
            row: band % self.tiles_down() * self.tile[0],
            frame: tile % self.tiles_across() * self.tile[1],
        }
    }

    #[inline(always)]
    pub fn output_blocks(&self) -> usize {
        self.outputs / LANES
    }

    /// The rows and frames of the block's output.
    #[inline(always)]
    pub fn pooled(&self) -> [usize; 2] {
        [
            self.rows >> usize::from(self.pool),
            self.frames >> usize::from(self.pool),
        ]
    }

    pub fn input_values_per_image(&self) -> usize {
        self.rows * self.frames * self.inputs
    }

    pub fn output_lines_per_image(&self) -> usize {
        self.pooled()[0] * self.pooled()[1] * self.output_blocks()
    }

    pub fn tiled_lines_per_image(&self) -> usize {
        self.tiles_per_image() * self.tile[0] * self.tile[1] * self.output_blocks()
    }

    /// Rows of the weight matrix: one for each tap of each input.
    pub fn fan_in(&self) -> usize {
        self.kernel[0] * self.kernel[1] * self.inputs
    }

    pub fn images_per_group(&self) -> usize {
        let groups = (GROUPED_WEIGHTS / (self.fan_in() * self.outputs * 4)).clamp(1, MOST_GROUPS);
        let enough_tiles = GROUP_TILES.div_ceil(self.tiles_per_image());
        self.images.div_ceil(groups).max(enough_tiles)
    }
}
