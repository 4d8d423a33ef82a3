//! Effects that work on samples: what a player, a pedal or a compressor does to a sound.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use super::sampler::BLOCK;
use crate::mix::{self, amplitude};
use crate::random::{Draw, Random};

const ECHO_SECONDS: RangeInclusive<f32> = 0.08..=0.5;
const ECHO_FEEDBACK: RangeInclusive<f32> = 0.15..=0.5;
/// The time from one turning point of a swell to the next, and the gain there.
const SWELL_SECONDS: RangeInclusive<f32> = 0.15..=0.9;
const SWELL_DB: RangeInclusive<f32> = -6.0..=3.0;
const CABINET_HZ: RangeInclusive<f32> = 2000.0..=5000.0;
/// The share of a rise above the mean level that a compressor takes away.
const COMPRESSION: RangeInclusive<f32> = 0.3..=0.9;
const COMPRESSOR_RELEASE_SECONDS: RangeInclusive<f32> = 0.03..=0.3;

/// Scales `samples` by a straight line between two gains.
fn fade(samples: &mut [f32], from: f32, to: f32) {
    let slope = (to - from) / samples.len() as f32;
    for (index, sample) in samples.iter_mut().enumerate() {
        *sample *= from + slope * index as i32 as f32;
    }
}

/// An amplifier that clips, for `drive_db` over a loudness of 1, and its loudspeaker.
pub(super) fn overdrive(samples: &mut [f32], drive_db: f32, rate_hz: f32, random: &mut Random) {
    let drive = mix::gain_to_level(mix::rms(samples), drive_db);
    let smoothing = 1.0 - (-TAU * random.within(&CABINET_HZ) / rate_hz).exp();
    // The offset keeps the filter away from subnormal numbers, which are slow.
    let mut smoothed = 0.0;
    for sample in samples {
        let clipped = drive * *sample / (1.0 + (drive * *sample).abs()) + 1e-12;
        smoothed += smoothing * (clipped - smoothed);
        *sample = smoothed;
    }
}

/// A copy whose delay and gain swing: a chorus pedal when slow, and a rotating speaker when fast.
pub(super) fn swirl(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let (swing_hz, swing_seconds, tremolo) = if random.chance(0.5) {
        (
            random.within(&(5.0..=7.5)),
            random.within(&(0.0001..=0.0005)),
            random.within(&(0.1..=0.5)),
        )
    } else {
        (
            random.within(&(0.3..=1.5)),
            random.within(&(0.0005..=0.003)),
            random.within(&(0.0..=0.3)),
        )
    };
    let (start, wet) = (random.within(&(0.0..=TAU)), random.within(&(0.4..=0.8)));
    let swing_at = |index: usize| (start + TAU * swing_hz * index as f32 / rate_hz).sin();
    let dry = samples.to_vec();
    for (number, block) in samples.chunks_mut(BLOCK).enumerate() {
        let first = number * BLOCK;
        let (from, to) = (swing_at(first), swing_at(first + BLOCK));
        for (offset, sample) in block.iter_mut().enumerate() {
            let swing = from + (to - from) * offset as f32 / BLOCK as f32;
            let delay = 1.0 + (1.0 + swing) * swing_seconds * rate_hz;
            let newer = (first + offset).saturating_sub(delay as usize);
            let (newer, older) = (dry[newer], dry[newer.saturating_sub(1)]);
            let delayed = newer + (delay - (delay as i32) as f32) * (older - newer);
            *sample = (1.0 - wet) * *sample + wet * (1.0 + tremolo * swing) * delayed;
        }
    }
}

/// Repeats that fade.
pub(super) fn echo(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let delay = (random.within(&ECHO_SECONDS) * rate_hz) as usize;
    let feedback = random.within(&ECHO_FEEDBACK);
    for index in delay..samples.len() {
        samples[index] += feedback * samples[index - delay];
    }
}

/// The rise and fall of a breath or a bow, which sampled notes lack.
pub(super) fn swell(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let mut gain = amplitude(random.within(&SWELL_DB));
    for stretch in samples.chunks_mut((random.within(&SWELL_SECONDS) * rate_hz) as usize) {
        let next_gain = amplitude(random.within(&SWELL_DB));
        fade(stretch, gain, next_gain);
        gain = next_gain;
    }
}

/// Turns down what is louder than the mean, as on nearly every record.
pub(super) fn compress(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    const STRETCH: usize = 4 * BLOCK;
    let threshold = 0.7 * mix::rms(samples) + f32::MIN_POSITIVE;
    let strength = random.within(&COMPRESSION);
    let release = (-(STRETCH as f32) / rate_hz / random.within(&COMPRESSOR_RELEASE_SECONDS)).exp();
    let (mut level, mut gain) = (threshold, 1.0);
    for stretch in samples.chunks_mut(STRETCH) {
        level = mix::rms(stretch).max(level * release).max(threshold);
        let next_gain = (threshold / level).powf(strength);
        fade(stretch, gain, next_gain);
        gain = next_gain;
    }
}
