//! MFCCs straight from the spectra.
//!
//! The floor of the decibels is known only when the last frame is, so the mel bands must wait in
//! memory. As rows they would be scattered on the way out and gathered on the way back, which
//! costs a fifth of the whole. They wait as columns instead, in the order that they are made, and
//! already in decibels: the logarithms fill the time that the stores spend waiting for memory.

use fearless_simd::prelude::*;
use ndarray::Array3;

use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::simd::{MAX_LANES, splat, vectorised};
use crate::steps::{Dct, bare_db, flat_mut};
use crate::{Feature, Floor, Source, Step};

/// The two steps that turn mel powers into MFCCs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cepstrum {
    floor: Floor,
    pub(crate) coefficients: usize,
}

/// One channel's decibels in one task: for each vector of frames, a vector for each band.
#[derive(Debug)]
pub(crate) struct Columns {
    values: Vec<f32>,
    /// The greatest power.
    peak: f32,
}

impl Columns {
    /// Room for each of `channels` in each task. It is all taken and given back by one thread,
    /// which lets an allocator use it again without asking the kernel.
    pub(crate) fn for_tasks(channels: usize, bands: usize, frames: usize) -> Vec<Vec<Self>> {
        let task = |first: usize| {
            let own = (frames - first).min(TASK_FRAMES);
            let channel = |_| Self {
                values: Vec::with_capacity(bands * own.next_multiple_of(MAX_LANES)),
                peak: 0.0,
            };
            (0..channels).map(channel).collect()
        };
        (0..frames).step_by(TASK_FRAMES).map(task).collect()
    }

    /// Adds the powers of a vector of frames. `frames_left` counts these and the later ones of the task.
    #[inline(always)]
    pub(crate) fn push<S: Simd>(&mut self, simd: S, column: &[S::f32s], frames_left: usize) {
        let lanes = S::f32s::LEN;
        let mut peaks = splat(simd, 0.0);
        for &band in column {
            peaks = peaks.max(band);
        }
        for lane in 0..lanes.min(frames_left) {
            self.peak = self.peak.max(peaks[lane]);
        }
        // In one loop with this, which might call the allocator, the peaks would leave their register.
        for &band in column {
            self.values
                .extend_from_slice(bare_db(simd, band).as_slice());
        }
    }
}

impl Cepstrum {
    /// The cepstrum that a feature starts with, if any, and the steps that are left.
    pub(crate) fn split(feature: &Feature) -> (Option<Self>, &[Step]) {
        match (&feature.source, &feature.steps[..]) {
            (
                Source::Mel(_),
                &[
                    Step::PowerToDb(floor),
                    Step::Dct(coefficients),
                    ref rest @ ..,
                ],
            ) => (
                Some(Self {
                    floor,
                    coefficients,
                }),
                rest,
            ),
            (_, steps) => (None, steps),
        }
    }

    /// Fills `output` from the columns of each channel in each task.
    pub(crate) fn finish(self, bands: usize, tasks: &[Vec<Columns>], output: &mut Array3<f32>) {
        let (channels, _, frames) = output.dim();
        let least = self.floor.least_powers(channels, |channel| {
            let peaks = tasks.iter().map(|task| task[channel].peak);
            peaks.fold(0.0, f32::max)
        });
        let dct = Dct::new(bands, self.coefficients);
        let outputs = pieces_of_rows(flat_mut(output), frames, 1);
        parallel::map(tasks.iter().zip(outputs), |(task, mut rows)| {
            let channels = task.iter().zip(rows.chunks_mut(self.coefficients));
            for ((columns, rows), &least) in channels.zip(&least) {
                vectorised!(simd => {
                    let floor = bare_db(simd, splat(simd, least));
                    dct.of_columns(simd, &columns.values, floor, rows, 0);
                });
            }
        });
    }
}
