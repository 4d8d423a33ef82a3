//! The command line, and the pipelines that it asks for.

use std::path::PathBuf;

use common::cli::Threads;
use common::network::NetworkSettings;
use common::pipeline::{Learner, Pipeline, Select};
use serde_json::{Value, json};
use timbrel_classify::{
    ClassWeights, ExtraTreesSettings, Kernel, Metric, NeighboursSettings, Strategy, SvmSettings,
};
use timbrel_models::Architecture;

/// Standardises a table of features, fits a learner on it, and reports how well it does.
///
/// The label is the column `label`, else the last. A test row may list several labels, and any of
/// them counts as right. Lists such as `--c 1,5,25` start a grid search on the training table.
#[derive(Debug, clap::Parser)]
#[command(name = "classify", allow_negative_numbers = true)]
pub struct Options {
    /// CSV table to learn from
    #[arg(long, value_name = "A.csv")]
    pub train: PathBuf,
    /// CSV table to judge on [default: cross-validate on the training table]
    #[arg(long, value_name = "B.csv")]
    pub test: Option<PathBuf>,
    /// The learner
    #[arg(long, value_enum, ignore_case = true, default_value_t = Model::Svm)]
    model: Model,
    /// Default to the IRMAS paper's settings: C 5, gamma 0.1, k 105
    #[arg(long)]
    paper: bool,
    /// Column that holds no feature, such as a file name
    #[arg(long, value_name = "COLUMN")]
    pub ignore: Vec<String>,
    /// Fixes the trees, the network and the interval
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    #[command(flatten)]
    pub threads: Threads,

    /// Cost of a training error [default: 1]
    #[arg(long, value_delimiter = ',', help_heading = "SVM")]
    c: Vec<f64>,
    /// Narrowness of the RBF kernel [default: 1 / (columns x variance)]
    #[arg(long, value_delimiter = ',', help_heading = "SVM")]
    gamma: Vec<f64>,
    /// The kernel
    #[arg(long, value_enum, default_value_t = KernelName::Rbf, help_heading = "SVM")]
    kernel: KernelName,
    /// Fit each class against the rest, not each pair
    #[arg(long, help_heading = "SVM")]
    one_versus_rest: bool,
    /// Weigh each class inversely to its rows
    #[arg(long, help_heading = "SVM")]
    balanced: bool,

    /// How many neighbours vote [default: 5]
    #[arg(long, value_delimiter = ',', help_heading = "Neighbours")]
    k: Vec<usize>,
    /// The distance
    #[arg(long, value_enum, default_value_t = MetricName::Minkowski, help_heading = "Neighbours")]
    metric: MetricName,
    /// Minkowski's power, where 2 is Euclidean
    #[arg(long, default_value_t = 2.0, help_heading = "Neighbours")]
    p: f32,

    /// How many trees vote
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "100",
        value_name = "N",
        help_heading = "Extra trees"
    )]
    trees: Vec<usize>,

    /// Units in the one hidden layer
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "100",
        value_name = "N",
        help_heading = "Network"
    )]
    hidden: Vec<usize>,
    /// Passes over the training rows, in batches of 200
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "200",
        value_name = "N",
        help_heading = "Network"
    )]
    epochs: Vec<u64>,
    /// Adam's learning rate
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "0.001",
        value_name = "R",
        help_heading = "Network"
    )]
    learning_rate: Vec<f64>,

    /// Keep only some columns, chosen anew in every fold
    #[arg(
        long,
        value_enum,
        requires = "keep",
        value_name = "METHOD",
        help_heading = "Selection"
    )]
    select: Option<Select>,
    /// How many columns to keep
    #[arg(
        long,
        value_delimiter = ',',
        requires = "select",
        value_name = "N",
        help_heading = "Selection"
    )]
    keep: Vec<usize>,

    /// Cross-validate in this many folds [default: 10, for a grid or without --test]
    #[arg(long, value_name = "N", help_heading = "Judging")]
    pub folds: Option<usize>,
    /// Column, such as an artist, whose rows stay together in folds and in the interval
    #[arg(long, value_name = "COLUMN", help_heading = "Judging")]
    pub group: Option<String>,
    /// Add a 95% bootstrap interval of the accuracy
    #[arg(long, help_heading = "Judging")]
    pub interval: bool,
    /// Draw the confusion matrix
    #[arg(long, value_name = "P.png", help_heading = "Judging")]
    pub plot: Option<PathBuf>,
    /// Print one JSON object, which also holds every prediction
    #[arg(long, help_heading = "Judging")]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Model {
    Svm,
    Knn,
    Trees,
    Mlp,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum KernelName {
    Rbf,
    Linear,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum MetricName {
    Euclidean,
    Manhattan,
    Minkowski,
    Chebyshev,
}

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

    /// The options that were given, but belong to another learner or kernel.
    pub fn unused(&self) -> impl Iterator<Item = &'static str> {
        let is_svm = matches!(self.model, Model::Svm);
        let is_rbf = is_svm && matches!(self.kernel, KernelName::Rbf);
        let options = [
            ("--c", !self.c.is_empty(), is_svm),
            ("--gamma", !self.gamma.is_empty(), is_rbf),
            ("--one-versus-rest", self.one_versus_rest, is_svm),
            ("--balanced", self.balanced, is_svm),
            ("--k", !self.k.is_empty(), matches!(self.model, Model::Knn)),
        ];
        options
            .into_iter()
            .filter_map(|(name, is_given, applies)| (is_given && !applies).then_some(name))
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
