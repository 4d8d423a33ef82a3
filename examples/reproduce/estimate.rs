//! The time and disk that an experiment needs, from one clip and one step timed on this machine.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use common::network::NetworkSettings;
use common::pipeline::Select;
use indicatif::{DecimalBytes, HumanDuration};
use ndarray::{Array2, Array3, Array4};
use timbrel_features::Extractor;
use timbrel_models::{Batch, Head, Network, Trainer};

use crate::corpus::QUICK_STEMS_A_CLASS;
use crate::experiment::{Cell, Data, Experiment, Learner, Method, Reduction, Source, Task};
use crate::setup::Setup;
use crate::{fit, inputs};

const TRAINING_SHARE: f64 = 0.8;
/// IRMAS's 6705 training clips of 3 s and 2874 test clips of about 17 s.
const IRMAS_CLIPS: usize = 9579;
const IRMAS_MEAN_SECONDS: f64 = 7.2;
/// The songs of MUSDB18, and about the stems of MedleyDB's largest class.
const USUAL_PER_CLASS: usize = 143;
// What is not timed goes by these rough speeds of one core.
const STEM_SECONDS: f64 = 240.0;
const DECODED_SECONDS_A_SECOND: f64 = 1000.0;
const PRODUCTS_A_SECOND: f64 = 2e10;

#[derive(Debug, Default)]
pub struct Estimate {
    seconds: f64,
    cache_bytes: f64,
    scratch_bytes: f64,
    /// The features of one clip and their time, by recipe.
    features: HashMap<String, (Array3<f32>, f64)>,
    /// The time of one batch, by a description of the network.
    pub steps: Vec<(String, f64)>,
}

impl Estimate {
    /// For a whole corpus and an empty cache.
    pub fn new(
        experiment: &Experiment,
        setup: &Setup,
        seeds: u64,
        is_stand_in: bool,
    ) -> Result<Self> {
        let mut estimate = Self::default();
        let threads = rayon::current_num_threads() as f64;
        for (data, cells) in experiment.cells_by_data() {
            let seconds = setup.seconds(data.source).unwrap_or(IRMAS_MEAN_SECONDS);
            let has_long_stems = !is_stand_in && data.source != Source::Irmas;
            let stems_a_class = if setup.quick {
                QUICK_STEMS_A_CLASS
            } else {
                USUAL_PER_CLASS
            };
            let stems = if has_long_stems { 5 * stems_a_class } else { 0 };
            let decoded = stems as f64 * STEM_SECONDS
                + 2.0 * clips(setup, data, data.classes.count()) * seconds;
            estimate.seconds += decoded / DECODED_SECONDS_A_SECOND / threads;

            let mut clips_by_recipe = HashMap::new();
            for cell in cells {
                let (count, mut parts) = (clips(setup, data, cell.classes), Vec::new());
                for recipe in inputs::recipes(cell.method, setup, false) {
                    parts.push(estimate.time_features(&recipe, seconds)?);
                    let most: &mut f64 = clips_by_recipe.entry(recipe.to_string()).or_default();
                    *most = most.max(count);
                }
                let input = inputs::example(cell.method, parts)?.dim().into();
                estimate.seconds +=
                    estimate.training(cell, setup, input, TRAINING_SHARE * count, threads)?;
            }
            for (recipe, count) in clips_by_recipe {
                let (features, seconds) = &estimate.features[&recipe];
                estimate.seconds += count * seconds / threads;
                estimate.cache_bytes += count * (features.len() * size_of::<f32>()) as f64;
            }
        }
        estimate.seconds *= seeds as f64;
        estimate.cache_bytes *= seeds as f64;
        Ok(estimate)
    }

    fn time_features(
        &mut self,
        recipe: &timbrel_features::Recipe,
        seconds: f64,
    ) -> Result<Array3<f32>> {
        let text = recipe.to_string();
        if !self.features.contains_key(&text) {
            let samples = (seconds * f64::from(recipe.rate_hz)) as usize;
            let chord = Array2::from_shape_fn((2, samples), |(channel, n)| {
                (n as f32 * 0.05 * (2 + channel) as f32).sin()
            });
            let extractor = Extractor::new(recipe)?;
            let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let timed = one_thread.install(|| timed(|| Ok(extractor.extract(&chord)?)))?;
            self.features.insert(text.clone(), timed);
        }
        Ok(self.features[&text].0.clone())
    }

