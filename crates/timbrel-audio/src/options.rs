//! The ways to open a file.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use crate::decoding::Decoding;
use crate::source::Source;
use crate::track::Part;
use crate::{Audio, Error, MonoReader, Reader, Result};

/// The usual extensions of files with sound, in lower case, for finding them in a folder.
///
/// Reading ignores a file's name. The list includes formats that are refused, so that such a song
/// is reported and not silently left out.
pub const EXTENSIONS: &[&str] = &[
    "3gp", "aac", "ac3", "aif", "aifc", "aiff", "alac", "amr", "ape", "au", "bwf", "caf", "dff",
    "dsf", "dts", "flac", "m4a", "m4b", "m4p", "m4r", "m4v", "mka", "mkv", "mov", "mp1", "mp2",
    "mp3", "mp4", "mpc", "mpga", "oga", "ogg", "ogv", "opus", "rf64", "shn", "spx", "tak", "tta",
    "w64", "wav", "wave", "weba", "webm", "wma", "wv",
];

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

/// Which track and which part of a file to read, and from where.
///
/// ```
/// use std::io::Cursor;
///
/// use timbrel_audio::ReadOptions;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("song.wav");
/// # let song = ndarray::Array2::zeros((2, 80_000));
/// # timbrel_audio::write_wav(&path, song.view(), 8_000, Default::default())?;
/// let excerpt = ReadOptions::new().offset_seconds(4.0).duration_seconds(1.5);
/// assert_eq!(excerpt.read(&path)?.seconds(), 1.5);
///
/// let upload = Cursor::new(std::fs::read(&path)?);
/// assert_eq!(excerpt.open_seekable(upload, "upload")?.read_to_end()?.seconds(), 1.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadOptions {
    track: usize,
    part: Part,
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
    pub fn offset_seconds(mut self, offset_seconds: f64) -> Self {
        self.part.offset_seconds = offset_seconds;
        self
    }

    /// Stops after this long, rounded to whole samples, or at the end if that is sooner.
    #[must_use]
    pub fn duration_seconds(mut self, duration_seconds: f64) -> Self {
        self.part.duration_seconds = duration_seconds;
        self
    }

    /// Reads the chosen part into memory.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Audio> {
        self.open(path)?.read_to_end()
    }

    /// Reads the chosen part of every audio track, in one pass over the file.
    pub fn read_tracks(&self, path: impl AsRef<Path>) -> Result<Vec<Audio>> {
        let path = path.as_ref();
        self.start(open_file(path), path, None)?.read_to_end()
    }

    /// Opens a file, to read it in blocks. It may be a named pipe or `/dev/stdin`.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Reader> {
        let path = path.as_ref();
        self.open_source(open_file(path), path)
    }

    /// Opens a reader that can seek, such as bytes in memory. It is read from its beginning, and
    /// errors call it `name`.
    pub fn open_seekable(
        &self,
        reader: impl Read + Seek + Send + Sync + 'static,
        name: impl AsRef<Path>,
    ) -> Result<Reader> {
        self.open_source(Source::seekable(Box::new(reader)), name.as_ref())
    }

    /// Opens any reader, such as a pipe or a download. Errors call it `name`.
    ///
    /// Audio is decoded as it arrives. Only MP4 with its index at the end, and compressed CAF, are
    /// first copied to a temporary file.
    pub fn open_stream(
        &self,
        reader: impl Read + Send + Sync + 'static,
        name: impl AsRef<Path>,
    ) -> Result<Reader> {
        self.open_source(Ok(Source::stream(Box::new(reader))), name.as_ref())
    }

    fn open_source(&self, source: io::Result<Source>, path: &Path) -> Result<Reader> {
        Reader::new(self.start(source, path, Some(self.track))?)
    }

    fn start(
        &self,
        source: io::Result<Source>,
        path: &Path,
        track: Option<usize>,
    ) -> Result<Decoding> {
        let Part {
            offset_seconds,
            duration_seconds,
        } = self.part;
        let is_valid = offset_seconds >= 0.0 && offset_seconds.is_finite();
        Error::require(is_valid, "offset_seconds", offset_seconds, "0 or more")?;
        Error::require(
            duration_seconds > 0.0,
            "duration_seconds",
            duration_seconds,
            "above 0",
        )?;
        Decoding::new(source, path, track, self.part)
    }
}

fn open_file(path: &Path) -> io::Result<Source> {
    Source::file(File::open(path)?)
}
