//! The `classify` example, as a user runs it.

mod support;

use std::path::Path;
use std::process::Command;

use serde_json::json;
use support::{example, fails, real_data, report, succeeds};

/// Three classes that the second column parts, though it is tiny beside the first.
fn table() -> String {
    let rows = (0..30).map(|row| {
        let class = ["bass", "drums", "electric guitar"][row % 3];
        format!(
            "{},0.00{}{},5,{class}\n",
            1000 * (row / 3),
            row % 3 * 4,
            row % 7
        )
    });
    "noise,signal,constant,label\n".to_owned() + &rows.collect::<String>()
}

const TEST: &str = "noise,signal,constant,label\n\
    4000,0.0001,5,bass\n5000,0.004,5,bass drums\n3000,0.008,5,electric guitar bass\n4000,0.0003,5,drums\n";

fn classify(folder: &Path, train: &str, test: Option<&str>, options: &str) -> Command {
    let mut command = example("classify");
    for (name, text) in [("train", Some(train)), ("test", test)] {
        if let Some(text) = text {
            std::fs::write(folder.join(format!("{name}.csv")), text).unwrap();
            command.args([format!("--{name}"), format!("{name}.csv")]);
        }
    }
    command.current_dir(folder).args(options.split_whitespace());
    command
}

#[test]
fn every_learner_standardises_and_accepts_any_listed_label() {
    let folder = tempfile::tempdir().unwrap();
    let saved = |text: &str| {
        format!(
            "\u{feff}Features\r\n\r\n{}",
            text.replace(',', ";")
                .replace('.', ",")
                .replace('\n', "\r\n")
        )
    };
    for options in [
        "--model svm --c 5 --gamma 0.5",
        "--kernel linear --balanced",
        "--model knn --k 3",
        "--model trees",
        "--model mlp",
    ] {
        let clean = report(classify(folder.path(), &table(), Some(TEST), options));
        assert_eq!(
            (&clean["accuracy"], &clean["chance"]),
            (&json!(0.75), &json!(0.75)),
            "{options}"
        );
        assert_eq!(
            clean["predictions"],
            json!(["bass", "drums", "electric guitar", "bass"])
        );
        assert_eq!(
            report(classify(
                folder.path(),
                &saved(&table()),
                Some(&saved(TEST)),
                options
            )),
            clean
        );
    }
}

#[test]
fn a_grid_is_searched_on_the_training_table() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        "--model knn --k 24,1 --folds 5 --select chi2 --keep 1 --interval --plot confusion.png";
    let report = report(classify(folder.path(), &table(), Some(TEST), options));
    assert_eq!(
        (&report["settings"], &report["columns"]),
        (&json!({"k": 1, "keep": 1}), &json!(["signal"]))
    );
    assert_eq!(report["grid"][1]["accuracy"], 1.0);
    assert!(report["interval"][0].as_f64().unwrap() < 0.75);
    assert!(folder.path().join("confusion.png").exists());

    let text = succeeds(&mut classify(
        folder.path(),
        &table(),
        None,
        "--group noise --folds 5",
    ));
    assert!(
        text.contains("accuracy 100.0% on 30 held-out rows"),
        "{text}"
    );
}

#[test]
fn failures_name_the_file_and_the_place() {
    let folder = tempfile::tempdir().unwrap();
    for (test, options, cause) in [
        (
            TEST.replace("0.004", "NaN"),
            "",
            "test.csv, line 3: column \"signal\"",
        ),
        (TEST.replace("0.004,", ""), "", "test.csv, line 3"),
        (TEST.replace("0.004,", "1,2,"), "", "test.csv, line 3"),
        (
            TEST.replace("signal", "other"),
            "",
            "test.csv: it has the column \"other\"",
        ),
        (TEST.to_owned(), "--model knn --k 31", "train.csv: k is 31"),
        (
            TEST.to_owned(),
            "--ignore nosie",
            "train.csv: it has no column named \"nosie\"",
        ),
        (
            "signal,constant,label\n0,5,bass\n".to_owned(),
            "--group noise --interval",
            "test.csv has no column named \"noise\"",
        ),
        (TEST.to_owned(), "--c -1", "C is -1"),
        (TEST.to_owned(), "--plot train.csv", "already an input"),
    ] {
        let message = fails(&mut classify(folder.path(), &table(), Some(&test), options));
        assert!(message.contains(cause), "{message}");
    }
    assert!(
        fails(&mut classify(folder.path(), &table(), None, "--c 1,2")).contains("needs --test")
    );
}

#[test]
fn idle_options_and_shared_groups_are_warned_of() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = classify(folder.path(), &table(), Some(TEST), "--k 3 --group noise");
    let messages = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(
        messages.contains("--k has no effect") && messages.contains("such as \"4000\""),
        "{messages}"
    );
}

/// `irmas.py` beside this file prints scikit-learn's accuracies.
#[test]
#[ignore = "needs TIMBREL_DATA"]
fn irmas_scores_are_those_of_scikit_learn() {
    for (options, expected, tolerance) in [
        ("--paper", 0.4991, 0.003),
        ("--c 1000 --gamma 0.001", 0.5480, 0.003),
        ("--c 0.05 --gamma 1", 0.3647, 0.003),
        ("--kernel linear --balanced", 0.4778, 0.003),
        ("--balanced --c 0.001", 0.0217, 0.003),
        ("--balanced --c 0.00100001", 0.1261, 0.003),
        ("--one-versus-rest", 0.5585, 0.003),
        ("--model knn --paper", 0.5362, 0.003),
        ("--model knn --k 4 --metric chebyshev", 0.3776, 0.003),
        ("--model trees", 0.5138, 0.025),
        ("--model mlp", 0.5334, 0.025),
    ] {
        let mut command = example("classify");
        command
            .arg("--train")
            .arg(real_data("irmas/features-train.csv"));
        command
            .arg("--test")
            .arg(real_data("irmas/features-test.csv"))
            .args(options.split(' '));
        let report = report(command);
        assert!(
            (report["accuracy"].as_f64().unwrap() - expected).abs() <= tolerance,
            "{options}: {}",
            report["accuracy"]
        );
        assert!((report["chance"].as_f64().unwrap() - 0.36).abs() < 0.01);
    }
}
