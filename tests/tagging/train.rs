//! Training on classes that differ in pitch.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::tempdir;
use timbrel_models::Model;

use crate::support::{example, fails, succeeds};
use crate::{recognize, tone, write_wav};

const CLASSES: [(&str, f32); 2] = [("low", 200.0), ("high", 2000.0)];

/// A folder per class, the same as a table, and a clip of each class that neither has.
fn write_data(root: &Path) {
    let mut table = "file,labels,artists\n".to_owned();
    for (class, hz) in CLASSES {
        for player in 0..5 {
            let name = format!("data/{class}/{class}{player}/a.wav");
            write_wav(
                &root.join(&name),
                &tone(hz * (0.8 + 0.1 * player as f32), 1.0),
            );
            table += &format!("{name},{class},{class}{player}\n");
        }
        write_wav(&root.join(format!("{class}.wav")), &tone(hz * 1.02, 1.0));
    }
    fs::write(root.join("table.csv"), table).unwrap();
}

fn train(root: &Path, arguments: &str) -> Command {
    let mut command = example("train");
    command
        .current_dir(root)
        .args(["--out", "m.safetensors", "--cache", "cache"])
        .args(arguments.split(' '));
    command
}

fn assert_learned(root: &Path) {
    for (class, other) in [("low", "high"), ("high", "low")] {
        let line = &recognize(&[
            root.join(format!("{class}.wav")),
            "--model".into(),
            root.join("m.safetensors"),
        ])[0];
        assert!(
            line["scores"][class].as_f64() > line["scores"][other].as_f64(),
            "{line}"
        );
    }
}

#[test]
fn one_seed_gives_one_model_on_any_threads_and_after_a_kill() {
    let folder = tempdir().unwrap();
    let (root, model) = (folder.path(), folder.path().join("m.safetensors"));
    write_data(root);
    let arguments = "data --seconds 0.4 --steps 150 --batch 4";
    succeeds(train(root, arguments).args(["--threads", "1"]));
    assert_learned(root);
    let curves = fs::read_to_string(root.join("m.curves.csv")).unwrap();
    assert!(
        curves.starts_with("step,seconds,learning_rate,loss,score\n50,")
            && root.join("m.curves.png").exists()
    );
    let first = fs::read(&model).unwrap();

    fs::remove_file(&model).unwrap();
    let mut child = train(root, arguments)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while !root.join("m.checkpoint").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    if root.join("m.checkpoint").exists() {
        assert!(fails(train(root, arguments).args(["--seed", "1"])).contains("m.checkpoint"));
    }
    succeeds(train(root, arguments).args(["--threads", "3"]));
    assert!(fs::read(&model).unwrap() == first && !root.join("m.checkpoint").exists());
}

#[test]
fn new_classes_are_learned_from_the_pretrained_model() {
    let folder = tempdir().unwrap();
    write_data(folder.path());
    succeeds(&mut train(
        folder.path(),
        "data --from pretrained --steps 40 --batch 8",
    ));
    assert_learned(folder.path());

    let (before, after) = (
        Model::pretrained(),
        Model::load(folder.path().join("m.safetensors")).unwrap(),
    );
    let mut arrays = before.network().weights().zip(after.network().weights());
    let changed = arrays
        .find(|(before, after)| before != after)
        .map(|((name, _), _)| name);
    assert_eq!(
        changed,
        Some("8.weight"),
        "the first layer after the blocks"
    );
}

#[test]
fn a_folder_without_other_instruments_is_warned_of() {
    let folder = tempdir().unwrap();
    write_data(folder.path());
    let is_warned = || {
        let arguments = "data --seconds 0.4 --steps 1 --batch 2";
        let output = train(folder.path(), arguments).output().unwrap();
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stderr).contains("no folder `other`")
    };
    fs::create_dir(folder.path().join("data/Other")).unwrap();
    assert!(is_warned());
    write_wav(&folder.path().join("data/Other/a.wav"), &tone(700.0, 1.0));
    assert!(!is_warned());
}

#[test]
fn other_networks_and_features_are_trained_from_a_table() {
    let folder = tempdir().unwrap();
    write_data(folder.path());
    for model in [
        "--architecture musdb-dense --features mfcc --components 4",
        "--architecture shallow --features mfcc-means --stereo --softmax",
        "--architecture lenet --features bark --rate 32000",
    ] {
        succeeds(&mut train(
            folder.path(),
            &format!("table.csv --seconds 0.2 --steps 60 --batch 8 {model}"),
        ));
        assert_learned(folder.path());
    }
}

#[test]
fn a_test_artist_stays_out_of_training() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    write_data(root);
    let clean = "file,labels,artists,split\n\
        data/low/low0/a.wav,low,Ann,\ndata/high/high0/a.wav,high,Bo,\nhigh.wav,high,Cy Young,test\n";
    let models = ["", "low.wav,low,cy young,\n"].map(|more| {
        fs::write(root.join("sides.csv"), format!("{clean}{more}")).unwrap();
        let arguments = "sides.csv --architecture shallow --seconds 0.2 --steps 2 --batch 2";
        succeeds(&mut train(root, arguments));
        fs::read(root.join("m.safetensors")).unwrap()
    });
    assert!(models[0] == models[1]);
}

#[test]
fn mistakes_are_explained_before_any_training() {
    let folder = tempdir().unwrap();
    write_data(folder.path());
    write_wav(&folder.path().join("mute/a/1.wav"), &tone(200.0, 0.5));
    write_wav(&folder.path().join("mute/b/1.wav"), &[0.0; 8000]);
    let mut clash = example("train");
    assert!(
        fails(
            clash
                .current_dir(folder.path())
                .args(["data", "--out", "m.checkpoint"])
        )
        .contains("another name")
    );
    for (arguments, cause) in [
        ("nowhere", "nowhere"),
        ("data --minutes 0", "--minutes is 0"),
        ("data --seconds 100", "from 0.1 to 60"),
        ("data --components 3", "dense net"),
        ("table.csv --midi data", "folder per class"),
        ("data --from table.csv", "table.csv"),
        ("data --strict middle", "middle"),
        ("mute", "silent or unreadable"),
    ] {
        let message = fails(&mut train(folder.path(), arguments));
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}
