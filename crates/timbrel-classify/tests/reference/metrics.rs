//! The metrics beside scikit-learn's answers, and on bad input.

use ndarray::{Array2, Axis, array, concatenate};
use serde_json::{Value, json};
use timbrel_classify::metrics::*;

use crate::{assert_close, assert_refused, parse};

fn reference() -> Value {
    serde_json::from_str(include_str!("metrics.json")).unwrap()
}

/// The reference's rows, then as many again whose labels are unknown and so must change nothing.
fn with_unknown_rows(reference: &Value) -> (Array2<Option<bool>>, Array2<f32>, Array2<bool>) {
    let truth: Array2<Option<bool>> = parse(&reference["truth"]);
    let scores: Array2<f32> = parse(&reference["scores"]);
    let predicted: Array2<bool> = parse(&reference["predicted"]);
    (
        concatenate![Axis(0), truth, truth.mapv(|_| None)],
        concatenate![Axis(0), scores, 1.0 - &scores],
        concatenate![Axis(0), predicted, !&predicted],
    )
}

fn assert_averages(counts: &ClassCounts, expected: &Value) {
    for (index, score) in [Counts::precision, Counts::recall, Counts::f1]
        .into_iter()
        .enumerate()
    {
        assert_close(
            counts.per_class().iter().map(score),
            &expected["None"][index],
            1e-12,
        );
    }
    for (name, ours) in [
        ("micro", counts.micro_average()),
        ("macro", counts.macro_average()),
    ] {
        assert_close(
            [ours.precision, ours.recall, ours.f1],
            &expected[name],
            1e-12,
        );
    }
}

#[test]
fn label_vectors_score_as_in_scikit_learn() {
    let reference = reference();
    let (truth, _, predicted) = with_unknown_rows(&reference);
    let (truth, predicted) = (truth.view(), predicted.view());
    assert_averages(
        &ClassCounts::new(truth, predicted).unwrap(),
        &reference["vector_averages"],
    );
    assert_close(
        exact_match(truth, predicted).unwrap(),
        &json!([reference["exact_match"]]),
        1e-12,
    );
    assert_close(
        hamming_loss(truth, predicted).unwrap(),
        &json!([reference["hamming_loss"]]),
        1e-12,
    );
}

#[test]
fn tied_scores_rank_as_in_scikit_learn() {
    let reference = reference();
    let (truth, scores, _) = with_unknown_rows(&reference);
    for class in 0..truth.ncols() {
        let ranking = Ranking::new(truth.column(class), scores.column(class)).unwrap();
        assert_close(
            ranking.average_precision(),
            &json!([reference["ap"][class]]),
            1e-12,
        );
        assert_close(ranking.roc_auc(), &json!([reference["auc"][class]]), 1e-12);
        // scikit-learn starts at the lowest threshold, and ends on a point without one.
        let (points, curve) = (ranking.curve().iter().rev(), &reference["curves"][class]);
        assert_close(
            points
                .clone()
                .map(|point| point.counts.precision())
                .chain([1.0]),
            &curve[0],
            1e-12,
        );
        assert_close(
            points
                .clone()
                .map(|point| point.counts.recall())
                .chain([0.0]),
            &curve[1],
            1e-12,
        );
        assert_close(points.map(|point| point.threshold), &curve[2], 1e-6);
    }
}

#[test]
fn single_labels_score_as_in_scikit_learn() {
    let reference = reference();
    let (labels, guesses): (Vec<usize>, Vec<usize>) =
        (parse(&reference["labels"]), parse(&reference["guesses"]));
    let confusion = Confusion::new(&labels, &guesses, 4).unwrap();
    assert_eq!(
        confusion.matrix(),
        parse::<Array2<usize>>(&reference["confusion"])
    );
    assert_averages(&confusion.class_counts(), &reference["label_averages"]);
    assert_eq!(accuracy(&labels, &guesses).unwrap(), reference["accuracy"]);
    let lists: Vec<_> = labels.iter().map(|&label| vec![label]).collect();
    assert_eq!(
        ClassCounts::from_label_lists(&lists, &guesses, 4).unwrap(),
        confusion.class_counts()
    );
}

#[test]
fn any_listed_label_is_right() {
    let truth = [vec![0, 2], vec![1, 1, 1], vec![2], vec![1, 2]];
    assert_eq!(any_label_accuracy(&truth, &[2, 0, 2, 1]).unwrap(), 0.75);
    assert_eq!(commonest_label(&truth), Some((2, 0.75)));
}

#[test]
fn undefined_metrics_are_none_and_bad_input_is_named() {
    let truth = array![Some(false), None];
    let ranking = Ranking::new(truth.view(), array![0.1, 0.2].view()).unwrap();
    assert_eq!(
        (ranking.average_precision(), ranking.roc_auc()),
        (None, None)
    );
    let partly_known = array![[Some(false), None]];
    assert_eq!(
        exact_match(partly_known.view(), array![[true, true]].view()).unwrap(),
        None
    );
    assert_refused(
        Ranking::new(truth.view(), array![0.1, f32::NAN].view()),
        "row 1",
    );
    assert_refused(Confusion::new(&[0, 2], &[0, 0], 2), "label 2");
    assert_refused(accuracy(&[0, 1], &[0]), "expected 2 predictions");
}

#[test]
fn intervals_match_scipy_and_copies_in_a_group_do_not_narrow_them() {
    let reference = reference();
    let sample: Vec<f64> = parse(&reference["sample"]);
    let mean =
        |rows: &[usize]| mean_of_defined(rows.iter().map(|row| Some(sample[row % sample.len()])));
    let bootstrap = Bootstrap {
        resamples: 5000,
        ..Bootstrap::default()
    };
    let groups: Vec<_> = (0..5 * sample.len())
        .map(|row| row % sample.len())
        .collect();
    for interval in [
        bootstrap.over_rows(sample.len(), mean),
        bootstrap.over_groups(&groups, mean),
    ] {
        let Interval { low, high } = interval.unwrap().unwrap();
        assert_close([low, high], &reference["interval"], 0.015);
    }
    let each = bootstrap.each_over_groups(&groups, |rows| vec![None, mean(rows)]);
    assert_eq!(
        each.unwrap(),
        [None, bootstrap.over_groups(&groups, mean).unwrap()]
    );
    assert_eq!(bootstrap.over_groups(&["one"; 9], mean).unwrap(), None);
}

#[test]
fn a_row_of_several_labels_stands_under_the_one_found_or_its_first() {
    let truth = [vec![0, 1], vec![2, 0], vec![]];
    let confusion = Confusion::from_label_lists(&truth, &[1, 1, 0], 3).unwrap();
    assert_eq!(
        confusion.matrix(),
        ndarray::array![[0, 0, 0], [0, 1, 0], [0, 1, 0]]
    );
}
