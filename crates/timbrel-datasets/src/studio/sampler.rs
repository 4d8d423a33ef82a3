//! Plays stored sounds at any pitch.
//!
//! Sounds are kept as 16-bit integers. That halves their memory, and makes one output sample a
//! single multiply-and-add instruction: eight stored samples against eight taps of a windowed sinc.

use std::f32::consts::{PI, TAU};
use std::path::Path;
use std::sync::LazyLock;

use crate::{Error, mix};

const TAPS: usize = 8;
const PHASE_BITS: u32 = 9;
const TAP_SCALE: f32 = 16_384.0;
/// Pitch is constant, and gain a straight line, within this many output samples.
pub(super) const BLOCK: usize = 32;
/// Each filter serves speeds up to its own, and removes what those would fold back.
const FILTER_SPEEDS: [f32; 4] = [1.03, 1.15, 1.3, 1.5];
/// A sound's loudness is that of its loudest stretch of this length.
const LOUDNESS_SECONDS: f32 = 0.05;
/// A sound whose loudest stretch is below this holds nothing but noise.
const SILENT_RMS: f32 = 1e-4;
/// A sound starts and ends where it passes these shares of its peak.
const ONSET_SHARE: f32 = 0.02;
const TAIL_SHARE: f32 = 0.002;
/// A recording may be cut off while it sounds, so its end is faded.
const END_FADE_SECONDS: f32 = 0.04;
/// A release is followed for this many time constants, to -43 dB.
pub(super) const RELEASE_SPAN: f32 = 5.0;

type Filter = [[i16; TAPS]; 1 << PHASE_BITS];

static FILTERS: LazyLock<[Filter; 4]> = LazyLock::new(|| {
    FILTER_SPEEDS.map(|speed| {
        std::array::from_fn(|phase| {
            let centre = (TAPS / 2 - 1) as f32 + (phase as f32 + 0.5) / (1 << PHASE_BITS) as f32;
            let taps: [f32; TAPS] = std::array::from_fn(|tap| {
                let angle = PI * (tap as f32 - centre);
                let turn = angle / (TAPS / 2) as f32;
                let blackman = 0.42 + 0.5 * turn.cos() + 0.08 * (2.0 * turn).cos();
                blackman * (angle / speed).sin() / angle
            });
            let scale = TAP_SCALE / taps.iter().sum::<f32>();
            taps.map(|tap| (tap * scale).round() as i16)
        })
    })
});

/// A mono recording without silence at its ends, which plays at a loudness of 1.
pub(super) struct Sound {
    samples: Vec<i16>,
    gain: f32,
    rate_hz: f32,
}

impl std::fmt::Debug for Sound {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Sound({} s)", self.seconds())
    }
}

/// How a [`Sound`] is played once.
#[derive(Debug, Clone, Copy)]
pub(super) struct Voice {
    /// When it starts in the output; before the output, if negative.
    pub start_seconds: f32,
    /// How much of the sound's beginning is left out.
    pub skip_seconds: f32,
    pub fade_in_seconds: f32,
    /// How long after its start the release begins.
    pub hold_seconds: f32,
    /// The release's time constant.
    pub release_seconds: f32,
    pub gain: f32,
    pub semitones: f32,
    /// How far off pitch it starts, and the time constant with which it arrives.
    pub glide_semitones: f32,
    pub glide_seconds: f32,
    pub vibrato_semitones: f32,
    pub vibrato_hz: f32,
    /// How long the vibrato takes to reach its depth.
    pub vibrato_rise_seconds: f32,
}

impl Voice {
    /// The whole sound as it was recorded.
    pub const PLAIN: Self = Self {
        start_seconds: 0.0,
        skip_seconds: 0.0,
        fade_in_seconds: 0.001,
        hold_seconds: f32::INFINITY,
        release_seconds: 0.01,
        gain: 1.0,
        semitones: 0.0,
        glide_semitones: 0.0,
        glide_seconds: 0.01,
        vibrato_semitones: 0.0,
        vibrato_hz: 0.0,
        vibrato_rise_seconds: 0.3,
    };

    pub fn speed_at(&self, seconds: f32) -> f32 {
        let glide = self.glide_semitones * (-seconds / self.glide_seconds).max(-20.0).exp();
        let depth = self.vibrato_semitones * (seconds / self.vibrato_rise_seconds).min(1.0);
        speed(self.semitones + glide + depth * (TAU * self.vibrato_hz * seconds).sin())
    }

    pub fn gain_at(&self, seconds: f32) -> f32 {
        let released = seconds - self.hold_seconds;
        let release = if released > 0.0 {
            (-released / self.release_seconds).exp()
        } else {
            1.0
        };
        self.gain * (seconds / self.fade_in_seconds).min(1.0) * release
    }
}

/// The playback speed that shifts pitch by `semitones`.
pub(super) fn speed(semitones: f32) -> f32 {
    (semitones / 12.0).exp2()
}

/// Adds `samples` to `output`, at a gain that moves in a straight line.
pub(super) fn add_block(output: &mut [f32], samples: [f32; BLOCK], from: f32, to: f32) {
    for ((output, sample), gain) in output
        .iter_mut()
        .zip(samples)
        .zip(mix::ramp(from, to, BLOCK))
    {
        *output += sample * gain;
    }
}

