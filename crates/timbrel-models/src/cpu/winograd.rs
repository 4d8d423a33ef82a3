//! Convolution by Winograd's method, in all three passes.
//!
//! A run of tiles becomes one matrix for each point, V (tile, input). The weights become U (input,
//! output), and M = V·U is turned back into tiles. The backward pass is the exact adjoint:
//! dU = Vᵀ·dM and dV = dM·Uᵀ share one transform of the gradient. Runs are short enough for V and M
//! to stay in the cache, so neither is ever stored for a whole image.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, dispatch};
use rayon::prelude::*;

use super::epilogue::{Sink, Source};
use super::matrix::Grid;
use super::product::{PARALLEL_WORK, Product};
use super::scheme::{Adjoint, F, Inputs, Outputs, Scheme, Taps, Tile, transform};
use super::tiling::{Tiling, Window};
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes, add_to, load, splat};

/// Values of V and M together that stay in a second-level cache beside the weights.
const CACHED_VALUES: usize = 96 * 1024;
/// Tiles in a run when the weights do not stay in that cache, and each run has to fetch them.
const LONG_RUN: usize = 96;

/// U, kept until the weights or the tile change.
pub(crate) struct TransformedWeights {
    pub(super) tile: [usize; 2],
    pub(super) values: Buffer,
}

/// The passes for one pair of schemes.
pub(super) trait Method: Sync {
    fn tile(&self) -> [usize; 2];

    /// U from weights, or Uᵀ from weights with inputs and outputs exchanged.
    fn transform_weights(
        &self,
        workspace: &Workspace,
        tiling: &Tiling,
        weights: &[Lanes],
    ) -> Buffer;

    /// Adds the weights' gradient from one group's dU.
    fn restore_gradient(&self, level: Level, tiling: &Tiling, du: &[Lanes], gradient: &mut [Lanes]);

    fn forward(&self, workspace: &Workspace, input: &[Lanes], u: &[Lanes], sink: &mut Sink);

    /// Gives one group's dU, and adds to its input's gradient if that is given with Uᵀ.
    fn backward(
        &self,
        workspace: &Workspace,
        input: &[Lanes],
        source: &Source,
        upstream: Option<(&[Lanes], &mut [Lanes])>,
    ) -> Buffer;
}

/// The method with the fewest multiplications for a kernel that the architecture allows.
pub(super) fn method(kernel: [usize; 2], rows: usize, computed_rows: usize) -> &'static dyn Method {
    match kernel {
        [1, 1] => &Winograd::<F<1, 1>, F<1, 1>>(PhantomData),
        [5, 5] => &Winograd::<F<2, 5>, F<2, 5>>(PhantomData),
        // On a single row, all rows of the kernel but the middle one meet only padding.
        _ if kernel[0] == 1 || rows == 1 => &Winograd::<F<1, 1>, F<4, 3>>(PhantomData),
        _ if computed_rows.div_ceil(2) * 4 <= computed_rows.div_ceil(4) * 6 => {
            &Winograd::<F<2, 3>, F<4, 3>>(PhantomData)
        }
        _ => &Winograd::<F<4, 3>, F<4, 3>>(PhantomData),
    }
}

/// A matrix for each point, one after another.
#[derive(Clone, Copy)]
struct Stack {
    grid: Grid,
    stride: usize,
}

impl Stack {
    fn new(grid: Grid) -> Self {
        // An odd stride spreads the points of a tile over the cache's sets.
        Self {
            grid,
            stride: grid.length() | 1,
        }
    }

    fn weights(inputs: usize, outputs: usize) -> Self {
        Self::new(Grid::by_blocks(inputs, outputs))
    }

    fn first_rows(self, rows: usize) -> Self {
        Self {
            grid: Grid { rows, ..self.grid },
            ..self
        }
    }

