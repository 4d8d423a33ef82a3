//! The studio's examples, from recordings whose class can be told by their pitch.

use std::path::Path;

use tempfile::tempdir;
use timbrel_datasets::studio::{HoldOut, Settings, Sources, Studio};

use crate::trees::{self, RATE_HZ, assert_warned, share_of, tone};

/// Without what changes pitch or hides a source, so that each label can be measured.
fn plain() -> Settings {
    let mut settings = Settings::new(RATE_HZ, 8000);
    (
        settings.shift_semitones,
        settings.equaliser_db,
        settings.quiet_share,
        settings.low_pass_share,
    ) = (0.0, 0.0, 0.0, 0.0);
    settings
}

fn load(sources: &Sources) -> Studio {
    Studio::load(sources, plain(), |_, _| {}).unwrap().0
}

#[test]
fn labels_are_audible_and_examples_repeat() {
    let root = tempdir().unwrap();
    for (class, name) in ["a", "b", "c"].iter().enumerate() {
        let resting = [
            tone(class, 1.0, 0.02 + 0.4 * class as f32),
            vec![0.0; 24_000],
            tone(class, 1.0, 0.02),
        ];
        trees::write_wav(
            root.path().join(format!("{name}/player/1.wav")),
            &resting.concat(),
        );
    }
    trees::write(root.path().join("a/player/broken.wav"), "not audio");
    let (studio, warnings) = Studio::load(&Sources::new(root.path()), plain(), |_, _| {}).unwrap();
    assert_warned(&warnings, &["broken.wav"]);
    let mut labelled = 0;
    for index in 0..200 {
        let example = studio.example(3, index);
        assert_eq!(example, studio.example(3, index));
        assert!(example.samples.iter().all(|sample| sample.is_finite()));
        for (class, &plays) in example
            .labels
            .iter()
            .enumerate()
            .filter(|_| example.labels.contains(&true))
        {
            let share = share_of(class, ndarray::aview1(&example.samples));
            assert!(
                if plays { share > 0.005 } else { share < 0.005 },
                "example {index}, class {class}: {share}"
            );
            labelled += usize::from(plays);
        }
    }
    assert!(labelled > 200);
}

#[test]
fn guests_of_an_ensemble_are_labelled_and_never_of_an_unknown_class() {
    let root = tempdir().unwrap();
    let recordings = root.path().join("recordings");
    for (class, name) in ["a", "b", "c"].iter().enumerate() {
        let path = recordings.join(format!("{name}/player/1.wav"));
        trees::write_wav(path, &tone(class, 3.0, 0.3));
    }
    trees::write_wav(root.path().join("band.wav"), &tone(0, 3.0, 0.3));
    trees::write(root.path().join("bands.csv"), "file,a,b,c\nband.wav,1,0,\n");
    let mut sources = Sources::new(recordings);
    sources.ensembles = Some(root.path().join("bands.csv"));
    let mut settings = plain();
    (settings.ensemble_share, settings.empty_share) = (1.0, 0.0);
    let (studio, _) = Studio::load(&sources, settings, |_, _| {}).unwrap();
    let mut guests = 0;
    for index in 0..100 {
        let example = studio.example(3, index);
        let is_heard = |class| share_of(class, ndarray::aview1(&example.samples)) > 0.003;
        assert_eq!(example.known, [true, true, false], "{index}");
        assert_eq!(example.labels, [true, is_heard(1), false], "{index}");
        assert!(!is_heard(2), "{index}");
        guests += usize::from(example.labels[1]);
    }
    assert!((50..90).contains(&guests), "{guests}");
}

#[test]
fn held_out_performers_are_heard_in_validation_alone() {
    let root = tempdir().unwrap();
    for performer in 0..2 {
        trees::write_wav(
            root.path().join(format!("a/{performer}/1.wav")),
            &tone(performer, 2.0, 0.5),
        );
    }
    let (training, validation) = load(&Sources::new(root.path()))
        .split(&HoldOut::performers(0.5, 0))
        .unwrap();
    assert_eq!(validation.performer_counts(), [1]);
    let [training, validation] = [training, validation].map(|studio| {
        let examples: Vec<_> = (0..30)
            .map(|index| studio.example(0, index))
            .filter(|example| example.labels[0])
            .collect();
        [0, 1].map(|performer| {
            examples
                .iter()
                .any(|example| share_of(performer, ndarray::aview1(&example.samples)) > 0.1)
        })
    });
    assert!(training[0] != training[1] && validation == training.map(|heard| !heard));
}

#[test]
fn a_rhythm_section_makes_a_band_without_keyboards() {
    let root = tempdir().unwrap();
    for class in ["bass", "drums", "guitars", "vocals"] {
        trees::write_wav(
            root.path().join(format!("{class}/player/1.wav")),
            &tone(1, 2.0, 0.5),
        );
    }
    let with_several_classes = |band_share| {
        let mut settings = plain();
        (settings.class_count_weights, settings.band_share) = (vec![1.0], band_share);
        let (studio, _) = Studio::load(&Sources::new(root.path()), settings, |_, _| {}).unwrap();
        let classes = |index| {
            studio
                .example(0, index)
                .labels
                .into_iter()
                .filter(|&plays| plays)
                .count()
        };
        (0..40).filter(|&index| classes(index) > 1).count()
    };
    assert_eq!(with_several_classes(0.0), 0);
    assert!(with_several_classes(1.0) > 20);
}

/// A MIDI file in which a flute plays `key` again and again.
fn write_midi(path: &Path, key: u8) {
    let mut track = vec![0, 0xC0, 73];
    (0..40).for_each(|_| track.extend([0, 0x90, key, 100, 96, 0x80, key, 0]));
    track.extend([0, 0xFF, 0x2F, 0]);
    trees::write(
        path,
        [
            b"MThd\0\0\0\x06\0\0\0\x01\0\x60MTrk",
            &(track.len() as u32).to_be_bytes()[..],
            &track,
        ]
        .concat(),
    );
}

#[test]
fn recorded_notes_play_the_keys_of_a_midi_part() {
    let root = tempdir().unwrap();
    // Two notes, each a semitone and a half from the key that is played, which is at the pitch of class 1.
    let key = 69.0 + 12.0 * (trees::class_hz(1) / 440.0).log2();
    let mut manifest = "path,kind,pitch\n".to_owned();
    for semitones in [-1.5f32, 1.5] {
        let step = std::f32::consts::TAU * 440.0 * ((key + semitones - 69.0) / 12.0).exp2()
            / RATE_HZ as f32;
        let samples: Vec<_> = (0..16_000).map(|n| 0.5 * (step * n as f32).sin()).collect();
        trees::write_wav(
            root.path().join(format!("train/piano/p/{semitones}.wav")),
            &samples,
        );
        manifest += &format!("piano/p/{semitones}.wav,note,{}\n", key.round() + semitones);
    }
    trees::write(root.path().join("train/manifest.csv"), manifest);
    write_midi(&root.path().join("midi/a.mid"), key.round() as u8 - 24);
    let mut sources = Sources::new(root.path().join("train"));
    sources.midi = Some(root.path().join("midi"));
    let studio = load(&sources);
    let played: Vec<_> = (0..20)
        .map(|index| studio.example(0, index))
        .filter(|example| example.labels[0])
        .collect();
    assert!(
        played.len() > 10
            && played
                .iter()
                .all(|example| share_of(1, ndarray::aview1(&example.samples)) > 0.7)
    );
}
