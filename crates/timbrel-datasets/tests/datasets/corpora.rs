//! Finding each corpus, at its full size. The readers open no audio, so the files are empty.

use std::collections::BTreeSet;

use tempfile::tempdir;
use timbrel_datasets::corpus::{Bleed, ClassMap, Errata, MedleyDbOptions};
use timbrel_datasets::{Corpus, Split};

use crate::trees::{MUSDB_CLASSES, assert_warned, medleydb_song, write};

#[test]
fn both_editions_of_musdb18_are_found_among_litter() {
    let root = tempdir().unwrap();
    let named = ["Leaf - Wicked", "PR - Oh No", "BKS - Bulldozer"].map(String::from);
    for (number, song) in named
        .into_iter()
        .chain((3..150).map(|n| format!("Band {} - Song {n}", n / 2)))
        .enumerate()
    {
        let side = if number < 100 { "train" } else { "test" };
        write(
            root.path()
                .join(format!("a/musdb18/{side}/{song}.stem.mp4")),
            "",
        );
        write(
            root.path()
                .join(format!("a/musdb18/{side}/._{song}.stem.mp4")),
            "",
        );
        write(
            root.path()
                .join(format!("a/__MACOSX/{side}/Ghost {song}.stem.mp4")),
            "",
        );
        for name in MUSDB_CLASSES
            .iter()
            .chain(&["mixture"])
            .filter(|name| (number, **name) != (7, "bass"))
        {
            write(
                root.path()
                    .join(format!("b/musdb18hq/{side}/{song}/{name}.wav")),
                "",
            );
        }
    }
    let (stem_files, warnings) = Corpus::musdb18(root.path().join("a"), Errata::Thesis).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    assert_eq!(stem_files.counts(), MUSDB_CLASSES.map(|class| (class, 148)));
    assert_eq!(
        stem_files.stems()[..4]
            .iter()
            .map(|stem| stem.track.unwrap())
            .collect::<Vec<_>>(),
        [4, 1, 2, 3]
    );

    let (lossless, warnings) = Corpus::musdb18(root.path().join("b"), Errata::Published).unwrap();
    assert_eq!(lossless.counts()[1..3], [("drums", 147), ("bass", 146)]);
    assert_warned(&warnings, &["Song 7", "bass.wav is missing"]);

    let (both, _) = Corpus::musdb18(root.path(), Errata::Published).unwrap();
    assert_eq!(both.stems().len(), 4 * 147);
    assert_eq!(
        both.stems()
            .iter()
            .filter(|stem| stem.track.is_some())
            .count(),
        1
    );
}

#[test]
fn medleydb_names_what_is_wrong_and_goes_on() {
    let folder = tempdir().unwrap();
    let root = &folder.path().join("V1");
    for song in 0..196 {
        let bleed = if song < 80 {
            ["'yes'", "yes", "true"][song % 3]
        } else {
            "'no'"
        };
        medleydb_song(
            root,
            &format!("Band{song}_Song"),
            bleed,
            &["Drum Set", "[violin, cello]", "trumpet"],
            None,
        );
    }
    medleydb_song(
        root,
        "Odd_Song",
        "no",
        &["kazoo", "piano", "[flute, piano]"],
        None,
    );
    write(
        root.join("Bad_Song/Bad_Song_METADATA.yaml"),
        "stems: [unclosed",
    );
    write(root.join("Bare_Song/Bare_Song_METADATA.yaml"), "just text");

    let (corpus, warnings) = Corpus::medleydb(folder.path(), &MedleyDbOptions::paper()).unwrap();
    let expected = [
        ("bass", 0),
        ("drums", 196),
        ("guitars", 0),
        ("piano", 2),
        ("strings", 196),
        ("vocals", 0),
        ("woodwinds", 1),
    ];
    assert_eq!(corpus.counts(), expected);
    assert_eq!(
        corpus.stems().iter().filter(|stem| !stem.isolated).count(),
        1
    );
    assert_warned(&warnings, &["Odd_Song_METADATA.yaml", "S01", "kazoo"]);
    assert_warned(&warnings, &["Bad_Song_METADATA.yaml", "YAML"]);
    assert_warned(&warnings, &["Bare_Song_METADATA.yaml", "stems"]);
    assert_warned(&warnings, &["197 songs", "audio is missing"]);

    let mut options = MedleyDbOptions::default();
    options.class_map = ClassMap::ten();
    let (corpus, warnings) = Corpus::medleydb(root, &options).unwrap();
    assert_eq!(corpus.counts()[8], ("brass", 116));
    assert_warned(&warnings, &["80 songs", "bleed"]);

    write(
        root.join("map.csv"),
        "My map;\nInstrument;Class\nBowed;Strings\ndrum set;kit\nkazoo;kit\nvoilin;strings\n",
    );
    options.class_map = ClassMap::load(root.join("map.csv")).unwrap();
    options.bleed = Bleed::Mask;
    let (corpus, warnings) = Corpus::medleydb(root, &options).unwrap();
    assert_eq!(corpus.counts(), [("strings", 196), ("kit", 197)]);
    assert_eq!(
        (
            &corpus.stems()[0].labels[..],
            &corpus.stems()[0].unknown[..]
        ),
        (&[1][..], &[0][..])
    );
    assert_warned(&warnings, &["voilin"]);

    write(
        root.join("tracklist_v1.txt"),
        "Band1_Song\r\nBand2_Song\r\nLost_Song\r\n",
    );
    options.versions = vec!["v1".into()];
    let (corpus, warnings) = Corpus::medleydb(root, &options).unwrap();
    assert_eq!(corpus.counts(), [("strings", 2), ("kit", 2)]);
    assert_warned(&warnings, &["Lost_Song"]);
}

