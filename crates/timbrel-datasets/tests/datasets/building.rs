//! Data sets on disk.

use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use tempfile::tempdir;
use timbrel_datasets::corpus::{Errata, MedleyDbOptions};
use timbrel_datasets::dataset::{self, Progress, Settings, Shard};
use timbrel_datasets::table::Table;
use timbrel_datasets::{Audit, Clips, Corpus, Dataset, Split};

use crate::mixing::{musdb, small};
use crate::trees::{self, assert_warned, tone};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file());
    files
        .map(|path| {
            (
                path.strip_prefix(folder).unwrap().to_owned(),
                fs::read(path).unwrap(),
            )
        })
        .collect()
}

fn build(corpus: &Corpus, settings: &Settings, out: &Path) -> Clips {
    Clips::read(
        dataset::write(corpus, settings, out, |_| {})
            .unwrap()
            .0
            .manifest,
    )
    .unwrap()
    .0
}

/// MUSDB18-HQ, of which every second stem has its excerpts cached as those of AAC are.
fn half_cached(root: &Path) -> Corpus {
    trees::musdb(root, 3);
    // The name decides the caching, and the content the format.
    for path in contents(root)
        .into_keys()
        .step_by(2)
        .map(|path| root.join(path))
    {
        fs::rename(&path, path.with_extension("flac")).unwrap();
    }
    Corpus::musdb18(root, Errata::Published).unwrap().0
}

fn copy(from: &Path, to: &Path) {
    contents(from)
        .into_iter()
        .for_each(|(path, bytes)| trees::write(to.join(path), bytes));
}

#[test]
fn joined_shards_equal_one_run() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = half_cached(root.path());
    trees::write(corpus.stems()[1].path.as_ref().unwrap(), "not audio");
    let mut settings = small(Settings::new(&corpus));
    (settings.noise, settings.aligned_share, settings.per_class) = (true, 0.3, Some(3));
    let folder = |name: &str| out.path().join(name);
    let run = |name: &str, number, count| {
        dataset::write_shard(
            &corpus,
            &settings,
            folder(name),
            Shard::new(number, count).unwrap(),
            |_| {},
        )
        .unwrap()
        .0
    };
    build(&corpus, &settings, &folder("whole"));
    let whole = contents(&folder("whole"));

    let in_turn = [3, 1, 1, 2, 2].map(|number| run("in turn", number, 3));
    assert_eq!(
        in_turn.map(|written| (written.clips, written.reused_clips, written.is_complete)),
        [
            (7, 0, false),
            (7, 0, false),
            (7, 7, false),
            (7, 0, true),
            (7, 7, true)
        ]
    );
    assert!(contents(&folder("in turn")) == whole);

    // Some of these have no clip.
    std::thread::scope(|scope| {
        (1..=24).for_each(|number| drop(scope.spawn(move || run("at once", number, 24))))
    });
    assert!(contents(&folder("at once")) == whole);

    run("first", 1, 2);
    run("second", 2, 2);
    assert_warned(
        &[dataset::join(folder("first")).unwrap_err()],
        &["every shard", "shard-1-of-2"],
    );
    assert_warned(
        &[Clips::read(folder("first")).unwrap_err()],
        &["unfinished"],
    );
    copy(&folder("second"), &folder("first"));
    dataset::join(folder("first")).unwrap();
    assert!(contents(&folder("first")) == whole);

    settings.seed = 1;
    dataset::write_shard(
        &corpus,
        &settings,
        folder("other"),
        Shard::new(1, 2).unwrap(),
        |_| {},
    )
    .unwrap();
    copy(&folder("second"), &folder("other"));
    assert_warned(
        &[dataset::join(folder("other")).unwrap_err()],
        &["different files or settings"],
    );
}

#[test]
fn a_shard_reads_no_stem_that_another_has_read() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = half_cached(root.path());
    let settings = small(Settings::new(&corpus));
    let run = |number| {
        dataset::write_shard(
            &corpus,
            &settings,
            &out,
            Shard::new(number, 2).unwrap(),
            |_| {},
        )
        .unwrap()
    };
    run(1);
    for path in corpus
        .stems()
        .iter()
        .flat_map(|stem| &stem.path)
        .filter(|path| path.extension().unwrap() == "flac")
    {
        let before = path.metadata().unwrap();
        fs::write(path, vec![0; before.len() as usize]).unwrap();
        fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(before.modified().unwrap())
            .unwrap();
    }
    let (written, warnings) = run(2);
    assert!(written.is_complete && warnings.is_empty(), "{warnings:?}");
}

