//! Finding the stretches of a recording that are not silent.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis};
use num_integer::gcd;

use crate::rows::{rows, sum_pairs};
use crate::{Error, Result};

/// librosa counts any lower power as this one.
const MIN_POWER: f64 = 1e-10;

/// What counts as silence, with librosa's `trim` and `split` as methods.
///
/// A frame is silent when its RMS level, in its loudest channel, is `top_db` or more below that
/// of the loudest frame. Frames are centred, and the signal is padded with zeros. That rule alone
/// would keep an all-zero stem whole, so a recording whose loudest frame is below an absolute
/// floor is silent throughout.
///
/// ```
/// use ndarray::{Array2, s};
/// use timbrel_audio::Silence;
///
/// let mut stem = Array2::zeros((2, 44_100));
/// assert!(Silence::default().split(stem.view()).is_empty());
///
/// stem.slice_mut(s![.., 10_240..20_480]).fill(0.5);
/// assert_eq!(Silence::new(30.0)?.trim(stem.view()), 9_728..21_504);
/// # Ok::<(), timbrel_audio::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Silence {
    top_db: f32,
    floor_db: f32,
    frame_samples: usize,
    hop_samples: usize,
}

impl Default for Silence {
    /// librosa's settings (60 dB, frames of 2048, a hop of 512), with a floor of −70 dBFS.
    fn default() -> Self {
        Self {
            top_db: 60.0,
            floor_db: -70.0,
            frame_samples: 2048,
            hop_samples: 512,
        }
    }
}

impl Silence {
    /// Silence is `top_db` or more below the loudest frame. The thesis uses 30.
    pub fn new(top_db: f32) -> Result<Self> {
        Error::require(top_db > 0.0, "top_db", top_db.into(), "above 0")?;
        Ok(Self {
            top_db,
            ..Self::default()
        })
    }

    /// Sets the absolute floor in dB of full scale. `f32::NEG_INFINITY` turns it off.
    pub fn floor_db(self, floor_db: f32) -> Result<Self> {
        Error::require(!floor_db.is_nan(), "floor_db", floor_db.into(), "a number")?;
        Ok(Self { floor_db, ..self })
    }

    /// Sets the length of a frame and the step between frames.
    pub fn frames(self, frame_samples: usize, hop_samples: usize) -> Result<Self> {
        for (name, value) in [
            ("frame_samples", frame_samples),
            ("hop_samples", hop_samples),
        ] {
            let holds = (1..=1 << 24).contains(&value);
            Error::require(holds, name, value as f64, "from 1 to 16777216")?;
        }
        Ok(Self {
            frame_samples,
            hop_samples,
            ..self
        })
    }

    /// The stretches of `samples`, of shape (channels, samples), that are not silent.
    pub fn split(&self, samples: ArrayView2<'_, f32>) -> Vec<Range<usize>> {
        let powers = self.frame_powers(samples);
        let loudest = powers.iter().copied().fold(0.0, f64::max);
        let power = |db: f32| 10_f64.powf(f64::from(db) / 10.0);
        if loudest < power(self.floor_db) {
            return Vec::new();
        }
        let threshold = loudest.max(MIN_POWER) * power(-self.top_db);
        let sounds = |power: &f64| power.max(MIN_POWER) > threshold;
        let to_sample = |frame: usize| (frame * self.hop_samples).min(samples.ncols());

        let mut stretches = Vec::new();
        let mut frame = 0;
        for run in powers.chunk_by(|a, b| sounds(a) == sounds(b)) {
            if sounds(&run[0]) {
                stretches.push(to_sample(frame)..to_sample(frame + run.len()));
            }
            frame += run.len();
        }
        stretches
    }

    /// What is left without the silence at both ends: `0..0` if everything is silent.
    pub fn trim(&self, samples: ArrayView2<'_, f32>) -> Range<usize> {
        let stretches = self.split(samples);
        match (stretches.first(), stretches.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        }
    }

    /// The stretches of [`split`](Self::split), joined. It has no columns if everything is silent.
    pub fn remove(&self, samples: ArrayView2<'_, f32>) -> Array2<f32> {
        let stretches = self.split(samples);
        let len = stretches.iter().map(Range::len).sum();
        let mut joined = Array2::zeros((samples.nrows(), len));
        let mut done = 0;
        for stretch in stretches {
            let part = samples.slice_axis(Axis(1), stretch.into());
            joined
                .slice_axis_mut(Axis(1), (done..done + part.ncols()).into())
                .assign(&part);
            done += part.ncols();
        }
        joined
    }

    /// The mean square of each frame, in its loudest channel.
    fn frame_powers(&self, samples: ArrayView2<'_, f32>) -> Vec<f64> {
        let (len, padding) = (samples.ncols(), self.frame_samples / 2);
        let Some(last_start) = (len + 2 * padding).checked_sub(self.frame_samples) else {
            return Vec::new();
        };
        let mut powers = vec![0.0_f64; last_start / self.hop_samples + 1];
        // Overlapping frames share whole cells, so that each sample is squared once.
        let cell = gcd(gcd(self.frame_samples, self.hop_samples), padding);
        for row in rows(samples) {
            let energies: Vec<_> = row
                .chunks(cell)
                .map(|cell| sum_pairs(cell, cell, |a, b| a * b))
                .collect();
            let cell_at =
                |padded: usize| (padded.saturating_sub(padding) / cell).min(energies.len());
            for (frame, power) in powers.iter_mut().enumerate() {
                let start = frame * self.hop_samples;
                let cells = &energies[cell_at(start)..cell_at(start + self.frame_samples)];
                let energy = sum_pairs(cells, cells, |energy, _| energy);
                *power = power.max(f64::from(energy) / self.frame_samples as f64);
            }
        }
        powers
    }
}
