//! The kernels against finite differences, and against the layers that a GPU runs.

use candle_core::Device;
use fearless_simd::Level;

use super::{gradients, random_batch, relative_error, scrambled};
use crate::cpu::Workspace;
use crate::network::Engine;
use crate::{Architecture, Conv, Head, Layer, Loss};

/// Every instruction set that this machine has.
fn lesser_levels() -> Vec<Level> {
    let levels = [Level::baseline()].into_iter();
    #[cfg(target_arch = "x86_64")]
    let levels = levels.chain(Level::new().as_avx2().map(Level::Avx2));
    levels.collect()
}

/// Between them: every kernel and tile, with and without normalisation and pooling, at odd sizes.
fn architectures() -> Vec<Architecture> {
    let (plain, normal) = (Conv::new, |channels| Conv::new(channels).normalised());
    let new = |input, layers: &[Layer]| Architecture::new(input, layers.to_vec(), 3, Head::Sigmoid);
    vec![
        new(
            [2, 15, 19],
            &[
                normal(16).pooled().into(),
                normal(48).pooled().into(),
                Layer::MeanAndMax,
            ],
        ),
        new(
            [3, 11, 13],
            &[
                plain(32).into(),
                plain(64).pooled().into(),
                plain(16).into(),
                Layer::GlobalAverage,
            ],
        ),
        new(
            [1, 5, 21],
            &[
                plain(16).pooled().into(),
                plain(16).pooled().into(),
                plain(32).into(),
                Layer::Dense(5),
            ],
        ),
        new(
            [1, 10, 7],
            &[
                plain(16).kernel(5, 5).pooled().into(),
                normal(32).kernel(5, 5).pooled().into(),
            ],
        ),
        new(
            [1, 3, 9],
            &[
                normal(16).into(),
                Layer::FoldRows,
                normal(128).kernel(1, 1).into(),
                plain(16).kernel(1, 3).into(),
                Layer::MeanAndMax,
            ],
        ),
        new(
            [1, 1, 1],
            &[plain(16).kernel(5, 5).into(), plain(16).kernel(5, 5).into()],
        ),
        Architecture::dense(37, &[150, 17, 1, 20], 19, Head::Softmax),
    ]
}

/// Compares each array's gradient with the slope of the loss along that gradient, and along a
/// direction that does not depend on it.
fn check_by_differences(
    architecture: &Architecture,
    engine: &Engine,
    loss: Loss,
    class_weights: &[f32],
) {
    const STEP: f32 = 2e-3;
    let mut network = scrambled(architecture, 1).with_engine(engine.clone());
    let batch = random_batch(architecture, 5, 2);
    let start: Vec<_> = network.snapshot().collect();
    let directions = scrambled(architecture, 3);
    let (_, named) = gradients(&mut network, &batch, loss, class_weights);
    assert_eq!(
        named
            .iter()
            .map(|(_, gradient)| gradient.len())
            .sum::<usize>(),
        architecture
            .parameter_counts()
            .unwrap()
            .iter()
            .sum::<usize>()
    );

    for (name, gradient) in named {
        let (index, other) = directions
            .weights()
            .enumerate()
            .find(|(_, (own, _))| *own == name)
            .map(|(index, (_, array))| (index, array))
            .unwrap();
        let slot = network.parameters().nth(index).unwrap().slot.clone();
        let length = |array: &ndarray::ArrayD<f32>| array.pow2().sum().sqrt().max(1e-12);
        for direction in [&gradient / length(&gradient), &other / length(&other)] {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = start.clone();
                let change = slot.block(direction.iter().copied());
                moved[index]
                    .iter_mut()
                    .zip(change)
                    .for_each(|(value, change)| *value += step * change);
                network.restore(&moved).unwrap();
                gradients(&mut network, &batch, loss, class_weights).0
            });
            let (slope, expected) = (
                (above - below) / (2.0 * STEP),
                (&gradient * &direction).sum(),
            );
            let tolerance = 0.03 * length(&gradient) + 3e-4 * above.max(0.5);
            assert!(
                (slope - expected).abs() < tolerance,
                "{name} of {architecture:?}: {slope} by differences, {expected} by {loss:?}"
            );
        }
    }
}

