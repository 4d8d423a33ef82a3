//! From a file to its tags: the reader, the model's recipe and the tagger, joined.

use std::path::Path;

use anyhow::{Context, Result};
use ndarray::{Array3, ArrayView2};
use timbrel_audio::Reader;
use timbrel_features::Extractor;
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
}

/// The model that a command line names: a file, or else `pretrained`.
pub fn load_model(name: Option<&Path>) -> Result<Model> {
    Ok(match name.filter(|name| *name != Path::new("pretrained")) {
        Some(path) => Model::load(path)?,
        None => Model::pretrained(),
    })
}

impl Recognizer {
    /// With the model in a file, or else the pretrained one.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let name = path.unwrap_or(Path::new("the pretrained model"));
        Self::new(load_model(path)?).with_context(|| name.display().to_string())
    }

    /// With a model that was trained on audio clips.
    pub fn new(model: Model) -> Result<Self> {
        let tagger = Tagger::new(model)?;
        let (reducer, recipe) = Reducer::in_model(tagger.model())?;
        let extractor = Extractor::new(&recipe.parse()?)?;
        Ok(Self {
            tagger,
            extractor,
            reducer,
        })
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
