//! The transforms that keep the phase.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use ndarray::{Array2, Array3, ArrayView3};
use num_complex::Complex32;

use crate::cqt::CqtPlan;
use crate::error::check_rate;
use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::segment::{Segment, check_task};
use crate::simd::vectorised;
use crate::spectrum::{Spectra, Transform};
use crate::steps::{check_size, flat_mut};
use crate::{Cqt, Framing, Result, Signal, Tuning, inverse, tuning};

/// The short-time Fourier transform and its inverse: `librosa.stft` and `librosa.istft`.
///
/// X\[k, t\] = Σₙ w\[n\] · x\[t · hop + n − fft / 2\] · e^(−2πikn / fft)
///
/// ```
/// use timbrel_features::{Framing, Stft};
///
/// let signal: Vec<f32> = (0..4000).map(|n| (n as f32 * 0.05).sin()).collect();
/// let stft = Stft::new(&Framing::new(512, 128))?;
/// let spectra = stft.forward(&signal)?;
/// assert_eq!(spectra.dim(), (1, 257, 32));
/// let restored = stft.inverse(spectra.view(), signal.len())?;
/// assert!(restored.iter().zip(&signal).all(|(ours, given)| (ours - given).abs() < 1e-5));
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stft {
    transform: Transform,
}

impl Stft {
    /// Checks the frames, and plans the transform.
    pub fn new(framing: &Framing) -> Result<Self> {
        framing.check()?;
        Ok(Self {
            transform: Transform::new(framing),
        })
    }

    /// The spectra of a whole signal, as (channels, bins, frames).
    pub fn forward<'a>(&self, signal: impl Into<Signal<'a>>) -> Result<Array3<Complex32>> {
        self.of_signal(&signal.into())
    }

    /// The (channels, samples) whose spectra are nearest to these, by weighted overlap-add.
    ///
    /// `samples` is the length that is wanted. A sample that no window covers is zero. Frames that
    /// leave gaps between their windows are refused.
    pub fn inverse(
        &self,
        spectra: ArrayView3<'_, Complex32>,
        samples: usize,
    ) -> Result<Array2<f32>> {
        inverse::overlap_add(self.transform.framing(), spectra, samples)
    }

    fn of_signal(&self, signal: &Signal<'_>) -> Result<Array3<Complex32>> {
        let framing = self.transform.framing();
        let size = (framing.bins(), framing.frames(signal.whole_length()?));
        let fill: Fill<'_> =
            &|signal, frames, rows| vectorised!(simd => self.kernel(simd, signal, frames, rows));
        in_tasks(
            &Segment::of_each(&signal.planar()),
            framing.hop_samples,
            size,
            fill,
        )
    }

    #[inline(always)]
    fn kernel<S: Simd>(
        &self,
        simd: S,
        signal: Segment<'_>,
        frames: Range<i64>,
        rows: &mut [&mut [f32]],
    ) {
        let count = (frames.end - frames.start) as usize;
        let mut spectra = Spectra::new(simd, &self.transform);
        spectra.seek(signal, frames.start, count);
        for frame in (0..count).step_by(S::f32s::LEN) {
            for (bin, row) in spectra.next_complex().iter().zip(rows.iter_mut()) {
                bin.store(row, frame);
            }
        }
    }
}

/// The complex constant-Q transform: `librosa.cqt`. For a real view of it, see [`Cqt::part`].
///
/// ```
/// use timbrel_features::{ConstantQ, Cqt};
///
/// let a4: Vec<f32> = (0..22_050).map(|n| (n as f32 * 0.125_38).sin()).collect();
/// let bins = ConstantQ::new(&Cqt::for_rate(22_050), 22_050, 512)?.forward(&a4)?;
/// assert!(bins[[0, 45, 20]].norm() > 50.0 * bins[[0, 40, 20]].norm());
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ConstantQ {
    cqt: Cqt,
    rate_hz: u32,
    framing: Framing,
    /// Missing while it waits for the signal's tuning.
    plan: Option<CqtPlan>,
}

impl ConstantQ {
    /// Checks the settings, and plans the transform.
    pub fn new(cqt: &Cqt, rate_hz: u32, hop_samples: usize) -> Result<Self> {
        check_rate(rate_hz)?;
        let mut framing = Framing::for_rate(rate_hz);
        framing.hop_samples = hop_samples;
        framing.check()?;
        Ok(Self {
            cqt: *cqt,
            rate_hz,
            framing,
            plan: cqt.plan(rate_hz, &framing)?,
        })
    }

    /// The transform of a whole signal, as (channels, bins, frames).
    pub fn forward<'a>(&self, signal: impl Into<Signal<'a>>) -> Result<Array3<Complex32>> {
        self.of_signal(&signal.into())
    }

    fn of_signal(&self, signal: &Signal<'_>) -> Result<Array3<Complex32>> {
        let samples = signal.whole_length()?;
        let channels = signal.planar();
        let channels = Segment::of_each(&channels);
        let plan = match &self.plan {
            Some(plan) => Cow::Borrowed(plan),
            None => {
                let bins = tuning::of_samples(&channels, self.rate_hz, self.cqt.bins_per_octave)?;
                let tuned = self
                    .cqt
                    .with_tuning(Tuning::Bins(bins))
                    .plan(self.rate_hz, &self.framing)?;
                Cow::Owned(tuned.expect("the tuning is given"))
            }
        };
        let size = (self.cqt.bins, plan.frames_of(samples as u64) as usize);
        in_tasks(
            &channels,
            self.framing.hop_samples,
            size,
            &|signal, frames, rows| plan.run(signal, frames, None, rows),
        )
    }
}

/// Fills one channel's rows with some frames, real and imaginary parts in turn.
type Fill<'a> = &'a (dyn Fn(Segment<'_>, Range<i64>, &mut [&mut [f32]]) + Sync);

fn in_tasks(
    channels: &[Segment<'_>],
    hop_samples: usize,
    (bins, frames): (usize, usize),
    fill: Fill<'_>,
) -> Result<Array3<Complex32>> {
    let dim = (channels.len(), bins, frames);
    check_size(dim)?;
    // Zeroed memory comes untouched from the system, so the threads are the first to write to it.
    let mut output =
        Array3::from_shape_vec(dim, bytemuck::zeroed_vec(channels.len() * bins * frames))
            .expect("the length is the product");
    let tasks = pieces_of_rows(bytemuck::cast_slice_mut(flat_mut(&mut output)), frames, 2);
    let outcomes = parallel::map(
        (0..).step_by(TASK_FRAMES).zip(tasks),
        |(first, mut rows)| {
            let own = first..(first + TASK_FRAMES as i64).min(frames as i64);
            check_task(channels, hop_samples, own.clone(), own.end == frames as i64)?;
            for (&signal, rows) in channels.iter().zip(rows.chunks_mut(bins)) {
                fill(signal, own.clone(), rows);
            }
            Ok(())
        },
    );
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(output)
}
