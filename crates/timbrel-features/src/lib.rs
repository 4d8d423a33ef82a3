//! Fast audio features with librosa's numbers: STFT, mel, MFCC, CQT, chroma and more.
//!
//! A [`Recipe`] says what to compute. An [`Extractor`] is that recipe checked and planned: build it
//! once, then give it whole signals, or blocks through a [`Stream`].
//!
//! ```
//! use timbrel_features::{Extractor, Feature, Mel, Recipe};
//!
//! let recipe = Recipe::new(44_100, [Feature::log_mel(Mel::for_rate(44_100))]);
//! let extractor = Extractor::new(&recipe)?;
//!
//! let tone: Vec<f32> = (0..44_100).map(|n| (n as f32 * 0.0627).sin()).collect();
//! let log_mel = extractor.extract(&tone)?;
//! assert_eq!(log_mel.dim(), (1, 256, 87)); // channels, rows, frames
//! # Ok::<(), timbrel_features::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | choose features | [`FeatureName`], [`Feature`], or a [`Source`] and its [`Step`]s |
//! | get the papers' inputs | [`Thesis`], [`Recipe::irmas`] |
//! | start from an array that you have | [`Extractor::extract_from_power`], [`Step::apply`] |
//! | keep the phase, or invert | [`Stft`], [`ConstantQ`] |
//! | stream a long file with librosa's floor or tuning | [`Extractor::settle`] |
//! | find the tuning | [`estimate_tuning`] |
//!
//! The cargo feature `rayon`, which is on by default, divides long signals among the threads of the
//! current pool. The numbers do not depend on how many there are. The feature `cache` adds the
//! module `cache`, which keeps features on disk.

mod bark;
#[cfg(feature = "cache")]
pub mod cache;
mod cepstrum;
mod chroma;
mod complex_transforms;
mod cqt;
mod error;
mod extractor;
mod feature;
mod framing;
mod inverse;
mod lpc;
mod mel;
mod name;
mod papers;
mod parallel;
mod pass;
mod recipe;
mod segment;
mod signal;
mod simd;
#[cfg(test)]
mod simd_tests;
mod source;
mod spectrum;
mod steps;
mod stream;
mod survey;
mod temporal;
mod tuning;
mod values;

pub use bark::BARK_EDGES_HZ;
pub use complex_transforms::{ConstantQ, Stft};
pub use cqt::{Cqt, Part};
pub use error::{Error, Result};
pub use extractor::Extractor;
pub use feature::Feature;
pub use framing::{Framing, Padding, Window};
pub use mel::{Mel, MelScale};
pub use name::FeatureName;
pub use num_complex::Complex32;
pub use papers::{Summary, Thesis};
pub use recipe::{Layout, Recipe};
pub use signal::{Channels, Signal};
pub use source::{ShortTerm, Source};
pub use steps::{Floor, Norm, Step};
pub use stream::Stream;
pub use survey::Survey;
pub use tuning::{Tuning, estimate_tuning};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
