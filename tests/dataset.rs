//! The `dataset` example, as a user runs it.

mod support;

use std::path::Path;
use std::process::Stdio;

use ndarray::Array2;
use serde_json::{Value, json};
use support::{example, fails, real_data, succeeds};
use tempfile::tempdir;
use timbrel_datasets::corpus::{Errata, MedleyDbOptions};
use timbrel_datasets::dataset::Settings;
use timbrel_datasets::table::Table;
use timbrel_datasets::{Clips, Corpus, Dataset, mix};

fn write_folders(root: &Path) {
    for take in 0..10 {
        let folder = root
            .join(["flute", "oboe"][take % 2])
            .join(format!("player {}", take / 2));
        std::fs::create_dir_all(&folder).unwrap();
        let tone = Array2::from_shape_fn((2, 22_050), |(_, n)| {
            (n as f32 * 0.02 * (1 + take) as f32).sin()
        });
        timbrel_audio::write_wav(
            folder.join("a.wav"),
            tone.view(),
            44_100,
            Default::default(),
        )
        .unwrap();
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn folders_are_counted_built_and_audited() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    write_folders(root.path());
    let folders = || {
        let mut command = example("dataset");
        command.arg("folders").arg(root.path());
        command
    };
    assert_eq!(
        parse(&succeeds(folders().arg("--counts"))),
        json!({ "flute": 5, "oboe": 5 })
    );
    let mixed = [
        "--seconds=0.2",
        "--per-class=10",
        "--combinations=flute,oboe,flute+oboe",
        "--out",
    ];
    succeeds(folders().args(mixed).arg(out.path().join("a")));
    succeeds(
        folders()
            .arg("--paper")
            .args(mixed)
            .arg(out.path().join("b")),
    );

    let audit = parse(&succeeds(
        example("dataset")
            .args(["audit", "--strict", "--json"])
            .arg(out.path().join("a/manifest.csv")),
    ));
    assert_eq!(audit["classes"]["flute+oboe"]["test"]["clips"], 2);
    assert!(
        fails(
            example("dataset")
                .args(["audit", "--strict"])
                .arg(out.path().join("b"))
        )
        .contains("leaks")
    );

    assert!(fails(folders().arg("--out").arg(out.path())).contains("holds other files"));
    assert!(
        fails(
            folders()
                .args(["--seconds=nan", "--out"])
                .arg(out.path().join("c"))
        )
        .contains("seconds is NaN")
    );
    assert!(
        fails(
            folders()
                .args(["--combinations=tuba", "--out"])
                .arg(out.path().join("c"))
        )
        .contains("one of flute, oboe")
    );
    assert!(
        fails(
            example("dataset")
                .args(["irmas", "--counts"])
                .arg(root.path())
        )
        .contains("expected IRMAS-TrainingData")
    );
}

#[test]
fn a_killed_build_and_shards_give_the_clips_of_one_run() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    write_folders(root.path());
    let build = |name: &str, option: &str| {
        let mut command = example("dataset");
        command
            .arg("folders")
            .arg(root.path())
            .args([
                "--seconds=0.3",
                "--per-class=100",
                "--noise",
                option,
                "--out",
            ])
            .arg(out.path().join(name));
        command
    };
    let mut child = build("killed", "--threads=3")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !out.path().join("killed/train").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    succeeds(&mut build("killed", "--threads=2"));
    succeeds(&mut build("whole", "--threads=1"));

    let shards = ["--shard=1/3", "--shard=2/3", "--shard=3/3"].map(|shard| {
        build("shards", shard)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(
        shards
            .into_iter()
            .all(|mut shard| shard.wait().unwrap().success())
    );

    let [killed, shards, whole] = ["killed", "shards", "whole"].map(|name| {
        let entries = walkdir::WalkDir::new(out.path().join(name))
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .map(|entry| {
                (
                    entry.file_name().to_owned(),
                    std::fs::read(entry.path()).ok(),
                )
            })
            .collect::<Vec<_>>()
    });
    assert!(killed.len() > 200 && killed == whole && shards == whole);
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn medleydb_counts_are_table_4_8() {
    let counts = succeeds(
        example("dataset")
            .arg("medleydb")
            .arg(real_data("medleydb"))
            .args(["--paper", "--counts"]),
    );
    let table = json!({ "bass": 84, "drums": 152, "guitars": 120, "piano": 72, "strings": 150, "vocals": 151, "woodwinds": 54 });
    assert_eq!(parse(&counts), table);
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn the_errata_leave_143_songs_and_46_are_medleydbs() {
    let table = Table::read(real_data("musdb18/tracklist.csv"), &["track name"]).unwrap();
    let left = |errata: Errata| {
        table
            .rows()
            .filter(|row| !errata.lists(row.text(0)))
            .count()
    };
    assert_eq!(
        (
            table.rows().len(),
            left(Errata::Thesis),
            left(Errata::Published)
        ),
        (150, 143, 142)
    );

    let folder = tempdir().unwrap();
    let rows: String = table
        .rows()
        .map(|row| format!("{}.wav,x,test,{}\n", row.line(), row.text(0)))
        .collect();
    std::fs::write(
        folder.path().join("songs.csv"),
        format!("file,label,split,song\n{rows}"),
    )
    .unwrap();
    let mut options = MedleyDbOptions::paper();
    options.class_map = ["strings", "winds", "voices", "percussion", "electric"]
        .into_iter()
        .map(|family| (family, "any"))
        .collect();
    let (mut medleydb, _) = Corpus::medleydb(real_data("medleydb"), &options).unwrap();
    medleydb.follow_split(&Clips::read(folder.path().join("songs.csv")).unwrap().0);
    let shared: std::collections::BTreeSet<_> = medleydb
        .stems()
        .iter()
        .filter(|stem| stem.split.is_some())
        .map(|stem| &stem.song)
        .collect();
    assert_eq!(shared.len(), 46);
}

/// Both corpora at their full size: the real names and metadata, with one short tone for every stem.
#[cfg(unix)]
#[test]
#[ignore = "needs TIMBREL_DATA"]
fn musdb18_and_medleydb_built_apart_agree_on_every_shared_artist() {
    let folder = tempdir().unwrap();
    let [tone, musdb18, medleydb] =
        ["tone.wav", "musdb18", "medleydb"].map(|name| folder.path().join(name));
    timbrel_audio::write_wav(
        &tone,
        Array2::from_elem((1, 800), 0.5).view(),
        8000,
        Default::default(),
    )
    .unwrap();
    let link = |target: &Path, path: &Path| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target.canonicalize().unwrap(), path).unwrap();
    };
    for row in Table::read(real_data("musdb18/tracklist.csv"), &["track name"])
        .unwrap()
        .rows()
    {
        for class in ["vocals", "drums", "bass", "other"] {
            link(
                &tone,
                &musdb18.join(format!("train/{}/{class}.wav", row.text(0))),
            );
        }
    }
    for name in [
        "Metadata",
        "artist_index.json",
        "tracklist_v1.txt",
        "tracklist_v2.txt",
    ] {
        link(&real_data("medleydb").join(name), &medleydb.join(name));
    }
    for path in std::fs::read_dir(medleydb.join("Metadata")).unwrap() {
        let metadata = std::fs::read_to_string(path.unwrap().path()).unwrap();
        let stems: std::collections::BTreeSet<_> = metadata
            .split_whitespace()
            .filter(|word| word.contains("_STEM_"))
            .collect();
        stems
            .into_iter()
            .for_each(|stem| link(&tone, &medleydb.join("Audio").join(stem)));
    }

    let corpora = [
        Corpus::musdb18(musdb18, Errata::Published),
        Corpus::medleydb(medleydb, &MedleyDbOptions::default()),
    ]
    .map(|found| found.unwrap().0);
    for seed in 0..5 {
        let [first, second] = corpora.each_ref().map(|corpus| {
            let mut settings = Settings::new(corpus);
            (settings.seed, settings.seconds, settings.rate_hz) = (seed, Some(0.05), 8000);
            let (dataset, warnings) = Dataset::open(corpus, &settings, |_| {}).unwrap();
            assert!(warnings.is_empty(), "{warnings:?}");
            let side = |index| {
                let example = dataset.example(seed, index).unwrap();
                let song = &corpus.stems()[example.sources[0].stem].song;
                (
                    song.to_lowercase()
                        .replace(|c: char| !c.is_alphanumeric(), ""),
                    example.split,
                )
            };
            (0..dataset.len())
                .map(side)
                .collect::<std::collections::HashMap<_, _>>()
        });
        let agreed: Vec<_> = first
            .iter()
            .filter_map(|(song, side)| Some(second.get(song)? == side))
            .collect();
        assert_eq!(agreed, [true; 45], "46 songs, less one in the errata");
    }
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn real_stem_files_give_the_same_clips_written_and_lazily() {
    let (root, out) = (real_data("musdb18"), tempdir().unwrap());
    succeeds(
        example("dataset")
            .arg("musdb18")
            .arg(&root)
            .args(["--seconds=2", "--out"])
            .arg(out.path()),
    );
    let (clips, _) = Clips::read(out.path()).unwrap();
    assert_eq!(clips.clips.len(), 14);

    let (corpus, _) = Corpus::musdb18(&root, Errata::Published).unwrap();
    let mut settings = Settings::new(&corpus);
    settings.seconds = Some(2.0);
    let (lazy, _) = Dataset::open(&corpus, &settings, |_| {}).unwrap();
    for (index, clip) in clips.clips.iter().enumerate() {
        let written = timbrel_audio::read(&clip.path).unwrap().samples;
        assert!(
            written == lazy.example(0, index).unwrap().samples,
            "{}",
            clip.path.display()
        );
        // Of these classes, only the bass lies almost wholly at low frequencies.
        let samples = written.row(0).to_vec();
        let slopes: Vec<_> = samples.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if clip.sources.len() == 1 {
            assert_eq!(
                mix::rms(&slopes) < 0.05 * mix::rms(&samples),
                clip.labels[0],
                "{}",
                clip.path.display()
            );
        }
    }
}
