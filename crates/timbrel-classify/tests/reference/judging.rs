//! Folds, grid search and hierarchies.

use ndarray::Axis;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_classify::*;

use crate::{Data, assert_close, assert_refused, data, parse};

#[test]
fn folds_and_grid_scores_are_those_of_scikit_learn() {
    let Data {
        train,
        labels,
        answers,
        ..
    } = data();
    let folds = Folds::stratified(&labels, 5, None).unwrap();
    assert_eq!(
        folds.iter().map(|fold| fold.test).collect::<Vec<_>>(),
        parse::<Vec<Vec<usize>>>(&answers["folds"])
    );

    let search = folds.grid_search(
        &[(0.1, 0.02), (0.1, 2.0), (5.0, 0.02), (5.0, 2.0)],
        |&(c, gamma), fold| {
            SvmSettings {
                c,
                kernel: Kernel::Rbf { gamma: Some(gamma) },
                ..Default::default()
            }
            .fit(
                train.select(Axis(0), &fold.train).view(),
                &fold.train_labels,
            )?
            .predict(train.select(Axis(0), &fold.test).view())
        },
    );
    let GridSearch {
        best, validations, ..
    } = search.unwrap();
    assert_close(
        validations.iter().map(Validation::mean_accuracy),
        &answers["grid_scores"],
        1e-12,
    );
    assert_eq!(best, answers["grid_best"]);
    let pooled = metrics::accuracy(&labels, &validations[best].predictions).unwrap();
    assert!((pooled - validations[best].mean_accuracy()).abs() < 1e-12);
}

#[test]
fn every_row_is_held_out_once_and_no_group_is_on_both_sides() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for seed in 0..50 {
        let (rows, count) = (random.random_range(40..200), random.random_range(2..8));
        let labels: Vec<usize> = (0..rows).map(|_| random.random_range(0..6)).collect();
        let groups: Vec<usize> = (0..rows)
            .map(|row| {
                if row < 8 {
                    row
                } else {
                    random.random_range(0..12)
                }
            })
            .collect();
        let grouped = Folds::grouped(&labels, &groups, count).unwrap();
        let shuffled = Folds::stratified(&labels, count, Some(seed)).unwrap();
        assert_ne!(shuffled, Folds::stratified(&labels, count, None).unwrap());
        for folds in [&grouped, &shuffled] {
            let mut held_out: Vec<_> = folds.iter().flat_map(|fold| fold.test).collect();
            held_out.sort_unstable();
            assert!(held_out.into_iter().eq(0..rows));
        }
        for Fold { train, test, .. } in grouped.iter() {
            assert!(!test.is_empty());
            assert!(
                test.iter()
                    .all(|&row| train.iter().all(|&other| groups[other] != groups[row]))
            );
        }
        for Fold { test, .. } in shuffled.iter() {
            let share = labels.iter().filter(|&&label| label == 0).count() as f64 / count as f64;
            assert!(
                (test.iter().filter(|&&row| labels[row] == 0).count() as f64 - share).abs() < 1.0
            );
        }
    }
    assert_refused(
        Folds::grouped(&[0, 1, 0], &["a", "a", "b"], 3),
        "number of groups, 2",
    );
}

#[test]
fn grouped_folds_spread_the_classes() {
    let groups: Vec<usize> = (0..36).map(|row| row / 3).collect();
    let labels: Vec<usize> = groups.iter().map(|group| group % 3).collect();
    for fold in Folds::grouped(&labels, &groups, 4).unwrap().iter() {
        assert_eq!(
            (0..3)
                .map(|class| fold
                    .test
                    .iter()
                    .filter(|&&row| labels[row] == class)
                    .count())
                .collect::<Vec<_>>(),
            [3; 3]
        );
    }
}

#[test]
fn the_thesis_trees_have_their_shapes_and_route_every_class() {
    let shapes: [&[usize]; 9] = [
        &[2, 3, 4],
        &[2, 3, 2, 3],
        &[3, 5],
        &[3, 3, 3],
        &[3, 2, 4],
        &[2, 2, 5],
        &[2, 7, 11],
        &[3, 7, 6, 5],
        &[2, 6, 5],
    ];
    for (name, shape) in Taxonomy::THESIS_NAMES.into_iter().zip(shapes) {
        let taxonomy = Taxonomy::thesis(name).unwrap();
        let respelled = |class: &&str| {
            class
                .rsplit('_')
                .collect::<Vec<_>>()
                .join("+")
                .to_uppercase()
        };
        let classes: Vec<String> = taxonomy.classes().iter().rev().map(respelled).collect();
        let labels: Vec<usize> = (0..classes.len()).collect();
        // Each model remembers its task, and answers from it.
        let hierarchy = Hierarchy::fit(&taxonomy, &classes, &labels, |node| {
            Ok::<_, Error>(node.clone())
        })
        .unwrap();
        assert_eq!(
            hierarchy
                .models()
                .iter()
                .map(|node| node.branches)
                .collect::<Vec<_>>(),
            shape
        );
        assert_eq!(hierarchy.tasks(&labels).unwrap(), hierarchy.models());
        assert_eq!(
            Hierarchy::from_models(&taxonomy, &classes, hierarchy.models().to_vec()).unwrap(),
            hierarchy
        );
        assert!(
            taxonomy
                .root_labels(&classes)
                .into_iter()
                .flatten()
                .eq(hierarchy.models()[0].labels.clone())
        );
        let recall = |node: &Node, rows: &[usize]| {
            Ok::<_, Error>(
                rows.iter()
                    .map(|row| node.labels[node.rows.binary_search(row).unwrap()])
                    .collect(),
            )
        };
        assert_eq!(
            hierarchy.predict_with(labels.len(), recall).unwrap(),
            labels
        );
        assert_eq!(
            hierarchy
                .predict_with(1, |_, _| Ok::<_, Error>(vec![99]))
                .unwrap(),
            [classes.len()]
        );
    }
}

#[test]
fn a_tree_that_does_not_fit_its_classes_is_refused() {
    for (tree, cause) in [
        (r#"["a", "b"]"#, "\"c\" is not in it"),
        (
            r#"["a", ["b", "c", "a"]]"#,
            "\"a\" is no class, or is listed twice",
        ),
        (r#"["a", "b", ["c"]]"#, "second branch"),
        (r#"["a", ["b", "c"]]"#, "below node 1"),
    ] {
        assert_refused(
            Hierarchy::fit(&tree.parse().unwrap(), &["a", "b", "c"], &[0], |_| Ok(())),
            cause,
        );
    }
}
