//! The mixing desk: equaliser, room and level for each source, on one spectrum.
//!
//! A source costs one forward transform and a mixture one inverse. The convolution is circular, so
//! the room's tail of the last notes sounds under the first, where that of earlier notes would be.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use num_complex::Complex32;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::Settings;
use crate::mix;
use crate::random::{self, Draw, Random};

/// A take is longer than an example by at least this at each end, where it is faded.
const MARGIN_SECONDS: f32 = 0.02;
const SYNTHETIC_ROOMS: u64 = 24;
/// The time in which a synthetic room decays by 60 dB.
const DECAY_SECONDS: RangeInclusive<f32> = 0.2..=2.6;
const ROOM_DELAY_SECONDS: RangeInclusive<f32> = 0.003..=0.04;
/// The time in which a synthetic room loses its treble.
const DAMPING_SECONDS: RangeInclusive<f32> = 0.2..=2.0;
/// The equaliser's lowest band. Below it the gain falls to zero, which removes rumble.
const LOWEST_BAND_HZ: f32 = 31.25;
/// How the noise's level changes with each octave.
const NOISE_TILT_DB: RangeInclusive<f32> = -7.0..=0.0;
/// The same for a source, and what is added from 1 to 8 kHz, in units of `equaliser_db`. Records are
/// often brighter than samples, and a model that has only heard bright synths takes any blare for one.
const SOURCE_TILT: RangeInclusive<f32> = -0.34..=0.34;
const TREBLE_TILT: RangeInclusive<f32> = -0.57..=1.29;
/// Counted from the lowest band.
const TREBLE_OCTAVES: [f32; 2] = [5.0, 8.0];
/// Sources with a low-pass filter of their own, against examples with one.
const DULL_SOURCES: f32 = 0.6;
/// The width of a low-pass filter's slope against its cut-off.
const LOW_PASS_SLOPE: RangeInclusive<f32> = 0.03..=0.4;
/// A source that the filters leave less than this share of its amplitude is dropped.
const LEAST_SURVIVING_SHARE: f32 = 0.1;

pub(super) struct Desk {
    rate_hz: f32,
    /// Where the example lies in a take.
    pub kept: Range<usize>,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// Spectra with a mean power of 1.
    rooms: Vec<Vec<Complex32>>,
}

impl std::fmt::Debug for Desk {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Desk({} rooms)", self.rooms.len())
    }
}

/// A room, and its gain against the dry sound.
#[derive(Clone, Copy)]
pub(super) struct Reverb<'a>(&'a [Complex32], f32);

impl Desk {
    pub fn new(settings: &Settings, mut responses: Vec<Vec<f32>>) -> Self {
        let rate_hz = settings.rate_hz as f32;
        let margin = (MARGIN_SECONDS * rate_hz) as usize;
        let least = settings.samples + 2 * margin;
        let fast_lengths = [1, 3, 9, 27].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
        let length = fast_lengths.into_iter().fold(usize::MAX, usize::min);
        let mut planner = RealFftPlanner::new();
        let forward = planner.plan_fft_forward(length);

        responses.extend(
            (0..SYNTHETIC_ROOMS)
                .map(|index| decaying_noise(rate_hz, &mut random::stream(0, index))),
        );
        let spectrum = |mut response: Vec<f32>| {
            // Silence before the direct sound would make the room an echo.
            let peak = response
                .iter()
                .fold(0.0, |peak, sample| sample.abs().max(peak));
            response.drain(
                ..response
                    .iter()
                    .position(|sample| sample.abs() > 0.05 * peak)
                    .unwrap_or(0),
            );
            response.resize(length, 0.0);
            let mut spectrum = forward.make_output_vec();
            forward
                .process(&mut response, &mut spectrum)
                .expect("the plan sized the buffers");
            mix::set_level(bytemuck::cast_slice_mut(&mut spectrum), -3.0);
            spectrum
        };
        let rooms = responses.into_iter().map(spectrum).collect();
        Self {
            rate_hz,
            kept: margin..margin + settings.samples,
            inverse: planner.plan_fft_inverse(length),
            forward,
            rooms,
        }
    }

