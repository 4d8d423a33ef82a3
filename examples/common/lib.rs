//! What the examples share: the code that joins several crates, and the habits of a command.

pub mod cli;
pub mod clip_audio;
pub mod library;
pub mod network;
pub mod output;
pub mod pipeline;
pub mod reduced;
pub mod tagging;
pub mod training;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

// Only a benchmark calls these, but a development dependency cannot be optional.
#[cfg(feature = "peers")]
use {cqt_rs as _, criterion as _, mel_spec as _, spectrograms as _};
