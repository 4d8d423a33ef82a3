//! Our side of `python benches/peers.py audio`.

mod worker;

use std::path::PathBuf;

use ndarray::{Array2, Axis, arr0, stack};
use ndarray_npy::read_npy;
use serde::Deserialize;
use timbrel_audio::{
    ReadOptions, Reader, Silence, WavFormat, downmix, looped, read, read_mono, read_tracks,
    resample, write_wav,
};

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "kebab-case")]
enum Request {
    Read {
        path: PathBuf,
    },
    ReadPart {
        path: PathBuf,
        offset_seconds: f64,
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
    RemoveSilence {
        samples: PathBuf,
        top_db: f32,
    },
    Downmix {
        samples: PathBuf,
    },
    Loop {
        samples: PathBuf,
        len: usize,
    },
    Write {
        samples: PathBuf,
        path: PathBuf,
        rate_hz: u32,
    },
}

fn main() -> anyhow::Result<()> {
    let load = read_npy::<PathBuf, Array2<f32>>;
    match worker::request()? {
        Request::Read { path } => worker::serve(|| Ok(read(&path)?.samples)),
        Request::ReadPart {
            path,
            offset_seconds,
        } => {
            let second = ReadOptions::new()
                .offset_seconds(offset_seconds)
                .duration_seconds(1.0);
            worker::serve(|| Ok(second.read(&path)?.samples))
        }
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
            let samples = load(samples)?;
            worker::serve(|| Ok(resample(samples.view(), from_hz, to_hz)?))
        }
        Request::Split { samples, top_db } => {
            let (samples, silence) = (load(samples)?, Silence::new(top_db)?);
            worker::serve(|| {
                let intervals = silence.split(samples.view()).into_iter();
                let ends: Vec<_> = intervals.map(|x| [x.start as u64, x.end as u64]).collect();
                Ok(Array2::from(ends))
            })
        }
        Request::RemoveSilence { samples, top_db } => {
            let (samples, silence) = (load(samples)?, Silence::new(top_db)?);
            worker::serve(|| Ok(silence.remove(samples.view())))
        }
        Request::Downmix { samples } => {
            let samples = load(samples)?;
            worker::serve(|| Ok(downmix(samples.view())))
        }
        Request::Loop { samples, len } => {
            let samples = load(samples)?;
            worker::serve(|| Ok(looped(samples.view(), 0..len)))
        }
        Request::Write {
            samples,
            path,
            rate_hz,
        } => {
            let samples = load(samples)?;
            worker::serve(|| {
                write_wav(&path, samples.view(), rate_hz, WavFormat::Int16)?;
                Ok(arr0(0))
            })
        }
    }
}