    fn matrix(self, data: &[Lanes], point: usize) -> super::matrix::Matrix<'_> {
        self.grid.of(&data[point * self.stride..])
    }

    /// Writes a product for each point, on several threads if they are large.
    fn fill<'a>(
        self,
        workspace: &Workspace,
        target: &mut [Lanes],
        depth: usize,
        product: impl Fn(usize) -> Product<'a> + Sync,
    ) {
        let write = |(point, target)| product(point).write(workspace.multiplier, self.grid, target);
        if target.len() * LANES * depth < 4 * PARALLEL_WORK {
            target.chunks_mut(self.stride).enumerate().for_each(write);
        } else {
            target
                .par_chunks_mut(self.stride)
                .enumerate()
                .for_each(write);
        }
    }
}

/// The runs of a group, with the layouts of V and M for each.
fn runs(
    tiling: &Tiling,
    input: &[Lanes],
    points: usize,
) -> (Stack, Stack, impl Iterator<Item = Range<usize>>) {
    let tiles = input.len() * LANES / tiling.input_values_per_image() * tiling.tiles_per_image();
    let longest = if points * tiling.inputs * tiling.outputs > 2 * CACHED_VALUES {
        LONG_RUN
    } else {
        (CACHED_VALUES / (points * (tiling.inputs + tiling.outputs))).clamp(24, 4 * LONG_RUN)
    };
    let length = tiles
        .div_ceil(tiles.div_ceil(longest))
        .next_multiple_of(8)
        .min(tiles);
    (
        Stack::new(Grid::by_rows(length, tiling.inputs)),
        Stack::new(Grid::by_rows(length, tiling.outputs)),
        (0..tiles)
            .step_by(length)
            .map(move |start| start..tiles.min(start + length)),
    )
}

struct Winograd<Down, Across>(PhantomData<fn() -> (Down, Across)>);

impl<Down: Scheme, Across: Scheme> Method for Winograd<Down, Across> {
    fn tile(&self) -> [usize; 2] {
        Self::TILE
    }

    fn transform_weights(
        &self,
        workspace: &Workspace,
        tiling: &Tiling,
        weights: &[Lanes],
    ) -> Buffer {
        let stack = Stack::weights(tiling.inputs, tiling.outputs);
        let mut u = workspace.buffer(Self::POINTS * stack.stride);
        dispatch!(workspace.level, simd => Self::taps_to_points(simd, tiling, weights, stack, &mut u));
        u
    }

    fn restore_gradient(
        &self,
        level: Level,
        tiling: &Tiling,
        du: &[Lanes],
        gradient: &mut [Lanes],
    ) {
        dispatch!(level, simd => Self::points_to_taps(simd, tiling, du, gradient));
    }

    fn forward(&self, workspace: &Workspace, input: &[Lanes], u: &[Lanes], sink: &mut Sink) {
        let (level, tiling) = (workspace.level, sink.tiling);
        let u_stack = Stack::weights(tiling.inputs, tiling.outputs);
        let (v_stack, m_stack, runs) = runs(&tiling, input, Self::POINTS);
        let mut v = workspace.buffer(Self::POINTS * v_stack.stride);
        let mut m = workspace.buffer(Self::POINTS * m_stack.stride);
        for run in runs {
            let (v_stack, m_stack) = (v_stack.first_rows(run.len()), m_stack.first_rows(run.len()));
            Self::gather(level, &tiling, input, run.clone(), v_stack, &mut v);
            m_stack.fill(workspace, &mut m, tiling.inputs, |point| {
                Product::of(v_stack.matrix(&v, point), u_stack.matrix(u, point))
            });
            dispatch!(level, simd => Self::points_to_outputs(simd, &m, m_stack, run, sink));
        }
    }

