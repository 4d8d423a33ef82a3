//! Keeps the excerpts of compressed stems on disk while a data set is written, so that each stem is
//! decoded once however many clips use it.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use crate::{Error, files};

const BUFFER_BYTES: usize = 1 << 18;

/// A whole decoded stem, in a nameless file for each channel. Where its excerpts lie is known only
/// once its last sample is, and a long stem would not fit in memory.
pub(super) struct Spill<'a> {
    folder: &'a Path,
    channels: Vec<BufWriter<File>>,
}

impl<'a> Spill<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            channels: Vec::new(),
        }
    }

    /// Starts on another stem. Overwriting is much quicker than having the system find fresh pages.
    pub fn rewind(&mut self) -> Result<(), Error> {
        let mut files = self.channels.iter_mut();
        files
            .try_for_each(Seek::rewind)
            .map_err(Error::io(self.folder))
    }

    pub fn push(&mut self, block: ArrayView2<f32>) -> Result<(), Error> {
        let mut push = || -> io::Result<()> {
            while self.channels.len() < block.nrows() {
                self.channels.push(BufWriter::with_capacity(
                    BUFFER_BYTES,
                    tempfile::tempfile_in(self.folder)?,
                ));
            }
            for (file, row) in self.channels.iter_mut().zip(block.rows()) {
                file.write_all(bytemuck::cast_slice(
                    row.as_standard_layout().as_slice().unwrap_or_default(),
                ))?;
            }
            Ok(())
        };
        push().map_err(Error::io(self.folder))
    }

    /// Fills `output` with `pieces`, one after the other.
    pub fn read(
        &mut self,
        pieces: &[Range<usize>],
        mut output: ArrayViewMut2<f32>,
    ) -> Result<(), Error> {
        let mut read = || -> io::Result<()> {
            for (file, row) in self.channels.iter_mut().zip(output.rows_mut()) {
                let mut rest = row.into_slice().unwrap_or_default();
                for piece in pieces {
                    let samples;
                    (samples, rest) = rest.split_at_mut(piece.len());
                    file.seek(SeekFrom::Start((piece.start * size_of::<f32>()) as u64))?;
                    file.get_mut()
                        .read_exact(bytemuck::cast_slice_mut(samples))?;
                }
            }
            Ok(())
        };
        read().map_err(Error::io(self.folder))
    }
}

/// A file of raw samples, channel after channel, for each excerpt.
pub(super) struct ExcerptCache<'a> {
    pub folder: &'a Path,
}

impl ExcerptCache<'_> {
    fn path(&self, stem: usize, excerpt: usize) -> PathBuf {
        self.folder.join(format!("{stem}-{excerpt}.f32"))
    }

    pub fn save(&self, stem: usize, excerpt: usize, samples: &Array2<f32>) -> Result<(), Error> {
        let bytes = bytemuck::cast_slice(samples.as_slice().unwrap_or_default());
        files::write_scratch(&self.path(stem, excerpt), bytes)
    }

    /// None if that excerpt was not kept.
    pub fn load(&self, stem: usize, excerpt: usize, shape: (usize, usize)) -> Option<Array2<f32>> {
        let mut file = File::open(self.path(stem, excerpt)).ok()?;
        let mut samples = Array2::zeros(shape);
        file.read_exact(bytemuck::cast_slice_mut::<f32, u8>(samples.as_slice_mut()?))
            .ok()?;
        Some(samples)
    }
}
