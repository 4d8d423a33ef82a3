//! A network with all that is needed to use it, and its file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ndarray::{Array2, ArrayView, Dimension};
use serde::{Deserialize, Serialize};

use crate::container::{self, Format, Reader, Writer};
use crate::error::require;
use crate::{Architecture, Device, Error, Network};

const FORMAT: Format = Format {
    kind: "model",
    version: 1,
};
const ATTACHMENT: &str = "attachment.";
const MOST_CLIP_SAMPLES: usize = 1 << 27;

/// The audio from which one input of a network is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clip {
    /// The sample rate.
    pub rate_hz: u32,
    /// The number of channels.
    pub channels: usize,
    /// The length.
    pub samples: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    architecture: Architecture,
    classes: Vec<String>,
    thresholds: Vec<f32>,
    recipe: String,
    clip: Option<Clip>,
}

/// A network with its class names, thresholds and feature recipe: what a model file holds.
///
/// ```
/// use ndarray::Array2;
/// use timbrel_models::{Architecture, Model, Network};
///
/// let network = Network::new(Architecture::shallow(4, 8, 2), 0)?;
/// let model = Model::new(network, ["flute", "cello"], "four numbers a clip")?;
///
/// let model = Model::from_bytes(&model.to_bytes())?;
/// let features = Array2::ones((1, 4));
/// assert!(model.predict("four numbers a clip", features.view()).is_ok());
/// assert!(model.predict("something else", features.view()).is_err());
/// # Ok::<(), timbrel_models::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    network: Network,
    header: Header,
    attachments: BTreeMap<String, Vec<u8>>,
}

impl Model {
    /// A model with thresholds of 0.5. The `recipe` is any text that says how inputs are made.
    ///
    /// # Errors
    /// [`Error::Setting`] unless there is one distinct class for each output.
    pub fn new(
        network: Network,
        classes: impl IntoIterator<Item = impl Into<String>>,
        recipe: impl Into<String>,
    ) -> Result<Self, Error> {
        let classes: Vec<String> = classes.into_iter().map(Into::into).collect();
        let (architecture, thresholds) = (network.architecture().clone(), vec![0.5; classes.len()]);
        let header = Header {
            architecture,
            classes,
            thresholds,
            recipe: recipe.into(),
            clip: None,
        };
        Self {
            network,
            header,
            attachments: BTreeMap::new(),
        }
        .checked()
    }

    /// With the score from which each class counts as present.
    ///
    /// # Errors
    /// [`Error::Setting`] unless there is one from 0 to 1 for each class.
    pub fn with_thresholds(mut self, thresholds: Vec<f32>) -> Result<Self, Error> {
        self.header.thresholds = thresholds;
        self.checked()
    }

    /// With the clip that it was trained on, which a [`Tagger`](crate::Tagger) needs.
    ///
    /// # Errors
    /// [`Error::Setting`] if the clip is empty, or has more than 2²⁷ samples over its channels.
    pub fn with_clip(mut self, clip: Clip) -> Result<Self, Error> {
        self.header.clip = Some(clip);
        self.checked()
    }

    /// With bytes that must travel with the weights, such as a fitted scaler or PCA.
    #[must_use]
    pub fn with_attachment(mut self, name: impl Into<String>, bytes: Vec<u8>) -> Self {
        self.attachments.insert(name.into(), bytes);
        self
    }

    /// The same model, computed on a device.
    #[must_use]
    pub fn on(self, device: Device) -> Self {
        Self {
            network: self.network.on(device),
            ..self
        }
    }

    /// With other weights for the same architecture.
    pub(crate) fn with_network(self, network: Network) -> Self {
        Self { network, ..self }
    }

    fn checked(self) -> Result<Self, Error> {
        let Header {
            classes,
            thresholds,
            clip,
            architecture,
            ..
        } = &self.header;
        let outputs = architecture.outputs;
        let distinct = classes.iter().collect::<BTreeSet<_>>().len();
        require(
            classes.len() == outputs && distinct == outputs,
            "classes",
            classes,
            format!("{outputs} different names"),
        )?;
        let in_range = thresholds
            .iter()
            .all(|threshold| (0.0..=1.0).contains(threshold));
        require(
            thresholds.len() == outputs && in_range,
            "thresholds",
            thresholds,
            format!("{outputs} numbers from 0 to 1"),
        )?;
        if let Some(clip) = clip {
            let fits =
                (1..=MOST_CLIP_SAMPLES).contains(&clip.channels.saturating_mul(clip.samples));
            let long_enough = clip.samples as f64 >= f64::from(clip.rate_hz) / 100.0;
            let expected = format!(
                "at least 10 ms long, with a rate above 0 and at most {MOST_CLIP_SAMPLES} samples"
            );
            require(
                fits && long_enough && clip.rate_hz > 0,
                "clip",
                clip,
                expected,
            )?;
        }
        Ok(self)
    }

