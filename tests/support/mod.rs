//! Running the examples as a user would.

#![allow(dead_code, reason = "each test file uses a part of this module")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The example's program, which `cargo test` builds into a folder above the tests.
pub fn example(name: &str) -> Command {
    let test = std::env::current_exe().unwrap();
    let file = format!("examples/{name}{}", std::env::consts::EXE_SUFFIX);
    let mut places = test.ancestors().map(|folder| folder.join(&file));
    let Some(program) = places.find(|place| place.is_file()) else {
        panic!("{file} is missing: run `cargo build --examples` in this profile first");
    };
    Command::new(program)
}

/// Standard output of a command that must succeed.
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {messages}");
    String::from_utf8(output.stdout).unwrap()
}

/// What a command that must succeed prints with `--json`.
pub fn report(mut command: Command) -> serde_json::Value {
    serde_json::from_str(&succeeds(command.arg("--json"))).unwrap()
}

/// Standard error of a command that must fail without a panic.
pub fn fails(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    assert!(!messages.contains("panicked"), "{messages}");
    messages
}

/// A path under the folder of real data, for tests marked `#[ignore]`.
pub fn real_data(relative: &str) -> PathBuf {
    let root = std::env::var_os("TIMBREL_DATA").expect("set TIMBREL_DATA to the data folder");
    let path = PathBuf::from(root).join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// Every file below a folder, in order, with its path from there and its bytes.
pub fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        (
            path.strip_prefix(folder).unwrap().to_owned(),
            fs::read(&path).unwrap(),
        )
    };
    paths.filter(|path| path.is_file()).map(read).collect()
}
