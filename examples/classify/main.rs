//! Fits a learner on a table of features, and reports how well it does.

mod options;
mod report;

use std::collections::HashSet;
use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::cli::{progress_bar, warn};
use common::output;
use timbrel_classify::metrics::{Bootstrap, Confusion, mean_of_defined};
use timbrel_classify::{Classes, Folds, GridSearch};
use timbrel_datasets::table::{FeatureTable, Roles};
use timbrel_plot::ConfusionMatrix;

use options::{Candidate, Options};
use report::{GridPoint, Report};

const DEFAULT_FOLDS: usize = 10;

fn main() -> ExitCode {
    let options = Options::parse();
    options.threads.run(|| classify(&options))
}

fn classify(options: &Options) -> Result<()> {
    output::check_paths(
        [&options.train].into_iter().chain(&options.test),
        &options.plot,
    )?;
    for option in options.unused() {
        warn(format!(
            "{option} has no effect with this --model or --kernel"
        ));
    }
    let candidates = options.candidates();
    ensure!(
        options.test.is_some() || candidates.len() == 1,
        "a grid search needs --test, as the folds that choose the best settings also flatter them"
    );
    let (train, test) = read_tables(options)?;
    let in_train = || train.path.display().to_string();
    let (mut classes, labels) = Classes::of_training(&train.labels).with_context(in_train)?;
    let truth = match &test {
        Some(test) => {
            test_labels(test, &mut classes).with_context(|| test.path.display().to_string())?
        }
        None => labels.iter().map(|&label| vec![label]).collect(),
    };

    let needs_folds = options.folds.is_some() || candidates.len() > 1 || test.is_none();
    let search = needs_folds
        .then(|| search(options, &train, &labels, &candidates))
        .transpose()
        .with_context(in_train)?;
    let (best, mut validations) =
        search.map_or((0, Vec::new()), |search| (search.best, search.validations));
    let grid = candidates
        .iter()
        .zip(&validations)
        .map(|(candidate, validation)| GridPoint {
            settings: candidate.settings.clone(),
            accuracy: validation.mean_accuracy(),
        });
    let grid = grid.collect();

    let (predicted, columns) = if let Some(test) = &test {
        let fitted = candidates[best]
            .pipeline
            .fit(train.values.view(), &labels)
            .with_context(in_train)?;
        let name = |&column: &usize| {
            train
                .names
                .as_ref()
                .map_or(column.into(), |names| names[column].clone().into())
        };
        let columns = fitted
            .columns()
            .map(|columns| columns.iter().map(name).collect());
        (
            fitted
                .predict(test.values.view())
                .with_context(|| test.path.display().to_string())?,
            columns,
        )
    } else {
        (validations.swap_remove(best).predictions, None)
    };

    let mut report = Report::new(&truth, &predicted, classes.names())?;
    report.judged_on = if test.is_some() { "test" } else { "held-out" };
    (report.settings, report.columns, report.grid) =
        (candidates[best].settings.clone(), columns, grid);
    if options.interval {
        report.interval = interval(options, test.as_ref().unwrap_or(&train), &truth, &predicted)?;
    }
    let text = if options.json {
        serde_json::to_string(&report)?
    } else {
        report.to_string()
    };
    if let Some(path) = &options.plot {
        let confusion = Confusion::from_label_lists(&truth, &predicted, classes.names().len())?;
        let title = format!("Accuracy {:.1}%", 100.0 * report.accuracy);
        ConfusionMatrix::new(confusion.matrix(), classes.names())
            .title(title)
            .draw()?
            .save(path)?;
    }
    Ok(writeln!(stdout(), "{text}")?)
}

/// The training table, and any test table with its columns in the same order.
fn read_tables(options: &Options) -> Result<(FeatureTable, Option<FeatureTable>)> {
    let roles = Roles {
        needs_label: true,
        group: options.group.clone(),
        ignored: options.ignore.clone(),
        ignore_option: "--ignore",
    };
    let train = FeatureTable::read(&options.train, &roles)?;
    if let Some(group) = &options.group {
        ensure!(
            !train.groups.is_empty(),
            "{} has no column named {group:?}",
            train.path.display()
        );
    }
    let test = options
        .test
        .as_ref()
        .map(|path| FeatureTable::read(path, &roles)?.aligned_with(&train))
        .transpose()?;
    train.check_ignored(test.as_ref())?;
    if let Some(test) = &test {
        check_groups(options, &train, test)?;
    }
    Ok((train, test))
}

fn check_groups(options: &Options, train: &FeatureTable, test: &FeatureTable) -> Result<()> {
    let Some(column) = &options.group else {
        return Ok(());
    };
    let name = test.path.display();
    ensure!(
        !(options.interval && test.groups.is_empty()),
        "{name} has no column named {column:?}, and the interval draws its groups: add it"
    );
    let trained: HashSet<_> = train.groups.iter().collect();
    if let Some(group) = test.groups.iter().find(|group| trained.contains(group)) {
        warn(format!(
            "{name} shares groups such as {group:?} with the training table, which flatters the scores"
        ));
    }
    Ok(())
}

fn test_labels(test: &FeatureTable, classes: &mut Classes) -> Result<Vec<Vec<usize>>> {
    let trained = classes.names().len();
    let truth: Vec<_> = test
        .labels
        .iter()
        .map(|cell| classes.listed_in(cell))
        .collect::<Result<_, _>>()?;
    let (known, unknown) = classes.names().split_at(trained);
    let is_any_known = truth.iter().flatten().any(|&class| class < trained);
    ensure!(
        is_any_known,
        "none of its labels, such as {:?}, is a training label, such as {:?}",
        unknown[0],
        known[0]
    );
    if !unknown.is_empty() {
        warn(format!(
            "no training row has the test labels {unknown:?}, so they are never predicted"
        ));
    }
    Ok(truth)
}

fn search(
    options: &Options,
    train: &FeatureTable,
    labels: &[usize],
    candidates: &[Candidate],
) -> Result<GridSearch> {
    let count = options.folds.unwrap_or(DEFAULT_FOLDS);
    let folds = if train.groups.is_empty() {
        Folds::stratified(labels, count, None)?
    } else {
        Folds::grouped(labels, &train.groups, count)?
    };
    let bar = progress_bar((candidates.len() * count) as u64);
    let search = folds.grid_search(candidates, |candidate, fold| {
        candidate
            .pipeline
            .predict_fold(train.values.view(), fold)
            .inspect(|_| bar.inc(1))
    });
    bar.finish_and_clear();
    search
}

fn interval(
    options: &Options,
    table: &FeatureTable,
    truth: &[Vec<usize>],
    predicted: &[usize],
) -> Result<Option<[f64; 2]>> {
    let is_right = |&row: &usize| Some(f64::from(truth[row].contains(&predicted[row])));
    let accuracy = |rows: &[usize]| mean_of_defined(rows.iter().map(is_right));
    let bootstrap = Bootstrap {
        seed: options.seed,
        ..Bootstrap::default()
    };
    let interval = if table.groups.is_empty() {
        bootstrap.over_rows(truth.len(), accuracy)?
    } else {
        bootstrap.over_groups(&table.groups, accuracy)?
    };
    Ok(interval.map(|interval| [interval.low, interval.high]))
}
