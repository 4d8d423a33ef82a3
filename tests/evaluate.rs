//! The `evaluate` example, as a user runs it.

mod support;

use std::path::Path;
use std::process::Command;

use common::tagging::Recognizer;
use ndarray::Array2;
use serde_json::{Value, json};
use support::{example, fails, report, succeeds};

const CLIPS: usize = 12;

fn write_tones(folder: &Path) {
    for clip in 0..CLIPS {
        let tone = Array2::from_shape_fn((1, 16_000), |(_, n)| {
            0.3 * (n as f32 * 0.04 * (clip + 1) as f32).sin()
        });
        timbrel_audio::write_wav(
            folder.join(format!("{clip}.wav")),
            tone.view(),
            16_000,
            Default::default(),
        )
        .unwrap();
    }
}

fn evaluate(folder: &Path, table: &str, options: &str) -> Command {
    std::fs::write(folder.join("labels.csv"), table).unwrap();
    let mut command = example("evaluate");
    command
        .current_dir(folder)
        .arg("labels.csv")
        .args(options.split_whitespace());
    command
}

#[test]
fn each_column_is_judged_by_the_scores_of_its_own_class() {
    let folder = tempfile::tempdir().unwrap();
    write_tones(folder.path());
    let recognizer = Recognizer::load(None).unwrap();
    let tags = Vec::from_iter((0..CLIPS).map(|clip| {
        recognizer
            .tag_file(&folder.path().join(format!("{clip}.wav")))
            .unwrap()
    }));
    let is_in_top_half = |clip: usize, name: &str| {
        let class = tags[0]
            .classes
            .iter()
            .position(|class| class == name)
            .unwrap();
        tags.iter()
            .filter(|other| other.scores[class] < tags[clip].scores[class])
            .count()
            >= CLIPS / 2
    };
    // The labels agree with the model on synth, and are its opposite on piano.
    let rows = (0..CLIPS).map(|clip| {
        let [synth, piano] = [
            is_in_top_half(clip, "synth"),
            !is_in_top_half(clip, "piano"),
        ]
        .map(u8::from);
        format!(
            "{clip}.wav,{synth},{piano},{},{} {}\n",
            if clip < 3 { "0" } else { "" },
            ["Trio Uno", "trio\u{a0}uno"][clip % 2],
            clip / 2
        )
    });
    let table = "file,Synth,piano,drums,group\n".to_owned() + &rows.collect::<String>();

    let report = report(evaluate(folder.path(), &table, "--plots pictures"));
    let classes = &report["classes"];
    assert_eq!(
        [
            &classes["synth"]["ap"],
            &classes["piano"]["auc"],
            &report["macro_auc"]
        ],
        [1.0, 0.0, 0.5]
    );
    assert_eq!(
        [
            &classes["drums"]["negatives"],
            &report["clips"],
            &report["groups"]
        ],
        [3, 12, 6]
    );
    assert_eq!(classes["synth"]["intervals"]["auc"], json!([1.0, 1.0]));
    assert_eq!(
        std::fs::read_dir(folder.path().join("pictures"))
            .unwrap()
            .count(),
        3
    );
    assert!(succeeds(&mut evaluate(folder.path(), &table, "")).contains("1.000 (1.00-1.00)"));
}

#[test]
fn only_test_clips_count_and_a_bad_file_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_tones(folder);
    let table = "file,split,labels\n0.wav,train,piano\n1.wav,test,piano;drums\n2.wav,test,drums\n";
    assert_eq!(report(evaluate(folder, table, ""))["clips"], 2);
    assert_eq!(report(evaluate(folder, table, "--split all"))["clips"], 3);

    let output = evaluate(folder, &table.replace("2.wav", "lost.wav"), "--json")
        .output()
        .unwrap();
    let partial: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&partial["clips"], &partial["failed"]], [1, 1]);
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("lost.wav")
    );

    for (table, options, cause) in [
        (&*table.replace("test", "train"), "", "--split"),
        ("file,labels\n0.wav,kazoo\n", "", "none of its classes"),
        (table, "--model 0.wav", "0.wav"),
        (table, "--plots 0.wav", "cannot create 0.wav"),
    ] {
        let message = fails(&mut evaluate(folder, table, options));
        assert!(message.contains(cause), "{message}");
    }
}
