//! The crate against scikit-learn's answers, which `generate.py` stores, and against bad input.

mod judging;
mod learners;
mod metrics;

use ndarray::Array2;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

#[track_caller]
fn assert_close(ours: impl IntoIterator<Item = impl Into<f64>>, expected: &Value, tolerance: f64) {
    let expected: Vec<f64> = parse(expected.get("data").unwrap_or(expected));
    let ours: Vec<f64> = ours.into_iter().map(Into::into).collect();
    assert_eq!(ours.len(), expected.len());
    for (ours, expected) in ours.iter().zip(expected) {
        assert!(
            (ours - expected).abs() <= tolerance,
            "{ours} is not {expected}"
        );
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: timbrel_classify::Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// Four overlapping classes of unequal size in five columns, with the reference answers on them.
struct Data {
    train: Array2<f32>,
    labels: Vec<usize>,
    test: Array2<f32>,
    answers: Value,
}

fn data() -> Data {
    let answers: Value = serde_json::from_str(include_str!("learners.json")).unwrap();
    Data {
        train: parse(&answers["train"]),
        labels: parse(&answers["labels"]),
        test: parse(&answers["test"]),
        answers,
    }
}

/// These can be shared between threads, printed and copied, or the tests do not compile.
const _: () = {
    use timbrel_classify::{metrics::*, *};
    const fn is_value<T: Clone + std::fmt::Debug + Send + Sync + 'static>() {}
    const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_value::<(SvmSettings, NeighboursSettings, ExtraTreesSettings)>();
    is_value::<(Hierarchy<Svm>, Neighbours, ExtraTrees, Node, Taxonomy)>();
    is_value::<(Folds, Fold, GridSearch, Bootstrap, Interval)>();
    is_value::<(Confusion, ClassCounts, Average, Ranking)>();
    is_error::<Error>();
};
