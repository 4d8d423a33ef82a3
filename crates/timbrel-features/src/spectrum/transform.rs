//! The spectra of a run of frames, a vector of frames at a time.

use std::fmt;
use std::sync::Arc;

use fearless_simd::prelude::*;
use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use super::complex::Lanes;
use super::lane_fft::LaneFft;
use super::tile::{TILE_FRAMES, TileShape};
use crate::Framing;
use crate::segment::Segment;
use crate::simd::{MAX_LANES, apart, load_some, splat, transpose};

/// A planned short-time Fourier transform.
#[derive(Clone)]
pub(crate) struct Transform {
    framing: Framing,
    method: Method,
}

#[derive(Clone)]
enum Method {
    Lanes(LaneFft, TileShape),
    /// For the sizes that [`LaneFft`] lacks.
    FrameByFrame(Arc<dyn RealToComplex<f32>>, Vec<f32>),
}

impl fmt::Debug for Transform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Transform")
            .field(&self.framing)
            .finish()
    }
}

impl Transform {
    pub(crate) fn new(framing: &Framing) -> Self {
        let taper = framing.taper();
        let method = if LaneFft::supports(framing.fft_samples) {
            let shape = TileShape::new(framing);
            Method::Lanes(LaneFft::new(&taper, &shape), shape)
        } else {
            Method::FrameByFrame(RealFftPlanner::new().plan_fft_forward(taper.len()), taper)
        };
        Self {
            framing: *framing,
            method,
        }
    }

    pub(crate) fn framing(&self) -> &Framing {
        &self.framing
    }

    /// Whether the tiles of a run of frames hold every sample of its hops.
    pub(crate) fn tiles_every_sample(&self) -> bool {
        matches!(self.method, Method::Lanes(..))
            && 2 * self.framing.hop_samples <= self.framing.fft_samples
    }

    pub(crate) fn bins(&self) -> usize {
        self.framing.bins()
    }
}

/// Walks along one channel, and owns the memory that the transform needs.
pub(crate) struct Spectra<'a, S: Simd> {
    simd: S,
    transform: &'a Transform,
    signal: Segment<'a>,
    next_frame: i64,
    end_frame: i64,
    /// A tile, or else one frame.
    samples: Vec<f32>,
    tile_column: usize,
    /// The bits of the greatest magnitude in any tile so far.
    pub(super) largest: u32,
    spare: Vec<f32>,
    /// The spectra of single frames, then realfft's scratch.
    separate: Vec<Complex32>,
    points: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Spectra<'a, S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, transform: &'a Transform) -> Self {
        let (samples, separate) = match &transform.method {
            Method::Lanes(_, shape) => (shape.len() + MAX_LANES, 0),
            Method::FrameByFrame(fft, _) => (
                fft.len(),
                S::f32s::LEN * transform.bins() + fft.get_scratch_len(),
            ),
        };
        Self {
            simd,
            transform,
            signal: Segment::new(&[], 0),
            next_frame: 0,
            end_frame: 0,
            samples: vec![0.0; samples],
            tile_column: TILE_FRAMES,
            largest: 0,
            spare: Vec::new(),
            separate: vec![Complex32::ZERO; separate],
            points: vec![Lanes::zero(simd); transform.bins()],
        }
    }

    /// Starts a run of `frames` frames.
    pub(crate) fn seek(&mut self, signal: Segment<'a>, first_frame: i64, frames: usize) {
        self.signal = signal;
        self.next_frame = first_frame;
        self.end_frame = first_frame + frames as i64;
        self.tile_column = TILE_FRAMES;
    }

    /// The spectra of the next vector of frames. Lanes past the run's end hold no meaning.
    pub(crate) fn next_complex(&mut self) -> &[Lanes<S>] {
        self.advance();
        if let Method::Lanes(fft, _) = &self.transform.method {
            apart!(self.simd, fft.untangle(&mut self.points));
        }
        &self.points
    }

    /// What [`next_complex`](Self::next_complex) last gave.
    pub(crate) fn complex(&self) -> &[Lanes<S>] {
        &self.points
    }

    /// The power spectra of the next vector of frames.
    pub(crate) fn next_power(&mut self, power: &mut [S::f32s]) {
        self.advance();
        apart!(self.simd, {
            if let Method::Lanes(fft, _) = &self.transform.method {
                return fft.untangle_power(&mut self.points, power);
            }
            for (power, bin) in power.iter_mut().zip(&self.points) {
                *power = bin.power();
            }
        });
    }

    fn advance(&mut self) {
        let (simd, lanes) = (self.simd, S::f32s::LEN);
        let (signal, first_frame) = (self.signal, self.next_frame);
        let frames_left = (self.end_frame - first_frame) as usize;
        self.next_frame += lanes as i64;
        match &self.transform.method {
            Method::Lanes(fft, shape) => {
                // A vector that straddles two cache lines costs two accesses.
                let misalignment = self.samples.as_ptr().addr() / size_of::<f32>() % MAX_LANES;
                let tile = &mut self.samples[MAX_LANES - misalignment..];
                if self.tile_column == TILE_FRAMES {
                    let frames = frames_left.min(TILE_FRAMES);
                    let largest = apart!(simd, shape.fill(simd, signal, first_frame, frames, tile));
                    self.largest = self.largest.max(largest);
                    self.tile_column = 0;
                }
                let (tile, points) = (&tile[self.tile_column..], &mut self.points[..]);
                let ahead = shape.ahead(signal, first_frame, lanes);
                apart!(simd, fft.tangled(simd, tile, ahead, points));
                self.tile_column += lanes;
            }
            Method::FrameByFrame(fft, taper) => apart!(simd, {
                let framing = &self.transform.framing;
                let (spectra, scratch) = self.separate.split_at_mut(lanes * framing.bins());
                let each = spectra.chunks_exact_mut(framing.bins()).take(frames_left);
                for (frame, spectrum) in (first_frame..).zip(each) {
                    let start = framing.start_of(frame);
                    let bare = signal.padded(start, taper.len(), framing.padding, &mut self.spare);
                    let samples = &mut self.samples[..];
                    for ((sample, bare), weight) in samples.iter_mut().zip(bare).zip(taper) {
                        *sample = bare * weight;
                    }
                    fft.process_with_scratch(samples, spectrum, scratch)
                        .expect("the buffers have the plan's sizes");
                }
                into_lanes(simd, spectra, &mut self.points);
            }),
        }
    }
}

/// Puts spectra that lie one after another into the lanes of `points`.
#[inline(always)]
fn into_lanes<S: Simd>(simd: S, spectra: &[Complex32], points: &mut [Lanes<S>]) {
    let (lanes, bins) = (S::f32s::LEN, points.len());
    let parts: &[f32] = bytemuck::cast_slice(spectra);
    for (index, points) in points.chunks_mut(lanes / 2).enumerate() {
        let mut square = [splat(simd, 0.0); MAX_LANES];
        for (lane, piece) in square[..lanes].iter_mut().enumerate() {
            *piece = load_some(simd, &parts[2 * lane * bins + index * lanes..]);
        }
        transpose::<S>(&mut square);
        for (point, &[re, im]) in points.iter_mut().zip(square.as_chunks().0) {
            *point = Lanes::new(re, im);
        }
    }
}
