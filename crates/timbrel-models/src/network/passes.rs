//! The passes through a network: predicting, embedding and taking gradients.

use candle_core::Tensor;
use ndarray::{Array2, ArrayView, ArrayViewD, Axis, Dimension};
use rayon::prelude::*;

use super::{Engine, Network, Stage, all_finite};
use crate::host::values;
use crate::parameter::Slot;
use crate::{Batch, Error, Layer, Loss, cpu, portable};

/// Input values that go through the layers at once. Few stay in a thread's cache, but large
/// weights, and any on a GPU, are worth fetching only for many.
const FEWEST_VALUES: usize = 1 << 17;
const MOST_VALUES: usize = 1 << 22;
/// Vectors at once, at least: a dense layer fetches all its weights each time.
const VECTORS_AT_ONCE: usize = 64;

impl Network {
    /// The probability of each class for each example: (example, class).
    ///
    /// `inputs` is (example, channel, row, frame), or (example, column) for vectors.
    ///
    /// # Errors
    /// [`Error::Input`] if the shape does not suit the network, or a value is not finite.
    pub fn predict<D: Dimension>(&self, inputs: ArrayView<f32, D>) -> Result<Array2<f32>, Error> {
        let scores = self.in_parts(inputs.into_dyn(), |part| self.scores(part, 0))?;
        Ok(rows_of(scores, self.architecture.outputs))
    }

    /// What the last hidden layer makes of each example: (example, feature).
    ///
    /// # Errors
    /// As for [`predict`](Self::predict).
    pub fn embed<D: Dimension>(&self, inputs: ArrayView<f32, D>) -> Result<Array2<f32>, Error> {
        let hidden = 0..self.architecture.layers.len();
        let embeddings =
            self.in_parts(inputs.into_dyn(), |part| self.infer(part, hidden.clone()))?;
        Ok(rows_of(embeddings, self.embedding_size()))
    }

