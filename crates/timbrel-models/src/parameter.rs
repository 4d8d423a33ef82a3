//! One array of a network, with its gradient.

use std::array::from_fn;

use candle_core::{Device, Result, Tensor, Var};
use parking_lot::Mutex;

use crate::cpu::{Factors, LANES};

/// What an optimiser does with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Learned, and subject to weight decay.
    Weight,
    /// Learned without decay: a bias or a gain.
    Offset,
    /// A running statistic, which the forward pass keeps.
    Statistic,
}

/// The name and shape of an array in a file, which are PyTorch's: (output, input, row, frame).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    pub role: Role,
}

impl Slot {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn fan_in(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// The shape in memory: (block of outputs, tap and input, lane). Spare lanes stay zero.
    fn blocked_shape(&self) -> (usize, usize, usize) {
        (self.shape[0].div_ceil(LANES), self.fan_in(), LANES)
    }

    pub fn blocked_count(&self) -> usize {
        self.shape[0].next_multiple_of(LANES) * self.fan_in()
    }

    /// For each weight of one output, in the order of a file, its place in the output's block.
    fn places(&self) -> Vec<usize> {
        let (fan_in, inputs) = (self.fan_in(), self.shape.get(1).map_or(1, |&inputs| inputs));
        let taps = fan_in / inputs;
        Vec::from_iter((0..fan_in).map(|index| index % taps * inputs + index / taps))
    }

    /// From the order of a file to that of memory.
    pub fn block(&self, values: impl Iterator<Item = f32>) -> Vec<f32> {
        self.block_from(&Vec::from_iter(values.take(self.count())), |value| value)
    }

    /// The same from values in another form, whose default reads as zero.
    pub fn block_from<T: Copy + Default>(&self, values: &[T], read: impl Fn(T) -> f32) -> Vec<f32> {
        let places = self.places();
        let (fan_in, mut blocked) = (places.len(), vec![0.0; self.blocked_count()]);
        let (mut outputs, spare) = (values.chunks(fan_in), vec![T::default(); fan_in]);
        for block in blocked.as_chunks_mut::<LANES>().0.chunks_mut(fan_in) {
            let outputs: [_; LANES] = from_fn(|_| &outputs.next().unwrap_or(&spare)[..fan_in]);
            for (index, &place) in places.iter().enumerate() {
                block[place] = from_fn(|lane| read(outputs[lane][index]));
            }
        }
        blocked
    }

    pub fn unblock(&self, blocked: &[f32]) -> Vec<f32> {
        self.unblock_to(blocked, |value| value)
    }

    /// From the order of memory to that of a file, and to another form.
    pub fn unblock_to<T>(&self, blocked: &[f32], write: impl Fn(f32) -> T) -> Vec<T> {
        let (places, mut values) = (self.places(), Vec::with_capacity(self.count()));
        for output in 0..self.shape[0] {
            let block = &blocked.as_chunks::<LANES>().0[output / LANES * places.len()..];
            values.extend(
                places
                    .iter()
                    .map(|&place| write(block[place][output % LANES])),
            );
        }
        values
    }
}

/// An array in main memory, whichever device computes with it.
pub(crate) struct Parameter {
    pub slot: Slot,
    pub tensor: Var,
    pub gradient: Mutex<Gradient>,
}

impl Parameter {
    pub fn new(slot: Slot, blocked: Vec<f32>) -> Result<Self> {
        let gradient = Mutex::new(Gradient {
            length: blocked.len(),
            values: Vec::new(),
            stale: true,
            deferred: None,
        });
        let tensor = Var::from_vec(blocked, slot.blocked_shape(), &Device::Cpu)?;
        Ok(Self {
            slot,
            tensor,
            gradient,
        })
    }

    /// The array as it lies in memory, locked for reading while the result lives.
    pub fn values(&self) -> impl std::ops::Deref<Target = [f32]> {
        crate::host::values(&self.tensor).expect("parameters are f32 in main memory")
    }

    /// The array on a device, as (output, tap and input). Gradients flow back if it is `tracked`.
    pub fn on(&self, device: &Device, tracked: bool) -> Result<Tensor> {
        let tensor = if tracked {
            self.tensor.as_tensor().clone()
        } else {
            self.tensor.as_detached_tensor()
        };
        let by_output = tensor.to_device(device)?.transpose(1, 2)?.flatten_to(1)?;
        by_output.narrow(0, 0, self.slot.shape[0])?.contiguous()
    }
}

/// The sum of the gradients since the last update. It is allocated when first needed, and marked
/// stale instead of zeroed, which spares large layers a pass over memory.
pub(crate) struct Gradient {
    length: usize,
    values: Vec<f32>,
    stale: bool,
    /// The only term so far, if it has not been multiplied out.
    deferred: Option<Factors>,
}

impl Gradient {
    /// The buffer, and whether to add to its content instead of overwriting all of it.
    fn target(&mut self) -> (&mut [f32], bool) {
        if self.values.is_empty() {
            self.values = vec![0.0; self.length];
        }
        if let Some(factors) = self.deferred.take() {
            factors.write(&mut self.values, !std::mem::take(&mut self.stale));
        }
        (&mut self.values, !std::mem::take(&mut self.stale))
    }

    /// The buffer, ready to be added to.
    pub fn sum(&mut self) -> &mut [f32] {
        let (values, add) = self.target();
        if !add {
            values.fill(0.0);
        }
        values
    }

    pub fn add(&mut self, terms: &[f32]) {
        self.sum()
            .iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += term);
    }

    pub fn add_product(&mut self, factors: Factors, may_defer: bool) {
        if may_defer && self.stale && self.deferred.is_none() {
            self.deferred = Some(factors);
        } else {
            let (values, add) = self.target();
            factors.write(values, add);
        }
    }

    /// The sum so far, if there is one. The next gradient starts a new sum.
    pub fn take(&mut self) -> Option<Taken<'_>> {
        let fresh = !std::mem::replace(&mut self.stale, true);
        let deferred = self.deferred.take().map(Taken::Product);
        deferred.or(fresh.then_some(Taken::Values(&self.values)))
    }
}

/// A finished gradient, which threads read in consecutive parts.
pub(crate) enum Taken<'a> {
    Values(&'a [f32]),
    Product(Factors),
}

impl Taken<'_> {
    pub fn part_length(&self) -> usize {
        match self {
            Self::Values(_) => 1 << 16,
            Self::Product(factors) => factors.panel_length(),
        }
    }

    /// Gives each stretch of a part's values, with its offset in the part.
    pub fn visit_part(&self, part: usize, mut visit: impl FnMut(usize, &[f32])) {
        match self {
            Self::Values(values) => {
                let rest = &values[part * self.part_length()..];
                visit(0, &rest[..rest.len().min(self.part_length())]);
            }
            Self::Product(factors) => factors.visit_panel(part, visit),
        }
    }
}
