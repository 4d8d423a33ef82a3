//! Our side of `peers.py datasets`: the thesis's preparation of MUSDB18, from stem files to clips.

mod worker;

use std::path::PathBuf;

use serde::Deserialize;
use timbrel_datasets::Corpus;
use timbrel_datasets::corpus::Errata;
use timbrel_datasets::dataset::{self, Settings};

#[derive(Deserialize)]
struct Request {
    root: PathBuf,
    /// Each run writes to a new numbered folder in this one.
    out: PathBuf,
    seconds: f64,
}

fn main() -> anyhow::Result<()> {
    let request: Request = worker::request()?;
    let mut runs = 0;
    worker::serve(|| {
        let (corpus, _) = Corpus::musdb18(&request.root, Errata::Thesis)?;
        let mut settings = Settings::paper(&corpus);
        settings.seconds = Some(request.seconds);
        let (written, _) = dataset::write(
            &corpus,
            &settings,
            request.out.join(runs.to_string()),
            |_| {},
        )?;
        runs += 1;
        Ok(ndarray::arr0(written.clips as u64))
    })
}
