//! What the clips of a lazy data set hold.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use ndarray::Axis;
use proptest::prelude::*;
use tempfile::tempdir;
use timbrel_audio::{Silence, looped};
use timbrel_datasets::corpus::{Errata, MedleyDbOptions};
use timbrel_datasets::dataset::{Example, Settings, SplitBy};
use timbrel_datasets::{Corpus, Dataset, Split, mix};

use crate::trees::{self, RATE_HZ, assert_warned, share_of, tone};

pub fn small(mut settings: Settings) -> Settings {
    (settings.rate_hz, settings.mono, settings.seconds) = (RATE_HZ, true, Some(0.8));
    settings
}

pub fn musdb(root: &Path, artists: usize) -> Corpus {
    trees::musdb(root, artists);
    Corpus::musdb18(root, Errata::Published).unwrap().0
}

fn examples(corpus: &Corpus, settings: &Settings, seed: u64) -> Vec<Example> {
    let (dataset, _) = Dataset::open(corpus, settings, |_| {}).unwrap();
    (0..dataset.len())
        .map(|index| dataset.example(seed, index).unwrap())
        .collect()
}

#[test]
fn labels_are_audible_and_no_artist_is_on_two_sides() {
    let root = tempdir().unwrap();
    let corpus = musdb(root.path(), 5);
    let config = ProptestConfig {
        cases: 12,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    };
    proptest!(config, |(seed: u64, epoch in 0..2u64, aligned in 0..2u8, noise: bool, per_class in 3..8usize)| {
        let mut settings = small(Settings::new(&corpus));
        settings.use_combinations(&corpus, 15).unwrap();
        (settings.seed, settings.aligned_share, settings.noise, settings.per_class) = (seed, aligned.into(), noise, Some(per_class));
        let examples = examples(&corpus, &settings, seed ^ epoch);
        prop_assert_eq!(examples.len(), 15 * per_class);
        prop_assert_eq!(examples.iter().map(|example| (&example.labels, example.split)).collect::<BTreeSet<_>>().len(), 15 * 3);
        let mut side_of = HashMap::new();
        for example in &examples {
            for (class, &plays) in example.labels.iter().enumerate() {
                let share = share_of(class, example.samples.row(0));
                prop_assert!(if plays { share > 0.05 } else { share < 0.01 }, "class {} has {}", class, share);
            }
            let stems: Vec<_> = example.sources.iter().map(|source| &corpus.stems()[source.stem]).collect();
            for (stem, source) in stems.iter().zip(&example.sources) {
                prop_assert_eq!(*side_of.entry(&stem.artists).or_insert(example.split), example.split);
                prop_assert_eq!(source.aligned, aligned == 1 && stems.len() > 1);
                prop_assert!(!source.aligned || (&stem.song, source.offset_seconds) == (&stems[0].song, example.sources[0].offset_seconds));
            }
        }
    });
}

#[test]
fn the_noise_experiment_splits_clean_copies_and_mixes_inside_each_side() {
    let root = tempdir().unwrap();
    for song in 0..41 {
        trees::medleydb_song(
            root.path(),
            &format!("Band{song}_Song"),
            "no",
            &["electric bass", "drum set"],
            Some(&tone(0, 0.2, 0.5)),
        );
    }
    let (mut corpus, _) = Corpus::medleydb(root.path(), &MedleyDbOptions::paper()).unwrap();
    corpus.retain(|_, stem| stem.song != "Band7_Song");
    assert_eq!(corpus.stems().len(), 80);
    let mut settings = small(Settings::paper(&corpus));
    (settings.split_by, settings.per_class, settings.seconds) =
        (SplitBy::Excerpt, Some(158), Some(0.1));
    let examples = examples(&corpus, &settings, 0);
    assert_eq!(
        Split::ALL.map(|side| examples
            .iter()
            .filter(|example| example.split == side)
            .count()),
        [3 * 126, 0, 3 * 32]
    );
    let mut side_of = HashMap::new();
    for example in &examples {
        for source in &example.sources {
            let copy = (
                source.stem,
                source.offset_seconds.to_bits(),
                source.max_norm,
            );
            assert_eq!(
                (*side_of.entry(copy).or_insert(example.split), source.snr_db),
                (example.split, None)
            );
        }
    }
    assert_eq!(side_of.len(), 2 * 158);
}

#[test]
fn the_level_does_not_tell_how_many_play() {
    let root = tempdir().unwrap();
    let corpus = musdb(root.path(), 3);
    let mut settings = small(Settings::new(&corpus));
    settings.per_class = Some(60);
    let examples = examples(&corpus, &settings, 0);
    for sources in 1..=3 {
        let alike = examples
            .iter()
            .filter(|example| example.sources.len() == sources);
        let levels: Vec<_> = alike
            .map(|example| 20.0 * mix::rms(example.samples.as_slice().unwrap()).log10())
            .collect();
        assert!((levels.iter().sum::<f32>() / levels.len() as f32 + 26.0).abs() < 1.5);
    }
}

