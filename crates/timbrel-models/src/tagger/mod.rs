//! Tagging audio of any length with a model that knows clips of one length.

mod calibration;
mod listener;
mod tags;
#[cfg(test)]
mod tests;
mod windows;

use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView2};

use crate::{CallerError, Clip, Error, Model};

pub use listener::{Listener, Window};
pub use tags::{Segment, Tags};

impl Model {
    /// Our tagger of vocals, drums, bass, guitars, piano, strings, woodwinds, brass, organ and synth.
    pub fn pretrained() -> Self {
        Self::from_bytes(Self::pretrained_bytes()).expect("a test opens the embedded model")
    }

    /// The content of the [pretrained](Self::pretrained) model's file.
    pub fn pretrained_bytes() -> &'static [u8] {
        static BYTES: &[u8] = include_bytes!("../../weights/tagger.safetensors");
        BYTES
    }
}

/// Tells which classes play in audio, and when.
///
/// It takes samples at the rate and with the channels of its [`clip`](Self::clip), and a closure
/// that turns one clip into features by its [`recipe`](Self::recipe), as `timbrel-features` does.
///
/// ```
/// use ndarray::{Array2, Array3};
/// use timbrel_models::{Error, Tagger};
///
/// let tagger = Tagger::pretrained();
/// let silence = Array2::zeros((1, 5 * tagger.clip().rate_hz as usize));
/// // With timbrel-features, this closure is `|clip| extractor.extract(clip)`.
/// let tags = tagger.tag(tagger.recipe(), silence.view(), |_| Ok::<_, Error>(Array3::zeros((1, 96, 128))))?;
/// assert_eq!(tags.seconds, 5.0);
/// assert_eq!(tags.instruments().count(), 0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tagger {
    model: Arc<Model>,
    clip: Clip,
}

impl Tagger {
    /// The root mean square, against full scale, to which [`level`](Self::level) brings a clip.
    pub const LEVEL_DB: f32 = -20.0;

    /// Removes each channel's mean from a clip of (channel, sample), brings it to
    /// [`LEVEL_DB`](Self::LEVEL_DB), and returns the level that it had.
    ///
    /// Every window is treated so before its features are made. Treat training clips alike.
    pub fn level(samples: &mut Array2<f32>) -> f32 {
        const FAINTEST: f32 = 1e-8;
        let (count, mut power) = (samples.len() as f32, 0.0);
        for mut channel in samples.rows_mut() {
            channel -= channel.mean().unwrap_or(0.0);
            power += channel.dot(&channel) / count;
        }
        let loudness = power.sqrt().max(FAINTEST);
        *samples *= 10_f32.powf(Self::LEVEL_DB / 20.0) / loudness;
        20.0 * loudness.log10()
    }

    /// With [`Model::pretrained`].
    pub fn pretrained() -> Self {
        Self::new(Model::pretrained()).expect("the embedded model has a clip")
    }

    /// With a model of your own.
    ///
    /// # Errors
    /// [`Error::Input`] if the model does not say what [clip](Model::with_clip) it was trained on.
    pub fn new(model: Model) -> Result<Self, Error> {
        let clip = model.clip().ok_or_else(|| Error::Input {
            problem: "the model was not trained on audio clips, so it cannot tag them; use one that `train` wrote".to_owned(),
        })?;
        Ok(Self {
            model: Arc::new(model),
            clip,
        })
    }

    /// The model, with its classes and thresholds.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The rate and channels that samples must have, and the length of a window.
    pub fn clip(&self) -> Clip {
        self.clip
    }

    /// The text of the recipe that features must follow.
    pub fn recipe(&self) -> &str {
        self.model.recipe()
    }

    /// Tags a whole signal of (channel, sample). `features` must follow `recipe`.
    ///
    /// # Errors
    /// As for [`listen`](Self::listen) and [`Listener::push`].
    pub fn tag<F, E>(
        &self,
        recipe: &str,
        samples: ArrayView2<f32>,
        features: F,
    ) -> Result<Tags, Error>
    where
        F: Fn(ArrayView2<f32>) -> Result<Array3<f32>, E> + Sync,
        E: Into<CallerError>,
    {
        let mut listener = self.listen(recipe, features)?;
        listener.push(samples)?;
        listener.finish()
    }

    /// Starts on a signal that arrives block by block. `features` must follow `recipe`.
    ///
    /// # Errors
    /// [`Error::Recipe`] if that is not the model's own.
    pub fn listen<F, E>(&self, recipe: &str, features: F) -> Result<Listener<F>, Error>
    where
        F: Fn(ArrayView2<f32>) -> Result<Array3<f32>, E> + Sync,
        E: Into<CallerError>,
    {
        self.model.check_recipe(recipe)?;
        Ok(Listener::new(self.clone(), features))
    }
}
