//! Our side of `python benches/peers.py learners`.

mod tools;
#[path = "../worker/mod.rs"]
mod worker;

use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use common::pipeline::{Learner, Pipeline};
use ndarray::{Array1, Array2};
use ndarray_npy::read_npy;
use serde::Deserialize;
use timbrel_classify::{
    ExtraTreesSettings, Folds, Kernel, Metric, NeighboursSettings, Strategy, SvmSettings,
};
use timbrel_reduce::{Keep, NpyFile, PcaSettings, Source};

#[derive(Deserialize)]
struct Request {
    /// Holds `rows.npy`, and for a learner `labels.npy` and `test.npy`.
    folder: PathBuf,
    job: Job,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Job {
    Pca {
        components: Option<usize>,
        variance: Option<f64>,
        batch_rows: Option<usize>,
    },
    Svm {
        c: f64,
        gamma: Option<f64>,
        against_rest: bool,
    },
    Grid {
        candidates: Vec<(f64, f64)>,
        folds: usize,
    },
    Neighbours {
        k: usize,
        power: f32,
    },
    Trees {},
    Tool(tools::Tool),
    /// A command line, whose result is its standard output.
    Example(Vec<String>),
}

/// Linear without a gamma.
fn svm(c: f64, gamma: Option<f64>, against_rest: bool) -> Learner {
    let kernel = gamma.map_or(Kernel::Linear, |_| Kernel::Rbf { gamma });
    let strategy = if against_rest {
        Strategy::OneVersusRest
    } else {
        Strategy::OneVersusOne
    };
    Learner::Svm(SvmSettings {
        c,
        kernel,
        strategy,
        ..SvmSettings::default()
    })
}

fn main() -> anyhow::Result<()> {
    let Request { folder, job } = worker::request()?;
    let file = NpyFile::open(folder.join("rows.npy"))?;
    let rows = file.block(0..file.size().0, 0..file.size().1)?;
    let labels = || {
        anyhow::Ok(
            read_npy::<_, Array1<i64>>(folder.join("labels.npy"))?
                .mapv(|label| label as usize)
                .to_vec(),
        )
    };

    let learner = match job {
        Job::Pca {
            components,
            variance,
            batch_rows,
        } => {
            let keep = components
                .map(Keep::Components)
                .or(variance.map(Keep::Variance));
            let settings = PcaSettings::new(keep.unwrap_or(Keep::All));
            return worker::serve(|| match batch_rows {
                Some(batch_rows) => Ok(settings
                    .fit_incremental(&rows, batch_rows)?
                    .transform(&rows)?),
                None => Ok(settings.fit_transform(&rows)?.1),
            });
        }
        Job::Grid { candidates, folds } => {
            let (rows, labels) = (rows.to_f64(), labels()?);
            return worker::serve(|| {
                let search = Folds::stratified(&labels, folds, None)?.grid_search(
                    &candidates,
                    |&(c, gamma), fold| {
                        Pipeline {
                            select: None,
                            learner: svm(c, Some(gamma), false),
                        }
                        .predict_fold(rows.view(), fold)
                    },
                )?;
                Ok(Array1::from_iter(
                    search
                        .validations
                        .iter()
                        .map(|validation| validation.mean_accuracy()),
                ))
            });
        }
        Job::Tool(tool) => return tool.serve(&read_npy(folder.join("rows.npy"))?, &labels()?),
        Job::Example(command) => {
            return worker::serve(|| {
                let output = Command::new(&command[0])
                    .args(&command[1..])
                    .current_dir(&folder)
                    .output()?;
                ensure!(
                    output.status.success(),
                    "{}",
                    String::from_utf8_lossy(&output.stderr)
                );
                Ok(Array1::from(output.stdout))
            });
        }
        Job::Svm {
            c,
            gamma,
            against_rest,
        } => svm(c, gamma, against_rest),
        Job::Neighbours { k, power } => Learner::Neighbours(NeighboursSettings {
            k,
            metric: Metric::Minkowski(power),
        }),
        Job::Trees {} => Learner::Trees(ExtraTreesSettings::default()),
    };
    let pipeline = Pipeline {
        select: None,
        learner,
    };
    let (rows, labels, test): (_, _, Array2<f64>) =
        (rows.to_f64(), labels()?, read_npy(folder.join("test.npy"))?);
    worker::serve(|| {
        let predicted = pipeline.fit(rows.view(), &labels)?.predict(test.view())?;
        Ok(Array1::from_iter(
            predicted.into_iter().map(|class| class as i64),
        ))
    })
}
