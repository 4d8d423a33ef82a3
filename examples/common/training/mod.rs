//! From audio to the batches that a trainer takes.

pub mod calibration;
pub mod flattened;
pub mod listed;
pub mod mixed;

use anyhow::Result;
use ndarray::{Array2, Array3, Axis};
use rayon::prelude::*;
use timbrel_classify::metrics::{Ranking, mean_of_defined};
use timbrel_features::cache::hash;
use timbrel_features::{Channels, Feature, Floor, Framing, Mel, Recipe};
use timbrel_models::{Batch, Clip, Network};

/// The audio that our tagger sees at once: 128 frames, or just over 3 s.
pub const TAGGER_CLIP: Clip = Clip {
    rate_hz: 16_000,
    channels: 1,
    samples: 127 * 384,
};

/// Our tagger's features. The network floors them under each clip's own peak.
pub fn tagger_recipe() -> Recipe {
    let log_mel = Feature::log_mel(Mel::new(96, 30.0, 8000.0)).with_floor(Floor::None);
    Recipe::new(TAGGER_CLIP.rate_hz, [log_mel])
        .with_channels(Channels::Mono)
        .with_framing(Framing::new(1024, 384))
}

/// The features of one clip, and whether each class plays in it, where that is known.
#[derive(Clone, Debug)]
pub struct Example {
    /// (channel, row, frame).
    pub features: Array3<f32>,
    /// By class.
    pub labels: Vec<Option<bool>>,
}

impl Example {
    fn new(features: Array3<f32>, labels: &[bool], known: &[bool]) -> Self {
        let labels = labels
            .iter()
            .zip(known)
            .map(|(&label, known)| known.then_some(label));
        Self {
            features,
            labels: labels.collect(),
        }
    }
}

/// An endless series of examples to train on, and others that share no performer with them.
pub trait Examples: Sync {
    /// The names of the labels.
    fn classes(&self) -> &[String];
    /// The same index always gives the same example.
    fn training(&self, index: u64) -> Result<Example>;
    /// How many different training examples there are, unless there is no end to them.
    fn distinct(&self) -> Option<usize> {
        None
    }
    /// At most so many, and none if nothing can be spared.
    fn validation(&self, most: usize) -> Result<Vec<Example>>;
    /// For each class, how many performers play it on that side.
    fn validation_performers(&self) -> Vec<usize>;
}

/// The labels as (example, class).
pub fn truth(examples: &[Example]) -> Array2<Option<bool>> {
    let classes = examples.first().map_or(0, |example| example.labels.len());
    Array2::from_shape_fn((examples.len(), classes), |(row, class)| {
        examples[row].labels[class]
    })
}

/// Stacks examples of one shape.
pub fn batch(examples: &[Example]) -> Result<Batch> {
    let features: Vec<_> = examples
        .iter()
        .map(|example| example.features.view())
        .collect();
    let truth = truth(examples);
    let targets = truth.mapv(|label| f32::from(label == Some(true)));
    Ok(Batch::new(ndarray::stack(Axis(0), &features)?, targets)
        .with_known(truth.mapv(|label| label.is_some())))
}

/// The training batches from number `first` on.
pub fn batches(
    examples: &dyn Examples,
    size: u64,
    first: u64,
) -> impl Iterator<Item = Result<Batch>> + Send {
    (first..).map(move |number| {
        let indices = (number * size..(number + 1) * size).into_par_iter();
        batch(
            &indices
                .map(|index| examples.training(index))
                .collect::<Result<Vec<_>>>()?,
        )
    })
}

/// A network's probabilities as (example, class).
pub fn scores(network: &Network, examples: &[Example]) -> Result<Array2<f32>> {
    let mut scores = Array2::zeros((0, network.architecture().outputs));
    for part in examples.chunks(32) {
        scores.append(Axis(0), network.predict(batch(part)?.inputs.view())?.view())?;
    }
    Ok(scores)
}

/// Each class's average precision, if it has both present and absent examples.
pub fn average_precisions(
    scores: &Array2<f32>,
    truth: &Array2<Option<bool>>,
) -> Result<Vec<Option<f64>>> {
    if truth.is_empty() {
        return Ok(vec![None; scores.ncols()]);
    }
    let precision = |(truth, scores)| {
        let ranking = Ranking::new(truth, scores)?;
        Ok(ranking
            .average_precision()
            .filter(|_| ranking.negatives() > 0))
    };
    truth
        .columns()
        .into_iter()
        .zip(scores.columns())
        .map(precision)
        .collect()
}

/// The mean of those.
pub fn validate(network: &Network, examples: &[Example]) -> Result<Option<f64>> {
    Ok(mean_of_defined(average_precisions(
        &scores(network, examples)?,
        &truth(examples),
    )?))
}

/// Text that changes with the first weights, the classes or the batches, for a checkpoint to check.
///
/// Features count only by their rounded means, since their last digits differ between processors.
pub fn identity(examples: &dyn Examples, network: &Network, batch_size: u64) -> Result<String> {
    const EXAMPLES: u64 = 256;
    let describe = |index| {
        let example = examples.training(index)?;
        Ok((
            example.labels,
            example.features.mean().map(|mean| mean.round() as i64),
        ))
    };
    let first = (0..EXAMPLES)
        .into_par_iter()
        .map(describe)
        .collect::<Result<Vec<_>>>()?;
    let weights: Vec<_> = network
        .weights()
        .map(|(_, array)| array.first().copied())
        .collect();
    let description = format!(
        "{:?}",
        (
            examples.classes(),
            examples.distinct(),
            batch_size,
            first,
            weights
        )
    );
    Ok(format!("{:032x}", hash([description.as_bytes()])))
}
