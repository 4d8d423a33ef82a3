//! Examples that are cut from labelled files, and used as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ndarray::Array2;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use timbrel_audio::{Reader, looped};
use timbrel_datasets::{Clips, Shares, Split};
use timbrel_features::cache::{Content, FeatureCache, hash};
use timbrel_models::{Clip, Tagger};

use super::{Example, Examples};
use crate::cli::{progress_bar, warn};
use crate::clip_audio::read_blocks;

/// A stretch this far under the loudest of its file does not deserve the file's labels.
const AUDIBLE_RANGE_DB: f32 = 30.0;
const SILENT_DB: f32 = -80.0;

/// One model input's worth of a file.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    file: usize,
    number: usize,
    content: Content,
}

/// The stretches of the training and validation files. Test files are never opened.
#[derive(Debug)]
pub struct Listed {
    clips: Clips,
    clip: Clip,
    cache: FeatureCache,
    training: Vec<Stretch>,
    validation: Vec<Stretch>,
    seed: u64,
}

impl Listed {
    /// Computes the features that the cache lacks. A file that cannot be used is a warning.
    ///
    /// Without a validation side, a tenth of the training artists become one.
    pub fn load(mut clips: Clips, clip: Clip, cache: FeatureCache, seed: u64) -> Result<Self> {
        clips.remove_test_side().iter().for_each(warn);
        if clips
            .clips
            .iter()
            .all(|file| file.split != Some(Split::Validation))
        {
            clips.clips.iter_mut().for_each(|file| file.split = None);
        }
        clips
            .split_by_artist(Shares::new(9.0, 1.0, 0.0)?, seed)
            .iter()
            .for_each(warn);

        let bar = progress_bar(clips.clips.len() as u64).with_message("computing features");
        let prepare = |(file, path): (usize, &PathBuf)| {
            bar.inc(1);
            let stretches = stretches(path, clip)
                .inspect_err(|error| bar.suspend(|| warn(format!("{error:#}"))));
            let store = |(number, samples): (usize, Array2<f32>)| {
                let content = Content::of_samples(samples.view());
                cache
                    .entry(content)
                    .features(|| anyhow::Ok(samples))
                    .with_context(|| path.display().to_string())?;
                Ok(Stretch {
                    file,
                    number,
                    content,
                })
            };
            stretches
                .into_iter()
                .flatten()
                .enumerate()
                .map(store)
                .collect::<Result<Vec<_>>>()
        };
        let paths = clips.clips.par_iter().map(|file| &file.path);
        let prepared = paths.enumerate().map(prepare).collect::<Result<Vec<_>>>()?;
        bar.finish_and_clear();

        let mut stretches = prepared.concat();
        stretches.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        let is_training = |stretch: &Stretch| clips.clips[stretch.file].split == Some(Split::Train);
        let (training, validation): (Vec<_>, _) = stretches.into_iter().partition(is_training);
        ensure!(
            !training.is_empty(),
            "no training file can be used; give files with sound whose split is train, or empty"
        );
        Ok(Self {
            clips,
            clip,
            cache,
            training,
            validation,
            seed,
        })
    }

    fn example(&self, stretch: &Stretch) -> Result<Example> {
        let file = &self.clips.clips[stretch.file];
        let features = self.cache.entry(stretch.content).features(|| {
            let samples = stretches(&file.path, self.clip)?
                .into_iter()
                .nth(stretch.number);
            let samples =
                samples.filter(|samples| Content::of_samples(samples.view()) == stretch.content);
            samples.with_context(|| {
                format!(
                    "{} has changed during training; start again",
                    file.path.display()
                )
            })
        })?;
        Ok(Example::new(features, &file.labels, &file.known))
    }
}

impl Examples for Listed {
    fn classes(&self) -> &[String] {
        &self.clips.classes
    }

    /// Each epoch walks the shuffled stretches with a stride of its own, so it meets each once.
    fn training(&self, index: u64) -> Result<Example> {
        let count = self.training.len() as u128;
        let (epoch, position) = (u128::from(index) / count, u128::from(index) % count);
        let draw = hash([&self.seed.to_le_bytes(), &epoch.to_le_bytes()]);
        let stride = (draw % count + 1..)
            .find(|&stride| num_integer::gcd(stride, count) == 1)
            .unwrap_or(1);
        self.example(&self.training[(((draw >> 64) + position * stride) % count) as usize])
    }

    fn distinct(&self) -> Option<usize> {
        Some(self.training.len())
    }

    fn validation_performers(&self) -> Vec<usize> {
        let count = |class: usize| {
            let files = self
                .validation
                .iter()
                .map(|stretch| &self.clips.clips[stretch.file]);
            // A file without an artist is a performer of its own.
            let performers = files
                .filter(|file| file.labels[class])
                .map(|file| (&file.artists, file.artists.is_empty().then_some(&file.path)));
            performers.collect::<BTreeSet<_>>().len()
        };
        (0..self.clips.classes.len()).map(count).collect()
    }

    fn validation(&self, most: usize) -> Result<Vec<Example>> {
        self.validation
            .par_iter()
            .take(most)
            .map(|stretch| self.example(stretch))
            .collect()
    }
}

/// The audible stretches of a file, each as the tagger would present it.
fn stretches(path: &Path, clip: Clip) -> Result<Vec<Array2<f32>>> {
    let mut whole = Array2::zeros((clip.channels, 0));
    let (damage, _) = read_blocks(Reader::open(path)?, clip, usize::MAX, |block| {
        whole = block.to_owned();
        Ok(())
    })?;
    damage
        .iter()
        .for_each(|damage| warn(format!("{}: {damage}", path.display())));
    // A remainder of half a clip or more is covered by a last stretch that overlaps.
    let count = ((whole.ncols() + clip.samples / 2) / clip.samples).max(1);
    let last_start = whole.ncols().saturating_sub(clip.samples);
    let cut = |number: usize| {
        let start = (number * clip.samples).min(last_start);
        let mut samples = looped(whole.view(), start..start + clip.samples)
            .as_standard_layout()
            .into_owned();
        (Tagger::level(&mut samples), samples)
    };
    let cuts: Vec<_> = (0..count).map(cut).collect();
    let loudest = cuts.iter().map(|cut| cut.0).fold(f32::MIN, f32::max);
    ensure!(loudest > SILENT_DB, "{}: it is silent", path.display());

    Ok(cuts
        .into_iter()
        .filter(|cut| cut.0 >= loudest - AUDIBLE_RANGE_DB)
        .map(|cut| cut.1)
        .collect())
}