    fn training(
        &mut self,
        cell: &Cell,
        setup: &Setup,
        mut input: [usize; 3],
        rows: f64,
        threads: f64,
    ) -> Result<f64> {
        let columns = input.iter().product::<usize>() as f64;
        let all_pairs = rows * rows * columns / PRODUCTS_A_SECOND / threads;
        let (mut seconds, mut networks) = (0.0, 1.0);
        match cell.method {
            Method::Dense(reduction, task) => {
                let kept = match reduction {
                    Reduction::None => columns,
                    Reduction::AllComponents => rows,
                    Reduction::Variance(_) => rows / 2.0,
                    Reduction::Components(kept) | Reduction::StandardisedComponents(kept) => {
                        kept as f64
                    }
                };
                input = [1, kept as usize, 1];
                seconds = if reduction == Reduction::None {
                    0.0
                } else {
                    all_pairs
                };
                // The nodes below a root share its clips.
                networks = if matches!(task, Task::Hierarchy(..)) {
                    2.5
                } else {
                    1.0
                };
                self.scratch_bytes = self
                    .scratch_bytes
                    .max(rows / TRAINING_SHARE * columns * size_of::<f32>() as f64);
            }
            Method::Summaries(_, _, Learner::SearchedSvm) => {
                return Ok(2.0 * all_pairs * fit::grid_fits(setup) as f64);
            }
            Method::Summaries(_, Some((Select::Recursive, kept)), _) => {
                return Ok(20.0 * all_pairs * (columns - kept as f64));
            }
            Method::Summaries(_, Some((_, kept)), Learner::Shallow { .. }) => input = [1, kept, 1],
            Method::Summaries(_, _, Learner::Shallow { .. })
            | Method::Cnn(..)
            | Method::Fused(..)
            | Method::LeNet(_) => {}
            Method::Summaries(..) => return Ok(2.0 * all_pairs),
        }
        let settings = setup.network(cell, input, Head::Softmax, rows as usize, 0);
        let batches = settings.epochs as f64 * (rows / settings.batch_rows as f64).ceil();
        Ok(seconds + networks * batches * self.time_step(cell.method, &settings)?)
    }

    fn time_step(&mut self, method: Method, settings: &NetworkSettings) -> Result<f64> {
        let NetworkSettings {
            architecture,
            batch_rows,
            ..
        } = settings;
        let [channels, rows, frames] = architecture.input;
        let kind = match method {
            Method::Dense(..) | Method::Summaries(..) => "dense net",
            Method::Cnn(..) | Method::Fused(..) => "CNN",
            Method::LeNet(_) => "LeNet",
        };
        let hidden_parameters: usize = architecture.parameter_counts()?.iter().rev().skip(1).sum();
        let name = format!(
            "{kind} of {hidden_parameters} hidden parameters on {batch_rows} × {channels} × {rows} × {frames}"
        );
        if let Some((_, seconds)) = self.steps.iter().find(|(known, _)| *known == name) {
            return Ok(*seconds);
        }
        let inputs =
            Array4::from_shape_fn((*batch_rows, channels, rows, frames), |(a, b, c, d)| {
                ((a + b + c + d) % 7) as f32 / 7.0
            });
        let targets = Array2::from_shape_fn((*batch_rows, architecture.outputs), |(_, class)| {
            f32::from(class == 0)
        });
        let batch = [Batch::new(inputs, targets)];
        let mut trainer = Trainer::new(
            Network::new(architecture.clone(), 0)?,
            settings.training.clone(),
        )?;
        let (_, seconds) = timed(|| Ok(trainer.step(&batch)?))?;
        self.steps.push((name, seconds));
        Ok(seconds)
    }
}

/// All but the longest jobs run again, as much of a first run goes on setting up memory.
fn timed<T>(mut job: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let mut once = || {
        let start = Instant::now();
        anyhow::Ok((job()?, start.elapsed().as_secs_f64()))
    };
    let (result, first) = once()?;
    Ok((
        result,
        if first < 10.0 {
            first.min(once()?.1)
        } else {
            first
        },
    ))
}

fn clips(setup: &Setup, data: Data, classes: usize) -> f64 {
    let count = match (setup.per_class(data), data.source) {
        (None, Source::Irmas) => IRMAS_CLIPS,
        (per_class, _) => per_class.unwrap_or(USUAL_PER_CLASS) * classes,
    };
    count as f64
}

impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let time = HumanDuration(Duration::from_secs_f64(self.seconds.max(1.0)));
        write!(
            formatter,
            "about {time} and {} of cache",
            DecimalBytes(self.cache_bytes as u64)
        )?;
        if self.scratch_bytes > 0.0 {
            write!(
                formatter,
                ", with {} more during PCA",
                DecimalBytes(self.scratch_bytes as u64)
            )?;
        }
        Ok(())
    }
}
