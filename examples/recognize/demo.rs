//! A short piece to recognise when no file is given.

use std::f32::consts::TAU;
use std::io::Cursor;

use anyhow::Result;
use ndarray::{Axis, aview1};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_audio::{ReadOptions, Reader, WavFormat};

pub const NAME: &str = "synthesised piece";
pub const DESCRIPTION: &str =
    "a synthesised piece: drums, then a bass from 0:04 and a synth from 0:08";

const RATE_HZ: u32 = 22_050;
const EIGHTH_SECONDS: f32 = 0.25;
const BARS: usize = 10;
/// The MIDI key of each bar's root, and the semitones above it of each eighth in the tune.
const ROOTS: [f32; 4] = [33.0, 38.0, 40.0, 33.0];
const TUNE: [f32; 8] = [36.0, 39.0, 43.0, 48.0, 46.0, 43.0, 39.0, 43.0];

pub fn reader() -> Result<Reader> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut samples = vec![0.0; (BARS as f32 * 8.0 * EIGHTH_SECONDS * RATE_HZ as f32) as usize];
    for eighth in 0..8 * BARS {
        let start = (eighth as f32 * EIGHTH_SECONDS * RATE_HZ as f32) as usize;
        let (bar, beat) = (eighth / 8, eighth % 8);
        let root = ROOTS[bar % ROOTS.len()];
        let mut last_noise = 0.0;
        for (index, sample) in samples[start..]
            .iter_mut()
            .take((EIGHTH_SECONDS * RATE_HZ as f32) as usize)
            .enumerate()
        {
            let seconds = index as f32 / RATE_HZ as f32;
            let decay = |time: f32| (-seconds / time).exp();
            let gate = (seconds / 0.003)
                .min((EIGHTH_SECONDS - seconds) / 0.02)
                .min(1.0);
            let noise = random.random::<f32>() - 0.5;
            let hat = 0.12 * (noise - last_noise) * decay(0.02);
            last_noise = noise;
            let drum = match beat {
                0 | 4 | 5 => {
                    0.4 * (TAU * (50.0 * seconds + 2.0 * (1.0 - decay(0.02)))).sin() * decay(0.06)
                }
                2 | 6 => {
                    (0.5 * noise + 0.2 * (TAU * 190.0 * seconds).sin() * decay(0.05)) * decay(0.06)
                }
                _ => 0.0,
            };
            let bass = 0.22
                * note(root + if beat % 4 == 3 { 7.0 } else { 0.0 }, seconds, 0.5)
                * decay(0.5);
            let synth = 0.08 * note(root + TUNE[beat], seconds, 0.95);
            *sample =
                hat + gate * (drum + f32::from(bar >= 2) * bass + f32::from(bar >= 4) * synth);
        }
    }
    let file = tempfile::tempdir()?;
    let path = file.path().join("piece.wav");
    timbrel_audio::write_wav(
        &path,
        aview1(&samples).insert_axis(Axis(0)),
        RATE_HZ,
        WavFormat::Float32,
    )?;
    Ok(ReadOptions::new().open_seekable(Cursor::new(std::fs::read(path)?), NAME)?)
}

/// A sawtooth wave in which each harmonic keeps a `brightness` share of the one before.
fn note(key: f32, seconds: f32, brightness: f32) -> f32 {
    let hz = 440.0 * ((key - 69.0) / 12.0).exp2();
    let harmonics = (1..=12).take_while(|&number| number as f32 * hz < RATE_HZ as f32 / 2.0);
    harmonics
        .map(|number| {
            brightness.powi(number - 1) * (TAU * hz * number as f32 * seconds).sin() / number as f32
        })
        .sum()
}
