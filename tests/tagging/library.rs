//! Whole folders: order, shards and resumption.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{TempDir, tempdir};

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
            whole.windows(2).position(|bytes| bytes == b"0.").unwrap() + 2,
            inside_odd_name,
            whole.iter().position(|&byte| byte == b'"').unwrap() + 1,
            whole.len() / 2,
            whole.len() - 4,
            whole.len() - 1,
            whole.len(),
        ] {
            fs::write(&path, &whole[..kept]).unwrap();
            run();
            assert_eq!(fs::read(&path).unwrap(), whole, "{name} cut at {kept}");
        }
    }
}

/// `recognize` in `folder`, into its `tags.csv`.
fn tag_into_table(folder: &Path, inputs: &[&str]) -> Command {
    let mut command = example("recognize");
    command.current_dir(folder).args(inputs);
    command.args(["--out", "tags.csv"]);
    command
}

/// A folder with `old/1.wav`, `old/2.wav` and `new.wav`, and the table of the first two.
fn small_library() -> (TempDir, String) {
    let folder = tempdir().unwrap();
    for name in ["old/1.wav", "old/2.wav", "new.wav"] {
        write_wav(&folder.path().join(name), &tone(220.0, 0.5));
    }
    succeeds(&mut tag_into_table(folder.path(), &["old"]));
    let table = fs::read_to_string(folder.path().join("tags.csv")).unwrap();
    (folder, table)
}

#[test]
fn a_file_gets_one_row_however_it_is_named() {
    let (folder, table) = small_library();
    let (root, path) = (folder.path(), folder.path().join("tags.csv"));
    let absolute = root.join("old");
    let spellings = [
        "old",
        "old/../old",
        "./old/2.wav",
        absolute.to_str().unwrap(),
    ];
    let output = tag_into_table(root, &spellings).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("2 of 2 files were in"));
    assert_eq!(fs::read_to_string(&path).unwrap(), table);

    fs::remove_file(&path).unwrap();
    succeeds(&mut tag_into_table(root, &spellings));
    assert_eq!(fs::read_to_string(&path).unwrap(), table);

    let mut printing = example("recognize");
    printing.current_dir(root).args(spellings).arg("--csv");
    assert_eq!(succeeds(&mut printing), table);

    fs::rename(&absolute, root.join("moved")).unwrap();
    let output = tag_into_table(root, &["moved"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("is not found"));
}

/// `recognize input --out results`, given in `folder`. Both count from `root`.
fn tag_from(root: &Path, folder: &str, input: &str, results: &str) -> Command {
    let mut command = example("recognize");
    command.current_dir(root.join(folder));
    command.args([input, "--out"]).arg(root.join(results));
    command
}

/// The albums `a` and `b`, and loose tracks, which only their folders tell apart.
fn write_twin_albums(root: &Path) {
    for name in ["1.wav", "a/1.wav", "a/2.wav", "b/1.wav", "b/2.wav"] {
        write_wav(&root.join(name), &tone(220.0, 0.5));
    }
}

fn count_rows(results: &Path) -> usize {
    let text = fs::read_to_string(results).unwrap();
    text.lines().filter(|line| line.contains(".wav")).count()
}

#[test]
fn every_file_gets_one_row_from_whichever_folders_the_commands_are_given() {
    let orders = [
        [("a", ".", 2), ("b", ".", 4), (".", "a", 4), (".", ".", 5)],
        [
            (".", "1.wav", 1),
            ("a", ".", 3),
            ("b", "..", 5),
            (".", ".", 5),
        ],
        [
            ("a", "../b", 2),
            ("b", ".", 2),
            ("a", ".", 4),
            ("a", "..", 5),
        ],
    ];
    for (commands, results) in orders.into_iter().zip(["t.csv", "t.jsonl", "b/t.csv"]) {
        let root = tempdir().unwrap();
        write_twin_albums(root.path());
        for (folder, input, rows) in commands {
            succeeds(&mut tag_from(root.path(), folder, input, results));
            let found = count_rows(&root.path().join(results));
            assert_eq!(found, rows, "{results}: {input} in {folder}");
        }
    }
}

