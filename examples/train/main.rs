//! Trains a model on labelled audio.

mod args;
mod curves;
mod data;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use common::cli::{column_width, progress_bar, say, warn};
use common::output::check_paths;
use common::reduced::Reducer;
use common::tagging::load_model;
use common::training::flattened::Flattened;
use common::training::{self, Example, Examples, calibration};
use timbrel_models::{Model, Network, Trainer};
use timbrel_reduce::Keep;

use crate::args::Args;

/// The samples of audio whose features are kept in memory for validation.
const VALIDATION_SAMPLES: usize = 1 << 28;

fn main() -> ExitCode {
    let args = Args::parse();
    args.threads.run(|| run(&args))
}

fn run(args: &Args) -> Result<()> {
    let (checkpoint, device) = (args.out.with_extension("checkpoint"), args.device()?);
    check(args, &checkpoint)?;
    let base = args
        .from
        .as_deref()
        .map(|from| load_model(Some(from)))
        .transpose()?;
    let (recipe, clip) = match &base {
        Some(base) => {
            let cure = "--from needs a CNN that was trained on audio, such as `pretrained`";
            (
                base.recipe().parse().context(cure)?,
                base.clip().context(cure)?,
            )
        }
        None => data::input(args)?,
    };
    let mut examples = data::examples(args, &recipe, clip)?;
    let mut reducer: Option<Reducer> = None;
    if args.is_dense() {
        let flattened = Flattened::fit(examples, keep(args))?;
        reducer = Some(flattened.reducer().clone());
        examples = Box::new(flattened);
    }
    let classes = examples.classes();
    if let Some(unknown) = args.strict.iter().find(|name| !classes.contains(name)) {
        bail!("--strict names {unknown:?}; the classes are {classes:?}");
    }
    let network = first_network(args, base, &*examples)?;
    let most = (args.expected_steps() as usize)
        .clamp(256, 3072)
        .min(VALIDATION_SAMPLES / (clip.samples * clip.channels));
    let validation = examples.validation(most)?;

    let identity = training::identity(&*examples, &network, args.batch)?;
    let settings = args.settings(network.architecture());
    let trainer =
        Trainer::new(network.on(device), settings)?.with_checkpoint(&checkpoint, &identity)?;
    let network = train(args, trainer, &*examples, &validation)?;

    let (scores, truth) = (
        training::scores(&network, &validation)?,
        training::truth(&validation),
    );
    let mut model = match reducer {
        Some(reducer) => reducer.model(network, classes, &recipe.to_string())?,
        None => Model::new(network, classes, recipe.to_string())?,
    };
    let precisions = training::average_precisions(&scores, &truth)?;
    if precisions.iter().any(Option::is_some) {
        let needed = calibration::needed_precisions(
            classes,
            &examples.validation_performers(),
            &args.strict,
        );
        model = model.calibrated(scores.view(), truth.view(), &needed)?;
    }
    calibration::doubts(&model, &precisions)
        .iter()
        .for_each(warn);
    let model = model.with_clip(clip)?;
    model.save(&args.out)?;
    std::fs::remove_file(&checkpoint).with_context(|| checkpoint.display().to_string())?;
    print_summary(&model, &precisions)
}

/// Refuses, before any work is done, options that cannot succeed.
fn check(args: &Args, checkpoint: &PathBuf) -> Result<()> {
    let inputs = [&args.data]
        .into_iter()
        .chain(&args.from)
        .chain(&args.ensembles)
        .chain(&args.soundfont)
        .chain(&args.validation_soundfont);
    check_paths(
        inputs,
        [&args.out, checkpoint]
            .into_iter()
            .chain(&curves::paths(&args.out)),
    )?;
    ensure!(
        keep(args).is_none() || args.is_dense(),
        "--components and --variance are for a dense net; choose one with --architecture"
    );
    if let Some(minutes) = args.minutes {
        ensure!(
            minutes > 0.0 && minutes.is_finite(),
            "--minutes is {minutes}; it must be above 0"
        );
    }
    Ok(())
}

fn keep(args: &Args) -> Option<Keep> {
    let components = args.components.map(Keep::Components);
    components.or(args.variance.map(Keep::Variance))
}

/// The `base`, with a new head if it needs one, or else a new network.
fn first_network(args: &Args, base: Option<Model>, examples: &dyn Examples) -> Result<Network> {
    let classes = examples.classes();
    Ok(match base {
        Some(base)
            if base.classes() == classes && base.network().architecture().head == args.head() =>
        {
            base.network().clone()
        }
        Some(base) => base
            .network()
            .clone()
            .with_outputs(classes.len(), args.head(), args.seed)?,
        None => Network::new(
            args.architecture(examples.training(0)?.features.dim().into(), classes.len()),
            args.seed,
        )?,
    })
}

fn train(
    args: &Args,
    mut trainer: Trainer,
    examples: &dyn Examples,
    validation: &[Example],
) -> Result<Network> {
    if let Some(check) = trainer.checks().last() {
        say(format_args!("resuming from step {}", check.step));
    }
    let bar = progress_bar(1000);
    let batches = training::batches(examples, args.batch, trainer.batches_seen());
    let network = trainer.run(
        batches,
        |network| training::validate(network, validation),
        |progress| {
            bar.set_position((1000.0 * progress.done) as u64);
            bar.set_message(format!("step {}, loss {:.3}", progress.step, progress.loss));
            if let Some(check) = progress
                .checks
                .last()
                .filter(|check| check.step == progress.step)
            {
                let score = check
                    .score
                    .map(|score| format!(", validation macro AP {score:.3}"))
                    .unwrap_or_default();
                bar.suspend(|| {
                    say(format_args!(
                        "step {}: {:.0} s, loss {:.3}{score}",
                        check.step, check.seconds, check.loss
                    ))
                });
                // A picture that cannot be written is no reason to lose a long run.
                _ = curves::write(&args.out, progress.checks)
                    .inspect_err(|error| warn(format!("{error:#}")));
            }
        },
    );
    bar.finish_and_clear();
    Ok(network?)
}

fn print_summary(model: &Model, precisions: &[Option<f64>]) -> Result<()> {
    use std::io::Write;
    let width = column_width(model.classes().iter().map(String::as_str), 5);
    let mut output = std::io::stdout().lock();
    writeln!(output, "{:width$}  validation AP  threshold", "class")?;
    for ((class, precision), threshold) in model
        .classes()
        .iter()
        .zip(precisions)
        .zip(model.thresholds())
    {
        let precision = precision.map_or("-".to_owned(), |precision| format!("{precision:.3}"));
        writeln!(output, "{class:width$}  {precision:>13}  {threshold:>9.3}")?;
    }
    Ok(())
}
