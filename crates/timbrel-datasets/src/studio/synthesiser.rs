//! Synthesisers and drawbar organs with random settings.
//!
//! Soundfonts hold a few dozen such sounds, and records hold thousands. Unlike other instruments
//! these can be made exactly, so every source gets a patch of its own.

use std::f32::consts::{PI, TAU};
use std::sync::{Arc, LazyLock};

use num_complex::Complex32;
use rand::RngExt;
use rand::seq::IndexedRandom;
use realfft::{ComplexToReal, RealFftPlanner};

use super::general_midi::Family;
use super::sampler::{BLOCK, RELEASE_SPAN, Voice, add_block, speed};
use crate::mix::{self, amplitude};
use crate::random::{Draw, Random};

const CYCLE_BITS: u32 = 10;
const CYCLE: usize = 1 << CYCLE_BITS;
const HARMONICS: usize = 128;
/// The harmonics of the 16-foot tone that a tonewheel organ's nine drawbars sound.
const DRAWBARS: [usize; 9] = [1, 3, 2, 4, 6, 8, 10, 12, 16];
/// The pitch of MIDI key 0.
const LOWEST_HZ: f32 = 8.175_8;

static INVERSE: LazyLock<Arc<dyn ComplexToReal<f32>>> =
    LazyLock::new(|| RealFftPlanner::new().plan_fft_inverse(CYCLE));

/// A value that falls from `1 + depth` to 1.
#[derive(Clone, Copy)]
struct Decay {
    depth: f32,
    seconds: f32,
}

impl Decay {
    const NONE: Self = Self {
        depth: 0.0,
        seconds: 1.0,
    };

    fn at(self, seconds: f32) -> f32 {
        1.0 + self.depth * (-seconds / self.seconds).max(-20.0).exp()
    }
}

/// A second oscillator on the first one's wave.
#[derive(Clone, Copy)]
struct Partner {
    ratio: f32,
    gain: f32,
    /// How far it bends the first one's phase, in cycles.
    modulation: f32,
    /// Of both the gain and the modulation.
    decay: Decay,
}

/// A resonant low-pass filter.
#[derive(Clone, Copy)]
struct Filter {
    /// The cut-off against the note's pitch.
    ratio: f32,
    decay: Decay,
    damping: f32,
    sweep_octaves: f32,
    sweep_hz: f32,
}

/// The settings of one instrument.
pub(super) struct Patch {
    /// Amplitudes, from the first harmonic.
    harmonics: [f32; HARMONICS],
    /// The wave's pitch against the key's.
    ratio: f32,
    partner: Partner,
    filter: Option<Filter>,
    loudness: Decay,
    pub attack_seconds: f32,
    pub release_seconds: f32,
    pub vibrato_semitones: f32,
}

/// Uniform on a logarithmic scale.
fn spread(random: &mut Random, low: f32, high: f32) -> f32 {
    random.within(&(low.ln()..=high.ln())).exp()
}

impl Patch {
    /// A patch of `family`, which is an organ, a bass or else a synth.
    pub fn draw(family: Option<Family>, random: &mut Random) -> Self {
        match family {
            Some(Family::Organ) => Self::organ(random),
            _ => Self::synth(family == Some(Family::Bass), random),
        }
    }

    fn organ(random: &mut Random) -> Self {
        let mut harmonics = [0.0; HARMONICS];
        let upper_share = random.within(&(0.1..=1.0));
        for (position, harmonic) in DRAWBARS.into_iter().enumerate() {
            let (share, least_db) = if position < 3 {
                (0.8, -6.0)
            } else {
                (upper_share, -18.0)
            };
            if harmonic == 2 || random.chance(share) {
                harmonics[harmonic - 1] = amplitude(random.within(&(least_db..=0.0)));
            }
        }
        // Percussion: the attack sounds an octave or a twelfth higher too.
        let depth = if random.chance(0.4) { 100.0 } else { 0.0 };
        let decay = Decay {
            depth,
            seconds: spread(random, 0.08, 0.4),
        };
        let ratio = if random.chance(0.5) { 2.0 } else { 3.0 };
        Self {
            harmonics,
            ratio: 0.5,
            partner: Partner {
                ratio,
                gain: 0.005,
                modulation: 0.0,
                decay,
            },
            filter: None,
            loudness: Decay::NONE,
            attack_seconds: spread(random, 0.001, 0.008),
            release_seconds: spread(random, 0.003, 0.012),
            vibrato_semitones: 0.0,
        }
    }

