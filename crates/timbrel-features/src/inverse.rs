//! The inverse STFT of Griffin and Lim: overlap-add, divided by the sum of the squared windows.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis};
use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner};

use crate::parallel::{self, TASK_FRAMES};
use crate::simd::vectorised;
use crate::steps::check_size;
use crate::{Error, Framing, Result};

/// Spectra are turned from columns into rows this many at a time.
const BLOCK_FRAMES: usize = 64;
/// This many bins are read side by side, so that their cache misses overlap.
const BLOCK_BINS: usize = 16;
/// A smaller sum of squared windows counts as no window at all.
const MIN_COVER: f32 = 1e-20;
const MAX_MAGNITUDE: f32 = 1e18;

struct Inverse<'a> {
    framing: &'a Framing,
    taper: Vec<f32>,
    fft: &'a dyn ComplexToReal<f32>,
}

pub(crate) fn overlap_add(
    framing: &Framing,
    spectra: ArrayView3<'_, Complex32>,
    samples: usize,
) -> Result<Array2<f32>> {
    let (channels, bins, frames) = spectra.dim();
    if bins != framing.bins() || spectra.is_empty() {
        let cure = format!(
            "give (channels, {}, frames), with at least one frame",
            framing.bins()
        );
        return Err(Error::shape(format!("the shape {:?}", spectra.dim()), cure));
    }
    if samples == 0 {
        return Err(Error::EmptySignal { channels });
    }
    check_size((channels, 1, samples))?;
    let (taper, hop) = (framing.taper(), framing.hop_samples);
    let is_covered = |phase| {
        taper
            .iter()
            .skip(phase)
            .step_by(hop)
            .any(|weight| weight * weight > MIN_COVER)
    };
    if frames > 1 && !(0..hop).all(is_covered) {
        let cure = format!(
            "the windows leave gaps, so the inverse needs a hop of {} or less",
            framing.window_samples / 2
        );
        return Err(Error::setting("hop_samples", hop, cure));
    }

    let fft = RealFftPlanner::new().plan_fft_inverse(framing.fft_samples);
    let inverse = Inverse {
        framing,
        taper,
        fft: &*fft,
    };
    let mut signal = Array2::zeros((channels, samples));
    let task_samples = (TASK_FRAMES * hop).max(4 * framing.fft_samples);
    let mut tasks = Vec::new();
    for (spectra, row) in spectra.outer_iter().zip(signal.outer_iter_mut()) {
        let pieces = row
            .into_slice()
            .expect("the array is new")
            .chunks_mut(task_samples);
        tasks.extend(
            (0..)
                .step_by(task_samples)
                .zip(pieces)
                .map(|(start, piece)| (spectra, start, piece)),
        );
    }
    let are_usable = parallel::map(
        tasks,
        |(spectra, start, piece)| vectorised!(_simd => inverse.fill(spectra, start, piece)),
    );
    if are_usable.contains(&false) {
        let is_unusable = |(_, bin): &(_, &Complex32)| !(0.0..=MAX_MAGNITUDE).contains(&bin.norm());
        if let Some((index, bin)) = spectra.indexed_iter().find(is_unusable) {
            let cure = "give spectra of finite magnitude, up to 1e18";
            return Err(Error::Value {
                index,
                value: bin.norm(),
                cure,
            });
        }
    }
    Ok(signal)
}

impl Inverse<'_> {
    /// Restores the samples from `start` on, and tells whether all are finite.
    #[inline(always)]
    fn fill(&self, spectra: ArrayView2<'_, Complex32>, start: i64, piece: &mut [f32]) -> bool {
        let (framing, (bins, frames)) = (self.framing, spectra.dim());
        let (length, end) = (framing.fft_samples as i64, start + piece.len() as i64);
        let frames_before = |position: i64| {
            let frame =
                (position - 1 - framing.start_of(0)).div_euclid(framing.hop_samples as i64) + 1;
            frame.clamp(0, frames as i64) as usize
        };
        let overlapping = frames_before(start - length + 1)..frames_before(end);

        let mut cover = vec![0.0_f32; piece.len()];
        let stride = bins.next_multiple_of(BLOCK_BINS);
        let mut block = vec![Complex32::ZERO; BLOCK_FRAMES.min(frames) * stride];
        let (mut samples, mut scratch) = (self.fft.make_output_vec(), self.fft.make_scratch_vec());
        for first in overlapping.clone().step_by(BLOCK_FRAMES) {
            let own = first..overlapping.end.min(first + BLOCK_FRAMES);
            columns_to_rows(spectra.slice_axis(Axis(1), own.clone().into()), &mut block);
            for (frame, spectrum) in own.zip(block.chunks_exact_mut(stride)) {
                let spectrum = &mut spectrum[..bins];
                // No real signal has these parts.
                spectrum[0].im = 0.0;
                if length % 2 == 0 {
                    spectrum[bins - 1].im = 0.0;
                }
                self.fft
                    .process_with_scratch(spectrum, &mut samples, &mut scratch)
                    .expect("the buffers have the plan's sizes");

                let offset = framing.start_of(frame as i64) - start;
                let (skipped, at) = ((-offset).max(0) as usize, offset.max(0) as usize);
                let sums = piece[at..].iter_mut().zip(&mut cover[at..]);
                for ((sum, cover), (sample, weight)) in
                    sums.zip(samples[skipped..].iter().zip(&self.taper[skipped..]))
                {
                    *sum += sample * weight;
                    *cover += weight * weight;
                }
            }
        }

        // Both loops are free of branches, so that they become vector code.
        let sizes = piece.iter().map(|sample| sample.abs().to_bits());
        let are_finite = sizes.fold(0, u32::max) <= MAX_MAGNITUDE.to_bits();
        for (sample, &cover) in piece.iter_mut().zip(&cover) {
            let kept = f32::from(u8::from(cover > MIN_COVER));
            *sample *= kept / (cover.max(MIN_COVER) * length as f32);
        }
        are_finite
    }
}

#[inline(always)]
fn columns_to_rows(columns: ArrayView2<'_, Complex32>, rows: &mut [Complex32]) {
    let (bins, frames) = columns.dim();
    let stride = bins.next_multiple_of(BLOCK_BINS);
    for first in (0..bins).step_by(BLOCK_BINS) {
        let abreast: [_; BLOCK_BINS] =
            std::array::from_fn(|bin| columns.row((first + bin).min(bins - 1)));
        for (frame, row) in (0..frames).zip(rows.chunks_exact_mut(stride)) {
            for (place, values) in row[first..][..BLOCK_BINS].iter_mut().zip(&abreast) {
                *place = values[frame];
            }
        }
    }
}
