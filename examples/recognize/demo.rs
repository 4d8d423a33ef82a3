//! A short piece to recognise when no file is given.

use std::f32::consts::TAU;
use std::io::Cursor;

use anyhow::Result;
use ndarray::{Axis, aview1};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_audio::{ReadOptions, Reader, WavFormat};

pub const NAME: &str = "synthesised piece";
pub const DESCRIPTION: &str = "a synthesised piece: drums, with a bass from 0:04 to 0:16";

const RATE_HZ: u32 = 22_050;
const EIGHTH_SECONDS: f32 = 0.25;
const BARS: usize = 10;
/// The MIDI key of each bar's root.
const ROOTS: [f32; 4] = [33.0, 38.0, 40.0, 33.0];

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
            let bass =
                0.22 * note(root + if beat % 4 == 3 { 7.0 } else { 0.0 }, seconds) * decay(0.5);

            *sample = hat + gate * (drum + f32::from((2..8).contains(&bar)) * bass);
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

/// A dull sawtooth wave.
fn note(key: f32, seconds: f32) -> f32 {
    let hz = 440.0 * ((key - 69.0) / 12.0).exp2();
    let harmonics = (1..=12).take_while(|&number| number as f32 * hz < RATE_HZ as f32 / 2.0);
    harmonics
        .map(|number| {
            0.5_f32.powi(number - 1) * (TAU * hz * number as f32 * seconds).sin() / number as f32
        })
        .sum()
}
