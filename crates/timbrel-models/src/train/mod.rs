//! Training a network on batches.

mod checkpoint;
mod muon;
mod settings;
mod update;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::host::{modify, values};
use crate::network::all_finite;
use crate::parameter::Role;
use crate::{Batch, CallerError, Error, Network, container};

pub use settings::{Optimizer, Schedule, Settings};

/// A value for each parameter, as it lies in memory. Empty when the run has no use for it.
type Arrays = Vec<Vec<f32>>;

/// One point of the training curves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The steps taken so far.
    pub step: u64,
    /// The time spent so far, over all resumptions.
    pub seconds: f64,
    /// The learning rate of the last step.
    pub learning_rate: f32,
    /// The mean training loss since the previous check.
    pub loss: f32,
    /// The validation score, if there is one.
    pub score: Option<f64>,
}

/// Where a run stands after a step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The steps taken so far.
    pub step: u64,
    /// The share of the run that has passed, from 0 to 1.
    pub done: f64,
    /// The loss of this step.
    pub loss: f32,
    /// The checks so far. If this step had one, it is the last.
    pub checks: &'a [Check],
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    step: u64,
    seconds: f64,
    checks: Vec<Check>,
}

impl State {
    /// The index of the first check with the highest score.
    fn best_check(&self) -> Option<usize> {
        let scores = self
            .checks
            .iter()
            .enumerate()
            .filter_map(|(index, check)| Some((index, check.score?)));
        scores
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map(|(index, _)| index)
    }
}

/// Trains a network. It knows nothing of audio: it takes batches.
///
/// With a number of steps and no limit on time, the same network and batches give the same weights
/// on any number of threads, and after any number of resumptions.
///
/// ```
/// use ndarray::array;
/// use timbrel_models::{Architecture, Batch, Network, Settings, Trainer};
///
/// let inputs = array![[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
/// let exclusive_or = array![[1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0]];
/// let batch = Batch::new(inputs.clone(), exclusive_or);
///
/// let network = Network::new(Architecture::shallow(2, 32, 2), 1)?;
/// let network = Trainer::new(network, Settings::new(2000))?.fit(std::iter::repeat(batch))?;
/// assert!(network.predict(inputs.view())?[[1, 1]] > 0.9);
/// # Ok::<(), timbrel_models::Error>(())
/// ```
#[derive(Clone)]
pub struct Trainer {
    network: Network,
    settings: Settings,
    state: State,
    first: Arrays,
    second: Arrays,
    average: Arrays,
    best: Arrays,
    checkpoint: Option<(PathBuf, String)>,
}

impl Trainer {
    /// A trainer at its first step.
    ///
    /// # Errors
    /// [`Error::Setting`] if a setting is out of range.
    pub fn new(network: Network, settings: Settings) -> Result<Self, Error> {
        settings.check(network.architecture())?;
        let moments = || -> Arrays {
            let parameters = network
                .parameters()
                .filter(|_| settings.optimizer.has_moments());
            parameters
                .map(|parameter| vec![0.0; parameter.slot.blocked_count()])
                .collect()
        };
        let (first, second) = (moments(), moments());
        let average = settings
            .average_steps
            .map_or_else(Vec::new, |_| network.snapshot().collect());
        Ok(Self {
            network,
            settings,
            state: State::default(),
            first,
            second,
            average,
            best: Vec::new(),
            checkpoint: None,
        })
    }

