//! From a reader to an extractor, block by block where the recipe allows it.

use std::path::Path;

use anyhow::Context;
use ndarray::{Array3, Axis};
use timbrel_audio::{Damage, Reader, Resampler, downmix};
use timbrel_features::Extractor;

/// Samples of all channels in one block, for each thread up to [`MAX_THREADS_PER_FILE`].
const BLOCK_VALUES: usize = 1 << 19;
const MAX_THREADS_PER_FILE: usize = 4;

/// A file's samples, mixed and resampled as asked.
pub struct Feed {
    reader: Reader,
    name: String,
    rate_hz: u32,
    /// One for each channel, or none if the rate stays.
    resamplers: Vec<Resampler>,
    block: Vec<Vec<f32>>,
}

impl Feed {
    pub fn new(
        reader: Reader,
        path: &Path,
        mono: bool,
        rate_hz: Option<u32>,
    ) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let channels = if mono { 1 } else { reader.channels() };
        let rate_hz = rate_hz.unwrap_or(reader.rate_hz());
        let mut resamplers = Vec::new();
        if rate_hz != reader.rate_hz() {
            resamplers =
                vec![Resampler::new(reader.rate_hz(), rate_hz).context(name.clone())?; channels];
        }
        Ok(Self {
            reader,
            name,
            rate_hz,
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
        let mut stream = match extractor.map(|extractor| (extractor, extractor.stream())) {
            Some((extractor, Err(_))) => {
                self.read(usize::MAX)?;
                return take(
                    extractor
                        .extract(&self.block[..])
                        .context(self.name.clone())?,
                );
            }
            Some((_, Ok(stream))) => Some(stream),
            None => None,
        };
        let samples = BLOCK_VALUES * rayon::current_num_threads().min(MAX_THREADS_PER_FILE)
            / self.block.len();
        let mut has_more = true;
        while has_more {
            has_more = self.read(samples)?;
            take(match &mut stream {
                Some(stream) => stream.push(&self.block[..]).context(self.name.clone())?,
                None => Array3::from_shape_vec(
                    (self.block.len(), 1, self.block[0].len()),
                    self.block.concat(),
                )?,
            })?;
        }
        stream.map_or(Ok(()), |stream| {
            take(stream.finish().context(self.name.clone())?)
        })
    }

    /// Replaces the block with at least `samples` new ones, and tells whether the file goes on.
    fn read(&mut self, samples: usize) -> anyhow::Result<bool> {
        self.block.iter_mut().for_each(Vec::clear);
        while self.block[0].len() < samples {
            let Some(decoded) = self.reader.next_block()? else {
                for (resampler, channel) in self.resamplers.iter_mut().zip(&mut self.block) {
                    resampler.finish(channel);
                }
                return Ok(false);
            };
            let mixed =
                (decoded.nrows() > self.block.len()).then(|| downmix(decoded).insert_axis(Axis(0)));
            let decoded = mixed.as_ref().map_or(decoded.view(), |mixed| mixed.view());
            for (index, (row, channel)) in decoded.outer_iter().zip(&mut self.block).enumerate() {
                let row = row.as_standard_layout();
                let row = row.as_slice().expect("the layout is standard");
                match self.resamplers.get_mut(index) {
                    Some(resampler) => resampler.push(row, channel),
                    None => channel.extend_from_slice(row),
                }
            }
        }
        Ok(true)
    }
}
