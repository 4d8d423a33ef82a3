//! Changing the sample rate by overlap-save in the frequency domain.
//!
//! A *unit* is the shortest time that is a whole number of samples at both rates. A block of
//! whole units is transformed, its spectrum is tapered and cut or padded to the new length, and
//! it is transformed back. The taper is real, so there is no delay. Its impulse response wraps
//! around the block's edges; blocks overlap by a margin that holds it, and margins are dropped.
//! All of this maps real signals to real signals, so two blocks go through at once, as the real
//! and the imaginary part of one complex signal.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use num_integer::gcd;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::Result;
use crate::kaiser::kaiser;
use crate::limits::check_rate_setting;
use crate::rows::rows;

/// The share of the lower Nyquist frequency that passes unchanged, as in soxr's high quality.
const PASSBAND: f64 = 0.913;

/// The taper is the integral of a Kaiser window of this shape.
const KAISER_BETA: f64 = 12.5;

/// A block is at least this many margins long, where that keeps it within the cache.
const MARGINS_PER_BLOCK: usize = 16;
const CACHED_BLOCK_SAMPLES: usize = 1 << 15;

/// `samples`, of shape (channels, samples), at another rate.
///
/// The result has `ceil(samples · to_hz / from_hz)` columns and no delay. [`Resampler`] describes
/// the filter.
///
/// ```
/// let second = ndarray::Array2::zeros((2, 44_100));
/// assert_eq!(timbrel_audio::resample(second.view(), 44_100, 16_000)?.dim(), (2, 16_000));
/// # Ok::<(), timbrel_audio::Error>(())
/// ```
pub fn resample(samples: ArrayView2<'_, f32>, from_hz: u32, to_hz: u32) -> Result<Array2<f32>> {
    let mut resampler = Resampler::new(from_hz, to_hz)?;
    let shape = (
        samples.nrows(),
        resampler.output_len(samples.ncols() as u64) as usize,
    );
    let mut output = Vec::with_capacity(shape.0 * shape.1);
    for row in rows(samples) {
        resampler.push(&row, &mut output);
        resampler.finish(&mut output);
    }
    Ok(Array2::from_shape_vec(shape, output).expect("each channel gives `output_len` samples"))
}

/// Resamples one channel that arrives in pieces.
///
/// Output sample `n` belongs to the time `n / to_hz`: there is no delay to remove. The result does
/// not depend on how the input is divided. Frequencies up to 0.913 of the lower Nyquist frequency
/// pass unchanged, and aliases and images are more than 120 dB down. Equal rates copy the input.
///
/// ```
/// use timbrel_audio::Resampler;
///
/// let mut resampler = Resampler::new(48_000, 16_000)?;
/// let mut output = Vec::new();
/// for piece in [0.25; 4_800].chunks(1_000) {
///     resampler.push(piece, &mut output);
/// }
/// resampler.finish(&mut output);
/// assert_eq!(output.len(), 1_600);
/// assert!((output[800] - 0.25).abs() < 1e-6);
/// # Ok::<(), timbrel_audio::Error>(())
/// ```
#[derive(Clone)]
pub struct Resampler {
    from_hz: u32,
    to_hz: u32,
    /// Absent when the rates are equal.
    blocks: Option<BlockFilter>,
    /// The start of the next two blocks: a margin of old input or zeros, and what has come since.
    pending: Vec<f32>,
    samples_in: u64,
    samples_out: u64,
}

impl Resampler {
    /// Plans the change between two rates from [`MIN_RATE_HZ`](crate::MIN_RATE_HZ) to
    /// [`MAX_RATE_HZ`](crate::MAX_RATE_HZ).
    ///
    /// It is fastest when the rates have a large common divisor, as all the usual ones do.
    pub fn new(from_hz: u32, to_hz: u32) -> Result<Self> {
        check_rate_setting(from_hz)?;
        check_rate_setting(to_hz)?;
        let blocks = (from_hz != to_hz).then(|| BlockFilter::new(from_hz, to_hz));
        Ok(Self {
            from_hz,
            to_hz,
            pending: vec![0.0; blocks.as_ref().map_or(0, |blocks| blocks.margin_in)],
            blocks,
            samples_in: 0,
            samples_out: 0,
        })
    }

    /// Takes the next `input`, and appends to `output` the samples that it completes.
    pub fn push(&mut self, mut input: &[f32], output: &mut Vec<f32>) {
        let Some(blocks) = &mut self.blocks else {
            return output.extend_from_slice(input);
        };
        self.samples_in += input.len() as u64;
        let pair_len = blocks.pair_len();
        while let Some((taken, rest)) = input.split_at_checked(pair_len - self.pending.len()) {
            self.pending.extend_from_slice(taken);
            let resampled = blocks.advance(&mut self.pending);
            output.extend_from_slice(resampled);
            self.samples_out += resampled.len() as u64;
            input = rest;
        }
        self.pending.extend_from_slice(input);
    }