#[test]
fn results_go_on_when_they_move_with_their_music_or_lose_their_note() {
    let folder = tempdir().unwrap();
    let (old, root) = (folder.path().join("old"), folder.path().join("new"));
    write_twin_albums(&old);
    succeeds(&mut tag_from(&old, ".", "a", "beside.csv"));
    assert!(!old.join(".beside.csv.base").exists());
    succeeds(&mut tag_from(&old, "a", "2.wav", "t.csv"));
    fs::rename(&old, &root).unwrap();
    let (results, note) = (root.join("t.csv"), root.join(".t.csv.base"));
    let written = fs::read_to_string(&note).unwrap();
    assert_eq!(written, "{\"version\":1,\"folder\":\"a\"}\n");
    succeeds(&mut tag_from(&root, ".", "a/2.wav", "t.csv"));

    fs::write(&note, written.replace('1', "2")).unwrap();
    assert!(fails(&mut tag_from(&root, "a", ".", "t.csv")).contains("newer timbrel"));
    fs::remove_file(&note).unwrap();
    assert!(fails(&mut tag_from(&root, ".", "a", "t.csv")).contains("might repeat"));
    assert_eq!(count_rows(&results), 1);
    succeeds(&mut tag_from(&root, "a", ".", "t.csv"));
    assert_eq!(count_rows(&results), 2);
    assert_eq!(fs::read_to_string(&note).unwrap(), written);

    // A new table does not inherit the note of an old one.
    fs::remove_file(&results).unwrap();
    for _ in 0..2 {
        succeeds(&mut tag_from(&root, ".", "1.wav", "t.csv"));
        assert_eq!(count_rows(&results), 1);
    }
}

#[test]
fn results_with_no_note_or_anothers_are_not_taken_for_other_music() {
    let folder = tempdir().unwrap();
    let (root, results) = (folder.path(), folder.path().join("t.csv"));
    for (name, seconds) in [("a/1.wav", 0.5), ("b/1.wav", 2.0), ("c/2.wav", 0.5)] {
        write_wav(&root.join(name), &tone(220.0, seconds));
    }
    let redirect = |album: &str| {
        let mut command = example("recognize");
        command.current_dir(root.join(album)).args([".", "--csv"]);
        fs::write(&results, succeeds(&mut command)).unwrap();
    };
    redirect("a");
    assert!(fails(&mut tag_from(root, "b", ".", "t.csv")).contains("of other music"));
    // No row is found from there, so that folder must not be noted.
    succeeds(&mut tag_from(root, "c", ".", "t.csv"));
    succeeds(&mut tag_from(root, "a", "..", "t.csv"));
    assert_eq!(count_rows(&results), 3);

    // Namesakes beside the results do not outweigh music that fits.
    fs::remove_file(root.join(".t.csv.base")).unwrap();
    fs::copy(root.join("b/1.wav"), root.join("1.wav")).unwrap();
    redirect("a");
    succeeds(&mut tag_from(root, "a", ".", "t.csv"));
    assert_eq!(count_rows(&results), 1);

    redirect("b");
    assert!(fails(&mut tag_from(root, "b", ".", "t.csv")).contains(".t.csv.base"));
    assert_eq!(count_rows(&results), 1);
}

#[test]
fn the_same_command_goes_on_after_edits_and_says_which_row_is_stale() {
    for results in ["t.csv", "b/t.csv"] {
        let folder = tempdir().unwrap();
        let root = folder.path();
        write_twin_albums(root);
        succeeds(&mut tag_from(root, ".", "a", results));
        for name in ["a/1.wav", "a/3.wav"] {
            write_wav(&root.join(name), &tone(220.0, 2.0));
        }
        let output = tag_from(root, ".", "a", results).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("1.wav\" has another length"));
        assert_eq!(count_rows(&root.join(results)), 3);
    }
}

#[test]
fn one_row_that_is_found_does_not_hide_that_the_rest_have_moved() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    write_twin_albums(root);
    let tag = |album| {
        let mut command = tag_from(root, album, ".", "t.csv");
        command.arg(root.join("1.wav"));
        command
    };
    succeeds(&mut tag("a"));
    fs::rename(root.join("a"), root.join("moved")).unwrap();
    assert!(fails(&mut tag("moved")).contains("might repeat"));
}

