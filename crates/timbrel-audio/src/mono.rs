//! A file as one channel at a chosen rate, in constant memory.

use std::path::Path;

use ndarray::{Array1, Axis};

use crate::{Audio, Damage, Downmixer, Reader, Resampler, Result};

/// Decodes, [downmixes](crate::downmix) and [resamples](Resampler) block by block.
///
/// The blocks, joined, equal those three steps done on the whole file.
///
/// ```
/// use timbrel_audio::MonoReader;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("song.wav");
/// # let song = ndarray::Array2::zeros((2, 88_200));
/// # timbrel_audio::write_wav(&path, song.view(), 44_100, Default::default())?;
/// let mut reader = MonoReader::open(&path, 16_000)?;
/// let mut count = 0;
/// while let Some(block) = reader.next_block()? {
///     count += block.len();
/// }
/// assert_eq!((count, reader.seconds_read()), (32_000, 2.0));
/// for damage in reader.damage() {
///     eprintln!("warning: {}: {damage}", path.display());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct MonoReader {
    reader: Reader,
    rate_hz: u32,
    downmixer: Downmixer,
    mixed: Vec<f32>,
    resampler: Resampler,
    block: Vec<f32>,
    is_finished: bool,
}

impl MonoReader {
    /// Opens the first audio track of a file.
    pub fn open(path: impl AsRef<Path>, rate_hz: u32) -> Result<Self> {
        Self::new(Reader::open(path)?, rate_hz)
    }

    /// Converts what `reader` has left, which may be any track, part or source.
    pub fn new(reader: Reader, rate_hz: u32) -> Result<Self> {
        Ok(Self {
            rate_hz,
            downmixer: Downmixer::default(),
            mixed: Vec::new(),
            resampler: Resampler::new(reader.rate_hz(), rate_hz)?,
            block: Vec::new(),
            is_finished: false,
            reader,
        })
    }

    /// The next samples, never none, or `None` at the end.
    ///
    /// From a pipe they lag by at most the downmix's window of 32768 samples, if there are several
    /// channels, and by the resampler's block, which is a third of a second from 44.1 to 16 kHz.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>> {
        self.block.clear();
        while self.block.is_empty() && !self.is_finished {
            self.advance()?;
        }
        Ok((!self.block.is_empty()).then_some(&self.block))
    }

    /// All that is left, with shape (1, samples).
    pub fn read_to_end(mut self) -> Result<Audio> {
        self.block.clear();
        while !self.is_finished {
            self.advance()?;
        }
        self.block.shrink_to_fit();
        Ok(Audio {
            damage: self.damage().to_vec(),
            samples: Array1::from(self.block).insert_axis(Axis(0)),
            rate_hz: self.rate_hz,
        })
    }

    /// The rate of the blocks.
    pub fn rate_hz(&self) -> u32 {
        self.rate_hz
    }

    /// The reader underneath, which knows the file's own rate and channels.
    pub fn source(&self) -> &Reader {
        &self.reader
    }

    /// How much has been decoded. At the end, this is the exact length of the audio.
    pub fn seconds_read(&self) -> f64 {
        self.reader.seconds_read()
    }

    /// The damage met so far.
    pub fn damage(&self) -> &[Damage] {
        self.reader.damage()
    }

    /// Decodes once, and appends to `block` whatever that completes.
    fn advance(&mut self) -> Result<()> {
        self.mixed.clear();
        self.is_finished = !self.downmixer.pull(&mut self.reader, &mut self.mixed)?;
        self.resampler.push(&self.mixed, &mut self.block);
        if self.is_finished {
            self.resampler.finish(&mut self.block);
        }
        Ok(())
    }
}
