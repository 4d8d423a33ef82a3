//! The manual's commands for shards, run as they are written under GNU parallel.

#![cfg(unix)]

mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use support::{contents, example, real_data, succeeds};
use tempfile::{TempDir, tempdir};

/// Both the home folder and the checkout of someone who follows the manual.
fn home() -> TempDir {
    let home = tempdir().unwrap();
    let program = example("recognize").get_program().to_owned();
    let release = home.path().join("target/release");
    fs::create_dir_all(&release).unwrap();
    symlink(
        Path::new(&program).parent().unwrap(),
        release.join("examples"),
    )
    .unwrap();
    home
}

/// Fills a folder with eleven clips, so that the eight shards are uneven.
fn add_music(folder: &Path) {
    for number in 1..=11 {
        let album = folder.join(format!("album {}", number % 3));
        fs::create_dir_all(&album).unwrap();
        let clip = real_data(&format!("eval/mixes/mixes-{number:03}.ogg"));
        fs::copy(clip, album.join(format!("{number}.ogg"))).unwrap();
    }
}

fn run(home: &TempDir, script: &str) -> String {
    let script = format!("PATH=\"$HOME/target/release/examples:$PATH\"\n{script}");
    let mut bash = Command::new("bash");
    succeeds(
        bash.args(["-ec", &script])
            .current_dir(home)
            .env("HOME", home.path()),
    )
}

/// The line of a page that starts in this way.
fn line<'a>(page: &'a str, start: &str) -> &'a str {
    page.lines()
        .find(|line| line.starts_with(start))
        .expect(start)
}

#[test]
#[ignore = "needs GNU parallel and TIMBREL_DATA"]
fn the_shards_of_recognize_equal_one_run() {
    let (home, page) = (home(), include_str!("../docs/recognize.md"));
    add_music(&home.path().join("Music"));
    let whole = run(&home, "recognize ~/Music --json");
    assert_eq!(whole.lines().count(), 11);
    run(&home, line(page, "parallel "));
    assert_eq!(run(&home, "cat tags.jsonl"), whole);

    // Slurm gives each task of an array these two variables.
    fs::write(
        home.path().join("task.sh"),
        line(page, "recognize ~/Music --shard"),
    )
    .unwrap();
    run(
        &home,
        "parallel SLURM_ARRAY_TASK_ID={} SLURM_ARRAY_TASK_COUNT=8 sh task.sh ::: {1..8}",
    );
    assert_eq!(run(&home, "cat tags-{1..8}.jsonl"), whole);
}

#[test]
#[ignore = "needs GNU parallel and TIMBREL_DATA"]
fn the_shards_of_features_equal_one_run() {
    let home = home();
    add_music(&home.path().join("music"));
    run(&home, "features music/ --feature mel --out whole/");
    run(
        &home,
        line(include_str!("../docs/features.md"), "parallel "),
    );
    let [whole, joined] = ["whole", "mels"].map(|name| contents(&home.path().join(name)));
    assert!(whole.len() == 11 && joined == whole);
}

#[test]
#[ignore = "needs GNU parallel and TIMBREL_DATA"]
fn the_shards_of_dataset_equal_one_run() {
    let home = home();
    symlink(real_data("musdb18"), home.path().join("musdb18")).unwrap();
    run(&home, "dataset musdb18 ~/musdb18 --out whole");
    run(
        &home,
        line(include_str!("../docs/datasets.md"), "parallel "),
    );
    let [whole, joined] = ["whole", "clips"].map(|name| contents(&home.path().join(name)));
    assert!(whole.len() > 8 && joined == whole);
}
