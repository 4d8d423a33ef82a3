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

mod error;
mod extractor;
mod feature;
mod framing;
mod mel;
mod parallel;
mod recipe;
mod segment;
mod signal;
mod simd;
mod spectrum;
mod steps;
mod stream;

pub use error::Error;
pub use extractor::Extractor;
pub use feature::{Feature, Source};
pub use framing::{Framing, Padding, Window};
pub use mel::{Mel, MelScale};
pub use recipe::Recipe;
pub use signal::{Channels, Signal};
pub use steps::{Floor, Step};
pub use stream::Stream;

type Result<T> = std::result::Result<T, Error>;
