//! Small corpora in which each class is a sine of its own pitch, so that labels can be heard.

use std::f32::consts::TAU;
use std::fs;
use std::path::Path;

use ndarray::{Array2, ArrayView1};
use timbrel_datasets::Error;

pub const RATE_HZ: u32 = 8000;
pub const MUSDB_CLASSES: [&str; 4] = ["vocals", "drums", "bass", "other"];

pub fn class_hz(class: usize) -> f32 {
    300.0 + 450.0 * class as f32
}

pub fn tone(class: usize, seconds: f32, amplitude: f32) -> Vec<f32> {
    let sample =
        |n: usize| amplitude * (TAU * (class_hz(class) * n as f32 / RATE_HZ as f32).fract()).sin();
    (0..(seconds * RATE_HZ as f32) as usize)
        .map(sample)
        .collect()
}

/// The share of the energy of `samples` that lies within about 50 Hz of the pitch of `class`.
pub fn share_of(class: usize, samples: ArrayView1<f32>) -> f32 {
    const FRAME: usize = 160;
    let samples = samples.to_vec();
    let energy = |frame: &[f32; FRAME]| {
        let angle = |n: usize| TAU * class_hz(class) * n as f32 / RATE_HZ as f32;
        let project = |wave: fn(f32) -> f32| {
            frame
                .iter()
                .enumerate()
                .map(|(n, sample)| sample * wave(angle(n)))
                .sum::<f32>()
        };
        2.0 * (project(f32::sin).powi(2) + project(f32::cos).powi(2)) / FRAME as f32
    };
    samples
        .as_chunks::<FRAME>()
        .0
        .iter()
        .map(energy)
        .sum::<f32>()
        / samples.iter().map(|sample| sample * sample).sum::<f32>()
}

pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn write_wav(path: impl AsRef<Path>, samples: &[f32]) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    let samples = Array2::from_shape_vec((1, samples.len()), samples.to_vec()).unwrap();
    timbrel_audio::write_wav(path, samples.view(), RATE_HZ, Default::default()).unwrap();
}

/// MUSDB18-HQ with two songs an artist. Stems differ by 40 dB in level, and rest at different times.
pub fn musdb(root: &Path, artists: usize) {
    for song in 0..2 * artists {
        for (class, name) in MUSDB_CLASSES.iter().enumerate() {
            let mut samples = tone(class, 4.0, 0.8 / 10f32.powi(((song + class) % 3) as i32));
            samples[(song + class) % 4 * 8000..][..8000].fill(0.0);
            write_wav(
                root.join(format!(
                    "train/Artist {} - Song {song}/{name}.wav",
                    song / 2
                )),
                &samples,
            );
        }
    }
}

/// One song of MedleyDB, with a stem for each of `instruments`, which are written as YAML.
pub fn medleydb_song(
    root: &Path,
    song: &str,
    bleed: &str,
    instruments: &[&str],
    audio: Option<&[f32]>,
) {
    let mut yaml = format!(
        "artist: {}\nhas_bleed: {bleed}\nstems:\n",
        song.split('_').next().unwrap()
    );
    for (number, instrument) in (1..).zip(instruments) {
        let file = format!("{song}_STEM_{number:02}.wav");
        yaml += &format!("  S{number:02}:\n    filename: {file}\n    instrument: {instrument}\n");
        if let Some(samples) = audio {
            write_wav(root.join(format!("{song}/{song}_STEMS/{file}")), samples);
        }
    }
    write(root.join(format!("{song}/{song}_METADATA.yaml")), yaml);
}

#[track_caller]
pub fn assert_warned(warnings: &[Error], words: &[&str]) {
    let said: Vec<_> = warnings.iter().map(Error::to_string).collect();
    assert!(
        said.iter()
            .any(|text| words.iter().all(|word| text.contains(word))),
        "no warning has {words:?}: {said:#?}"
    );
}
