//! The procedure and the scale of a run, and every setting that follows from them.

use anyhow::Result;
use common::network::NetworkSettings;
use serde::Serialize;
use timbrel_datasets::Shares;
use timbrel_datasets::dataset::{Balancing, Excerpt, Mixing, Settings, SplitBy};
use timbrel_models::{Architecture, Conv, Head, Layer, Loss, Optimizer, Scaling, Schedule};

use crate::corpus::Opened;
use crate::experiment::{Cell, Classes, Data, Learner, Method, Source, Variation};
use crate::problem::taxonomy;

pub const QUICK_RATE_HZ: u32 = 16_000;
const QUICK_SECONDS: f64 = 1.0;
const QUICK_PER_CLASS: usize = 120;
/// How many times the clips and the training of a quick look a study gets.
const STUDY_EFFORT: usize = 3;

#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
pub struct Setup {
    /// Follow the published procedure, with its leaks, in place of the corrected one
    #[arg(long)]
    pub paper: bool,
    /// Use shorter clips, fewer examples and narrower networks, and accept a folder per class as a
    /// stand-in for the corpus
    #[arg(long)]
    pub quick: bool,
    /// Train on shuffled labels, which should give chance
    #[arg(long)]
    pub shuffle_labels: bool,
    /// Length of a clip, from 0.5 to 300 [default: the paper's, or 1 with --quick]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<f64>,
    /// Clips of each class, over all sides [default: the paper's, or 120 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(5..=100_000))]
    pub per_class: Option<u32>,
    /// Passes of each network over its training clips [default: by network]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub epochs: Option<u64>,
    #[arg(skip)]
    #[serde(skip)]
    pub is_study: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.5..=300.0).contains(seconds));
    seconds.ok_or("give a number from 0.5 to 300")
}

