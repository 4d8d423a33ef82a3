//! Convolutional networks. Their images stay in the cache, as a whole set can take 100 GB.

use anyhow::Result;
use common::cli::progress_bar;
use common::network::NetworkClassifier;
use timbrel_classify::{Classifier, metrics};
use timbrel_models::Head;

use crate::outcome::Answers;
use crate::problem::{Problem, Side};

const BAR_STEPS: f64 = 1000.0;

pub fn answers(problem: &Problem, head: Head) -> Result<Answers> {
    let Problem {
        clips,
        train,
        validation,
        test,
        ..
    } = problem;
    let method = problem.cell.method;
    let settings = super::network(
        problem,
        clips.example(method, train.clips[0])?.dim().into(),
        head,
    );
    let predict = |network: &NetworkClassifier, side: &Side| -> Result<Vec<usize>> {
        let mut predicted = Vec::new();
        for batch in side.clips.chunks(settings.batch_rows) {
            predicted.extend(network.predict(clips.rows(method, batch)?.view())?);
        }
        Ok(predicted)
    };
    let read = |rows: &[usize]| {
        clips.rows(
            method,
            &Vec::from_iter(rows.iter().map(|&row| train.clips[row])),
        )
    };
    let validate = |network: &NetworkClassifier| {
        let score = || {
            Ok(metrics::accuracy(
                &validation.labels,
                &predict(network, validation)?,
            )?)
        };
        (!validation.clips.is_empty()).then(score).transpose()
    };
    let bar = progress_bar(BAR_STEPS as u64).with_message(problem.cell.name.clone());
    let network = settings.fit_lazily(&read, &train.labels, &validate, &|done| {
        bar.set_position((done * BAR_STEPS) as u64)
    })?;
    bar.finish_and_clear();
    Ok(Answers {
        predicted: predict(&network, test)?,
        model: super::describe(&settings),
        ..Answers::default()
    })
}