    fn synth(is_bass: bool, random: &mut Random) -> Self {
        let width = random.within(&(0.08..=0.4));
        let wave = random.weighted([4.0, 2.0, 2.0, 0.7, 1.3].into_iter());
        let harmonics = std::array::from_fn(|index| {
            let (number, is_odd) = ((index + 1) as f32, f32::from(index % 2 == 0));
            match wave {
                Some(0) => 1.0 / number,                         // sawtooth
                Some(1) => is_odd / number,                      // square
                Some(2) => (PI * number * width).sin() / number, // pulse
                Some(3) => is_odd / (number * number),           // triangle
                _ => f32::from(index == 0),                      // sine, to be modulated
            }
        });
        let is_modulated = wave == Some(4);
        let partner = if is_modulated {
            Partner {
                ratio: *[0.5, 1.0, 1.0, 2.0, 3.0, 3.5, 4.0, 7.0]
                    .choose(random)
                    .unwrap_or(&1.0),
                gain: 0.0,
                modulation: spread(random, 0.03, 0.25),
                decay: Decay {
                    depth: random.within(&(0.0..=2.0)),
                    seconds: spread(random, 0.05, 1.0),
                },
            }
        } else {
            let interval = *[1.0, 1.0, 1.0, 1.0, 2.0, if is_bass { 1.0 } else { 0.5 }]
                .choose(random)
                .unwrap_or(&1.0);
            Partner {
                ratio: interval * speed(spread(random, 0.02, 0.25)),
                gain: if random.chance(0.65) {
                    random.within(&(0.5..=1.0))
                } else {
                    0.0
                },
                modulation: 0.0,
                decay: Decay::NONE,
            }
        };
        let is_pad = !is_bass && random.chance(0.3);
        let is_plucked = !is_pad && random.chance(0.45);
        let filter = (!is_modulated && random.chance(0.8)).then(|| Filter {
            ratio: spread(random, 1.5, 12.0),
            decay: Decay {
                depth: if random.chance(0.65) {
                    spread(random, 1.0, 10.0)
                } else {
                    0.0
                },
                seconds: spread(random, 0.03, if is_pad { 2.0 } else { 0.4 }),
            },
            damping: spread(random, 0.2, 1.8),
            sweep_octaves: if random.chance(0.4) {
                random.within(&(0.3..=1.5))
            } else {
                0.0
            },
            sweep_hz: spread(random, 0.1, 5.0),
        });
        Self {
            harmonics,
            ratio: 1.0,
            partner,
            filter,
            loudness: Decay {
                depth: if is_plucked {
                    spread(random, 2.0, 30.0)
                } else {
                    0.0
                },
                seconds: spread(random, 0.06, 0.5),
            },
            attack_seconds: if is_pad {
                spread(random, 0.04, 0.7)
            } else {
                spread(random, 0.001, 0.02)
            },
            release_seconds: if is_pad {
                spread(random, 0.05, 0.3)
            } else {
                spread(random, 0.005, 0.1)
            },
            vibrato_semitones: if !is_bass && random.chance(0.2) {
                0.3
            } else {
                0.0
            },
        }
    }

    /// One cycle at a loudness of 1, without the harmonics that `rate_hz` cannot hold.
    fn cycle(&self, hz: f32, rate_hz: f32) -> [f32; CYCLE] {
        let mut spectrum = [Complex32::ZERO; CYCLE / 2 + 1];
        let kept = ((0.49 * rate_hz / hz) as usize).max(1);
        for (bin, &harmonic) in spectrum[1..].iter_mut().zip(&self.harmonics).take(kept) {
            bin.im = harmonic;
        }
        let mut cycle = [0.0; CYCLE];
        INVERSE
            .process(&mut spectrum, &mut cycle)
            .expect("the buffers have the plan's sizes");
        mix::set_level(&mut cycle, 0.0);
        cycle
    }

