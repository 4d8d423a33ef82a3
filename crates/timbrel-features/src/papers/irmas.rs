//! The clip summaries of Aris, Killian and Meyer's paper on IRMAS.

use crate::{
    Channels, Feature, Framing, Mel, Padding, Recipe, ShortTerm, Source, Step, Tuning, Window,
};

const MEL_BANDS: usize = 40;
const MFCC_COEFFICIENTS: usize = 13;

/// A set of numbers that describes a whole clip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Summary {
    /// The means of 13 MFCCs from 40 mel bands, in windows of 0.1 s that overlap by half.
    MfccMeans,
    /// The means of those MFCCs' 13 first differences.
    MfccDeltaMeans,
    /// The means of their 13 second differences.
    MfccSecondDeltaMeans,
    /// The 91 values of the upper triangle of their covariance.
    MfccCovariance,
    /// The means, then the deviations, of pyAudioAnalysis's 34 features in frames of 50 ms: ZCR,
    /// energy, energy entropy, centroid, spread, spectral entropy, flux, roll-off, 13 MFCCs, 12
    /// chroma and their deviation. The MFCCs and chroma are librosa's, since its own are faulty.
    ShortTermStatistics,
    /// The mean power in 26 Bark bands.
    BarkEnergies,
    /// The coefficients of a linear predictor of this order, with its leading 1.
    Lpc(usize),
}

impl Recipe {
    /// These summaries of the mean of a clip's channels, in order, as (1, values, 1).
    ///
    /// ```
    /// use timbrel_features::{Extractor, Recipe, Summary};
    ///
    /// let for_svm = Recipe::irmas(44_100, &[Summary::ShortTermStatistics, Summary::BarkEnergies]);
    /// let clip: Vec<f32> = (0..132_299).map(|n| (n as f32 * 0.06).sin()).collect();
    /// assert_eq!(Extractor::new(&for_svm)?.extract(&clip)?.dim(), (1, 68 + 26, 1));
    /// # Ok::<(), timbrel_features::Error>(())
    /// ```
    pub fn irmas(rate_hz: u32, summaries: &[Summary]) -> Self {
        let features = summaries
            .iter()
            .flat_map(|summary| summary.features(rate_hz));
        let tenth = rate_hz as usize / 10;
        Self::new(rate_hz, features)
            .with_channels(Channels::Mono)
            .with_framing(Framing::new(tenth, tenth / 2))
    }
}

impl Summary {
    fn features(self, rate_hz: u32) -> Vec<Feature> {
        let mfcc = Feature::mfcc(
            Mel::for_rate(rate_hz).with_bands(MEL_BANDS),
            MFCC_COEFFICIENTS,
        );
        vec![match self {
            Self::MfccMeans => mfcc.then(Step::Mean),
            Self::MfccDeltaMeans => mfcc.then(Step::delta(1)).then(Step::Mean),
            Self::MfccSecondDeltaMeans => mfcc.then(Step::delta(2)).then(Step::Mean),
            Self::MfccCovariance => mfcc.then(Step::Covariance),
            Self::ShortTermStatistics => return short_term_statistics(rate_hz, mfcc),
            Self::BarkEnergies => Feature::from(Source::Bark).then(Step::Mean),
            Self::Lpc(order) => Source::Lpc(order).into(),
        }]
    }
}

fn short_term_statistics(rate_hz: u32, mfcc: Feature) -> Vec<Feature> {
    let framing = Framing::new(rate_hz as usize / 20, rate_hz as usize / 40)
        .with_window(Window::Rectangular)
        .with_padding(Padding::None);
    let sources = [
        Source::ShortTerm(ShortTerm::ZeroCrossingRate),
        Source::ShortTerm(ShortTerm::Energy),
        Source::ShortTerm(ShortTerm::EnergyEntropy),
        Source::ShortTerm(ShortTerm::Centroid),
        Source::ShortTerm(ShortTerm::Spread),
        Source::Entropy,
        Source::Flux,
        Source::ShortTerm(ShortTerm::RollOff),
    ];
    let chroma = Feature::chroma(Tuning::A440);
    let mut per_frame = sources.map(Feature::from).to_vec();
    per_frame.extend([mfcc, chroma.clone(), chroma.then(Step::RowDeviation)]);

    let summarise = |statistic: Step| {
        per_frame.iter().map(move |feature| Feature {
            framing: Some(framing),
            normalised: true,
            ..feature.clone().then(statistic.clone())
        })
    };
    [Step::Mean, Step::Deviation]
        .into_iter()
        .flat_map(summarise)
        .collect()
}