#[test]
fn every_layer_passes_finite_differences() {
    for engine in [
        Engine::Kernels(Workspace::new()),
        Engine::Portable(Device::Cpu),
    ] {
        for architecture in architectures() {
            check_by_differences(&architecture, &engine, Loss::CrossEntropy, &[]);
        }
    }
}

#[test]
fn every_loss_passes_finite_differences() {
    for head in [Head::Sigmoid, Head::Softmax] {
        for loss in [Loss::CrossEntropy, Loss::Hamming] {
            let engine = Engine::Kernels(Workspace::new());
            check_by_differences(
                &Architecture::dense(6, &[], 3, head),
                &engine,
                loss,
                &[0.5, 1.0, 3.0],
            );
        }
    }
}

fn assert_engines_agree(architecture: &Architecture, batch: &crate::Batch, engines: &[Engine]) {
    let outcome = |engine: &Engine| {
        let mut network = scrambled(architecture, 4).with_engine(engine.clone());
        let (_, mut arrays) = gradients(&mut network, batch, Loss::CrossEntropy, &[]);
        arrays.extend(
            network
                .weights()
                .map(|(name, array)| (format!("value of {name}"), array)),
        );
        arrays.push((
            "scores".to_owned(),
            network.predict(batch.inputs.view()).unwrap().into_dyn(),
        ));
        arrays
    };
    let reference = outcome(&Engine::Portable(Device::Cpu));
    for engine in engines {
        let arrays = outcome(engine);
        assert_eq!(arrays.len(), reference.len());
        for ((name, ours), (_, reference)) in arrays.iter().zip(&reference) {
            let error = relative_error(ours, reference);
            assert!(error < 2e-4, "{name} of {architecture:?} is off by {error}");
        }
    }
}

fn kernel_engines() -> Vec<Engine> {
    let lesser = lesser_levels().into_iter().map(Workspace::at);
    (lesser.chain([Workspace::new()]).map(Engine::Kernels)).collect()
}

#[test]
fn kernels_equal_candles_own_ops_on_every_instruction_set() {
    for architecture in architectures() {
        for examples in [2, 23] {
            assert_engines_agree(
                &architecture,
                &random_batch(&architecture, examples, 5),
                &kernel_engines(),
            );
        }
    }
}

#[test]
fn work_that_is_divided_gives_the_same_result() {
    let long = [
        Conv::new(16).pooled().into(),
        Conv::new(32).normalised().into(),
        // After a plain average, candle's sums in f32 are too rough to be the reference.
        Layer::MeanAndMax,
    ];
    for (architecture, examples) in [
        (Architecture::new([2, 8, 1101], long, 2, Head::Sigmoid), 3),
        (Architecture::dense(700, &[1000, 300], 4, Head::Sigmoid), 19),
        (Architecture::dense(80, &[100, 90], 4, Head::Sigmoid), 701),
        (
            Architecture::dense(9, &[30, 450, 300], 4, Head::Sigmoid),
            130,
        ),
        // Each of its products is taken in pieces, along both sides.
        (Architecture::dense(3, &[530, 410], 4, Head::Sigmoid), 301),
    ] {
        assert_engines_agree(
            &architecture,
            &random_batch(&architecture, examples, 6),
            &kernel_engines(),
        );
    }
}

#[test]
fn tied_maxima_share_one_gradient() {
    let layers = [Conv::new(16).pooled().into(), Layer::MeanAndMax];
    let architecture = Architecture::new([1, 8, 12], layers, 3, Head::Sigmoid);
    let mut batch = random_batch(&architecture, 2, 7);
    batch.inputs.fill(0.0);
    assert_engines_agree(&architecture, &batch, &kernel_engines());
}

#[cfg(any(feature = "cuda", feature = "metal"))]
#[test]
fn the_gpu_equals_the_cpu() {
    let gpu = if cfg!(feature = "cuda") {
        Device::new_cuda(0)
    } else {
        Device::new_metal(0)
    };
    let engines = [Engine::Portable(gpu.unwrap())];
    for architecture in architectures() {
        assert_engines_agree(&architecture, &random_batch(&architecture, 5, 8), &engines);
    }
}
