//! The bounds on what is read and written, all far from any real recording.

use crate::{Error, Fault, Result};

/// The lowest sample rate accepted. Telephones use 8 kHz.
pub const MIN_RATE_HZ: u32 = 1_000;

/// The highest sample rate accepted. Studios stop at 384 kHz, and converters at 768 kHz.
pub const MAX_RATE_HZ: u32 = 1_536_000;

/// The most channels accepted. Seventh-order ambisonics has 64.
pub const MAX_CHANNELS: usize = 256;

/// The largest magnitude of a sample.
///
/// It admits float files that were scaled like 32-bit integers, and keeps power spectra finite.
pub const MAX_AMPLITUDE: f32 = 1e10;

fn is_valid_rate(rate_hz: u32) -> bool {
    (MIN_RATE_HZ..=MAX_RATE_HZ).contains(&rate_hz)
}

pub(crate) fn check_rate_setting(rate_hz: u32) -> Result<()> {
    Error::require(
        is_valid_rate(rate_hz),
        "the sample rate",
        rate_hz.into(),
        format_args!("from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz"),
    )
}

pub(crate) fn check_layout(rate_hz: u32, channels: usize) -> Result<(), Fault> {
    if !is_valid_rate(rate_hz) {
        return Err(Fault::Rate(rate_hz));
    }
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return Err(Fault::Channels(channels));
    }
    Ok(())
}

/// Checks one channel's `samples`, the first of which is sample number `start`.
pub(crate) fn check_samples(samples: &[f32], start: u64, rate_hz: u32) -> Result<(), Fault> {
    let is_valid = |sample: f32| sample.abs() <= MAX_AMPLITUDE;
    // A pass that never stops early is vectorised, and almost always the only one.
    if samples.iter().fold(true, |all, &x| all & is_valid(x)) {
        return Ok(());
    }
    let index = samples.iter().take_while(|&&x| is_valid(x)).count();
    Err(Fault::Sample {
        value: samples[index],
        at_seconds: (start + index as u64) as f64 / f64::from(rate_hz),
    })
}
