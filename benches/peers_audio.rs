//! Our side of `python benches/peers.py audio`.

mod worker;

use std::path::PathBuf;

use ndarray::{Array2, Axis, arr0, stack};
use ndarray_npy::read_npy;
use serde::Deserialize;
use timbrel_audio::{Reader, Silence, read, read_mono, read_tracks, resample};

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "kebab-case")]
enum Request {
    Read {
        path: PathBuf,
    },
    ReadBlocks {
        path: PathBuf,
    },
    ReadMono {
        path: PathBuf,
        rate_hz: u32,
    },
    ReadTracks {
        path: PathBuf,
    },
    Resample {
        samples: PathBuf,
        from_hz: u32,
        to_hz: u32,
    },
    Split {
        samples: PathBuf,
        top_db: f32,
    },
}

fn main() -> anyhow::Result<()> {
    match worker::request()? {
        Request::Read { path } => worker::serve(|| Ok(read(&path)?.samples)),
        Request::ReadBlocks { path } => worker::serve(|| {
            let (mut reader, mut len) = (Reader::open(&path)?, 0);
            while let Some(block) = reader.next_block()? {
                len += block.ncols() as u64;
            }
            Ok(arr0(len))
        }),
        Request::ReadMono { path, rate_hz } => {
            worker::serve(|| Ok(read_mono(&path, rate_hz)?.samples))
        }
        Request::ReadTracks { path } => worker::serve(|| {
            let tracks = read_tracks(&path)?;
            let views: Vec<_> = tracks.iter().map(|track| track.samples.view()).collect();
            Ok(stack(Axis(0), &views)?)
        }),
        Request::Resample {
            samples,
            from_hz,
            to_hz,
        } => {
            let samples: Array2<f32> = read_npy(samples)?;
            worker::serve(|| Ok(resample(samples.view(), from_hz, to_hz)?))
        }
        Request::Split { samples, top_db } => {
            let (samples, silence): (Array2<f32>, _) = (read_npy(samples)?, Silence::new(top_db)?);
            worker::serve(|| {
                let intervals = silence.split(samples.view()).into_iter();
                let ends: Vec<_> = intervals.map(|x| [x.start as u64, x.end as u64]).collect();
                Ok(Array2::from(ends))
            })
        }
    }
}
