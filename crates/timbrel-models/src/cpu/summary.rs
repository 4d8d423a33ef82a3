//! The mean, and optionally the maximum, of each channel over all positions, as one candle op.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};

use crate::host::{stored, values};

/// Takes (image, position, channel), and gives the means followed by the maxima.
pub(crate) struct SummaryOp {
    pub(crate) with_max: bool,
}

impl SummaryOp {
    fn outputs(&self, channels: usize) -> usize {
        channels * (1 + usize::from(self.with_max))
    }
}

impl CustomOp1 for SummaryOp {
    fn name(&self) -> &'static str {
        "summary"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (images, positions, channels) = layout.shape().dims3()?;
        let outputs = self.outputs(channels);
        let mut output = vec![0.0; images * outputs];
        let inputs = stored(input, layout)?.chunks_exact(positions * channels);
        for (image, output) in inputs.zip(output.chunks_exact_mut(outputs)) {
            let (means, maxima) = output.split_at_mut(channels);
            maxima.fill(f32::NEG_INFINITY);
            for position in image.chunks_exact(channels) {
                means
                    .iter_mut()
                    .zip(position)
                    .for_each(|(sum, value)| *sum += value);
                maxima
                    .iter_mut()
                    .zip(position)
                    .for_each(|(max, &value)| *max = max.max(value));
            }
            means.iter_mut().for_each(|sum| *sum /= positions as f32);
        }
        Ok((CpuStorage::F32(output), (images, outputs).into()))
    }

    fn bwd(&self, input: &Tensor, output: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let (_, positions, channels) = input.dims3()?;
        let outputs = self.outputs(channels);
        let mut upstream = Vec::with_capacity(input.elem_count());
        let mut gradient = gradient.flatten_all()?.to_vec1::<f32>()?;
        let (input_values, output) = (values(input)?, values(output)?);
        let images = input_values
            .chunks_exact(positions * channels)
            .zip(output.chunks_exact(outputs));
        for ((image, output), gradient) in images.zip(gradient.chunks_exact_mut(outputs)) {
            let (of_means, unclaimed) = gradient.split_at_mut(channels);
            for position in image.chunks_exact(channels) {
                let start = upstream.len();
                upstream.extend(of_means.iter().map(|gradient| gradient / positions as f32));
                let candidates = position
                    .iter()
                    .zip(&output[channels..])
                    .zip(&mut *unclaimed);
                // The first position that reaches the maximum takes its whole gradient.
                for (sum, ((value, max), unclaimed)) in upstream[start..].iter_mut().zip(candidates)
                {
                    let share = if value == max { *unclaimed } else { 0.0 };
                    *sum += share;
                    *unclaimed -= share;
                }
            }
        }
        Tensor::from_vec(upstream, input.shape(), input.device()).map(Some)
    }
}
