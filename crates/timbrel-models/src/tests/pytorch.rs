//! Each architecture against PyTorch in `f64`. `pytorch.py` writes the expected values.

use std::collections::BTreeMap;

use candle_core::Device;
use ndarray::{Array, Array2, Axis};
use serde::Deserialize;

use super::{gradients, relative_error};
use crate::network::Engine;
use crate::{Architecture, Batch, Head, Loss, Network, Optimizer, Scaling, Settings, Trainer};

const TOLERANCE: f64 = 1e-3;
const BUCKETS: usize = 12;

#[derive(Deserialize)]
struct Case {
    architecture: Architecture,
    examples: usize,
    optimizer: Optimizer,
    learning_rate: f32,
    loss: Loss,
    class_weights: Vec<f32>,
    masked: bool,
    scores_before: Vec<f32>,
    gradients: BTreeMap<String, Vec<f32>>,
    /// Before each of eleven steps, so the last is the loss after ten.
    losses: Vec<f32>,
    scores_after: Vec<f32>,
}

fn hashes(stream: u32) -> impl Iterator<Item = u32> {
    (0_u32..).map(move |index| {
        let start = index.wrapping_add(stream.wrapping_mul(0x9E37_79B9));
        (0..3).fold(start, |x, _| (x ^ (x >> 16)).wrapping_mul(0x045D_9F3B)) >> 8
    })
}

fn noise(stream: u32) -> impl Iterator<Item = f32> {
    hashes(stream).map(|hash| hash as f32 / (1 << 23) as f32 - 1.0)
}

/// A few sums with random signs. Two sketches are about as far apart as their arrays.
fn sketch(values: &[f32]) -> [f32; BUCKETS] {
    let mut sums = [0.0; BUCKETS];
    for (&value, hash) in values.iter().zip(hashes(0)) {
        sums[hash as usize / 2 % BUCKETS] += f64::from(value) * (1.0 - 2.0 * f64::from(hash % 2));
    }
    sums.map(|sum| sum as f32)
}

impl Case {
    fn named(name: &str) -> Self {
        let mut cases: BTreeMap<String, Self> =
            serde_json::from_str(include_str!("pytorch.json")).unwrap();
        cases.remove(name).unwrap()
    }

    fn network(&self) -> Network {
        let mut stream = 99;
        let network = Network::assemble(self.architecture.clone(), |slot| {
            stream += 1;
            let (centre, spread) = match slot.name.split_once('.').unwrap().1 {
                "weight" => (0.0, (6.0 / slot.fan_in() as f64).sqrt()),
                "gain" => (0.5, 1.0),
                "variance" => (1.0, 0.5),
                _ => (0.0, 0.1),
            };
            Ok(slot.block(noise(stream).map(|value| (centre + spread * f64::from(value)) as f32)))
        });
        network.unwrap()
    }

    fn batch(&self, number: u32) -> Batch {
        let Architecture {
            input: [channels, rows, frames],
            outputs,
            head,
            scaling,
            ..
        } = self.architecture;
        let size = if scaling == Scaling::None { 1.0 } else { 64.0 };
        let (mut inputs, mut labels) = (noise(1 + number), noise(11 + number));
        let shape = (self.examples, channels, rows, frames);
        let inputs = Array::from_shape_simple_fn(shape, || size * inputs.next().unwrap());
        let labels =
            Array2::from_shape_simple_fn((self.examples, outputs), || labels.next().unwrap());
        let largest = labels.fold_axis(Axis(1), -1.0, |largest, label| label.max(*largest));
        let targets = Array2::from_shape_fn(labels.dim(), |at| match head {
            Head::Softmax => f32::from(labels[at] == largest[at.0]),
            Head::Sigmoid => f32::from(labels[at] > 0.0),
        });
        Batch::new(inputs, targets).with_known(labels.mapv(|label| label > -0.6 || !self.masked))
    }

