//! Trains a cell's model, and answers its test clips.

mod dense;
mod images;
mod reduction;
mod summaries;

use std::path::Path;

use anyhow::Result;
use common::network::NetworkSettings;
use serde_json::{Value, json};
use timbrel_models::Head;

pub use self::reduction::Projections;
pub use self::summaries::grid_fits;
use crate::experiment::Method;
use crate::outcome::Answers;
use crate::problem::Problem;

/// `scratch` is a folder for files as large as the features.
pub fn answers(
    problem: &Problem,
    projections: &mut Projections,
    scratch: &Path,
) -> Result<Answers> {
    match problem.cell.method {
        Method::Dense(reduction, task) => {
            dense::answers(problem, task, projections.of(problem, reduction, scratch)?)
        }
        Method::Cnn(_, head) | Method::Fused(_, head) => images::answers(problem, head),
        Method::LeNet(_) => images::answers(problem, Head::Softmax),
        Method::Summaries(_, select, learner) => summaries::answers(problem, select, learner),
    }
}

/// The network for all of a problem's classes. A sigmoid head has an output for each instrument.
fn network(problem: &Problem, input: [usize; 3], head: Head) -> NetworkSettings {
    let rows = problem.train.clips.len();
    NetworkSettings {
        codes: problem.codes.clone().filter(|_| head == Head::Sigmoid),
        ..problem
            .clips
            .setup
            .network(problem.cell, input, head, rows, problem.seed())
    }
}

fn describe(settings: &NetworkSettings) -> Value {
    let NetworkSettings {
        architecture,
        training,
        ..
    } = settings;
    json!({
        "input": architecture.input,
        "layers": architecture.layers,
        "head": architecture.head,
        "epochs": settings.epochs,
        "batch": settings.batch_rows * training.accumulate,
        "optimizer": training.optimizer,
        "learning_rate": training.learning_rate,
        "schedule": training.schedule,
        "loss": training.loss,
    })
}
