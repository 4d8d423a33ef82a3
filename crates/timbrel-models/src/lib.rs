//! Neural networks for audio, their trainer, and a pretrained instrument tagger.

mod architecture;
mod batch;
mod container;
mod cpu;
mod error;
mod host;
mod loss;
mod model;
mod network;
mod parameter;
mod portable;
mod scaling;
mod tagger;
#[cfg(test)]
mod tests;
mod train;
mod unit;

pub use architecture::{Architecture, Conv, Head, Layer, Scaling};
pub use batch::Batch;
pub use candle_core::Device;
pub use error::{CallerError, Error, Result};
pub use loss::Loss;
pub use model::{Clip, Model, average_scores};
pub use network::Network;
pub use tagger::{Listener, Segment, Tagger, Tags, Window};
pub use train::{Check, Optimizer, Progress, Schedule, Settings, Trainer};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
