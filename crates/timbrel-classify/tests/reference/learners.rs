//! The learners beside scikit-learn's answers, on bad input, and on disk.

use std::fmt::Debug;

use ndarray::{Array2, ArrayView2, Axis, array, concatenate};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_classify::*;

use crate::{Data, assert_close, assert_refused, data, parse};

fn rbf(c: f64, gamma: f64) -> SvmSettings {
    SvmSettings {
        c,
        kernel: Kernel::Rbf { gamma: Some(gamma) },
        ..SvmSettings::default()
    }
}

fn precise(settings: SvmSettings) -> SvmSettings {
    SvmSettings {
        tolerance: 1e-5,
        ..settings
    }
}

#[test]
fn pairwise_machines_decide_as_in_scikit_learn() {
    let Data {
        train,
        labels,
        test,
        answers,
    } = data();
    let weighted = |class_weights| SvmSettings {
        class_weights,
        ..SvmSettings::default()
    };
    for (name, settings, tolerance) in [
        ("default", SvmSettings::default(), 3e-4),
        ("paper", SvmSettings::paper(), 3e-4),
        ("hard", rbf(1000.0, 0.05), 1e-2),
        ("soft", rbf(0.01, 0.5), 3e-4),
        (
            "linear",
            SvmSettings {
                c: 10.0,
                kernel: Kernel::Linear,
                ..SvmSettings::default()
            },
            1e-2,
        ),
        ("balanced", weighted(ClassWeights::Balanced), 3e-4),
        (
            "all at their bounds",
            SvmSettings {
                c: 0.001,
                ..weighted(ClassWeights::Balanced)
            },
            3e-4,
        ),
        (
            "weighted",
            weighted(ClassWeights::Given(vec![0.5, 1.0, 2.0, 4.0])),
            3e-4,
        ),
    ] {
        let (svm, expected) = (
            precise(settings).fit(train.view(), &labels).unwrap(),
            &answers["pairwise"][name],
        );
        assert_close(
            svm.decisions(test.view()).unwrap(),
            &expected["decisions"],
            tolerance,
        );
        assert_eq!(
            svm.predict(test.view()).unwrap(),
            parse::<Vec<usize>>(&expected["labels"]),
            "{name}"
        );
        assert_eq!(svm.importances().is_some(), name == "linear");
        if let Some(importances) = svm.importances() {
            assert_close(importances, &answers["linear_importances"], 0.05);
        }
    }
}

#[test]
fn machines_against_the_rest_decide_as_in_scikit_learn() {
    let Data {
        train,
        labels,
        test,
        answers,
    } = data();
    let columns: Vec<Vec<usize>> = parse(&answers["columns"]);
    for (name, strategy, base) in [
        (
            "one_versus_rest",
            Strategy::OneVersusRest,
            SvmSettings::default(),
        ),
        (
            "per_class",
            Strategy::ColumnsPerClass(columns.clone()),
            rbf(1.0, 0.1),
        ),
        ("ensemble", Strategy::SvmPerClass(columns), rbf(1.0, 0.1)),
    ] {
        let svm = precise(SvmSettings { strategy, ..base })
            .fit(train.view(), &labels)
            .unwrap();
        let decisions = svm.decisions(test.view()).unwrap();
        let per_svm = decisions
            .to_shape((test.nrows(), decisions.ncols() / 4, 4))
            .unwrap();
        let highest = per_svm.fold_axis(Axis(1), f32::MIN, |a, b| a.max(*b));
        for (row, class) in highest.outer_iter().zip(svm.predict(test.view()).unwrap()) {
            assert!(row.iter().all(|&other| other <= row[class]));
        }
        assert_close(highest, &answers[name], 1e-3);
    }
}