#[test]
fn one_seed_gives_the_same_bytes_on_any_threads_and_after_an_interruption() {
    let root = tempdir().unwrap();
    let corpus = half_cached(root.path());
    let config = ProptestConfig {
        cases: 8,
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        ..ProptestConfig::default()
    };
    proptest!(config, |(seed: u64, threads in 2..6usize, stop_after in 1..18usize, while_reading: bool, paper: bool)| {
        let mut settings = small(if paper { Settings::paper(&corpus) } else { Settings::new(&corpus) });
        (settings.seed, settings.noise, settings.aligned_share, settings.per_class) = (seed, true, 0.3, Some(3));
        let (whole, resumed) = (tempdir().unwrap(), tempdir().unwrap());
        let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let clips = pool(1).install(|| build(&corpus, &settings, whole.path()));

        let stop = |progress| match progress {
            Progress::Reading { done, .. } if while_reading && done == stop_after => resume_unwind(Box::new(())),
            Progress::Writing { done, .. } if done == stop_after => resume_unwind(Box::new(())),
            _ => {}
        };
        prop_assert!(catch_unwind(AssertUnwindSafe(|| pool(1).install(|| dataset::write(&corpus, &settings, &resumed, stop)))).is_err());
        prop_assert!(!resumed.path().join("manifest.csv").exists());
        let (written, _) = pool(threads).install(|| dataset::write(&corpus, &settings, &resumed, |_| {})).unwrap();
        prop_assert_eq!(written.reused_clips, if while_reading { 0 } else { stop_after });
        prop_assert!(contents(whole.path()) == contents(resumed.path()));

        let (lazy, _) = Dataset::open(&corpus, &settings, |_| {}).unwrap();
        for (index, clip) in clips.clips.iter().enumerate() {
            prop_assert!(timbrel_audio::read(&clip.path).unwrap().samples == lazy.example(seed, index).unwrap().samples);
        }
    });
}

#[test]
fn a_manifest_row_is_enough_to_mix_its_clip_again() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = musdb(root.path(), 1);
    let mut settings = small(Settings::new(&corpus));
    (settings.combinations, settings.aligned_share) =
        (vec![vec!["vocals".into(), "bass".into()]], 1.0);
    build(&corpus, &settings, out.path());
    let table = Table::read(out.path().join("manifest.csv"), &[]).unwrap();
    assert_eq!(
        table.header().unwrap()[..4],
        ["file", "split", "labels", "artists"]
    );
    assert_eq!(table.rows().len(), 2);
    for row in table.rows() {
        let [file, labels, sources, offsets, gains] =
            ["file", "labels", "sources", "offsets_seconds", "gains"]
                .map(|name| row.text(table.require(&[name]).unwrap()));
        assert_eq!(labels, "bass;vocals");
        let mut rest = timbrel_audio::read(out.path().join(file)).unwrap().samples;
        for ((source, offset), gain) in sources
            .split(';')
            .zip(offsets.split(';'))
            .zip(gains.split(';'))
        {
            let part = timbrel_audio::ReadOptions::new()
                .offset_seconds(offset.parse().unwrap())
                .duration_seconds(0.8);
            rest.scaled_add(
                -gain.parse::<f32>().unwrap(),
                &part.read(root.path().join(source)).unwrap().samples,
            );
        }
        assert!(rest.iter().all(|sample| sample.abs() < 1e-6));
    }
}

#[test]
fn a_mono_clip_is_the_mean_of_stereo_that_cancels_only_for_moments() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    // The channels oppose each other in every second run of samples, as long as a file's block.
    let stereo = ndarray::Array2::from_shape_fn((2, 50_000), |(channel, n)| {
        let opposes = channel == 1 && n / 8192 % 2 == 1;
        (n as f32 * 0.3).sin() * if opposes { -0.4 } else { 0.5 }
    });
    let path = root.path().join("organ/wide.wav");
    fs::create_dir(path.parent().unwrap()).unwrap();
    timbrel_audio::write_wav(&path, stereo.view(), trees::RATE_HZ, Default::default()).unwrap();
    let corpus = Corpus::folders(root.path()).unwrap().0;
    let mut settings = small(Settings::new(&corpus));
    settings.seconds = None;
    build(&corpus, &settings, out.path());
    let is_wav = |name: &PathBuf| name.extension().is_some_and(|kind| kind == "wav");
    let name = contents(out.path()).into_keys().find(is_wav).unwrap();
    let clip = timbrel_audio::read(out.path().join(name)).unwrap().samples;
    let error = clip - stereo.mean_axis(ndarray::Axis(0)).unwrap();
    assert!(error.iter().all(|error| error.abs() < 1e-6));
}

#[test]
fn corrupt_and_silent_stems_are_named_and_the_rest_goes_on() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = musdb(root.path(), 2);
    let song = root.path().join("train/Artist 0 - Song 0");
    trees::write(song.join("drums.wav"), "not audio");
    trees::write_wav(song.join("vocals.wav"), &[0.0; 8000]);
    trees::write(
        song.join("bass.wav"),
        &fs::read(song.join("bass.wav")).unwrap()[..30_000],
    );
    let (written, warnings) =
        dataset::write(&corpus, &small(Settings::new(&corpus)), &out, |_| {}).unwrap();
    assert_warned(&warnings, &["Song 0", "drums.wav"]);
    assert_warned(&warnings, &["Song 0", "vocals.wav", "silent"]);
    assert_warned(&warnings, &["Song 0", "bass.wav", "corrupt"]);
    assert_eq!(written.clips, 7 * 3);
    assert!(
        !fs::read_to_string(written.manifest)
            .unwrap()
            .contains("Song 0")
    );
}

