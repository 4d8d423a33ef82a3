//! The arrays of one layer, and the arithmetic of batch normalisation on them.

use std::sync::Arc;

use candle_core::Result;
use parking_lot::Mutex;

use crate::cpu::TransformedWeights;
use crate::host::{modify, values};
use crate::parameter::Parameter;

/// Added to a variance before its root is taken. This and the momentum are PyTorch's.
const EPSILON: f32 = 1e-5;
const MOMENTUM: f32 = 0.1;

pub(crate) struct Unit {
    pub weight: Parameter,
    pub bias: Parameter,
    pub norm: Option<Norm>,
    /// Emptied whenever the weights change.
    pub transformed: Mutex<Option<Arc<TransformedWeights>>>,
}

pub(crate) struct Norm {
    pub gain: Parameter,
    pub mean: Parameter,
    pub variance: Parameter,
}

/// The mean and the biased variance of each channel.
pub(crate) struct Statistics {
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Statistics {
    /// From the sums of z and z².
    pub fn from_sums(sums: &[[f64; 2]], count: usize) -> Self {
        let moments = |[sum, squares]: &[f64; 2]| {
            let mean = sum / count as f64;
            (
                mean as f32,
                (squares / count as f64 - mean * mean).clamp(0.0, f64::MAX) as f32,
            )
        };
        let (mean, variance) = sums.iter().map(moments).unzip();
        Self { mean, variance }
    }

    fn inverse_deviation(&self, channel: usize) -> f32 {
        (self.variance[channel] + EPSILON).sqrt().recip()
    }
}

impl Norm {
    pub fn signs(&self) -> Result<Vec<f32>> {
        Ok(values(&self.gain.tensor)?
            .iter()
            .map(|gain| gain.signum())
            .collect())
    }

    fn running(&self) -> Result<Statistics> {
        Ok(Statistics {
            mean: values(&self.mean.tensor)?.to_vec(),
            variance: values(&self.variance.tensor)?.to_vec(),
        })
    }

    /// Moves the running statistics towards those of a batch of `count` values a channel.
    pub fn track(&self, batch: &Statistics, count: usize) -> Result<()> {
        let unbiased = count as f32 / (count as f32 - 1.0).max(1.0);
        for (running, batch, factor) in [
            (&self.mean, &batch.mean, 1.0),
            (&self.variance, &batch.variance, unbiased),
        ] {
            modify(&running.tensor, |running| {
                running
                    .iter_mut()
                    .zip(batch)
                    .for_each(|(value, new)| *value += MOMENTUM * (factor * new - *value));
            })?;
        }
        Ok(())
    }
}

impl Unit {
    /// From the arrays in the order of `parameters`.
    pub fn new(mut parameters: impl Iterator<Item = Parameter>) -> Option<Self> {
        let (weight, bias) = (parameters.next()?, parameters.next()?);
        let mut norm = || {
            Some(Norm {
                gain: parameters.next()?,
                mean: parameters.next()?,
                variance: parameters.next()?,
            })
        };
        Some(Self {
            weight,
            bias,
            norm: norm(),
            transformed: Mutex::default(),
        })
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        let norm = self
            .norm
            .iter()
            .flat_map(|norm| [&norm.gain, &norm.mean, &norm.variance]);
        [&self.weight, &self.bias].into_iter().chain(norm)
    }

    pub fn outputs(&self) -> usize {
        self.bias.slot.shape[0]
    }

    /// The scale and shift that follow the product, by a batch's statistics or the running ones.
    pub fn affine(&self, batch: Option<&Statistics>) -> Result<(Vec<f32>, Vec<f32>)> {
        let bias = values(&self.bias.tensor)?;
        let Some(norm) = &self.norm else {
            return Ok((vec![1.0; bias.len()], bias.to_vec()));
        };
        let (gain, running) = (values(&norm.gain.tensor)?, norm.running()?);
        let statistics = batch.unwrap_or(&running);
        let fold = |channel: usize| {
            let scale = gain[channel] * statistics.inverse_deviation(channel);
            (scale, bias[channel] - scale * statistics.mean[channel])
        };
        Ok((0..bias.len()).map(fold).unzip())
    }

    /// Adds the gradients of bias and gain, from each channel's sums of g and g·sign(gain)·z.
    ///
    /// Gives scale, offset and slope such that the gradient of z is scale·g + offset + slope·z.
    pub fn affine_backward(
        &self,
        sums: &[[f64; 2]],
        batch: Option<&Statistics>,
        count: usize,
    ) -> Result<[Vec<f32>; 3]> {
        let of_bias: Vec<f32> = sums.iter().map(|sums| sums[0] as f32).collect();
        self.bias.gradient.lock().add(&of_bias);
        let (scale, _) = self.affine(batch)?;
        let (Some(norm), Some(batch)) = (&self.norm, batch) else {
            return Ok([scale, Vec::new(), Vec::new()]);
        };

        let (mut of_gain, mut offset, mut slope) = (Vec::new(), Vec::new(), Vec::new());
        for (channel, sign) in norm.signs()?.into_iter().enumerate() {
            let (mean, inverse) = (batch.mean[channel], batch.inverse_deviation(channel));
            let [plain, weighted] = sums[channel];
            of_gain.push((f64::from(sign) * weighted - f64::from(mean) * plain) as f32 * inverse);
            slope.push(-scale[channel] * of_gain[channel] * inverse / count as f32);
            offset.push(-scale[channel] * of_bias[channel] / count as f32 - slope[channel] * mean);
        }
        norm.gain.gradient.lock().add(&of_gain);
        Ok([scale, offset, slope])
    }
}
