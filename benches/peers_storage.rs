//! Our side of `python benches/peers.py storage`.

mod worker;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ndarray::{Array1, Array2, ArrayD, Axis};
use ndarray_npy::{WriteNpyError, WriteNpyExt, read_npy};
use serde::Deserialize;
use timbrel_classify::{Classifier, ExtraTreesSettings, NeighboursSettings, SvmSettings};
use timbrel_models::{Architecture, Head, Model, Network};
use timbrel_reduce::{Keep, Pca, PcaSettings, Scaler, Stored};

/// The rows on which the two sides' loaded models are compared.
const CHECKED_ROWS: usize = 300;

#[derive(Deserialize)]
struct Request {
    /// Holds `rows.npy`, and for a learner `labels.npy`. It gets the file `ours`.
    folder: PathBuf,
    kind: Kind,
    is_saving: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Svm,
    Neighbours,
    Trees,
    Scaler,
    Pca { components: usize },
    Tagger,
    Dense { units: usize },
}

/// A result that is computed only when it is written, which is outside the timing.
struct Later<F>(F);

impl<F: Fn() -> Result<Array2<f32>>> WriteNpyExt for Later<F> {
    fn write_npy<W: Write>(&self, writer: W) -> Result<(), WriteNpyError> {
        let result = self.0().map_err(std::io::Error::other)?;
        result.write_npy(writer)
    }
}

impl Request {
    /// Times one of `save` and `load`. The result is what the loaded model answers.
    fn serve<M, E: std::error::Error + Send + Sync + 'static>(
        &self,
        model: M,
        save: fn(&M, PathBuf) -> Result<(), E>,
        load: fn(PathBuf) -> Result<M, E>,
        answer: impl Fn(M) -> Result<Array2<f32>>,
    ) -> Result<()> {
        let path = || self.folder.join("ours");
        save(&model, path())?;
        worker::serve(|| {
            if self.is_saving {
                save(&model, path())?;
            } else {
                load(path())?;
            }
            Ok(Later(|| answer(load(path())?)))
        })
    }

    fn serve_learner<M: timbrel_classify::Stored + Classifier>(
        &self,
        rows: &Array2<f32>,
        fit: impl Fn(&[usize]) -> timbrel_classify::Result<M>,
    ) -> Result<()> {
        let labels: Array1<i64> = read_npy(self.folder.join("labels.npy"))?;
        let model = fit(&labels.mapv(|label| label as usize).to_vec())?;
        self.serve(model, M::save, M::load, |model| {
            let classes = model.predict(checked(rows).view())?;
            Ok(Array1::from(classes)
                .mapv(|class| class as f32)
                .insert_axis(Axis(1)))
        })
    }

    fn serve_network(&self, architecture: Architecture, inputs: &ArrayD<f32>) -> Result<()> {
        let names = (0..architecture.outputs).map(|class| class.to_string());
        let model = Model::new(Network::new(architecture, 0)?, names, "")?;
        self.serve(model, Model::save, Model::load, |model| {
            Ok(model.network().predict(inputs.view())?)
        })
    }
}

fn checked(rows: &Array2<f32>) -> Array2<f32> {
    let count = rows.nrows().min(CHECKED_ROWS);
    rows.slice_axis(Axis(0), (..count).into()).to_owned()
}

fn main() -> Result<()> {
    let request: Request = worker::request()?;
    let inputs: ArrayD<f32> = read_npy(request.folder.join("rows.npy"))?;
    let rows: Array2<f32> = inputs
        .flatten()
        .into_shape_with_order((inputs.shape()[0], inputs.len() / inputs.shape()[0]))?
        .into_owned();
    let view = rows.view();
    match request.kind {
        Kind::Svm => {
            request.serve_learner(&rows, |labels| SvmSettings::default().fit(view, labels))
        }
        Kind::Neighbours => request.serve_learner(&rows, |labels| {
            NeighboursSettings::default().fit(view, labels)
        }),
        Kind::Trees => request.serve_learner(&rows, |labels| {
            ExtraTreesSettings::default().fit(view, labels)
        }),
        Kind::Scaler => request.serve(
            Scaler::standard(&rows)?,
            Scaler::save,
            Scaler::load,
            |scaler| Ok(scaler.transform(&checked(&rows))?),
        ),
        Kind::Pca { components } => {
            let pca = PcaSettings::new(Keep::Components(components)).fit(&rows)?;
            request.serve(pca, Pca::save, Pca::load, |pca| {
                Ok(pca.transform(&checked(&rows))?)
            })
        }
        Kind::Tagger => request.serve_network(Architecture::tagger([1, 96, 128], 10), &inputs),
        Kind::Dense { units } => {
            let architecture =
                Architecture::dense(rows.ncols(), &[units, units], 10, Head::Sigmoid);
            request.serve_network(architecture, &inputs)
        }
    }
}