    pub fn take_seconds(&self) -> f32 {
        self.forward.len() as f32 / self.rate_hz
    }

    pub fn draw_reverb(
        &self,
        gain_db: &RangeInclusive<f32>,
        share: f32,
        random: &mut Random,
    ) -> Option<Reverb<'_>> {
        let room = self.rooms.choose(random).filter(|_| random.chance(share))?;
        Some(Reverb(room, mix::amplitude(random.within(gain_db))))
    }

    pub fn start<'a>(&'a self, settings: &'a Settings, random: &mut Random) -> Mixture<'a> {
        let bin_hz = self.rate_hz / self.forward.len() as f32;
        Mixture {
            desk: self,
            settings,
            bin_hz,
            low_pass: draw_low_pass(settings, 1.0, bin_hz, random),
            take: self.forward.make_input_vec(),
            spectrum: self.forward.make_output_vec(),
            sum: self.forward.make_output_vec(),
            scratch: vec![
                Complex32::ZERO;
                self.forward
                    .get_scratch_len()
                    .max(self.inverse.get_scratch_len())
            ],
        }
    }
}

/// A room's response: the direct sound, then noise that grows fainter and duller.
fn decaying_noise(rate_hz: f32, random: &mut Random) -> Vec<f32> {
    let (decay_seconds, damping_seconds) = (
        random.within(&DECAY_SECONDS),
        random.within(&DAMPING_SECONDS),
    );
    let mut response = vec![0.0; (random.within(&ROOM_DELAY_SECONDS) * rate_hz) as usize];
    response[0] = 1.0;
    let mut smoothed = 0.0;
    response.extend((0..(decay_seconds * rate_hz) as usize).map(|index| {
        let seconds = index as f32 / rate_hz;
        smoothed +=
            (random.within(&(-1.0..=1.0)) - smoothed) / (1.0 + 4.0 * seconds / damping_seconds);
        smoothed * mix::amplitude(-60.0 * seconds / decay_seconds)
    }));
    response
}

