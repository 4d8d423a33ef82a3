//! An architecture with its weights.

mod passes;

use std::fmt;
use std::sync::Arc;

use candle_core::Device;
use ndarray::ArrayD;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cpu::Workspace;
use crate::host::modify;
use crate::parameter::{Parameter, Role, Slot};
use crate::unit::Unit;
use crate::{Architecture, Error, Head, Layer};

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
            engine: Engine::Kernels(Workspace::new()),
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
    #[must_use]
    pub fn on(self, device: Device) -> Self {
        match device {
            Device::Cpu => self.with_engine(Engine::Kernels(Workspace::new())),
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
        self.parameters()
            .map(|parameter| parameter.values().to_vec())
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
