//! A feature: a measurement of each frame, and the steps that follow it.

use serde::{Deserialize, Serialize};

use crate::recipe::is_default;
use crate::{Cqt, Floor, Framing, Mel, Norm, Source, Step, Tuning};

const CENS_SMOOTHING_FRAMES: usize = 41;
const STEREO_SMOOTHING_FRAMES: usize = 17;

/// One [`Source`], followed by any number of [`Step`]s.
///
/// The constructors give the usual features with librosa's defaults. A source alone is a feature too.
///
/// ```
/// use timbrel_features::{Feature, Floor, Mel, Source, Step};
///
/// let mel = Mel::for_rate(44_100);
/// let centroid = Feature::from(Source::Centroid);
/// let mfcc_deltas = Feature::mfcc(mel, 13).then(Step::delta(1));
/// // Without a floor under the loudest value, MFCCs can be streamed.
/// let live_mfcc = Feature::mfcc(mel, 13).with_floor(Floor::None);
/// assert_eq!(live_mfcc.steps, [Step::PowerToDb(Floor::None), Step::Dct(13)]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Feature {
    /// What is measured in each frame.
    pub source: Source,
    /// What is done to the measurements, in order.
    pub steps: Vec<Step>,
    /// Frames of its own in place of the recipe's. Only a summary of the whole clip may have them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub framing: Option<Framing>,
    /// Whether each channel first loses its mean and is scaled to a peak of 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub normalised: bool,
}

impl From<Source> for Feature {
    fn from(source: Source) -> Self {
        Self {
            source,
            steps: Vec::new(),
            framing: None,
            normalised: false,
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

    /// The same feature with this floor in every step that gives decibels.
    #[must_use]
    pub fn with_floor(mut self, floor: Floor) -> Self {
        for step in &mut self.steps {
            if let Step::PowerToDb(old) | Step::AmplitudeToDb(old) = step {
                *old = floor;
            }
        }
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

    /// The first coefficients of the DCT of [`log_mel`](Self::log_mel): `librosa.feature.mfcc`.
    pub fn mfcc(mel: Mel, coefficients: usize) -> Self {
        Self::log_mel(mel).then(Step::Dct(coefficients))
    }

    /// `power_to_db` of the MFCCs, from Park's thesis. Every negative coefficient hits the floor.
    pub fn db_mfcc(mel: Mel, coefficients: usize) -> Self {
        Self::mfcc(mel, coefficients).then(Step::PowerToDb(Floor::LIBROSA))
    }

    /// sign(x) · 10 · log10(1 + |x|) of the MFCCs, which keeps the negative ones.
    pub fn signed_db_mfcc(mel: Mel, coefficients: usize) -> Self {
        Self::mfcc(mel, coefficients).then(Step::SignedDb)
    }

    /// The constant-Q transform, as from `librosa.cqt`: by default its magnitude.
    pub fn cqt(cqt: Cqt) -> Self {
        Source::Cqt(cqt).into()
    }

    /// Twelve pitch classes from the STFT, with a peak of 1: `librosa.feature.chroma_stft`.
    pub fn chroma(tuning: Tuning) -> Self {
        Self::from(Source::Chroma(tuning)).then(Step::Normalise(Norm::Max))
    }

    /// Twelve pitch classes from the CQT, with a peak of 1: `librosa.feature.chroma_cqt`.
    ///
    /// [`Cqt::for_chroma`] gives librosa's settings.
    pub fn chroma_cqt(cqt: Cqt) -> Self {
        Self::cqt(cqt)
            .then(cqt.pitch_classes())
            .then(Step::Normalise(Norm::Max))
    }

    /// Chroma energy normalised statistics (Müller and Ewert): `librosa.feature.chroma_cens`.
    ///
    /// [`Cqt::for_chroma`] gives librosa's settings.
    pub fn cens(cqt: Cqt) -> Self {
        Self::cqt(cqt)
            .then(cqt.pitch_classes())
            .then(Step::Normalise(Norm::L1))
            .then(Step::Quantise)
            .then(Step::Smooth(CENS_SMOOTHING_FRAMES))
            .then(Step::Normalise(Norm::L2))
    }

    /// Where each mel band of a stereo signal sounds: see [`Step::StereoPosition`].
    ///
    /// Any two channels are coherent in a single bin of a single frame, so 17 frames are averaged.
    pub fn stereo_position(mel: Mel) -> Self {
        Self::from(Source::CrossMel(mel))
            .then(Step::Smooth(STEREO_SMOOTHING_FRAMES))
            .then(Step::StereoPosition)
    }
}
