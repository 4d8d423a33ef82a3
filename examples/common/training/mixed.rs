//! Examples that are mixed afresh from isolated recordings.

use anyhow::Result;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use timbrel_datasets::studio::{HoldOut, Settings, Sources, Studio};
use timbrel_features::Extractor;
use timbrel_models::Clip;

use super::{Example, Examples};
use crate::cli::{progress_bar, warn};

/// The share of each class's performers that is kept for validation.
const HELD_OUT_PERFORMERS: f32 = 0.1;
const VALIDATION_EXAMPLES: u64 = 3072;
/// Validation examples that fit in memory beside everything else, in samples of audio.
const VALIDATION_SAMPLES: usize = 1 << 28;

/// Two studios with no performer or soundfont in common.
#[derive(Debug)]
pub struct Mixed {
    training: Studio,
    validation: Studio,
    extractor: Extractor,
    channels: usize,
    seed: u64,
}

impl Mixed {
    /// Loads the sources. The last `held_out_soundfonts` of them are only used for validation.
    pub fn load(
        sources: &Sources,
        held_out_soundfonts: usize,
        extractor: &Extractor,
        clip: Clip,
        seed: u64,
    ) -> Result<Self> {
        let bar = progress_bar(0).with_message("reading recordings");
        let (studio, warnings) = Studio::load(
            sources,
            Settings::new(clip.rate_hz, clip.samples),
            |done, total| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            },
        )?;
        bar.finish_and_clear();
        warnings.iter().for_each(warn);

        let mut hold_out = HoldOut::performers(HELD_OUT_PERFORMERS, seed);
        hold_out.soundfonts =
            (sources.soundfonts.len() - held_out_soundfonts..sources.soundfonts.len()).collect();
        let (training, validation) = studio.split(&hold_out)?;
        Ok(Self {
            training,
            validation,
            extractor: extractor.clone(),
            channels: clip.channels,
            seed,
        })
    }

    fn mix(&self, studio: &Studio, index: u64) -> Result<Example> {
        let mixture = studio.example(self.seed, index);
        let mono = ArrayView2::from_shape((1, mixture.samples.len()), &mixture.samples)?;
        let channels = mono
            .broadcast((self.channels, mono.len_of(Axis(1))))
            .expect("one row repeats");
        Ok(Example::new(
            self.extractor.extract(channels)?,
            &mixture.labels,
            &mixture.mask,
        ))
    }
}

impl Examples for Mixed {
    fn classes(&self) -> &[String] {
        self.training.classes()
    }

    fn training(&self, index: u64) -> Result<Example> {
        self.mix(&self.training, index)
    }

    fn validation(&self) -> Result<Vec<Example>> {
        let count = VALIDATION_EXAMPLES
            .min((VALIDATION_SAMPLES / self.validation.settings().samples) as u64);
        (0..count)
            .into_par_iter()
            .map(|index| self.mix(&self.validation, index))
            .collect()
    }
}
