//! Convolution, batch normalisation, ReLU and pooling as one layer.
//!
//! Normalisation and ReLU are monotonic in each channel, so the winner of a pool is known before
//! the batch's statistics are: it is the largest z, or the smallest where the gain is negative.
//! Only the pooled quarter of the values is then read again to normalise it.

use std::sync::Arc;

use candle_core::Result;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::chain::{Flow, Pass, View};
use super::epilogue::{Sink, Source, Winners, gated};
use super::matrix::Grid;
use super::sums::Sums;
use super::tiling::Tiling;
use super::winograd::{self, Method, TransformedWeights};
use super::workspace::{Buffer, Workspace};
use super::{Lanes, add_to, lanes, lanes_mut, load, parts, parts_mut, patches};
use crate::architecture::Conv;
use crate::host::values;
use crate::unit::{Statistics, Unit};

/// Positions that are summed in `f32`.
const STRETCH: usize = 32;

pub(super) struct ConvBlock {
    unit: Arc<Unit>,
    conv: Conv,
    /// The first block takes (image, channel, row, frame); the others take channels last.
    first: bool,
    training: bool,
    saved: Option<Saved>,
}

/// What the backward pass needs beside the input and the output.
struct Saved {
    winners: Vec<Winners>,
    kept: Buffer,
    /// The pooled sign(gain)·z. Empty without normalisation, like `kept`.
    peaks: Buffer,
    statistics: Option<Statistics>,
}

impl ConvBlock {
    pub fn new(unit: Arc<Unit>, conv: Conv, first: bool, training: bool) -> Self {
        Self {
            unit,
            conv,
            first,
            training,
            saved: None,
        }
    }

    fn takes_statistics(&self) -> bool {
        self.training && self.conv.norm
    }

    fn plan(&self, shape: [usize; 4]) -> (Tiling, Option<&'static dyn Method>) {
        let [images, rows, frames, inputs] = shape;
        let Conv {
            channels: outputs,
            kernel,
            pool,
            ..
        } = self.conv;
        let dropped = usize::from(pool && !self.takes_statistics());
        let extent = [rows & !dropped, frames & !dropped];
        let method = (!self.first).then(|| winograd::method(kernel, rows, extent[0]));
        let tile = method.map_or(patches::TILE, Method::tile);
        (
            Tiling {
                images,
                rows,
                frames,
                inputs,
                outputs,
                kernel,
                pool,
                extent,
                tile,
            },
            method,
        )
    }

    fn transformed(
        &self,
        workspace: &Workspace,
        method: &dyn Method,
        tiling: &Tiling,
        weights: &[Lanes],
    ) -> Arc<TransformedWeights> {
        let mut cache = self.unit.transformed.lock();
        cache.take_if(|cached| cached.tile != tiling.tile);
        let transform = || {
            let values = method.transform_weights(workspace, tiling, weights);
            Arc::new(TransformedWeights {
                tile: tiling.tile,
                values,
            })
        };
        cache.get_or_insert_with(transform).clone()
    }

    /// Uᵀ, from the weights with inputs and outputs exchanged in each tap.
    fn transposed(
        workspace: &Workspace,
        method: &dyn Method,
        tiling: &Tiling,
        weights: &[Lanes],
    ) -> Buffer {
        let swapped = Tiling {
            inputs: tiling.outputs,
            outputs: tiling.inputs,
            ..*tiling
        };
        let source = Grid::by_blocks(tiling.fan_in(), tiling.outputs).of(weights);
        let grid = Grid {
            rows: swapped.inputs,
            ..Grid::by_blocks(swapped.fan_in(), swapped.outputs)
        };
        let mut target = workspace.buffer(weights.len());
        let taps = tiling.kernel[0] * tiling.kernel[1];
        let unused = (tiling.kernel[0] / 2) * tiling.kernel[1] * usize::from(tiling.tile[0] == 1);
        for tap in unused..taps - unused {
            let target = &mut target[tap * swapped.inputs..];
            source.rows(tap * tiling.inputs, tiling.inputs).transpose(
                workspace.level,
                grid,
                target,
            );
        }
        method.transform_weights(workspace, &swapped, &target)
    }
}

