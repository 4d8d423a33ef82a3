//! What is measured in each frame, and how each measurement is planned.

use serde::{Deserialize, Serialize};

use crate::cqt::CqtPlan;
use crate::error::within;
use crate::spectrum::{ENTROPY_BLOCKS, Measure, Scale};
use crate::steps::Shape;
use crate::temporal::Temporal;
use crate::{Cqt, Error, Framing, Mel, Part, Result, Tuning, bark, chroma, lpc};

/// What is measured in each frame. `X` is the frame's spectrum, and `f` a bin's frequency in hertz.
///
/// A source has one row unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Source {
    /// |X|², a row for each bin.
    Power,
    /// |X|, a row for each bin.
    Magnitude,
    /// |X|² summed under mel filters, a row for each band.
    Mel(Mel),
    /// |X|² summed between the [`BARK_EDGES_HZ`](crate::BARK_EDGES_HZ): 26 rows. Bands above
    /// Nyquist are zero.
    Bark,
    /// |X|² summed under `librosa.filters.chroma`: 12 rows, from C.
    Chroma(Tuning),
    /// The mean of f, weighted by |X|: `librosa.feature.spectral_centroid`.
    Centroid,
    /// The standard deviation of f, weighted by |X|: `librosa.feature.spectral_bandwidth`.
    Spread,
    /// The lowest f up to which |X| sums to this share of its total (librosa's default is 0.85):
    /// `librosa.feature.spectral_rolloff`.
    RollOff(f32),
    /// Σ (p − p′)², where p is |X| as shares of its sum and p′ is p one frame earlier, as in
    /// pyAudioAnalysis. The top bin is left out, and the first frame's flux is 0.
    Flux,
    /// The entropy in bits of the shares of |X|² in ten equal bands, as in pyAudioAnalysis.
    Entropy,
    /// The root of the mean square of the untapered frame: `librosa.feature.rms`.
    Rms,
    /// The changes of sign in a frame, over its length: `librosa.feature.zero_crossing_rate`.
    ZeroCrossingRate {
        /// Whether frame `t` is centred on sample `t · hop`. If not, it starts there, and frames
        /// that would pass the end are zero, so that there are as many as other features have.
        centred: bool,
    },
    /// A frame feature as pyAudioAnalysis defines it.
    ShortTerm(ShortTerm),
    /// The constant-Q transform, a row for each bin. It takes only the hop and the padding from
    /// the recipe's frames.
    Cqt(Cqt),
    /// Four channels from the two of a stereo signal, L and R: |L|², |R|², and the real and
    /// imaginary parts of L · conj(R), each summed under mel filters.
    CrossMel(Mel),
    /// The linear predictor of this order for the whole signal, by Burg's method: `librosa.lpc`.
    /// It has one frame of order + 1 rows, the first of which is 1.
    Lpc(usize),
}

/// The frame features in which pyAudioAnalysis differs from librosa. It leaves out the top bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ShortTerm {
    /// Changes of sign per pair of neighbours. A step to or from zero counts half.
    ZeroCrossingRate,
    /// The mean square.
    Energy,
    /// The entropy in bits of the shares of energy in ten equal parts of the frame.
    EnergyEntropy,
    /// The centroid as a share of Nyquist, with bins counted from 1.
    Centroid,
    /// The spread as a share of Nyquist.
    Spread,
    /// The share of the bins that holds 90% of |X|².
    RollOff,
}

/// A source, ready to run.
#[derive(Clone, Debug)]
pub(crate) enum Plan {
    Spectral(Measure),
    Temporal(Temporal),
    Cqt(CqtPlan, Part),
    Lpc(usize),
}

