//! Dense nets on reduced rows: alone, or as the nodes of a hierarchy.

use anyhow::Result;
use common::network::{NetworkClassifier, NetworkSettings};
use ndarray::{ArrayView1, Axis, array};
use timbrel_classify::{Classifier, Hierarchy, Node, Taxonomy, metrics};
use timbrel_models::Head;

use super::reduction::Reduced;
use crate::experiment::Task;
use crate::outcome::Answers;
use crate::problem::{Problem, taxonomy};

/// Keras clips probabilities this far from 0 and 1 before it takes their logarithm.
const LEAST_PROBABILITY: f32 = 1e-7;

pub fn answers(problem: &Problem, task: Task, rows: &Reduced) -> Result<Answers> {
    let head = match task {
        Task::Hierarchy(tree, root_head, head) => {
            return hierarchy(problem, rows, tree, [root_head, head]);
        }
        Task::Flat(head) => head,
        Task::FirstInstrument => Head::Sigmoid,
        Task::Root(..) => Head::Softmax,
    };
    let settings = super::network(problem, [1, rows.train.ncols(), 1], head);
    let validation = rows
        .validation
        .as_ref()
        .map(|rows| (rows.view(), &problem.validation.labels[..]));
    let network = settings.fit_validated(rows.train.view(), &problem.train.labels, validation)?;
    let mut answers = Answers {
        model: super::describe(&settings),
        ..Answers::default()
    };
    answers.predicted = network.predict(rows.test.view())?;
    if let (Task::FirstInstrument, Some(codes)) = (task, &problem.codes) {
        let scores = network.scores(rows.test.view())?;
        let judged = scores.outer_iter().zip(&problem.test.labels);
        (answers.first_instrument, answers.losses) = judged
            .map(|(scores, &class)| as_tensorflow(scores, codes.row(class)))
            .unzip();
    }
    Ok(answers)
}

/// 1 if the highest output is the clip's first instrument, and the clip's binary cross-entropy.
fn as_tensorflow(scores: ArrayView1<f32>, code: ArrayView1<bool>) -> (f64, f64) {
    let highest = (0..scores.len()).fold(0, |best, next| {
        if scores[next] > scores[best] {
            next
        } else {
            best
        }
    });
    let is_right = code.iter().position(|&plays| plays) == Some(highest);
    let cost = |(&score, &plays): (&f32, &bool)| {
        -f64::from(if plays { score } else { 1.0 - score }.max(LEAST_PROBABILITY)).ln()
    };
    let loss = scores.iter().zip(code).map(cost).sum::<f64>() / scores.len() as f64;
    (f64::from(is_right), loss)
}

/// Each node's own task on some labelled rows. A node that none of them belongs below has none.
fn node_tasks(
    tree: &Taxonomy,
    names: &[String],
    labels: &[usize],
) -> Vec<(Vec<usize>, Vec<usize>)> {
    let Taxonomy::Choice(branches) = tree else {
        return Vec::new();
    };
    let branch_of = tree.root_labels(names);
    let own = labels
        .iter()
        .enumerate()
        .filter_map(|(row, &class)| Some((row, branch_of[class]?)))
        .unzip();
    let below = branches
        .iter()
        .flat_map(|branch| node_tasks(branch, names, labels));
    [own].into_iter().chain(below).collect()
}

fn hierarchy(problem: &Problem, rows: &Reduced, tree: &str, heads: [Head; 2]) -> Result<Answers> {
    let (tree, input) = (taxonomy(tree)?, [1, rows.train.ncols(), 1]);
    let settings = |node: &Node| {
        let head = heads[node.index.min(1)];
        let mut settings = NetworkSettings {
            codes: None,
            ..super::network(problem, input, head)
        };
        if head == Head::Sigmoid && node.branches == 2 {
            settings.codes = Some(array![[false], [true]]);
        }
        settings
    };
    let validation_tasks = node_tasks(&tree, &problem.names, &problem.validation.labels);
    let mut models = Vec::new();
    let hierarchy = Hierarchy::fit(&tree, &problem.names, &problem.train.labels, |node| {
        let (chosen, labels) = &validation_tasks[node.index];
        let validation = rows
            .validation
            .as_ref()
            .filter(|_| !chosen.is_empty())
            .map(|rows| rows.select(Axis(0), chosen));
        let validation = validation.as_ref().map(|rows| (rows.view(), &labels[..]));
        let settings = settings(node);
        models.push(super::describe(&settings));
        settings.fit_validated(
            rows.train.select(Axis(0), &node.rows).view(),
            &node.labels,
            validation,
        )
    })?;
    let judge = |(network, (chosen, labels)): (&NetworkClassifier, (Vec<usize>, Vec<usize>))| {
        let accuracy = || {
            metrics::accuracy(
                &labels,
                &network.predict(rows.test.select(Axis(0), &chosen).view())?,
            )
        };
        (!chosen.is_empty()).then(accuracy).transpose()
    };
    let tasks = node_tasks(&tree, &problem.names, &problem.test.labels);
    Ok(Answers {
        predicted: hierarchy.predict(rows.test.view())?,
        node_accuracies: hierarchy
            .models()
            .iter()
            .zip(tasks)
            .map(judge)
            .collect::<Result<_, _>>()?,
        model: serde_json::json!({ "tree": tree, "nodes": models }),
        ..Answers::default()
    })
}
