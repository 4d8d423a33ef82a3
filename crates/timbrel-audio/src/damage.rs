//! Reports of what a readable file has lost.

use std::fmt;

/// Something wrong with a file that could still be read.
///
/// Times count from the start of the track, whatever offset was asked for. The text form is
/// meant to follow the file's name in a warning.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Damage {
    /// The file ends before its audio does. Everything up to the cut was read.
    Cut {
        /// Where the audio stops.
        at_seconds: f64,
    },
    /// A stretch could not be decoded. Silence stands in for it, so later times stay in place.
    Gap {
        /// Where the silence starts.
        start_seconds: f64,
        /// How long it lasts.
        seconds: f64,
    },
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut { at_seconds } => {
                write!(f, "the file is cut short; read up to {at_seconds:.3} s")
            }
            Self::Gap {
                start_seconds,
                seconds,
            } => write!(
                f,
                "damaged data at {start_seconds:.3} s; {seconds:.3} s replaced with silence"
            ),
        }
    }
}