/// One example being mixed.
pub(super) struct Mixture<'a> {
    desk: &'a Desk,
    settings: &'a Settings,
    bin_hz: f32,
    low_pass: Option<Range<usize>>,
    /// The next source's dry sound.
    pub take: Vec<f32>,
    spectrum: Vec<Complex32>,
    sum: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Mixture<'_> {
    /// Adds the take at `level_db`. False if it was left out because the filters removed it.
    pub fn add_take(&mut self, level_db: f32, reverb: Option<Reverb>, random: &mut Random) -> bool {
        let (margin, length) = (self.desk.kept.start, self.take.len());
        for (index, fade) in mix::ramp(0.0, 1.0, margin).enumerate() {
            self.take[index] *= fade;
            self.take[length - 1 - index] *= fade;
        }
        self.desk
            .forward
            .process_with_scratch(&mut self.take, &mut self.spectrum, &mut self.scratch)
            .expect("the plan sized the buffers");
        let dry = mix::rms(bytemuck::cast_slice(&self.spectrum));
        let [tilt_db, treble_tilt_db] = [SOURCE_TILT, TREBLE_TILT]
            .map(|tilt| self.settings.equaliser_db * random.within(&tilt));
        self.equalise(tilt_db, treble_tilt_db, random);
        let own_low_pass = draw_low_pass(self.settings, DULL_SOURCES, self.bin_hz, random);
        low_pass(&mut self.spectrum, own_low_pass.as_ref());
        if mix::rms(bytemuck::cast_slice(&self.spectrum)) <= LEAST_SURVIVING_SHARE * dry {
            return false;
        }
        if let Some(Reverb(room, gain)) = reverb {
            self.spectrum
                .iter_mut()
                .zip(room)
                .for_each(|(bin, room)| *bin *= room * gain + 1.0);
        }
        self.add_spectrum(level_db);
        true
    }

    /// Adds noise of a random colour.
    pub fn add_noise(&mut self, level_db: f32, random: &mut Random) {
        // The inverse transform sums so many bins that coarse uniform values give Gaussian noise.
        let parts: &mut [f32] = bytemuck::cast_slice_mut(&mut self.spectrum);
        let bytes = &mut bytemuck::cast_slice_mut::<f32, u8>(&mut self.take)[..parts.len()];
        random.fill(bytes);
        parts
            .iter_mut()
            .zip(bytes)
            .for_each(|(part, byte)| *part = f32::from(*byte) - 127.5);
        self.equalise(random.within(&NOISE_TILT_DB), 0.0, random);
        self.add_spectrum(level_db);
    }

    /// The example's samples, at any level.
    pub fn finish(mut self) -> Vec<f32> {
        let last = self.sum.len() - 1;
        (self.sum[0], self.sum[last]) = (Complex32::ZERO, Complex32::ZERO);
        self.desk
            .inverse
            .process_with_scratch(&mut self.sum, &mut self.take, &mut self.scratch)
            .expect("the plan sized the buffers");
        let mut samples = self.take;
        samples.truncate(self.desk.kept.end);
        samples.drain(..self.desk.kept.start);
        samples
    }

    fn add_spectrum(&mut self, level_db: f32) {
        mix::add_at_level(
            bytemuck::cast_slice_mut(&mut self.sum),
            bytemuck::cast_slice(&self.spectrum),
            level_db,
        );
    }

    /// Gives each octave a random gain on top of both tilts, and applies the low-pass.
    fn equalise(&mut self, tilt_db: f32, treble_tilt_db: f32, random: &mut Random) {
        let (mut band, mut gain, mut octave) =
            (0..(LOWEST_BAND_HZ / self.bin_hz).ceil() as usize, 0.0, 0.0);
        while band.start < self.spectrum.len() {
            let deviation = random.sample::<f32, _>(StandardNormal).clamp(-2.5, 2.5);
            let [from, to] = TREBLE_OCTAVES;
            let tilts_db =
                octave * tilt_db + (f32::clamp(octave, from, to) - from) * treble_tilt_db;
            let next_gain = mix::amplitude(deviation * self.settings.equaliser_db + tilts_db);
            ramp(&mut self.spectrum, &band, gain, next_gain);
            (band, gain, octave) = (band.end..2 * band.end, next_gain, octave + 1.0);
        }
        low_pass(&mut self.spectrum, self.low_pass.as_ref());
    }
}

/// The bins over which the gain falls to zero, at `odds` times the share that `settings` give.
fn draw_low_pass(
    settings: &Settings,
    odds: f32,
    bin_hz: f32,
    random: &mut Random,
) -> Option<Range<usize>> {
    random.chance(odds * settings.low_pass_share).then(|| {
        let cut = random.within(&settings.low_pass_hz) / bin_hz;
        cut as usize..(cut * (1.0 + random.within(&LOW_PASS_SLOPE))) as usize
    })
}

fn low_pass(spectrum: &mut [Complex32], slope: Option<&Range<usize>>) {
    let Some(slope) = slope else { return };
    // Twice, for a slope that ends smoothly.
    ramp(spectrum, slope, 1.0, 0.0);
    ramp(spectrum, slope, 1.0, 0.0);
    spectrum
        .get_mut(slope.end..)
        .unwrap_or_default()
        .fill(Complex32::ZERO);
}

/// Scales those of `bins` that exist by a straight line between two gains.
fn ramp(spectrum: &mut [Complex32], bins: &Range<usize>, from: f32, to: f32) {
    let gains = mix::ramp(from, to, bins.len());
    for (bin, gain) in spectrum.iter_mut().skip(bins.start).zip(gains) {
        *bin *= gain;
    }
}
