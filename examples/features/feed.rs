//! From a reader to an extractor, block by block where the recipe allows it.

use std::path::{Path, PathBuf};

use anyhow::Context;
use ndarray::Array3;
use timbrel_audio::{Damage, Downmixer, ReadOptions, Reader, Resampler};
use timbrel_features::Extractor;

/// Samples of all channels in one block, for each thread up to [`MAX_THREADS_PER_FILE`].
const BLOCK_VALUES: usize = 1 << 19;
const MAX_THREADS_PER_FILE: usize = 4;
/// A file with more samples than this is read several times rather than held, which is slower.
const MAX_HELD_VALUES: usize = 1 << 26;
/// Most files end before this many samples, and nobody need ask for their length.
const SHORT_VALUES: usize = 1 << 21;

/// A file's samples, mixed and resampled as asked.
pub struct Feed {
    path: PathBuf,
    track: usize,
    reader: Reader,
    name: String,
    rate_hz: u32,
    downmixer: Downmixer,
    /// One for each channel, or none if the rate stays.
    resamplers: Vec<Resampler>,
    block: Vec<Vec<f32>>,
}

impl Feed {
    pub fn open(
        path: &Path,
        track: usize,
        mono: bool,
        rate_hz: Option<u32>,
    ) -> anyhow::Result<Self> {
        let reader = ReadOptions::new().track(track).open(path)?;
        let name = path.display().to_string();
        let channels = if mono { 1 } else { reader.channels() };
        let rate_hz = rate_hz.unwrap_or(reader.rate_hz());
        let mut resamplers = Vec::new();
        if rate_hz != reader.rate_hz() {
            resamplers =
                vec![Resampler::new(reader.rate_hz(), rate_hz).context(name.clone())?; channels];
        }
        Ok(Self {
            path: path.to_owned(),
            track,
            reader,
            name,
            rate_hz,
            downmixer: Downmixer::default(),
            resamplers,
            block: vec![Vec::new(); channels],
        })
    }

    pub fn rate_hz(&self) -> u32 {
        self.rate_hz
    }

    pub fn damage(&self) -> &[Damage] {
        self.reader.damage()
    }

    /// Hands over the features in blocks that follow each other in time, at least one. With no
    /// extractor, each channel's samples are its one row.
    pub fn extract(
        &mut self,
        extractor: Option<&Extractor>,
        mut take: impl FnMut(Array3<f32>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let name = self.name.clone();
        let Some(extractor) = extractor else {
            return self.for_each_block(|block| {
                let dim = (block.len(), 1, block[0].len());
                take(Array3::from_shape_vec(dim, block.concat())?)
            });
        };
        let mut stream = match extractor.stream() {
            Ok(stream) => stream,
            Err(_) => {
                let has_more = self.read(SHORT_VALUES / self.block.len())?;
                if !(has_more && extractor.can_settle() && self.is_long_file()) {
                    if has_more {
                        self.read(usize::MAX)?;
                    }
                    return take(extractor.extract(&self.block[..]).context(name)?);
                }
                let settled = extractor.settle(|survey| {
                    self.rewind()?;
                    self.for_each_block(|block| survey.push(block).context(name.clone()))
                })?;
                self.rewind()?;
                settled.stream()?
            }
        };
        self.for_each_block(|block| take(stream.push(block).context(name.clone())?))?;
        take(stream.finish().context(name)?)
    }

    /// Whether there is audio beyond what may be held, in a file that can be read again.
    fn is_long_file(&self) -> bool {
        let seconds = (MAX_HELD_VALUES / self.block.len()) as f64 / f64::from(self.rate_hz);
        let beyond = ReadOptions::new().track(self.track).offset_seconds(seconds);
        self.path.is_file() && beyond.open(&self.path).is_ok()
    }

    fn rewind(&mut self) -> anyhow::Result<()> {
        let mono = self.block.len() == 1;
        *self = Self::open(&self.path, self.track, mono, Some(self.rate_hz))?;
        Ok(())
    }

    fn for_each_block(
        &mut self,
        mut take: impl FnMut(&[Vec<f32>]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let threads = rayon::current_num_threads().min(MAX_THREADS_PER_FILE);
        let mut has_more = true;
        while has_more {
            self.block.iter_mut().for_each(Vec::clear);
            has_more = self.read(BLOCK_VALUES * threads / self.block.len())?;
            take(&self.block)?;
        }
        Ok(())
    }

    /// Fills the block up to at least `samples`, and tells whether the file goes on.
    fn read(&mut self, samples: usize) -> anyhow::Result<bool> {
        let mut append = |index: usize, row: &[f32], block: &mut [Vec<f32>]| match self
            .resamplers
            .get_mut(index)
        {
            Some(resampler) => resampler.push(row, &mut block[index]),
            None => block[index].extend_from_slice(row),
        };
        let (mut mixed, mut has_more) = (Vec::new(), true);
        while has_more && self.block[0].len() < samples {
            if self.block.len() < self.reader.channels() {
                mixed.clear();
                has_more = self.downmixer.pull(&mut self.reader, &mut mixed)?;
                append(0, &mixed, &mut self.block);
            } else if let Some(decoded) = self.reader.next_block()? {
                for (index, row) in decoded.outer_iter().enumerate() {
                    let row = row.as_slice().expect("a reader's rows are contiguous");
                    append(index, row, &mut self.block);
                }
            } else {
                has_more = false;
            }
        }
        if !has_more {
            for (resampler, channel) in self.resamplers.iter_mut().zip(&mut self.block) {
                resampler.finish(channel);
            }
        }
        Ok(has_more)
    }
}
