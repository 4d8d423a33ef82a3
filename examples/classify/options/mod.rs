//! The command line.

mod candidates;

use std::path::PathBuf;

use common::cli::Threads;
use common::pipeline::Select;

pub use candidates::Candidate;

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

impl Options {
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
}
