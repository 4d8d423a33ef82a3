//! Tests that look inside a network.

mod architectures;
mod candle;
mod files;
mod gradients;
mod pytorch;
mod training;

use ndarray::{Array, Array2, ArrayD};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::parameter::Role;
use crate::{Architecture, Batch, Loss, Network};

/// A network with nothing at its initial value, and gains of both signs.
fn scrambled(architecture: &Architecture, seed: u64) -> Network {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let fill = |slot: &crate::parameter::Slot| {
        Ok(slot.block(std::iter::repeat_with(|| match slot.role {
            Role::Weight => random.random_range(-2.0..2.0) / (slot.fan_in() as f32).sqrt(),
            Role::Offset => random.random_range(-0.5..1.0),
            Role::Statistic => random.random_range(0.5..1.0),
        })))
    };
    Network::assemble(architecture.clone(), fill).unwrap()
}

fn random_batch(architecture: &Architecture, examples: usize, seed: u64) -> Batch {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let [channels, rows, frames] = architecture.input;
    let inputs = Array::from_shape_simple_fn((examples, channels, rows, frames), || {
        random.random_range(-1.0..1.0)
    });
    let labels = (examples, architecture.outputs);
    let targets = Array2::from_shape_simple_fn(labels, || f32::from(random.random_bool(0.5)));
    Batch::new(inputs, targets).with_known(Array2::from_shape_simple_fn(labels, || {
        random.random_bool(0.9)
    }))
}

/// The loss, and the gradient of each learned array by name, in the shapes of a file.
fn gradients(
    network: &mut Network,
    batch: &Batch,
    loss: Loss,
    class_weights: &[f32],
) -> (f32, Vec<(String, ArrayD<f32>)>) {
    let value = network
        .backward(batch, loss, class_weights, 1.0, 0)
        .unwrap();
    let named = network.parameters().filter_map(|parameter| {
        let mut gradient = parameter.gradient.lock();
        let gradient = gradient.take()?;
        let mut blocked = vec![f32::NAN; parameter.slot.blocked_count()];
        for (part, target) in blocked.chunks_mut(gradient.part_length()).enumerate() {
            gradient.visit_part(part, |at, values| {
                target[at..][..values.len()].copy_from_slice(values)
            });
        }
        let values = parameter.slot.unblock(&blocked);
        Some((
            parameter.slot.name.clone(),
            ArrayD::from_shape_vec(&parameter.slot.shape[..], values).unwrap(),
        ))
    });
    (value, named.collect())
}

fn relative_error<'a>(
    ours: impl IntoIterator<Item = &'a f32>,
    reference: impl IntoIterator<Item = &'a f32>,
) -> f64 {
    let (mut error, mut size) = (0.0, 1e-18);
    for (&ours, &reference) in ours.into_iter().zip(reference) {
        error += f64::from(ours - reference).powi(2);
        size += f64::from(reference).powi(2);
    }
    (error / size).sqrt()
}

fn message<T: std::fmt::Debug>(result: Result<T, impl ToString>) -> String {
    result.unwrap_err().to_string()
}
