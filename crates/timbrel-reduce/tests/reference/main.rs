//! The crate against scikit-learn's answers, which `generate.py` stores, against data whose
//! components are known by construction, and against bad input.

mod accuracy;
mod files;
mod scikit_learn;

use ndarray::{Array1, Array2};
use serde_json::Value;

fn answers() -> Value {
    serde_json::from_str(include_str!("answers.json")).unwrap()
}

fn vector(value: &Value) -> Array1<f64> {
    value
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| cell.as_f64().unwrap())
        .collect()
}

fn matrix(value: &Value) -> Array2<f64> {
    let rows: Vec<_> = value.as_array().unwrap().iter().map(vector).collect();
    Array2::from_shape_fn((rows.len(), rows[0].len()), |(row, column)| {
        rows[row][column]
    })
}

/// Each column must match, up to its sign, relative to its own length.
#[track_caller]
fn assert_projections(ours: &Array2<f32>, expected: &Array2<f64>, tolerance: f64) {
    assert_eq!(ours.dim(), expected.dim());
    for (index, (ours, expected)) in ours
        .mapv(f64::from)
        .columns()
        .into_iter()
        .zip(expected.columns())
        .enumerate()
    {
        let difference = &ours * ours.dot(&expected).signum() - expected;
        let error = (difference.dot(&difference) / expected.dot(&expected)).sqrt();
        assert!(error <= tolerance, "component {index} is off by {error:e}");
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: timbrel_reduce::Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// These can be shared between threads, printed and copied, or the tests do not compile.
const _: () = {
    use timbrel_reduce::*;
    const fn is_value<T: Clone + std::fmt::Debug + Send + Sync + 'static>() {}
    const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_value::<(
        PcaSettings,
        Pca,
        Spectrum,
        Scaler,
        Selection,
        NpyFile,
        Block,
    )>();
    is_error::<Error>();
};