    /// Adds one note to `output`. The voice's semitones count from MIDI key 0.
    pub fn play(&self, voice: &Voice, output: &mut [f32], rate_hz: f32, random: &mut Random) {
        const TURN: f32 = (1u64 << 32) as f32;
        let (hz, partner) = (
            LOWEST_HZ * self.ratio * speed(voice.semitones),
            self.partner,
        );
        let cycle = self.cycle(hz, rate_hz);
        let partner_cycle = self.cycle(hz * partner.ratio, rate_hz);
        let (mut phase, mut partner_phase): (u32, u32) = (random.random(), random.random());
        let mut state = [0.0; 2];

        let mut seconds = (-voice.start_seconds).max(0.0);
        let gain_at =
            |seconds| voice.gain_at(seconds) * self.loudness.at(seconds) / self.loudness.at(0.0);
        let mut gain = gain_at(seconds);
        let first = ((voice.start_seconds * rate_hz) as usize).min(output.len());
        for block in output[first..].chunks_mut(BLOCK) {
            if seconds > voice.hold_seconds + RELEASE_SPAN * voice.release_seconds {
                return;
            }
            let step = LOWEST_HZ * self.ratio * voice.speed_at(seconds) / rate_hz * TURN;
            let (partner_step, envelope) =
                ((step * partner.ratio) as u32, partner.decay.at(seconds));
            let mut samples = [0.0; BLOCK];
            for sample in &mut samples {
                let second = envelope * read(&partner_cycle, partner_phase);
                let bend = (second * partner.modulation * TURN) as i64 as u32;
                *sample = read(&cycle, phase.wrapping_add(bend)) + partner.gain * second;
                phase = phase.wrapping_add(step as u32);
                partner_phase = partner_phase.wrapping_add(partner_step);
            }
            if let Some(filter) = self.filter {
                let sweep = (TAU * filter.sweep_hz * (voice.start_seconds + seconds)).sin();
                let cut_hz = hz
                    * filter.ratio
                    * filter.decay.at(seconds)
                    * (filter.sweep_octaves * sweep).exp2();
                low_pass(
                    &mut samples,
                    &mut state,
                    (cut_hz / rate_hz).min(0.45),
                    filter.damping,
                );
            }
            seconds += BLOCK as f32 / rate_hz;
            let next_gain = gain_at(seconds);
            add_block(block, samples, gain, next_gain);
            gain = next_gain;
        }
    }
}

/// The wave at a phase, where a whole cycle is 2³².
fn read(cycle: &[f32; CYCLE], phase: u32) -> f32 {
    let index = (phase >> (32 - CYCLE_BITS)) as usize;
    let fraction = (phase << CYCLE_BITS >> 8) as i32 as f32 / (1 << 24) as f32;
    cycle[index] + fraction * (cycle[(index + 1) % CYCLE] - cycle[index])
}

/// Two trapezoidal integrators, which stay stable while the cut-off (in cycles a sample) moves.
fn low_pass(samples: &mut [f32], [band, low]: &mut [f32; 2], cut: f32, damping: f32) {
    let gain = (PI * cut).tan();
    let feedback = (1.0 + gain * (gain + damping)).recip();
    for sample in samples {
        let band_output = feedback * *band + feedback * gain * (*sample - *low);
        *sample = *low + gain * band_output;
        (*band, *low) = (2.0 * band_output - *band, 2.0 * *sample - *low);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::stream;

    #[test]
    fn an_organ_note_sounds_at_its_key_and_every_patch_stays_bounded() {
        let voice = Voice {
            semitones: 69.0,
            ..Voice::PLAIN
        };
        let strength = |output: &[f32], hz: f32| {
            let turn = |n: usize| Complex32::cis(TAU * (hz * n as f32 / 16_000.0).fract());
            let sum: Complex32 = output
                .iter()
                .enumerate()
                .map(|(n, &sample)| turn(n) * sample)
                .sum();
            sum.norm() / output.len() as f32
        };
        for seed in 0..40 {
            for family in [Family::Organ, Family::Synth, Family::Bass] {
                let (mut random, mut output) = (stream(seed, 0), [0.0; 4000]);
                Patch::draw(Some(family), &mut random).play(
                    &voice,
                    &mut output,
                    16_000.0,
                    &mut random,
                );
                assert!(
                    (0.02..8.0).contains(&mix::rms(&output)),
                    "{family:?} {seed}"
                );
                if family == Family::Organ {
                    assert!(strength(&output, 440.0) > 10.0 * strength(&output, 480.0));
                }
            }
        }
    }
}
