//! Effects that work on samples: what a player, a pedal or a compressor does to a sound.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use rand::RngExt;

use super::sampler::BLOCK;
use crate::mix::{self, amplitude};
use crate::random::{Draw, Random};

const ECHO_SECONDS: RangeInclusive<f32> = 0.08..=0.5;
const ECHO_FEEDBACK: RangeInclusive<f32> = 0.15..=0.5;
/// The time from one turning point of a swell to the next, and the gain there.
const SWELL_SECONDS: RangeInclusive<f32> = 0.15..=0.9;
const SWELL_DB: RangeInclusive<f32> = -6.0..=3.0;
/// The players who join the first of a section, how late they are, and how loud.
const SECTION_PLAYERS: RangeInclusive<usize> = 1..=4;
const SECTION_DELAY_SECONDS: RangeInclusive<f32> = 0.005..=0.06;
const SECTION_GAIN_DB: RangeInclusive<f32> = -5.0..=0.0;
/// The furthest that their frequencies stray, as a share, and how long they keep one.
const SECTION_DRIFT: RangeInclusive<f32> = 0.003..=0.014;
const DRIFT_SECONDS: RangeInclusive<f32> = 0.07..=0.35;
const CABINET_HZ: RangeInclusive<f32> = 2000.0..=5000.0;
/// The share of a rise above the mean level that a compressor takes away.
const COMPRESSION: RangeInclusive<f32> = 0.3..=0.9;
const COMPRESSOR_RELEASE_SECONDS: RangeInclusive<f32> = 0.03..=0.3;

/// Scales `samples` by a straight line between two gains.
fn fade(samples: &mut [f32], from: f32, to: f32) {
    let gains = mix::ramp(from, to, samples.len());
    for (sample, gain) in samples.iter_mut().zip(gains) {
        *sample *= gain;
    }
}

/// The value of `samples` at `delay` samples before `index`.
fn delayed(samples: &[f32], index: usize, delay: f32) -> f32 {
    let whole = delay as i32;
    let newer = index.saturating_sub(whole as usize);
    let (newer, older) = (samples[newer], samples[newer.saturating_sub(1)]);
    newer + (delay - whole as f32) * (older - newer)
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
        let swings = mix::ramp(from, to, BLOCK);
        for ((sample, swing), index) in block.iter_mut().zip(swings).zip(first..) {
            let copy = delayed(&dry, index, 1.0 + (1.0 + swing) * swing_seconds * rate_hz);
            *sample = (1.0 - wet) * *sample + wet * (1.0 + tremolo * swing) * copy;
        }
    }
}

/// Further players of the same part, each a little late and drifting in pitch.
pub(super) fn section(samples: &mut [f32], rate_hz: f32, random: &mut Random) {
    let dry = samples.to_vec();
    let drift = random.within(&SECTION_DRIFT);
    for _ in 0..random.random_range(SECTION_PLAYERS) {
        let mut delay = random.within(&SECTION_DELAY_SECONDS) * rate_hz;
        let gain = amplitude(random.within(&SECTION_GAIN_DB));
        let length = (random.within(&DRIFT_SECONDS) * rate_hz) as usize;
        for (number, stretch) in samples.chunks_mut(length).enumerate() {
            let next_delay = (delay + drift * length as f32 * random.within(&(-1.0..=1.0))).abs();
            let delays = mix::ramp(delay, next_delay, length);
            for ((sample, delay), index) in stretch.iter_mut().zip(delays).zip(number * length..) {
                *sample += gain * delayed(&dry, index, delay);
            }
            delay = next_delay;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::stream;

    #[test]
    fn a_section_beats_but_stays_on_its_note() {
        let tone: Vec<f32> = (0..32_000)
            .map(|n| (TAU * (n % 16) as f32 / 16.0).sin())
            .collect();
        for seed in 0..20 {
            let mut samples = tone.clone();
            section(&mut samples, 16_000.0, &mut stream(seed, 0));
            let steady = &samples[2000..];
            let crossings = steady
                .windows(2)
                .filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0)
                .count();
            let hz = crossings as f32 * 16_000.0 / steady.len() as f32;
            assert!((hz / 1000.0 - 1.0).abs() < 0.015, "{seed}: {hz} Hz");
            let levels = steady.chunks(160).map(mix::rms);
            let (least, most) = (
                levels.clone().fold(f32::MAX, f32::min),
                levels.fold(0.0, f32::max),
            );
            assert!(most > 1.3 * least, "{seed}: {least} to {most}");
        }
    }
}
