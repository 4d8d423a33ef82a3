//! One file at a time.

use std::f64::consts::TAU;
use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{example, fails, succeeds};
use crate::{RATE_HZ, instruments, largest_difference, lines, recognize, tone, write_wav};

/// The signal of `known_scores.py`: plucked notes under a held one, one window long.
fn known_signal() -> Vec<f32> {
    let sample = |n: usize| {
        let seconds = n as f64 / f64::from(RATE_HZ);
        let hz = 110.0 * (1.0 + (n / 8000 % 3) as f64 / 4.0);
        let pluck: f64 = (1..=12)
            .map(f64::from)
            .map(|k| (TAU * hz * k * seconds).cos() * (-k * (seconds % 0.5) * 2.0).exp() / k)
            .sum();
        let held: f64 = (1..=6)
            .map(f64::from)
            .map(|k| (k * (TAU * 660.0 * seconds + (TAU * 5.5 * seconds).sin())).cos() / k)
            .sum();
        (0.2 * pluck + 0.1 * held) as f32
    };
    // The first sample only gives the value from which the signal moves.
    (0..=127 * 384).map(sample).collect()
}

#[test]
fn audio_gives_the_scores_that_librosa_and_pytorch_give() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("known.wav");
    write_wav(&path, &known_signal());
    let expected: Value = serde_json::from_str(include_str!("known_scores.json")).unwrap();
    let line = &recognize(&[path])[0];
    assert!(
        largest_difference(&expected, &line["scores"]) < 1e-3,
        "{line}"
    );
}

#[test]
fn with_no_file_a_synthesised_piece_is_recognised_in_time() {
    let line = &recognize(&[] as &[&str])[0];
    let start_of = |class: &str| {
        let mut segments = line["segments"].as_array().unwrap().iter();
        segments
            .find(|segment| segment["instrument"] == class)
            .map(|segment| segment["start"].as_f64().unwrap())
    };
    for (class, start) in [("drums", 0.0), ("bass", 4.0)] {
        assert!(
            start_of(class).is_some_and(|found| (found - start).abs() < 1.6),
            "{class}: {line}"
        );
    }
    assert_eq!(
        (instruments(line).len(), &line["seconds"]),
        (2, &20.0.into()),
        "{line}"
    );

    let folder = tempdir().unwrap();
    let picture = folder.path().join("timeline.png");
    let table = succeeds(
        example("recognize")
            .arg("--timeline")
            .arg("--plot")
            .arg(&picture),
    );
    assert!(
        table.contains("drums") && table.contains("0:00-0:20"),
        "{table}"
    );
    assert!(fs::read(picture).unwrap().starts_with(b"\x89PNG"));
    let labels = succeeds(example("recognize").arg("--audacity"));
    let cells: Vec<_> = labels.lines().next().unwrap().split('\t').collect();
    let [start, end] = [0, 1].map(|cell| cells[cell].parse::<f64>().unwrap().round());
    assert_eq!(
        (start, end, &cells[2..]),
        (0.0, 20.0, &["drums"][..]),
        "{labels}"
    );
}

#[test]
fn silence_and_noise_hold_no_instrument() {
    let folder = tempdir().unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let white: Vec<f32> = (0..20 * RATE_HZ)
        .map(|_| random.random::<f32>() - 0.5)
        .collect();
    let low_passed = |hz: f32| {
        let share = 1.0 - (-std::f32::consts::TAU * hz / RATE_HZ as f32).exp();
        white.iter().scan(0.0, move |level, sample| {
            *level += share * (sample - *level);
            Some(*level / hz.sqrt())
        })
    };
    let pink = [20.0, 80.0, 320.0, 1280.0, 5120.0]
        .map(low_passed)
        .into_iter()
        .fold(vec![0.0; white.len()], |sum, part| {
            sum.iter().zip(part).map(|(sum, part)| sum + part).collect()
        });
    for (name, samples) in [
        ("silence", vec![0.0; 80_000]),
        ("brown", low_passed(10.0).collect()),
        ("pink", pink),
        ("white", white.clone()),
    ] {
        write_wav(&folder.path().join(format!("{name}.wav")), &samples);
    }
    let lines = recognize(&[folder.path()]);
    assert_eq!(lines.len(), 4);
    lines
        .iter()
        .for_each(|line| assert!(instruments(line).is_empty(), "{line}"));
}

#[test]
fn length_level_and_offset_do_not_upset_the_scores() {
    let folder = tempdir().unwrap();
    let signal = known_signal();
    let changed =
        |gain: f32, offset: f32| signal.iter().map(|sample| gain * sample + offset).collect();
    let signals = [
        signal.clone(),
        changed(32_768.0, 0.0),
        changed(0.06, 0.0),
        changed(1.0, 20.0),
        tone(440.0, 0.018_75),
        vec![0.5],
    ];
    for (number, samples) in signals.iter().enumerate() {
        write_wav(&folder.path().join(format!("{number}.wav")), samples);
    }
    let lines = recognize(&[folder.path()]);
    for (number, line) in lines.iter().enumerate() {
        let difference = largest_difference(&lines[0]["scores"], &line["scores"]);
        assert!(difference <= if number < 4 { 0.02 } else { 1.0 }, "{line}");
    }
    assert_eq!(lines.len(), signals.len());
}

#[test]
fn bad_files_are_named_and_the_rest_are_handled() {
    let folder = tempdir().unwrap();
    let paths = ["missing.mp3", "empty.wav", "letter.flac", "good.wav"]
        .map(|name| folder.path().join(name));
    fs::write(&paths[1], "").unwrap();
    fs::write(&paths[2], "Dear reader, this is no music.").unwrap();
    write_wav(&paths[3], &tone(220.0, 1.0));
    let output = example("recognize")
        .arg("--json")
        .args(&paths)
        .output()
        .unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    for part in [
        "missing.mp3",
        "empty.wav",
        "letter.flac",
        "3 of 4 files failed",
    ] {
        assert!(messages.contains(part), "{messages}");
    }
    assert_eq!(
        lines(&String::from_utf8(output.stdout).unwrap())[0]["file"],
        paths[3].to_str().unwrap()
    );

    assert!(fails(example("recognize").arg("--model").arg(&paths[2])).contains("letter.flac"));
    assert!(
        fails(
            example("recognize")
                .arg(&paths[3])
                .arg("--plot")
                .arg(&paths[3])
        )
        .contains("already an input")
    );
    assert!(
        fails(
            example("recognize")
                .arg(&paths[3])
                .arg("--plot")
                .arg(&paths[2])
        )
        .contains(".png")
    );
}

#[test]
fn a_pipe_gives_live_windows_and_then_the_result_of_the_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("song.wav");
    write_wav(&path, &known_signal().repeat(2));
    let piped = lines(&succeeds(
        example("recognize")
            .args(["-", "--json", "--live"])
            .stdin(fs::File::open(&path).unwrap()),
    ));
    let (result, windows) = piped.split_last().unwrap();
    assert_eq!(windows.len(), 4);
    assert!(windows[0]["end"].as_f64().unwrap() < 3.1 && windows[0]["scores"]["drums"].is_number());
    assert!(largest_difference(&result["scores"], &recognize(&[path])[0]["scores"]) < 1e-4);
}

#[test]
fn live_windows_end_quietly_when_their_reader_has_gone() {
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let mut live = example("recognize");
    let output = live
        .args(["--json", "--live"])
        .stdout(closed)
        .output()
        .unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && !messages.contains("error"),
        "{messages}"
    );
}
