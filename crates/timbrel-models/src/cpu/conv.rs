//! Convolution, batch normalisation, ReLU and pooling as one candle op.
//!
//! Normalisation and ReLU are monotonic in each channel, so the winner of a pool is known before
//! the batch's statistics are: it is the largest z, or the smallest where the gain is negative.
//! Only the pooled quarter of the values is then read again to normalise it.

use std::sync::{Arc, OnceLock};

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::epilogue::{Sink, Source, Winners, gated};
use super::matrix::Grid;
use super::tiling::Tiling;
use super::winograd::{self, Method, TransformedWeights};
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes, add_to, lanes, lanes_mut, load, patches};
use crate::architecture::Conv;
use crate::host::{stored, values};
use crate::unit::{Statistics, Unit};

/// One application of a convolution block to (input, weight).
pub(crate) struct ConvOp {
    workspace: Workspace,
    unit: Arc<Unit>,
    conv: Conv,
    /// The first block takes (image, channel, row, frame); the others take channels last.
    first: bool,
    training: bool,
    saved: OnceLock<Saved>,
}

/// What the backward pass needs beside the input and the output.
struct Saved {
    winners: Vec<Winners>,
    kept: Buffer,
    /// The pooled sign(gain)·z. Empty without normalisation, like `kept`.
    peaks: Buffer,
    statistics: Option<Statistics>,
}

impl ConvOp {
    pub(crate) fn new(
        workspace: &Workspace,
        unit: &Arc<Unit>,
        conv: Conv,
        first: bool,
        training: bool,
    ) -> Self {
        Self {
            workspace: workspace.clone(),
            unit: unit.clone(),
            conv,
            first,
            training,
            saved: OnceLock::new(),
        }
    }

    fn takes_statistics(&self) -> bool {
        self.training && self.conv.norm
    }

    fn plan(&self, shape: &Shape) -> Result<(Tiling, Option<&'static dyn Method>)> {
        let (images, rows, frames, inputs) = match shape.dims4()? {
            (images, inputs, rows, frames) if self.first => (images, rows, frames, inputs),
            channels_last => channels_last,
        };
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
        Ok((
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
        ))
    }

    fn transformed(
        &self,
        method: &dyn Method,
        tiling: &Tiling,
        weights: &[Lanes],
    ) -> Arc<TransformedWeights> {
        let mut cache = self.unit.transformed.lock();
        cache.take_if(|cached| cached.tile != tiling.tile);
        let transform = || {
            let values = method.transform_weights(&self.workspace, tiling, weights);
            Arc::new(TransformedWeights {
                tile: tiling.tile,
                values,
            })
        };
        cache.get_or_insert_with(transform).clone()
    }

    /// Uᵀ, from the weights with inputs and outputs exchanged in each tap.
    fn transposed(&self, method: &dyn Method, tiling: &Tiling, weights: &[Lanes]) -> Buffer {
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
        let mut target = self.workspace.buffer(weights.len());
        let taps = tiling.kernel[0] * tiling.kernel[1];
        let unused = (tiling.kernel[0] / 2) * tiling.kernel[1] * usize::from(tiling.tile[0] == 1);
        for tap in unused..taps - unused {
            let target = &mut target[tap * swapped.inputs..];
            source.rows(tap * tiling.inputs, tiling.inputs).transpose(
                self.workspace.level,
                grid,
                target,
            );
        }
        method.transform_weights(&self.workspace, &swapped, &target)
    }
}

/// A part for each group. They are all empty if `values` is.
fn parts<T>(values: &[T], length: usize) -> impl Iterator<Item = &[T]> {
    values.chunks(length).chain(std::iter::repeat(&[][..]))
}

fn parts_mut<T>(values: &mut [T], length: usize) -> impl Iterator<Item = &mut [T]> {
    values
        .chunks_mut(length)
        .chain(std::iter::repeat_with(Default::default))
}

/// Adds up pairs of sums, one list from each group, into a pair for each channel.
fn total(groups: &[Vec<[Lanes; 2]>], channels: usize) -> Vec<[f64; 2]> {
    let sum = |channel: usize, which: usize| {
        groups
            .iter()
            .map(|sums| f64::from(sums[channel / LANES][which][channel % LANES]))
            .sum()
    };
    (0..channels)
        .map(|channel| [sum(channel, 0), sum(channel, 1)])
        .collect()
}

impl CustomOp2 for ConvOp {
    fn name(&self) -> &'static str {
        "conv-block"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weights: &CpuStorage,
        weight_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (tiling, method) = self.plan(input_layout.shape())?;
        let (input, weights) = (
            stored(input, input_layout)?,
            lanes(stored(weights, weight_layout)?),
        );
        let transformed = method.map(|method| (method, self.transformed(method, &tiling, weights)));
        let batch_norm = self.unit.norm.as_ref().filter(|_| self.training);

