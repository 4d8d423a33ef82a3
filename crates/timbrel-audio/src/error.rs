//! What can go wrong.

use std::io;
use std::path::PathBuf;

use crate::{MAX_AMPLITUDE, MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ};

/// The result of this crate's fallible calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error whose text is complete: it names the file or setting, and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {}: {fault}", path.display())]
    Read {
        /// The file, or the name given to a reader.
        path: PathBuf,
        /// Why not.
        fault: Fault,
    },
    /// A file could not be written. An older file of that name is left as it was.
    #[error("cannot write {}: {fault}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// Why not.
        fault: Fault,
    },
    /// An argument is out of range.
    #[error("{name} is {value}, but must be {expected}")]
    Setting {
        /// The argument.
        name: &'static str,
        /// What it was.
        value: f64,
        /// What it may be.
        expected: String,
    },
}

impl Error {
    pub(crate) fn require(
        holds: bool,
        name: &'static str,
        value: f64,
        expected: impl ToString,
    ) -> Result<()> {
        if holds {
            return Ok(());
        }
        Err(Self::Setting {
            name,
            value,
            expected: expected.to_string(),
        })
    }
}

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The operating system or the caller's reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The content is in no format that this crate knows.
    #[error(
        "it is not audio in a known format \
         (WAV, AIFF, CAF, FLAC, MP3, AAC, Ogg, MP4, Matroska or WebM)"
    )]
    NotAudio,
    /// The named format or feature is known, but cannot be decoded correctly.
    #[error("{0} is not supported; convert the file first, as with `ffmpeg -i FILE out.flac`")]
    Unsupported(String),
    /// The file is too damaged to give any audio.
    #[error("the file is damaged: {0}")]
    Malformed(String),
    /// The file has no audio track, or fewer than the one asked for.
    #[error("{}", describe_tracks(*wanted, *count))]
    NoSuchTrack {
        /// The track asked for, counted from 0.
        wanted: usize,
        /// The number of audio tracks in the file.
        count: usize,
    },
    /// The sample rate is outside [`MIN_RATE_HZ`] to [`MAX_RATE_HZ`].
    #[error("its sample rate is {0} Hz, but must be from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")]
    Rate(u32),
    /// There are no channels, or more than [`MAX_CHANNELS`].
    #[error("it has {0} channels, but must have from 1 to {MAX_CHANNELS}")]
    Channels(usize),
    /// There are no samples.
    #[error("it holds no samples")]
    NoSamples,
    /// The offset asked for is not before the end of the audio.
    #[error("the offset of {0} s is past the end of its audio")]
    OffsetPastEnd(f64),
    /// A sample is NaN, infinite, or beyond [`MAX_AMPLITUDE`].
    #[error(
        "the sample at {at_seconds:.3} s is {value:e}, \
         but samples must be finite and within ±{MAX_AMPLITUDE:e}"
    )]
    Sample {
        /// The sample.
        value: f32,
        /// Its time.
        at_seconds: f64,
    },
    /// The samples would take this many bytes, which is more than a WAV header can state.
    #[error("its samples take {0} bytes, but a WAV file holds 4 GiB; write it in parts")]
    TooLong(u64),
    /// Nothing under the folder has one of the [`EXTENSIONS`](crate::EXTENSIONS).
    #[error("the folder holds no audio files; name a file with an unusual ending by itself")]
    NoAudioFiles,
}

impl Fault {
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }

    pub(crate) fn unsupported(name: impl ToString) -> Self {
        Self::Unsupported(name.to_string())
    }

    pub(crate) fn layout_changes() -> Self {
        Self::unsupported("a change of sample rate or channels inside a track")
    }
}

fn describe_tracks(wanted: usize, count: usize) -> String {
    match count {
        0 => "it has no audio track".to_owned(),
        1 => format!("it has no audio track {wanted}; its only one is track 0"),
        _ => format!(
            "it has no audio track {wanted}; choose from 0 to {}",
            count - 1
        ),
    }
}
