//! Reads a stem once, in constant memory, to learn its length and where it sounds.

use std::ops::Range;
use std::path::Path;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use timbrel_audio::Silence;

use super::Settings;
use super::settings::MAX_CLIP_SAMPLES;
use super::stem_reader::{StemReader, path_of};
use crate::corpus::Stem;
use crate::table::Table;
use crate::{Error, mix};

/// librosa's hop. Its frame is four of these cells, so the cells' levels are all that its rule needs.
const CELL_SAMPLES: usize = 512;
const FRAME_CELLS: usize = 4;
/// The confidence from which MedleyDB counts an instrument as playing.
const ACTIVE_CONFIDENCE: f64 = 0.5;

/// What is known of a usable stem. Positions count samples at its own rate.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Survey {
    pub rate_hz: u32,
    pub channels: usize,
    pub samples: usize,
    /// Never empty.
    pub sounding: Vec<Range<usize>>,
}

impl Survey {
    /// Decodes `stem`, and shows each block to `watch`.
    pub fn of(
        stem: &Stem,
        settings: &Settings,
        watch: &mut dyn FnMut(ArrayView2<f32>),
        warnings: &mut Vec<Error>,
    ) -> Result<Self, Error> {
        let mut reader = StemReader::open(stem, settings.channels(), 0.0)?;
        let (rate_hz, channels) = (reader.rate_hz(), reader.channels);
        let mut meter = Meter {
            energies: vec![Vec::new(); channels],
            samples: 0,
        };
        while reader.next_block(&mut |block| {
            meter.push(block);
            watch(block);
        })? {}

        let mut survey = Self {
            rate_hz,
            channels,
            samples: meter.samples,
            sounding: meter.sounding(settings.silence_db)?,
        };
        if let Some((path, column)) = &stem.activations {
            match active_stretches(path, column, rate_hz) {
                Ok(active) => survey.sounding = overlap(&survey.sounding, &active),
                Err(error) => warnings.push(error),
            }
        }
        if survey.sounding.is_empty() {
            let what = stem
                .track
                .map_or("it".to_owned(), |track| format!("its track {track}"));
            return Err(Error::content(path_of(stem), format!("{what} is silent")));
        }
        if settings.seconds.is_none() && survey.samples_at(settings.rate_hz) > MAX_CLIP_SAMPLES {
            let problem = format!(
                "{:.0} s is too long for one clip; set the clips' seconds",
                survey.seconds()
            );
            return Err(Error::content(path_of(stem), problem));
        }
        let own_samples = settings
            .seconds
            .map_or(survey.samples, |seconds| survey.at(seconds));
        if own_samples > 2 * MAX_CLIP_SAMPLES {
            let longest = 2 * MAX_CLIP_SAMPLES / rate_hz as usize;
            let problem = format!(
                "at its {rate_hz} Hz a clip can last {longest} s at most; set fewer seconds"
            );
            return Err(Error::content(path_of(stem), problem));
        }
        Ok(survey)
    }

    pub fn seconds(&self) -> f64 {
        self.samples as f64 / f64::from(self.rate_hz)
    }

    /// Its length once it is resampled.
    pub fn samples_at(&self, rate_hz: u32) -> usize {
        ((self.seconds() * f64::from(rate_hz)).round() as usize).max(1)
    }

    /// The position of a time.
    pub fn at(&self, seconds: f64) -> usize {
        (seconds * f64::from(self.rate_hz)).round() as usize
    }

    /// The share of `window` in which it sounds.
    pub fn sounding_share(&self, window: &Range<usize>) -> f64 {
        let sounding: usize = overlap(&self.sounding, std::slice::from_ref(window))
            .iter()
            .map(Range::len)
            .sum();
        sounding as f64 / window.len().max(1) as f64
    }
}

/// The energy in each cell of each channel.
struct Meter {
    energies: Vec<Vec<f32>>,
    samples: usize,
}

impl Meter {
    fn push(&mut self, block: ArrayView2<f32>) {
        for (energies, row) in self.energies.iter_mut().zip(block.rows()) {
            let row = row.as_standard_layout();
            let row = row.as_slice().unwrap_or_default();
            let (rest_of_cell, cells) = row.split_at(
                (self.samples.next_multiple_of(CELL_SAMPLES) - self.samples).min(row.len()),
            );
            if let Some(last) = energies.last_mut() {
                *last += mix::dot(rest_of_cell, rest_of_cell) as f32;
            }
            energies.extend(
                cells
                    .chunks(CELL_SAMPLES)
                    .map(|cell| mix::dot(cell, cell) as f32),
            );
        }
        self.samples += block.ncols();
    }

    /// What `Silence::split` would give for all that was pushed.
    fn sounding(&self, silence_db: f32) -> Result<Vec<Range<usize>>, Error> {
        let shape = (self.energies.len(), self.samples.div_ceil(CELL_SAMPLES));
        let levels = Array2::from_shape_fn(shape, |(channel, cell)| {
            (self.energies[channel][cell] / CELL_SAMPLES as f32).sqrt()
        });
        let cells = Silence::new(silence_db)?
            .frames(FRAME_CELLS, 1)?
            .split(levels.view());
        let stretches = cells
            .into_iter()
            .map(|cells| cells.start * CELL_SAMPLES..(cells.end * CELL_SAMPLES).min(self.samples));
        Ok(stretches.filter(|stretch| !stretch.is_empty()).collect())
    }
}

/// Where an activation table's `column` says that its stem plays.
fn active_stretches(path: &Path, column: &str, rate_hz: u32) -> Result<Vec<Range<usize>>, Error> {
    let table = Table::read(path, &["time"])?;
    let (time, confidence) = (table.require(&["time"])?, table.require(&[column])?);
    let (mut stretches, mut start, mut last) = (Vec::new(), None, 0);
    for row in table.rows() {
        let position = (row.number(time)? * f64::from(rate_hz)) as usize;
        if position < std::mem::replace(&mut last, position) {
            return Err(row.error("the times must rise"));
        }
        if row.number(confidence)? >= ACTIVE_CONFIDENCE {
            start.get_or_insert(position);
        } else {
            stretches.extend(start.take().map(|start| start..position));
        }
    }
    stretches.extend(start.map(|start| start..usize::MAX));
    Ok(stretches)
}

/// What two rising lists of stretches have in common.
fn overlap(mut left: &[Range<usize>], mut right: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut common = Vec::new();
    while let (Some(one), Some(other)) = (left.first(), right.first()) {
        common.extend(
            Some(one.start.max(other.start)..one.end.min(other.end))
                .filter(|part| !part.is_empty()),
        );
        if one.end < other.end {
            left = &left[1..]
        } else {
            right = &right[1..]
        }
    }
    common
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_meter_finds_what_the_whole_signal_gives(levels_db in prop::collection::vec(-70.0..0f32, 1..12), stretch in 300..5000usize, block in 1..3000usize) {
            let signal = Array2::from_shape_fn((2, levels_db.len() * stretch), |(channel, n)| {
                mix::amplitude(levels_db[(n / stretch + channel) % levels_db.len()]) * (n as f32).sin()
            });
            let mut meter = Meter { energies: vec![Vec::new(); 2], samples: 0 };
            signal.axis_chunks_iter(Axis(1), block).for_each(|block| meter.push(block));
            let mut whole = Silence::new(30.0).unwrap().split(signal.view());
            whole.retain(|stretch| !stretch.is_empty());
            prop_assert_eq!(meter.sounding(30.0).unwrap(), whole);
        }
    }
}
