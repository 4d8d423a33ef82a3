//! The features of Park's thesis (2026).

use crate::{Channels, Cqt, Feature, Floor, Layout, Mel, Norm, Part, Recipe, Source, Step};

const MFCC_COEFFICIENTS: usize = 40;
const FUSED_ROWS: usize = 80;
/// The ranges of level difference and coherence that span the grey levels.
const STEREO_RANGES: [(f32, f32); 2] = [(-30.0, 30.0), (0.0, 1.0)];

/// The features of Park's thesis at their sizes there, and the recipes that its networks read.
///
/// [`Thesis::paper`] does as published. [`Thesis::new`] differs where that loses information:
///
/// | | `new` | `paper` |
/// |---|---|---|
/// | CQT | magnitude | real part |
/// | 80 dB floor | under each channel's peak | under the peak of both |
/// | grey levels | fractions kept | whole numbers |
///
/// ```
/// use timbrel_features::{Extractor, Thesis};
///
/// let stereo = ndarray::Array2::from_shape_fn((2, 44_100), |(_, n)| (n as f32 * 0.06).sin());
/// let thesis = Thesis::new(44_100);
/// let shape = |recipe| Ok(Extractor::new(&recipe)?.extract(&stereo)?.dim());
/// assert_eq!(shape(thesis.vector())?, (2, 137, 87));
/// assert_eq!(shape(thesis.image([thesis.log_mel()]))?, (2, 256, 87));
/// assert_eq!(shape(thesis.fused_image(&[Thesis::log_mel, Thesis::cqt]))?, (4, 80, 87));
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thesis {
    pub(crate) rate_hz: u32,
    is_as_published: bool,
    has_max_norm: bool,
    rows: Option<usize>,
}

impl Thesis {
    /// The corrected features. The thesis's own rate is 44.1 kHz.
    pub fn new(rate_hz: u32) -> Self {
        Self {
            rate_hz,
            is_as_published: false,
            has_max_norm: false,
            rows: None,
        }
    }

    /// The features exactly as published.
    pub fn paper(rate_hz: u32) -> Self {
        Self {
            is_as_published: true,
            ..Self::new(rate_hz)
        }
    }

    /// The same with this many mel bands, MFCCs and CQT bins. MFCCs still come from 256 bands.
    #[must_use]
    pub fn with_rows(self, rows: usize) -> Self {
        let rows = Some(rows);
        Self { rows, ..self }
    }

    /// The variant for second copies of clips, whose CQT and CENS use the max norm.
    #[must_use]
    pub fn with_max_norm(self) -> Self {
        Self {
            has_max_norm: true,
            ..self
        }
    }

    /// The power in 256 mel bands.
    pub fn mel(&self) -> Feature {
        Feature::mel(self.bands())
    }

    /// 256 mel bands in decibels.
    pub fn log_mel(&self) -> Feature {
        self.floored(Feature::log_mel(self.bands()))
    }

    /// 40 MFCCs.
    pub fn mfcc(&self) -> Feature {
        self.cepstrum(Feature::mfcc)
    }

    /// 40 dB-MFCCs.
    pub fn db_mfcc(&self) -> Feature {
        self.cepstrum(Feature::db_mfcc)
    }

    /// 40 signed dB-MFCCs, which the thesis lacks.
    pub fn signed_db_mfcc(&self) -> Feature {
        self.cepstrum(Feature::signed_db_mfcc)
    }

    /// 84 semitones from C1.
    pub fn cqt(&self) -> Feature {
        let cqt = Cqt::for_rate(self.rate_hz);
        let cqt = cqt.with_bins(self.rows.unwrap_or(cqt.bins));
        let cqt = if self.is_as_published {
            cqt.with_part(Part::Real)
        } else {
            cqt
        };
        Feature::cqt(if self.has_max_norm {
            cqt.with_norm(Norm::Max)
        } else {
            cqt
        })
    }

    /// 12 rows of CENS, with the tuning estimated.
    pub fn cens(&self) -> Feature {
        let mut cens = Feature::cens(Cqt::for_chroma(self.rate_hz));
        if let Some(Step::Normalise(norm)) = cens.steps.last_mut().filter(|_| self.has_max_norm) {
            *norm = Norm::Max;
        }
        cens
    }

    /// The zero-crossing rate, not centred.
    pub fn zcr(&self) -> Feature {
        Source::ZeroCrossingRate { centred: false }.into()
    }

    /// Level difference and coherence in 256 mel bands, which the thesis leaves as future work.
    pub fn stereo_position(&self) -> Feature {
        Feature::stereo_position(self.bands())
    }

    /// MFCC, CQT, CENS and ZCR of two channels, stacked for the dense networks.
    pub fn vector(&self) -> Recipe {
        Recipe::new(
            self.rate_hz,
            [self.mfcc(), self.cqt(), self.cens(), self.zcr()],
        )
        .with_channels(Channels::Stereo)
    }

    /// An image for the CNNs: two channels for each feature, scaled together to 0..255.
    ///
    /// Stereo position has fixed scales instead, of ±30 dB and of 0 to 1.
    pub fn image(&self, features: impl IntoIterator<Item = Feature>) -> Recipe {
        let to_grey = |feature: Feature| {
            let grey = match feature.steps.last() {
                Some(Step::StereoPosition) => {
                    feature.then(Step::GreyBetween(STEREO_RANGES.to_vec()))
                }
                _ => feature.then(Step::Grey),
            };
            if self.is_as_published {
                grey.then(Step::Round)
            } else {
                grey
            }
        };
        Recipe::new(self.rate_hz, features.into_iter().map(to_grey))
            .with_channels(Channels::Stereo)
            .with_layout(Layout::Channels)
    }

    /// An image of several features at 80 rows each. The thesis fuses log-mel, dB-MFCC and CQT.
    pub fn fused_image(&self, features: &[fn(&Self) -> Feature]) -> Recipe {
        let sized = self.with_rows(self.rows.unwrap_or(FUSED_ROWS));
        self.image(features.iter().map(|feature| feature(&sized)))
    }

    fn bands(&self) -> Mel {
        let mel = Mel::for_rate(self.rate_hz);
        mel.with_bands(self.rows.unwrap_or(mel.bands))
    }

    fn cepstrum(&self, feature: fn(Mel, usize) -> Feature) -> Feature {
        self.floored(feature(
            Mel::for_rate(self.rate_hz),
            self.rows.unwrap_or(MFCC_COEFFICIENTS),
        ))
    }

    fn floored(&self, feature: Feature) -> Feature {
        if self.is_as_published {
            feature.with_floor(Floor::AllChannels(80.0))
        } else {
            feature
        }
    }
}
