//! Arrays to pictures: spectrograms, timelines, confusion matrices and curves.
//!
//! Every plot draws a [`Picture`], which saves itself as a PNG file. The font is built in, so
//! pictures are the same on every machine.

mod canvas;
mod chart;
mod colours;
mod confusion;
mod error;
mod panel;
mod picture;
mod row_axis;
mod spectrogram;
mod surface;
mod timeline;

pub use chart::Chart;
pub use confusion::ConfusionMatrix;
pub use error::{Error, Result};
pub use picture::Picture;
pub use row_axis::RowAxis;
pub use spectrogram::Spectrogram;
pub use timeline::{Segment, Timeline};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
