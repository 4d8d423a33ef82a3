//! Features of a signal that arrives block by block.

use ndarray::{Array3, Axis};

use crate::segment::{History, Segment};
use crate::{Error, Extractor, Result, Signal};

/// Takes blocks of any sizes and gives the frames of [`Extractor::extract`], bit for bit.
///
/// It keeps only the samples that later frames need. Blocks of a few hundred frames are fastest.
///
/// ```
/// use timbrel_features::{Extractor, Feature, Mel, Recipe};
///
/// let extractor = Extractor::new(&Recipe::new(8000, [Feature::mel(Mel::for_rate(8000))]))?;
/// let mut stream = extractor.stream()?;
/// let mut frames = 0;
/// for block in [0.25; 8000].chunks(700) {
///     frames += stream.push(block)?.dim().2;
/// }
/// frames += stream.finish()?.dim().2;
/// assert_eq!(frames, 16);
/// # Ok::<(), timbrel_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stream {
    extractor: Extractor,
    /// How far from its own position a frame reads samples, on either side.
    reach_samples: i64,
    /// How many neighbours on either side the steps need. They are measured again for each block,
    /// so that samples are the only state.
    margin_frames: i64,
    /// How many channels the blocks have, once one has come.
    given_channels: Option<usize>,
    histories: Vec<History>,
    samples: i64,
    next_frame: i64,
}

impl Stream {
    pub(crate) fn new(extractor: Extractor, reach_samples: usize, margin_frames: usize) -> Self {
        Self {
            extractor,
            reach_samples: reach_samples as i64,
            margin_frames: margin_frames as i64,
            given_channels: None,
            histories: Vec::new(),
            samples: 0,
            next_frame: 0,
        }
    }

    /// Takes the next block, and gives the frames that it completes, which may be none.
    ///
    /// A block that is refused leaves the stream as it was.
    pub fn push<'a>(&mut self, block: impl Into<Signal<'a>>) -> Result<Array3<f32>> {
        self.append(&block.into())?;
        let hop = self.extractor.recipe().framing.hop_samples as i64;
        let measurable = (self.samples - self.reach_samples).div_euclid(hop) + 1;
        self.emit(measurable - self.margin_frames, measurable)
    }

    /// Ends the signal, and gives the remaining frames.
    pub fn finish(self) -> Result<Array3<f32>> {
        let extractor = self.extractor.clone();
        self.finish_like(&extractor)
    }

    /// Ends with as many frames as `other` gives, whose tunings must be known.
    pub(crate) fn finish_like(mut self, other: &Extractor) -> Result<Array3<f32>> {
        if self.samples == 0 {
            let channels = self.given_channels.unwrap_or(0);
            return Err(Error::EmptySignal { channels });
        }
        let frames = other.frames_of(self.samples as u64) as i64;
        self.emit(frames, frames)
    }

    fn append(&mut self, block: &Signal<'_>) -> Result<()> {
        let (given, samples) = block.dim()?;
        if given == 0 {
            return Err(Error::EmptySignal { channels: 0 });
        }
        if let Some(before) = self.given_channels.filter(|&before| before != given) {
            let cure = format!("give {before}, as in the earlier blocks");
            return Err(Error::shape(format!("{given} channels"), cure));
        }
        let channels = self
            .extractor
            .recipe()
            .channels
            .arrange(block, self.samples)?;
        self.extractor.no_frames(channels.len())?;
        for (channel, samples) in channels.iter().enumerate() {
            Segment::new(samples, self.samples).check(channel, 0..i64::MAX)?;
        }
        self.histories.resize_with(channels.len(), History::default);
        for (history, samples) in self.histories.iter_mut().zip(&channels) {
            history.samples.extend_from_slice(samples);
        }
        self.given_channels = Some(given);
        self.samples += samples as i64;
        Ok(())
    }

    /// Gives the frames before `end_frame`. Those before `measurable` can be their neighbours.
    fn emit(&mut self, end_frame: i64, measurable: i64) -> Result<Array3<f32>> {
        if end_frame <= self.next_frame {
            return self.extractor.no_frames(self.histories.len());
        }
        let first = (self.next_frame - self.margin_frames).max(0);
        let segments: Vec<_> = self.histories.iter().map(History::segment).collect();
        let mut frames = self
            .extractor
            .extract_frames(&segments, first..measurable)?;
        if self.margin_frames > 0 {
            let wanted = (self.next_frame - first) as usize..(end_frame - first) as usize;
            frames = frames
                .slice_axis(Axis(2), wanted.into())
                .as_standard_layout()
                .into_owned();
        }
        self.next_frame = end_frame;
        let hop = self.extractor.recipe().framing.hop_samples as i64;
        // Flux looks one frame further back.
        let needed = (end_frame - self.margin_frames - 1) * hop - self.reach_samples;
        for history in &mut self.histories {
            history.forget_before(needed);
        }
        Ok(frames)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Extractor, Recipe, Thesis};

    #[test]
    fn old_samples_are_forgotten() {
        let thesis = Thesis::new(44_100);
        let extractor = Extractor::new(&Recipe::new(44_100, [thesis.mel(), thesis.cqt()])).unwrap();
        let mut stream = extractor.stream().unwrap();
        for _ in 0..300 {
            stream.push(&[0.5; 10_000]).unwrap();
        }
        assert!(stream.histories[0].samples.capacity() < 200_000);
    }
}
