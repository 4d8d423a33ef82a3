//! The usual features by name, for command lines and settings files.

use std::fmt;
use std::str::FromStr;

use crate::{Channels, Cqt, Error, Feature, Recipe, Result, Source, Summary, Thesis, Tuning};

const LIBROSA_ROLL_OFF: f32 = 0.85;
const LPC_ORDER: usize = 16;

/// Lists each feature once, for the type, its name and its description.
macro_rules! names {
    ($(#[doc = $description:literal] $variant:ident = $name:literal,)*) => {
        /// A feature with its usual settings, whose text is a name such as `log-mel`.
        ///
        /// ```
        /// use timbrel_features::{Extractor, FeatureName};
        ///
        /// let recipe = "log-mel".parse::<FeatureName>()?.recipe(44_100);
        /// assert_eq!(Extractor::new(&recipe)?.extract(&vec![0.0; 512])?.dim(), (1, 256, 2));
        /// # Ok::<(), timbrel_features::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum FeatureName {
            $(#[doc = $description] $variant,)*
        }

        impl FeatureName {
            /// Every feature that has a name.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, in lower case with hyphens.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// What it holds, in one line.
            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$variant => $description.trim_start(),)*
                }
            }
        }
    };
}

names! {
    /// The magnitude of the STFT
    Stft = "stft",
    /// The power in 256 mel bands
    Mel = "mel",
    /// The same in decibels
    LogMel = "log-mel",
    /// 40 coefficients from 256 mel bands
    Mfcc = "mfcc",
    /// MFCCs in decibels, with the negative ones floored
    DbMfcc = "db-mfcc",
    /// MFCCs in decibels, with their signs
    SignedDbMfcc = "signed-db-mfcc",
    /// The magnitude of 84 semitones from C1
    Cqt = "cqt",
    /// 12 pitch classes from the STFT
    Chroma = "chroma",
    /// 12 pitch classes from the CQT
    ChromaCqt = "chroma-cqt",
    /// 12 quantised and smoothed pitch classes
    Cens = "cens",
    /// The zero-crossing rate, not centred
    Zcr = "zcr",
    /// The root mean square
    Rms = "rms",
    /// The spectral centroid
    Centroid = "centroid",
    /// The spectral spread, or bandwidth
    Spread = "spread",
    /// The frequency under 85% of the spectrum
    RollOff = "roll-off",
    /// The spectral flux
    Flux = "flux",
    /// The spectral entropy
    Entropy = "entropy",
    /// The power in 26 Bark bands
    Bark = "bark",
    /// The linear predictor of the whole file
    Lpc = "lpc",
    /// Level difference and coherence in 256 mel bands
    StereoPosition = "stereo-position",
    /// The thesis's 137 rows: MFCC, CQT, CENS and ZCR
    Vector = "vector",
    /// The thesis's log-mel, dB-MFCC and CQT at 80 rows, as grey channels
    FusedImage = "fused-image",
    /// The IRMAS paper's 39 means of MFCCs and their differences
    MfccMeans = "mfcc-means",
    /// The IRMAS paper's 91 covariances of MFCCs
    MfccCovariance = "mfcc-covariance",
    /// The IRMAS paper's 68 short-term statistics
    ShortTerm = "short-term",
    /// The IRMAS paper's 26 Bark energies
    BarkMeans = "bark-means",
}

impl fmt::Display for FeatureName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Letters may be in either case.
impl FromStr for FeatureName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = || Self::ALL.iter().copied();
        let found = all().find(|name| name.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            let names = Vec::from_iter(all().map(Self::as_str)).join(", ");
            Error::setting(
                "the feature",
                format_args!("{text:?}"),
                format_args!("choose among {names}"),
            )
        })
    }
}

impl FeatureName {
    /// The recipe with its default settings.
    pub fn recipe(self, rate_hz: u32) -> Recipe {
        self.recipe_from(Thesis::new(rate_hz))
    }

    /// The same with other sizes or habits.
    pub fn recipe_from(self, thesis: Thesis) -> Recipe {
        let rate_hz = thesis.rate_hz;
        let irmas = |summaries: &[Summary]| Recipe::irmas(rate_hz, summaries);
        let feature = match self {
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
                return Recipe::new(rate_hz, [thesis.stereo_position()])
                    .with_channels(Channels::Stereo);
            }
            Self::Vector => return thesis.vector(),
            Self::FusedImage => {
                return thesis.fused_image(&[Thesis::log_mel, Thesis::db_mfcc, Thesis::cqt]);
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
        Recipe::new(rate_hz, [feature])
    }
}