impl Pass for ConvBlock {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow> {
        let (tiling, method) = self.plan(input.shape);
        let weights = values(&self.unit.weight.tensor)?;
        let (input, weights) = (input.values, lanes(&weights));
        let transformed = method.map(|method| {
            (
                method,
                self.transformed(workspace, method, &tiling, weights),
            )
        });
        let batch_norm = self.unit.norm.as_ref().filter(|_| self.training);

        let lines = tiling.images * tiling.output_lines_per_image();
        let [rows, frames] = tiling.pooled();
        let mut output = Flow::new(workspace, [tiling.images, rows, frames, tiling.outputs]);
        let mut winners = vec![
            [0; 2];
            if self.training && tiling.pool {
                lines
            } else {
                0
            }
        ];
        let normalised_images = if batch_norm.is_some() {
            tiling.images
        } else {
            0
        };
        let mut kept = workspace.buffer(normalised_images * tiling.tiled_lines_per_image());
        let mut peaks = workspace.buffer(normalised_images * tiling.output_lines_per_image());
        let ((scale, shift), floor, target) = match batch_norm {
            Some(norm) => (
                (norm.signs()?, vec![0.0; tiling.outputs]),
                f32::NEG_INFINITY,
                &mut *peaks,
            ),
            None => (self.unit.affine(None)?, 0.0, output.lines_mut()),
        };

        let group = tiling.images_per_group();
        let group_lines = group * tiling.output_lines_per_image();
        let sinks = target
            .chunks_mut(group_lines)
            .zip(parts_mut(&mut winners, group_lines))
            .zip(parts_mut(&mut kept, group * tiling.tiled_lines_per_image()))
            .map(|((output, winners), kept)| {
                let moments = Sums::new(tiling.output_blocks());
                Sink {
                    tiling,
                    scale: lanes(&scale),
                    shift: lanes(&shift),
                    floor,
                    output,
                    winners,
                    kept,
                    moments,
                }
            });
        let jobs: Vec<_> = input
            .chunks(group * tiling.input_values_per_image())
            .zip(sinks)
            .collect();
        let convolve = |(input, mut sink): (&[f32], Sink)| {
            match &transformed {
                Some((method, u)) => method.forward(workspace, lanes(input), &u.values, &mut sink),
                None => patches::forward(workspace, input, weights, &mut sink),
            }
            sink.moments
        };
        let moments: Vec<_> = jobs.into_par_iter().map(convolve).collect();

        let mut statistics = None;
        if let Some(norm) = batch_norm {
            let count = tiling.images * tiling.rows * tiling.frames;
            let batch = statistics.insert(Statistics::from_sums(
                &Sums::total(&moments, tiling.outputs),
                count,
            ));
            norm.track(batch, count)?;
            let (scale, shift) = self.unit.affine(Some(batch))?;
            let groups = output
                .lines_mut()
                .par_chunks_mut(group_lines)
                .zip(peaks.par_chunks(group_lines));
            groups.for_each(|(output, peaks)| {
                dispatch!(workspace.level, simd => activate(simd, peaks, lanes(&scale), lanes(&shift), output));
            });
        }
        self.saved = Some(Saved {
            winners,
            kept,
            peaks,
            statistics,
        });
        Ok(output)
    }