#[test]
fn probabilities_are_near_those_of_scikit_learn() {
    let Data {
        train,
        labels,
        test,
        answers,
    } = data();
    for (name, strategy) in [
        ("pairwise_probabilities", Strategy::OneVersusOne),
        ("rest_probabilities", Strategy::OneVersusRest),
    ] {
        let settings = SvmSettings {
            strategy,
            probabilities: true,
            ..SvmSettings::default()
        };
        let ours = settings
            .fit(train.view(), &labels)
            .unwrap()
            .probabilities(test.view())
            .unwrap();
        assert!(
            ours.sum_axis(Axis(1))
                .iter()
                .all(|sum| (sum - 1.0).abs() < 1e-5)
        );
        // The folds differ, and with them the sigmoids.
        let difference = (ours - parse::<Array2<f32>>(&answers[name]))
            .abs()
            .mean()
            .unwrap();
        assert!(difference < 0.02, "{name}: {difference}");
    }
    let plain = SvmSettings::default().fit(train.view(), &labels).unwrap();
    assert_refused(plain.probabilities(test.view()), "`probabilities`");
}

#[test]
fn neither_a_tiny_cache_nor_a_large_mean_changes_the_svm() {
    let Data {
        train,
        labels,
        test,
        ..
    } = data();
    let (train, test) = ((train * 64.0).round() / 64.0, (test * 64.0).round() / 64.0);
    for kernel in [Kernel::Linear, Kernel::Rbf { gamma: Some(0.05) }] {
        let settings = SvmSettings {
            c: 30.0,
            kernel,
            strategy: Strategy::OneVersusRest,
            ..SvmSettings::default()
        };
        let expected = settings
            .fit(train.view(), &labels)
            .unwrap()
            .decisions(test.view())
            .unwrap();
        let svm = SvmSettings {
            cache_bytes: 0,
            ..settings
        }
        .fit((&train + 65536.0).view(), &labels)
        .unwrap();
        let difference = svm.decisions((&test + 65536.0).view()).unwrap() - expected;
        assert!(difference.iter().all(|difference| difference.abs() < 1e-5));
    }
}

#[test]
fn neighbours_vote_as_in_scikit_learn() {
    let Data {
        train,
        labels,
        test,
        answers,
    } = data();
    for (name, k, metric) in [
        ("euclidean", 4, Metric::Euclidean),
        ("manhattan", 10, Metric::Manhattan),
        ("minkowski", 8, Metric::Minkowski(3.5)),
        ("chebyshev", 5, Metric::Chebyshev),
    ] {
        let model = NeighboursSettings { k, metric }
            .fit(train.view(), &labels)
            .unwrap();
        let expected = &answers["neighbours"][name];
        assert_close(
            model.probabilities(test.view()).unwrap(),
            &expected["shares"],
            1e-6,
        );
        assert_eq!(
            model.predict(test.view()).unwrap(),
            parse::<Vec<usize>>(&expected["labels"])
        );
    }
}

#[test]
fn neighbours_equal_a_full_sort_at_any_size_and_with_ties() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for round in 0..60 {
        let (metric, power, widest) =
            [(Metric::Manhattan, 1, 20), (Metric::Euclidean, 2, 200)][round % 2];
        let (rows, columns) = (random.random_range(1..900), random.random_range(1..widest));
        let (levels, k) = (
            random.random_range(1..40),
            random.random_range(1..=rows) / random.random_range(1..9) + 1,
        );
        let k = k.min(rows);
        let mut draw = |rows| {
            Array2::from_shape_simple_fn((rows, columns), || random.random_range(0..levels) as f32)
        };
        let (train, test) = (draw(rows), draw(5));
        // With a class for each row, the votes show exactly which rows were nearest.
        let labels: Vec<usize> = (0..rows).collect();
        let model = NeighboursSettings { k, metric }
            .fit(train.view(), &labels)
            .unwrap();
        for (query, votes) in test
            .outer_iter()
            .zip(model.probabilities(test.view()).unwrap().outer_iter())
        {
            let mut order = labels.clone();
            order.sort_by_cached_key(|&row| {
                (&train.row(row) - &query).abs().powi(power).sum() as u32
            });
            assert!(order[..k].iter().all(|&row| votes[row] == 1.0 / k as f32));
        }
    }
}