#[test]
fn the_paper_takes_the_mean_of_looped_excerpts_that_end_six_seconds_early() {
    let root = tempdir().unwrap();
    let corpus = musdb(root.path(), 2);
    let mut settings = small(Settings::paper(&corpus));
    settings.seconds = Some(5.0);
    let examples = examples(&corpus, &settings, 0);
    assert_eq!(examples.len(), 7 * 4);
    for example in examples {
        let mut difference = example.samples.clone();
        for source in &example.sources {
            let stem = timbrel_audio::read(corpus.stems()[source.stem].path.as_ref().unwrap())
                .unwrap()
                .samples;
            let excerpt = looped(
                Silence::new(30.0).unwrap().remove(stem.view()).view(),
                109 * 8000..114 * 8000,
            );
            difference -= &(excerpt.mapv(|sample| (sample * 32_768.0).round() / 32_768.0)
                / example.sources.len() as f32);
        }
        assert!(mix::rms(difference.as_slice().unwrap()) < 1e-6);
    }
}

#[test]
fn noise_has_its_stated_ratio_and_follows_the_seed() {
    let root = tempdir().unwrap();
    let corpus = musdb(root.path(), 1);
    let mut settings = small(Settings::paper(&corpus));
    settings.use_combinations(&corpus, 3).unwrap();
    let clean = examples(&corpus, &settings, 4);
    settings.noise = true;
    let noisy = examples(&corpus, &settings, 4);
    assert_eq!(noisy, examples(&corpus, &settings, 4));
    for (clean, noisy) in clean.iter().zip(&noisy) {
        let [signal, noise] = [&clean.samples, &(&noisy.samples - &clean.samples)]
            .map(|samples| mix::rms(samples.as_slice().unwrap()));
        let stated = noisy.sources[0].snr_db.unwrap();
        assert!(
            (20.0..=35.0).contains(&stated)
                && (20.0 * (signal / noise).log10() - stated).abs() < 0.3
        );
    }
}

#[test]
fn the_paper_balances_medleydb_with_copies_and_splits_them_afterwards() {
    let root = tempdir().unwrap();
    for song in 0..3 {
        trees::medleydb_song(
            root.path(),
            &format!("Band{song}_Song"),
            "no",
            &["electric bass", "drum set"],
            Some(&tone(0, 1.0, 0.5)),
        );
    }
    let (corpus, _) = Corpus::medleydb(root.path(), &MedleyDbOptions::paper()).unwrap();
    let mut settings = small(Settings::paper(&corpus));
    assert_eq!(settings.combinations.len(), 18);
    settings.seconds = Some(0.1);
    let (dataset, warnings) = Dataset::open(&corpus, &settings, |_| {}).unwrap();
    assert_eq!(
        Split::ALL.map(|split| dataset.indices(split).len()),
        [3 * 400, 0, 3 * 100]
    );
    assert_warned(&warnings, &["no clips of guitars"]);
    let sources = dataset
        .indices(Split::Test)
        .map(|index| dataset.example(0, index).unwrap().sources.remove(0));
    let kinds: BTreeSet<_> = sources
        .map(|source| {
            (
                (source.offset_seconds * 10.0).round() as u8,
                source.max_norm,
                source.snr_db.is_some(),
            )
        })
        .collect();
    assert!(
        kinds.iter().all(|kind| kind.0 < 2) && kinds.len() > 4,
        "{kinds:?}"
    );
}

#[test]
fn activations_keep_clips_where_the_stem_itself_plays() {
    let root = tempdir().unwrap();
    trees::medleydb_song(
        root.path(),
        "A_Song",
        "no",
        &["piano"],
        Some(&[tone(1, 2.0, 0.1), tone(0, 1.0, 0.5), tone(1, 2.0, 0.1)].concat()),
    );
    trees::write(
        root.path().join("A_Song_ACTIVATION_CONF.lab"),
        "time,S01\n0.0,0.1\n2.0,0.9\n2.5,0.8\n3.0,0.2\n",
    );
    let (corpus, _) = Corpus::medleydb(root.path(), &MedleyDbOptions::default()).unwrap();
    let mut settings = small(Settings::new(&corpus));
    settings.per_class = Some(6);
    assert!(
        examples(&corpus, &settings, 0)
            .iter()
            .all(|example| share_of(0, example.samples.row(0)) > 0.99)
    );
}

#[test]
fn whole_recordings_stay_as_they_are_or_are_resampled() {
    let root = tempdir().unwrap();
    let samples = [vec![0.0; 8000], tone(1, 0.5, 0.3)].concat();
    trees::write_wav(root.path().join("oboe/a.wav"), &samples);
    let (corpus, _) = Corpus::folders(root.path()).unwrap();
    let mut settings = Settings::new(&corpus);
    assert_eq!(
        examples(&corpus, &settings, 0)[0].samples.dim(),
        (2, 66_150)
    );
    settings.rate_hz = RATE_HZ;
    assert!(
        examples(&corpus, &settings, 0)[0]
            .samples
            .axis_iter(Axis(0))
            .all(|channel| channel.to_vec() == samples)
    );
}
