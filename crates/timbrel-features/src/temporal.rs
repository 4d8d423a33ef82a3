//! Measurements of frames that need no spectrum.

use fearless_simd::prelude::*;

use crate::Framing;
use crate::segment::Segment;
use crate::simd::{dot, load, vectorised};
use crate::spectrum::{ENTROPY_BLOCKS, EPSILON};

/// librosa counts a sample within this of zero as positive.
const ZERO_THRESHOLD: f32 = 1e-10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Temporal {
    Rms,
    Energy,
    Entropy,
    Crossings {
        centred: bool,
    },
    /// Zero is a sign of its own, halfway between the other two.
    HalfCrossings,
}

impl Temporal {
    /// Fills `row` with the frames from `first_frame` on.
    pub(crate) fn measure(
        self,
        framing: &Framing,
        signal: Segment<'_>,
        first_frame: i64,
        row: &mut [f32],
    ) {
        vectorised!(simd => match self {
            Self::Crossings { centred } => crossings(simd, framing, centred, signal, first_frame, row),
            _ => self.frame_by_frame(simd, framing, signal, first_frame, row),
        });
    }

    #[inline(always)]
    fn frame_by_frame<S: Simd>(
        self,
        simd: S,
        framing: &Framing,
        signal: Segment<'_>,
        first_frame: i64,
        row: &mut [f32],
    ) {
        let length = framing.fft_samples;
        let mut spare = Vec::new();
        for (frame, value) in (first_frame..).zip(row) {
            let samples =
                signal.padded(framing.start_of(frame), length, framing.padding, &mut spare);
            *value = match self {
                Self::Rms => (energy(simd, samples) / length as f32).sqrt(),
                Self::Energy => energy(simd, samples) / length as f32,
                Self::Entropy => entropy(simd, samples),
                _ => half_crossings(samples) as f32 / (2 * (length - 1)) as f32,
            };
        }
    }
}

#[inline(always)]
fn energy<S: Simd>(simd: S, samples: &[f32]) -> f32 {
    dot(simd, samples, samples)
}

#[inline(always)]
fn entropy<S: Simd>(simd: S, samples: &[f32]) -> f32 {
    let total = energy(simd, samples) + EPSILON;
    let mut bits = 0.0;
    for block in samples
        .chunks_exact(samples.len() / ENTROPY_BLOCKS)
        .take(ENTROPY_BLOCKS)
    {
        let share = energy(simd, block) / total;
        bits -= share * (share + EPSILON).log2();
    }
    bits
}

#[inline(always)]
fn half_crossings(samples: &[f32]) -> u32 {
    let mut halves = 0;
    for (&before, &after) in samples.iter().zip(&samples[1..]) {
        halves +=
            u32::from((before < 0.0) != (after < 0.0)) + u32::from((before > 0.0) != (after > 0.0));
    }
    halves
}

/// Counts with one bit for each sample, so that overlapping frames cost nothing more.
#[inline(always)]
fn crossings<S: Simd>(
    simd: S,
    framing: &Framing,
    centred: bool,
    signal: Segment<'_>,
    first_frame: i64,
    row: &mut [f32],
) {
    let (length, hop) = (framing.fft_samples as i64, framing.hop_samples as i64);
    let start = first_frame * hop - if centred { length / 2 } else { 0 };
    // librosa pads with the end samples, so nothing crosses outside the signal.
    let inside = signal.clip(start..start + (row.len() as i64 - 1) * hop + length);

    // For each 64 samples: which differ in sign from the sample before, and how many did earlier.
    let mut words = Vec::with_capacity(inside.samples.len() / 64 + 1);
    let (whole, rest) = inside.samples.as_chunks::<64>();
    let mut last = [0.0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut sign_before, mut count) = (0, 0_u64);
    for samples in whole.iter().chain([&last]) {
        let mut signs = 0_u64;
        for lane in (0..64).step_by(S::f32s::LEN) {
            signs |= load(simd, &samples[lane..])
                .simd_lt(-ZERO_THRESHOLD)
                .to_bitmask()
                << lane;
        }
        let changes = signs ^ (signs << 1 | sign_before);
        words.push((changes, count));
        (sign_before, count) = (signs >> 63, count + u64::from(changes.count_ones()));
    }

    for (frame, rate) in (0..).zip(row) {
        let first = start + frame * hop;
        let mut counts = [0; 2];
        for (count, position) in counts
            .iter_mut()
            .zip([(first + 1).max(inside.start + 1), first + length])
        {
            let index = (position.clamp(inside.start, inside.end()) - inside.start) as usize;
            let (changes, earlier) = words[index / 64];
            *count = earlier + u64::from((changes & ((1 << (index % 64)) - 1)).count_ones());
        }
        let counts_at_all = centred || first + length <= signal.end();
        *rate = if counts_at_all {
            counts[1].saturating_sub(counts[0]) as f32 / length as f32
        } else {
            0.0
        };
    }
}
