//! Our side of `python benches/peers.py models`.

mod worker;

use std::path::PathBuf;

use ndarray::{Array2, Array4, arr0};
use ndarray_npy::read_npy;
use serde::Deserialize;
use timbrel_models::{Architecture, Batch, Head, Model, Network, Settings, Trainer};

#[derive(Deserialize)]
struct Request {
    /// Holds `inputs.npy` and `targets.npy`. It gets `model.safetensors` for the peer, and `pid`.
    folder: PathBuf,
    name: Name,
    /// Without one, the job is inference.
    learning_rate: Option<f32>,
    threads: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    Cnn,
    Dense,
    Tagger,
    Lenet,
    Shallow,
}

fn main() -> anyhow::Result<()> {
    let Request {
        folder,
        name,
        learning_rate,
        threads,
    } = worker::request()?;
    // As in `Trainer::run`, the calling thread is one of the pool's.
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .use_current_thread()
        .build_global()?;
    let inputs: Array4<f32> = read_npy(folder.join("inputs.npy"))?;
    let targets: Array2<f32> = read_npy(folder.join("targets.npy"))?;
    let ((_, channels, rows, frames), classes) = (inputs.dim(), targets.ncols());
    let architecture = match name {
        Name::Cnn => Architecture::thesis_cnn([channels, rows, frames], classes, Head::Sigmoid),
        Name::Dense => Architecture::medleydb_dense(rows, classes, Head::Sigmoid),
        Name::Tagger => Architecture::tagger([channels, rows, frames], classes),
        Name::Lenet => Architecture::lenet([channels, rows, frames], classes),
        Name::Shallow => Architecture::shallow(rows, 100, classes),
    };
    let network = Network::new(architecture, 0)?;
    let names = (0..classes).map(|class| class.to_string());
    Model::new(network.clone(), names, "")?.save(folder.join("model.safetensors"))?;
    std::fs::write(folder.join("pid"), std::process::id().to_string())?;

    let Some(learning_rate) = learning_rate else {
        return worker::serve(|| Ok(network.predict(inputs.view())?));
    };
    let mut settings = Settings::new(u64::MAX);
    settings.learning_rate = learning_rate;
    let mut trainer = Trainer::new(network, settings)?;
    let batches = [Batch::new(inputs, targets)];
    // The loss that is compared is the second, so that it depends on an update.
    trainer.step(&batches)?;
    worker::serve(|| Ok(arr0(trainer.step(&batches)?)))
}