    /// Writes a checkpoint at each check, and resumes from it now if it exists.
    ///
    /// `data` is any text that identifies the batches. Give [`run`](Self::run) the batches from
    /// number [`batches_seen`](Self::batches_seen) on.
    ///
    /// # Errors
    /// [`Error::File`] if the checkpoint is damaged, or belongs to other data, layers or settings.
    pub fn with_checkpoint(mut self, path: impl AsRef<Path>, data: &str) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.exists() {
            container::read(path, |bytes| self.load_checkpoint(bytes, data))?;
        }
        Ok(Self {
            checkpoint: Some((path.to_owned(), data.to_owned())),
            ..self
        })
    }

    /// The number of batches that the steps so far have used.
    pub fn batches_seen(&self) -> u64 {
        self.state
            .step
            .saturating_mul(self.settings.accumulate as u64)
    }

    /// The network as it is now, without averaging.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The checks so far.
    pub fn checks(&self) -> &[Check] {
        &self.state.checks
    }

    /// Makes one update from the mean gradient of some batches, and gives their mean loss.
    ///
    /// # Errors
    /// [`Error::Input`] if a batch does not suit the network, and [`Error::Diverged`] if the loss
    /// is not finite. The learned weights are not updated then.
    pub fn step(&mut self, batches: &[Batch]) -> Result<f32, Error> {
        if batches.is_empty() {
            return Err(Error::Input {
                problem: "a step needs at least one batch".to_owned(),
            });
        }
        let Settings {
            loss,
            ref class_weights,
            frozen_layers,
            ..
        } = self.settings;
        let (step, rate) = (self.state.step + 1, self.rate());
        self.network
            .parameters()
            .for_each(|parameter| _ = parameter.gradient.lock().take());
        let mut total = 0.0;
        for batch in batches {
            total += self.network.backward(
                batch,
                loss,
                class_weights,
                batches.len() as f32,
                frozen_layers,
            )?;
        }
        // A variance that overflows silences its channel, and leaves the loss finite.
        if !(total.is_finite() && self.is_finite(|role| role == Role::Statistic)?) {
            return Err(Error::Diverged { step });
        }

        self.update(step, rate)?;
        // Early on the average is short, so that the random first weights are soon forgotten.
        let share = self.settings.average_steps.map_or(1.0, |steps| {
            (steps as f32).min(1.0 + step as f32 / 10.0).recip()
        });
        for (parameter, average) in self.network.parameters().zip(&mut self.average) {
            let weights = values(&parameter.tensor)?;
            average
                .iter_mut()
                .zip(&*weights)
                .for_each(|(average, weight)| *average += share * (weight - *average));
        }
        self.state.step = step;
        Ok(total)
    }

    /// Gives each gradient to the optimiser.
    fn update(&mut self, step: u64, rate: f32) -> candle_core::Result<()> {
        let optimizer = self.settings.optimizer;
        let mut moments = (self.first.iter_mut().zip(&mut self.second))
            .map(|(first, second)| [&mut first[..], &mut second[..]]);
        let parameters = self.network.parameters_to_change();
        let jobs: Vec<_> = parameters.map(|one| (one, moments.next())).collect();
        // Only Muon works long on arrays that are too small to divide among many threads.
        let is_muon = matches!(optimizer, Optimizer::Muon { .. });
        jobs.into_par_iter()
            .with_min_len(if is_muon { 1 } else { usize::MAX })
            .try_for_each(|(parameter, moments)| {
                parameter.gradient.lock().take().map_or(Ok(()), |gradient| {
                    modify(&parameter.tensor, |weights| {
                        optimizer.update(step, rate, &parameter.slot, weights, &gradient, moments)
                    })
                })
            })
    }

    /// Trains without validation or progress.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn fit(&mut self, batches: impl Iterator<Item = Batch> + Send) -> Result<Network, Error> {
        self.run(batches.map(Ok::<_, Error>), |_| Ok(None), |_| ())
    }

    /// Trains until the steps, the time, the patience or the batches run out.
    ///
    /// The next batches are drawn on another thread during each step. At each check, `validate`
    /// may score the network, higher being better. The result is the network of the best score, or
    /// else the last.
    ///
    /// # Errors
    /// As for [`step`](Self::step), [`Error::File`] if the checkpoint cannot be written, and
    /// [`Error::Caller`] for the errors of `batches` and `validate`.
    pub fn run<E: Into<CallerError> + Send>(
        &mut self,
        mut batches: impl Iterator<Item = Result<Batch, E>> + Send,
        mut validate: impl FnMut(&Network) -> Result<Option<f64>, E>,
        mut report: impl FnMut(Progress),
    ) -> Result<Network, Error> {
        let accumulate = self.settings.accumulate;
        let mut draw = |wanted: bool| {
            batches
                .by_ref()
                .take(if wanted { accumulate } else { 0 })
                .collect::<Result<Vec<_>, E>>()
        };
        let (start, earlier_seconds) = (Instant::now(), self.state.seconds);
        let mut losses = Vec::new();
        let mut current = draw(!self.is_finished()).map_err(Error::caller)?;
        while !current.is_empty() && !self.is_finished() {
            let (rate, wanted) = (self.rate(), self.state.step + 1 < self.settings.steps);
            let (loss, next) = rayon::join(|| self.step(&current), || draw(wanted));
            let loss = loss?;
            losses.push(loss);
            current = next.map_err(Error::caller)?;
            self.state.seconds = earlier_seconds + start.elapsed().as_secs_f64();

            let State { step, seconds, .. } = self.state;
            if step.is_multiple_of(self.settings.check_every)
                || current.is_empty()
                || self.is_finished()
            {
                let network = self.averaged()?;
                let score = validate(&network)
                    .map_err(Error::caller)?
                    .filter(|score| score.is_finite());
                let loss = losses.iter().sum::<f32>() / losses.len() as f32;
                losses.clear();
                self.record(
                    Check {
                        step,
                        seconds,
                        learning_rate: rate,
                        loss,
                        score,
                    },
                    &network,
                )?;
            }
            let done = self.settings.progress(step as f64, seconds).min(1.0);
            report(Progress {
                step,
                done,
                loss,
                checks: &self.state.checks,
            });
        }
        let mut network = self.averaged()?;
        network.restore(&self.best)?;
        Ok(network)
    }

    /// The rate at the middle of the next step, so that neither the first nor the last is zero.
    fn rate(&self) -> f32 {
        self.settings.rate_at(
            self.settings
                .progress(self.state.step as f64 + 0.5, self.state.seconds),
        )
    }

    fn is_finished(&self) -> bool {
        let checks_since_best = self
            .state
            .best_check()
            .map_or(0, |best| self.state.checks.len() - 1 - best);
        self.settings
            .progress(self.state.step as f64, self.state.seconds)
            >= 1.0
            || self
                .settings
                .patience
                .is_some_and(|patience| checks_since_best >= patience as usize)
    }

    fn is_finite(&self, wanted: impl Fn(Role) -> bool) -> Result<bool, Error> {
        let mut finite = true;
        for parameter in self.network.parameters() {
            finite &= !wanted(parameter.slot.role) || all_finite(&values(&parameter.tensor)?);
        }
        Ok(finite)
    }

    /// A copy of the network with the averaged weights, unless anything has diverged.
    fn averaged(&self) -> Result<Network, Error> {
        if !(self.second.iter().all(|moments| all_finite(moments)) && self.is_finite(|_| true)?) {
            return Err(Error::Diverged {
                step: self.state.step,
            });
        }
        let mut network = self.network.clone();
        network.restore(&self.average)?;
        Ok(network)
    }

    fn record(&mut self, check: Check, network: &Network) -> Result<(), Error> {
        self.state.checks.push(check);
        if self.state.best_check() == Some(self.state.checks.len() - 1) {
            self.best = network.snapshot().collect();
        }
        self.checkpoint
            .as_ref()
            .map_or(Ok(()), |(path, data)| self.save_checkpoint(path, data))
    }
}

impl fmt::Debug for Trainer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Trainer");
        fields
            .field("network", &self.network)
            .field("settings", &self.settings);
        fields
            .field("step", &self.state.step)
            .finish_non_exhaustive()
    }
}
