//! Which samples of a stem a clip uses.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2};
use rand::RngExt;

use super::survey::Survey;
use super::{Excerpt, Settings};
use crate::{Error, random};

/// The thesis repeats a stem until it lasts this long.
const LOOP_SECONDS: f64 = 120.0;
/// Multiples of this fraction stay far apart, however many are taken.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// Pieces of a stem that are joined, and repeated if need be, to fill a clip.
#[derive(Debug, Clone)]
pub(super) struct Cut {
    /// Never empty.
    pub pieces: Vec<Range<usize>>,
    clip_samples: usize,
}

impl Cut {
    /// Excerpt `number` of the stem at index `stem`, for a clip of `clip_samples`.
    pub fn excerpt(
        survey: &Survey,
        settings: &Settings,
        seed: u64,
        stem: usize,
        number: usize,
        clip_samples: usize,
    ) -> Self {
        if settings.seconds.is_none() && clip_samples == survey.samples_at(settings.rate_hz) {
            return Self::window(0..survey.samples, clip_samples);
        }
        let period: usize = survey.sounding.iter().map(Range::len).sum();
        let length = own_samples(survey, settings, clip_samples);
        let start = match settings.excerpt {
            Excerpt::Random => {
                let first: f64 = random::stream(seed, random::OFFSET + stem as u64).random();
                let span = if period > length {
                    period - length
                } else {
                    period
                };
                ((first + number as f64 * GOLDEN_RATIO).fract() * span as f64) as i64
            }
            Excerpt::FromStart(seconds) => (survey.at(seconds) + number * length) as i64,
            Excerpt::BeforeEnd(seconds) => {
                period.max(survey.at(LOOP_SECONDS)) as i64
                    - (survey.at(seconds) + (number + 1) * length) as i64
            }
        };

        let (mut skipped, mut wanted) =
            (start.rem_euclid(period as i64) as usize, length.min(period));
        let mut pieces = Vec::new();
        for stretch in survey.sounding.iter().chain(&survey.sounding) {
            let start = stretch.start + skipped.min(stretch.len());
            let piece = start..stretch.end.min(start + wanted);
            skipped = skipped.saturating_sub(stretch.len());
            wanted -= piece.len();
            pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
        }
        Self {
            pieces,
            clip_samples,
        }
    }

    /// One stretch as it is, silence included.
    pub fn window(stretch: Range<usize>, clip_samples: usize) -> Self {
        Self {
            pieces: Vec::from([stretch]),
            clip_samples,
        }
    }

    /// The samples at the clip's rate and length, in the stem's channels. `read` fills an array with the pieces.
    pub fn render(
        &self,
        survey: &Survey,
        settings: &Settings,
        read: &mut dyn FnMut(ArrayViewMut2<f32>) -> Result<(), Error>,
    ) -> Result<Array2<f32>, Error> {
        let mut samples =
            Array2::zeros((survey.channels, self.pieces.iter().map(Range::len).sum()));
        read(samples.view_mut())?;
        let length = own_samples(survey, settings, self.clip_samples);
        if samples.ncols() != length {
            samples = timbrel_audio::looped(samples.view(), 0..length);
        }
        if survey.rate_hz != settings.rate_hz {
            samples = timbrel_audio::resample(samples.view(), survey.rate_hz, settings.rate_hz)?;
        }
        if samples.ncols() != self.clip_samples {
            samples = timbrel_audio::looped(samples.view(), 0..self.clip_samples);
        }
        if settings.sixteen_bit {
            samples.mapv_inplace(to_sixteen_bits);
        }
        Ok(samples)
    }
}

fn to_sixteen_bits(sample: f32) -> f32 {
    const SCALE: f32 = 32_768.0;
    // Adding and removing this rounds to a whole number, in SIMD on any processor.
    const ROUNDER: f32 = 12_582_912.0;
    ((sample * SCALE).clamp(-SCALE, SCALE - 1.0) + ROUNDER - ROUNDER) / SCALE
}

/// How many of the stem's own samples fill a clip.
fn own_samples(survey: &Survey, settings: &Settings, clip_samples: usize) -> usize {
    (clip_samples as u64 * u64::from(survey.rate_hz)).div_ceil(settings.rate_hz.into()) as usize
}
