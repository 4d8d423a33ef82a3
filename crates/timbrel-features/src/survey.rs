//! Earlier readings of a signal, which find what its frames need to know of the whole.

use std::fmt;

use ndarray::Array3;

use crate::tuning::Search;
use crate::{
    Error, Extractor, Feature, Recipe, Result, Signal, Source, Step, Stream, Tuning, values,
};

/// One reading of a signal for [`Extractor::settle`].
pub struct Survey<'a> {
    stream: Stream,
    tally: &'a mut dyn FnMut(Array3<f32>),
}

impl fmt::Debug for Survey<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Survey").field(&self.stream).finish()
    }
}

impl Survey<'_> {
    /// Takes the next block of the signal.
    pub fn push<'b>(&mut self, block: impl Into<Signal<'b>>) -> Result<()> {
        self.stream.push(block).map(&mut *self.tally)
    }
}

type Reader<'a, E> = dyn FnMut(&mut Survey<'_>) -> Result<(), E> + 'a;

impl Extractor {
    /// Whether [`settle`](Self::settle) accepts the recipe: it has no summary or LPC, and no
    /// feature is [`normalised`](Feature::normalised).
    pub fn can_settle(&self) -> bool {
        let is_summary =
            |step: &Step| matches!(step, Step::Mean | Step::Deviation | Step::Covariance);
        !self.recipe().features.iter().any(|feature| {
            feature.normalised
                || matches!(feature.source, Source::Lpc(_))
                || feature.steps.iter().any(is_summary)
        })
    }

    /// An extractor that streams, and for one signal gives the frames of this one, bit for bit.
    ///
    /// It has that signal's floors, tunings and ranges of grey as fixed settings. `read` must push
    /// the whole signal from its start. It is called once for each floor or range, and twice for
    /// each tuning. The signal is never held.
    ///
    /// ```
    /// use timbrel_features::{Extractor, Feature, Mel, Recipe};
    ///
    /// let tone: Vec<f32> = (0..8000).map(|n| (n as f32 * 0.3).sin()).collect();
    /// let mfcc = Extractor::new(&Recipe::new(8000, [Feature::mfcc(Mel::for_rate(8000), 13)]))?;
    /// assert!(mfcc.stream().is_err());
    /// let settled = mfcc.settle(|survey| tone.chunks(700).try_for_each(|block| survey.push(block)))?;
    /// assert!(settled.stream().is_ok());
    /// assert_eq!(settled.extract(&tone)?, mfcc.extract(&tone)?);
    /// # Ok::<(), timbrel_features::Error>(())
    /// ```
    pub fn settle<E: From<Error>>(
        &self,
        mut read: impl FnMut(&mut Survey<'_>) -> Result<(), E>,
    ) -> Result<Self, E> {
        if !self.can_settle() {
            let (what, cure) = ("a summary, LPC or scaling to a peak of 1", "use `extract`");
            return Err(Error::NeedsWholeSignal { what, cure }.into());
        }
        let mut recipe = self.recipe().clone();
        for index in 0..recipe.features.len() {
            settle_tuning(&mut recipe, index, &mut read)?;
        }
        let tuned = Self::new(&recipe)?;
        for index in 0..recipe.features.len() {
            for step in 0..recipe.features[index].steps.len() {
                let feature = &recipe.features[index];
                if feature.steps[step].margin_frames().is_ok() {
                    continue;
                }
                let mut before = feature.clone();
                before.steps.truncate(step);
                let mut extremes = Vec::new();
                let tally = &mut |block| widen(&mut extremes, &block);
                survey(&alone(&recipe, before), Some(&tuned), &mut read, tally)?;
                let step = &mut recipe.features[index].steps[step];
                *step = step.settled(&extremes);
            }
        }
        Ok(Self::new(&recipe)?)
    }
}

fn settle_tuning<E: From<Error>>(
    recipe: &mut Recipe,
    index: usize,
    read: &mut Reader<'_, E>,
) -> Result<(), E> {
    let (rate_hz, power) = (recipe.rate_hz, alone(recipe, Source::Power.into()));
    let (search, tuning) = match &mut recipe.features[index].source {
        Source::Cqt(cqt) => (
            Search::for_cqt(rate_hz, cqt.bins_per_octave),
            &mut cqt.tuning,
        ),
        Source::Chroma(tuning) => (Search::for_chroma(rate_hz, recipe.framing), tuning),
        _ => return Ok(()),
    };
    if *tuning == Tuning::Estimated {
        let power = power.with_framing(search.framing);
        *tuning = Tuning::Bins(search.run_on_blocks(|tally| survey(&power, None, read, tally))?);
    }
    Ok(())
}

fn alone(recipe: &Recipe, feature: Feature) -> Recipe {
    let mut alone = recipe.clone();
    alone.features = vec![feature];
    alone
}

/// Hands `tally` the frames of `recipe`. A CQT can have one more alone than in its `whole` recipe.
fn survey<E: From<Error>>(
    recipe: &Recipe,
    whole: Option<&Extractor>,
    read: &mut Reader<'_, E>,
    tally: &mut dyn FnMut(Array3<f32>),
) -> Result<(), E> {
    let extractor = Extractor::new(recipe)?;
    let stream = extractor.stream()?;
    let mut survey = Survey { stream, tally };
    read(&mut survey)?;
    (survey.tally)(survey.stream.finish_like(whole.unwrap_or(&extractor))?);
    Ok(())
}

/// Makes the least and the greatest value of each channel cover `block` too.
fn widen(extremes: &mut Vec<(f32, f32)>, block: &Array3<f32>) {
    extremes.resize(block.dim().0, (f32::MAX, f32::MIN));
    for ((low, high), own) in extremes.iter_mut().zip(values::extremes(block.view())) {
        // These pass over the NaN that an empty block gives.
        (*low, *high) = (low.min(own.0), high.max(own.1));
    }
}
