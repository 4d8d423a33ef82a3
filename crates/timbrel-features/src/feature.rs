//! A feature: a measurement of each frame, and the steps that follow it.

use serde::{Deserialize, Serialize};

use crate::{Floor, Mel, Step};

/// One [`Source`], followed by any number of [`Step`]s.
///
/// ```
/// use timbrel_features::{Feature, Floor, Mel, Step};
///
/// // Without a floor under the loudest value, log-mel can be streamed.
/// let log_mel = Feature::mel(Mel::for_rate(44_100)).then(Step::PowerToDb(Floor::None));
/// assert_eq!(log_mel.steps.len(), 1);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Feature {
    /// What is measured in each frame.
    pub source: Source,
    /// What is done to the measurements, in order.
    pub steps: Vec<Step>,
}

/// What is measured in each frame. `X` is the frame's spectrum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Source {
    /// |X|², a row for each bin.
    Power,
    /// |X|² summed under mel filters, a row for each band.
    Mel(Mel),
}

impl From<Source> for Feature {
    fn from(source: Source) -> Self {
        Self {
            source,
            steps: Vec::new(),
        }
    }
}

impl Feature {
    /// The same feature with one more step.
    #[must_use]
    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Mel power, as from `librosa.feature.melspectrogram`.
    pub fn mel(mel: Mel) -> Self {
        Source::Mel(mel).into()
    }

    /// Mel power in decibels, with librosa's floor 80 dB under each channel's loudest value.
    pub fn log_mel(mel: Mel) -> Self {
        Self::mel(mel).then(Step::PowerToDb(Floor::LIBROSA))
    }
}
