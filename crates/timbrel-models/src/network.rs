//! An architecture with its weights, and the passes through it.

use std::fmt;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use fearless_simd::Level;
use ndarray::{Array2, ArrayD, ArrayView, ArrayViewD, Axis, Dimension};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cpu::{self, Workspace};
use crate::host::{modify, values};
use crate::parameter::{Parameter, Role, Slot};
use crate::unit::Unit;
use crate::{Architecture, Batch, Error, Head, Layer, Loss, portable};

/// Input values that a prediction takes through the layers at once, which bounds its memory.
const VALUES_AT_ONCE: usize = 1 << 22;

/// An architecture with its weights.
///
/// ```
/// use ndarray::Array2;
/// use timbrel_models::{Architecture, Network};
///
/// let network = Network::new(Architecture::shallow(26, 20, 11), 7)?;
/// let probabilities = network.predict(Array2::zeros((5, 26)).view())?;
/// assert_eq!(probabilities.dim(), (5, 11));
/// # Ok::<(), timbrel_models::Error>(())
/// ```
pub struct Network {
    architecture: Architecture,
    /// For each layer, the output layer included.
    units: Vec<Option<Arc<Unit>>>,
    engine: Engine,
}

#[derive(Clone)]
pub(crate) enum Engine {
    Kernels(Workspace),
    Portable(Device),
}

/// A layer as one pass applies it.
pub(crate) struct Stage {
    pub layer: Layer,
    pub unit: Option<Arc<Unit>>,
    /// The first layer takes (image, channel, row, frame), and the others channels last.
    pub first: bool,
    /// The output layer has no ReLU.
    pub last: bool,
    pub training: bool,
}

pub(crate) fn all_finite(values: &[f32]) -> bool {
    values
        .iter()
        .fold(true, |all, value| all & value.is_finite())
}

