//! Many channels to one, without letting them cancel.

use ndarray::{Array1, ArrayView2};

use crate::rows::{rows, sum_pairs};
use crate::{Reader, Result};

/// The samples on which polarity is judged: 0.7 s at 44.1 kHz.
const WINDOW_SAMPLES: usize = 1 << 15;

/// Ordinary stereo can cancel for a moment, so a last window shorter than this is not judged anew.
const MIN_JUDGED_SAMPLES: usize = WINDOW_SAMPLES / 8;

/// A change of polarity is spread over this many samples, so that it does not click.
const FADE_SAMPLES: usize = 512;

/// Channels cancel when the energy of their sum is below this share of their summed energies.
/// Unrelated channels give 1. For stereo, this is a difference 13 dB above the sum.
const CANCELLING: f32 = 0.095;

/// The mean of the channels of `samples`, which has shape (channels, samples).
///
/// Where the channels are in opposite phase, as after a miswired cable, their mean would be
/// silence. There, the channels that oppose the first are inverted before the mean is taken.
/// That is judged on long windows, so for a signal that comes in blocks use [`Downmixer`].
///
/// ```
/// use ndarray::array;
/// use timbrel_audio::downmix;
///
/// assert_eq!(downmix(array![[1.0, 0.0], [0.5, 0.0]].view()), array![0.75, 0.0]);
/// assert_eq!(downmix(array![[0.5, -0.5], [-0.5, 0.5]].view()), array![0.5, -0.5]);
/// ```
pub fn downmix(samples: ArrayView2<'_, f32>) -> Array1<f32> {
    let mut mono = vec![0.0; samples.ncols()];
    Polarities::default().mix_all(&rows(samples), &mut mono);
    mono.into()
}

/// [`downmix`] for a signal that comes in blocks. The result does not depend on their lengths.
///
/// ```
/// use ndarray::array;
/// use timbrel_audio::Downmixer;
///
/// let (mut downmixer, mut mono) = (Downmixer::default(), Vec::new());
/// downmixer.push(array![[0.5, -0.5], [-0.5, 0.5]].view(), &mut mono);
/// downmixer.push(array![[1.0, -1.0], [1.0, -1.0]].view(), &mut mono);
/// downmixer.finish(&mut mono);
/// assert_eq!(mono, [0.0, 0.0, 1.0, -1.0]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Downmixer {
    /// For each channel, the samples that do not yet fill a window.
    pending: Vec<Vec<f32>>,
    polarities: Polarities,
}

impl Downmixer {
    /// Takes the next `block` of (channels, samples), and appends to `output` the samples that it
    /// completes. A block with another number of channels than the last starts a new signal.
    pub fn push(&mut self, block: ArrayView2<'_, f32>, output: &mut Vec<f32>) {
        if block.nrows() != self.pending.len() {
            self.finish(output);
            self.pending.resize(block.nrows(), Vec::new());
        }
        let rows = rows(block);
        // One channel has no polarity to judge, so it need not wait for a whole window.
        if let [only] = &rows[..] {
            return output.extend_from_slice(only);
        }
        for (pending, row) in self.pending.iter_mut().zip(rows) {
            pending.extend_from_slice(&row);
        }
        self.mix(self.len() - self.len() % WINDOW_SAMPLES, output);
    }

    /// Appends the last samples to `output`, and makes the downmixer ready for a new signal.
    pub fn finish(&mut self, output: &mut Vec<f32>) {
        self.mix(self.len(), output);
        self.polarities = Polarities::default();
    }

    /// Pushes the next block of `reader`, or finishes at its end. Tells whether there was a block.
    pub fn pull(&mut self, reader: &mut Reader, output: &mut Vec<f32>) -> Result<bool> {
        let block = reader.next_block()?;
        match block {
            Some(block) => self.push(block, output),
            None => self.finish(output),
        }
        Ok(block.is_some())
    }

    fn len(&self) -> usize {
        self.pending.first().map_or(0, Vec::len)
    }

    fn mix(&mut self, count: usize, output: &mut Vec<f32>) {
        let start = output.len();
        output.resize(start + count, 0.0);
        self.polarities.mix_all(&self.pending, &mut output[start..]);
        for pending in &mut self.pending {
            pending.drain(..count);
        }
    }
}

/// Downmixes successive windows, and remembers their polarities.
#[derive(Clone, Debug, Default)]
struct Polarities {
    /// 1 or -1 for each channel; empty before the first window.
    signs: Vec<f32>,
}

impl Polarities {
    /// Fills `mono` from the start of `rows`, window by window.
    fn mix_all(&mut self, rows: &[impl AsRef<[f32]>], mono: &mut [f32]) {
        for (index, window) in mono.chunks_mut(WINDOW_SAMPLES).enumerate() {
            let channels: Vec<_> = rows
                .iter()
                .map(|row| &row.as_ref()[index * WINDOW_SAMPLES..][..window.len()])
                .collect();
            self.mix(&channels, window);
        }
    }

