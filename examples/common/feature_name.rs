//! The features that the command line names, as recipes.

use std::fmt;

use clap::ValueEnum;
use timbrel_features::{Channels, Cqt, Feature, Recipe, Source, Summary, Thesis, Tuning};

const LIBROSA_ROLL_OFF: f32 = 0.85;
const LPC_ORDER: usize = 16;

/// A feature as the command line names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FeatureName {
    /// The samples, as (channels, samples)
    Waveform,
    /// The magnitude of the STFT
    Stft,
    /// The power in 256 mel bands
    Mel,
    /// The same in decibels
    LogMel,
    /// 40 coefficients from 256 mel bands
    Mfcc,
    /// MFCCs in decibels, with the negative ones floored
    DbMfcc,
    /// MFCCs in decibels, with their signs
    SignedDbMfcc,
    /// The magnitude of 84 semitones from C1
    Cqt,
    /// 12 pitch classes from the STFT
    Chroma,
    /// 12 pitch classes from the CQT
    ChromaCqt,
    /// 12 quantised and smoothed pitch classes
    Cens,
    /// The zero-crossing rate, not centred
    Zcr,
    /// The root mean square
    Rms,
    /// The spectral centroid
    Centroid,
    /// The spectral spread, or bandwidth
    Spread,
    /// The frequency under 85% of the spectrum
    RollOff,
    /// The spectral flux
    Flux,
    /// The spectral entropy
    Entropy,
    /// The power in 26 Bark bands
    Bark,
    /// The linear predictor of the whole file
    Lpc,
    /// Level difference and coherence in 256 mel bands
    StereoPosition,
    /// The thesis's 137 rows: MFCC, CQT, CENS and ZCR
    Vector,
    /// The thesis's log-mel, dB-MFCC and CQT at 80 rows, as grey channels
    FusedImage,
    /// The IRMAS paper's 39 means of MFCCs and their differences
    MfccMeans,
    /// The IRMAS paper's 91 covariances of MFCCs
    MfccCovariance,
    /// The IRMAS paper's 68 short-term statistics
    ShortTerm,
    /// The IRMAS paper's 26 Bark energies
    BarkMeans,
}

impl fmt::Display for FeatureName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no name is hidden");
        formatter.write_str(value.get_name())
    }
}

impl FeatureName {
    /// The recipe with its default settings. The waveform has none.
    pub fn recipe(self, rate_hz: u32) -> Option<Recipe> {
        self.recipe_from(Thesis::new(rate_hz), rate_hz)
    }

    /// The same with other sizes or habits. `thesis` must be for `rate_hz`.
    pub fn recipe_from(self, thesis: Thesis, rate_hz: u32) -> Option<Recipe> {
        let irmas = |summaries: &[Summary]| Some(Recipe::irmas(rate_hz, summaries));
        let feature = match self {
            Self::Waveform => return None,
            Self::Stft => Source::Magnitude.into(),
            Self::Mel => thesis.mel(),
            Self::LogMel => thesis.log_mel(),
            Self::Mfcc => thesis.mfcc(),
            Self::DbMfcc => thesis.db_mfcc(),
            Self::SignedDbMfcc => thesis.signed_db_mfcc(),
            Self::Cqt => thesis.cqt(),
            Self::Chroma => Feature::chroma(Tuning::Estimated),
            Self::ChromaCqt => Feature::chroma_cqt(Cqt::for_chroma(rate_hz)),
            Self::Cens => thesis.cens(),
            Self::Zcr => thesis.zcr(),
            Self::Rms => Source::Rms.into(),
            Self::Centroid => Source::Centroid.into(),
            Self::Spread => Source::Spread.into(),
            Self::RollOff => Source::RollOff(LIBROSA_ROLL_OFF).into(),
            Self::Flux => Source::Flux.into(),
            Self::Entropy => Source::Entropy.into(),
            Self::Bark => Source::Bark.into(),
            Self::Lpc => Source::Lpc(LPC_ORDER).into(),
            Self::StereoPosition => {
                return Some(
                    Recipe::new(rate_hz, [thesis.stereo_position()])
                        .with_channels(Channels::Stereo),
                );
            }
            Self::Vector => return Some(thesis.vector()),
            Self::FusedImage => {
                return Some(thesis.fused_image(&[Thesis::log_mel, Thesis::db_mfcc, Thesis::cqt]));
            }
            Self::MfccMeans => {
                return irmas(&[
                    Summary::MfccMeans,
                    Summary::MfccDeltaMeans,
                    Summary::MfccSecondDeltaMeans,
                ]);
            }
            Self::MfccCovariance => return irmas(&[Summary::MfccCovariance]),
            Self::ShortTerm => return irmas(&[Summary::ShortTermStatistics]),
            Self::BarkMeans => return irmas(&[Summary::BarkEnergies]),
        };
        Some(Recipe::new(rate_hz, [feature]))
    }
}
