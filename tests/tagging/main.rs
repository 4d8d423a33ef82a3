//! `recognize` and `train`, run as a user would.

mod library;
mod real;
mod recognize;
#[path = "../support/mod.rs"]
mod support;
mod train;
mod whole_files;

use std::f32::consts::TAU;
use std::ffi::OsStr;
use std::path::Path;

use ndarray::{Axis, aview1};
use serde_json::Value;
use timbrel_audio::WavFormat;

use crate::support::{example, succeeds};

const RATE_HZ: u32 = 16_000;

fn write_wav(path: &Path, samples: &[f32]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    timbrel_audio::write_wav(
        path,
        aview1(samples).insert_axis(Axis(0)),
        RATE_HZ,
        WavFormat::Float32,
    )
    .unwrap();
}

fn tone(hz: f32, seconds: f32) -> Vec<f32> {
    let count = (seconds * RATE_HZ as f32) as usize;
    (0..count)
        .map(|n| 0.3 * (TAU * (hz * n as f32 / RATE_HZ as f32).fract()).sin())
        .collect()
}

fn lines(output: &str) -> Vec<Value> {
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The lines of `recognize --json`.
fn recognize(arguments: &[impl AsRef<OsStr>]) -> Vec<Value> {
    lines(&succeeds(
        example("recognize").arg("--json").args(arguments),
    ))
}

fn instruments(line: &Value) -> Vec<&str> {
    line["instruments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap())
        .collect()
}

fn largest_difference(left: &Value, right: &Value) -> f64 {
    let scores = left.as_object().unwrap().iter();
    scores
        .map(|(class, score)| (score.as_f64().unwrap() - right[class].as_f64().unwrap()).abs())
        .fold(0.0, f64::max)
}
