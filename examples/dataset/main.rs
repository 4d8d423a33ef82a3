//! Builds labelled, split and mixed clips from a corpus, and audits their manifests.

mod options;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Parser, Subcommand};
use common::cli::{Threads, progress_bar, say, warn};
use indicatif::DecimalBytes;
use serde_json::{Map, Value};
use timbrel_datasets::corpus::Errata;
use timbrel_datasets::dataset::{self, Progress, Settings, Shard};
use timbrel_datasets::{Audit, Clips, Corpus, Error};

use crate::options::{Build, MedleyDb};

/// Builds labelled, split and mixed clips from a corpus, with no artist on two sides
#[derive(Parser)]
#[command(name = "dataset", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Exit with a failure after any warning, or if an audit finds a leak
    #[arg(long, global = true)]
    strict: bool,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Subcommand)]
enum Command {
    /// MUSDB18's stem files, or MUSDB18-HQ's folders
    Musdb18(Build),
    /// MedleyDB 1 and 2
    Medleydb {
        #[command(flatten)]
        build: Build,
        #[command(flatten)]
        medleydb: MedleyDb,
    },
    /// IRMAS's training set and test parts
    Irmas(Build),
    /// A folder per class, or a CSV of labels
    Folders(Build),
    /// Write the manifest of shards that were built in separate folders and copied into one
    Join {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Count clips and minutes, and list any artist, song or source on two sides
    Audit {
        /// Several are audited as one data set
        #[arg(required = true, value_name = "MANIFEST")]
        manifests: Vec<PathBuf>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

/// Prints warnings, and counts them.
#[derive(Default)]
struct Warnings(usize);

impl Warnings {
    fn print<T>(&mut self, (value, warnings): (T, Vec<Error>)) -> T {
        warnings.iter().for_each(warn);
        self.0 += warnings.len();
        value
    }
}

fn main() -> ExitCode {
    let Arguments {
        command,
        strict,
        threads,
    } = Arguments::parse();
    threads.run(|| {
        let mut warnings = Warnings::default();
        let (found, build) = match &command {
            Command::Audit { manifests, json } => return audit(manifests, *json, strict),
            Command::Join { folder } => {
                return Ok(writeln!(stdout(), "{}", dataset::join(folder)?.display())?);
            }
            Command::Musdb18(build) => {
                let errata = if build.paper {
                    Errata::Thesis
                } else {
                    Errata::Published
                };
                (Corpus::musdb18(&build.root, errata)?, build)
            }
            Command::Medleydb { build, medleydb } => (
                Corpus::medleydb(&build.root, &medleydb.options(build.paper)?)?,
                build,
            ),
            Command::Irmas(build) => (Corpus::irmas(&build.root)?, build),
            Command::Folders(build) => (Corpus::folders(&build.root)?, build),
        };
        let mut corpus = warnings.print(found);
        let settings = build.settings(&corpus)?;
        if let Some(manifest) = &build.follow {
            let stems = corpus.follow_split(&warnings.print(Clips::read(manifest)?));
            say(format_args!(
                "{stems} stems take their side from {}",
                manifest.display()
            ));
        }
        match &build.out {
            Some(folder) => write(
                &corpus,
                &settings,
                folder,
                build.shard.part(),
                &mut warnings,
            )?,
            None => print_counts(&corpus, &settings)?,
        }
        ensure!(
            !strict || warnings.0 == 0,
            "there were warnings, and --strict is set"
        );
        Ok(())
    })
}

fn print_counts(corpus: &Corpus, settings: &Settings) -> anyhow::Result<()> {
    let in_use = |class: &str| {
        settings
            .combinations
            .iter()
            .flatten()
            .any(|name| name.to_lowercase() == class.to_lowercase())
    };
    let counts = corpus
        .counts()
        .into_iter()
        .filter(|(class, _)| in_use(class));
    let counts: Map<_, _> = counts
        .map(|(class, stems)| (class.to_owned(), stems.into()))
        .collect();
    Ok(writeln!(stdout(), "{}", Value::Object(counts))?)
}

fn write(
    corpus: &Corpus,
    settings: &Settings,
    folder: &Path,
    shard: Shard,
    warnings: &mut Warnings,
) -> anyhow::Result<()> {
    let bar = progress_bar(0);
    let advance = |unit: &'static str, done: usize, total: usize| {
        if done == 1 {
            bar.reset();
            bar.set_length(total as u64);
            bar.set_message(unit);
        }
        bar.set_position(done as u64);
    };
    let result = dataset::write_shard(corpus, settings, folder, shard, |progress| match progress {
        Progress::Estimate {
            clips,
            bytes,
            scratch_bytes,
        } => {
            let scratch = (scratch_bytes > 0).then(|| {
                format!(
                    ", and {} more until they are written",
                    DecimalBytes(scratch_bytes)
                )
            });
            bar.suspend(|| {
                say(format_args!(
                    "{clips} clips will take {}{}",
                    DecimalBytes(bytes),
                    scratch.unwrap_or_default()
                ))
            });
        }
        Progress::Reading { done, total } => advance("reading stems", done, total),
        Progress::Writing { done, total } => advance("writing clips", done, total),
        _ => {}
    });
    bar.finish_and_clear();
    let written = warnings.print(result?);
    if !written.is_complete {
        say(format_args!(
            "the last shard to end in this folder writes manifest.csv; copy separate folders into one, and run `dataset join` on it"
        ));
    }
    let whose = if shard != Shard::WHOLE {
        format!(" from shard {}/{}", shard.number(), shard.count())
    } else {
        String::new()
    };
    let reused = (written.reused_clips > 0)
        .then(|| format!(" ({} were there already)", written.reused_clips));
    Ok(writeln!(
        stdout(),
        "{}: {} clips{whose}{}",
        written.manifest.display(),
        written.clips,
        reused.unwrap_or_default()
    )?)
}

fn audit(manifests: &[PathBuf], json: bool, strict: bool) -> anyhow::Result<()> {
    let mut sets = Vec::new();
    for path in manifests {
        let set = Warnings::default().print(Clips::read(path)?);
        ensure!(
            set.clips.iter().any(|clip| clip.split.is_some()),
            "{}: no clip has a split; expected a manifest with a column \"split\"",
            path.display()
        );
        sets.push(set);
    }
    let audit = Audit::of(&sets);
    writeln!(
        stdout(),
        "{}",
        if json {
            serde_json::to_string(&audit)?
        } else {
            audit.to_string()
        }
    )?;
    ensure!(!strict || !audit.leaks(), "the split leaks");
    Ok(())
}
