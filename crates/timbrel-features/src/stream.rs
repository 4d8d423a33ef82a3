//! Features of a signal that arrives block by block.

use ndarray::Array3;

use crate::segment::{History, Segment};
use crate::{Error, Extractor, Result, Signal};

/// Takes blocks of any sizes and gives the frames of [`Extractor::extract`], bit for bit.
///
/// It keeps only the samples that later frames need. Blocks of some thousand frames are fastest.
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
    /// How many channels the blocks have, once one has come.
    given_channels: Option<usize>,
    histories: Vec<History>,
    samples: i64,
    next_frame: i64,
}

impl Stream {
    pub(crate) fn new(extractor: Extractor) -> Self {
        Self {
            extractor,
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
        let framing = self.extractor.recipe().framing;
        // Mirroring reads one sample past the first frame.
        let spare = self.samples - framing.start_of(0) - framing.fft_samples as i64 - 1;
        Ok(self.emit_until(spare.div_euclid(framing.hop_samples as i64) + 1))
    }

    /// Ends the signal, and gives the remaining frames.
    pub fn finish(mut self) -> Result<Array3<f32>> {
        if self.samples == 0 {
            let channels = self.given_channels.unwrap_or(0);
            return Err(Error::EmptySignal { channels });
        }
        let frames = self
            .extractor
            .recipe()
            .framing
            .frames_of(self.samples as u64);
        Ok(self.emit_until(frames as i64))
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

    fn emit_until(&mut self, end_frame: i64) -> Array3<f32> {
        let frames = (end_frame - self.next_frame).max(0);
        let segments: Vec<_> = self.histories.iter().map(History::segment).collect();
        let result = self
            .extractor
            .frames(&segments, self.next_frame, frames as usize);
        self.next_frame += frames;
        let needed = self
            .extractor
            .recipe()
            .framing
            .start_of(self.next_frame - 1);
        for history in &mut self.histories {
            history.forget_before(needed);
        }
        result
    }
}
