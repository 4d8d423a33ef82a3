//! The command line, and the settings that follow from it.

use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};
use common::cli::Threads;
use timbrel_features::FeatureName;
use timbrel_models::{
    Architecture, Device, Head, Layer, Loss, Optimizer, Scaling, Schedule, Settings,
};

const STEPS: u64 = 3000;
const FINE_TUNING_STEPS: u64 = 400;
/// About what the tagger manages on one core. It only spaces the checks of a timed run.
const STEPS_A_MINUTE: f64 = 300.0;

/// Trains a model that `recognize` and `evaluate` can use.
///
/// A run that is killed goes on from its checkpoint when the same command is given again.
#[derive(Debug, Parser)]
#[command(name = "train", version)]
pub struct Args {
    /// A manifest or a CSV of labels, or a folder of <class>/<performer>/<file> or <class>/<file>
    pub data: PathBuf,
    /// The model. Its curves go beside it, as M.curves.csv and M.curves.png
    #[arg(long, value_name = "M.safetensors")]
    pub out: PathBuf,
    /// Train for this long
    #[arg(long, value_name = "N")]
    pub minutes: Option<f64>,
    /// Train for so many updates [default: 3000, or 400 with --from]
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
    /// Decides the first weights, the examples and what is held out
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Start from `pretrained`, or from a model file, with its layers and features
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["architecture", "features", "rate", "stereo", "seconds", "components", "variance"])]
    pub from: Option<PathBuf>,
    #[command(flatten)]
    pub threads: Threads,

    /// The network [default: tagger]
    #[arg(long, help_heading = "Model")]
    pub architecture: Option<Name>,
    /// Exactly one class is right for each clip, so files are not mixed
    #[arg(long, help_heading = "Model")]
    pub softmax: bool,
    /// A feature as `features` names it [default: the tagger's 96 log-mel bands]
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub features: Option<FeatureName>,
    /// The sample rate for --features [default: 22050]
    #[arg(long, value_name = "HZ", requires = "features", help_heading = "Model")]
    pub rate: Option<u32>,
    /// Compute --features on two channels
    #[arg(long, requires = "features", help_heading = "Model")]
    pub stereo: bool,
    /// The audio that the network sees at once, from 0.1 to 60 [default: 3.048]
    #[arg(long, value_name = "S", help_heading = "Model")]
    pub seconds: Option<f64>,
    /// Project to so many principal components before a dense net
    #[arg(long, value_name = "N", group = "pca", help_heading = "Model")]
    pub components: Option<usize>,
    /// Or to those that hold this share of the variance
    #[arg(long, value_name = "F", group = "pca", help_heading = "Model")]
    pub variance: Option<f64>,

    /// Use a folder's files as they are, rather than mixing them afresh for each example
    #[arg(long, group = "unmixed", help_heading = "Mixing a folder per class")]
    pub no_mixing: bool,
    /// A further folder per class
    #[arg(long, value_name = "DIR", help_heading = "Mixing a folder per class")]
    pub more: Vec<PathBuf>,
    /// A CSV of whole productions, whose labels may be unknown
    #[arg(
        long,
        value_name = "LABELS.csv",
        help_heading = "Mixing a folder per class"
    )]
    pub ensembles: Option<PathBuf>,
    /// MIDI files, whose parts recorded notes and soundfonts play
    #[arg(long, value_name = "DIR", help_heading = "Mixing a folder per class")]
    pub midi: Option<PathBuf>,
    /// General MIDI soundfonts to train on
    #[arg(long, value_name = "SF2", num_args = 1.., requires = "midi", help_heading = "Mixing a folder per class")]
    pub soundfont: Vec<PathBuf>,
    /// Soundfonts to validate on
    #[arg(long, value_name = "SF2", num_args = 1.., requires = "midi", help_heading = "Mixing a folder per class")]
    pub validation_soundfont: Vec<PathBuf>,

    /// Examples in a batch
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u64).range(1..=4096), help_heading = "Trainer")]
    pub batch: u64,
    /// Batches whose gradients make one update
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256), help_heading = "Trainer")]
    accumulate: u16,
    /// How gradients change the weights
    #[arg(long, default_value = "adamw", help_heading = "Trainer")]
    optimizer: OptimizerName,
    /// The highest rate [default: 0.003 for a new tagger, else 0.001]
    #[arg(long, value_name = "F", help_heading = "Trainer")]
    learning_rate: Option<f32>,
    /// Minimise the thesis's mean of abs(p - y) rather than cross-entropy
    #[arg(long, help_heading = "Trainer")]
    hamming_loss: bool,
    /// Stop after so many checks without a better validation score
    #[arg(long, value_name = "N", help_heading = "Trainer")]
    patience: Option<u32>,
    /// Give these classes thresholds at which 99% of their reports on validation are right
    #[arg(
        long,
        value_name = "CLASS",
        value_delimiter = ',',
        help_heading = "Trainer"
    )]
    pub strict: Vec<String>,
    /// Leave the first layers of --from as they are [default: those before the rows are folded, else half]
    #[arg(long, value_name = "N", requires = "from", help_heading = "Trainer")]
    frozen: Option<usize>,
    /// Where to compute; a GPU needs the cargo feature of its name
    #[arg(long, default_value = "cpu", help_heading = "Trainer")]
    device: DeviceName,
    /// Where the features of unmixed files are kept
    #[arg(
        long,
        value_name = "DIR",
        default_value = "target/timbrel-cache",
        help_heading = "Trainer"
    )]
    pub cache: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Name {
    /// Our own CNN
    Tagger,
    /// The thesis's CNN
    Cnn,
    /// The IRMAS paper's LeNet
    Lenet,
    /// The thesis's dense net for MUSDB18
    MusdbDense,
    /// The thesis's dense net for MedleyDB
    MedleydbDense,
    /// One hidden layer of 100 units
    Shallow,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum OptimizerName {
    Adamw,
    Muon,
    Adam,
    GradientDescent,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DeviceName {
    Cpu,
    Cuda,
    Metal,
}

impl Args {
    pub fn name(&self) -> Name {
        self.architecture.unwrap_or(Name::Tagger)
    }

    pub fn is_dense(&self) -> bool {
        matches!(
            self.name(),
            Name::MusdbDense | Name::MedleydbDense | Name::Shallow
        )
    }

    pub fn head(&self) -> Head {
        if self.softmax {
            Head::Softmax
        } else {
            Head::Sigmoid
        }
    }

    pub fn architecture(&self, input: [usize; 3], outputs: usize) -> Architecture {
        let (values, head) = (input.iter().product(), self.head());
        let mut architecture = match self.name() {
            Name::Tagger => Architecture::tagger(input, outputs),
            Name::Cnn => {
                Architecture::thesis_cnn(input, outputs, head).with_scaling(Scaling::Standard)
            }
            Name::Lenet => Architecture::lenet(input, outputs).with_scaling(Scaling::Standard),
            Name::MusdbDense => Architecture::musdb_dense(values, outputs, head),
            Name::MedleydbDense => Architecture::medleydb_dense(values, outputs, head),
            Name::Shallow => Architecture::shallow(values, 100, outputs),
        };
        architecture.head = head;
        // The tagger's own scaling is for decibels.
        if self.name() == Name::Tagger
            && self
                .features
                .is_some_and(|name| name != FeatureName::LogMel)
        {
            architecture.scaling = Scaling::Standard;
        }
        architecture
    }

    /// About how many steps the run will take.
    pub fn expected_steps(&self) -> u64 {
        let timed = self
            .minutes
            .map(|minutes| (minutes * STEPS_A_MINUTE) as u64);
        let usual = if self.from.is_some() {
            FINE_TUNING_STEPS
        } else {
            STEPS
        };
        self.steps.into_iter().chain(timed).min().unwrap_or(usual)
    }

    pub fn settings(&self, architecture: &Architecture) -> Settings {
        let expected = self.expected_steps();
        let mut settings = Settings::new(self.steps.unwrap_or(if self.minutes.is_some() {
            u64::MAX
        } else {
            expected
        }));
        settings.seconds = self.minutes.map(|minutes| 60.0 * minutes);
        let weight_decay = 0.05;
        settings.optimizer = match self.optimizer {
            OptimizerName::Adamw => Optimizer::AdamW { weight_decay },
            OptimizerName::Muon => Optimizer::Muon { weight_decay },
            OptimizerName::Adam => Optimizer::Adam,
            OptimizerName::GradientDescent => Optimizer::GradientDescent,
        };
        let is_new_tagger = self.from.is_none() && self.name() == Name::Tagger;
        settings.learning_rate =
            self.learning_rate
                .unwrap_or(if is_new_tagger { 0.003 } else { 0.001 });
        (settings.schedule, settings.warm_up) = (Schedule::Linear, 0.02);
        settings.loss = if self.hamming_loss {
            Loss::Hamming
        } else {
            Loss::CrossEntropy
        };
        settings.accumulate = self.accumulate.into();
        settings.average_steps = Some(200);
        if self.from.is_some() {
            let layers = &architecture.layers;
            let blocks = layers.iter().position(|layer| *layer == Layer::FoldRows);
            settings.frozen_layers = self.frozen.or(blocks).unwrap_or(layers.len().div_ceil(2));
        }
        settings.check_every = (expected / 20).clamp(50, 1000);
        settings.patience = self.patience;
        settings
    }

    pub fn device(&self) -> anyhow::Result<Device> {
        Ok(match self.device {
            DeviceName::Cpu => Device::Cpu,
            DeviceName::Cuda => Device::new_cuda(0)?,
            DeviceName::Metal => Device::new_metal(0)?,
        })
    }
}
