//! The crates are composed only in examples, so that each can be used alone.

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
