//! Model files, whole and damaged.

use ndarray::array;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::{message, random_batch, scrambled};
use crate::{Architecture, Clip, Conv, Error, Head, Layer, Model, average_scores};

fn model() -> Model {
    let layers = [
        Conv::new(16).normalised().into(),
        Layer::MeanAndMax,
        Layer::Dense(5),
    ];
    let network = scrambled(&Architecture::new([1, 4, 6], layers, 2, Head::Sigmoid), 1);
    let clip = Clip {
        rate_hz: 8000,
        channels: 1,
        samples: 800,
    };
    let model = Model::new(network, ["flûte", "a \"horn\"\n"], "mel 4").unwrap();
    let model = model.with_thresholds(vec![0.1, 0.7]).unwrap();
    model
        .with_clip(clip)
        .unwrap()
        .with_attachment("pca", vec![1, 2, 3])
}

fn arrays_start(bytes: &[u8]) -> usize {
    8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize
}

/// Loads the model with one value of our JSON replaced.
fn edited(pointer: &str, value: Value) -> Result<Model, Error> {
    let bytes = model().to_bytes();
    let (table, arrays) = bytes.split_at(arrays_start(&bytes));
    let mut table: Value = serde_json::from_slice(&table[8..]).unwrap();
    let text = &mut table["__metadata__"]["timbrel"];
    let mut envelope: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
    *envelope.pointer_mut(pointer).unwrap() = value;
    *text = envelope.to_string().into();
    let table = table.to_string();
    Model::from_bytes(
        &[
            &(table.len() as u64).to_le_bytes(),
            table.as_bytes(),
            arrays,
        ]
        .concat(),
    )
}

#[test]
fn a_saved_model_comes_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (model, path) = (model(), folder.path().join("model.safetensors"));
    model.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    let inputs = random_batch(model.network().architecture(), 3, 0).inputs;
    let scores = |model: &Model| model.predict("mel 4", inputs.view()).unwrap();
    assert_eq!(scores(&loaded), scores(&model));
    assert_eq!(loaded.classes(), model.classes());
    assert_eq!(
        (loaded.thresholds(), loaded.clip()),
        (model.thresholds(), model.clip())
    );
    assert_eq!(loaded.attachment("pca"), Some(&[1, 2, 3][..]));
    assert_eq!(loaded.to_bytes(), model.to_bytes());
    assert!(message(Model::load(folder.path().join("absent"))).contains("absent"));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = model().to_bytes();
    for length in 0..bytes.len() {
        assert!(message(Model::from_bytes(&bytes[..length])).contains("cut short"));
    }
}

#[test]
fn a_newer_format_is_refused_before_it_is_understood() {
    let newer = edited(
        "",
        json!({"kind": "model", "version": 2, "header": "anything"}),
    );
    assert!(matches!(
        newer,
        Err(Error::NewerFormat {
            found: 2,
            supported: 1
        })
    ));
}

#[test]
fn features_of_another_recipe_are_refused() {
    let inputs = random_batch(model().network().architecture(), 1, 0).inputs;
    assert!(message(model().predict("mel 5", inputs.view())).contains("recipe mel 4, not mel 5"));
}

#[test]
fn sizes_are_checked_before_they_are_allocated() {
    // Allocating any of the first four would end the process.
    let cases = [
        ("outputs", json!(u64::MAX), "must hold from 1"),
        ("layers/2/dense", json!(1_u64 << 45), "must hold from 1"),
        (
            "layers/0/conv/channels",
            json!(1_u64 << 62),
            "must hold from 1",
        ),
        (
            "input",
            json!([1_u64 << 32, 1_u64 << 32, 1]),
            "must hold from 1",
        ),
        ("layers/2/dense", json!(1 << 24), "2.weight is F32 [5, 32]"),
        (
            "layers",
            json!(vec![json!({"dense": 1}); 1000]),
            "1000 layers",
        ),
    ];
    for (field, value, cause) in cases {
        let message = message(edited(&format!("/header/architecture/{field}"), value));
        assert!(message.contains(cause), "{message}");
    }
    let mut bytes = model().to_bytes();
    bytes[..8].fill(0x7F);
    assert!(matches!(
        Model::from_bytes(&bytes),
        Err(Error::Damaged { .. })
    ));
}

#[test]
fn a_header_that_disagrees_with_itself_is_refused() {
    assert!(edited("/header/recipe", json!("another")).is_ok());
    for (name, value) in [("classes", json!(["a", "a"])), ("thresholds", json!([0.5]))] {
        assert!(message(edited(&format!("/header/{name}"), value)).starts_with(name));
    }
    assert!(message(edited("/header/clip/rate_hz", json!(0))).starts_with("clip"));
}

#[test]
fn impossible_values_are_refused() {
    for (name, value) in [
        ("2.weight", f32::NAN),
        ("0.gain", f32::INFINITY),
        ("0.variance", -1.0),
    ] {
        let mut bytes = model().to_bytes();
        let (_, table) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
        let at = arrays_start(&bytes) + table.info(name).unwrap().data_offsets.0;
        bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
        assert!(message(Model::from_bytes(&bytes)).contains(name));
    }
}

#[test]
fn a_changed_byte_gives_an_error_or_finite_scores() {
    let (whole, mut random) = (model().to_bytes(), ChaCha8Rng::seed_from_u64(0));
    let inputs = random_batch(model().network().architecture(), 1, 0).inputs;
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << random.random_range(0..8);
        let scores =
            Model::from_bytes(&bytes).and_then(|model| model.network().predict(inputs.view()));
        assert!(
            scores
                .iter()
                .flatten()
                .all(|score| (0.0..=1.0).contains(score))
        );
    }
}

#[test]
fn scores_are_averaged_by_class_name() {
    let named = |classes| Model::new(model().network().clone(), classes, "").unwrap();
    let (first, swapped, other) = (named(["a", "b"]), named(["b", "a"]), named(["a", "c"]));
    let scores = || array![[1.0, 0.5]];
    let mean = average_scores(&[(&first, array![[0.0, 0.5]]), (&swapped, scores())]);
    assert_eq!(mean.unwrap(), array![[0.25, 0.75]]);
    assert!(message(average_scores(&[(&first, scores()), (&other, scores())])).contains("model 1"));
    assert!(average_scores(&[]).is_err());
}
