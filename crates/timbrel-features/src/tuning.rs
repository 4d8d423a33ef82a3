//! How far a recording is from A440.

use std::ops::Range;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::{check_rate, within};
use crate::parallel::{self, TASK_FRAMES};
use crate::segment::{Segment, check_all};
use crate::simd::{splat, vectorised};
use crate::spectrum::{Input, Transform, Walk};
use crate::{Framing, Result, Signal, cqt};

pub(crate) const A0_HZ: f64 = 27.5;

const PEAKS_HZ: Range<f64> = 150.0..4000.0;
/// Peaks count from this share of their frame's highest bin.
const PEAK_THRESHOLD: f32 = 0.1;
const HISTOGRAM_CELLS: usize = 100;

/// How far the notes are from those of A440.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tuning {
    /// Estimated from the whole signal, over all channels together. This cannot be streamed.
    Estimated,
    /// Sharp by this fraction of one of the feature's bins, from −1 to 1.
    Bins(f64),
}

impl Tuning {
    /// No deviation.
    pub const A440: Self = Self::Bins(0.0);

    /// The deviation, if it is given.
    pub(crate) fn checked(self) -> Result<Option<f64>> {
        match self {
            Self::Estimated => Ok(None),
            Self::Bins(bins) => within("tuning", bins, -1.0..=1.0).map(|()| Some(bins)),
        }
    }
}

/// How sharp a signal is, in bins from −0.5 to 0.49: `librosa.estimate_tuning`.
///
/// It is the commonest deviation among the louder half of the spectral peaks between 150 Hz and
/// 4 kHz, in frames of 2048 samples. Silence gives 0.
///
/// ```
/// let hz = 440.0 * 2_f64.powf(0.25 / 12.0) * 4.0;
/// let tone: Vec<f32> = (0..22_050).map(|n| (std::f64::consts::TAU * hz * n as f64 / 22_050.0).sin() as f32).collect();
/// let semitones = timbrel_features::estimate_tuning(&tone, 22_050, 12)?;
/// assert!((semitones - 0.25).abs() < 0.02);
/// # Ok::<(), timbrel_features::Error>(())
/// ```
pub fn estimate_tuning<'a>(
    signal: impl Into<Signal<'a>>,
    rate_hz: u32,
    bins_per_octave: usize,
) -> Result<f64> {
    let signal = signal.into();
    check_rate(rate_hz)?;
    cqt::check_bins_per_octave(bins_per_octave)?;
    signal.whole_length()?;
    of_samples(
        &Segment::of_each(&signal.planar()),
        rate_hz,
        bins_per_octave,
    )
}

pub(crate) fn of_samples(
    channels: &[Segment<'_>],
    rate_hz: u32,
    bins_per_octave: usize,
) -> Result<f64> {
    check_all(channels)?;
    let framing = Framing::new(2048, 512);
    let transform = Transform::new(&framing);
    let inputs: Vec<_> = channels
        .iter()
        .map(|&signal| Input::Samples(&transform, signal))
        .collect();
    let frames = framing.frames(channels[0].samples.len());
    let search = Search {
        bin_hz: framing.bin_hz(rate_hz),
        bins_per_octave,
        in_magnitudes: true,
    };
    Ok(search.run(&inputs, frames))
}

/// An estimate of the tuning from spectra.
pub(crate) struct Search {
    pub(crate) bin_hz: f64,
    pub(crate) bins_per_octave: usize,
    /// librosa looks for peaks in magnitudes, but in powers for `chroma_stft`.
    pub(crate) in_magnitudes: bool,
}

#[derive(Clone, Copy)]
struct Peak {
    height: f32,
    bin: f32,
}

impl Search {
    pub(crate) fn run(&self, channels: &[Input<'_>], frames: usize) -> f64 {
        let tasks = parallel::map((0..frames).step_by(TASK_FRAMES), |first| {
            let frames = first..frames.min(first + TASK_FRAMES);
            vectorised!(simd => self.peaks(simd, channels, frames))
        });
        // Heights are positive, so their bits sort as they do.
        let mut heights: Vec<u32> = tasks
            .iter()
            .flatten()
            .map(|peak| peak.height.to_bits())
            .collect();
        if heights.is_empty() {
            return 0.0;
        }
        let middle = heights.len() / 2;
        let median = f32::from_bits(*heights.select_nth_unstable(middle).1);

        let histograms = parallel::map(tasks, |peaks| self.histogram(&peaks, median));
        let count = |cell: &usize| histograms.iter().map(|counts| counts[*cell]).sum::<usize>();
        // Of equal counts, the flattest wins.
        let fullest = (0..HISTOGRAM_CELLS)
            .rev()
            .max_by_key(count)
            .unwrap_or_default();
        fullest as f64 / HISTOGRAM_CELLS as f64 - 0.5
    }

    fn histogram(&self, peaks: &[Peak], least_height: f32) -> [usize; HISTOGRAM_CELLS] {
        let mut counts = [0; HISTOGRAM_CELLS];
        for peak in peaks.iter().filter(|peak| peak.height >= least_height) {
            // Single precision rounds as librosa does, which decides near ties the same way.
            let hz = (f64::from(peak.bin) * self.bin_hz) as f32;
            let bins = self.bins_per_octave as f32 * (hz / A0_HZ as f32).log2();
            let cells = (f64::from(bins) + 0.5) * HISTOGRAM_CELLS as f64;
            counts[cells as usize % HISTOGRAM_CELLS] += 1;
        }
        counts
    }

    #[inline(always)]
    fn peaks<S: Simd>(&self, simd: S, channels: &[Input<'_>], frames: Range<usize>) -> Vec<Peak> {
        let top_bin = channels[0].bins() - 1;
        let bin_from = |hz: f64| ((hz / self.bin_hz).ceil() as usize).min(top_bin);
        let with_neighbours = bin_from(PEAKS_HZ.start) - 1..bin_from(PEAKS_HZ.end) + 1;
        let mut heights = vec![splat(simd, 0.0); with_neighbours.len()];
        let mut walk = Walk::new(simd, channels[0]);
        let mut peaks = Vec::new();
        for &channel in channels {
            walk.seek(channel, frames.start as i64, frames.len());
            for frame in frames.clone().step_by(S::f32s::LEN) {
                walk.advance(false);
                let mut highest = splat(simd, 0.0);
                for &power in &walk.power {
                    highest = highest.max(power);
                }
                heights.copy_from_slice(&walk.power[with_neighbours.clone()]);
                if self.in_magnitudes {
                    for height in heights.iter_mut().chain([&mut highest]) {
                        *height = height.sqrt();
                    }
                }
                let real_lanes = (1 << (frames.end - frame).min(S::f32s::LEN)) - 1;
                let least = highest * PEAK_THRESHOLD;
                for (bin, &[below, here, above]) in
                    (with_neighbours.start + 1..).zip(heights.array_windows())
                {
                    let is_peak = here.simd_gt(below.max(least)) & here.simd_ge(above);
                    let mut lanes = is_peak.to_bitmask() & real_lanes;
                    if lanes == 0 {
                        continue;
                    }
                    // The top of the parabola through the three bins.
                    let slope = (above - below) * 0.5;
                    let shift = slope / ((here - below) + (here - above));
                    let (height, place) = (here + slope * shift * 0.5, shift + bin as f32);
                    while lanes != 0 {
                        let lane = lanes.trailing_zeros() as usize;
                        peaks.push(Peak {
                            height: height[lane],
                            bin: place[lane],
                        });
                        lanes &= lanes - 1;
                    }
                }
            }
        }
        peaks
    }
}
