//! Our side of `peers.py features`.

mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use ndarray::{Array2, Array3, arr1};
use ndarray_npy::{WriteNpyError, WriteNpyExt, read_npy};
use serde::Deserialize;
use timbrel_features::{Extractor, Framing, Recipe, Step, Stft, estimate_tuning};

/// Each `input` is a `.npy` file.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Extract { input: PathBuf, recipe: Recipe },
    PlanAndExtract { input: PathBuf, recipe: Recipe },
    Stft { input: PathBuf, framing: Framing },
    InverseStft { input: PathBuf, framing: Framing },
    Tuning { input: PathBuf, rate_hz: u32 },
    Step { input: PathBuf, step: Step },
    Example { command: Vec<String>, out: PathBuf },
}

/// A result that the example has written.
struct Written<'a>(&'a PathBuf);

impl WriteNpyExt for Written<'_> {
    fn write_npy<W: Write>(&self, mut writer: W) -> Result<(), WriteNpyError> {
        Ok(writer.write_all(&std::fs::read(self.0)?)?)
    }
}

fn main() -> anyhow::Result<()> {
    let samples = read_npy::<PathBuf, Array2<f32>>;
    match worker::request()? {
        Request::Extract { input, recipe } => {
            let (signal, extractor) = (samples(input)?, Extractor::new(&recipe)?);
            worker::serve(|| Ok(extractor.extract(&signal)?))
        }
        Request::PlanAndExtract { input, recipe } => {
            let signal = samples(input)?;
            worker::serve(|| Ok(Extractor::new(&recipe)?.extract(&signal)?))
        }
        Request::Stft { input, framing } => {
            let (signal, stft) = (samples(input)?, Stft::new(&framing)?);
            worker::serve(|| Ok(stft.forward(&signal)?))
        }
        Request::InverseStft { input, framing } => {
            let (signal, stft) = (samples(input)?, Stft::new(&framing)?);
            let spectra = stft.forward(&signal)?;
            worker::serve(|| Ok(stft.inverse(spectra.view(), signal.ncols())?))
        }
        Request::Tuning { input, rate_hz } => {
            let signal = samples(input)?;
            worker::serve(|| Ok(arr1(&[estimate_tuning(&signal, rate_hz, 12)?])))
        }
        Request::Step { input, step } => {
            let values: Array3<f32> = read_npy(input)?;
            worker::serve(|| Ok(step.apply(values.view())?))
        }
        Request::Example { command, out } => worker::serve(|| {
            ensure!(
                Command::new(&command[0])
                    .args(&command[1..])
                    .status()?
                    .success(),
                "{command:?} failed"
            );
            Ok(Written(&out))
        }),
    }
}