impl Setup {
    pub fn procedure(&self) -> &'static str {
        if self.paper { "published" } else { "corrected" }
    }

    pub fn rate_hz(&self) -> u32 {
        if self.quick { QUICK_RATE_HZ } else { 44_100 }
    }

    /// None takes each recording whole.
    pub fn seconds(&self, source: Source) -> Option<f64> {
        let full = (source != Source::Irmas).then_some(60.0);
        self.seconds.or(if self.quick {
            Some(QUICK_SECONDS)
        } else {
            full
        })
    }

    /// None leaves it to the corpus.
    pub fn per_class(&self, data: Data) -> Option<usize> {
        let usual = match (data.source, data.variation) {
            _ if self.quick => Some(QUICK_PER_CLASS * self.effort()),
            (_, Variation::Noise(_)) => Some(126 + 32),
            (Source::MedleyDb, _) => Some(500),
            _ => None,
        };
        self.per_class.map(|count| count as usize).or(usual)
    }

    pub fn has_hamming_loss(&self, cell: &Cell) -> bool {
        self.paper
            && matches!(cell.method, Method::Dense(..))
            && cell.data.source != Source::Musdb18
    }

    fn effort(&self) -> usize {
        if self.is_study { STUDY_EFFORT } else { 1 }
    }

    pub fn dataset(&self, opened: &Opened, data: Data, seed: u64) -> Result<Settings> {
        let corpus = &opened.corpus;
        let mut settings = if self.paper {
            Settings::paper(corpus)
        } else {
            Settings::new(corpus)
        };
        (settings.seed, settings.rate_hz) = (seed, self.rate_hz());
        (settings.seconds, settings.per_class) = (self.seconds(data.source), self.per_class(data));
        match data.classes {
            Classes::Alone(_) => settings.combinations.retain(|set| set.len() == 1),
            Classes::Subsets(instruments) => settings.combinations = subsets(instruments),
            Classes::MedleyDb => {
                let instruments = |class: &str| class.split('_').map(String::from).collect();
                settings.combinations = taxonomy("medleydb-by-count")?
                    .classes()
                    .into_iter()
                    .map(instruments)
                    .collect();
            }
        }
        match data.source {
            // A stand-in does not bring these with it.
            Source::MedleyDb | Source::MedleyDbTen => {
                settings.shares = Shares::new(80.0, 0.0, 20.0)?;
                // The trial with ten classes came before the copies.
                if self.paper && data.source == Source::MedleyDb {
                    settings.balancing = Balancing::Copies;
                }
            }
            Source::Irmas => settings.mono = true,
            Source::Musdb18 => {}
        }
        match data.variation {
            Variation::None => {}
            Variation::Noise(is_noisy) => {
                // This set alone was mixed after its split.
                if self.paper {
                    settings.split_by = SplitBy::Excerpt;
                }
                settings.noise = is_noisy;
            }
            Variation::SplitByClip => settings.split_by = SplitBy::Clip,
            Variation::CopiesSplitByClip => {
                (settings.balancing, settings.split_by) = (Balancing::Copies, SplitBy::Clip);
                settings.excerpt = Excerpt::FromStart(0.0);
            }
            Variation::PlainMeans => settings.mixing = Mixing::Mean,
        }
        Ok(settings)
    }

    /// A network of `cell` for `rows` training examples of the shape `input`.
    ///
    /// Only the shallow net's epochs are published. The other epochs and all batches are our choice.
    pub fn network(
        &self,
        cell: &Cell,
        input: [usize; 3],
        head: Head,
        rows: usize,
        seed: u64,
    ) -> NetworkSettings {
        let (columns, outputs) = (input.iter().product(), cell.classes);
        let is_musdb18 = cell.data.source == Source::Musdb18;
        let (architecture, epochs, quick_examples) = match cell.method {
            Method::Dense(..) if is_musdb18 => (
                Architecture::musdb_dense(columns, outputs, head),
                100,
                20_000,
            ),
            Method::Dense(..) => (
                Architecture::medleydb_dense(columns, outputs, head),
                50,
                20_000,
            ),
            Method::Cnn(..) | Method::Fused(..) => {
                (Architecture::thesis_cnn(input, outputs, head), 30, 8000)
            }
            Method::LeNet(_) => (
                Architecture::lenet(input, outputs).with_scaling(Scaling::Standard),
                50,
                6000,
            ),
            Method::Summaries(_, _, Learner::Shallow { hidden, .. }) => (
                Architecture::shallow(columns, hidden, outputs),
                2500,
                200_000,
            ),
            Method::Summaries(..) => unreachable!("this learner is no network"),
        };
        let quick_epochs = self
            .quick
            .then(|| usize::div_ceil(quick_examples * self.effort(), rows.max(1)) as u64);
        let mut settings =
            NetworkSettings::new(architecture, self.epochs.or(quick_epochs).unwrap_or(epochs));
        settings.seed = seed;
        let training = &mut settings.training;
        if self.quick {
            (training.learning_rate, training.schedule, training.warm_up) =
                (3e-3, Schedule::Linear, 0.1);
            narrow(&mut settings.architecture);
        }
        match cell.method {
            _ if self.has_hamming_loss(cell) => training.loss = Loss::Hamming,
            Method::Cnn(..) | Method::Fused(..) if self.quick => settings.batch_rows = 16,
            // Two images of a minute fill gigabytes on their way through the network.
            Method::Cnn(..) | Method::Fused(..) => {
                (settings.batch_rows, training.accumulate) = (2, 4)
            }
            Method::LeNet(_) => {
                (training.optimizer, training.learning_rate) = (Optimizer::GradientDescent, 0.05)
            }
            Method::Summaries(_, _, Learner::Shallow { learning_rate, .. }) => {
                (settings.batch_rows, training.learning_rate) = (rows.max(1), learning_rate);
            }
            _ => {}
        }
        settings
    }
}

/// Keeps the depth. Batch normalisation lets the convolutions learn in a few hundred steps.
fn narrow(architecture: &mut Architecture) {
    for layer in &mut architecture.layers {
        match layer {
            Layer::Conv(conv) => {
                conv.channels = (conv.channels / 8).clamp(16, 64);
                *conv = Conv::normalised(*conv);
            }
            Layer::Dense(units) => *units = (*units).min(128),
            _ => {}
        }
    }
}

fn subsets(instruments: &[&str]) -> Vec<Vec<String>> {
    let members =
        |bits: usize| Vec::from_iter((0..instruments.len()).filter(|place| bits >> place & 1 == 1));
    let mut sets = Vec::from_iter((1..1 << instruments.len()).map(members));
    sets.sort_by_key(|set| (set.len(), set.clone()));
    let names = |set: Vec<usize>| {
        set.into_iter()
            .map(|place| instruments[place].to_owned())
            .collect()
    };
    sets.into_iter().map(names).collect()
}
