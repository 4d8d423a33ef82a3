//! The options that choose a feature and change its recipe.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use timbrel_features::{
    Channels, Cqt, Feature, FeatureName, Floor, MelScale, Part, Recipe, Source, Step, Thesis,
    Tuning,
};

use crate::output::Format;

const WAVEFORM: &str = "waveform";

/// `None` is the waveform. Under this name, clap does not take the option for one that may be left out.
type FeatureOrWaveform = Option<FeatureName>;

fn features() -> impl TypedValueParser<Value = FeatureOrWaveform> {
    let waveform = PossibleValue::new(WAVEFORM).help("The samples, as (channels, samples)");
    let others = FeatureName::ALL
        .iter()
        .map(|name| PossibleValue::new(name.as_str()).help(name.description()));
    PossibleValuesParser::new([waveform].into_iter().chain(others)).map(|text| text.parse().ok())
}

/// The feature and its settings.
#[derive(Debug, clap::Args)]
pub struct Choice {
    /// What to compute
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = features())]
    feature: FeatureOrWaveform,
    /// Take the mean of the channels first
    #[arg(long)]
    pub mono: bool,
    /// Samples in a frame [default: 2048, doubled above 48, 96 and 192 kHz]
    #[arg(long, value_name = "N")]
    fft: Option<usize>,
    /// Samples between frames [default: 512, doubled likewise]
    #[arg(long, value_name = "N")]
    hop: Option<usize>,
    /// Mel bands, or the bins of `cqt`
    #[arg(long, value_name = "N")]
    bands: Option<usize>,
    /// MFCCs, or the order of `lpc` [default: 40, or 16]
    #[arg(long, value_name = "N")]
    coefficients: Option<usize>,
    /// Where the mel bands start [default: 30]
    #[arg(long, value_name = "HZ")]
    min_hz: Option<f64>,
    /// Where the mel bands end [default: 16000, or Nyquist if lower]
    #[arg(long, value_name = "HZ")]
    max_hz: Option<f64>,
    /// Use HTK's mel scale and not Slaney's
    #[arg(long)]
    htk: bool,
    /// Tuning in fractions of a bin [default: 0 for `cqt`, and estimated for pitch classes]
    #[arg(long, value_name = "BINS", allow_negative_numbers = true)]
    tuning: Option<f64>,
    /// Take decibels of the result: as `amplitude_to_db` for `stft`, `cqt` and `rms`, else as `power_to_db`
    #[arg(long)]
    db: bool,
    /// Take sign(x) · 10 · log10(1 + |x|) of the result
    #[arg(long, conflicts_with = "db")]
    signed_db: bool,
    /// Leave out the floor 80 dB under the loudest value, so that no frame depends on the whole file
    #[arg(long)]
    no_floor: bool,
    /// Take this derivative of the result along time
    #[arg(long, value_name = "ORDER")]
    delta: Option<usize>,
    /// Scale to 0..255 as for the CNNs; X.png becomes X-0.png, X-1.png and so on, one for each channel
    #[arg(long)]
    grey: bool,
    /// Do as the thesis did: the CQT's real part, one 80 dB floor for both channels, whole grey levels, --db always as powers
    #[arg(long)]
    paper: bool,
}

