//! Filters that fold a spectrum into pitch classes, after Ellis's chroma toolbox.

use std::array;

use crate::Framing;
use crate::spectrum::FilterBank;
use crate::tuning::A0_HZ;

pub(crate) const CLASSES: usize = 12;

/// Bins are weighted by a bell around this many octaves above A0, of this deviation.
const CENTRE_OCTAVES: f64 = 5.0;
const DEVIATION_OCTAVES: f64 = 2.0;
/// Smaller weights change nothing, and would make slow, subnormal products.
const MIN_WEIGHT: f64 = 1e-12;

pub(crate) fn filters(rate_hz: u32, framing: &Framing, tuning_semitones: f64) -> FilterBank {
    let octave = CLASSES as f64;
    let semitones_above_a0 = |bin: usize| {
        // 0 Hz has no pitch, so it stands an octave and a half under the next bin.
        let bins = if bin == 0 {
            (-1.5_f64).exp2()
        } else {
            bin as f64
        };
        octave * (bins * framing.bin_hz(rate_hz) / A0_HZ).log2() - tuning_semitones
    };
    let weights_of = |bin: usize| -> [f32; CLASSES] {
        let pitch = semitones_above_a0(bin);
        let width = (semitones_above_a0(bin + 1) - pitch).max(1.0);
        let bells: [f64; CLASSES] = array::from_fn(|class_from_c| {
            let class_from_a = class_from_c as f64 + 3.0;
            let distance = (pitch - class_from_a + octave / 2.0).rem_euclid(octave) - octave / 2.0;
            bell(2.0 * distance / width)
        });
        let length = bells
            .iter()
            .map(|weight| weight * weight)
            .sum::<f64>()
            .sqrt();
        let gain = bell((pitch / octave - CENTRE_OCTAVES) / DEVIATION_OCTAVES) / length;
        bells.map(|weight| {
            if weight * gain < MIN_WEIGHT {
                0.0
            } else {
                (weight * gain) as f32
            }
        })
    };
    let bins: Vec<_> = (0..framing.bins()).map(weights_of).collect();
    let mut bank = FilterBank::default();
    for class in 0..CLASSES {
        bank.push(0, bins.iter().map(|weights| weights[class]));
    }
    bank
}

fn bell(deviations: f64) -> f64 {
    (-0.5 * deviations * deviations).exp()
}
