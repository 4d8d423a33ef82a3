//! PCA of the thesis's vector, and dense nets on it: alone, or as the nodes of a hierarchy.

use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};
use common::network::{NetworkClassifier, NetworkSettings};
use common::reduced::Reducer;
use ndarray::{Array2, ArrayView1, Axis, array};
use tempfile::NamedTempFile;
use timbrel_classify::{Classifier, Hierarchy, Node, metrics};
use timbrel_models::Head;
use timbrel_reduce::{Keep, NpyFile, PcaSettings, Scaler, Source};

use crate::experiment::{Reduction, Task};
use crate::outcome::Answers;
use crate::problem::{Problem, Side, taxonomy};

/// Keras clips probabilities this far from 0 and 1 before it takes their logarithm.
const LEAST_PROBABILITY: f32 = 1e-7;

/// The reduced rows of each side.
#[derive(Debug)]
pub struct Reduced {
    train: Array2<f32>,
    validation: Option<Array2<f32>>,
    test: Array2<f32>,
}

/// The last reduction of a data set, which the next cell often shares.
#[derive(Debug, Default)]
pub struct Projections(Option<(Reduction, Vec<usize>, Reduced)>);

impl Projections {
    pub(super) fn of(
        &mut self,
        problem: &Problem,
        reduction: Reduction,
        scratch: &Path,
    ) -> Result<&Reduced> {
        let clips = &problem.train.clips;
        let last = self
            .0
            .take()
            .filter(|(own, own_clips, _)| *own == reduction && own_clips == clips);
        let reduced = last.map_or_else(
            || reduce(problem, reduction, scratch),
            |(.., reduced)| Ok(reduced),
        )?;
        Ok(&self.0.insert((reduction, clips.clone(), reduced)).2)
    }
}

/// A side's rows in one scratch file, from which PCA can read blocks of columns.
fn spill(problem: &Problem, side: &Side, scratch: &Path) -> Result<(NpyFile, NamedTempFile)> {
    let row = |&clip: &usize| problem.clips.rows(problem.cell.method, &[clip]);
    let write = || {
        let file = NamedTempFile::new_in(scratch)?;
        let (rows, columns) = (side.clips.len(), row(&side.clips[0])?.len());
        ndarray_npy::write_zeroed_npy::<f32, _>(file.as_file(), (rows, columns))?;
        let mut writer = BufWriter::new(file.reopen()?);
        writer.seek(SeekFrom::End(-((rows * columns * size_of::<f32>()) as i64)))?;
        for clip in &side.clips {
            writer.write_all(bytemuck::cast_slice(
                &row(clip)?.into_raw_vec_and_offset().0,
            ))?;
        }
        writer.flush()?;
        anyhow::Ok((NpyFile::open(file.path())?, file))
    };
    write().with_context(|| format!("cannot gather the features in {}", scratch.display()))
}

fn fit_reducer(
    rows: &dyn Source,
    reduction: Reduction,
    is_published: bool,
) -> Result<Option<Reducer>> {
    let (count, columns) = rows.size();
    let at_most = |components: usize| Keep::Components(components.min(count).min(columns));
    let pca = |keep| PcaSettings {
        standardise: !is_published,
        ..PcaSettings::new(keep)
    };
    Ok(Some(Reducer::Pca(match reduction {
        Reduction::None if is_published => return Ok(None),
        Reduction::None => return Ok(Some(Reducer::Scaler(Scaler::standard(rows)?))),
        Reduction::AllComponents => pca(Keep::All).fit(rows)?,
        Reduction::Variance(share) => pca(Keep::Variance(share)).fit(rows)?,
        Reduction::Components(kept) if is_published => {
            pca(at_most(kept)).fit_incremental(rows, 2 * kept)?
        }
        Reduction::Components(kept) => pca(at_most(kept)).fit(rows)?,
        Reduction::UnscaledComponents(kept) => PcaSettings::new(at_most(kept)).fit(rows)?,
    })))
}

fn reduce(problem: &Problem, reduction: Reduction, scratch: &Path) -> Result<Reduced> {
    let is_published = problem.clips.setup.paper;
    let (train, _file) = spill(problem, &problem.train, scratch)?;
    let reducer = fit_reducer(&train, reduction, is_published)?;
    let transform = |side: &Side| match &reducer {
        Some(reducer) if std::ptr::eq(side, &problem.train) => reducer.transform(&train),
        Some(reducer) => reducer.transform(&spill(problem, side, scratch)?.0),
        None => problem.clips.rows(problem.cell.method, &side.clips),
    };
    let train = transform(&problem.train)?;
    // Projections run into the thousands, which saturates a new network. One factor for all of
    // them keeps their proportions.
    let size = if is_published {
        1.0
    } else {
        train.std(0.0).max(f32::MIN_POSITIVE)
    };
    let has_validation = !problem.validation.clips.is_empty();
    Ok(Reduced {
        train: train / size,
        validation: has_validation
            .then(|| transform(&problem.validation))
            .transpose()?
            .map(|rows| rows / size),
        test: transform(&problem.test)? / size,
    })
}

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
    tree: &timbrel_classify::Taxonomy,
    names: &[String],
    labels: &[usize],
) -> Vec<(Vec<usize>, Vec<usize>)> {
    let timbrel_classify::Taxonomy::Choice(branches) = tree else {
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
