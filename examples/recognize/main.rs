//! Tells which instruments play in audio files, and when.

mod base_folder;
mod base_note;
mod demo;
mod earlier_rows;
mod evidence;
mod pending;
mod picture;
mod report;
mod results_file;
mod table;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::cli::{Shard, Threads, say, warn};
use common::library::for_each_file;
use common::output::check_paths;
use common::tagging::Recognizer;
use timbrel_audio::{ReadOptions, Reader, find_files};

use crate::base_folder::BaseFolder;
use crate::earlier_rows::FileRow;
use crate::pending::{Overlap, Places, locate};
use crate::picture::Backdrop;
use crate::report::{Format, Report};

const STANDARD_INPUT: &str = "-";

/// Tells which instruments play in audio files, and when.
#[derive(Debug, Parser)]
#[command(name = "recognize", version)]
struct Args {
    /// Audio or video files, folders of them, or - for standard input [default: a synthesised piece]
    #[arg(value_name = "FILE_OR_DIR")]
    inputs: Vec<PathBuf>,
    /// Print a JSON object a line
    #[arg(long, group = "format")]
    json: bool,
    /// Print a CSV row a file
    #[arg(long, group = "format")]
    csv: bool,
    /// Print one file's segments as Audacity labels
    #[arg(long, group = "format")]
    audacity: bool,
    /// Show in the table when each instrument plays
    #[arg(long)]
    timeline: bool,
    /// Draw one file's timeline under its spectrogram
    #[arg(long, value_name = "P.png")]
    plot: Option<PathBuf>,
    /// Print each window's scores as soon as it has been heard, before the result
    #[arg(long, conflicts_with_all = ["csv", "audacity", "out"])]
    live: bool,
    /// Add each file's embedding to its JSON line or CSV row
    #[arg(long, conflicts_with = "audacity")]
    embeddings: bool,
    /// Add the results to a .jsonl or .csv file, passing over the files that it already has
    #[arg(long, value_name = "FILE", conflicts_with_all = ["audacity", "plot"])]
    out: Option<PathBuf>,
    /// A model that `train` wrote [default: the pretrained one]
    #[arg(long, value_name = "M.safetensors")]
    model: Option<PathBuf>,
    #[command(flatten)]
    shard: Shard,
    #[command(flatten)]
    threads: Threads,
}

fn main() -> ExitCode {
    let args = Args::parse();
    args.threads.run(|| run(&args))
}