    /// Appends the last samples to `output`, and makes the resampler ready for a new signal.
    pub fn finish(&mut self, output: &mut Vec<f32>) {
        let mut missing = (self.output_len(self.samples_in) - self.samples_out) as usize;
        let Some(blocks) = &mut self.blocks else {
            return;
        };
        while missing > 0 {
            self.pending.resize(blocks.pair_len(), 0.0);
            let resampled = blocks.advance(&mut self.pending);
            let count = missing.min(resampled.len());
            output.extend_from_slice(&resampled[..count]);
            missing -= count;
        }
        self.pending.clear();
        self.pending.resize(blocks.margin_in, 0.0);
        (self.samples_in, self.samples_out) = (0, 0);
    }

    fn output_len(&self, input_len: u64) -> u64 {
        (u128::from(input_len) * u128::from(self.to_hz)).div_ceil(self.from_hz.into()) as u64
    }
}

impl fmt::Debug for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resampler")
            .field("from_hz", &self.from_hz)
            .field("to_hz", &self.to_hz)
            .finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct BlockFilter {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    /// The gain of each bin below the lower Nyquist frequency, with the transforms' scale.
    gains: Vec<f32>,
    margin_in: usize,
    margin_out: usize,
    block_in: Vec<Complex32>,
    block_out: Vec<Complex32>,
    scratch: Vec<Complex32>,
    output: Vec<f32>,
}

impl BlockFilter {
    fn new(from_hz: u32, to_hz: u32) -> Self {
        let divisor = gcd(from_hz, to_hz);
        let (unit_in, unit_out) = ((from_hz / divisor) as usize, (to_hz / divisor) as usize);
        let unit_low = unit_in.min(unit_out);

        // The main lobe of the Kaiser window's transform, in samples at the lower rate.
        let reach = KAISER_BETA.hypot(PI) / (PI * (1.0 - PASSBAND) / 2.0);
        let margin_units = (reach / unit_low as f64).ceil() as usize;
        let cached_units = CACHED_BLOCK_SAMPLES / unit_in.max(unit_out);
        let block_units = (MARGINS_PER_BLOCK * margin_units)
            .min(cached_units)
            .max(4 * margin_units)
            .next_power_of_two();

        let mut planner = FftPlanner::new();
        let forward = planner.plan_fft_forward(block_units * unit_in);
        let inverse = planner.plan_fft_inverse(block_units * unit_out);
        let scratch_len = forward
            .get_inplace_scratch_len()
            .max(inverse.get_inplace_scratch_len());
        Self {
            gains: taper(block_units * unit_low / 2, 1.0 / forward.len() as f64),
            margin_in: margin_units * unit_in,
            margin_out: margin_units * unit_out,
            block_in: vec![Complex32::ZERO; forward.len()],
            block_out: vec![Complex32::ZERO; inverse.len()],
            scratch: vec![Complex32::ZERO; scratch_len],
            output: vec![0.0; 2 * (block_units - 2 * margin_units) * unit_out],
            forward,
            inverse,
        }
    }

    /// The input from the start of one block to the start of the next.
    fn hop(&self) -> usize {
        self.block_in.len() - 2 * self.margin_in
    }

    fn pair_len(&self) -> usize {
        self.hop() + self.block_in.len()
    }

    /// Resamples the two blocks in `pair`, and leaves in it the part that the next one shares.
    fn advance(&mut self, pair: &mut Vec<f32>) -> &[f32] {
        let hop = self.hop();
        for ((both, &first), &second) in self.block_in.iter_mut().zip(&*pair).zip(&pair[hop..]) {
            *both = Complex32::new(first, second);
        }
        pair.drain(..2 * hop);
        self.forward
            .process_with_scratch(&mut self.block_in, &mut self.scratch);

        // Positive frequencies start the spectrum, and negative ones end it.
        let (positive, negative) = self.gains.split_at(self.gains.len().div_ceil(2));
        let negative_starts = [&self.block_in, &self.block_out].map(|x| x.len() - negative.len());
        for (gains, [from, to]) in [(positive, [0, 0]), (negative, negative_starts)] {
            let bins = self.block_out[to..].iter_mut().zip(&self.block_in[from..]);
            for ((output, input), gain) in bins.zip(gains) {
                *output = input * gain;
            }
        }
        self.block_out[positive.len()..negative_starts[1]].fill(Complex32::ZERO);

        self.inverse
            .process_with_scratch(&mut self.block_out, &mut self.scratch);
        let half = self.output.len() / 2;
        let (first, second) = self.output.split_at_mut(half);
        for ((first, second), both) in first
            .iter_mut()
            .zip(second)
            .zip(&self.block_out[self.margin_out..])
        {
            (*first, *second) = (both.re, both.im);
        }
        &self.output
    }
}