#[cfg(target_os = "linux")]
#[test]
fn rows_can_count_from_a_folder_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempdir().unwrap();
    let root = folder.path();
    write_twin_albums(root);
    let odd = root.join(std::ffi::OsStr::from_bytes(b"100% caf\xe9"));
    fs::rename(root.join("a"), &odd).unwrap();
    succeeds(tag_from(root, ".", ".", "t.csv").current_dir(odd));
    succeeds(&mut tag_from(root, "b", "..", "t.csv"));
    assert_eq!(count_rows(&root.join("t.csv")), 5);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempdir().unwrap();
    for name in [b"\xb1/1.wav", b"\xb0/1.wav"] {
        let file = folder.path().join(std::ffi::OsStr::from_bytes(name));
        write_wav(&file, &tone(220.0, 0.5));
        succeeds(&mut tag_into_table(folder.path(), &["."]));
    }
    let absolute = folder.path().to_str().unwrap();
    succeeds(&mut tag_into_table(folder.path(), &[absolute]));
    let table = fs::read_to_string(folder.path().join("tags.csv")).unwrap();
    let names = table.lines().map(|line| line.split(',').next().unwrap());
    assert!(names.eq(["file", "./%B1/1.wav", "./%B0/1.wav"]), "{table}");
}

#[test]
fn a_shard_without_a_header_resumes_inside_its_first_row() {
    let (folder, table) = small_library();
    let (path, row) = (
        folder.path().join("tags.csv"),
        &table[table.find("old/2").unwrap()..],
    );
    fs::write(&path, &row[..row.len() / 2]).unwrap();
    succeeds(&mut tag_into_table(
        folder.path(),
        &["old", "--shard", "2/2"],
    ));
    assert_eq!(fs::read_to_string(&path).unwrap(), row);
}

#[test]
fn a_table_that_was_saved_again_goes_on() {
    let (folder, table) = small_library();
    let path = folder.path().join("tags.csv");
    let quoted = |line: &str| format!("\"{}\"\r\n", line.replace(',', "\",\""));
    for saved in [
        format!("\u{feff}{table}"),
        format!("My music,,\n,,\n{table},,,\n\n"),
        table.replace("file,model", "File,MODEL"),
        table.lines().map(quoted).collect(),
        table.replace("1.wav", "12\" mix.wav"),
        table.trim_end().to_owned(),
        Vec::from_iter(table.lines().map(|line| line.replace(",0.", ",0.0"))).join("\n"),
    ] {
        fs::write(&path, &saved).unwrap();
        succeeds(&mut tag_into_table(folder.path(), &["new.wav"]));
        succeeds(&mut tag_into_table(folder.path(), &["old/2.wav"]));
        let now = fs::read_to_string(&path).unwrap();
        let added = now.strip_prefix(&saved).expect("nothing is lost");
        assert!(added.trim_start().starts_with("new.wav,"), "{now}");
        assert_eq!(added.trim().lines().count(), 1, "{now}");
    }
}

#[test]
fn a_table_that_cannot_go_on_is_kept_and_the_cause_named() {
    let (folder, table) = small_library();
    let path = folder.path().join("tags.csv");
    let mut quoted_score = table.clone();
    quoted_score.insert(table.find("\nold/2").unwrap() - "0.000000".len(), '"');
    let mut quoted_end = table.clone();
    quoted_end.insert(table.len() - "0.000000\n".len(), '"');
    let latin = table.bytes().map(|x| if x == b'w' { 0xf6 } else { x });
    for (saved, cause) in [
        (
            table.replacen("old", "\"old", 1).into_bytes(),
            "row 2 opens a quote",
        ),
        (quoted_score.into_bytes(), "row 2 opens a quote"),
        (quoted_end.into_bytes(), "row 3 opens a quote"),
        (
            table.replace("file,model", "model,file").into_bytes(),
            "another order",
        ),
        (table.replace(',', ";").into_bytes(), "semicolons"),
        (
            table.replace('\n', ",mine\n").into_bytes(),
            "has 15 columns",
        ),
        (latin.collect(), "UTF-8"),
    ] {
        fs::write(&path, &saved).unwrap();
        let message = fails(&mut tag_into_table(folder.path(), &["new.wav"]));
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read(&path).unwrap(), saved);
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
        "f,m",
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
