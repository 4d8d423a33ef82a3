//! The measures of one cell under one seed.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use timbrel_classify::metrics::{
    ClassCounts, Confusion, any_label_accuracy, commonest_label, mean_of_defined,
};

use crate::problem::Problem;

/// What a model made of the test clips.
#[derive(Debug, Default)]
pub struct Answers {
    /// The index after the last class is "others".
    pub predicted: Vec<usize>,
    pub node_accuracies: Vec<Option<f64>>,
    /// These two are by clip, for Table 4.3 only.
    pub first_instrument: Vec<f64>,
    pub losses: Vec<f64>,
    /// The settings that were used, and any that were found.
    pub model: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub seed: u64,
    pub accuracy: f64,
    pub chance: f64,
    /// The looser accuracy of Table 4.3.
    pub first_instrument: Option<f64>,
    pub micro_f1: f64,
    pub macro_f1: f64,
    pub clips: ClipCounts,
    pub classes: Vec<ClassScores>,
    /// By true class and predicted class, with "others" last.
    pub confusion: Vec<Vec<usize>>,
    /// Of a hierarchy, depth first. Each node is judged on the test clips that belong below it.
    pub node_accuracies: Vec<Option<f64>>,
    /// The mean number of instruments in the answers that name a class.
    pub instruments_heard: Option<f64>,
    pub model: Value,
    pub dataset: Value,
    /// The time of training and testing.
    pub seconds: f64,
    /// The time since the cell before it, which went on reading, mixing and features.
    #[serde(default)]
    pub preparation_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClipCounts {
    pub train: usize,
    pub validation: usize,
    pub test: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClassScores {
    pub name: String,
    pub support: usize,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub first_instrument: Option<f64>,
    pub loss: Option<f64>,
}

impl Outcome {
    pub fn new(
        problem: &Problem,
        answers: Answers,
        seconds: f64,
        preparation_seconds: f64,
    ) -> Result<Self> {
        let Problem {
            names,
            truth,
            codes,
            ..
        } = problem;
        let predicted = &answers.predicted;
        let with_others = ClassCounts::from_label_lists(truth, predicted, names.len() + 1)?;
        let counts: ClassCounts = with_others.per_class()[..names.len()]
            .iter()
            .copied()
            .collect();
        let classes =
            names
                .iter()
                .zip(counts.per_class())
                .enumerate()
                .map(|(class, (name, counts))| {
                    let mean = |by_clip: &[f64]| {
                        let pairs = by_clip.iter().zip(&problem.test.labels);
                        mean_of_defined(
                            pairs.map(|(&value, &label)| (label == class).then_some(value)),
                        )
                    };
                    ClassScores {
                        name: name.clone(),
                        support: counts.positives(),
                        precision: counts.precision(),
                        recall: counts.recall(),
                        f1: counts.f1(),
                        first_instrument: mean(&answers.first_instrument),
                        loss: mean(&answers.losses),
                    }
                });
        let confusion = Confusion::from_label_lists(truth, predicted, names.len() + 1)?;
        let instruments = |class: usize| {
            let code = codes.as_ref()?.outer_iter().nth(class)?;
            Some(code.iter().filter(|&&plays| plays).count() as f64)
        };
        Ok(Self {
            seed: problem.seed(),
            accuracy: any_label_accuracy(truth, predicted)?,
            chance: commonest_label(truth).context("there are no test clips")?.1,
            first_instrument: mean_of_defined(answers.first_instrument.iter().copied().map(Some)),
            micro_f1: counts.micro_average().f1,
            macro_f1: counts.macro_average().f1,
            clips: ClipCounts {
                train: problem.train.clips.len(),
                validation: problem.validation.clips.len(),
                test: problem.test.clips.len(),
            },
            classes: classes.collect(),
            confusion: confusion
                .matrix()
                .outer_iter()
                .map(|row| row.to_vec())
                .collect(),
            instruments_heard: mean_of_defined(predicted.iter().map(|&class| instruments(class))),
            node_accuracies: answers.node_accuracies,
            model: answers.model,
            dataset: serde_json::to_value(&problem.clips.settings)?,
            seconds,
            preparation_seconds,
        })
    }
}