impl Source {
    /// The shape of the measurements of a signal with this many channels.
    pub(crate) fn shape(&self, channels: usize, framing: &Framing) -> Result<Shape> {
        let rows = match self {
            Self::Power | Self::Magnitude => framing.bins(),
            Self::Mel(mel) | Self::CrossMel(mel) => mel.bands,
            Self::Bark => bark::BANDS,
            Self::Chroma(_) => chroma::CLASSES,
            Self::Cqt(cqt) => cqt.bins,
            Self::Lpc(order) => order + 1,
            _ => 1,
        };
        let channels = match (self, channels) {
            (Self::CrossMel(_), 2) => 4,
            (Self::CrossMel(_), _) => {
                let cure = "stereo position needs two, and `Channels::Stereo` doubles a single one";
                return Err(Error::shape(format!("{channels} channels"), cure));
            }
            _ => channels,
        };
        Ok(Shape {
            channels,
            rows,
            is_summary: matches!(self, Self::Lpc(_)),
        })
    }

    /// Checks the settings and plans the source, unless that must wait for the signal's tuning.
    pub(crate) fn plan(&self, rate_hz: u32, framing: &Framing) -> Result<Option<Plan>> {
        let hertz = Scale::hertz(framing, rate_hz);
        let of_nyquist = Scale::share_of_nyquist(framing);
        let spectral = |measure| Ok(Some(Plan::Spectral(measure)));
        let temporal = |temporal| Ok(Some(Plan::Temporal(temporal)));
        if matches!(
            self,
            Self::Entropy | Self::ShortTerm(ShortTerm::EnergyEntropy)
        ) && framing.fft_samples < 2 * ENTROPY_BLOCKS
        {
            let cure = format!("entropies need at least {}", 2 * ENTROPY_BLOCKS);
            return Err(Error::setting("fft_samples", framing.fft_samples, cure));
        }
        match *self {
            Self::Power => spectral(Measure::Power),
            Self::Magnitude => spectral(Measure::Magnitude),
            Self::Mel(mel) => spectral(Measure::Bank(mel.plan(rate_hz, framing)?)),
            Self::CrossMel(mel) => spectral(Measure::Cross(mel.plan(rate_hz, framing)?)),
            Self::Bark => spectral(Measure::Bank(bark::filters(rate_hz, framing)?)),
            Self::Chroma(tuning) => Ok(tuning.checked()?.map(|bins| {
                Plan::Spectral(Measure::Bank(chroma::filters(rate_hz, framing, bins)))
            })),
            Self::Centroid => spectral(Measure::Centroid(hertz)),
            Self::Spread => spectral(Measure::Spread(hertz)),
            Self::RollOff(share) => {
                within("roll_off", share, 0.001..=0.999)?;
                spectral(Measure::MagnitudeRollOff(hertz, share))
            }
            Self::Flux => spectral(Measure::Flux),
            Self::Entropy => spectral(Measure::Entropy),
            Self::Rms => temporal(Temporal::Rms),
            Self::ZeroCrossingRate { centred } => temporal(Temporal::Crossings { centred }),
            Self::ShortTerm(ShortTerm::ZeroCrossingRate) => temporal(Temporal::HalfCrossings),
            Self::ShortTerm(ShortTerm::Energy) => temporal(Temporal::Energy),
            Self::ShortTerm(ShortTerm::EnergyEntropy) => temporal(Temporal::Entropy),
            Self::ShortTerm(ShortTerm::Centroid) => {
                spectral(Measure::Centroid(of_nyquist.counted_from_one()))
            }
            Self::ShortTerm(ShortTerm::Spread) => spectral(Measure::Spread(of_nyquist)),
            Self::ShortTerm(ShortTerm::RollOff) => spectral(Measure::PowerRollOff(of_nyquist, 0.9)),
            Self::Cqt(cqt) => Ok(cqt
                .plan(rate_hz, framing)?
                .map(|plan| Plan::Cqt(plan, cqt.part))),
            Self::Lpc(order) => {
                within("lpc", order, 1..=lpc::MAX_ORDER)?;
                Ok(Some(Plan::Lpc(order)))
            }
        }
    }
}
