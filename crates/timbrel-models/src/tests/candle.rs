//! The faults of candle 0.11's own ops must reach neither the kernels nor the layers for a GPU.

use candle_core::Device;
use ndarray::{Array2, Array4, array};

use super::{gradients, message};
use crate::cpu::Workspace;
use crate::network::Engine;
use crate::{Architecture, Batch, Conv, Head, Layer, Loss, Network};

/// The network on each engine, with `value` giving the arrays from a name and an index.
fn networks(architecture: &Architecture, value: impl Fn(&str, usize) -> f32) -> [Network; 2] {
    [
        Engine::Kernels(Workspace::new()),
        Engine::Portable(Device::Cpu),
    ]
    .map(|engine| {
        let network = Network::assemble(architecture.clone(), |slot| {
            Ok(slot.block((0..).map(|index| value(&slot.name, index))))
        });
        network.unwrap().with_engine(engine)
    })
}

/// Passes a rising ramp through convolutions that copy it, and an average. The gradient of the
/// first centre tap is then the mean of what was kept, times that of the logit.
fn assert_keeps(pool: bool, rows: usize, frames: usize, mean: f32) {
    let layers = [
        Conv::new(16).into(),
        Conv {
            pool,
            ..Conv::new(16)
        }
        .into(),
        Layer::GlobalAverage,
    ];
    let architecture = Architecture::new([1, rows, frames], layers, 1, Head::Sigmoid);
    let ramp = Array4::from_shape_fn((1, 1, rows, frames), |(_, _, row, frame)| {
        (1 + row * frames + frame) as f32
    });
    let batch = Batch::new(ramp, array![[0.0]]);
    let copying = |name: &str, index| match (name, index) {
        ("0.weight" | "1.weight", 4) | ("3.weight", 0) => 1.0,
        ("3.bias", 0) => -mean,
        _ => 0.0,
    };
    for mut network in networks(&architecture, copying) {
        let (_, arrays) = gradients(&mut network, &batch, Loss::CrossEntropy, &[]);
        let found = arrays[0].1[[0, 0, 1, 1]];
        assert!(
            (found - 0.5 * mean).abs() < 1e-4 * mean,
            "{found} for {rows}×{frames}"
        );
    }
}

/// `max_pool2d` gives a quarter of the gradient, and misplaces it at odd sizes.
#[test]
fn a_pools_winner_gets_the_whole_gradient() {
    assert_keeps(true, 4, 4, (6.0 + 8.0 + 14.0 + 16.0) / 4.0);
    assert_keeps(true, 5, 5, (7.0 + 9.0 + 17.0 + 19.0) / 4.0);
}

/// The gradient of `avg_pool2d` is wrong when the size does not divide.
#[test]
fn an_average_has_the_right_gradient_at_prime_sizes() {
    assert_keeps(false, 5, 7, 18.0);
}

/// A strided `conv2d` fails backwards when rows and frames differ in parity. We halve by pooling.
#[test]
fn halving_works_when_rows_and_frames_differ_in_parity() {
    assert_keeps(true, 4, 5, (7.0 + 9.0 + 17.0 + 19.0) / 4.0);
    assert_keeps(true, 5, 4, (6.0 + 8.0 + 14.0 + 16.0) / 4.0);
    let strided = r#"{"channels":16,"kernel":[3,3],"norm":false,"pool":false,"stride":2}"#;
    assert!(message(serde_json::from_str::<Conv>(strided)).contains("stride"));
}

/// `binary_cross_entropy_with_logit` gives NaN from a logit of 17.
#[test]
fn large_logits_have_a_finite_loss_and_gradient() {
    let batch = Batch::new(Array2::zeros((1, 1)), array![[0.0, 1.0]]);
    for logit in [17.0, 100.0, 1e4] {
        for (head, loss, slope) in [
            (Head::Sigmoid, logit, 0.5),
            (Head::Softmax, 2.0 * logit, 1.0),
        ] {
            let biases = |name: &str, index: usize| {
                if name == "0.bias" {
                    [logit, -logit][index]
                } else {
                    0.0
                }
            };
            for mut network in networks(&Architecture::dense(1, &[], 2, head), biases) {
                let (found, arrays) = gradients(&mut network, &batch, Loss::CrossEntropy, &[]);
                assert!((found - loss).abs() < 1e-5 * loss, "{found} at {logit}");
                assert!((&arrays[1].1 - &array![slope, -slope]).abs().sum() < 1e-5);
            }
        }
    }
}

/// candle's generator for the CPU cannot be seeded.
#[test]
fn a_seed_decides_the_first_weights() {
    let draw = |seed| -> Vec<_> {
        let network = Network::new(Architecture::shallow(9, 7, 3), seed).unwrap();
        network.snapshot().collect()
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}