fn run(args: &Args) -> Result<()> {
    let recognizer = Recognizer::load(args.model.as_deref())?;
    let report = Report::new(args.format(), &recognizer, args.embeddings);
    let mut files: Vec<Result<PathBuf>> = match args.inputs[..] {
        [] => vec![Ok(PathBuf::from(demo::NAME))],
        _ => args
            .inputs
            .iter()
            .flat_map(find_files)
            .map(|file| Ok(file?))
            .collect(),
    };
    let mut places = Places::default();
    places.remove_repeats(&mut files);
    args.check(&files)?;
    let files = args.shard.select(files);

    // Only the first shard has the header, so that the shards, joined, equal one run.
    let header = if args.shard.part().number() == 1 {
        report.header()?
    } else {
        String::new()
    };
    let recognize = |path: PathBuf| recognize(args, &recognizer, &report, &path);
    let Some(path) = &args.out else {
        let print = |text: String| Ok(std::io::stdout().write_all(text.as_bytes())?);
        print(header)?;
        return for_each_file(files, recognize, print);
    };
    let (mut results, files) = resume(path, &report, &header, files, args.shard, places)
        .with_context(|| path.display().to_string())?;
    for_each_file(files, recognize, |text| {
        let written = results.write_all(text.as_bytes());
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}

/// Opens the results, and gives those of the shard's `files` that they lack.
fn resume(
    path: &Path,
    report: &Report,
    header: &str,
    mut files: Vec<Result<PathBuf>>,
    shard: Shard,
    mut places: Places,
) -> Result<(File, Vec<Result<PathBuf>>)> {
    let (results, rows) = results_file::open(path, report, header)?;
    let base = BaseFolder::of(path, &rows, &mut places)?;
    let Overlap { done, others } = places.remove_done(&mut files, &rows, &base.real);
    base.check(&rows, &files)?;
    // Other music moves the shards' edges, and rows would repeat in their neighbours.
    ensure!(
        shard.part().count() == 1 || others == 0,
        "it has files from outside this shard: shards need the list that they began with, so join them without repeated lines, and go on without --shard"
    );
    let (path, total) = (path.display(), done + files.len());
    if done > 0 {
        say(format_args!(
            "{done} of {total} files were in {path} already"
        ));
    }
    let is_lost = |row: &&FileRow| locate(&base.real, row.path()).is_none();
    if others > 0
        && !files.is_empty()
        && let Some(lost) = rows.iter().find(is_lost)
    {
        warn(format_args!(
            "{path} has {:?}, which is not found; music that has moved gets a second row",
            lost.name
        ));
    }
    base.prepare(&mut files)?;
    Ok((results, files))
}

fn recognize(args: &Args, recognizer: &Recognizer, report: &Report, path: &Path) -> Result<String> {
    let reader = if args.inputs.is_empty() {
        say(format_args!(
            "No file was given, so this is {}.",
            demo::DESCRIPTION
        ));
        demo::reader()?
    } else if path == Path::new(STANDARD_INPUT) {
        ReadOptions::new().open_stream(std::io::stdin(), "standard input")?
    } else {
        Reader::open(path)?
    };
    let rate_hz = recognizer.tagger().clip().rate_hz;
    let mut backdrop = args
        .plot
        .as_ref()
        .map(|_| Backdrop::new(rate_hz))
        .transpose()?;
    let tags = recognizer.tag_reader(reader, path, args.live, |block, windows| {
        for window in windows.iter().filter(|_| args.live) {
            writeln!(std::io::stdout(), "{}", report.window(window)?)?;
        }
        backdrop
            .as_mut()
            .map_or(Ok(()), |backdrop| backdrop.push(block))
    })?;
    if let (Some(backdrop), Some(plot)) = (backdrop, &args.plot) {
        backdrop.draw(path, &tags)?.save(plot)?;
    }
    report.file(path, &tags)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

impl Args {
    /// Refuses options that do not suit each other or the `files`.
    fn check(&self, files: &[Result<PathBuf>]) -> Result<()> {
        for (is_given, option) in [
            (self.plot.is_some(), "--plot"),
            (self.audacity, "--audacity"),
            (self.live, "--live"),
        ] {
            ensure!(
                !is_given || files.len() == 1,
                "{option} is for one file, and there are {}: name only one",
                files.len()
            );
        }
        check_paths(
            files.iter().flatten().chain(&self.model),
            self.plot.iter().chain(&self.out),
        )?;

        if let Some(plot) = &self.plot {
            ensure!(
                has_extension(plot, "png"),
                "--plot would write a picture to {}: name a .png file",
                plot.display()
            );
        }
        if let Some(out) = &self.out {
            ensure!(
                !(self.json && has_extension(out, "csv")),
                "--json would write JSON to {}: name a .jsonl file",
                out.display()
            );
            ensure!(
                !self.inputs.contains(&STANDARD_INPUT.into()),
                "--out knows files by name, and standard input has none: redirect the output instead"
            );
        }
        Ok(())
    }

    fn format(&self) -> Format {
        if self.audacity {
            Format::Audacity
        } else if self.csv
            || self
                .out
                .as_ref()
                .is_some_and(|out| has_extension(out, "csv"))
        {
            Format::Csv
        } else if self.json || self.out.is_some() || self.embeddings {
            Format::Json
        } else {
            Format::Table {
                timeline: self.timeline,
            }
        }
    }
}
