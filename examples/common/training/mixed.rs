//! Examples that are mixed afresh from isolated recordings.

use std::collections::BTreeSet;

use anyhow::Result;
use ndarray::{Array2, aview1};
use rayon::prelude::*;
use timbrel_datasets::studio::{HoldOut, Settings, Sources, Studio, is_class_folder};
use timbrel_features::Extractor;

use super::{Example, Examples};
use crate::cli::{progress_bar, warn};

/// The share of each class's performers that is kept for validation.
const HELD_OUT_PERFORMERS: f32 = 0.1;

/// The most classes in one example. Each class must be absent from a good share of them.
pub fn most_classes(folders: &BTreeSet<String>) -> usize {
    let classes = folders.iter().filter(|name| is_class_folder(name));
    (classes.count() * 2 / 3).max(1)
}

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
    ///
    /// Mixtures are mono, so a stereo model gets the same on both `channels`.
    pub fn load(
        sources: &Sources,
        held_out_soundfonts: usize,
        settings: Settings,
        extractor: Extractor,
        channels: usize,
        seed: u64,
    ) -> Result<Self> {
        let bar = progress_bar(0).with_message("reading recordings");
        let (studio, warnings) = Studio::load(sources, settings, |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        })?;
        bar.finish_and_clear();
        warnings.iter().for_each(warn);

        let mut hold_out = HoldOut::performers(HELD_OUT_PERFORMERS, seed);
        let soundfonts = sources.soundfonts.len();
        hold_out.soundfonts = (soundfonts - held_out_soundfonts..soundfonts).collect();
        let (training, validation) = studio.split(&hold_out)?;
        Ok(Self {
            training,
            validation,
            extractor,
            channels,
            seed,
        })
    }

    fn mix(&self, studio: &Studio, index: u64) -> Result<Example> {
        let mixture = studio.example(self.seed, index);
        let mut samples = Array2::zeros((self.channels, mixture.samples.len()));
        samples.assign(&aview1(&mixture.samples));
        Ok(Example::new(
            self.extractor.extract(&samples)?,
            &mixture.labels,
            &mixture.known,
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

    fn validation_performers(&self) -> Vec<usize> {
        self.validation.performer_counts()
    }

    fn validation(&self, most: usize) -> Result<Vec<Example>> {
        (0..most as u64)
            .into_par_iter()
            .map(|index| self.mix(&self.validation, index))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_counted_in_every_root_and_only_with_audio() {
        let root = tempfile::tempdir().unwrap();
        let files = "data/a/1.wav data/Other/1.wav data/nonmusic/1.wav data/e/cover.jpg data/loose.wav \
                     data/clips/1.wav data/clips/timbrel-dataset.json \
                     more/a/x/1.wav more/b/1.wav more/c/1.wav";
        for file in files.split(' ').map(|file| root.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "sound").unwrap();
        }
        let mut sources = Sources::new(root.path().join("data"));
        assert_eq!(most_classes(&sources.folders()), 1);
        sources.more_recordings.push(root.path().join("more"));
        let folders = sources.folders();
        assert!(folders.iter().eq(["Other", "a", "b", "c", "nonmusic"]));
        assert_eq!(most_classes(&folders), 2);
    }
}