impl Choice {
    /// The feature's name.
    pub fn name(&self) -> &'static str {
        self.feature.map_or(WAVEFORM, FeatureName::as_str)
    }

    fn is(&self, name: FeatureName) -> bool {
        self.feature == Some(name)
    }

    /// Whether the result is grey levels.
    pub fn is_image(&self) -> bool {
        self.is(FeatureName::FusedImage) || self.grey && self.feature.is_some()
    }

    /// The options that were given, and that this feature does not have.
    pub fn idle_options(&self) -> Vec<&'static str> {
        let recipe = self.recipe(44_100, Format::Npy);
        let features = recipe.as_ref().map_or(&[][..], |recipe| &recipe.features);
        let any = |test: fn(&Feature) -> bool| features.iter().any(test);
        let has_mel = any(|feature| matches!(feature.source, Source::Mel(_) | Source::CrossMel(_)));
        let has_pitch = any(|feature| matches!(feature.source, Source::Cqt(_) | Source::Chroma(_)));
        let has_fft = any(|feature| !matches!(feature.source, Source::Cqt(_) | Source::Lpc(_)));
        let has_dct = any(|feature| {
            feature
                .steps
                .iter()
                .any(|step| matches!(step, Step::Dct(_)))
        });
        let options = [
            ("--fft", self.fft.is_some(), has_fft),
            ("--hop", self.hop.is_some(), has_fft || has_pitch),
            (
                "--bands",
                self.bands.is_some(),
                has_mel || self.is(FeatureName::Cqt),
            ),
            (
                "--coefficients",
                self.coefficients.is_some(),
                has_dct || self.is(FeatureName::Lpc),
            ),
            ("--min-hz", self.min_hz.is_some(), has_mel),
            ("--max-hz", self.max_hz.is_some(), has_mel),
            ("--htk", self.htk, has_mel),
            ("--tuning", self.tuning.is_some(), has_pitch),
            ("--db", self.db, recipe.is_some()),
            ("--signed-db", self.signed_db, recipe.is_some()),
            ("--delta", self.delta.is_some(), recipe.is_some()),
            ("--grey", self.grey, recipe.is_some()),
        ];
        options
            .into_iter()
            .filter_map(|(option, given, used)| (given && !used).then_some(option))
            .collect()
    }

    /// The waveform has no recipe.
    pub fn recipe(&self, rate_hz: u32, format: Format) -> Option<Recipe> {
        let thesis = if self.paper {
            Thesis::paper(rate_hz)
        } else {
            Thesis::new(rate_hz)
        };
        let thesis = match (self.feature?, self.bands) {
            (FeatureName::Cqt | FeatureName::FusedImage, Some(rows)) => thesis.with_rows(rows),
            _ => thesis,
        };
        let mut recipe = self.feature?.recipe_from(thesis);
        for feature in &mut recipe.features {
            self.adjust(feature);
            if self.db && self.paper {
                feature
                    .steps
                    .push(Step::PowerToDb(Floor::AllChannels(80.0)));
            } else if self.db {
                feature.steps.push(decibels_of(feature, Floor::LIBROSA));
            }
            feature
                .steps
                .extend(self.signed_db.then_some(Step::SignedDb));
            feature.steps.extend(self.delta.map(Step::delta));
            if self.no_floor {
                *feature = feature.clone().with_floor(Floor::None);
            }
            if format == Format::Png && !self.is_image() && is_mostly_dark(feature) {
                let decibels = decibels_of(feature, Floor::AllChannels(80.0));
                feature.steps.push(decibels);
            }
        }
        if self.grey && !self.is(FeatureName::FusedImage) {
            recipe.features = thesis.image(recipe.features).features;
        }
        if self.mono && !self.is(FeatureName::StereoPosition) {
            recipe.channels = Channels::Mono;
        }
        let own_framings = recipe
            .features
            .iter_mut()
            .filter_map(|feature| feature.framing.as_mut());
        for framing in own_framings.chain([&mut recipe.framing]) {
            framing.fft_samples = self.fft.unwrap_or(framing.fft_samples);
            framing.window_samples = framing.fft_samples;
            framing.hop_samples = self.hop.unwrap_or(framing.hop_samples);
        }
        Some(recipe)
    }

    /// Puts the options that were given in place of the defaults.
    fn adjust(&self, feature: &mut Feature) {
        let bands = self.bands.filter(|_| !self.is(FeatureName::FusedImage));
        match &mut feature.source {
            Source::Mel(mel) | Source::CrossMel(mel) => {
                mel.bands = bands.unwrap_or(mel.bands);
                mel.min_hz = self.min_hz.unwrap_or(mel.min_hz);
                mel.max_hz = self.max_hz.unwrap_or(mel.max_hz);
                mel.scale = if self.htk { MelScale::Htk } else { mel.scale };
            }
            Source::Cqt(Cqt { tuning, .. }) | Source::Chroma(tuning) => {
                *tuning = self.tuning.map_or(*tuning, Tuning::Bins);
            }
            Source::Lpc(order) => *order = self.coefficients.unwrap_or(*order),
            _ => {}
        }
        for step in &mut feature.steps {
            if let Step::Dct(coefficients) = step {
                *coefficients = self
                    .coefficients
                    .unwrap_or(bands.unwrap_or(usize::MAX).min(*coefficients));
            }
        }
    }
}

fn decibels_of(feature: &Feature, floor: Floor) -> Step {
    match (&feature.source, &feature.steps[..]) {
        (Source::Magnitude | Source::Cqt(_) | Source::Rms, []) => Step::AmplitudeToDb(floor),
        _ => Step::PowerToDb(floor),
    }
}

/// Whether a picture on a linear scale would show next to nothing.
fn is_mostly_dark(feature: &Feature) -> bool {
    feature.steps.is_empty()
        && match &feature.source {
            Source::Mel(_) | Source::Bark | Source::Magnitude => true,
            Source::Cqt(cqt) => cqt.part == Part::Magnitude,
            _ => false,
        }
}