impl Sound {
    /// None if `samples` are silent.
    pub fn new(samples: &[f32], rate_hz: u32) -> Option<Self> {
        let rate_hz = rate_hz as f32;
        let loudness = samples
            .chunks((LOUDNESS_SECONDS * rate_hz) as usize)
            .map(mix::rms)
            .fold(0.0, f32::max);
        if !(SILENT_RMS..f32::MAX).contains(&loudness) {
            return None;
        }
        let peak = samples
            .iter()
            .fold(0.0, |peak, sample| sample.abs().max(peak));
        let onset = samples
            .iter()
            .position(|sample| sample.abs() > ONSET_SHARE * peak)?;
        let end = samples
            .iter()
            .rposition(|sample| sample.abs() > TAIL_SHARE * peak)?;
        let scale = f32::from(i16::MAX) / peak;
        let kept = samples[onset.saturating_sub(BLOCK)..=end]
            .iter()
            .map(|sample| (sample * scale) as i16);
        Some(Self {
            samples: kept.collect(),
            gain: 1.0 / (scale * loudness * TAP_SCALE),
            rate_hz,
        })
    }

    /// A file's sound, unless it is silent.
    pub fn read(path: &Path, rate_hz: u32) -> Result<Self, Error> {
        let audio = timbrel_audio::read_mono(path, rate_hz)?;
        Self::new(audio.samples.as_slice().unwrap_or_default(), rate_hz)
            .ok_or_else(|| Error::content(path, "it is silent"))
    }

    /// The stored samples, whose level means nothing.
    pub fn samples(&self) -> Vec<f32> {
        self.samples.iter().copied().map(f32::from).collect()
    }

    pub fn seconds(&self) -> f32 {
        self.samples.len() as f32 / self.rate_hz
    }

    /// Adds this sound to `output`, which has the same rate.
    pub fn play(&self, voice: &Voice, output: &mut [f32]) {
        const ONE: f64 = (1u64 << 32) as f64;
        let steady_speed = speed(voice.semitones);
        let steady = voice.glide_semitones == 0.0 && voice.vibrato_semitones == 0.0;
        let filter = &FILTERS[FILTER_SPEEDS[..3].partition_point(|&limit| limit < steady_speed)];
        let block_seconds = BLOCK as f32 / self.rate_hz;
        let end_fade_samples =
            (END_FADE_SECONDS * self.rate_hz).min(self.samples.len() as f32 / 4.0);

        let mut seconds = (-voice.start_seconds).max(0.0);
        let first = ((voice.start_seconds * self.rate_hz) as usize).min(output.len());
        // In stored samples, with 32 bits of fraction.
        let mut position =
            (f64::from((voice.skip_seconds + seconds * steady_speed) * self.rate_hz) * ONE) as u64;
        let mut gain = self.gain * voice.gain_at(seconds);
        for block in output[first..].chunks_mut(BLOCK) {
            let step = (f64::from(if steady {
                steady_speed
            } else {
                voice.speed_at(seconds)
            }) * ONE) as u64;
            let reach = ((position + step * BLOCK as u64) >> 32) as usize + TAPS;
            if reach > self.samples.len()
                || seconds > voice.hold_seconds + RELEASE_SPAN * voice.release_seconds
            {
                return;
            }
            let mut sums = [0; BLOCK];
            for sum in &mut sums {
                let stored = &self.samples[(position >> 32) as usize..][..TAPS];
                let taps = &filter[(position as u32 >> (32 - PHASE_BITS)) as usize];
                *sum = stored
                    .iter()
                    .zip(taps)
                    .map(|(&sample, &tap)| i32::from(sample) * i32::from(tap))
                    .sum();
                position += step;
            }
            seconds += block_seconds;
            let end_fade = ((self.samples.len() - reach) as f32 / end_fade_samples).min(1.0);
            let next_gain = self.gain * voice.gain_at(seconds) * end_fade;
            add_block(block, sums.map(|sum| sum as f32), gain, next_gain);
            gain = next_gain;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shifted_sine_is_a_clean_sine_at_the_new_pitch() {
        let sine = |hz: f32, phase: f32| -> Vec<f32> {
            (0..16_000)
                .map(|n| (TAU * (hz * n as f32 / 16_000.0).fract() + phase).sin())
                .collect()
        };
        let sound = Sound::new(&sine(1000.0, 0.0), 16_000).unwrap();
        for semitones in [-5.0, 0.3, 4.0] {
            let mut output = vec![0.0; 8000];
            sound.play(
                &Voice {
                    semitones,
                    ..Voice::PLAIN
                },
                &mut output,
            );
            let mut rest = output[100..].to_vec();
            for phase in [0.0, PI / 2.0, 0.0, PI / 2.0] {
                let wanted = &sine(1000.0 * speed(semitones), phase)[100..8000];
                let share = mix::dot(&rest, wanted) / mix::dot(wanted, wanted);
                mix::add(&mut rest, wanted, -share as f32);
            }
            assert!((mix::rms(&output) - 1.0).abs() < 0.03);
            assert!(mix::rms(&rest) < 2e-3, "{semitones}: {}", mix::rms(&rest));
        }
    }
}
