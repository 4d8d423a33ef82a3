//! Spectra of many frames at once.
//!
//! Every vector here holds the same quantity for consecutive frames, one frame in each lane. The
//! FFT, the filter banks and the statistics are then plain arithmetic with no shuffles, and a
//! vector of results is a piece of a row of the output. No lane affects another, so a frame's
//! numbers do not depend on which frames it is computed with.

mod bank;
mod butterflies;
mod complex;
mod lane_fft;
mod measure;
mod shape;
mod tile;
mod transform;
mod walk;

pub(crate) use bank::FilterBank;
pub(crate) use complex::Lanes;
pub(crate) use measure::{Measure, Sink, measure_frames};
pub(crate) use shape::{ENTROPY_BLOCKS, EPSILON, Scale};
pub(crate) use transform::{Spectra, Transform};
pub(crate) use walk::{Input, Walk};