    /// The network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The name of each output.
    pub fn classes(&self) -> &[String] {
        &self.header.classes
    }

    /// The score from which each class counts as present.
    pub fn thresholds(&self) -> &[f32] {
        &self.header.thresholds
    }

    /// The text of the feature recipe.
    pub fn recipe(&self) -> &str {
        &self.header.recipe
    }

    /// The clip that it was trained on, if its inputs come from audio.
    pub fn clip(&self) -> Option<Clip> {
        self.header.clip
    }

    /// The bytes that were attached under a name.
    pub fn attachment(&self, name: &str) -> Option<&[u8]> {
        self.attachments.get(name).map(Vec::as_slice)
    }

    /// Refuses features that were made with another recipe.
    ///
    /// # Errors
    /// [`Error::Recipe`] if the two texts differ.
    pub fn check_recipe(&self, recipe: &str) -> Result<(), Error> {
        if recipe == self.recipe() {
            Ok(())
        } else {
            Err(Error::Recipe {
                expected: self.recipe().to_owned(),
                given: recipe.to_owned(),
            })
        }
    }

    /// The probabilities, as (example, class), for features made with `recipe`.
    ///
    /// # Errors
    /// As for [`check_recipe`](Self::check_recipe) and [`Network::predict`].
    pub fn predict<D: Dimension>(
        &self,
        recipe: &str,
        features: ArrayView<f32, D>,
    ) -> Result<Array2<f32>, Error> {
        self.check_recipe(recipe)?;
        self.network.predict(features)
    }

    /// The content of its file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        for parameter in self.network.parameters() {
            writer.array("", &parameter.slot, &parameter.values());
        }
        for (name, bytes) in &self.attachments {
            writer.bytes(format!("{ATTACHMENT}{name}"), bytes);
        }
        writer.finish(FORMAT, &self.header)
    }

    /// From the content of a file.
    ///
    /// # Errors
    /// [`Error::Damaged`] or [`Error::NewerFormat`], or the error of what it describes wrongly.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (reader, header) = Reader::open::<Header>(FORMAT, bytes)?;
        let network =
            Network::assemble(header.architecture.clone(), |slot| reader.array("", slot))?;
        Self {
            network,
            header,
            attachments: reader.with_prefix(ATTACHMENT).collect(),
        }
        .checked()
    }

    /// Writes a safetensors file, atomically.
    ///
    /// # Errors
    /// [`Error::File`] with the cause.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        container::write(path.as_ref(), &self.to_bytes())
    }

    /// Reads a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// [`Error::File`] with the cause.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        container::read(path.as_ref(), Self::from_bytes)
    }
}

/// The mean of several models' scores, in the first model's order of classes.
///
/// Each model comes with its own (example, class) scores, so they may use different features.
///
/// # Errors
/// [`Error::Input`] if there is no model, or their classes or numbers of examples differ.
pub fn average_scores(members: &[(&Model, Array2<f32>)]) -> Result<Array2<f32>, Error> {
    let Some((first, first_scores)) = members.first() else {
        return Err(Error::Input {
            problem: "there are no models to average; give at least one".to_owned(),
        });
    };
    let shape = (first_scores.nrows(), first.classes().len());
    let mut sum = Array2::zeros(shape);
    for (index, (model, scores)) in members.iter().enumerate() {
        let columns: Option<Vec<usize>> = first
            .classes()
            .iter()
            .map(|class| model.classes().iter().position(|own| own == class))
            .collect();
        let Some(columns) =
            columns.filter(|_| scores.dim() == shape && model.classes().len() == shape.1)
        else {
            let (classes, wanted) = (model.classes(), first.classes());
            let problem = format!(
                "model {index} has {:?} scores of {classes:?}; all must have {shape:?} of {wanted:?}",
                scores.dim()
            );
            return Err(Error::Input { problem });
        };
        sum += &scores.select(ndarray::Axis(1), &columns);
    }
    Ok(sum / members.len() as f32)
}
