//! A recipe, checked and planned.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array3, ArrayView3, Axis};

use crate::cepstrum::Cepstrum;
use crate::error::{check_rate, within};
use crate::pass::Pass;
use crate::segment::Segment;
use crate::steps::{self, MAX_VALUE, Shape};
use crate::values::check_values;
use crate::{Error, Feature, Layout, Recipe, Result, Signal, Source, Step, Stream};

const MAX_FEATURES: usize = 256;
const MAX_STEPS: usize = 32;

/// Computes the features of a [`Recipe`].
///
/// Features with the same frames share one STFT, and those that begin alike share those steps.
/// Threads can share an extractor, and its clones share one plan.
///
/// ```
/// use timbrel_features::{Extractor, Feature, Mel, Recipe, Source, Step};
///
/// let mfcc = Feature::mfcc(Mel::for_rate(22_050).with_bands(40), 13);
/// let features = [mfcc.clone(), mfcc.then(Step::delta(1)), Source::Centroid.into()];
/// let extractor = Extractor::new(&Recipe::new(22_050, features))?;
///
/// let stereo = ndarray::Array2::from_shape_fn((2, 22_050), |(_, n)| (n as f32 * 0.1).sin());
/// assert_eq!(extractor.extract(&stereo)?.dim(), (2, 13 + 13 + 1, 44));
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Extractor(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    recipe: Recipe,
    passes: Vec<Pass>,
    /// For each feature, its pass and the place of its source there.
    origins: Vec<(usize, usize)>,
}

impl Extractor {
    /// Checks the recipe, and plans its transforms and filters.
    pub fn new(recipe: &Recipe) -> Result<Self> {
        check_rate(recipe.rate_hz)?;
        recipe.framing.check()?;
        within(
            "the number of features",
            recipe.features.len(),
            1..=MAX_FEATURES,
        )?;
        let (mut passes, mut origins) = (Vec::<Pass>::new(), Vec::new());
        for feature in &recipe.features {
            within("the number of steps", feature.steps.len(), 0..=MAX_STEPS)?;
            let framing = feature.framing.unwrap_or(recipe.framing);
            let suits =
                |pass: &Pass| pass.framing == framing && pass.normalised == feature.normalised;
            let pass = passes.iter().position(suits).unwrap_or(passes.len());
            if pass == passes.len() {
                passes.push(Pass::new(recipe.rate_hz, framing, feature.normalised)?);
            }
            origins.push((
                pass,
                passes[pass].add(&feature.source, Cepstrum::split(feature).0)?,
            ));
        }
        let extractor = Self(Arc::new(Plan {
            recipe: recipe.clone(),
            passes,
            origins,
        }));
        let given = recipe
            .features
            .iter()
            .map(channels_implied_by)
            .fold(1, usize::max);
        extractor.shape(recipe.channels.count(given)?)?;
        Ok(extractor)
    }

    /// The recipe that this was built from.
    pub fn recipe(&self) -> &Recipe {
        &self.0.recipe
    }

