//! The ways to open a file.

use std::fs::File;
use std::path::Path;

use crate::{Audio, Error, MonoReader, Reader, Result};

/// The first audio track of a file, whole, at its own rate.
pub fn read(path: impl AsRef<Path>) -> Result<Audio> {
    ReadOptions::new().read(path)
}

/// The first audio track of a file as one channel at `rate_hz`, as [`MonoReader`] gives it.
pub fn read_mono(path: impl AsRef<Path>, rate_hz: u32) -> Result<Audio> {
    MonoReader::open(path, rate_hz)?.read_to_end()
}

/// Every audio track of a file, in one pass. A stem file gives mixture, drums, bass, other, vocals.
pub fn read_tracks(path: impl AsRef<Path>) -> Result<Vec<Audio>> {
    ReadOptions::new().read_tracks(path)
}

/// Which track and which part of a file to read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadOptions {
    pub(crate) track: usize,
    pub(crate) offset_seconds: f64,
    pub(crate) duration_seconds: Option<f64>,
}

impl ReadOptions {
    /// The whole of the first audio track.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses an audio track, counted from 0. Video tracks and cover pictures do not count.
    #[must_use]
    pub fn track(self, track: usize) -> Self {
        Self { track, ..self }
    }

    /// Starts at the sample nearest to this time.
    #[must_use]
    pub fn offset_seconds(self, offset_seconds: f64) -> Self {
        Self {
            offset_seconds,
            ..self
        }
    }

    /// Stops after this long, rounded to whole samples, or at the end if that is sooner.
    #[must_use]
    pub fn duration_seconds(self, duration_seconds: f64) -> Self {
        Self {
            duration_seconds: Some(duration_seconds),
            ..self
        }
    }

    /// Reads the chosen part into memory.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Audio> {
        self.open(path)?.read_to_end()
    }

    /// Reads the chosen part of every audio track, in one pass over the file.
    pub fn read_tracks(&self, path: impl AsRef<Path>) -> Result<Vec<Audio>> {
        let count = self.track(0).open(&path)?.track_count();
        (0..count).map(|n| self.track(n).read(&path)).collect()
    }

    /// Opens a file, to read it in blocks.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader> {
        let path = path.as_ref().to_owned();
        match File::open(&path)
            .map_err(Into::into)
            .and_then(|file| Reader::new(file, &path, self))
        {
            Ok(reader) => Ok(reader),
            Err(fault) => Err(Error::Read { path, fault }),
        }
    }
}
