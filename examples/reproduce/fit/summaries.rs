//! The IRMAS paper's learners, on one vector a clip.

use std::collections::BTreeSet;

use anyhow::Result;
use common::pipeline::{self, Pipeline, Select};
use ndarray::ArrayView2;
use serde_json::{Value, json};
use timbrel_classify::{Folds, Kernel, NeighboursSettings, Strategy, SvmSettings};
use timbrel_models::Head;

use crate::experiment::Learner;
use crate::outcome::Answers;
use crate::problem::{Problem, Side};
use crate::setup::Setup;

const GRID_C: [f64; 3] = [1.0, 5.0, 25.0];
const GRID_GAMMA: [f64; 5] = [0.003, 0.01, 0.03, 0.1, 0.3];

fn fold_count(setup: &Setup) -> usize {
    if setup.quick { 3 } else { 10 }
}

/// How many SVMs a grid search fits.
pub fn grid_fits(setup: &Setup) -> usize {
    GRID_C.len() * GRID_GAMMA.len() * fold_count(setup)
}

pub fn answers(
    problem: &Problem,
    select: Option<(Select, usize)>,
    learner: Learner,
) -> Result<Answers> {
    // None of these learners has an epoch to choose, so they learn from the validation clips too.
    let train = Side {
        clips: [&problem.train.clips[..], &problem.validation.clips].concat(),
        labels: [&problem.train.labels[..], &problem.validation.labels].concat(),
    };
    let read = |side: &Side| {
        anyhow::Ok(
            problem
                .clips
                .rows(problem.cell.method, &side.clips)?
                .mapv(f64::from),
        )
    };
    let (rows, setup) = (read(&train)?, &problem.clips.setup);
    let svm = |settings: SvmSettings, grid: Value| {
        let gamma = match settings.kernel {
            Kernel::Rbf { gamma } => gamma,
            _ => None,
        };
        let model = json!({ "c": settings.c, "gamma": gamma, "grid": grid });
        (pipeline::Learner::Svm(settings), model)
    };
    let (learner, mut model) = match learner {
        Learner::SearchedSvm => {
            let (best, grid) = search(problem, &train, rows.view())?;
            svm(best, grid)
        }
        Learner::PublishedSvm { one_versus_rest } => {
            let strategy = if one_versus_rest {
                Strategy::OneVersusRest
            } else {
                Strategy::OneVersusOne
            };
            svm(
                SvmSettings {
                    strategy,
                    ..SvmSettings::paper()
                },
                Value::Null,
            )
        }
        Learner::Svm if setup.paper => svm(SvmSettings::paper(), Value::Null),
        Learner::Svm => svm(
            SvmSettings {
                kernel: Kernel::Rbf { gamma: None },
                ..SvmSettings::paper()
            },
            Value::Null,
        ),
        Learner::Neighbours(k, metric) => {
            let k = k.min(rows.nrows());
            (
                pipeline::Learner::Neighbours(NeighboursSettings { k, metric }),
                json!({ "k": k, "metric": metric }),
            )
        }
        Learner::Shallow { .. } => {
            let input = [1, select.map_or(rows.ncols(), |(_, count)| count), 1];
            let settings = setup.network(
                problem.cell,
                input,
                Head::Softmax,
                rows.nrows(),
                problem.seed(),
            );
            let model = super::describe(&settings);
            (pipeline::Learner::Network(settings), model)
        }
    };
    let fitted = Pipeline { select, learner }.fit(rows.view(), &train.labels)?;
    model["selected_columns"] = json!(fitted.columns());
    Ok(Answers {
        predicted: fitted.predict(read(&problem.test)?.view())?,
        model,
        ..Answers::default()
    })
}

/// The best SVM of the grid, and the accuracy of each. The corrected folds keep a recording whole.
fn search(problem: &Problem, train: &Side, rows: ArrayView2<f64>) -> Result<(SvmSettings, Value)> {
    let setup = &problem.clips.setup;
    let groups = Vec::from_iter(
        train
            .clips
            .iter()
            .map(|&clip| &problem.clips.clips[clip].group),
    );
    let folds = if setup.paper {
        Folds::stratified(
            &train.labels,
            fold_count(setup).min(groups.len()),
            Some(problem.seed()),
        )?
    } else {
        Folds::grouped(
            &train.labels,
            &groups,
            fold_count(setup).min(BTreeSet::from_iter(&groups).len()),
        )?
    };
    let grid = Vec::from_iter(
        GRID_C
            .into_iter()
            .flat_map(|c| GRID_GAMMA.map(|gamma| (c, gamma))),
    );
    let settings = |(c, gamma)| SvmSettings {
        c,
        kernel: Kernel::Rbf { gamma: Some(gamma) },
        ..SvmSettings::default()
    };
    let search = folds.grid_search(&grid, |&point, fold| {
        Pipeline {
            select: None,
            learner: pipeline::Learner::Svm(settings(point)),
        }
        .predict_fold(rows, fold)
    })?;
    let points = grid.iter().zip(&search.validations);
    let points = points.map(|((c, gamma), validation)| json!({ "c": c, "gamma": gamma, "accuracy": validation.mean_accuracy() }));
    Ok((settings(grid[search.best]), points.collect()))
}
