//! Writes the features of audio files as `.npy` arrays or as pictures.

mod feed;
mod names;
mod output;
mod targets;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Parser;
use common::cli::{Threads, progress_bar};
use rayon::prelude::*;
use timbrel_audio::ReadOptions;
use timbrel_features::Extractor;

use feed::Feed;
use names::Choice;
use output::Format;

/// Writes the features of audio files as .npy arrays of (channels, rows, frames), or as pictures
#[derive(Debug, Parser)]
#[command(name = "features")]
struct Arguments {
    /// An audio file, or a folder of them
    #[arg(value_name = "FILE_OR_DIR")]
    input: PathBuf,
    /// X.npy or X.png for a file, and a folder for a folder
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// What to write into a folder [default: npy]
    #[arg(long)]
    format: Option<Format>,
    /// The audio track to read, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    stream: usize,
    /// Resample to this rate first [default: the file's own]
    #[arg(long, value_name = "HZ")]
    rate: Option<u32>,
    /// Print the text of each file's recipe
    #[arg(long)]
    print_recipe: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    threads: Threads,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.threads.run(|| run(&arguments))
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    for option in arguments.choice.idle_options() {
        eprintln!("warning: {option} has no effect on this feature");
    }
    if !arguments.input.is_dir() {
        let format = Format::of(&arguments.out, arguments.format)?;
        return convert(
            arguments,
            &arguments.input,
            &arguments.out,
            format,
            &|warning| eprintln!("{warning}"),
        );
    }

    let format = arguments.format.unwrap_or(Format::Npy);
    let targets = targets::for_folder(&arguments.input, &arguments.out, format)?;
    let (total, bar) = (targets.len(), progress_bar(targets.len() as u64));
    let report = |message: String| bar.suspend(|| eprintln!("{message}"));
    let failures = targets
        .into_par_iter()
        .map(|target| {
            target.and_then(|(input, out)| convert(arguments, &input, &out, format, &report))
        })
        .inspect(|_| bar.inc(1))
        .filter_map(Result::err)
        .map(|error| report(format!("error: {error:#}")))
        .count();
    bar.finish_and_clear();
    if failures > 0 {
        bail!("{failures} of {total} files failed");
    }
    Ok(())
}

fn convert(
    arguments: &Arguments,
    input: &Path,
    out: &Path,
    format: Format,
    report: &dyn Fn(String),
) -> anyhow::Result<()> {
    let choice = &arguments.choice;
    let reader = ReadOptions::new().track(arguments.stream).open(input)?;
    let mut feed = Feed::new(reader, input, choice.mono, arguments.rate)?;
    let recipe = choice.recipe(feed.rate_hz(), format);
    let extractor = recipe
        .as_ref()
        .map(Extractor::new)
        .transpose()
        .with_context(|| input.display().to_string())?;
    let blocks = feed.extract(extractor.as_ref())?;
    for damage in feed.damage() {
        report(format!("warning: {}: {damage}", input.display()));
    }

    match format {
        Format::Npy => output::write_npy(out, &blocks, recipe.is_none())?,
        Format::Png if choice.is_image() => output::write_grey(out, blocks)?,
        Format::Png => {
            let name = input.file_name().unwrap_or_default().display();
            output::write_plot(
                out,
                blocks,
                &format!("{name}: {}", choice.name()),
                recipe.as_ref(),
                feed.rate_hz(),
            )?;
        }
    }
    if let Some(recipe) = recipe.filter(|_| arguments.print_recipe) {
        use std::io::Write;
        writeln!(std::io::stdout(), "{recipe}")?;
    }
    Ok(())
}
