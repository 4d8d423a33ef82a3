//! Decodes a stem block by block, in at most the clips' number of channels.

use std::ops::Range;
use std::path::Path;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, aview1};
use timbrel_audio::{Downmixer, ReadOptions, Reader};

use crate::Error;
use crate::corpus::Stem;

/// A stem file holds the mixture and four stems.
const STEM_FILE_TRACKS: usize = 5;
/// Decoding through a shorter gap is quicker than opening the file again behind it.
const LONGEST_GAP_SECONDS: usize = 5;

pub(super) struct StemReader<'a> {
    path: &'a Path,
    reader: Reader,
    pub channels: usize,
    downmixer: Downmixer,
}

pub(super) fn path_of(stem: &Stem) -> &Path {
    stem.path.as_deref().unwrap_or(Path::new(""))
}

impl<'a> StemReader<'a> {
    pub fn open(stem: &'a Stem, most_channels: usize, offset_seconds: f64) -> Result<Self, Error> {
        let path = path_of(stem);
        let reader = ReadOptions::new()
            .track(stem.track.unwrap_or(0))
            .offset_seconds(offset_seconds)
            .open(path)?;
        if stem.track.is_some() && reader.track_count() != STEM_FILE_TRACKS {
            return Err(Error::content(
                path,
                format!(
                    "it has {} audio tracks, but a stem file has {STEM_FILE_TRACKS}",
                    reader.track_count()
                ),
            ));
        }
        let channels = if reader.channels() > most_channels {
            1
        } else {
            reader.channels()
        };
        Ok(Self {
            path,
            reader,
            channels,
            downmixer: Downmixer::default(),
        })
    }

    pub fn rate_hz(&self) -> u32 {
        self.reader.rate_hz()
    }

    /// Hands any samples that are ready to `receive`. False with the last. Damage is an error.
    pub fn next_block(&mut self, receive: &mut dyn FnMut(ArrayView2<f32>)) -> Result<bool, Error> {
        let mut mixed = Vec::new();
        let more = if self.channels < self.reader.channels() {
            self.downmixer.pull(&mut self.reader, &mut mixed)?
        } else {
            self.reader.next_block()?.map(&mut *receive).is_some()
        };
        if !mixed.is_empty() {
            receive(aview1(&mixed).insert_axis(Axis(0)));
        }
        match self.reader.damage().first() {
            Some(damage) => Err(Error::content(
                self.path,
                format!("it is corrupt ({damage})"),
            )),
            None => Ok(more),
        }
    }
}

/// Fills `output` with `pieces` of `stem`, one after the other.
pub(super) fn read_pieces(
    stem: &Stem,
    rate_hz: u32,
    pieces: &[Range<usize>],
    mut output: ArrayViewMut2<f32>,
) -> Result<(), Error> {
    let longest_gap = LONGEST_GAP_SECONDS * rate_hz as usize;
    let mut filled = 0;
    for mut run in pieces
        .chunk_by(|before, after| (before.end..before.end + longest_gap).contains(&after.start))
    {
        let mut position = run[0].start;
        let mut reader =
            StemReader::open(stem, output.nrows(), position as f64 / f64::from(rate_hz))?;
        while !run.is_empty() {
            let more = reader.next_block(&mut |block| {
                let end = position + block.ncols();
                while let Some(piece) = run.first().filter(|piece| piece.start < end) {
                    let part = piece.start.max(position) - position..piece.end.min(end) - position;
                    output
                        .slice_axis_mut(Axis(1), (filled..filled + part.len()).into())
                        .assign(&block.slice_axis(Axis(1), part.clone().into()));
                    filled += part.len();
                    if piece.end > end {
                        break;
                    }
                    run = &run[1..];
                }
                position = end;
            })?;
            if !more && !run.is_empty() {
                return Err(Error::content(
                    reader.path,
                    "it has become shorter since it was first read",
                ));
            }
        }
    }
    Ok(())
}
