//! Sums sources at matched loudness, so that a loud recording cannot mask a quiet one.
//!
//! Loudness here is the root mean square. All of this is linear, so it serves samples and, by
//! Parseval's theorem, the real and imaginary parts of their spectra alike.
//!
//! ```
//! use timbrel_datasets::mix;
//!
//! let (loud, quiet) = ([0.9, -0.9, 0.9, -0.9], [0.001, 0.001, -0.001, -0.001]);
//! let mut sum = [0.0; 4];
//! mix::add_at_level(&mut sum, &loud, 0.0);
//! mix::add_at_level(&mut sum, &quiet, -6.0);
//! mix::set_level(&mut sum, -20.0);
//! assert!((mix::rms(&sum) - 0.1).abs() < 1e-6);
//! ```

/// The factor by which `db` decibels multiply an amplitude.
pub fn amplitude(db: f32) -> f32 {
    10f32.powf(db / 20.0)
}

/// The root mean square of `samples`, or zero if there are none.
pub fn rms(samples: &[f32]) -> f32 {
    (dot(samples, samples) / samples.len().max(1) as f64).sqrt() as f32
}

/// The sum of the products of `left` and `right`.
pub(crate) fn dot(left: &[f32], right: &[f32]) -> f64 {
    // Separate lanes let the compiler use SIMD, and short blocks keep f32 sums exact enough.
    const LANES: usize = 16;
    const BLOCK: usize = 256 * LANES;
    let block_sum = |(left, right): (&[f32], &[f32])| {
        let (left, left_rest) = left.as_chunks::<LANES>();
        let (right, right_rest) = right.as_chunks::<LANES>();
        let mut lanes = [0.0; LANES];
        for (left, right) in left.iter().zip(right) {
            for lane in 0..LANES {
                lanes[lane] += left[lane] * right[lane];
            }
        }
        let rest = left_rest
            .iter()
            .zip(right_rest)
            .map(|(left, right)| left * right);
        f64::from(lanes.into_iter().chain(rest).sum::<f32>())
    };
    left.chunks(BLOCK)
        .zip(right.chunks(BLOCK))
        .map(block_sum)
        .sum()
}

/// The gain that brings a loudness of `rms` to `level_db`, or zero for silence.
pub fn gain_to_level(rms: f32, level_db: f32) -> f32 {
    let gain = amplitude(level_db) / rms;
    if gain.is_finite() { gain } else { 0.0 }
}

/// Adds `source` times `gain` to `sum`, as far as the shorter one goes.
pub fn add(sum: &mut [f32], source: &[f32], gain: f32) {
    for (sum, source) in sum.iter_mut().zip(source) {
        *sum += gain * source;
    }
}

/// Adds `source` to `sum` with its loudness brought to `level_db`, and returns the gain.
pub fn add_at_level(sum: &mut [f32], source: &[f32], level_db: f32) -> f32 {
    let gain = gain_to_level(rms(source), level_db);
    add(sum, source, gain);
    gain
}

/// Scales `samples` to a loudness of `level_db`, and returns the gain. Silence stays silent.
pub fn set_level(samples: &mut [f32], level_db: f32) -> f32 {
    let gain = gain_to_level(rms(samples), level_db);
    scale(samples, gain);
    gain
}

/// Multiplies `samples` by `gain`.
pub(crate) fn scale(samples: &mut [f32], gain: f32) {
    samples.iter_mut().for_each(|sample| *sample *= gain);
}

/// The `count` gains of a straight line that starts at `from`, and would reach `to` next.
pub(crate) fn ramp(from: f32, to: f32, count: usize) -> impl Iterator<Item = f32> {
    let slope = (to - from) / count.max(1) as f32;
    // Signed integers become floats in one SIMD instruction.
    (0..count as i32).map(move |index| from + slope * index as f32)
}

/// The largest magnitude among finite `samples`.
pub(crate) fn peak(samples: &[f32]) -> f32 {
    // Magnitudes are ordered as their bits are, and the compiler uses SIMD for integers.
    f32::from_bits(
        samples
            .iter()
            .map(|sample| sample.abs().to_bits() as i32)
            .fold(0, i32::max) as u32,
    )
}
