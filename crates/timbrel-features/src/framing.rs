//! How a signal is cut into frames.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::within;

pub(crate) const MAX_FFT_SAMPLES: usize = 1 << 18;
const MAX_HOP_SAMPLES: usize = 1 << 24;

/// The size, spacing and taper of frames. All features of a recipe share them.
///
/// ```
/// use timbrel_features::{Framing, Window};
///
/// let speech = Framing::new(512, 160).with_window(Window::Hamming).with_window_samples(400);
/// assert_eq!(speech.frames(16_000), 101);
/// assert_eq!(Framing::for_rate(96_000), Framing::new(4096, 1024));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Framing {
    /// The length of a frame and of its FFT. Powers of two are fastest.
    pub fft_samples: usize,
    /// The distance from one frame to the next.
    pub hop_samples: usize,
    /// The taper.
    pub window: Window,
    /// The length of the taper, which lies in the middle of the frame.
    pub window_samples: usize,
    /// What lies beyond the ends of the signal.
    pub padding: Padding,
}

/// A taper, in its periodic form, as `scipy.signal.get_window` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Window {
    /// A raised cosine that reaches zero.
    Hann,
    /// A raised cosine on a pedestal of 0.08.
    Hamming,
    /// Three cosine terms, with side lobes at −58 dB.
    Blackman,
    /// Four cosine terms, with side lobes at −92 dB.
    BlackmanHarris,
    /// A triangle that reaches zero.
    Bartlett,
    /// No taper.
    Rectangular,
}

/// Where frames lie, and what fills the parts of them that are outside the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Padding {
    /// Frame `t` is centred on sample `t · hop`, with silence beyond the ends, as in librosa.
    Zeros,
    /// Frames are centred, and the signal is mirrored at its ends, as in torchaudio.
    Reflect,
    /// Frame `t` starts at sample `t · hop`, and only whole frames count. A signal shorter than
    /// one frame is filled up with silence.
    None,
}

impl Framing {
    /// Centred frames under a Hann window, with silence beyond the ends.
    pub fn new(fft_samples: usize, hop_samples: usize) -> Self {
        Self {
            fft_samples,
            hop_samples,
            window: Window::Hann,
            window_samples: fft_samples,
            padding: Padding::Zeros,
        }
    }

    /// An FFT of 2048 and a hop of 512, doubled above 48 kHz and at every doubling of that rate.
    pub fn for_rate(rate_hz: u32) -> Self {
        let factor = rate_hz.div_ceil(48_000).next_power_of_two() as usize;
        Self::new(2048 * factor, 512 * factor)
    }

    /// The same frames under another taper.
    #[must_use]
    pub fn with_window(self, window: Window) -> Self {
        Self { window, ..self }
    }

    /// The same frames under a taper that is shorter than the FFT.
    #[must_use]
    pub fn with_window_samples(self, window_samples: usize) -> Self {
        Self {
            window_samples,
            ..self
        }
    }

    /// The same frames with other padding.
    #[must_use]
    pub fn with_padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// How many frames a signal of this length has.
    pub fn frames(&self, samples: usize) -> usize {
        self.frames_of(samples as u64) as usize
    }

    /// How many frequencies the spectrum of a frame has, from 0 Hz to Nyquist.
    pub fn bins(&self) -> usize {
        self.fft_samples / 2 + 1
    }

    pub(crate) fn frames_of(&self, samples: u64) -> u64 {
        let padded = samples + 2 * self.lead_samples() as u64;
        1 + padded.saturating_sub(self.fft_samples as u64) / self.hop_samples.max(1) as u64
    }

    /// How far the first frame starts before the signal.
    pub(crate) fn lead_samples(&self) -> usize {
        match self.padding {
            Padding::Zeros | Padding::Reflect => self.fft_samples / 2,
            Padding::None => 0,
        }
    }

    /// The position of a frame's first sample.
    pub(crate) fn start_of(&self, frame: i64) -> i64 {
        frame * self.hop_samples as i64 - self.lead_samples() as i64
    }

    pub(crate) fn bin_hz(&self, rate_hz: u32) -> f64 {
        f64::from(rate_hz) / self.fft_samples as f64
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("fft_samples", self.fft_samples, 2..=MAX_FFT_SAMPLES)?;
        within("hop_samples", self.hop_samples, 1..=MAX_HOP_SAMPLES)?;
        within("window_samples", self.window_samples, 2..=self.fft_samples)
    }

    /// The weight of each sample of a frame.
    pub(crate) fn taper(&self) -> Vec<f32> {
        let mut taper = vec![0.0; self.fft_samples];
        let margin = (self.fft_samples - self.window_samples) / 2;
        for (n, weight) in taper[margin..][..self.window_samples]
            .iter_mut()
            .enumerate()
        {
            *weight = self.window.at(n as f64 / self.window_samples as f64) as f32;
        }
        taper
    }
}

impl Window {
    /// The weight at `phase`, which runs from 0 to 1 over the window.
    pub(crate) fn at(self, phase: f64) -> f64 {
        let cosine_terms: &[f64] = match self {
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::BlackmanHarris => &[0.35875, -0.48829, 0.14128, -0.01168],
            Self::Bartlett => return 1.0 - (2.0 * phase - 1.0).abs(),
            Self::Rectangular => return 1.0,
        };
        (1..cosine_terms.len()).fold(cosine_terms[0], |sum, k| {
            sum + cosine_terms[k] * (TAU * k as f64 * phase).cos()
        })
    }
}