#[test]
fn a_large_forest_converges_on_that_of_scikit_learn() {
    let Data {
        train,
        labels,
        test,
        answers,
    } = data();
    let forest = ExtraTreesSettings {
        trees: 2000,
        ..Default::default()
    }
    .fit(train.view(), &labels)
    .unwrap();
    assert_close(
        forest.probabilities(test.view()).unwrap(),
        &answers["tree_probabilities"],
        0.055,
    );
    assert_close(
        forest.importances().to_vec(),
        &answers["tree_importances"],
        0.008,
    );
    assert_eq!(forest.predict(train.view()).unwrap(), labels);
}

#[test]
fn trees_find_the_one_column_that_varies_and_obey_their_depth() {
    let rows = Array2::from_shape_fn(
        (8, 40),
        |(row, column)| if column == 37 { row as f32 } else { 1.0 },
    );
    let labels = [0, 1, 0, 1, 0, 1, 0, 1];
    let forest = ExtraTreesSettings::default()
        .fit(rows.view(), &labels)
        .unwrap();
    assert_eq!(
        (
            forest.predict(rows.view()).unwrap(),
            forest.importances()[37]
        ),
        (labels.to_vec(), 1.0)
    );
    let stumps = ExtraTreesSettings {
        max_depth: Some(0),
        ..Default::default()
    }
    .fit(rows.view(), &labels)
    .unwrap();
    assert!(
        stumps
            .probabilities(rows.view())
            .unwrap()
            .iter()
            .all(|&share| share == 0.5)
    );
}

type Fit = Box<dyn Fn(ArrayView2<f32>, &[usize]) -> Result<Box<dyn Classifier>>>;

fn every_learner() -> Vec<Fit> {
    let svm = |settings: SvmSettings| -> Fit {
        let settings = SvmSettings {
            c: 100.0,
            probabilities: true,
            ..settings
        };
        Box::new(move |rows, labels| {
            let svm = settings.fit(rows, labels)?;
            assert!(
                svm.probabilities(rows)?
                    .sum_axis(Axis(1))
                    .iter()
                    .all(|sum| (sum - 1.0).abs() < 1e-5)
            );
            Ok(Box::new(svm))
        })
    };
    vec![
        svm(SvmSettings::default()),
        svm(SvmSettings {
            kernel: Kernel::Linear,
            class_weights: ClassWeights::Balanced,
            ..SvmSettings::default()
        }),
        svm(SvmSettings {
            strategy: Strategy::OneVersusRest,
            ..SvmSettings::default()
        }),
        Box::new(|rows, labels| {
            Ok(Box::new(
                NeighboursSettings {
                    k: 1,
                    metric: Metric::Minkowski(90.0),
                }
                .fit(rows, labels)?,
            ))
        }),
        Box::new(|rows, labels| Ok(Box::new(ExtraTreesSettings::default().fit(rows, labels)?))),
    ]
}

#[test]
fn constant_columns_duplicate_rows_and_lone_members_work() {
    let distinct = array![[0.0, 3.0, 0.0], [9.0, 3.0, 0.0], [0.0, 3.0, 9.0]];
    let rows = distinct.select(Axis(0), &[0, 0, 0, 0, 1, 1, 2]);
    // One copy of the first row contradicts the others, and no row has class 0 or 3.
    let labels = [1, 1, 1, 2, 2, 2, 4];
    let column_major = rows.t().as_standard_layout().into_owned().reversed_axes();
    for fit in every_learner() {
        for rows in [&rows, &column_major] {
            assert_eq!(
                fit(rows.view(), &labels)
                    .unwrap()
                    .predict(distinct.view())
                    .unwrap(),
                [1, 2, 4]
            );
        }
        let model = fit(rows.view(), &[2; 7]).unwrap();
        assert_eq!(model.predict(distinct.view()).unwrap(), [2; 3]);
        assert_eq!(model.predict(Array2::zeros((0, 3)).view()).unwrap(), [0; 0]);
    }
}

