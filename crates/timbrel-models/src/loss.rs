//! Heads and losses. Logits are few, so these run on the CPU whichever device made them.

use candle_core::{CpuStorage, CustomOp1, Layout, Shape, Tensor};
use serde::{Deserialize, Serialize};

use crate::host::stored;
use crate::{Batch, Head};

/// What training minimises.
///
/// A class's weight multiplies the cost of its positive labels. Under a softmax head, the classes
/// that are unknown for an example are left out of its softmax.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// Binary under a sigmoid head, as a mean over the known labels. Categorical under a softmax
    /// head, as a mean over the examples.
    #[default]
    CrossEntropy,
    /// The thesis's "Hamming loss", read as the mean of abs(probability − target).
    Hamming,
}

/// log(1 + eˣ), without the overflow of the plain formula.
fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

impl Head {
    /// Turns one example's logits into probabilities. For a softmax, gives the logarithm of the
    /// normaliser.
    pub(crate) fn apply(self, row: &mut [f32]) -> f32 {
        match self {
            Self::Sigmoid => {
                row.iter_mut()
                    .for_each(|value| *value = (1.0 + (-*value).exp()).recip());
                0.0
            }
            Self::Softmax => {
                let peak = row.iter().copied().fold(f32::MIN, f32::max);
                row.iter_mut()
                    .for_each(|value| *value = (*value - peak).exp());
                let sum = row.iter().sum::<f32>().max(f32::MIN_POSITIVE);
                row.iter_mut().for_each(|value| *value /= sum);
                peak + sum.ln()
            }
        }
    }
}

impl Loss {
    /// The loss of a batch as a node of the graph, divided by `share`.
    pub(crate) fn of(
        self,
        head: Head,
        logits: &Tensor,
        batch: &Batch,
        class_weights: &[f32],
        share: f32,
    ) -> candle_core::Result<Tensor> {
        let logits = logits.to_device(&candle_core::Device::Cpu)?.contiguous()?;
        let (value, gradient) = self.evaluate(
            head,
            &crate::host::values(&logits)?,
            batch,
            class_weights,
            share,
        );
        logits.apply_op1(Evaluated { value, gradient })
    }

    fn evaluate(
        self,
        head: Head,
        logits: &[f32],
        batch: &Batch,
        class_weights: &[f32],
        share: f32,
    ) -> (f32, Vec<f32>) {
        let classes = batch.targets.ncols();
        let (targets, known) = (
            batch.targets.as_standard_layout(),
            batch.known.as_standard_layout(),
        );
        let (targets, known) = (
            targets.as_slice().unwrap_or_default(),
            known.as_slice().unwrap_or_default(),
        );
        let mut gradient: Vec<f32> = logits
            .iter()
            .zip(known)
            .map(|(&logit, &known)| if known { logit } else { f32::NEG_INFINITY })
            .collect();
        let (mut sum, mut count) = (0.0_f64, 0_usize);
        let mut slopes = vec![0.0; classes];
        for (example, row) in gradient.chunks_exact_mut(classes).enumerate() {
            let normaliser = head.apply(row);
            let cells = (0..classes)
                .map(|class| (class, example * classes + class))
                .filter(|&(_, cell)| known[cell]);
            slopes.fill(0.0);
            let mut known_cells = 0;
            // Under a softmax the gradient is slope − probability·(sum of the slopes).
            for (class, cell) in cells {
                let (logit, target, probability) = (logits[cell], targets[cell], row[class]);
                let positive = target * class_weights.get(class).unwrap_or(&1.0);
                let (cost, slope) = match (self, head) {
                    (Self::CrossEntropy, Head::Sigmoid) => (
                        positive * softplus(-logit) + (1.0 - target) * softplus(logit),
                        positive * (probability - 1.0) + (1.0 - target) * probability,
                    ),
                    (Self::CrossEntropy, Head::Softmax) => {
                        (positive * (normaliser - logit), -positive)
                    }
                    (Self::Hamming, _) => {
                        let weighted = (positive + 1.0 - target) * (probability - target).signum();
                        let of_head = if head == Head::Sigmoid {
                            1.0 - probability
                        } else {
                            1.0
                        };
                        (
                            weighted * (probability - target),
                            weighted * probability * of_head,
                        )
                    }
                };
                sum += f64::from(cost);
                slopes[class] = slope;
                known_cells += 1;
            }
            let shared = if head == Head::Softmax {
                slopes.iter().sum()
            } else {
                0.0
            };
            row.iter_mut()
                .zip(&slopes)
                .for_each(|(value, slope)| *value = slope - *value * shared);
            count += if (self, head) == (Self::CrossEntropy, Head::Softmax) {
                known_cells.min(1)
            } else {
                known_cells
            };
        }
        let scale = (count.max(1) as f32 * share).recip();
        // A gradient this small changes nothing, and would become slow subnormal numbers upstream.
        gradient.iter_mut().for_each(|value| {
            *value = if value.abs() < 1e-20 {
                0.0
            } else {
                *value * scale
            }
        });
        (sum as f32 * scale, gradient)
    }
}

/// A scalar function of the logits whose value and gradient are already known.
struct Evaluated {
    value: f32,
    gradient: Vec<f32>,
}

impl CustomOp1 for Evaluated {
    fn name(&self) -> &'static str {
        "loss"
    }

    fn cpu_fwd(
        &self,
        logits: &CpuStorage,
        layout: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        // Masks and saturation can hide a logit that has diverged.
        let diverged = !crate::network::all_finite(stored(logits, layout)?);
        Ok((
            CpuStorage::F32(vec![if diverged { f32::NAN } else { self.value }]),
            ().into(),
        ))
    }

    fn bwd(
        &self,
        logits: &Tensor,
        _: &Tensor,
        of_loss: &Tensor,
    ) -> candle_core::Result<Option<Tensor>> {
        let factor = of_loss.to_scalar::<f32>()?;
        let gradient: Vec<f32> = self
            .gradient
            .iter()
            .map(|gradient| gradient * factor)
            .collect();
        Tensor::from_vec(gradient, logits.shape(), logits.device()).map(Some)
    }
}
