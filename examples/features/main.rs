//! Writes the features of audio files as `.npy` arrays or as pictures.

mod blocks;
mod choice;
mod feed;
mod output;
mod targets;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use common::cli::{Shard, Threads, warn};
use common::library::for_each_file;
use timbrel_features::{Extractor, Recipe};

use blocks::Blocks;
use choice::Choice;
use feed::Feed;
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
    shard: Shard,
    #[command(flatten)]
    threads: Threads,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.threads.run(|| run(&arguments))
}

/// What there is to say of a file whose features are written.
struct Report {
    warnings: Vec<String>,
    recipe: Option<Recipe>,
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let Arguments { input, out, .. } = arguments;
    for option in arguments.choice.idle_options() {
        warn(format_args!("{option} has no effect on this feature"));
    }
    let print = |report: Report| {
        report.warnings.iter().for_each(warn);
        match report.recipe {
            Some(recipe) if arguments.print_recipe => match writeln!(std::io::stdout(), "{recipe}")
            {
                // The files are the result, and are wanted even if the recipes no longer are.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                written => Ok(written?),
            },
            _ => Ok(()),
        }
    };
    if input.is_dir() {
        let format = arguments.format.unwrap_or(Format::Npy);
        let targets = arguments
            .shard
            .select(targets::for_folder(input, out, format)?);
        let job = |(input, out): (PathBuf, PathBuf)| convert(arguments, &input, &out, format);
        for_each_file(targets, job, print)
    } else {
        let format = Format::of(out, arguments.format)?;
        let mut inputs = arguments.shard.select(vec![input]).into_iter();
        inputs.try_for_each(|input| print(convert(arguments, input, out, format)?))
    }
}

fn convert(
    arguments: &Arguments,
    input: &Path,
    out: &Path,
    format: Format,
) -> anyhow::Result<Report> {
    let choice = &arguments.choice;
    let mut feed = Feed::open(input, arguments.stream, choice.mono, arguments.rate)?;
    let recipe = choice.recipe(feed.rate_hz(), format);
    let extractor = recipe
        .as_ref()
        .map(Extractor::new)
        .transpose()
        .with_context(|| input.display().to_string())?;
    if format == Format::Npy {
        let mut blocks = Blocks::for_file(out);
        feed.extract(extractor.as_ref(), |block| blocks.push(block))?;
        output::write_npy(out, &blocks, recipe.is_none())?;
    } else {
        let mut blocks = Vec::new();
        feed.extract(extractor.as_ref(), |block| {
            blocks.push(block);
            Ok(())
        })?;
        if choice.is_image() {
            output::write_grey(out, blocks)?;
        } else {
            let name = input.file_name().unwrap_or_default().display();
            let title = format!("{name}: {}", choice.name());
            output::write_plot(out, blocks, &title, recipe.as_ref(), feed.rate_hz())?;
        }
    }
    let describe = |damage| format!("{}: {damage}", input.display());
    let warnings = feed.damage().iter().map(describe).collect();
    Ok(Report { warnings, recipe })
}