    fn backward(
        &self,
        workspace: &Workspace,
        input: &[Lanes],
        source: &Source,
        mut upstream: Option<(&[Lanes], &mut [Lanes])>,
    ) -> Buffer {
        let (level, tiling) = (workspace.level, source.tiling);
        let du_stack = Stack::weights(tiling.inputs, tiling.outputs);
        let transposed_stack = Stack::weights(tiling.outputs, tiling.inputs);
        let (v_stack, m_stack, runs) = runs(&tiling, input, Self::POINTS);
        let mut du = workspace.buffer(Self::POINTS * du_stack.stride);
        let mut v = workspace.buffer(Self::POINTS * v_stack.stride);
        let mut dm = workspace.buffer(Self::POINTS * m_stack.stride);
        for run in runs {
            let (v_stack, m_stack) = (v_stack.first_rows(run.len()), m_stack.first_rows(run.len()));
            Self::gather(level, &tiling, input, run.clone(), v_stack, &mut v);
            dispatch!(level, simd => Self::outputs_to_points(simd, source, run.clone(), m_stack, &mut dm));
            du_stack.fill(workspace, &mut du, run.len(), |point| {
                Product::of_transposed(v_stack.matrix(&v, point), m_stack.matrix(&dm, point))
                    .adding(run.start > 0)
            });
            if let Some((transposed, gradient)) = &mut upstream {
                v_stack.fill(workspace, &mut v, tiling.outputs, |point| {
                    Product::of(
                        m_stack.matrix(&dm, point),
                        transposed_stack.matrix(transposed, point),
                    )
                });
                dispatch!(level, simd => Self::points_to_inputs(simd, &tiling, &v, v_stack, run, gradient));
            }
        }
        du
    }
}

impl<Down: Scheme, Across: Scheme> Winograd<Down, Across> {
    const TILE: [usize; 2] = [Down::OUTPUTS, Across::OUTPUTS];
    const POINTS: usize = Down::POINTS * Across::POINTS;

    #[inline(always)]
    fn point_at(stack: Stack, i: usize, j: usize, row: usize, block: usize) -> usize {
        (i * Across::POINTS + j) * stack.stride + stack.grid.at(row, block)
    }

    #[inline(always)]
    fn tap_at(tiling: &Tiling, i: usize, j: usize, input: usize, block: usize) -> usize {
        let tap = (i + (tiling.kernel[0] - Down::TAPS) / 2) * Across::TAPS + j;
        block * tiling.fan_in() + tap * tiling.inputs + input
    }

    #[inline(always)]
    fn input_window(tiling: &Tiling, tile: usize) -> Window {
        let place = tiling.place(tile);
        let corner = [
            place.row.wrapping_sub(Down::TAPS / 2),
            place.frame.wrapping_sub(Across::TAPS / 2),
        ];
        Window::new(
            place.image,
            corner,
            [tiling.rows, tiling.frames],
            tiling.inputs / LANES,
        )
    }

    #[inline(always)]
    fn taps_to_points<S: Simd>(
        simd: S,
        tiling: &Tiling,
        weights: &[Lanes],
        stack: Stack,
        u: &mut [Lanes],
    ) {
        for block in 0..tiling.output_blocks() {
            for input in 0..tiling.inputs {
                transform::<S, Taps<Down>, Taps<Across>>(
                    simd,
                    #[inline(always)]
                    |i, j| load(simd, &weights[Self::tap_at(tiling, i, j, input, block)]),
                    #[inline(always)]
                    |i, j, value| {
                        value.store_array(&mut u[Self::point_at(stack, i, j, input, block)])
                    },
                );
            }
        }
    }

    #[inline(always)]
    fn points_to_taps<S: Simd>(simd: S, tiling: &Tiling, du: &[Lanes], gradient: &mut [Lanes]) {
        let stack = Stack::weights(tiling.inputs, tiling.outputs);
        for block in 0..tiling.output_blocks() {
            for input in 0..tiling.inputs {
                transform::<S, Adjoint<Taps<Down>>, Adjoint<Taps<Across>>>(
                    simd,
                    #[inline(always)]
                    |i, j| load(simd, &du[Self::point_at(stack, i, j, input, block)]),
                    #[inline(always)]
                    |i, j, value| {
                        add_to(
                            simd,
                            &mut gradient[Self::tap_at(tiling, i, j, input, block)],
                            value,
                        )
                    },
                );
            }
        }
    }

