//! Audio files to samples: decoding, resampling, silence removal and WAV output.
//!
//! Samples are `f32` at a full scale of 1, in arrays of shape (channels, samples). The content of
//! a file decides its format, and encoder delays are removed, so sample 0 is the recording's own.
//!
//! | to | use |
//! |---|---|
//! | list a library of music | [`find_files`] |
//! | read a whole file | [`read`], [`read_mono`], [`read_tracks`] |
//! | read a part, another track, or from memory | [`ReadOptions`] |
//! | read in constant memory | [`Reader`], [`MonoReader`] |
//! | change channels or rate | [`downmix`], [`resample`], [`Resampler`] |
//! | find or remove silence | [`Silence`] |
//! | loop and cut | [`looped`] |
//! | write | [`write_wav`] |
//!
//! ```
//! use ndarray::Array2;
//! use timbrel_audio::{WavFormat, read, read_mono, write_wav};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("tone.wav");
//! let tone = Array2::from_shape_fn((2, 44_100), |(_, n)| (n as f32 * 0.06).sin());
//! write_wav(&path, tone.view(), 44_100, WavFormat::Float32)?;
//!
//! assert_eq!(read(&path)?.samples, tone);
//! assert_eq!(read_mono(&path, 16_000)?.samples.dim(), (1, 16_000));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

mod audio;
mod bytes;
mod codec;
mod container;
mod damage;
mod decoding;
mod downmix;
mod error;
mod folder;
mod kaiser;
mod limits;
mod looping;
mod mono;
mod options;
mod planes;
mod reader;
mod resample;
mod rows;
mod silence;
mod source;
mod track;
mod write;

pub use audio::Audio;
pub use damage::Damage;
pub use downmix::{Downmixer, downmix};
pub use error::{Error, Fault, Result};
pub use folder::{find_files, is_litter};
pub use limits::{MAX_AMPLITUDE, MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ};
pub use looping::looped;
pub use mono::MonoReader;
pub use options::{EXTENSIONS, ReadOptions, read, read_mono, read_tracks};
pub use reader::Reader;
pub use resample::{Resampler, resample};
pub use silence::Silence;
pub use write::{WavFormat, write_wav};
