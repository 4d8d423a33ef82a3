//! Mel bands.

use serde::{Deserialize, Serialize};

use crate::error::within;
use crate::framing::MAX_FFT_SAMPLES;
use crate::spectrum::FilterBank;
use crate::{Error, Framing, Result};

const MAX_BANDS: usize = 4096;

/// Triangular filters that are evenly spaced in mels, as in `librosa.filters.mel`.
///
/// ```
/// use timbrel_features::{Mel, MelScale};
///
/// assert_eq!(Mel::for_rate(16_000).with_bands(96), Mel::new(96, 30.0, 8000.0));
/// let htk = Mel::new(40, 0.0, 8000.0).with_scale(MelScale::Htk).with_unit_area(false);
/// assert_eq!(htk.centres_hz().len(), 40);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Mel {
    /// The number of filters.
    pub bands: usize,
    /// Where the first filter starts.
    pub min_hz: f64,
    /// Where the last filter ends.
    pub max_hz: f64,
    /// The formula for mels.
    pub scale: MelScale,
    /// Whether each triangle has an area of 1 (librosa's `norm="slaney"`), or a height of 1.
    pub unit_area: bool,
}

/// A formula that turns hertz into mels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MelScale {
    /// Linear up to 1 kHz and logarithmic above, from Slaney's Auditory Toolbox.
    Slaney,
    /// 2595 · log10(1 + f / 700), from the HTK toolkit.
    Htk,
}

impl MelScale {
    const KNEE_HZ: f64 = 1000.0;
    const KNEE_MELS: f64 = 15.0;

    fn mels(self, hz: f64) -> f64 {
        match self {
            Self::Htk => 2595.0 * (1.0 + hz / 700.0).log10(),
            Self::Slaney if hz < Self::KNEE_HZ => hz * Self::KNEE_MELS / Self::KNEE_HZ,
            Self::Slaney => Self::KNEE_MELS + 27.0 * (hz / Self::KNEE_HZ).log(6.4),
        }
    }

    fn hz(self, mels: f64) -> f64 {
        match self {
            Self::Htk => 700.0 * (10_f64.powf(mels / 2595.0) - 1.0),
            Self::Slaney if mels < Self::KNEE_MELS => mels * Self::KNEE_HZ / Self::KNEE_MELS,
            Self::Slaney => Self::KNEE_HZ * 6.4_f64.powf((mels - Self::KNEE_MELS) / 27.0),
        }
    }
}

impl Mel {
    /// Filters of unit area on Slaney's scale, as librosa makes them by default.
    pub fn new(bands: usize, min_hz: f64, max_hz: f64) -> Self {
        Self {
            bands,
            min_hz,
            max_hz,
            scale: MelScale::Slaney,
            unit_area: true,
        }
    }

    /// 256 bands from 30 Hz to the lower of 16 kHz and Nyquist.
    pub fn for_rate(rate_hz: u32) -> Self {
        Self::new(256, 30.0, (f64::from(rate_hz) / 2.0).min(16_000.0))
    }

    /// The same range in another number of bands.
    #[must_use]
    pub fn with_bands(self, bands: usize) -> Self {
        Self { bands, ..self }
    }

    /// The same range on another scale.
    #[must_use]
    pub fn with_scale(self, scale: MelScale) -> Self {
        Self { scale, ..self }
    }

    /// The same filters with an area of 1, or else a height of 1.
    #[must_use]
    pub fn with_unit_area(self, unit_area: bool) -> Self {
        Self { unit_area, ..self }
    }

    /// The frequency at the peak of each filter.
    pub fn centres_hz(&self) -> Vec<f64> {
        self.corners_hz()[1..=self.bands].to_vec()
    }

    /// Band `b` rises from corner `b` to corner `b + 1`, and falls to corner `b + 2`.
    fn corners_hz(&self) -> Vec<f64> {
        let (low, high) = (self.scale.mels(self.min_hz), self.scale.mels(self.max_hz));
        let step = (high - low) / (self.bands + 1) as f64;
        (0..self.bands + 2)
            .map(|corner| self.scale.hz(low + step * corner as f64))
            .collect()
    }

    pub(crate) fn plan(&self, rate_hz: u32, framing: &Framing) -> Result<FilterBank> {
        within("bands", self.bands, 1..=MAX_BANDS)?;
        within("max_hz", self.max_hz, 0.0..=f64::from(rate_hz) / 2.0)?;
        if !(0.0..self.max_hz).contains(&self.min_hz) {
            let cure = format!("use a value from 0 to below max_hz, {}", self.max_hz);
            return Err(Error::setting("min_hz", self.min_hz, cure));
        }

        let bank = self.filters(rate_hz, framing);
        let empty = bank.empty_filters();
        if empty == 0 {
            return Ok(bank);
        }
        let enough = (1..=MAX_FFT_SAMPLES.ilog2())
            .map(|exponent| Framing::new(1 << exponent, 1))
            .filter(|larger| larger.fft_samples > framing.fft_samples)
            .find(|larger| self.filters(rate_hz, larger).empty_filters() == 0);
        Err(match enough {
            Some(enough) => Error::EmptyMelBands {
                empty,
                bands: self.bands,
                fft_samples: framing.fft_samples,
                enough_fft_samples: enough.fft_samples,
            },
            None => Error::setting(
                "bands",
                self.bands,
                "no FFT fills such narrow bands, so use fewer, or a wider range",
            ),
        })
    }

    fn filters(&self, rate_hz: u32, framing: &Framing) -> FilterBank {
        let bin_hz = framing.bin_hz(rate_hz);
        let mut bank = FilterBank::default();
        for &[low, peak, high] in self.corners_hz().array_windows() {
            let height = if self.unit_area {
                2.0 / (high - low)
            } else {
                1.0
            };
            let first = (low / bin_hz) as usize + 1;
            let end = ((high / bin_hz).ceil() as usize).min(framing.bins());
            let weights = (first..end).map(|bin| {
                let hz = bin as f64 * bin_hz;
                let slope = ((hz - low) / (peak - low)).min((high - hz) / (high - peak));
                (height * slope.max(0.0)) as f32
            });
            bank.push(first, weights);
        }
        bank
    }
}