impl Network {
    /// A network with weights drawn from a seed.
    ///
    /// # Errors
    /// [`Error::Architecture`] if the layers do not fit together.
    pub fn new(architecture: Architecture, seed: u64) -> Result<Self, Error> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let output = format!("{}.weight", architecture.layers.len());
        Self::assemble(architecture, |slot| {
            // He's variance keeps the signal's size through a ReLU. The first logits stay small.
            let bound = (if slot.name == output { 1.0 } else { 6.0 } / slot.fan_in() as f32).sqrt();
            let one = slot.name.ends_with("gain") || slot.name.ends_with("variance");
            Ok(slot.block(std::iter::repeat_with(|| match slot.role {
                Role::Weight => bound * (2.0 * random.random::<f32>() - 1.0),
                _ => f32::from(u8::from(one)),
            })))
        })
    }

    /// A network whose arrays `fill` gives, in their order in memory.
    pub(crate) fn assemble(
        architecture: Architecture,
        mut fill: impl FnMut(&Slot) -> Result<Vec<f32>, Error>,
    ) -> Result<Self, Error> {
        let mut units = Vec::new();
        for slots in architecture.slots(architecture.input)? {
            let parameters = slots
                .into_iter()
                .map(|slot| Ok(Parameter::new(slot.clone(), fill(&slot)?)?));
            let parameters = parameters.collect::<Result<Vec<_>, Error>>()?;
            units.push(Unit::new(parameters.into_iter()).map(Arc::new));
        }
        Ok(Self {
            architecture,
            units,
            engine: Engine::Kernels(Workspace::new(Level::new())),
        })
    }

    /// The same hidden layers under a new output layer, to learn other classes.
    ///
    /// # Errors
    /// [`Error::Architecture`] if there are no outputs, or far too many.
    pub fn with_outputs(mut self, outputs: usize, head: Head, seed: u64) -> Result<Self, Error> {
        let mut fresh = Self::new(
            Architecture {
                outputs,
                head,
                ..self.architecture.clone()
            },
            seed,
        )?;
        self.units.pop();
        self.units.extend(fresh.units.pop());
        Ok(Self {
            architecture: fresh.architecture,
            ..self
        })
    }

    /// The same network, computed on a device. A GPU needs the cargo feature `cuda` or `metal`.
    pub fn on(self, device: Device) -> Self {
        match device {
            Device::Cpu => self.with_engine(Engine::Kernels(Workspace::new(Level::new()))),
            gpu => self.with_engine(Engine::Portable(gpu)),
        }
    }

    pub(crate) fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// The layers.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// Each array by name, in PyTorch's shapes: `0.weight`, `0.bias` and so on.
    pub fn weights(&self) -> impl Iterator<Item = (&str, ArrayD<f32>)> {
        self.parameters()
            .zip(self.snapshot())
            .map(|(Parameter { slot, .. }, blocked)| {
                let array = ArrayD::from_shape_vec(&slot.shape[..], slot.unblock(&blocked));
                (
                    slot.name.as_str(),
                    array.expect("a slot has as many values as its shape"),
                )
            })
    }

    /// The probability of each class for each example: (example, class).
    ///
    /// `inputs` is (example, channel, row, frame), or (example, column) for vectors.
    ///
    /// # Errors
    /// [`Error::Input`] if the shape does not suit the network, or a value is not finite.
    pub fn predict<D: Dimension>(&self, inputs: ArrayView<f32, D>) -> Result<Array2<f32>, Error> {
        self.classify(&self.embed(inputs)?)
    }

    /// What the last hidden layer makes of each example: (example, feature).
    ///
    /// # Errors
    /// As for [`predict`](Self::predict).
    pub fn embed<D: Dimension>(&self, inputs: ArrayView<f32, D>) -> Result<Array2<f32>, Error> {
        let inputs = inputs.into_dyn();
        let shape = self.example_shape(inputs.shape())?;
        let hidden = self.architecture.layers.len();
        let mut embeddings = Vec::new();
        let at_once = (VALUES_AT_ONCE / shape.iter().product::<usize>()).max(1);
        for (index, part) in inputs.axis_chunks_iter(Axis(0), at_once).enumerate() {
            let output = self.through(self.admit(part, index * at_once)?, 0..hidden, usize::MAX)?;
            embeddings.extend_from_slice(&values(&output.to_device(&Device::Cpu)?.contiguous()?)?);
        }
        finite_rows(embeddings, self.embedding_size())
    }

    /// The number of features that [`embed`](Self::embed) gives for an example.
    pub fn embedding_size(&self) -> usize {
        let weights = self
            .parameters()
            .filter(|parameter| parameter.slot.role == Role::Weight);
        weights
            .last()
            .map_or(1, |output_layer| output_layer.slot.fan_in())
    }

    /// A copy whose logits are `slope` times these, plus `offset`.
    pub(crate) fn with_logits_mapped(&self, slope: f32, offset: f32) -> Result<Self, Error> {
        let output_layer = format!("{}.", self.architecture.layers.len());
        let mut arrays = self.snapshot();
        let copy = Self::assemble(self.architecture.clone(), |slot| {
            let array = arrays.next().unwrap_or_default();
            if !slot.name.starts_with(&output_layer) {
                return Ok(array);
            }
            let offset = if slot.role == Role::Weight {
                0.0
            } else {
                offset
            };
            Ok(slot.block(
                slot.unblock(&array)
                    .iter()
                    .map(|value| slope * value + offset),
            ))
        })?;
        Ok(copy.with_engine(self.engine.clone()))
    }

    /// The output layer and the head, on embeddings.
    pub(crate) fn classify(&self, embeddings: &Array2<f32>) -> Result<Array2<f32>, Error> {
        let Architecture {
            outputs,
            head,
            ref layers,
            ..
        } = self.architecture;
        let Some(rows) = embeddings.as_slice().filter(|rows| !rows.is_empty()) else {
            return Ok(Array2::zeros((0, outputs)));
        };
        let input = Tensor::from_slice(rows, embeddings.dim(), &self.device())?;
        let logits = self.through(input, layers.len()..layers.len() + 1, usize::MAX)?;
        let mut scores = finite_rows(logits.flatten_all()?.to_vec1()?, outputs)?;
        for row in scores
            .as_slice_mut()
            .unwrap_or_default()
            .chunks_exact_mut(outputs)
        {
            head.apply(row);
        }
        Ok(scores)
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

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.units
            .iter()
            .flatten()
            .flat_map(|unit| unit.parameters())
    }

    /// The parameters, for a caller that will change them.
    pub(crate) fn parameters_to_change(&mut self) -> impl Iterator<Item = &Parameter> {
        self.units
            .iter()
            .flatten()
            .for_each(|unit| *unit.transformed.lock() = None);
        self.parameters()
    }

    /// A copy of each array as it lies in memory.
    pub(crate) fn snapshot(&self) -> impl Iterator<Item = Vec<f32>> {
        self.parameters().map(|parameter| {
            values(&parameter.tensor)
                .expect("parameters are f32 in main memory")
                .to_vec()
        })
    }

    pub(crate) fn restore(&mut self, snapshot: &[Vec<f32>]) -> Result<(), Error> {
        for (parameter, saved) in self.parameters_to_change().zip(snapshot) {
            modify(&parameter.tensor, |values| values.copy_from_slice(saved))?;
        }
        Ok(())
    }

    fn device(&self) -> Device {
        match &self.engine {
            Engine::Kernels(_) => Device::Cpu,
            Engine::Portable(device) => device.clone(),
        }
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

fn finite_rows(values: Vec<f32>, columns: usize) -> Result<Array2<f32>, Error> {
    if !all_finite(&values) {
        let problem =
            "the inputs are so large that the network overflows; scale them as in training"
                .to_owned();
        return Err(Error::Input { problem });
    }
    Ok(
        Array2::from_shape_vec((values.len() / columns, columns), values)
            .expect("the rows are whole"),
    )
}

impl Clone for Network {
    fn clone(&self) -> Self {
        let mut arrays = self.snapshot();
        let copy = Self::assemble(self.architecture.clone(), |_| {
            Ok(arrays.next().unwrap_or_default())
        });
        copy.expect("the original was assembled from the same parts")
            .with_engine(self.engine.clone())
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Network");
        fields
            .field("architecture", &self.architecture)
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