#[test]
fn nothing_in_the_output_folder_is_lost() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = musdb(root.path(), 1);
    let mut settings = small(Settings::new(&corpus));
    let refused = |settings: &Settings, folder: &Path, cause: &str| {
        let before = contents(folder);
        assert_warned(
            &[dataset::write(&corpus, settings, folder, |_| {}).unwrap_err()],
            &[folder.to_str().unwrap(), cause],
        );
        assert!(contents(folder) == before);
    };
    trees::write(out.path().join("theirs/manifest.csv"), "mine");
    refused(&settings, &out.path().join("theirs"), "other files");

    let ours = &out.path().join("ours");
    let clips = build(&corpus, &settings, ours);
    trees::write(ours.join("train/notes.txt"), "mine");
    trees::write(&clips.clips[1].path, "edited");
    let before = contents(ours);
    fs::remove_file(&clips.clips[0].path).unwrap();
    build(&corpus, &settings, ours);
    assert!(contents(ours) == before);

    settings.seed = 1;
    refused(&settings, ours, "seed = 0, not 1");
    settings.seed = 0;
    trees::write_wav(corpus.stems()[0].path.as_ref().unwrap(), &tone(0, 1.0, 0.1));
    refused(&settings, ours, "other files or labels");
}

#[test]
fn names_stay_text_in_a_manifest_and_are_read_back() {
    let root = tempdir().unwrap();
    let artists = ["+1;=2", "007", "=SUM(1,2)", "@home"];
    for artist in artists {
        trees::write_wav(
            root.path().join(format!("-Oboe/{artist}/a.wav")),
            &tone(0, 0.2, 0.5),
        );
    }
    let (corpus, _) = Corpus::folders(root.path()).unwrap();
    let clips = build(
        &corpus,
        &small(Settings::new(&corpus)),
        &root.path().join("out"),
    );
    assert_eq!(clips.classes, ["-Oboe"]);
    assert!(
        artists
            .iter()
            .all(|&artist| clips.clips.iter().any(|clip| clip.artists == [artist]))
    );
    let table = Table::read(root.path().join("out/manifest.csv"), &[]).unwrap();
    for row in table.rows() {
        assert!(
            (0..table.width())
                .flat_map(|column| row.text(column).split(';'))
                .all(|name| !name.starts_with(['=', '+', '-', '@']) && name != "007")
        );
    }
    assert_eq!(
        Corpus::folders(root.path()).unwrap().0.classes(),
        ["-Oboe"],
        "the output is no class"
    );
}

#[test]
fn the_audit_tells_the_default_from_the_paper() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = musdb(root.path(), 4);
    let audit = Audit::of(&[build(
        &corpus,
        &small(Settings::new(&corpus)),
        &out.path().join("a"),
    )]);
    assert!(!audit.leaks());
    assert_eq!(
        (
            audit.artists.distinct,
            audit.songs.distinct,
            audit.sources.distinct
        ),
        (4, 8, 24)
    );
    assert_eq!(audit.classes["bass+drums"][&Split::Train].clips, 4);
    assert!((audit.totals[&Split::Train].minutes - 28.0 * 0.8 / 60.0).abs() < 1e-9);

    let audit = Audit::of(&[build(
        &corpus,
        &small(Settings::paper(&corpus)),
        &out.path().join("b"),
    )]);
    assert_eq!(
        (
            audit.artists.shared.len(),
            audit.artists.held_out_clips_seen
        ),
        (4, 21)
    );
    assert!(
        audit.sources.held_out_clips_seen > 10
            && audit.to_string().contains("21 of 21 held-out clips (100%)")
    );
}

#[test]
fn songs_that_two_corpora_share_are_the_same_songs() {
    let (root, out) = (tempdir().unwrap(), tempdir().unwrap());
    let corpus = musdb(&root.path().join("musdb"), 4);
    let first = build(
        &corpus,
        &small(Settings::new(&corpus)),
        &out.path().join("first"),
    );
    for song in 0..8 {
        trees::medleydb_song(
            &root.path().join("medley"),
            &format!("Artist{}_Song{song}", song / 2),
            "no",
            &["piano"],
            Some(&tone(0, 1.0, 0.5)),
        );
    }
    let (mut corpus, _) =
        Corpus::medleydb(root.path().join("medley"), &MedleyDbOptions::default()).unwrap();
    let settings = small(Settings::new(&corpus));
    let apart = build(&corpus, &settings, &out.path().join("apart"));
    assert!(!Audit::of(&[first.clone(), apart]).songs.shared.is_empty());
    assert_eq!(corpus.follow_split(&first), 8);
    assert!(
        !Audit::of(&[
            first,
            build(&corpus, &settings, &out.path().join("following"))
        ])
        .leaks()
    );
}
