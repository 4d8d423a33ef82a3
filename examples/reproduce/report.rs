//! An experiment's results over its seeds: the content of `result.json`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use common::output::write_text;
use ndarray::Array2;
use serde::Serialize;
use timbrel_classify::metrics::mean_of_defined;
use timbrel_plot::ConfusionMatrix;

use crate::outcome::Outcome;
use crate::runner::Run;
use crate::setup::Setup;
use crate::{markdown, published};

const VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    version: u32,
    pub experiment: &'static str,
    pub title: &'static str,
    pub procedure: &'static str,
    /// Each reason why these figures are not to be set against the published ones.
    pub notices: Vec<String>,
    pub data: DataNote,
    pub seeds: Vec<u64>,
    settings: Setup,
    /// The time that went into these cells, in this run and in any that it resumed.
    pub seconds: f64,
    pub cells: Vec<CellReport>,
    pub comparisons: Vec<Comparison>,
}

#[derive(Debug, Serialize)]
pub struct DataNote {
    pub corpus: &'static str,
    pub root: String,
    pub stand_in: bool,
    pub recordings: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CellReport {
    pub name: String,
    /// The mean accuracy over the seeds.
    pub ours: f64,
    /// Its sample standard deviation, given several seeds.
    pub spread: Option<f64>,
    pub chance: f64,
    pub published: Option<f64>,
    pub published_measures: BTreeMap<String, Vec<f64>>,
    pub runs: Vec<Outcome>,
}

/// One cell's accuracy less another's, seed by seed.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub cell: &'static str,
    pub against: &'static str,
    pub differences: Vec<f64>,
    pub mean: f64,
    pub spread: Option<f64>,
}

/// The mean of some values, and the sample standard deviation of two or more.
pub fn mean_and_spread(values: impl Iterator<Item = f64>) -> (f64, Option<f64>) {
    let values = ndarray::Array1::from_iter(values);
    (
        mean_of_defined(values.iter().copied().map(Some)).unwrap_or(0.0),
        (values.len() > 1).then(|| values.std(1.0)),
    )
}

impl Report {
    pub fn new(run: &Run, data: DataNote, mut outcomes: HashMap<&str, Vec<Outcome>>) -> Self {
        let experiment = run.experiment;
        let runs = experiment
            .cells
            .iter()
            .flat_map(|cell| &outcomes[cell.name.as_str()]);
        let seconds = runs.map(|run| run.preparation_seconds + run.seconds).sum();
        let compare = |&(cell, against): &(&'static str, &'static str)| {
            let pairs = outcomes[cell].iter().zip(&outcomes[against]);
            let differences =
                Vec::from_iter(pairs.map(|(one, other)| one.accuracy - other.accuracy));
            let (mean, spread) = mean_and_spread(differences.iter().copied());
            Comparison {
                cell,
                against,
                differences,
                mean,
                spread,
            }
        };
        let comparisons = experiment.comparisons.iter().map(compare).collect();
        let cells = experiment.cells.iter().map(|cell| {
            let runs = outcomes
                .remove(cell.name.as_str())
                .expect("every cell ran, and has a name of its own");
            let (ours, spread) = mean_and_spread(runs.iter().map(|run| run.accuracy));
            let published_measures = published::measures(experiment.name, &cell.name);
            CellReport {
                name: cell.name.clone(),
                ours,
                spread,
                chance: mean_and_spread(runs.iter().map(|run| run.chance)).0,
                published: published_measures.get("accuracy").map(|values| values[0]),
                published_measures,
                runs,
            }
        });
        Self {
            version: VERSION,
            experiment: experiment.name,
            title: experiment.title,
            procedure: run.setup.procedure(),
            notices: notices(run, &data),
            data,
            seeds: run.seeds.clone().collect(),
            settings: run.setup,
            seconds,
            cells: cells.collect(),
            comparisons,
        }
    }

    /// Writes `result.json`, `table.md` and a picture of each cell's confusion matrix.
    pub fn save(&self, out: &Path) -> Result<()> {
        write_text(
            &out.join("result.json"),
            &(serde_json::to_string_pretty(self)? + "\n"),
        )?;
        write_text(
            &out.join("table.md"),
            &(markdown::summary(self) + &markdown::details(self)),
        )?;
        let folder = out.join("confusion");
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        for cell in &self.cells {
            let mut names =
                Vec::from_iter(cell.runs[0].classes.iter().map(|class| class.name.as_str()));
            names.push("others");
            let total = |(row, column): (usize, usize)| {
                cell.runs.iter().map(|run| run.confusion[row][column]).sum()
            };
            let counts = Array2::from_shape_fn((names.len(), names.len()), total);
            let title = format!(
                "{}{}",
                cell.name,
                if self.data.stand_in {
                    " (stand-in data)"
                } else {
                    ""
                }
            );
            ConfusionMatrix::new(counts.view(), &names)
                .title(title)
                .draw()?
                .save(out.join(self.picture_of(cell)))?;
        }
        Ok(())
    }

    pub fn picture_of(&self, cell: &CellReport) -> String {
        let words = cell
            .name
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        format!(
            "confusion/{}-{}.png",
            self.experiment,
            Vec::from_iter(words).join("-").to_lowercase()
        )
    }
}

pub const HAMMING_NOTICE: &str =
    "Under our reading of the thesis's Hamming loss, a network can learn to name no instrument.";

fn notices(run: &Run, data: &DataNote) -> Vec<String> {
    let setup = &run.setup;
    let is_resized = setup.seconds.is_some() || setup.per_class.is_some() || setup.epochs.is_some();
    let reasons = [
        (
            run.experiment
                .cells
                .iter()
                .any(|cell| setup.has_hamming_loss(cell)),
            HAMMING_NOTICE.to_owned(),
        ),
        (
            data.stand_in,
            format!(
                "The data is a stand-in for {}, so this is not a reproduction.",
                data.corpus
            ),
        ),
        (
            setup.quick,
            "A quick run has shorter clips, fewer examples and narrower networks than the paper."
                .to_owned(),
        ),
        (
            is_resized,
            "The clips' length, their number or the epochs were set by an option.".to_owned(),
        ),
        (
            setup.shuffle_labels,
            "The training labels were shuffled.".to_owned(),
        ),
        (
            !data.warnings.is_empty(),
            "Some of the data may be missing: see the warnings in result.json.".to_owned(),
        ),
    ];
    reasons
        .into_iter()
        .filter_map(|(applies, notice)| applies.then_some(notice))
        .collect()
}
