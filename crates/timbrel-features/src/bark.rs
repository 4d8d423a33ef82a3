//! Bark bands.

use std::iter::repeat_n;

use crate::spectrum::FilterBank;
use crate::{Error, Framing, Result};

pub(crate) const BANDS: usize = 26;

/// Zwicker's critical bands, with the lowest two halved. A band includes its lower edge.
pub const BARK_EDGES_HZ: [f64; BANDS + 1] = [
    0.0, 50.0, 100.0, 150.0, 200.0, 300.0, 400.0, 510.0, 630.0, 770.0, 920.0, 1080.0, 1270.0,
    1480.0, 1720.0, 2000.0, 2320.0, 2700.0, 3150.0, 3700.0, 4400.0, 5300.0, 6400.0, 7700.0, 9500.0,
    12000.0, 15500.0,
];

pub(crate) fn filters(rate_hz: u32, framing: &Framing) -> Result<FilterBank> {
    let first_bin_from = |hz: f64| {
        let bin = hz * framing.fft_samples as f64 / f64::from(rate_hz);
        (bin.ceil() as usize).min(framing.bins())
    };
    let mut bank = FilterBank::default();
    for &[low_hz, high_hz] in BARK_EDGES_HZ.array_windows() {
        let (first, end) = (first_bin_from(low_hz), first_bin_from(high_hz));
        if first == end && first < framing.bins() {
            let enough = rate_hz
                .div_ceil(BARK_EDGES_HZ[1] as u32)
                .next_power_of_two();
            let cure = format!(
                "the Bark band from {low_hz} to {high_hz} Hz holds no bin, so use {enough}"
            );
            return Err(Error::setting("fft_samples", framing.fft_samples, cure));
        }
        bank.push(first, repeat_n(1.0, end - first));
    }
    Ok(bank)
}
