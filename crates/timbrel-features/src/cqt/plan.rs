//! The CQT, an octave at a time.
//!
//! Each octave multiplies an untapered STFT by the sparse spectra of its filters. The rate is
//! halved on the way down, so most octaves share one small FFT and one set of filters. A run of
//! frames decimates just the samples that it needs, and keeps no state: that costs a margin on
//! each side, but lets runs stay in the cache, go to any thread, and be streamed.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use rustfft::FftPlanner;

use super::decimator::{Decimator, SOXR_REACH, cut_ringing};
use super::kernels::Kernel;
use super::{Cqt, Part};
use crate::framing::MAX_FFT_SAMPLES;
use crate::segment::Segment;
use crate::simd::{apart, store_some, vectorised};
use crate::spectrum::{Lanes, Spectra, Transform};
use crate::{Error, Framing, Padding, Result, Window};

/// Mirroring reads up to this many samples beyond a frame.
const MIRROR_SAMPLES: i64 = 2;

#[derive(Clone, Debug)]
pub(crate) struct CqtPlan {
    /// From the top down.
    octaves: Vec<Octave>,
    /// Number `n` leads from the signal after `n` halvings to the next.
    decimators: Vec<Decimator>,
}

#[derive(Clone, Debug)]
struct Octave {
    place: Place,
    transform: Transform,
    kernels: Arc<[Kernel]>,
}

/// Which bins an octave has, and at what rate it is computed.
#[derive(Clone, Debug)]
pub(super) struct Place {
    bins: Range<usize>,
    halvings: usize,
    framing: Framing,
}

/// Chooses the rates and FFT sizes that librosa does, since the sparse filters depend on them.
pub(super) fn lay_out(cqt: &Cqt, rate_hz: u32, framing: &Framing) -> Result<Vec<Place>> {
    let (rate_hz, hop) = (f64::from(rate_hz), framing.hop_samples);
    let centres_hz = cqt.centres_hz();
    let octaves = cqt.bins.div_ceil(cqt.bins_per_octave);
    let headroom_octaves = (rate_hz / 2.0 / cqt.upper_edge_hz(cqt.bins - 1))
        .log2()
        .ceil() as usize;
    let spare_halvings = (hop.trailing_zeros() as usize + 1).saturating_sub(octaves);
    let mut halvings = headroom_octaves.saturating_sub(2).min(spare_halvings);

    let mut places = Vec::new();
    for end in (1..=cqt.bins).rev().step_by(cqt.bins_per_octave) {
        let rate_after = |halvings: usize| rate_hz / (1_u64 << halvings) as f64;
        if end < cqt.bins
            && (hop >> halvings).is_multiple_of(2)
            && centres_hz[end - 1] <= rate_after(halvings) / 5.0
        {
            halvings += 1;
        }
        let bins = end.saturating_sub(cqt.bins_per_octave)..end;
        let longest = cqt.quality() * rate_after(halvings) / centres_hz[bins.start];
        let fft_samples = (longest.ceil() as usize).next_power_of_two();
        if fft_samples > MAX_FFT_SAMPLES {
            let cure = format!(
                "the CQT's filter at {:.1} Hz would be too long, so use a hop that more powers of two divide, or fewer bins_per_octave",
                centres_hz[bins.start]
            );
            return Err(Error::setting("hop_samples", hop, cure));
        }
        let framing = Framing::new(fft_samples, hop >> halvings)
            .with_window(Window::Rectangular)
            .with_padding(framing.padding);
        places.push(Place {
            bins,
            halvings,
            framing,
        });
    }
    Ok(places)
}

impl CqtPlan {
    pub(super) fn new(cqt: &Cqt, rate_hz: u32, framing: &Framing) -> Result<Self> {
        let centres_hz = cqt.centres_hz();
        let mut planner = FftPlanner::new();
        let mut octaves: Vec<Octave> = Vec::new();
        for place in lay_out(cqt, rate_hz, framing)? {
            let is_twin = |above: &&Octave| {
                above.place.halvings + 1 == place.halvings
                    && above.place.bins.len() == place.bins.len()
            };
            let kernels = match octaves.last().filter(is_twin) {
                Some(above) => above.kernels.clone(),
                None => {
                    let seconds_per_sample = (1_u64 << place.halvings) as f64 / f64::from(rate_hz);
                    let frequencies = centres_hz[place.bins.clone()]
                        .iter()
                        .map(|hz| hz * seconds_per_sample);
                    Kernel::for_each(
                        frequencies,
                        cqt.quality(),
                        cqt.norm,
                        place.framing.fft_samples,
                        &mut planner,
                    )
                    .into()
                }
            };
            octaves.push(Octave {
                transform: Transform::new(&place.framing),
                place,
                kernels,
            });
        }

        let decimator = |halvings: usize| {
            let below = octaves
                .iter()
                .filter(|octave| octave.place.halvings > halvings);
            Decimator::new(
                below
                    .map(|octave| octave.top_frequency(halvings))
                    .fold(0.0, f64::max),
            )
        };
        let deepest = octaves[octaves.len() - 1].place.halvings;
        let decimators = (0..deepest).map(decimator).collect();
        Ok(Self {
            octaves,
            decimators,
        })
    }

    /// As in librosa, halving rounds a length up, which can add a frame to those of the STFT.
    pub(crate) fn frames_of(&self, samples: u64) -> u64 {
        let top = &self.octaves[0].place;
        top.framing
            .frames_of(halved(samples as i64, top.halvings) as u64)
    }

