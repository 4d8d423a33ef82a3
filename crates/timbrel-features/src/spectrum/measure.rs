//! Everything that is measured on power spectra, from one shared transform.

use fearless_simd::prelude::*;
use ndarray::ArrayViewMut2;

use super::FilterBank;
use super::transform::{Spectra, Transform};
use crate::segment::Segment;
use crate::simd::{apart, splat, store_some, vectorised};

/// A planned measurement of one channel's power spectrum.
#[derive(Clone, Debug)]
pub(crate) enum Measure {
    Power,
    Bank(FilterBank),
}

impl Measure {
    pub(crate) fn rows(&self, bins: usize) -> usize {
        match self {
            Self::Power => bins,
            Self::Bank(bank) => bank.len(),
        }
    }
}

/// The rows of an output, which vectors of frames are written to.
pub(crate) struct Rows<'a>(Vec<&'a mut [f32]>);

impl<'a> Rows<'a> {
    pub(crate) fn new(output: ArrayViewMut2<'a, f32>) -> Self {
        let rows = output.into_outer_iter_mut();
        Self(
            rows.map(|row| row.into_slice().expect("frames are adjacent"))
                .collect(),
        )
    }

    fn frames(&self) -> usize {
        self.0[0].len()
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, frame: usize, column: &[S::f32s]) {
        for (row, &vector) in self.0.iter_mut().zip(column) {
            store_some::<S>(vector, &mut row[frame..]);
        }
    }
}

/// Fills the rows of each measure, for the frames from `first_frame` on.
pub(crate) fn measure_frames(
    transform: &Transform,
    signal: Segment<'_>,
    first_frame: i64,
    outputs: &mut [(&Measure, Rows<'_>)],
) {
    vectorised!(simd => kernel(simd, transform, signal, first_frame, outputs));
}

#[inline(always)]
fn kernel<S: Simd>(
    simd: S,
    transform: &Transform,
    signal: Segment<'_>,
    first_frame: i64,
    outputs: &mut [(&Measure, Rows<'_>)],
) {
    let frames = outputs[0].1.frames();
    let mut spectra = Spectra::new(simd, transform);
    spectra.seek(signal, first_frame, frames);
    let mut power = vec![splat(simd, 0.0); transform.bins()];
    let mut column = Vec::new();
    for frame in (0..frames).step_by(S::f32s::LEN) {
        spectra.next_power(&mut power);
        for (measure, rows) in outputs.iter_mut() {
            match measure {
                Measure::Power => rows.store::<S>(frame, &power),
                Measure::Bank(bank) => {
                    column.resize(bank.len(), splat(simd, 0.0));
                    apart!(simd, bank.apply(simd, &power, &mut column));
                    rows.store::<S>(frame, &column);
                }
            }
        }
    }
}
