//! Blocks of features that wait to be written.
//!
//! A `.npy` file holds whole rows, so none of it can be written before the last block has come.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use ndarray::Array3;
use ndarray_npy::WritableElement;

const MAX_HELD_VALUES: usize = 2 << 20;
pub const BUFFER_BYTES: usize = 1 << 18;

/// Arrays of (channels, rows, frames) that follow each other in time.
pub struct Blocks {
    held: Vec<Array3<f32>>,
    /// Where earlier blocks may wait, in a file that has no name and so never stays behind.
    folder: PathBuf,
    spool: Option<File>,
    /// The frames of each batch in the spool. A batch lies there row by row.
    batches: Vec<usize>,
}

impl Blocks {
    /// Blocks on their way to `out`, whose disk has room for them, unlike a temporary folder.
    pub fn for_file(out: &Path) -> Self {
        Self {
            held: Vec::new(),
            folder: Path::new(".").join(out).with_file_name(""),
            spool: None,
            batches: Vec::new(),
        }
    }

    pub fn push(&mut self, block: Array3<f32>) -> anyhow::Result<()> {
        if self.held.iter().map(Array3::len).sum::<usize>() > MAX_HELD_VALUES {
            let spooled = self.spool_held();
            spooled.with_context(|| format!("cannot write in {}", self.folder.display()))?;
        }
        self.held.push(block);
        Ok(())
    }

    /// The shape of all blocks together. There must be one.
    pub fn dim(&self) -> (usize, usize, usize) {
        let (channels, rows, _) = self.held[0].dim();
        (
            channels,
            rows,
            self.batches.iter().sum::<usize>() + self.held_frames(),
        )
    }

    /// Writes all values in standard order.
    pub fn write_to(&self, writer: &mut impl Write) -> anyhow::Result<()> {
        let (channels, rows, _) = self.dim();
        let mut piece = Vec::new();
        for row in 0..channels * rows {
            if let Some(mut spool) = self.spool.as_ref() {
                let mut batch_start = 0;
                for frames in &self.batches {
                    piece.resize(frames * size_of::<f32>(), 0);
                    spool.seek(SeekFrom::Start(batch_start + (row * piece.len()) as u64))?;
                    spool.read_exact(&mut piece)?;
                    writer.write_all(&piece)?;
                    batch_start += (channels * rows * piece.len()) as u64;
                }
            }
            self.write_held_row(row, writer)?;
        }
        Ok(())
    }

    fn held_frames(&self) -> usize {
        self.held.iter().map(|block| block.dim().2).sum()
    }

    fn write_held_row(&self, row: usize, writer: &mut impl Write) -> anyhow::Result<()> {
        for block in &self.held {
            let values = block.as_slice().expect("features are in standard layout");
            let frames = block.dim().2;
            f32::write_slice(&values[row * frames..][..frames], &mut *writer)?;
        }
        Ok(())
    }

    fn spool_held(&mut self) -> anyhow::Result<()> {
        let spool = match self.spool.take() {
            Some(spool) => spool,
            None => {
                std::fs::create_dir_all(&self.folder)?;
                tempfile::tempfile_in(&self.folder)?
            }
        };
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, spool);
        let (channels, rows, _) = self.dim();
        (0..channels * rows).try_for_each(|row| self.write_held_row(row, &mut writer))?;
        self.spool = Some(
            writer
                .into_inner()
                .map_err(io::IntoInnerError::into_error)?,
        );
        self.batches.push(self.held_frames());
        self.held.clear();
        Ok(())
    }
}
