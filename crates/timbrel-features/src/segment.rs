//! A stretch of one channel, addressed by position in the whole signal.
//!
//! Kernels see whole signals and the buffers of streams only as segments, which is why both give
//! the same numbers.

use std::ops::Range;

use crate::simd::vectorised;
use crate::{Error, Padding, Result};

/// Above any integer sample format, and low enough that no spectrum overflows.
pub(crate) const MAX_SAMPLE: f32 = 1e10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment<'a> {
    pub(crate) samples: &'a [f32],
    pub(crate) start: i64,
}

impl<'a> Segment<'a> {
    pub(crate) fn new(samples: &'a [f32], start: i64) -> Self {
        Self { samples, start }
    }

    /// A segment for each channel of a whole signal.
    pub(crate) fn of_each(channels: &'a [impl AsRef<[f32]>]) -> Vec<Self> {
        channels
            .iter()
            .map(|samples| Self::new(samples.as_ref(), 0))
            .collect()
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
    pub(crate) fn clip(&self, positions: Range<i64>) -> Self {
        let start = positions.start.clamp(self.start, self.end());
        let end = positions.end.clamp(start, self.end());
        let indices = (start - self.start) as usize..(end - self.start) as usize;
        Self::new(&self.samples[indices], start)
    }

    /// Copies the samples from `position` on, taking this segment's end for the signal's.
    pub(crate) fn copy_to(&self, position: i64, padding: Padding, copy: &mut [f32]) {
        let inside = self.clip(position..position + copy.len() as i64);
        let before = (inside.start - position).clamp(0, copy.len() as i64) as usize;
        let after = before + inside.samples.len();
        copy[before..after].copy_from_slice(inside.samples);
        for outside in [0..before, after..copy.len()] {
            copy[outside.clone()].fill(0.0);
            if padding == Padding::Reflect {
                let period = (2 * (self.end() - 1)).max(1);
                for index in outside {
                    let phase = (position + index as i64).rem_euclid(period);
                    if let Some(&[mirrored]) = self.get(phase.min(period - phase), 1) {
                        copy[index] = mirrored;
                    }
                }
            }
        }
    }

    /// The `count` samples from `position` on. `spare` holds them if they need padding.
    #[inline(always)]
    pub(crate) fn padded<'b>(
        &'b self,
        position: i64,
        count: usize,
        padding: Padding,
        spare: &'b mut Vec<f32>,
    ) -> &'b [f32] {
        self.get(position, count).unwrap_or_else(|| {
            spare.resize(count, 0.0);
            self.copy_to(position, padding, spare);
            spare
        })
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

/// Checks the samples of one task's hops, which also brings them into the cache. The last task
/// checks whatever is left.
pub(crate) fn check_task(
    channels: &[Segment<'_>],
    hop_samples: usize,
    frames: Range<i64>,
    is_last: bool,
) -> Result<()> {
    let hop = hop_samples as i64;
    let end = if is_last { i64::MAX } else { frames.end * hop };
    let mut channels = channels.iter().enumerate();
    channels.try_for_each(|(channel, segment)| segment.check(channel, frames.start * hop..end))
}

/// Checks every sample.
pub(crate) fn check_all(channels: &[Segment<'_>]) -> Result<()> {
    check_task(channels, 0, 0..0, true)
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