    /// Admits the examples in parts, and joins what `job` makes of each.
    fn in_parts(
        &self,
        inputs: ArrayViewD<f32>,
        job: impl Fn(Tensor) -> Result<Vec<f32>, Error> + Sync,
    ) -> Result<Vec<f32>, Error> {
        let size: usize = self.example_shape(inputs.shape())?.iter().product();
        let (examples, on_cpu) = (
            inputs.len_of(Axis(0)),
            matches!(self.engine, Engine::Kernels(_)),
        );
        let fewest = match self.architecture.layers.first() {
            Some(Layer::Conv(_)) => 1,
            _ => VECTORS_AT_ONCE,
        };
        let weights: usize = self.parameters().map(|array| array.slot.count()).sum();
        let values = if on_cpu { weights / 4 } else { MOST_VALUES };
        let most = fewest.max(values.clamp(FEWEST_VALUES, MOST_VALUES) / size);
        let length = examples.div_ceil(examples.div_ceil(most).max(1)).max(1);
        let parts: Vec<_> = inputs.axis_chunks_iter(Axis(0), length).collect();
        let results: Vec<_> = (parts.into_par_iter().enumerate())
            .with_min_len(if on_cpu { 1 } else { usize::MAX })
            .map(|(index, part)| job(self.admit(part, index * length)?))
            .collect();
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn infer(&self, input: Tensor, layers: std::ops::Range<usize>) -> Result<Vec<f32>, Error> {
        let output = self
            .through(input, layers, usize::MAX)?
            .flatten_all()?
            .to_vec1()?;
        if !all_finite(&output) {
            let problem =
                "the inputs are so large that the network overflows; scale them as in training";
            return Err(Error::Input {
                problem: problem.to_owned(),
            });
        }
        Ok(output)
    }

    /// The probabilities, from the input of layer `first`.
    fn scores(&self, input: Tensor, first: usize) -> Result<Vec<f32>, Error> {
        let mut scores = self.infer(input, first..self.units.len())?;
        for row in scores.chunks_exact_mut(self.architecture.outputs) {
            self.architecture.head.apply(row);
        }
        Ok(scores)
    }

    /// The output layer and the head, on embeddings.
    pub(crate) fn classify(&self, embeddings: &Array2<f32>) -> Result<Array2<f32>, Error> {
        let (outputs, hidden) = (self.architecture.outputs, self.architecture.layers.len());
        let Some(rows) = embeddings.as_slice().filter(|rows| !rows.is_empty()) else {
            return Ok(Array2::zeros((0, outputs)));
        };
        let input = Tensor::from_slice(rows, embeddings.dim(), &self.device())?;
        Ok(rows_of(self.scores(input, hidden)?, outputs))
    }

    /// Adds the gradients of a batch's loss, divided by `share`, for all but `frozen` layers.
    pub(crate) fn backward(
        &mut self,
        batch: &Batch,
        loss: Loss,
        class_weights: &[f32],
        share: f32,
        frozen: usize,
    ) -> Result<f32, Error> {
        batch.check_labels(self.architecture.outputs)?;
        let logits = self.through(
            self.admit(batch.inputs.view(), 0)?,
            0..self.units.len(),
            frozen,
        )?;
        let loss = loss.of(self.architecture.head, &logits, batch, class_weights, share)?;
        let gradients = loss.backward()?;
        for parameter in self.parameters() {
            if let Some(gradient) = gradients.get(&parameter.tensor) {
                parameter
                    .gradient
                    .lock()
                    .add(&values(&gradient.contiguous()?)?);
            }
        }
        Ok(loss.to_scalar()?)
    }

    /// The shape of each example in a batch, if the weights suit it.
    fn example_shape(&self, batch: &[usize]) -> Result<[usize; 3], Error> {
        let own = self.architecture.input;
        let suits = |shape: [usize; 3]| {
            let same = |slots: Vec<Vec<Slot>>| {
                slots
                    .iter()
                    .flatten()
                    .eq(self.parameters().map(|parameter| &parameter.slot))
            };
            shape == own
                || (shape[..2] == own[..2] && self.architecture.slots(shape).is_ok_and(same))
        };
        match *batch {
            [_, columns] if columns == own.iter().product::<usize>() => Ok(own),
            [_, channels, rows, frames] if suits([channels, rows, frames]) => {
                Ok([channels, rows, frames])
            }
            _ => Err(Error::Input {
                problem: format!(
                    "the inputs have the shape {batch:?}; give (examples, {}, {}, {})",
                    own[0], own[1], own[2]
                ),
            }),
        }
    }

    /// Checks and scales examples, the first of which has the number `first`.
    fn admit(&self, inputs: ArrayViewD<f32>, first: usize) -> Result<Tensor, Error> {
        let shape = self.example_shape(inputs.shape())?;
        let ordered = inputs.as_standard_layout();
        let values = ordered.as_slice().unwrap_or_default();
        if !all_finite(values) {
            let at = values
                .iter()
                .position(|value| !value.is_finite())
                .unwrap_or(0);
            let example = first + at / shape.iter().product::<usize>();
            return Err(Error::Input {
                problem: format!(
                    "example {example} holds {}; all inputs must be finite",
                    values[at]
                ),
            });
        }
        let (scaled, channels) = self.architecture.scaling.apply(values, shape);
        Ok(Tensor::from_vec(
            scaled,
            (inputs.len_of(Axis(0)), channels, shape[1], shape[2]),
            &self.device(),
        )?)
    }

    /// Runs some layers. Those from `first_trained` on are trained.
    fn through(
        &self,
        input: Tensor,
        layers: std::ops::Range<usize>,
        first_trained: usize,
    ) -> candle_core::Result<Tensor> {
        let all = self.architecture.all_layers().zip(&self.units).enumerate();
        let wanted = all.take(layers.end).skip(layers.start);
        let mut stages = wanted.map(|(index, (layer, unit))| Stage {
            layer,
            unit: unit.clone(),
            first: index == 0,
            last: index == self.architecture.layers.len(),
            training: index >= first_trained,
        });
        match &self.engine {
            Engine::Kernels(workspace) => cpu::run(workspace, stages.collect(), &input),
            Engine::Portable(_) => {
                stages.try_fold(input, |flow, stage| portable::apply(&stage, &flow))
            }
        }
    }
}

fn rows_of(values: Vec<f32>, columns: usize) -> Array2<f32> {
    Array2::from_shape_vec((values.len() / columns, columns), values).expect("the rows are whole")
}
