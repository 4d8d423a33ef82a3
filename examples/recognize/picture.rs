//! The timeline under a spectrogram that is thinned as it grows, so that any length fits.

use std::path::Path;

use anyhow::Result;
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use timbrel_features::{Channels, Extractor, Feature, Mel, Recipe, Stream};
use timbrel_models::Tags;
use timbrel_plot::{Picture, RowAxis, Segment, Timeline};

const BANDS: usize = 128;
const RANGE_DB: f32 = 80.0;

#[derive(Debug)]
pub struct Backdrop {
    mel: Mel,
    stream: Stream,
    columns: Columns,
}

/// Sums of mel power over equal numbers of frames.
#[derive(Debug)]
struct Columns {
    sums: Vec<Array1<f32>>,
    frames_each: usize,
    frames: usize,
}

impl Backdrop {
    pub fn new(rate_hz: u32) -> Result<Self> {
        let mel = Mel::for_rate(rate_hz).with_bands(BANDS);
        let recipe = Recipe::new(rate_hz, [Feature::mel(mel)]).with_channels(Channels::Mono);
        let columns = Columns {
            sums: Vec::new(),
            frames_each: 1,
            frames: 0,
        };
        Ok(Self {
            mel,
            stream: Extractor::new(&recipe)?.stream()?,
            columns,
        })
    }

    pub fn push(&mut self, block: ArrayView2<f32>) -> Result<()> {
        self.columns.add(&self.stream.push(block)?);
        Ok(())
    }

    pub fn draw(mut self, file: &Path, tags: &Tags) -> Result<Picture> {
        self.columns.add(&self.stream.finish()?);
        let sums = &self.columns.sums;
        let peak = sums.iter().flatten().copied().fold(1e-10, f32::max);
        let decibels = Array2::from_shape_fn((BANDS, sums.len()), |(band, column)| {
            (10.0 * (sums[column][band] / peak).log10()).max(-RANGE_DB)
        });
        let mut timeline = Timeline::new(decibels.view(), tags.seconds)
            .rows(RowAxis::Hertz(self.mel.centres_hz()))
            .title(file.file_name().unwrap_or_default().to_string_lossy())
            .unit("dB");
        for class in tags
            .ranking()
            .into_iter()
            .filter(|&class| tags.present[class])
        {
            let segments = tags
                .segments
                .iter()
                .filter(|segment| segment.class == class);
            let segments = segments.map(|one| Segment {
                start_seconds: one.start_seconds,
                end_seconds: one.end_seconds,
                score: one.score,
            });
            timeline = timeline.lane(&tags.classes[class], segments);
        }
        Ok(timeline.draw()?)
    }
}

impl Columns {
    fn add(&mut self, power: &Array3<f32>) {
        for frame in power.lanes(Axis(1)) {
            if self.frames == 2 * Timeline::USEFUL_COLUMNS * self.frames_each {
                let (pairs, _) = self.sums.as_chunks();
                self.sums = pairs.iter().map(|[first, second]| first + second).collect();
                self.frames_each *= 2;
            }
            match self.sums.get_mut(self.frames / self.frames_each) {
                Some(sum) => *sum += &frame,
                None => self.sums.push(frame.to_owned()),
            }
            self.frames += 1;
        }
    }
}
