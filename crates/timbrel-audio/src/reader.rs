//! Decoding one track block by block.

use std::fmt;
use std::path::Path;

use ndarray::ArrayView2;

use crate::decoding::Decoding;
use crate::track::Track;
use crate::{Audio, Damage, ReadOptions, Result};

/// Decodes one audio track block by block, in constant memory.
///
/// ```
/// use timbrel_audio::Reader;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("song.wav");
/// # let song = ndarray::Array2::from_elem((2, 88_200), -0.5);
/// # timbrel_audio::write_wav(&path, song.view(), 44_100, Default::default())?;
/// let mut reader = Reader::open(&path)?;
/// let mut peak = 0.0;
/// while let Some(block) = reader.next_block()? {
///     peak = block.fold(peak, |peak, sample| sample.abs().max(peak));
/// }
/// assert_eq!((peak, reader.channels(), reader.seconds_read()), (0.5, 2, 2.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reader {
    decoding: Decoding,
}

impl Reader {
    /// Opens the first audio track of a file. [`ReadOptions`] has the other ways.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ReadOptions::new().open(path)
    }

    /// Decodes the first block, so that the channels are known and an empty file is refused.
    pub(crate) fn new(decoding: Decoding) -> Result<Self> {
        let mut reader = Self { decoding };
        reader.fill()?;
        Ok(reader)
    }

    /// The track's sample rate.
    pub fn rate_hz(&self) -> u32 {
        self.track().rate_hz()
    }

    /// The track's number of channels.
    pub fn channels(&self) -> usize {
        self.track().channels()
    }

    /// The number of audio tracks in the file.
    pub fn track_count(&self) -> usize {
        self.decoding.track_count
    }

    /// How much has been read. At the end, this is the exact length of the audio.
    pub fn seconds_read(&self) -> f64 {
        self.track().samples_out as f64 / f64::from(self.rate_hz())
    }

    /// The damage met so far.
    pub fn damage(&self) -> &[Damage] {
        &self.track().damage
    }

    /// The next samples, of shape (channels, samples) and never empty, or `None` at the end.
    ///
    /// The file decides a block's length. Each row is contiguous.
    pub fn next_block(&mut self) -> Result<Option<ArrayView2<'_, f32>>> {
        self.fill()?;
        let block = self.decoding.tracks[0].take_block();
        Ok(block.map(|(planes, samples)| planes.view(samples)))
    }

    /// All that is left.
    pub fn read_to_end(self) -> Result<Audio> {
        Ok(self.decoding.read_to_end()?.swap_remove(0))
    }

    fn track(&self) -> &Track {
        &self.decoding.tracks[0]
    }

    fn fill(&mut self) -> Result<()> {
        while !self.track().has_block() && self.decoding.advance()? {}
        Ok(())
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("path", &self.decoding.path)
            .field("rate_hz", &self.rate_hz())
            .field("channels", &self.channels())
            .finish_non_exhaustive()
    }
}