    fn check(&self, mut network: Network) {
        let batches = [self.batch(0), self.batch(1)];
        let close = |what: &str, ours: &[f32], expected: &[f32]| {
            assert_eq!(ours.len(), expected.len(), "{what}");
            let error = relative_error(ours, expected);
            println!("{what} is off by {error:.1e}");
            assert!(error < TOLERANCE, "{what} is {ours:?}, not {expected:?}");
        };
        let scores = |network: &Network| {
            let scores = network.predict(batches[0].inputs.view()).unwrap();
            scores.into_raw_vec_and_offset().0
        };
        close("the first scores", &scores(&network), &self.scores_before);

        // Taking gradients moves the running statistics, so training starts from a copy.
        let mut settings = Settings::new(100);
        (settings.optimizer, settings.learning_rate) = (self.optimizer, self.learning_rate);
        (settings.loss, settings.class_weights) = (self.loss, self.class_weights.clone());
        let mut trainer = Trainer::new(network.clone(), settings).unwrap();

        let (_, ours) = gradients(&mut network, &batches[0], self.loss, &self.class_weights);
        assert_eq!(ours.len(), self.gradients.len());
        for (name, gradient) in ours {
            close(
                &name,
                &sketch(gradient.as_slice().unwrap()),
                &self.gradients[&name],
            );
        }
        drop(network);

        let (first, last) = (self.losses[0], self.losses[10]);
        assert!(
            (first - last).abs() > 0.02 * first,
            "these steps would prove nothing"
        );
        for (step, &expected) in self.losses.iter().enumerate() {
            let loss = trainer.step(&batches[step % 2..][..1]).unwrap();
            close(
                &format!("the loss after {step} steps"),
                &[loss],
                &[expected],
            );
        }
        close(
            "the last scores",
            &scores(trainer.network()),
            &self.scores_after,
        );
    }
}

/// Checks the CPU's kernels, and if asked the layers that a GPU runs, which are slow on a CPU.
fn check(name: &str, architecture: Architecture, portable_too: bool) {
    let case = Case::named(name);
    assert_eq!(
        case.architecture, architecture,
        "bring pytorch.py up to date, and run it"
    );
    case.check(case.network());
    if portable_too {
        case.check(case.network().with_engine(Engine::Portable(Device::Cpu)));
    }
}

#[test]
fn the_musdb_dense_net() {
    check(
        "musdb",
        Architecture::musdb_dense(174, 3, Head::Sigmoid),
        true,
    );
    check(
        "musdb-softmax",
        Architecture::musdb_dense(174, 4, Head::Softmax),
        false,
    );
}

#[test]
fn the_medleydb_dense_net() {
    check(
        "medleydb",
        Architecture::medleydb_dense(180, 7, Head::Sigmoid),
        false,
    );
}

#[test]
fn the_shallow_net() {
    check("shallow", Architecture::shallow(26, 20, 11), true);
}

#[test]
fn muon_on_a_wide_and_a_tall_matrix() {
    check(
        "muon",
        Architecture::dense(70, &[40, 100], 3, Head::Sigmoid),
        false,
    );
}

#[test]
fn lenet() {
    check("lenet", Architecture::lenet([1, 32, 32], 11), false);
}

#[test]
fn the_thesis_cnn() {
    check(
        "cnn",
        Architecture::thesis_cnn([2, 64, 67], 3, Head::Sigmoid),
        false,
    );
}

#[test]
fn the_thesis_cnn_on_a_short_image() {
    let architecture = Architecture::thesis_cnn([6, 13, 45], 7, Head::Softmax);
    check(
        "cnn-short",
        architecture.with_scaling(Scaling::Standard),
        true,
    );
}

#[test]
fn the_tagger() {
    check("tagger", Architecture::tagger([1, 35, 50], 4), true);
}

/// Each channel's gradient is the same at thousands of positions, and normalisation subtracts
/// nearly all of it. Running sums in `f32` leave an error of 2e-3 here.
#[test]
fn a_long_average_after_normalisation() {
    let case = Case::named("long");
    let (_, ours) = gradients(&mut case.network(), &case.batch(0), case.loss, &[]);
    for (name, gradient) in ours {
        let error = relative_error(
            &sketch(gradient.as_slice().unwrap()),
            &case.gradients[&name],
        );
        assert!(error < 1e-4, "{name} is off by {error}");
    }
}
