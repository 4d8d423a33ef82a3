//! The layers without weights.

use candle_core::Result;

use super::chain::{Flow, Pass, View};
use super::workspace::Workspace;

/// The mean of each channel over all positions, and optionally their maxima after them.
pub(super) struct Summary {
    pub with_max: bool,
}

impl Pass for Summary {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow> {
        let [images, rows, frames, channels] = input.shape;
        let outputs = channels * (1 + usize::from(self.with_max));
        let mut flow = Flow::new(workspace, [images, 1, 1, outputs]);
        let images = input.values.chunks_exact(rows * frames * channels);
        for (image, output) in images.zip(flow.values_mut().chunks_exact_mut(outputs)) {
            let (means, maxima) = output.split_at_mut(channels);
            let mut sums = vec![0.0; channels];
            maxima.fill(f32::NEG_INFINITY);
            for position in image.chunks_exact(channels) {
                for (sum, &value) in sums.iter_mut().zip(position) {
                    *sum += f64::from(value);
                }
                for (max, &value) in maxima.iter_mut().zip(position) {
                    *max = max.max(value);
                }
            }
            for (mean, sum) in means.iter_mut().zip(sums) {
                *mean = (sum / (rows * frames) as f64) as f32;
            }
        }
        Ok(flow)
    }

    fn backward(
        &self,
        _: &Workspace,
        input: View,
        output: View,
        gradient: &[f32],
        upstream: Option<&mut Flow>,
    ) -> Result<()> {
        let Some(upstream) = upstream else {
            return Ok(());
        };
        let ([_, rows, frames, channels], outputs) = (input.shape, output.shape[3]);
        let length = rows * frames * channels;
        let images = input.values.chunks_exact(length);
        let images = images.zip(upstream.values_mut().chunks_exact_mut(length));
        let summaries = output.values.chunks_exact(outputs);
        for ((image, upstream), (output, gradient)) in
            images.zip(summaries.zip(gradient.chunks_exact(outputs)))
        {
            let mut unclaimed = gradient[channels..].to_vec();
            let positions = image.chunks_exact(channels);
            for (position, upstream) in positions.zip(upstream.chunks_exact_mut(channels)) {
                for (share, of_mean) in upstream.iter_mut().zip(gradient) {
                    *share = of_mean / (rows * frames) as f32;
                }
                // The first position that reaches the maximum takes its whole gradient.
                let candidates = position.iter().zip(&output[channels..]).zip(&mut unclaimed);
                for (sum, ((value, max), unclaimed)) in upstream.iter_mut().zip(candidates) {
                    let share = if value == max { *unclaimed } else { 0.0 };
                    *sum += share;
                    *unclaimed -= share;
                }
            }
        }
        Ok(())
    }
}

/// Makes the rows of each frame further channels.
pub(super) struct FoldRows;

/// From (image, outer, inner, channel) to (image, inner, outer, channel).
fn exchange(source: &[f32], [_, outer, inner, channels]: [usize; 4], target: &mut [f32]) {
    for (at, target) in target.chunks_exact_mut(channels).enumerate() {
        let (image, i, j) = (at / (outer * inner), at % outer, at / outer % inner);
        target.copy_from_slice(&source[((image * outer + i) * inner + j) * channels..][..channels]);
    }
}

impl Pass for FoldRows {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow> {
        let [images, rows, frames, channels] = input.shape;
        let mut flow = Flow::new(workspace, [images, 1, frames, rows * channels]);
        exchange(input.values, input.shape, flow.values_mut());
        Ok(flow)
    }

    fn backward(
        &self,
        _: &Workspace,
        input: View,
        _: View,
        gradient: &[f32],
        upstream: Option<&mut Flow>,
    ) -> Result<()> {
        let [images, rows, frames, channels] = input.shape;
        if let Some(upstream) = upstream {
            exchange(
                gradient,
                [images, frames, rows, channels],
                upstream.values_mut(),
            );
        }
        Ok(())
    }
}