        let lines = tiling.images * tiling.output_lines_per_image();
        let mut output = vec![0.0; lines * LANES];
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
        let mut kept = self
            .workspace
            .buffer(normalised_images * tiling.tiled_lines_per_image());
        let mut peaks = self
            .workspace
            .buffer(normalised_images * tiling.output_lines_per_image());
        let ((scale, shift), floor, target) = match batch_norm {
            Some(norm) => (
                (norm.signs()?, vec![0.0; tiling.outputs]),
                f32::NEG_INFINITY,
                &mut *peaks,
            ),
            None => (self.unit.affine(None)?, 0.0, lanes_mut(&mut output)),
        };

        let group = tiling.images_per_group();
        let group_lines = group * tiling.output_lines_per_image();
        let sinks = target
            .chunks_mut(group_lines)
            .zip(parts_mut(&mut winners, group_lines))
            .zip(parts_mut(&mut kept, group * tiling.tiled_lines_per_image()))
            .map(|((output, winners), kept)| {
                let moments = vec![[[0.0; LANES]; 2]; tiling.output_blocks()];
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
                Some((method, u)) => {
                    method.forward(&self.workspace, lanes(input), &u.values, &mut sink)
                }
                None => patches::forward(&self.workspace, input, weights, &mut sink),
            }
            sink.moments
        };
        let moments: Vec<_> = jobs.into_par_iter().map(convolve).collect();

        let mut statistics = None;
        if let Some(norm) = batch_norm {
            let count = tiling.images * tiling.rows * tiling.frames;
            let batch = statistics.insert(Statistics::from_sums(
                &total(&moments, tiling.outputs),
                count,
            ));
            norm.track(batch, count)?;
            let (scale, shift) = self.unit.affine(Some(batch))?;
            let groups = lanes_mut(&mut output)
                .par_chunks_mut(group_lines)
                .zip(peaks.par_chunks(group_lines));
            groups.for_each(|(output, peaks)| {
                dispatch!(self.workspace.level, simd => activate(simd, peaks, lanes(&scale), lanes(&shift), output));
            });
        }
        self.saved.get_or_init(|| Saved {
            winners,
            kept,
            peaks,
            statistics,
        });
        let [rows, frames] = tiling.pooled();
        Ok((
            CpuStorage::F32(output),
            (tiling.images, rows, frames, tiling.outputs).into(),
        ))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weights: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let (tiling, method) = self.plan(input.shape())?;
        let saved = self.saved.get().expect("the forward pass made this node");
        let gradient = gradient.contiguous()?;
        let guards = [
            values(input)?,
            values(weights)?,
            values(output)?,
            values(&gradient)?,
        ];
        let [input_values, weights, output, gradient] = guards.each_ref().map(|guard| &**guard);
        let (weights, output, gradient) = (lanes(weights), lanes(output), lanes(gradient));
        let level = self.workspace.level;

        let group = tiling.images_per_group();
        let group_lines = group * tiling.output_lines_per_image();
        let groups: Vec<_> = output
            .chunks(group_lines)
            .zip(gradient.chunks(group_lines))
            .zip(parts(&saved.peaks, group_lines))
            .collect();
        let sum = |&((output, gradient), peaks): &((&[Lanes], &[Lanes]), &[Lanes])| dispatch!(level, simd => gradient_sums(simd, output, gradient, peaks, tiling.output_blocks()));
        let sums = total(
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
            .filter(|_| input.track_op())
            .map(|method| self.transposed(method, &tiling, weights));
        let mut upstream = vec![
            0.0;
            if transposed.is_some() {
                input_values.len()
            } else {
                0
            }
        ];
        let group_values = group * tiling.input_values_per_image();
        let jobs: Vec<_> = input_values
            .chunks(group_values)
            .zip(sources)
            .zip(parts_mut(&mut upstream, group_values))
            .collect();
        let differentiate =
            |((input, source), upstream): ((&[f32], Source), &mut [f32])| match method {
                Some(method) => {
                    let upstream = transposed
                        .as_deref()
                        .map(|transposed| (transposed, lanes_mut(upstream)));
                    method.backward(&self.workspace, lanes(input), &source, upstream)
                }
                None => patches::backward(&self.workspace, input, &source),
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
        let upstream =
            transposed.map(|_| Tensor::from_vec(upstream, input.shape(), input.device()));
        Ok((upstream.transpose()?, None))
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
) -> Vec<[Lanes; 2]> {
    let mut sums = vec![[[0.0; LANES]; 2]; blocks];
    for start in (0..output.len()).step_by(blocks) {
        for (at, [plain, weighted]) in (start..).zip(&mut sums) {
            let gradient = gated(simd, &gradient[at], &output[at]);
            add_to(simd, plain, gradient);
            if let Some(peak) = peaks.get(at) {
                add_to(simd, weighted, gradient * load(simd, peak));
            }
        }
    }
    sums
}
