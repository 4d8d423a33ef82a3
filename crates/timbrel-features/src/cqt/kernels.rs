//! The spectra of one octave's filters.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use num_complex::{Complex32, Complex64};
use rustfft::FftPlanner;

use crate::Norm;
use crate::spectrum::Lanes;

/// The smallest values of a filter's spectrum are dropped, up to this share of their sum.
const SPARSITY: f32 = 0.01;

/// The part of a filter's spectrum that matters.
#[derive(Debug)]
pub(super) struct Kernel {
    first_bin: usize,
    weights: Vec<Complex32>,
}

impl Kernel {
    /// A filter for each of `frequencies`, which are in cycles per sample.
    pub(super) fn for_each(
        frequencies: impl Iterator<Item = f64>,
        quality: f64,
        norm: Norm,
        fft_samples: usize,
        planner: &mut FftPlanner<f32>,
    ) -> Vec<Self> {
        let fft = planner.plan_fft_forward(fft_samples);
        let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
        let kernel = |frequency| {
            let mut filter = wavelet(frequency, quality / frequency, norm, fft_samples);
            fft.process_with_scratch(&mut filter, &mut scratch);
            Self::sparse(&filter[..=fft_samples / 2])
        };
        frequencies.map(kernel).collect()
    }

    fn sparse(spectrum: &[Complex32]) -> Self {
        let sizes: Vec<f32> = spectrum.iter().map(|bin| bin.norm_sqr().sqrt()).collect();
        let mut allowance = SPARSITY * sizes.iter().sum::<f32>();
        // Values this small are dropped even if all are, so they need no sorting.
        let negligible = allowance / sizes.len() as f32;
        allowance -= sizes.iter().filter(|&&size| size < negligible).sum::<f32>();
        let mut rising: Vec<f32> = sizes
            .iter()
            .copied()
            .filter(|&size| size >= negligible)
            .collect();
        rising.sort_unstable_by(f32::total_cmp);
        let exhausts_allowance = |size: &f32| {
            allowance -= size;
            allowance <= 0.0
        };
        let least = rising.into_iter().find(exhausts_allowance).unwrap_or(0.0);

        let first_bin = sizes.iter().position(|&size| size >= least).unwrap_or(0);
        let last_bin = sizes.iter().rposition(|&size| size >= least).unwrap_or(0);
        let weight = |bin: usize| {
            if sizes[bin] >= least {
                spectrum[bin]
            } else {
                Complex32::ZERO
            }
        };
        Self {
            first_bin,
            weights: (first_bin..=last_bin).map(weight).collect(),
        }
    }

    pub(super) fn end_bin(&self) -> usize {
        self.first_bin + self.weights.len()
    }

    #[inline(always)]
    pub(super) fn apply<S: Simd>(&self, simd: S, spectrum: &[Lanes<S>]) -> Lanes<S> {
        let (mut by_real, mut by_imaginary) = (Lanes::zero(simd), Lanes::zero(simd));
        for (bin, weight) in spectrum[self.first_bin..].iter().zip(&self.weights) {
            by_real.re = bin.re.mul_add(weight.re, by_real.re);
            by_real.im = bin.im.mul_add(weight.re, by_real.im);
            by_imaginary.re = bin.re.mul_add(weight.im, by_imaginary.re);
            by_imaginary.im = bin.im.mul_add(weight.im, by_imaginary.im);
        }
        by_real - by_imaginary.times_minus_i()
    }
}

/// A complex tone under a Hann window of about `length` samples, in the middle of an FFT's frame.
fn wavelet(frequency: f64, length: f64, norm: Norm, fft_samples: usize) -> Vec<Complex32> {
    let first = (-length / 2.0).floor();
    let count = ((length / 2.0).floor() - first) as usize;
    // Turning two phasors is much cheaper than a sine for each sample.
    let turning = |start: f64, step: f64| {
        let step = Complex64::cis(TAU * step);
        std::iter::successors(Some(Complex64::cis(TAU * start)), move |phasor| {
            Some(phasor * step)
        })
    };
    let hann: Vec<f64> = turning(0.0, 1.0 / count as f64)
        .take(count)
        .map(|phasor| 0.5 - 0.5 * phasor.re)
        .collect();
    let gain = length.sqrt() / fft_samples as f64 / norm.of(&hann);

    let mut filter = vec![Complex32::ZERO; fft_samples];
    let tone = turning(first * frequency, frequency);
    for ((sample, weight), tone) in filter[(fft_samples - count) / 2..]
        .iter_mut()
        .zip(hann)
        .zip(tone)
    {
        let value = tone * (weight * gain);
        *sample = Complex32::new(value.re as f32, value.im as f32);
    }
    filter
}
