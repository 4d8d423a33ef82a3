//! The pipelines that a command line asks for.

use common::network::NetworkSettings;
use common::pipeline::{Learner, Pipeline};
use serde_json::{Value, json};
use timbrel_classify::{
    ClassWeights, ExtraTreesSettings, Kernel, Metric, NeighboursSettings, Strategy, SvmSettings,
};
use timbrel_models::Architecture;

use super::{KernelName, MetricName, Model, Options};

/// One point of the grid.
#[derive(Debug)]
pub struct Candidate {
    /// The settings that can vary, for the report.
    pub settings: Value,
    pub pipeline: Pipeline,
}

impl Options {
    /// Every combination of the listed settings.
    pub fn candidates(&self) -> Vec<Candidate> {
        let learners = match self.model {
            Model::Svm => self.svms(),
            Model::Knn => self.neighbours(),
            Model::Trees => self.forests(),
            Model::Mlp => self.networks(),
        };
        let mut candidates = Vec::new();
        for (mut settings, learner) in learners {
            for keep in listed(&self.keep) {
                if let Some(keep) = keep {
                    settings["keep"] = keep.into();
                }
                let pipeline = Pipeline {
                    select: self.select.zip(keep),
                    learner: learner.clone(),
                };
                candidates.push(Candidate {
                    settings: settings.clone(),
                    pipeline,
                });
            }
        }
        candidates
    }

    fn svms(&self) -> Vec<(Value, Learner)> {
        let mut base = if self.paper {
            SvmSettings::paper()
        } else {
            SvmSettings::default()
        };
        if self.one_versus_rest {
            base.strategy = Strategy::OneVersusRest;
        }
        if self.balanced {
            base.class_weights = ClassWeights::Balanced;
        }
        let kernels = match self.kernel {
            KernelName::Linear => vec![Kernel::Linear],
            KernelName::Rbf if self.gamma.is_empty() => vec![base.kernel],
            KernelName::Rbf => self
                .gamma
                .iter()
                .map(|&gamma| Kernel::Rbf { gamma: Some(gamma) })
                .collect(),
        };
        let mut svms = Vec::new();
        for c in listed(&self.c).map(|c| c.unwrap_or(base.c)) {
            for &kernel in &kernels {
                let settings = match kernel {
                    Kernel::Rbf { gamma: Some(gamma) } => json!({"c": c, "gamma": gamma}),
                    _ => json!({"c": c}),
                };
                svms.push((
                    settings,
                    Learner::Svm(SvmSettings {
                        c,
                        kernel,
                        ..base.clone()
                    }),
                ));
            }
        }
        svms
    }

    fn neighbours(&self) -> Vec<(Value, Learner)> {
        let base = if self.paper {
            NeighboursSettings::paper()
        } else {
            NeighboursSettings::default()
        };
        let metric = match self.metric {
            MetricName::Euclidean => Metric::Euclidean,
            MetricName::Manhattan => Metric::Manhattan,
            MetricName::Minkowski => Metric::Minkowski(self.p),
            MetricName::Chebyshev => Metric::Chebyshev,
        };
        let counts = listed(&self.k).map(|k| k.unwrap_or(base.k));
        counts
            .map(|k| {
                (
                    json!({"k": k}),
                    Learner::Neighbours(NeighboursSettings { k, metric }),
                )
            })
            .collect()
    }

    fn forests(&self) -> Vec<(Value, Learner)> {
        let forest = |trees| ExtraTreesSettings {
            trees,
            seed: self.seed,
            ..ExtraTreesSettings::default()
        };
        self.trees
            .iter()
            .map(|&trees| (json!({"trees": trees}), Learner::Trees(forest(trees))))
            .collect()
    }

    fn networks(&self) -> Vec<(Value, Learner)> {
        let mut networks = Vec::new();
        for &hidden in &self.hidden {
            for &epochs in &self.epochs {
                for &rate in &self.learning_rate {
                    let mut network =
                        NetworkSettings::new(Architecture::shallow(1, hidden, 1), epochs);
                    (
                        network.batch_rows,
                        network.seed,
                        network.training.learning_rate,
                    ) = (200, self.seed, rate as f32);
                    let settings =
                        json!({"hidden": hidden, "epochs": epochs, "learning_rate": rate});
                    networks.push((settings, Learner::Network(network)));
                }
            }
        }
        networks
    }
}

/// The values of a list option, or one `None` if it was not given.
fn listed<T: Copy>(values: &[T]) -> impl Iterator<Item = Option<T>> {
    (0..values.len().max(1)).map(|index| values.get(index).copied())
}