#[test]
fn irmas_is_read_despite_its_traps() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    for clip in 0..6705 {
        let class = ["cel", "cla", "voi"][clip / 3 % 3];
        write(
            root.join(format!(
                "IRMAS-TrainingData/{class}/{:03}__[{class}][nod][cla]{:04}__{}.wav",
                clip % 200,
                clip / 3,
                clip % 3 + 1
            )),
            "",
        );
    }
    let parts = [
        "IRMAS-TestingData-Part1/Part1",
        "IRMAS-TestingData-Part2/IRTestingData-Part2",
        "IRMAS-TestingData-Part3/Part3",
    ];
    for clip in 0..2874 {
        let name = format!(
            "{}/01. A - tune {}-{}",
            parts[clip % 3],
            clip / 6,
            clip % 6 + 1
        );
        write(root.join(format!("{name}.wav")), "");
        write(root.join(format!("{name}.txt")), "gel\t\r\nvoi\t\r\n");
    }
    let (corpus, warnings) = Corpus::irmas(root).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    let counts: Vec<_> = corpus
        .counts()
        .into_iter()
        .filter(|count| count.1 > 0)
        .collect();
    assert_eq!(
        counts,
        [
            ("cel", 2235),
            ("cla", 2235),
            ("gel", 2874),
            ("voi", 2235 + 2874)
        ]
    );
    let songs = |split| {
        corpus
            .stems()
            .iter()
            .filter(|stem| stem.split == split)
            .map(|stem| &stem.song)
            .collect::<BTreeSet<_>>()
            .len()
    };
    assert_eq!((songs(None), songs(Some(Split::Test))), (2235, 479));

    std::fs::remove_file(root.join(parts[1]).join("01. A - tune 0-2.txt")).unwrap();
    write(root.join(parts[0]).join("01. A - tune 0-1.txt"), "kaz\t\n");
    let (_, warnings) = Corpus::irmas(root).unwrap();
    assert_warned(&warnings, &["tune 0-2.txt"]);
    assert_warned(&warnings, &["tune 0-1.txt", "kaz"]);
    assert_warned(&warnings, &["2 of IRMAS's 2874 test clips"]);
}

#[test]
fn a_wrong_root_says_what_was_expected() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    write(root.join("musdb18.zip"), "");
    for (result, expected) in [
        (
            Corpus::musdb18(root, Errata::Published),
            "vocals.wav\"; unpack musdb18.zip",
        ),
        (
            Corpus::medleydb(root, &MedleyDbOptions::default()),
            "_METADATA.yaml",
        ),
        (Corpus::irmas(root), "IRMAS-TrainingData"),
        (
            Corpus::folders(root),
            "a folder of audio files for each class",
        ),
    ] {
        assert_warned(&[result.unwrap_err()], &[root.to_str().unwrap(), expected]);
    }
}
