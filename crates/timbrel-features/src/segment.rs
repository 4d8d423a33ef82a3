//! A stretch of one channel, addressed by position in the whole signal.
//!
//! Kernels see whole signals and the buffers of streams only as segments, which is why both give
//! the same numbers.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::{MAX_LANES, load, vectorised};
use crate::{Error, Padding, Result};

/// Above any integer sample format, and low enough that no spectrum overflows.
const MAX_SAMPLE: f32 = 1e10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment<'a> {
    samples: &'a [f32],
    start: i64,
}

impl<'a> Segment<'a> {
    pub(crate) fn new(samples: &'a [f32], start: i64) -> Self {
        Self { samples, start }
    }

    pub(crate) fn end(&self) -> i64 {
        self.start + self.samples.len() as i64
    }

    /// The `count` samples from `position` on, if all of them are here.
    #[inline(always)]
    pub(crate) fn get(&self, position: i64, count: usize) -> Option<&'a [f32]> {
        let index = usize::try_from(position - self.start).ok()?;
        self.samples.get(index..)?.get(..count)
    }

    /// The part of `positions` that is here.
    fn clip(&self, positions: Range<i64>) -> Self {
        let start = positions.start.clamp(self.start, self.end());
        let end = positions.end.clamp(start, self.end());
        let indices = (start - self.start) as usize..(end - self.start) as usize;
        Self::new(&self.samples[indices], start)
    }

    /// Copies the samples from `position` on, taking this segment's end for the signal's.
    pub(crate) fn copy_to(&self, position: i64, padding: Padding, copy: &mut [f32]) {
        copy.fill(0.0);
        if padding == Padding::Reflect {
            let period = (2 * (self.end() - 1)).max(1);
            for (position, sample) in (position..).zip(copy) {
                let phase = position.rem_euclid(period);
                if let Some(&[mirrored]) = self.get(phase.min(period - phase), 1) {
                    *sample = mirrored;
                }
            }
            return;
        }
        let inside = self.clip(position..position + copy.len() as i64);
        if !inside.samples.is_empty() {
            copy[(inside.start - position) as usize..][..inside.samples.len()]
                .copy_from_slice(inside.samples);
        }
    }

    /// The frame that starts at `position`, times `taper`.
    #[inline(always)]
    pub(crate) fn tapered_to(
        &self,
        position: i64,
        padding: Padding,
        taper: &[f32],
        frame: &mut [f32],
    ) {
        match self.get(position, frame.len()) {
            Some(samples) => frame.copy_from_slice(samples),
            None => self.copy_to(position, padding, frame),
        }
        for (sample, weight) in frame.iter_mut().zip(taper) {
            *sample *= weight;
        }
    }

    /// The vector of samples from `position` on.
    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S, position: i64, padding: Padding) -> S::f32s {
        if let Some(samples) = self.get(position, S::f32s::LEN) {
            return load(simd, samples);
        }
        let mut padded = [0.0; MAX_LANES];
        self.copy_to(position, padding, &mut padded[..S::f32s::LEN]);
        load(simd, &padded)
    }

    /// Refuses the first sample at `positions` that is not a number of usable size.
    pub(crate) fn check(&self, channel: usize, positions: Range<i64>) -> Result<()> {
        let part = self.clip(positions);
        // As integers, the magnitudes of floats keep their order, and NaN is above them all.
        let size = |sample: &f32| sample.abs().to_bits();
        let largest = vectorised!(_simd => part.samples.iter().map(size).fold(0, u32::max));
        if largest <= MAX_SAMPLE.to_bits() {
            return Ok(());
        }
        let mut samples = (part.start as u64..).zip(part.samples);
        match samples.find(|(_, sample)| size(sample) > MAX_SAMPLE.to_bits()) {
            Some((index, &value)) => Err(Error::Sample {
                channel,
                index,
                value,
            }),
            None => Ok(()),
        }
    }
}

/// The recent samples of one channel of a stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub(crate) samples: Vec<f32>,
    start: i64,
}

impl History {
    pub(crate) fn segment(&self) -> Segment<'_> {
        Segment::new(&self.samples, self.start)
    }

    /// Lets go of what lies before `position`, once that is worth moving the rest.
    pub(crate) fn forget_before(&mut self, position: i64) {
        let stale = (position - self.start).clamp(0, self.samples.len() as i64);
        if 2 * stale as usize >= self.samples.len() {
            self.samples.drain(..stale as usize);
            self.start += stale;
        }
    }
}
