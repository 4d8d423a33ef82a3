//! Our side of `peers.py features`.

mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use ndarray::{Array2, Array3, Axis, arr1, concatenate};
use ndarray_npy::{WriteNpyError, WriteNpyExt, read_npy};
use serde::Deserialize;
use timbrel_features::{
    ConstantQ, Cqt, Extractor, FeatureName, Framing, Recipe, Step, Stft, estimate_tuning,
};

/// What a sound card hands over at a time.
const BLOCK_SAMPLES: usize = 4096;

/// Each `input` is a `.npy` file.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Extract {
        input: PathBuf,
        recipe: Recipe,
    },
    PlanAndExtract {
        input: PathBuf,
        recipe: Recipe,
    },
    Named {
        input: PathBuf,
        name: String,
        rate_hz: u32,
    },
    FromPower {
        input: PathBuf,
        recipe: Recipe,
    },
    Stream {
        input: PathBuf,
        recipe: Recipe,
    },
    ComplexCqt {
        input: PathBuf,
        rate_hz: u32,
    },
    Stft {
        input: PathBuf,
        framing: Framing,
    },
    InverseStft {
        input: PathBuf,
        framing: Framing,
    },
    Tuning {
        input: PathBuf,
        rate_hz: u32,
    },
    Step {
        input: PathBuf,
        step: Step,
    },
    Example {
        command: Vec<String>,
        out: PathBuf,
    },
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
        Request::Named {
            input,
            name,
            rate_hz,
        } => {
            let recipe = name.parse::<FeatureName>()?.recipe(rate_hz);
            let (signal, extractor) = (samples(input)?, Extractor::new(&recipe)?);
            worker::serve(|| Ok(extractor.extract(&signal)?))
        }
        Request::FromPower { input, recipe } => {
            let (power, extractor): (Array3<f32>, _) = (read_npy(input)?, Extractor::new(&recipe)?);
            worker::serve(|| Ok(extractor.extract_from_power(power.view())?))
        }
        Request::Stream { input, recipe } => {
            let (signal, extractor) = (samples(input)?, Extractor::new(&recipe)?);
            worker::serve(|| {
                let mut stream = extractor.stream()?;
                let blocks = signal.axis_chunks_iter(Axis(1), BLOCK_SAMPLES);
                let mut parts: Vec<_> = blocks
                    .map(|block| stream.push(block))
                    .collect::<Result<_, _>>()?;
                parts.push(stream.finish()?);
                let views: Vec<_> = parts.iter().map(|part| part.view()).collect();
                Ok(concatenate(Axis(2), &views)?)
            })
        }
        Request::ComplexCqt { input, rate_hz } => {
            let signal = samples(input)?;
            let transform = ConstantQ::new(&Cqt::for_rate(rate_hz), rate_hz, 512)?;
            worker::serve(|| Ok(transform.forward(&signal)?))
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