#[test]
fn bad_input_is_refused_by_row_and_column() {
    let rows = array![[0.0, 1.0], [1.0, 0.0]];
    let with_nan = concatenate![Axis(0), rows, array![[0.0, f32::NAN]]];
    for fit in every_learner() {
        assert_refused(
            fit(with_nan.view(), &[0, 1, 1]).map(drop),
            "row 2, column 1",
        );
        assert_refused(fit(rows.view(), &[0]).map(drop), "expected 2 labels");
        assert_refused(fit(rows.view(), &[0, usize::MAX]).map(drop), "below 1000");
        assert_refused(
            fit(Array2::zeros((0, 2)).view(), &[]).map(drop),
            "no training rows",
        );
        let model = fit(rows.view(), &[0, 1]).unwrap();
        assert_refused(model.predict(with_nan.view()), "row 2, column 1");
        assert_refused(model.predict(array![[0.0]].view()), "expected 2 columns");
    }
    assert_refused(rbf(f64::NAN, 1.0).fit(rows.view(), &[0, 1]), "C is NaN");
    assert_refused(rbf(1.0, 0.0).fit(rows.view(), &[0, 1]), "gamma is 0");
    assert_refused(
        NeighboursSettings::paper().fit(rows.view(), &[0, 1]),
        "k is 105",
    );
}

fn assert_stored<M: Stored + PartialEq + Debug>(model: M, fault: (&str, &str)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    model.save(&path).unwrap();
    assert_eq!(M::load(&path).unwrap(), model);

    let text = std::fs::read_to_string(&path).unwrap();
    assert_refused(
        M::from_bytes(text.replace("\"version\":3", "\"version\":4").as_bytes()),
        "version 4",
    );
    assert_refused(
        M::from_bytes(text.replace(M::KIND, "other").as_bytes()),
        "\"other\"",
    );
    assert_refused(
        M::from_bytes(text.replace(fault.0, fault.1).as_bytes()),
        "do not fit",
    );
    std::fs::write(&path, &text[..text.len() / 2]).unwrap();
    assert_refused(M::load(&path), "model.json");
}

/// `Stored::to_bytes` of release 0.1.0 wrote these two.
#[test]
fn models_of_version_1_still_load() {
    let rows = array![[0.0, 0.5], [1.0, -2.0]];
    let svm = Svm::from_bytes(include_bytes!("svm-1.json")).unwrap();
    assert_eq!(svm.predict(rows.view()).unwrap(), [0, 1]);
    let neighbours = Neighbours::from_bytes(include_bytes!("neighbours-1.json")).unwrap();
    assert_eq!(neighbours.predict(rows.view()).unwrap(), [0, 1]);
    assert_refused(
        Svm::from_bytes(include_bytes!("neighbours-1.json")),
        "its kind",
    );
}

/// `Stored::save` wrote these at version 2, from the same two rows.
#[test]
fn models_of_version_2_still_load() {
    let rows = array![[0.0, 0.5], [1.0, -2.0]];
    let models: [&dyn Classifier; 3] = [
        &Svm::from_bytes(include_bytes!("svm-2.json")).unwrap(),
        &Neighbours::from_bytes(include_bytes!("neighbours-2.json")).unwrap(),
        &ExtraTrees::from_bytes(include_bytes!("trees-2.json")).unwrap(),
    ];
    for model in models {
        assert_eq!(model.predict(rows.view()).unwrap(), [0, 1]);
    }
}

#[test]
fn models_load_as_they_were_saved_and_damaged_ones_are_refused() {
    let Data { train, labels, .. } = data();
    let (rows, fewer_classes) = (train.view(), ("\"classes\":4", "\"classes\":2"));
    for kernel in [Kernel::Linear, Kernel::Rbf { gamma: None }] {
        let svm = SvmSettings {
            kernel,
            probabilities: true,
            ..Default::default()
        }
        .fit(rows, &labels);
        assert_stored(svm.unwrap(), ("\"columns\":5", "\"columns\":4"));
    }
    assert_stored(
        NeighboursSettings::default().fit(rows, &labels).unwrap(),
        fewer_classes,
    );
    assert_stored(
        ExtraTreesSettings::default().fit(rows, &labels).unwrap(),
        fewer_classes,
    );
    let taxonomy = r#"[["a", "b"], ["c", "d"]]"#.parse().unwrap();
    let hierarchy = Hierarchy::fit(&taxonomy, &["a", "b", "c", "d"], &labels, |node| {
        SvmSettings::default().fit(rows.select(Axis(0), &node.rows).view(), &node.labels)
    });
    assert_stored(hierarchy.unwrap(), fewer_classes);
}