    /// The features of a whole signal at the recipe's rate, as (channels, rows, frames) in standard
    /// layout. Summaries of the clip have one frame.
    pub fn extract<'a>(&self, signal: impl Into<Signal<'a>>) -> Result<Array3<f32>> {
        self.extract_signal(&signal.into())
    }

    /// The features of a power spectrogram that you already have, of (channels, bins, frames).
    ///
    /// It must come from the recipe's rate and FFT size. Its channels are taken as they are.
    ///
    /// ```
    /// use timbrel_features::{Extractor, Feature, Mel, Recipe, Source};
    ///
    /// let tone: Vec<f32> = (0..8000).map(|n| (n as f32 * 0.3).sin()).collect();
    /// let power = Extractor::new(&Recipe::new(8000, [Source::Power.into()]))?.extract(&tone)?;
    /// let mel = Extractor::new(&Recipe::new(8000, [Feature::mel(Mel::for_rate(8000))]))?;
    /// assert_eq!(mel.extract_from_power(power.view())?, mel.extract(&tone)?);
    /// # Ok::<(), timbrel_features::Error>(())
    /// ```
    pub fn extract_from_power(&self, power: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let cure = "give |X|², from 0 to 1e32, and not decibels";
        check_values(power, 0.0..=MAX_VALUE, cure)?;
        let power = power.as_standard_layout();
        self.finish(power.dim().0, |pass| pass.of_power(power.view()))
    }

    /// Starts a signal that arrives block by block.
    ///
    /// A recipe is refused if any frame depends on the whole signal, as with a floor under the
    /// loudest value, an estimated tuning, grey levels or a summary. All but the summary can be
    /// streamed after [`settle`](Self::settle).
    pub fn stream(&self) -> Result<Stream> {
        let (mut reach_samples, mut margin_frames) = (0, 0);
        for feature in &self.recipe().features {
            let margins = feature.steps.iter().map(Step::margin_frames);
            margin_frames = margins.sum::<Result<usize>>()?.max(margin_frames);
        }
        for pass in &self.0.passes {
            reach_samples = pass.reach_samples()?.max(reach_samples);
        }
        Ok(Stream::new(self.clone(), reach_samples, margin_frames))
    }

    fn extract_signal(&self, signal: &Signal<'_>) -> Result<Array3<f32>> {
        signal.whole_length()?;
        let channels = self.recipe().channels.arrange(signal, 0)?;
        let channels = Segment::of_each(&channels);
        self.finish(channels.len(), |pass| pass.of_samples(&channels, None))
    }

    pub(crate) fn extract_frames(
        &self,
        channels: &[Segment<'_>],
        frames: Range<i64>,
    ) -> Result<Array3<f32>> {
        self.finish(channels.len(), |pass| {
            pass.of_samples(channels, Some(frames.clone()))
        })
    }

    /// How many frames a streamed signal has. A recipe that streams has one pass.
    pub(crate) fn frames_of(&self, samples: u64) -> u64 {
        self.0.passes[0].frames_of(samples)
    }

    pub(crate) fn no_frames(&self, channels: usize) -> Result<Array3<f32>> {
        self.shape(channels)?.zeros(0)
    }

    /// The shape of the result, if the features fit together.
    fn shape(&self, channels: usize) -> Result<Shape> {
        let recipe = self.recipe();
        let mut joined: Option<Shape> = None;
        for feature in &recipe.features {
            let source = feature
                .source
                .shape(channels, &feature.framing.unwrap_or(recipe.framing))?;
            let shape = feature
                .steps
                .iter()
                .try_fold(source, |shape, step| step.shape(shape))?;
            if feature.framing.is_some() && !shape.is_summary {
                let cure = "only a summary may have frames of its own, so set those of the recipe";
                return Err(Error::setting("framing", "set on a feature", cure));
            }
            joined = Some(joined.map_or(Ok(shape), |before| before.join(shape, recipe.layout))?);
        }
        Ok(joined.expect("there is a feature"))
    }

    /// Runs the passes with `measure`, then each feature's steps, and joins the results.
    fn finish(
        &self,
        channels: usize,
        measure: impl Fn(&Pass) -> Result<Vec<Array3<f32>>>,
    ) -> Result<Array3<f32>> {
        let Plan {
            recipe,
            passes,
            origins,
        } = &*self.0;
        self.shape(channels)?;
        let mut results = Vec::new();
        for (pass_index, pass) in passes.iter().enumerate() {
            for (source_index, values) in measure(pass)?.into_iter().enumerate() {
                let chains = (0..origins.len())
                    .filter(|&feature| origins[feature] == (pass_index, source_index))
                    .map(|feature| (feature, Cepstrum::split(&recipe.features[feature]).1));
                steps::run_chains(values, chains.collect(), &mut results)?;
            }
        }
        results.sort_by_key(|&(feature, _)| feature);
        join(
            results.into_iter().map(|(_, values)| values).collect(),
            recipe.layout,
        )
    }
}

/// How many channels a signal must have for this feature, or 1 if any number will do.
fn channels_implied_by(feature: &Feature) -> usize {
    let implied = |step: &Step| match step {
        Step::PowerToDbAbove(floors) | Step::AmplitudeToDbAbove(floors) => floors.len(),
        _ => 1,
    };
    match feature.source {
        Source::CrossMel(_) => 2,
        _ => feature.steps.iter().map(implied).fold(1, usize::max),
    }
}

fn join(mut features: Vec<Array3<f32>>, layout: Layout) -> Result<Array3<f32>> {
    if features.len() == 1 {
        return Ok(features.remove(0));
    }
    let axis = Axis(if layout == Layout::Channels { 0 } else { 1 });
    // A pass of CQTs alone can have one more frame than another.
    let frames = features
        .iter()
        .map(|values| values.dim().2)
        .fold(usize::MAX, usize::min);
    let mut dim = features[0].raw_dim();
    dim[axis.index()] = features.iter().map(|values| values.len_of(axis)).sum();
    let mut joined = steps::zeros((dim[0], dim[1], frames))?;
    let mut rest = joined.view_mut();
    for values in &features {
        let mut own;
        (own, rest) = rest.split_at(axis, values.len_of(axis));
        own.assign(&values.slice_axis(Axis(2), (..frames).into()));
    }
    Ok(joined)
}
