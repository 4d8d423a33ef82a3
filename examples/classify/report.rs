//! What `classify` found, as JSON and as text.

use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use common::cli::column_width;
use serde::Serialize;
use serde_json::Value;
use timbrel_classify::metrics::{ClassCounts, any_label_accuracy, commonest_label};

#[derive(Debug, Serialize)]
pub struct Report {
    pub accuracy: f64,
    pub interval: Option<[f64; 2]>,
    /// The accuracy of always answering `commonest`.
    chance: f64,
    commonest: String,
    micro_f1: f64,
    macro_f1: f64,
    rows: usize,
    pub judged_on: &'static str,
    pub settings: Value,
    /// The names, or else the indices, of the columns that selection kept.
    pub columns: Option<Vec<Value>>,
    pub grid: Vec<GridPoint>,
    classes: Vec<ClassScores>,
    predictions: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct GridPoint {
    pub settings: Value,
    /// The mean over the folds.
    pub accuracy: f64,
}

#[derive(Debug, Serialize)]
struct ClassScores {
    name: String,
    rows: usize,
    precision: f64,
    recall: f64,
    f1: f64,
}

impl Report {
    /// Scores predictions. As in scikit-learn, a class that is neither listed nor predicted is
    /// left out of the averages.
    pub fn new(truth: &[Vec<usize>], predicted: &[usize], names: &[String]) -> Result<Self> {
        let counts = ClassCounts::from_label_lists(truth, predicted, names.len())?;
        let seen = names
            .iter()
            .zip(counts.per_class())
            .filter(|(_, counts)| counts.true_negatives < truth.len());
        let averaged: ClassCounts = seen.clone().map(|(_, &counts)| counts).collect();
        let (commonest, chance) = commonest_label(truth).context("no row has a label")?;
        let classes = seen.map(|(name, counts)| ClassScores {
            name: name.clone(),
            rows: counts.positives(),
            precision: counts.precision(),
            recall: counts.recall(),
            f1: counts.f1(),
        });
        Ok(Self {
            accuracy: any_label_accuracy(truth, predicted)?,
            interval: None,
            chance,
            commonest: names[commonest].clone(),
            micro_f1: averaged.micro_average().f1,
            macro_f1: averaged.macro_average().f1,
            rows: truth.len(),
            judged_on: "test",
            settings: Value::Null,
            columns: None,
            grid: Vec::new(),
            classes: classes.collect(),
            predictions: predicted
                .iter()
                .map(|&class| names[class].clone())
                .collect(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for GridPoint { settings, accuracy } in &self.grid {
            writeln!(out, "cross-validated {:5.1}%  {settings}", 100.0 * accuracy)?;
        }
        writeln!(out, "settings {}", self.settings)?;
        if let Some(columns) = &self.columns {
            writeln!(out, "columns {}", Value::from(columns.clone()))?;
        }
        let width = column_width(self.classes.iter().map(|class| &*class.name), 5);
        writeln!(
            out,
            "\n{:width$}    rows  precision  recall     F1",
            "class"
        )?;
        for ClassScores {
            name,
            rows,
            precision,
            recall,
            f1,
        } in &self.classes
        {
            writeln!(
                out,
                "{name:width$}{rows:8}{precision:11.3}{recall:8.3}{f1:7.3}"
            )?;
        }
        write!(
            out,
            "\naccuracy {:.1}% on {} {} rows",
            100.0 * self.accuracy,
            self.rows,
            self.judged_on
        )?;
        if let Some([low, high]) = self.interval {
            write!(
                out,
                " (95% interval {:.1} to {:.1})",
                100.0 * low,
                100.0 * high
            )?;
        }
        writeln!(
            out,
            "\nalways answering {:?} gives {:.1}%",
            self.commonest,
            100.0 * self.chance
        )?;
        write!(
            out,
            "F1 {:.3} micro, {:.3} macro",
            self.micro_f1, self.macro_f1
        )
    }
}
