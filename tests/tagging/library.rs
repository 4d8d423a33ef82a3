//! Whole folders: order, shards and resumption.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::support::{example, fails, succeeds};
use crate::{recognize, tone, write_wav};

fn write_library(root: &Path) {
    let odd = if cfg!(unix) {
        "=b,\"two\nlines\".wav"
    } else {
        "=b,.wav"
    };
    for (number, name) in ["a.wav", odd, "c/ü.WAV", "c/.38 d.wav", "e.wav"]
        .iter()
        .enumerate()
    {
        write_wav(&root.join(name), &tone(110.0 * (number + 1) as f32, 0.5));
    }
    fs::write(root.join("cover.jpg"), "a picture").unwrap();
}

#[test]
fn joined_shards_and_any_threads_equal_one_run() {
    let folder = tempdir().unwrap();
    write_library(folder.path());
    for format in ["--json", "--csv"] {
        let run = |options: [&str; 2]| {
            succeeds(
                example("recognize")
                    .arg(folder.path())
                    .arg(format)
                    .args(options),
            )
        };
        let shards = ["1/3", "2/3", "3/3"].map(|shard| run(["--shard", shard]));
        assert_eq!(shards.concat(), run(["--threads", "1"]));
    }
    let line = &recognize(&[
        folder.path().join("a.wav").as_os_str(),
        "--embeddings".as_ref(),
    ])[0];
    assert!(
        line["embedding"]
            .as_array()
            .unwrap()
            .iter()
            .any(|value| value.as_f64().unwrap() > 0.0)
    );
}

#[test]
fn a_run_that_was_cut_anywhere_resumes_to_the_same_file() {
    let folder = tempdir().unwrap();
    write_library(&folder.path().join("music"));
    for name in ["tags.jsonl", "tags.csv"] {
        let path = folder.path().join(name);
        let run = || {
            succeeds(
                example("recognize")
                    .current_dir(folder.path())
                    .args(["music", "--out", name]),
            )
        };
        run();
        let whole = fs::read(&path).unwrap();
        let inside_odd_name = whole
            .windows(5)
            .position(|bytes| bytes == b"lines")
            .unwrap_or(1);
        let again = ["./music", "--out", name];
        succeeds(example("recognize").current_dir(folder.path()).args(again));
        assert_eq!(fs::read(&path).unwrap(), whole);
        let shard = ["music", "--out", name, "--shard", "1/2"];
        assert!(
            fails(example("recognize").current_dir(folder.path()).args(shard))
                .contains("outside this shard")
        );
        for kept in [
            3,
            inside_odd_name,
            whole.len() / 2,
            whole.len() - 1,
            whole.len(),
        ] {
            fs::write(&path, &whole[..kept]).unwrap();
            run();
            assert_eq!(fs::read(&path).unwrap(), whole, "{name} cut at {kept}");
        }
    }
}

#[test]
fn a_file_of_anything_else_is_left_alone() {
    let folder = tempdir().unwrap();
    let (song, path) = (folder.path().join("=1+1"), folder.path().join("notes.csv"));
    write_wav(&song, &tone(220.0, 0.5));
    let ours = succeeds(
        example("recognize")
            .current_dir(folder.path())
            .args(["=1+1", "--csv"]),
    );
    assert!(ours.contains("\n'=1+1,m"), "{ours}");
    for content in [
        "my notes",
        "a,b\n1,2\n",
        &ours.replace("=1+1,m", "=1+1,other"),
    ] {
        fs::write(&path, content).unwrap();
        assert!(
            fails(example("recognize").arg(&song).arg("--out").arg(&path)).contains("notes.csv")
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
}

#[test]
fn results_resume_with_the_same_weights_in_another_file() {
    let folder = tempdir().unwrap();
    let [first, second, model, out] =
        ["1.wav", "2.wav", "m.safetensors", "tags.jsonl"].map(|name| folder.path().join(name));
    let run = || {
        let mut command = example("recognize");
        command
            .arg(folder.path())
            .arg("--model")
            .arg(&model)
            .arg("--out")
            .arg(&out);
        command
    };
    let pretrained = timbrel_models::Model::pretrained();
    let saved = pretrained.to_bytes();
    fs::write(&model, &saved).unwrap();
    write_wav(&first, &tone(110.0, 0.5));
    succeeds(&mut run());

    // Another program may pad the header otherwise.
    let (length, rest) = saved.split_first_chunk().unwrap();
    let length = u64::from_le_bytes(*length);
    let (header, arrays) = rest.split_at(length as usize);
    fs::write(
        &model,
        [&(length + 8).to_le_bytes(), header, &[b' '; 8], arrays].concat(),
    )
    .unwrap();
    write_wav(&second, &tone(220.0, 0.5));
    succeeds(&mut run());
    succeeds(&mut run());
    assert_eq!(fs::read_to_string(&out).unwrap().lines().count(), 2);

    let thresholds = vec![0.125; pretrained.classes().len()];
    pretrained
        .with_thresholds(thresholds)
        .unwrap()
        .save(&model)
        .unwrap();
    assert!(fails(&mut run()).contains("not from this model"));
}