    fn backward(
        &self,
        workspace: &Workspace,
        input: View,
        output: View,
        gradient: &[f32],
        upstream: Option<&mut Flow>,
    ) -> Result<()> {
        let (tiling, method) = self.plan(input.shape);
        let saved = self.saved.as_ref().expect("the forward pass came first");
        let weights = values(&self.unit.weight.tensor)?;
        let (weights, output, gradient) = (lanes(&weights), lanes(output.values), lanes(gradient));
        let level = workspace.level;

        let group = tiling.images_per_group();
        let group_lines = group * tiling.output_lines_per_image();
        let groups: Vec<_> = output
            .chunks(group_lines)
            .zip(gradient.chunks(group_lines))
            .zip(parts(&saved.peaks, group_lines))
            .collect();
        let sum = |&((output, gradient), peaks): &((&[Lanes], &[Lanes]), &[Lanes])| dispatch!(level, simd => gradient_sums(simd, output, gradient, peaks, tiling.output_blocks()));
        let sums = Sums::total(
            &groups.par_iter().map(sum).collect::<Vec<_>>(),
            tiling.outputs,
        );
        let count = tiling.images * tiling.rows * tiling.frames;
        let [scale, offset, slope] =
            self.unit
                .affine_backward(&sums, saved.statistics.as_ref(), count)?;

        let sources = groups
            .iter()
            .zip(parts(&saved.winners, group_lines))
            .zip(parts(&saved.kept, group * tiling.tiled_lines_per_image()))
            .map(|((&((output, gradient), _), winners), kept)| {
                let (scale, offset, slope) = (lanes(&scale), lanes(&offset), lanes(&slope));
                Source {
                    tiling,
                    scale,
                    offset,
                    slope,
                    output,
                    gradient,
                    winners,
                    kept,
                }
            });
        let transposed = method
            .filter(|_| upstream.is_some())
            .map(|method| Self::transposed(workspace, method, &tiling, weights));
        let upstream = upstream.map(Flow::values_mut).unwrap_or_default();
        let group_values = group * tiling.input_values_per_image();
        let jobs: Vec<_> = input
            .values
            .chunks(group_values)
            .zip(sources)
            .zip(parts_mut(upstream, group_values))
            .collect();
        let differentiate =
            |((input, source), upstream): ((&[f32], Source), &mut [f32])| match method {
                Some(method) => {
                    upstream.fill(0.0);
                    let upstream = transposed
                        .as_deref()
                        .map(|transposed| (transposed, lanes_mut(upstream)));
                    method.backward(workspace, lanes(input), &source, upstream)
                }
                None => patches::backward(workspace, input, &source),
            };
        let shares: Vec<Buffer> = jobs.into_par_iter().map(differentiate).collect();

        let mut weight_gradient = self.unit.weight.gradient.lock();
        for share in shares {
            match method {
                Some(method) => method.restore_gradient(
                    level,
                    &tiling,
                    &share,
                    lanes_mut(weight_gradient.sum()),
                ),
                None => weight_gradient.add(share.as_flattened()),
            }
        }
        Ok(())
    }
}

/// relu(abs(scale)·peak + shift): the peaks already carry the sign of the scale.
#[inline(always)]
fn activate<S: Simd>(
    simd: S,
    peaks: &[Lanes],
    scale: &[Lanes],
    shift: &[Lanes],
    output: &mut [Lanes],
) {
    use fearless_simd::{SimdBase, SimdFloat};
    for (peaks, output) in peaks
        .chunks(scale.len())
        .zip(output.chunks_mut(scale.len()))
    {
        for ((peak, output), (scale, shift)) in
            peaks.iter().zip(output).zip(scale.iter().zip(shift))
        {
            let value = load(simd, peak).mul_add(load(simd, scale).abs(), load(simd, shift));
            super::splat(simd, 0.0).max(value).store_array(output);
        }
    }
}

/// The sums of g and of g·peak for each block, where g is the gradient behind the ReLU.
#[inline(always)]
fn gradient_sums<S: Simd>(
    simd: S,
    output: &[Lanes],
    gradient: &[Lanes],
    peaks: &[Lanes],
    blocks: usize,
) -> Sums {
    let mut sums = Sums::new(blocks);
    for stretch in (0..output.len()).step_by(STRETCH * blocks) {
        for start in (stretch..output.len()).step_by(blocks).take(STRETCH) {
            for (at, [plain, weighted]) in (start..).zip(&mut sums.recent) {
                let gradient = gated(simd, &gradient[at], &output[at]);
                add_to(simd, plain, gradient);
                if let Some(peak) = peaks.get(at) {
                    add_to(simd, weighted, gradient * load(simd, peak));
                }
            }
        }
        sums.settle();
    }
    sums
}
