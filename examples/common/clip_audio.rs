//! A file's audio at the rate and with the channels that a model takes.

use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayView2};
use timbrel_audio::{MonoReader, Reader, Resampler};
use timbrel_models::Clip;

/// Hands the audio to `take` in blocks of (channel, sample), each of at least `least_samples` but
/// for the last. Gives the reader's damage as messages, and the exact length in seconds.
///
/// A stereo model gets a mono file on both channels, and the front pair of a surround file.
pub fn read_blocks(
    mut reader: Reader,
    clip: Clip,
    least_samples: usize,
    mut take: impl FnMut(ArrayView2<f32>) -> Result<()>,
) -> Result<(Vec<String>, f64)> {
    ensure!(
        clip.channels <= 2,
        "the model takes {} channels; only mono and stereo models can read files",
        clip.channels
    );
    let mut pending = vec![Vec::new(); clip.channels];
    let mut flush = |pending: &mut [Vec<f32>], least: usize| {
        let samples = pending[0].len();
        if samples >= least.max(1) {
            take(Array2::from_shape_vec((pending.len(), samples), pending.concat())?.view())?;
            pending.iter_mut().for_each(Vec::clear);
        }
        anyhow::Ok(())
    };
    let summary = |reader: &Reader| {
        (
            reader.damage().iter().map(ToString::to_string).collect(),
            reader.seconds_read(),
        )
    };

    let summary = if clip.channels == 1 {
        let mut mono = MonoReader::new(reader, clip.rate_hz)?;
        while let Some(block) = mono.next_block()? {
            pending[0].extend_from_slice(block);
            flush(&mut pending, least_samples)?;
        }
        summary(mono.source())
    } else {
        let resampler = || Resampler::new(reader.rate_hz(), clip.rate_hz);
        let mut resamplers = [resampler()?, resampler()?];
        while let Some(block) = reader.next_block()? {
            for (channel, (resampler, output)) in
                resamplers.iter_mut().zip(&mut pending).enumerate()
            {
                resampler.push(&block.row(channel % block.nrows()).to_vec(), output);
            }
            flush(&mut pending, least_samples)?;
        }
        resamplers
            .iter_mut()
            .zip(&mut pending)
            .for_each(|(resampler, output)| resampler.finish(output));
        summary(&reader)
    };
    flush(&mut pending, 0)?;
    Ok(summary)
}
