//! From a file to its tags: the reader, the model's recipe and the tagger, joined.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result};
use ndarray::{Array3, ArrayView2};
use timbrel_audio::Reader;
use timbrel_features::Extractor;
use timbrel_features::cache::hash;
use timbrel_models::{Model, Tagger, Tags, Window};

use crate::cli::warn;
use crate::clip_audio::read_blocks;
use crate::reduced::Reducer;

/// The windows' worth of a file that reaches the tagger at once, for each thread.
const CLIPS_A_BLOCK: usize = 8;

/// A model, ready to tag files.
#[derive(Clone, Debug)]
pub struct Recognizer {
    tagger: Tagger,
    extractor: Extractor,
    reducer: Option<Reducer>,
    model_id: String,
}

/// The model that a command line names: a file, or else `pretrained`.
pub fn load_model(name: Option<&Path>) -> Result<Model> {
    with_model_file(name, |bytes| Ok(Model::from_bytes(bytes)?))
}

fn with_model_file<T>(name: Option<&Path>, open: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let path = name.filter(|name| *name != Path::new("pretrained"));
    let bytes = match path {
        Some(path) => std::fs::read(path).map(Cow::from),
        None => Ok(Cow::from(Model::pretrained_bytes())),
    };
    let name = path.unwrap_or(Path::new("the pretrained model"));
    let opened = bytes
        .map_err(anyhow::Error::from)
        .and_then(|bytes| open(&bytes));
    opened.with_context(|| name.display().to_string())
}

/// A short name for the content of a model's file, and for how its windows become scores.
pub fn model_id(bytes: &[u8]) -> String {
    const SCORING_VERSION: u8 = 2;
    // The letter keeps a spreadsheet from reading a number.
    format!("m{:08x}", hash([bytes, &[SCORING_VERSION]]) as u32)
}

impl Recognizer {
    /// With the model in a file, or else the pretrained one. It must have been trained on audio.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        with_model_file(path, |bytes| {
            let tagger = Tagger::new(Model::from_bytes(bytes)?)?;
            let (reducer, recipe) = Reducer::in_model(tagger.model())?;
            let extractor = Extractor::new(&recipe.parse()?)?;
            Ok(Self {
                tagger,
                extractor,
                reducer,
                model_id: model_id(bytes),
            })
        })
    }

    /// The [`model_id`] of its model's file.
    pub fn model_id(&self) -> &str {
        &self.model_id
    }

    /// The tagger, with its model.
    pub fn tagger(&self) -> &Tagger {
        &self.tagger
    }

    /// Tags a file block by block. Damage is a warning on standard error.
    pub fn tag_file(&self, path: &Path) -> Result<Tags> {
        self.tag_reader(Reader::open(path)?, path, false, |_, _| Ok(()))
    }

    /// Tags what a reader has left, and shows `watch` each block with the windows that it completed.
    ///
    /// `is_live` gives windows as early as possible, at some cost in speed.
    pub fn tag_reader(
        &self,
        reader: Reader,
        name: &Path,
        is_live: bool,
        mut watch: impl FnMut(ArrayView2<f32>, &[Window]) -> Result<()>,
    ) -> Result<Tags> {
        let named = || name.display().to_string();
        let clip = self.tagger.clip();
        let least_samples = if is_live {
            0
        } else {
            (CLIPS_A_BLOCK * clip.samples * rayon::current_num_threads()).min(1 << 22)
        };
        let mut listener = self
            .tagger
            .listen(self.tagger.recipe(), |clip| self.features(clip))?;
        let (damage, seconds) = read_blocks(reader, clip, least_samples, |block| {
            watch(block, listener.push(block).with_context(named)?)
        })?;
        damage
            .iter()
            .for_each(|damage| warn(format!("{}: {damage}", name.display())));
        let mut tags = listener.finish().with_context(named)?;
        // Resampling rounds the length up.
        tags.seconds = seconds;
        for segment in &mut tags.segments {
            segment.end_seconds = segment.end_seconds.min(seconds);
        }
        Ok(tags)
    }

    fn features(&self, clip: ArrayView2<f32>) -> Result<Array3<f32>> {
        let features = self.extractor.extract(clip)?;
        match &self.reducer {
            Some(reducer) => reducer.input_of(&features),
            None => Ok(features),
        }
    }
}
