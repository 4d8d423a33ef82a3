//! The settings of a training run.

use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Architecture, Error, Loss};

/// How gradients change the weights. Adam's constants are 0.9, 0.999 and 1e-8.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// Plain gradient descent.
    GradientDescent,
    /// Adam.
    Adam,
    /// Adam with decoupled weight decay, which spares biases and gains.
    AdamW {
        /// Each step shrinks a weight by this share times the learning rate.
        weight_decay: f32,
    },
    /// Muon for matrices of at least 32 × 32, and AdamW for the rest. It needs fewer steps, but their
    /// cost for each weight grows with the matrix's shorter side, so it suits narrow layers.
    Muon {
        /// As for AdamW.
        weight_decay: f32,
    },
}

/// How the learning rate falls after its warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// It stays.
    Constant,
    /// In a straight line to zero.
    Linear,
    /// Along half a cosine to zero.
    Cosine,
}

/// The settings of a training run. Start from [`Settings::new`] and change fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The number of updates.
    pub steps: u64,
    /// A limit on the time. The schedule then follows whichever limit is nearer, so the weights
    /// depend on the machine's speed.
    pub seconds: Option<f64>,
    /// Adam by default.
    pub optimizer: Optimizer,
    /// The highest learning rate, 0.001 by default.
    pub learning_rate: f32,
    /// Constant by default.
    pub schedule: Schedule,
    /// The share of the run over which the rate rises from zero. None by default.
    pub warm_up: f32,
    /// Cross-entropy by default.
    pub loss: Loss,
    /// A weight for each class, or none for equal weights.
    pub class_weights: Vec<f32>,
    /// The batches whose gradients are averaged for one update, 1 by default.
    pub accumulate: usize,
    /// If set, the result is a moving average of the weights over about this many steps.
    pub average_steps: Option<u32>,
    /// The first layers that stay as they are, normalisation included.
    pub frozen_layers: usize,
    /// Steps between checks, 100 by default. A check validates, and writes the checkpoint.
    pub check_every: u64,
    /// Stops after this many checks in a row without a better validation score.
    pub patience: Option<u32>,
}

impl Settings {
    /// The thesis's settings, Adam at a constant 0.001, for a number of steps.
    pub fn new(steps: u64) -> Self {
        Self {
            steps,
            seconds: None,
            optimizer: Optimizer::Adam,
            learning_rate: 1e-3,
            schedule: Schedule::Constant,
            warm_up: 0.0,
            loss: Loss::CrossEntropy,
            class_weights: Vec::new(),
            accumulate: 1,
            average_steps: None,
            frozen_layers: 0,
            check_every: 100,
            patience: None,
        }
    }

    pub(super) fn check(&self, architecture: &Architecture) -> Result<(), Error> {
        let is_size = |value: f32| value >= 0.0 && value.is_finite();
        let Self {
            learning_rate,
            class_weights,
            frozen_layers,
            ..
        } = self;
        let counts = [
            ("steps", self.steps),
            ("accumulate", self.accumulate as u64),
            ("check_every", self.check_every),
            ("average_steps", self.average_steps.map_or(1, u64::from)),
            ("patience", self.patience.map_or(1, u64::from)),
        ];
        counts
            .into_iter()
            .try_for_each(|(name, count)| require(count > 0, name, count, "at least 1"))?;
        if let Some(seconds) = self.seconds {
            require(
                seconds > 0.0 && seconds.is_finite(),
                "seconds",
                seconds,
                "above 0",
            )?;
        }
        if let Some(weight_decay) = self.optimizer.weight_decay() {
            require(
                is_size(weight_decay),
                "weight_decay",
                weight_decay,
                "0 or more",
            )?;
        }
        require(
            is_size(*learning_rate) && *learning_rate > 0.0,
            "learning_rate",
            learning_rate,
            "above 0",
        )?;
        require(
            (0.0..1.0).contains(&self.warm_up),
            "warm_up",
            self.warm_up,
            "from 0 to under 1",
        )?;
        let (classes, hidden) = (architecture.outputs, architecture.layers.len());
        let weights_fit = [0, classes].contains(&class_weights.len())
            && class_weights.iter().copied().all(is_size);
        require(
            weights_fit,
            "class_weights",
            class_weights,
            format!("empty, or {classes} numbers of 0 or more"),
        )?;
        require(
            *frozen_layers <= hidden,
            "frozen_layers",
            frozen_layers,
            format!("at most the {hidden} hidden layers"),
        )
    }

    /// The share of the run that has passed.
    pub(super) fn progress(&self, steps: f64, seconds: f64) -> f64 {
        (steps / self.steps as f64).max(self.seconds.map_or(0.0, |limit| seconds / limit))
    }

    pub(super) fn rate_at(&self, progress: f64) -> f32 {
        let (progress, warm_up) = (progress.min(1.0) as f32, self.warm_up);
        let decayed = (progress - warm_up) / (1.0 - warm_up);
        self.learning_rate
            * match self.schedule {
                _ if progress < warm_up => progress / warm_up,
                Schedule::Constant => 1.0,
                Schedule::Linear => 1.0 - decayed,
                Schedule::Cosine => 0.5 + 0.5 * (std::f32::consts::PI * decayed).cos(),
            }
    }
}
