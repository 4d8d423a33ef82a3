//! A recipe, checked and planned.

use std::sync::Arc;

use ndarray::{Array3, Axis};

use crate::error::within;
use crate::segment::Segment;
use crate::spectrum::{Measure, Rows, Transform, measure_frames};
use crate::{Error, Recipe, Result, Signal, Source, Stream, parallel};

const TASK_FRAMES: usize = 512;

/// Computes the features of a [`Recipe`]. Clones share one plan, and threads can share an extractor.
#[derive(Clone, Debug)]
pub struct Extractor(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    recipe: Recipe,
    transform: Transform,
    measures: Vec<Measure>,
}

impl Extractor {
    /// Checks the recipe, and plans its transforms and filters.
    pub fn new(recipe: &Recipe) -> Result<Self> {
        within("rate_hz", recipe.rate_hz, 1..=10_000_000)?;
        within("features", recipe.features.len(), 1..=256)?;
        recipe.framing.check()?;
        let mut measures = Vec::new();
        for feature in &recipe.features {
            feature.steps.iter().try_for_each(|step| step.check())?;
            measures.push(match &feature.source {
                Source::Power => Measure::Power,
                Source::Mel(mel) => Measure::Bank(mel.plan(recipe.rate_hz, &recipe.framing)?),
            });
        }
        Ok(Self(Arc::new(Plan {
            recipe: recipe.clone(),
            transform: Transform::new(&recipe.framing),
            measures,
        })))
    }

    /// The recipe that this was built from.
    pub fn recipe(&self) -> &Recipe {
        &self.0.recipe
    }

    /// The features of a whole signal at the recipe's rate, as (channels, rows, frames).
    pub fn extract<'a>(&self, signal: impl Into<Signal<'a>>) -> Result<Array3<f32>> {
        self.extract_whole(&signal.into())
    }

    /// Starts a signal that arrives block by block.
    pub fn stream(&self) -> Result<Stream> {
        let mut steps = self
            .recipe()
            .features
            .iter()
            .flat_map(|feature| &feature.steps);
        if !steps.all(|step| step.is_frame_wise()) {
            return Err(Error::NeedsWholeSignal {
                what: "a floor under the loudest value",
                cure: "use `Floor::None`, or `extract`",
            });
        }
        Ok(Stream::new(self.clone()))
    }

    fn extract_whole(&self, signal: &Signal<'_>) -> Result<Array3<f32>> {
        let (channels, samples) = signal.dim()?;
        if samples == 0 {
            return Err(Error::EmptySignal { channels });
        }
        let channels = self.recipe().channels.arrange(signal, 0)?;
        let segments: Vec<_> = channels
            .iter()
            .map(|samples| Segment::new(samples, 0))
            .collect();
        for (channel, segment) in segments.iter().enumerate() {
            segment.check(channel, 0..i64::MAX)?;
        }
        Ok(self.frames(&segments, 0, self.recipe().framing.frames(samples)))
    }

    pub(crate) fn frames(
        &self,
        channels: &[Segment<'_>],
        first: i64,
        frames: usize,
    ) -> Array3<f32> {
        let plan = &*self.0;
        let rows = |measure: &Measure| measure.rows(plan.transform.bins());
        let mut outputs: Vec<_> = (plan.measures.iter())
            .map(|measure| Array3::zeros((channels.len(), rows(measure), frames)))
            .collect();
        let mut tasks: Vec<_> = (0..frames)
            .step_by(TASK_FRAMES)
            .map(|at| (at, Vec::new()))
            .collect();
        for output in &mut outputs {
            for (task, part) in tasks
                .iter_mut()
                .zip(output.axis_chunks_iter_mut(Axis(2), TASK_FRAMES))
            {
                task.1.push(part);
            }
        }
        parallel::map(tasks, |(offset, mut parts)| {
            for (channel, &signal) in channels.iter().enumerate() {
                let rows = parts
                    .iter_mut()
                    .map(|part| Rows::new(part.index_axis_mut(Axis(0), channel)));
                let mut outputs: Vec<_> = plan.measures.iter().zip(rows).collect();
                measure_frames(&plan.transform, signal, first + offset as i64, &mut outputs);
            }
        });
        let mut results: Vec<_> = (outputs.into_iter().zip(&plan.recipe.features))
            .map(|(values, feature)| {
                feature
                    .steps
                    .iter()
                    .fold(values, |values, step| step.run(values))
            })
            .collect();
        if results.len() == 1 {
            return results.remove(0);
        }
        let views: Vec<_> = results.iter().map(|result| result.view()).collect();
        let joined = ndarray::concatenate(Axis(1), &views).expect("the frames are the same");
        joined.as_standard_layout().into_owned()
    }
}