    /// Mixes the next window. Every channel is as long as `mono`.
    fn mix(&mut self, channels: &[&[f32]], mono: &mut [f32]) {
        if mono.len() < MIN_JUDGED_SAMPLES && !self.signs.is_empty() {
            return signed_mean(channels, &self.signs, mono);
        }
        let mut signs = vec![1.0; channels.len()];
        signed_mean(channels, &signs, mono);
        if channels.len() < 2 || mono.is_empty() {
            return;
        }
        if self.cancels(channels, mono) {
            signs = aligning_signs(channels);
            signed_mean(channels, &signs, mono);
        }
        if !self.signs.is_empty() && self.signs != signs {
            let mut before = vec![0.0; FADE_SAMPLES.min(mono.len())];
            signed_mean(channels, &self.signs, &mut before);
            for (n, (after, before)) in mono.iter_mut().zip(before).enumerate() {
                *after = before + (*after - before) * (n as f32 / FADE_SAMPLES as f32);
            }
        }
        self.signs = signs;
    }

    fn cancels(&self, channels: &[&[f32]], mean: &[f32]) -> bool {
        let together = covariation(mean, mean) * (channels.len() as f32).powi(2);
        let apart: f32 = channels.iter().map(|x| covariation(x, x)).sum();
        // Once inverted, stay so until the channels agree, or the polarity would flutter.
        let is_inverted = self.signs.contains(&-1.0);
        together < apart * if is_inverted { 1.0 } else { CANCELLING }
    }
}

fn signed_mean(channels: &[&[f32]], signs: &[f32], mono: &mut [f32]) {
    mono.fill(0.0);
    for (channel, sign) in channels.iter().zip(signs) {
        let gain = sign / channels.len() as f32;
        for (sum, sample) in mono.iter_mut().zip(*channel) {
            *sum += gain * sample;
        }
    }
}

/// The signs that bring every channel into phase with the loudest, and leave the first as it is.
fn aligning_signs(channels: &[&[f32]]) -> Vec<f32> {
    let energies = channels.iter().map(|x| (covariation(x, x), *x));
    let (_, loudest) = energies.fold((0.0, channels[0]), |a, b| if b.0 > a.0 { b } else { a });
    let opposes = |channel| covariation(channel, loudest) < 0.0;
    let first = opposes(channels[0]);
    channels
        .iter()
        .map(|channel| if opposes(channel) == first { 1.0 } else { -1.0 })
        .collect()
}

/// The sum of products about the means, so that a DC offset counts for nothing.
fn covariation(a: &[f32], b: &[f32]) -> f32 {
    let mean = |x: &[f32]| sum_pairs(x, x, |x, _| x) / x.len() as f32;
    let mean_a = mean(a);
    let mean_b = if std::ptr::eq(a, b) { mean_a } else { mean(b) };
    sum_pairs(a, b, |a, b| (a - mean_a) * (b - mean_b))
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};

    use super::*;

    const LEN: usize = 3 * WINDOW_SAMPLES + 77;

    fn tone(n: usize) -> f32 {
        0.4 * (n as f32 * 0.05).sin()
    }

    fn stereo(right: impl Fn(usize) -> f32) -> Array2<f32> {
        Array2::from_shape_fn((2, LEN), |(c, n)| if c == 0 { tone(n) } else { right(n) })
    }

    #[test]
    fn ordinary_stereo_gives_the_plain_mean() {
        let other = |n| 0.3 * (n as f32 * 0.21).sin();
        for samples in [
            stereo(tone),
            stereo(other),
            stereo(|_| 0.0),
            stereo(|n| other(n) - 0.7 * tone(n)),
        ] {
            assert_eq!(downmix(samples.view()), samples.mean_axis(Axis(0)).unwrap());
        }
    }

    #[test]
    fn opposite_phase_gives_the_first_channel_in_any_layout() {
        let samples = stereo(|n| -tone(n));
        assert_eq!(downmix(samples.view()), samples.row(0));
        let interleaved = samples.t().as_standard_layout().into_owned();
        assert_eq!(downmix(interleaved.t()), samples.row(0));
        let four = ndarray::concatenate![Axis(0), samples, samples];
        let error = downmix(four.view()) - samples.row(0);
        assert!(error.iter().all(|x| x.abs() < 1e-6));
    }

    #[test]
    fn a_dc_offset_does_not_hide_opposite_phase() {
        let samples = stereo(|n| -tone(n)) + 5.0;
        assert!(downmix(samples.view()).std(0.0) > 0.28);
    }

    #[test]
    fn polarity_follows_a_change_inside_the_file() {
        let inverted = WINDOW_SAMPLES..2 * WINDOW_SAMPLES;
        let samples = stereo(|n| tone(n) * if inverted.contains(&n) { -1.0 } else { 1.0 });
        let mono = downmix(samples.view());
        for window in 0..3 {
            let settled = window * WINDOW_SAMPLES + FADE_SAMPLES..(window + 1) * WINDOW_SAMPLES;
            assert!(settled.into_iter().all(|n| mono[n] == tone(n)));
        }
    }

    #[test]
    fn nothing_gives_nothing() {
        assert_eq!(downmix(Array2::zeros((2, 0)).view()).len(), 0);
        assert_eq!(downmix(Array2::zeros((0, 3)).view()), Array1::zeros(3));
    }
}
