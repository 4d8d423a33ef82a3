//! The crates are composed only in examples, so that each can be used alone, on any thread.

mod support;

use std::process::Command;

use serde_json::Value;

#[test]
fn the_only_edge_between_crates_is_datasets_to_audio() {
    let metadata = support::succeeds(Command::new(env!("CARGO")).args([
        "metadata",
        "--no-deps",
        "--offline",
        "--format-version=1",
    ]));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let name = |package: &Value| package["name"].as_str().unwrap().to_owned();

    let mut edges = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        for dependency in package["dependencies"].as_array().unwrap() {
            if name(package) != "timbrel" && name(dependency).starts_with("timbrel") {
                edges.push(format!("{} -> {}", name(package), name(dependency)));
            }
        }
    }
    assert_eq!(edges, ["timbrel-datasets -> timbrel-audio"]);
    assert_eq!(
        metadata["workspace_default_members"]
            .as_array()
            .unwrap()
            .len(),
        metadata["workspace_members"].as_array().unwrap().len(),
        "plain `cargo test` must reach every crate"
    );
}

#[test]
fn the_features_pull_in_fewer_than_40_crates() {
    let arguments = "tree --offline -p timbrel-features -e normal,build --prefix none";
    let tree = support::succeeds(Command::new(env!("CARGO")).args(arguments.split(' ')));
    let crates: std::collections::BTreeSet<_> = tree
        .lines()
        .map(|line| line.trim_end_matches(" (*)"))
        .collect();
    assert!((10..40).contains(&crates.len()), "{crates:#?}");
}

/// That crate cannot compile the example, which needs two others. The root's README is compiled.
#[test]
fn the_models_readme_tags_a_file_as_the_root_s_does() {
    let readme = include_str!("../crates/timbrel-models/README.md");
    let (_, rest) = readme.split_once("```rust,ignore").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    assert!(include_str!("../README.md").contains(example));
}

/// A private field can take these bounds from a type, and break the programs that rely on them.
const _: fn() = || {
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn shared<T: std::fmt::Debug + Send + Sync>() {}
    fn value<T: std::fmt::Debug + Clone + Send + Sync>() {}

    {
        use timbrel_audio::*;
        error::<Error>();
        shared::<(Reader, MonoReader)>();
        value::<(Audio, Downmixer, ReadOptions, Resampler, Silence)>();
    }
    {
        use timbrel_features::*;
        error::<Error>();
        value::<(Recipe, Extractor, Stream, Stft, ConstantQ)>();
    }
    {
        use timbrel_datasets::*;
        error::<Error>();
        value::<(
            Corpus,
            Dataset,
            Clips,
            Audit,
            studio::Studio,
            table::FeatureTable,
        )>();
    }
    {
        use timbrel_reduce::*;
        error::<Error>();
        shared::<NpyFile>();
        value::<(Pca, Scaler, Selection)>();
    }
    {
        use timbrel_classify::*;
        error::<Error>();
        value::<(Svm, Neighbours, ExtraTrees, Hierarchy<Svm>, Folds, Classes)>();
    }
    {
        use timbrel_models::*;
        error::<Error>();
        value::<(Model, Trainer, Tagger, Listener<fn()>, Tags)>();
    }
    {
        use timbrel_plot::*;
        error::<Error>();
        value::<(Picture, Chart, Spectrogram, Timeline, ConfusionMatrix)>();
    }
};
