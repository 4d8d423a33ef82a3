//! Runs an experiment of the thesis or of the IRMAS paper, and sets our figures beside theirs.

mod catalogue;
mod clips;
mod corpus;
mod estimate;
mod experiment;
mod fit;
mod inputs;
mod markdown;
mod outcome;
mod problem;
mod published;
mod report;
mod runner;
mod setup;
mod stand_in;

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::cli::Threads;

use crate::estimate::Estimate;
use crate::experiment::Experiment;
use crate::runner::Run;
use crate::setup::Setup;

/// Runs an experiment of the thesis or of the IRMAS paper, and sets our figures beside theirs.
///
/// It writes result.json, table.md and confusion matrices. A run that was stopped goes on from its
/// last finished cell.
#[derive(Debug, Parser)]
#[command(name = "reproduce")]
struct Arguments {
    /// A name from --list
    #[arg(required_unless_present = "list")]
    experiment: Option<String>,
    /// Print the experiments, one a line
    #[arg(long, conflicts_with = "experiment")]
    list: bool,
    /// The folder that holds the corpus
    #[arg(long, value_name = "ROOT", required_unless_present_any = ["list", "estimate"])]
    data: Option<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", required_unless_present_any = ["list", "estimate"])]
    out: Option<PathBuf>,
    /// Run only the cell of this name. It can be given several times
    #[arg(long = "cell", value_name = "NAME")]
    cells: Vec<String>,
    /// Only time one step of each network, and print the time and disk that the whole corpus needs
    #[arg(long)]
    estimate: bool,
    #[command(flatten)]
    setup: Setup,
    /// The first seed. It decides the split, the mixtures and the training
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Repeat with this many seeds, and give the mean and the spread
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// The folder for features, which all experiments share. It can be deleted between runs
    #[arg(long, value_name = "DIR", default_value = "target/timbrel-cache")]
    cache: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.threads.run(|| run(&arguments))
}

fn run(arguments: &Arguments) -> Result<()> {
    let experiments = catalogue::all();
    let Some(name) = &arguments.experiment else {
        for Experiment { name, title, .. } in &experiments {
            writeln!(stdout(), "{name:24}{title}")?;
        }
        return Ok(());
    };
    let names = Vec::from_iter(experiments.iter().map(|experiment| experiment.name)).join(", ");
    let experiment = experiments
        .into_iter()
        .find(|experiment| experiment.name == name)
        .with_context(|| format!("there is no experiment {name:?}: choose one of {names}"))?;
    let setup = Setup {
        is_study: experiment.is_study(),
        ..arguments.setup
    };
    ensure!(
        !(setup.is_study && setup.paper),
        "{name} sets the published steps against the corrected ones: leave out --paper"
    );
    let experiment = &experiment.with_only(&arguments.cells)?;

    let (false, Some(root), Some(out)) = (arguments.estimate, &arguments.data, &arguments.out)
    else {
        let estimate = Estimate::new(experiment, &setup, arguments.seeds, false)?;
        for (network, seconds) in &estimate.steps {
            writeln!(
                stdout(),
                "a step of a {network}: {:.1} ms",
                1000.0 * seconds
            )?;
        }
        return Ok(writeln!(stdout(), "{name}: {estimate}")?);
    };
    let end = arguments
        .seed
        .checked_add(arguments.seeds)
        .context("the seed is too large: choose a smaller one")?;
    let report = Run {
        experiment,
        setup,
        seeds: arguments.seed..end,
        root,
        out,
        cache: &arguments.cache,
    }
    .carry_out()?;
    report.save(out)?;
    Ok(write!(stdout(), "{}", markdown::summary(&report))?)
}
