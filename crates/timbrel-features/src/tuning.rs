//! How far a recording is from A440.

use std::ops::Range;

use fearless_simd::prelude::*;
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::error::{check_rate, within};
use crate::parallel::{self, TASK_FRAMES};
use crate::segment::{Segment, check_all};
use crate::simd::{splat, vectorised};
use crate::spectrum::{Input, Transform, Walk};
use crate::{Framing, Result, Signal, chroma, cqt};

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
    let search = Search::for_cqt(rate_hz, bins_per_octave);
    let transform = Transform::new(&search.framing);
    let inputs: Vec<_> = channels
        .iter()
        .map(|&signal| Input::Samples(&transform, signal))
        .collect();
    let frames = search.framing.frames(channels[0].samples.len());
    Ok(search.run(&inputs, frames))
}

/// An estimate of the tuning from spectra.
pub(crate) struct Search {
    pub(crate) framing: Framing,
    bin_hz: f64,
    bins_per_octave: usize,
    /// librosa looks for peaks in magnitudes, but in powers for `chroma_stft`.
    in_magnitudes: bool,
}

#[derive(Clone, Copy)]
struct Peak {
    height: f32,
    bin: f32,
}

type Histogram = [usize; HISTOGRAM_CELLS];

/// The height that has `rank` lower ones.
fn height_of_rank<'a>(peaks: impl Iterator<Item = &'a Peak>, rank: usize) -> Option<f32> {
    // Heights are positive, so their bits sort as they do.
    let mut heights: Vec<u32> = peaks.map(|peak| peak.height.to_bits()).collect();
    (rank < heights.len()).then(|| f32::from_bits(*heights.select_nth_unstable(rank).1))
}

/// The deviation that is commonest in all histograms together. Of equal counts, the flattest wins.
fn commonest(histograms: &[Histogram]) -> f64 {
    let count = |cell: &usize| histograms.iter().map(|counts| counts[*cell]).sum::<usize>();
    let fullest = (0..HISTOGRAM_CELLS).rev().max_by_key(count);
    fullest.unwrap_or_default() as f64 / HISTOGRAM_CELLS as f64 - 0.5
}

impl Search {
    pub(crate) fn for_cqt(rate_hz: u32, bins_per_octave: usize) -> Self {
        Self {
            bins_per_octave,
            in_magnitudes: true,
            ..Self::for_chroma(rate_hz, Framing::new(2048, 512))
        }
    }

    pub(crate) fn for_chroma(rate_hz: u32, framing: Framing) -> Self {
        Self {
            framing,
            bin_hz: framing.bin_hz(rate_hz),
            bins_per_octave: chroma::CLASSES,
            in_magnitudes: false,
        }
    }

    pub(crate) fn run(&self, channels: &[Input<'_>], frames: usize) -> f64 {
        let tasks = self.peaks_by_task(channels, frames);
        let middle = tasks.iter().map(Vec::len).sum::<usize>() / 2;
        height_of_rank(tasks.iter().flatten(), middle).map_or(0.0, |median| {
            commonest(&parallel::map(tasks, |peaks| {
                self.histogram(&peaks, median)
            }))
        })
    }

    /// The result of [`run`](Self::run), from two readings of the power spectra in blocks.
    ///
    /// An hour has too many peaks to keep. The first reading finds a narrow band of heights that
    /// holds the median, and the second keeps only the peaks in that band.
    pub(crate) fn run_on_blocks<E>(
        &self,
        mut read: impl FnMut(&mut dyn FnMut(Array3<f32>)) -> Result<(), E>,
    ) -> Result<f64, E> {
        let peaks_of = |power: Array3<f32>| {
            let channels: Vec<_> = power.outer_iter().map(Input::Power).collect();
            self.peaks_by_task(&channels, power.dim().2).concat()
        };
        let band_of = |peak: &Peak| (peak.height.to_bits() >> 16) as usize;
        let mut counts = vec![0_usize; 1 << 16];
        read(&mut |power| {
            for peak in peaks_of(power) {
                counts[band_of(&peak)] += 1;
            }
        })?;
        let mut rank = counts.iter().sum::<usize>() / 2;
        let holds_median =
            |&count: &usize| rank.checked_sub(count).map(|left| rank = left).is_none();
        let Some(band) = counts.iter().position(holds_median) else {
            return Ok(0.0);
        };

        let (mut above, mut inside) = ([0; HISTOGRAM_CELLS], Vec::new());
        let top_of_band = f32::from_bits((band as u32 + 1) << 16);
        read(&mut |power| {
            let peaks = peaks_of(power);
            inside.extend(peaks.iter().filter(|peak| band_of(peak) == band));
            for (total, count) in above.iter_mut().zip(self.histogram(&peaks, top_of_band)) {
                *total += count;
            }
        })?;
        let median = height_of_rank(inside.iter(), rank).unwrap_or(top_of_band);
        Ok(commonest(&[above, self.histogram(&inside, median)]))
    }

    fn peaks_by_task(&self, channels: &[Input<'_>], frames: usize) -> Vec<Vec<Peak>> {
        parallel::map((0..frames).step_by(TASK_FRAMES), |first| {
            let frames = first..frames.min(first + TASK_FRAMES);
            vectorised!(simd => self.peaks(simd, channels, frames))
        })
    }

    fn histogram(&self, peaks: &[Peak], least_height: f32) -> Histogram {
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