    /// How far from its own position a frame reads samples, on either side.
    pub(crate) fn reach_samples(&self) -> usize {
        let needed = &self.needed_positions(0..1, i64::MAX)[0];
        needed.end.max(-needed.start) as usize
    }

    /// For each number of halvings, the samples that `frames` of a signal of `length` depend on.
    fn needed_positions(&self, frames: Range<i64>, length: i64) -> Vec<Range<i64>> {
        let join = |a: &Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        let nothing = Range {
            start: i64::MAX,
            end: i64::MIN,
        };
        let mut needed = vec![nothing; self.decimators.len() + 1];
        for Octave { place, .. } in &self.octaves {
            let end = place.framing.start_of(frames.end - 1) + place.framing.fft_samples as i64;
            let own = place.framing.start_of(frames.start) - MIRROR_SAMPLES..end + MIRROR_SAMPLES;
            needed[place.halvings] = join(&needed[place.halvings], own);
        }
        for (halvings, decimator) in self.decimators.iter().enumerate().rev() {
            let below = &needed[halvings + 1];
            let mut for_below =
                2 * below.start - decimator.reach()..2 * below.end + decimator.reach();
            // Beyond an end, soxr's longer filter is run too, and reads on both sides of that end.
            if below.start < 0 {
                for_below = join(&for_below, 2 * below.start - SOXR_REACH..SOXR_REACH);
            }
            if below.end > halved(length, halvings + 1) {
                let start = halved(length, halvings) - SOXR_REACH;
                for_below = join(&for_below, start..2 * below.end + SOXR_REACH);
            }
            needed[halvings] = join(&needed[halvings], for_below);
        }
        needed
    }

    /// Fills a row for each bin with `frames`: with one part of each value, or else with both.
    pub(crate) fn run(
        &self,
        signal: Segment<'_>,
        frames: Range<i64>,
        part: Option<Part>,
        rows: &mut [&mut [f32]],
    ) {
        vectorised!(simd => self.kernel(simd, signal, frames, part, rows));
    }

    #[inline(always)]
    fn kernel<S: Simd>(
        &self,
        simd: S,
        signal: Segment<'_>,
        frames: Range<i64>,
        part: Option<Part>,
        rows: &mut [&mut [f32]],
    ) {
        let (mut current, mut next) = (Vec::new(), Vec::new());
        let (mut start, top) = (0, &self.octaves[0].place);
        let needed = self.needed_positions(frames.clone(), signal.end());
        for halvings in 0..needed.len() {
            let samples = if halvings == 0 {
                signal
            } else {
                Segment::new(&current, start)
            };
            let framed = match top.framing.padding {
                Padding::Reflect => samples.clip(0..halved(signal.end(), halvings)),
                _ => samples,
            };
            for octave in self
                .octaves
                .iter()
                .filter(|octave| octave.place.halvings == halvings)
            {
                let rows = &mut rows[octave.place.bins.clone()];
                apart!(simd, octave.run(simd, framed, frames.clone(), part, rows));
            }
            if let Some(decimator) = self.decimators.get(halvings) {
                let (wanted, length) = (&needed[halvings + 1], halved(signal.end(), halvings + 1));
                let ringing = -SOXR_REACH / 2..length + SOXR_REACH / 2;
                start = wanted.start.clamp(ringing.start, ringing.end);
                let positions = start..wanted.end.clamp(start, ringing.end);
                apart!(simd, decimator.run(simd, samples, positions, &mut next));
                // librosa reaches the top octave's rate in one step.
                if halvings + 1 >= top.halvings {
                    apart!(simd, cut_ringing(simd, samples, length, start, &mut next));
                }
                std::mem::swap(&mut current, &mut next);
            }
        }
    }
}

/// A length after some halvings, each of which rounds up.
fn halved(length: i64, halvings: usize) -> i64 {
    (length as u64).div_ceil(1 << halvings) as i64
}

impl Octave {
    /// The highest frequency that the filters take in, in cycles per sample after `halvings`.
    fn top_frequency(&self, halvings: usize) -> f64 {
        let end_bin = self.kernels.iter().map(Kernel::end_bin).fold(0, usize::max);
        end_bin as f64 / (self.place.framing.fft_samples << (self.place.halvings - halvings)) as f64
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        samples: Segment<'_>,
        frames: Range<i64>,
        part: Option<Part>,
        rows: &mut [&mut [f32]],
    ) {
        // librosa keeps the energy of a signal when it halves its rate.
        let gain = ((1_u64 << self.place.halvings) as f32).sqrt();
        let count = (frames.end - frames.start) as usize;
        let mut spectra = Spectra::new(simd, &self.transform);
        spectra.seek(samples, frames.start, count);
        for frame in (0..count).step_by(S::f32s::LEN) {
            let spectrum = spectra.next_complex();
            for (kernel, row) in self.kernels.iter().zip(rows.iter_mut()) {
                let value = kernel.apply(simd, spectrum);
                let value = Lanes::<S>::new(value.re * gain, value.im * gain);
                match part {
                    Some(Part::Magnitude) => {
                        store_some::<S>(value.power().sqrt(), &mut row[frame..])
                    }
                    Some(Part::Real) => store_some::<S>(value.re, &mut row[frame..]),
                    Some(Part::Imaginary) => store_some::<S>(value.im, &mut row[frame..]),
                    None => value.store(row, frame),
                }
            }
        }
    }
}
