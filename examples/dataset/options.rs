//! The options of a build, and the library's settings that they stand for.

use std::path::PathBuf;

use anyhow::bail;
use clap::{Args, ValueEnum};
use common::cli::Shard;
use timbrel_datasets::corpus::{Bleed, ClassMap, MedleyDbOptions};
use timbrel_datasets::dataset::{Excerpt, Settings};
use timbrel_datasets::{Corpus, Shares};

#[derive(Args)]
pub struct Build {
    /// The folder that the corpus was unpacked to
    pub root: PathBuf,
    /// A new or empty folder for the clips and manifest.csv; the same command resumes there
    #[arg(
        long,
        value_name = "DIR",
        required_unless_present = "counts",
        conflicts_with = "counts"
    )]
    pub out: Option<PathBuf>,
    /// Only print each class's number of stems as JSON, from the metadata
    #[arg(long)]
    counts: bool,
    /// Follow the published procedure, which puts one recording on both sides of the split
    #[arg(long)]
    pub paper: bool,
    /// Decides the split and every clip
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The clips' length [default: 60 for MUSDB18 and MedleyDB, else whole recordings]
    #[arg(long, value_name = "S")]
    seconds: Option<f64>,
    /// Clips of each combination, over all sides [default: as many as there are stems]
    #[arg(long, value_name = "N")]
    per_class: Option<usize>,
    /// The thesis's first N combinations of classes (7 or 15 for MUSDB18; 7, 13 or 18 for MedleyDB), or a list such as bass,drums,bass+drums
    #[arg(long, value_name = "N|LIST")]
    combinations: Option<String>,
    /// Sizes of the sides [default: 70,10,20; 80,0,20 for MedleyDB]
    #[arg(long, value_name = "TRAIN,VALIDATION,TEST", value_delimiter = ',')]
    split: Vec<f64>,
    /// Keep artists and songs on the sides that they have in another data set
    #[arg(long, value_name = "MANIFEST")]
    pub follow: Option<PathBuf>,
    /// The share of mixtures, from 0 to 1, made of one song's aligned stems
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    aligned: f32,
    /// Start this far into each stem's sound, rather than at random
    #[arg(long, value_name = "S")]
    offset: Option<f64>,
    /// Remove what is this far below a stem's loudest frame [default: 30]
    #[arg(long, value_name = "DB")]
    silence_db: Option<f32>,
    /// Add Gaussian noise to every source
    #[arg(long)]
    noise: bool,
    /// Add noise with a signal-to-noise ratio in this range [default: 20 35]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], allow_negative_numbers = true)]
    snr_db: Vec<f32>,
    /// The clips' sample rate [default: 44100]
    #[arg(long, value_name = "HZ")]
    rate: Option<u32>,
    /// One channel rather than two
    #[arg(long)]
    mono: bool,
    #[command(flatten)]
    pub shard: Shard,
}

impl Build {
    pub fn settings(&self, corpus: &Corpus) -> anyhow::Result<Settings> {
        let mut settings = if self.paper {
            Settings::paper(corpus)
        } else {
            Settings::new(corpus)
        };
        settings.seed = self.seed;
        settings.seconds = self.seconds.or(settings.seconds);
        settings.per_class = self.per_class.or(settings.per_class);
        settings.aligned_share = self.aligned;
        settings.excerpt = self.offset.map_or(settings.excerpt, Excerpt::FromStart);
        settings.silence_db = self.silence_db.unwrap_or(settings.silence_db);
        settings.rate_hz = self.rate.unwrap_or(settings.rate_hz);
        settings.mono = self.mono;
        settings.noise = self.noise || !self.snr_db.is_empty();
        if let [.., low, high] = self.snr_db[..] {
            settings.snr_db = low..=high;
        }
        match self.split[..] {
            [] => {}
            [train, validation, test] => settings.shares = Shares::new(train, validation, test)?,
            _ => bail!(
                "--split is {:?}, but takes three sizes, such as 80,0,20",
                self.split
            ),
        }
        if let Some(text) = &self.combinations {
            let classes = |combination: &str| {
                combination
                    .split('+')
                    .map(|class| class.trim().to_owned())
                    .collect()
            };
            match text.parse() {
                Ok(count) => settings.use_combinations(corpus, count)?,
                Err(_) => settings.combinations = text.split(',').map(classes).collect(),
            }
        }
        Ok(settings)
    }
}

#[derive(Args)]
pub struct MedleyDb {
    /// The thesis's `seven` or `ten` classes, or a CSV with the columns instrument and class
    #[arg(long, value_name = "seven|ten|FILE", default_value = "seven")]
    class_map: PathBuf,
    /// What to do with songs whose stems bleed [default: leave-out; ignore with --paper]
    #[arg(long)]
    bleed: Option<BleedChoice>,
    /// Use the songs of these tracklist_<version>.txt files [default: v1,v2]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    versions: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum BleedChoice {
    /// Leave them out
    LeaveOut,
    /// Use them, with the song's other classes marked as unknown
    Mask,
    /// Use them as if they were clean
    Ignore,
}

impl MedleyDb {
    pub fn options(&self, paper: bool) -> anyhow::Result<MedleyDbOptions> {
        let mut options = if paper {
            MedleyDbOptions::paper()
        } else {
            MedleyDbOptions::default()
        };
        options.class_map = match self.class_map.to_str() {
            Some("seven") => ClassMap::seven(),
            Some("ten") => ClassMap::ten(),
            _ => ClassMap::load(&self.class_map)?,
        };
        options.bleed = match self.bleed {
            Some(BleedChoice::LeaveOut) => Bleed::LeaveOut,
            Some(BleedChoice::Mask) => Bleed::Mask,
            Some(BleedChoice::Ignore) => Bleed::Ignore,
            None => options.bleed,
        };
        if !self.versions.is_empty() {
            options.versions.clone_from(&self.versions);
        }
        Ok(options)
    }
}
