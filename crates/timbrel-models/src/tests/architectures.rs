//! Sizes of the named architectures, and what a network refuses.

use ndarray::{Array2, Array4};

use super::{message, random_batch, relative_error};
use crate::{Architecture, Conv, Head, Layer, Network};

#[test]
fn parameter_counts_equal_the_thesis() {
    let counts = |architecture: Architecture| architecture.parameter_counts().unwrap();
    let table_4_1 = [89600, 131328, 16448, 2080, 99];
    let table_4_2 = [
        741376, 16781312, 8390656, 4196352, 2098176, 1049600, 524800, 131328, 32896, 8256, 2080,
        231,
    ];
    let table_5_1 = [
        608, 18496, 73856, 295168, 1180160, 4719616, 9438208, 1049600, 524800, 131328, 16448, 2080,
        99,
    ];
    assert_eq!(
        counts(Architecture::musdb_dense(174, 3, Head::Sigmoid)),
        table_4_1
    );
    assert_eq!(
        counts(Architecture::medleydb_dense(180, 7, Head::Sigmoid)),
        table_4_2
    );
    assert_eq!(
        counts(Architecture::thesis_cnn([2, 256, 5168], 3, Head::Sigmoid)),
        table_5_1
    );
}

#[test]
fn the_cnn_takes_one_to_six_channels_and_tiny_images() {
    let inputs = [
        [1, 1, 1],
        [2, 1, 40],
        [3, 9, 2],
        [4, 3, 3],
        [5, 12, 7],
        [6, 4, 131],
    ];
    for input in inputs {
        let architecture = Architecture::thesis_cnn(input, 3, Head::Softmax);
        let batch = random_batch(&architecture, 2, 0);
        let scores = Network::new(architecture, 0)
            .unwrap()
            .predict(batch.inputs.view());
        assert!((scores.unwrap().sum() - 2.0).abs() < 1e-5, "{input:?}");
    }
}

#[test]
fn impossible_layers_are_refused_with_the_cause() {
    let conv = Conv::new(16);
    let cases: [(&[Layer], &str); 7] = [
        (&[Conv::new(20).into()], "multiple of 16"),
        (&[conv.kernel(2, 2).into()], "its kernel is [2, 2]"),
        (&[conv.kernel(1, 3).pooled().into()], "can be pooled"),
        (&[conv.pooled().into(); 3], "layer 2: 1 rows"),
        (&[Layer::Dense(4), conv.into()], "needs an image"),
        (&[Layer::GlobalAverage], "convolution before it"),
        (&[Layer::Dense(0)], "must hold from 1"),
    ];
    for (layers, cause) in cases {
        let architecture = Architecture::new([1, 5, 9], layers.to_vec(), 2, Head::Sigmoid);
        let message = message(Network::new(architecture, 0));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn bad_inputs_are_refused_with_the_cause() {
    let network = Network::new(Architecture::shallow(3, 50, 2), 0).unwrap();
    let refusal = |inputs: Array2<f32>| message(network.predict(inputs.view()));
    let mut inputs = Array2::zeros((4, 3));
    inputs[[2, 1]] = f32::NAN;
    assert!(refusal(inputs).contains("example 2 holds NaN"));
    let mut many = Array2::zeros((200_000, 3));
    many.slice_axis_mut(ndarray::Axis(0), (90_001..).into())
        .fill(f32::INFINITY);
    assert!(refusal(many).contains("example 90001 holds inf"));
    assert!(refusal(Array2::zeros((4, 5))).contains("[4, 5]"));
    assert!(refusal(Array2::from_elem((1, 3), f32::MAX)).contains("overflows"));
    assert_eq!(
        network.predict(Array2::zeros((0, 3)).view()).unwrap().dim(),
        (0, 2)
    );
}

#[test]
fn an_example_scores_the_same_in_any_batch_layout_and_level() {
    let architecture = Architecture::tagger([1, 32, 48], 4);
    // Scrambled offsets would drown the input after so many layers.
    let network = Network::new(architecture.clone(), 1).unwrap();
    let inputs = random_batch(&architecture, 101, 2).inputs * 30.0;
    let together = network.predict(inputs.view()).unwrap();
    // Another length in between changes the tiles and the buffers.
    network
        .predict(Array4::zeros((1, 1, 32, 77)).view())
        .unwrap();
    let some = network
        .predict((&inputs + 20.0).slice_axis(ndarray::Axis(0), ndarray::Slice::new(0, None, -4)))
        .unwrap();
    assert!(
        relative_error(
            &some,
            together.slice_axis(ndarray::Axis(0), ndarray::Slice::new(0, None, -4))
        ) < 1e-5
    );
    assert!(relative_error(together.row(0), together.row(1)) > 1e-4);
}
