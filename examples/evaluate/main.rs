//! Scores a model on labelled audio.

mod outcomes;
mod plots;
mod report;

use std::collections::BTreeSet;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::cli::{Threads, warn};
use common::library::for_each_file;
use common::tagging::Recognizer;
use ndarray::Array2;
use timbrel_datasets::{Clip, Clips, Split, name_key};

use outcomes::Outcomes;
use report::Report;

/// Tags labelled audio files, and reports for each class how well the model did.
///
/// A table has a column `file`, and either a column `labels` or a column for each class with 1, 0,
/// or nothing for unknown. Clips with one `group` or `artists` cell are drawn together for the
/// intervals.
#[derive(Debug, Parser)]
#[command(name = "evaluate")]
struct Options {
    /// A table of labels, a manifest, or a folder per class
    #[arg(value_name = "LABELS.csv")]
    labels: PathBuf,
    /// A model file [default: the pretrained tagger]
    #[arg(long, value_name = "M.safetensors")]
    model: Option<PathBuf>,
    /// The clips to score [default: test, or all if no clip has a split]
    #[arg(long, value_enum, ignore_case = true)]
    split: Option<Side>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Draw precision-recall.png, confusion.png and combinations.png into this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Fixes the intervals
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Side {
    Train,
    Validation,
    Test,
    All,
}

fn main() -> ExitCode {
    let options = Options::parse();
    options.threads.run(|| evaluate(&options))
}

fn evaluate(options: &Options) -> Result<()> {
    let in_labels = || options.labels.display().to_string();
    let (table, warnings) = Clips::read(&options.labels)?;
    warnings.iter().for_each(warn);
    let clips = on_side(&table.clips, options.split).with_context(in_labels)?;
    let recognizer = Recognizer::load(options.model.as_deref())?;
    let classes = recognizer.tagger().model().classes();
    let shared = shared_classes(classes, &table.classes).with_context(in_labels)?;
    if let Some(folder) = &options.plots {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }

    let mut tagged = Vec::new();
    let tag = |clip: &Clip| {
        recognizer
            .tag_file(&clip.path)
            .map(|tags| (tags.scores, tags.present))
    };
    let files = clips.iter().map(|&clip| Ok(clip)).collect();
    let run = for_each_file(
        files,
        |clip| Ok((clip, tag(clip)?)),
        |result| {
            tagged.push(result);
            Ok(())
        },
    );
    if tagged.is_empty() {
        return run;
    }

    let shape = (tagged.len(), shared.len());
    let outcomes = Outcomes {
        classes: shared
            .iter()
            .map(|class| classes[class.output].clone())
            .collect(),
        truth: Array2::from_shape_fn(shape, |(row, class)| {
            let (clip, column) = (tagged[row].0, shared[class].column);
            clip.known[column].then_some(clip.labels[column])
        }),
        scores: Array2::from_shape_fn(shape, |(row, class)| tagged[row].1.0[shared[class].output]),
        found: Array2::from_shape_fn(shape, |(row, class)| tagged[row].1.1[shared[class].output]),
    };
    // A clip without an artist is a group of its own.
    let groups: Vec<_> = tagged
        .iter()
        .map(|(clip, _)| {
            let artists = BTreeSet::from_iter(clip.artists.iter().map(|name| name_key(name)));
            (artists, clip.artists.is_empty().then_some(&clip.path))
        })
        .collect();
    let mut report = Report::new(&outcomes, &groups, options.seed)?;
    report.failed = clips.len() - tagged.len();
    let text = if options.json {
        serde_json::to_string(&report)?
    } else {
        report.to_string()
    };
    let printed = writeln!(stdout(), "{text}");
    if let Some(folder) = &options.plots {
        plots::save(&outcomes, folder)?;
    }
    run.context("the figures leave out some clips")?;
    Ok(printed?)
}

/// Training clips would flatter the model, so they are scored only when asked for.
fn on_side(clips: &[Clip], side: Option<Side>) -> Result<Vec<&Clip>> {
    let is_split = clips.iter().any(|clip| clip.split.is_some());
    let split = match side.unwrap_or(if is_split { Side::Test } else { Side::All }) {
        Side::All => return Ok(clips.iter().collect()),
        Side::Train => Split::Train,
        Side::Validation => Split::Validation,
        Side::Test => Split::Test,
    };
    let chosen: Vec<_> = clips
        .iter()
        .filter(|clip| clip.split == Some(split))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "no clip is in the {split} split: choose another with --split, such as --split all"
    );
    if side.is_none() && chosen.len() < clips.len() {
        warn(format!(
            "scoring only the {} test clips of {}; --split chooses others",
            chosen.len(),
            clips.len()
        ));
    }
    Ok(chosen)
}

/// Where the model and the table each keep a class.
struct SharedClass {
    output: usize,
    column: usize,
}

fn shared_classes(of_model: &[String], of_table: &[String]) -> Result<Vec<SharedClass>> {
    let mut shared = Vec::new();
    for (output, name) in of_model.iter().enumerate() {
        let columns = (0..of_table.len())
            .filter(|&column| of_table[column].to_lowercase() == name.to_lowercase());
        let columns: Vec<_> = columns.collect();
        ensure!(
            columns.len() < 2,
            "the labels {:?} and {:?} are nearly the same: spell them alike",
            of_table[columns[0]],
            of_table[columns[1]]
        );
        shared.extend(
            columns
                .first()
                .map(|&column| SharedClass { output, column }),
        );
    }
    ensure!(
        !shared.is_empty(),
        "none of its classes, {of_table:?}, is one of the model's: name them among {of_model:?}"
    );
    let foreign =
        (0..of_table.len()).filter(|&column| shared.iter().all(|class| class.column != column));
    let foreign: Vec<_> = foreign.map(|column| &of_table[column]).collect();
    if !foreign.is_empty() {
        warn(format!(
            "the labels {foreign:?} are passed over, as the model has only {of_model:?}"
        ));
    }
    Ok(shared)
}