/// Gains for the `bins` bins up to Nyquist, then for their negatives in rising order. They are
/// `scale` in the passband, and fall to nothing.
fn taper(bins: usize, scale: f64) -> Vec<f32> {
    let half_width = (1.0 - PASSBAND) / 2.0;
    let slope = |bin: usize| {
        let from_centre = ((bin as f64 + 0.5) / bins as f64 - (1.0 - half_width)) / half_width;
        kaiser(KAISER_BETA, from_centre)
    };
    let mut gains: Vec<_> = (0..bins).map(slope).collect();
    for bin in (1..bins).rev() {
        gains[bin - 1] += gains[bin];
    }
    let scale = scale / gains[0];
    let both_signs = gains.iter().chain(gains[1..].iter().rev());
    both_signs.map(|gain| (gain * scale) as f32).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;

    const RATES: [(u32, u32); 8] = [
        (44_100, 16_000),
        (44_100, 22_050),
        (48_000, 16_000),
        (48_000, 44_100),
        (8_000, 16_000),
        (16_000, 44_100),
        (384_000, 16_000),
        (11_127, 16_000),
    ];

    fn tone(hz: f64, rate_hz: u32) -> Array2<f32> {
        let step = 2.0 * PI * hz / f64::from(rate_hz);
        Array2::from_shape_fn((1, rate_hz as usize), |(_, n)| {
            (step * n as f64).sin() as f32
        })
    }

    /// The largest error away from the ends, where the tone starts and stops abruptly.
    fn error_db(ours: &Array2<f32>, expected: &Array2<f32>) -> f32 {
        let error = ours - expected;
        let peak = error
            .slice_axis(Axis(1), (700..error.ncols() - 700).into())
            .fold(0.0, |a, b| b.abs().max(a));
        20.0 * peak.log10()
    }

    #[test]
    fn tones_in_the_passband_keep_level_and_phase() {
        for (from_hz, to_hz) in RATES {
            for share in [0.01, 0.37, 0.91] {
                let hz = share * f64::from(from_hz.min(to_hz)) / 2.0;
                let ours = resample(tone(hz, from_hz).view(), from_hz, to_hz).unwrap();
                let error = error_db(&ours, &tone(hz, to_hz));
                assert!(error < -110.0, "{from_hz} to {to_hz}, {hz} Hz: {error} dB");
            }
        }
    }

    #[test]
    fn tones_above_the_new_nyquist_frequency_vanish() {
        for (from_hz, to_hz) in RATES.into_iter().filter(|(from, to)| from > to) {
            for share in [0.0001, 0.003, 0.05, 0.4, 0.99] {
                let hz = (f64::from(to_hz) + share * f64::from(from_hz - to_hz)) / 2.0;
                let ours = resample(tone(hz, from_hz).view(), from_hz, to_hz).unwrap();
                let error = error_db(&ours, &Array2::zeros(ours.dim()));
                assert!(error < -120.0, "{from_hz} to {to_hz}, {hz} Hz: {error} dB");
            }
        }
    }

    #[test]
    fn streaming_equals_batch() {
        for (from_hz, to_hz) in RATES.into_iter().chain([(16_000, 16_000)]) {
            let input = tone(440.0, from_hz);
            let batch = resample(input.view(), from_hz, to_hz).unwrap();
            let mut resampler = Resampler::new(from_hz, to_hz).unwrap();
            for piece_len in [1, 1_000, 7_056] {
                let mut streamed = Vec::new();
                for piece in input.as_slice().unwrap().chunks(piece_len) {
                    resampler.push(piece, &mut streamed);
                }
                resampler.finish(&mut streamed);
                assert_eq!(streamed, batch.as_slice().unwrap());
            }
        }
    }

    #[test]
    fn lengths_round_up() {
        for (len, expected) in [(0, 0), (1, 1), (300, 109), (441, 160), (442, 161)] {
            let output = resample(Array2::ones((3, len)).view(), 44_100, 16_000).unwrap();
            assert_eq!(output.dim(), (3, expected));
        }
    }

    #[test]
    fn impossible_rates_are_refused() {
        for rate_hz in [0, 1, 4_000_000_000] {
            let message = Resampler::new(44_100, rate_hz).unwrap_err().to_string();
            assert!(message.contains(&format!("is {rate_hz},")), "{message}");
            assert!(Resampler::new(rate_hz, 44_100).is_err());
        }
    }
}
