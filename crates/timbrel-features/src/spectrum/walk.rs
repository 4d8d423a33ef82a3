//! Power spectra, a vector of frames at a time, whether we compute them or the caller did.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::{Lanes, Spectra, Transform};
use crate::segment::Segment;
use crate::simd::{apart, load_some, splat};

/// Where one channel's spectra come from.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Samples(&'a Transform, Segment<'a>),
    /// (bins, frames), in standard layout.
    Power(ArrayView2<'a, f32>),
}

impl Input<'_> {
    pub(crate) fn bins(&self) -> usize {
        match self {
            Self::Samples(transform, _) => transform.bins(),
            Self::Power(power) => power.nrows(),
        }
    }
}

/// Walks along channels that have the same frames, one after another.
pub(crate) struct Walk<'a, S: Simd> {
    simd: S,
    spectra: Option<Spectra<'a, S>>,
    /// What is left of the caller's spectrogram from the next frame on, and the length of its rows.
    given: (&'a [f32], usize),
    pub(crate) power: Vec<S::f32s>,
    /// Valid only after [`take_roots`](Self::take_roots).
    pub(crate) magnitude: Vec<S::f32s>,
}

impl<'a, S: Simd> Walk<'a, S> {
    pub(crate) fn new(simd: S, input: Input<'a>) -> Self {
        apart!(
            simd,
            Self {
                simd,
                spectra: match input {
                    Input::Samples(transform, _) => Some(Spectra::new(simd, transform)),
                    Input::Power(_) => None,
                },
                given: (&[], 0),
                power: vec![splat(simd, 0.0); input.bins()],
                magnitude: Vec::new(),
            }
        )
    }

    pub(crate) fn seek(&mut self, input: Input<'a>, first_frame: i64, frames: usize) {
        match (input, &mut self.spectra) {
            (Input::Samples(_, signal), Some(spectra)) => spectra.seek(signal, first_frame, frames),
            (Input::Power(power), None) => {
                let values = power.to_slice().expect("the layout is standard");
                self.given = (&values[first_frame as usize..], power.ncols());
            }
            _ => unreachable!("all channels come from one place"),
        }
    }

    /// Moves on by a vector of frames. With `keep_phase`, [`complex`](Self::complex) is valid.
    pub(crate) fn advance(&mut self, keep_phase: bool) {
        let simd = self.simd;
        apart!(
            simd,
            match &mut self.spectra {
                Some(spectra) if keep_phase => {
                    for (power, bin) in self.power.iter_mut().zip(spectra.next_complex()) {
                        *power = bin.power();
                    }
                }
                Some(spectra) => spectra.next_power(&mut self.power),
                None => {
                    let (values, row_length) = self.given;
                    for (bin, power) in self.power.iter_mut().enumerate() {
                        *power = load_some(simd, &values[bin * row_length..]);
                    }
                    self.given.0 = values.get(S::f32s::LEN..).unwrap_or_default();
                }
            }
        );
    }

    /// The bits of the greatest magnitude among the samples that have been in a tile.
    pub(super) fn largest(&self) -> u32 {
        self.spectra.as_ref().map_or(0, |spectra| spectra.largest)
    }

    pub(crate) fn complex(&self) -> &[Lanes<S>] {
        self.spectra.as_ref().map_or(&[], Spectra::complex)
    }

    #[inline(always)]
    pub(crate) fn take_roots(&mut self) {
        self.magnitude
            .resize(self.power.len(), splat(self.simd, 0.0));
        for (magnitude, power) in self.magnitude.iter_mut().zip(&self.power) {
            *magnitude = power.sqrt();
        }
    }
}
