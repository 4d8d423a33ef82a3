//! One data set under one seed: its labels in memory, and its features in the cache.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use common::cli::progress_bar;
use ndarray::{Array2, Array3};
use rayon::prelude::*;
use timbrel_datasets::dataset::{Example, Progress, Settings};
use timbrel_datasets::{Dataset, Split, mix};
use timbrel_features::cache::{Content, FeatureCache, hash};

use crate::corpus::Opened;
use crate::experiment::{Cell, Data, Method, TestLevel};
use crate::inputs;
use crate::setup::Setup;

const QUIETER_DB: f32 = -12.0;

#[derive(Debug)]
pub struct Clip {
    /// Its class. Only a test clip of IRMAS has several.
    pub classes: Vec<usize>,
    pub split: Split,
    /// Its artist, or else its recording.
    pub group: String,
    content: Content,
    has_max_norm: bool,
}

#[derive(Debug)]
pub struct Clips {
    pub setup: Setup,
    pub settings: Settings,
    pub clips: Vec<Clip>,
    pub warnings: Vec<String>,
    dataset: Dataset,
    test_level: TestLevel,
    /// By the method's text: the caches of its recipes, without and with the max norm.
    caches: HashMap<String, [Vec<FeatureCache>; 2]>,
}

impl Clips {
    /// Mixes every clip once, to learn its content, and computes the features that `cells` lack.
    pub fn prepare(
        opened: &Opened,
        data: Data,
        cells: &[&Cell],
        setup: &Setup,
        seed: u64,
        cache: &Path,
    ) -> Result<Self> {
        let settings = setup.dataset(opened, data, seed)?;
        let bar = progress_bar(0).with_message("reading stems");
        let (dataset, warnings) = Dataset::open(&opened.corpus, &settings, |progress| {
            if let Progress::Reading { done, total } = progress {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            }
        })?;
        bar.finish_and_clear();
        let mut caches = HashMap::new();
        for cell in cells {
            let open = |has_max_norm| -> Result<Vec<_>> {
                let recipes = inputs::recipes(cell.method, setup, has_max_norm);
                recipes
                    .iter()
                    .map(|recipe| Ok(FeatureCache::open(&cache.join("features"), recipe)?))
                    .collect()
            };
            caches.insert(format!("{:?}", cell.method), [open(false)?, open(true)?]);
        }
        let mut prepared = Self {
            setup: *setup,
            settings,
            clips: Vec::new(),
            warnings: warnings.iter().map(ToString::to_string).collect(),
            dataset,
            test_level: data.test_level,
            caches,
        };
        let bar = progress_bar(prepared.dataset.len() as u64).with_message("mixing and features");
        let study = |index| {
            bar.inc(1);
            prepared.study(index, opened, cells)
        };
        prepared.clips = (0..prepared.dataset.len())
            .into_par_iter()
            .map(study)
            .collect::<Result<_>>()?;
        bar.finish_and_clear();
        Ok(prepared)
    }

    fn study(&self, index: usize, opened: &Opened, cells: &[&Cell]) -> Result<Clip> {
        let example = self.mix(index)?;
        let stem = &opened.corpus.stems()[example.sources[0].stem];
        let clip = Clip {
            classes: self.classes_of(&example),
            split: example.split,
            group: stem.artists.first().unwrap_or(&stem.song).clone(),
            content: Content::of_samples(example.samples.view()),
            has_max_norm: example.sources[0].max_norm,
        };
        for cell in cells.iter().filter(|cell| clip.is_among(cell.classes)) {
            let entries = self
                .caches(cell.method, &clip)
                .iter()
                .map(|cache| cache.entry(clip.content));
            for entry in entries.filter(|entry| !entry.exists()) {
                entry
                    .features(|| anyhow::Ok(example.samples.clone()))
                    .with_context(|| format!("no features for a clip of {}", stem.song))?;
            }
        }
        Ok(clip)
    }

    fn mix(&self, index: usize) -> Result<Example> {
        let mut example = self.dataset.example(self.settings.seed, index)?;
        match self.test_level {
            _ if example.split != Split::Test => {}
            TestLevel::AsMixed => {}
            TestLevel::Quieter => example.samples *= mix::amplitude(QUIETER_DB),
            TestLevel::Summed => example.samples *= example.sources.len() as f32,
        }
        Ok(example)
    }

    /// The class whose instruments are exactly those that play, or else each of them on its own.
    fn classes_of(&self, example: &Example) -> Vec<usize> {
        let names = self.dataset.classes().iter().zip(&example.labels);
        let playing = Vec::from_iter(names.filter(|(_, plays)| **plays).map(|(name, _)| name));
        let sets = &self.settings.combinations;
        let within =
            (0..sets.len()).filter(|&class| sets[class].iter().all(|name| playing.contains(&name)));
        let exact = within
            .clone()
            .find(|&class| sets[class].len() == playing.len());
        exact.map_or_else(|| within.collect(), |class| vec![class])
    }

    fn caches(&self, method: Method, clip: &Clip) -> &[FeatureCache] {
        &self.caches[&format!("{method:?}")][usize::from(clip.has_max_norm)]
    }

    /// The instruments of each class of `cell`.
    pub fn instruments(&self, cell: &Cell) -> &[Vec<String>] {
        let sets = &self.settings.combinations;
        &sets[..cell.classes.min(sets.len())]
    }

    /// The clips of `cell` on one side.
    pub fn side(&self, cell: &Cell, split: Split) -> Vec<usize> {
        let is_own = |clip: &Clip| clip.split == split && clip.is_among(cell.classes);
        (0..self.clips.len())
            .filter(|&index| is_own(&self.clips[index]))
            .collect()
    }

    /// A hash of all that `cell` sees of the clips, which no change to them leaves as it was.
    pub fn fingerprint(&self, cell: &Cell) -> u128 {
        let own = self.clips.iter().filter(|clip| clip.is_among(cell.classes));
        let start = hash([format!("{:?}", self.instruments(cell)).as_bytes()]);
        own.fold(start, |before, clip| {
            let entries = self
                .caches(cell.method, clip)
                .iter()
                .map(|cache| cache.entry(clip.content).key());
            let text = format!("{clip:?} {:?}", Vec::from_iter(entries));
            hash([&before.to_le_bytes(), text.as_bytes()])
        })
    }

    /// What `method` reads of one clip, as (channel, row, frame).
    pub fn example(&self, method: Method, index: usize) -> Result<Array3<f32>> {
        let clip = &self.clips[index];
        let read = |cache: &FeatureCache| {
            cache
                .entry(clip.content)
                .features(|| Ok(self.mix(index)?.samples))
        };
        inputs::example(
            method,
            self.caches(method, clip)
                .iter()
                .map(read)
                .collect::<Result<_>>()?,
        )
    }

    /// The same of several clips, a row each.
    pub fn rows(&self, method: Method, indices: &[usize]) -> Result<Array2<f32>> {
        let mut values = Vec::new();
        for &index in indices {
            values.extend_from_slice(
                self.example(method, index)?
                    .as_slice()
                    .expect("the layout is standard"),
            );
        }
        ensure!(!indices.is_empty(), "there are no clips");
        Ok(Array2::from_shape_vec(
            (indices.len(), values.len() / indices.len()),
            values,
        )?)
    }
}

impl Clip {
    fn is_among(&self, classes: usize) -> bool {
        self.classes.first().is_some_and(|&class| class < classes)
    }
}