    fn gather(
        level: Level,
        tiling: &Tiling,
        input: &[Lanes],
        run: Range<usize>,
        stack: Stack,
        v: &mut [Lanes],
    ) {
        dispatch!(level, simd => Self::inputs_to_points(simd, tiling, input, run, stack, v));
    }

    #[inline(always)]
    fn inputs_to_points<S: Simd>(
        simd: S,
        tiling: &Tiling,
        input: &[Lanes],
        run: Range<usize>,
        stack: Stack,
        v: &mut [Lanes],
    ) {
        for (row, tile) in run.enumerate() {
            let window = Self::input_window(tiling, tile);
            for block in 0..stack.grid.blocks() {
                transform::<S, Inputs<Down>, Inputs<Across>>(
                    simd,
                    #[inline(always)]
                    |i, j| {
                        load(
                            simd,
                            input.get(window.at(i, j, block)).unwrap_or(&[0.0; LANES]),
                        )
                    },
                    #[inline(always)]
                    |i, j, value| {
                        value.store_array(&mut v[Self::point_at(stack, i, j, row, block)])
                    },
                );
            }
        }
    }

    #[inline(always)]
    fn points_to_inputs<S: Simd>(
        simd: S,
        tiling: &Tiling,
        dv: &[Lanes],
        stack: Stack,
        run: Range<usize>,
        gradient: &mut [Lanes],
    ) {
        for (row, tile) in run.enumerate() {
            let window = Self::input_window(tiling, tile);
            for block in 0..stack.grid.blocks() {
                transform::<S, Adjoint<Inputs<Down>>, Adjoint<Inputs<Across>>>(
                    simd,
                    #[inline(always)]
                    |i, j| load(simd, &dv[Self::point_at(stack, i, j, row, block)]),
                    #[inline(always)]
                    |i, j, value| {
                        if let Some(sum) = gradient.get_mut(window.at(i, j, block)) {
                            add_to(simd, sum, value);
                        }
                    },
                );
            }
        }
    }

    #[inline(always)]
    fn points_to_outputs<S: Simd>(
        simd: S,
        m: &[Lanes],
        stack: Stack,
        run: Range<usize>,
        sink: &mut Sink,
    ) {
        for (row, tile) in run.enumerate() {
            let place = sink.tiling.place(tile);
            let window = sink.tiling.output_window(place);
            for block in 0..stack.grid.blocks() {
                let mut z: Tile<S> = [[splat(simd, 0.0); _]; _];
                transform::<S, Adjoint<Outputs<Down>>, Adjoint<Outputs<Across>>>(
                    simd,
                    #[inline(always)]
                    |i, j| load(simd, &m[Self::point_at(stack, i, j, row, block)]),
                    #[inline(always)]
                    |i, j, value| z[i][j] = value,
                );
                sink.absorb::<S, Down, Across>(simd, &z, (place, &window), block);
            }
        }
        sink.moments.settle();
    }

    #[inline(always)]
    fn outputs_to_points<S: Simd>(
        simd: S,
        source: &Source,
        run: Range<usize>,
        stack: Stack,
        dm: &mut [Lanes],
    ) {
        for (row, tile) in run.enumerate() {
            let place = source.tiling.place(tile);
            let window = source.tiling.output_window(place);
            for block in 0..stack.grid.blocks() {
                let gradient = source.emit::<S, Down, Across>(simd, (place, &window), block);
                transform::<S, Outputs<Down>, Outputs<Across>>(
                    simd,
                    #[inline(always)]
                    |i, j| gradient[i][j],
                    #[inline(always)]
                    |i, j, value| {
                        value.store_array(&mut dm[Self::point_at(stack, i, j, row, block)])
                    },
                );
            }
        }
    }
}
