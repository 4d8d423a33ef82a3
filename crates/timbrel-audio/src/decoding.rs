//! One pass over a file, which feeds each packet to its track.

use std::io;
use std::path::{Path, PathBuf};

use crate::container::{self, Container, Demuxer, Next, Packet};
use crate::planes::Planes;
use crate::source::Source;
use crate::track::{Part, Track};
use crate::{Audio, Error, Fault, Result};

/// However long the bytes left suggest that a track is, its memory grows by at most this factor.
const MAX_GROWTH: f64 = 16.0;

pub(crate) struct Decoding {
    pub path: PathBuf,
    /// The number of audio tracks in the file.
    pub track_count: usize,
    /// The tracks being decoded, which are those of the file from `first_track` on.
    pub tracks: Vec<Track>,
    first_track: usize,
    source: Source,
    demuxer: Box<dyn Demuxer>,
    packet: Packet,
    /// The position in the file after the first packet, and the furthest one.
    first_byte: Option<u64>,
    last_byte: u64,
    is_finished: bool,
}

impl Decoding {
    /// Starts on one track, or on all of them.
    pub fn new(
        source: io::Result<Source>,
        path: &Path,
        track: Option<usize>,
        part: Part,
    ) -> Result<Self> {
        let start = || {
            let mut source = source?;
            let Container {
                mut tracks,
                mut demuxer,
            } = container::open(&mut source)?;
            let (first_track, track_count) = (track.unwrap_or(0), tracks.len());
            if first_track >= track_count {
                return Err(Fault::NoSuchTrack {
                    wanted: first_track,
                    count: track_count,
                });
            }
            if let Some(track) = track {
                tracks = vec![tracks.swap_remove(track)];
                demuxer.select(track);
            }
            let tracks = tracks.into_iter().map(|info| Track::new(info, part));
            Ok(Self {
                path: path.to_owned(),
                track_count,
                tracks: tracks.collect::<Result<_, _>>()?,
                first_track,
                source,
                demuxer,
                packet: Packet::default(),
                first_byte: None,
                last_byte: 0,
                is_finished: false,
            })
        };
        start().map_err(|fault| Error::Read {
            path: path.to_owned(),
            fault,
        })
    }

    /// Decodes the next packet, and tells whether there may be more. An error ends the pass.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.is_finished
            && let Err(fault) = self.read_packet()
        {
            self.is_finished = true;
            return Err(Error::Read {
                path: self.path.clone(),
                fault,
            });
        }
        Ok(!self.is_finished)
    }

    fn read_packet(&mut self) -> Result<(), Fault> {
        let next = if self.tracks.iter().all(Track::is_complete) {
            Next::End { is_cut: false }
        } else {
            self.demuxer.read(&mut self.source, &mut self.packet)?
        };
        match next {
            Next::Packet => self.decode_packet(),
            Next::Restart(info) => self.tracks[0].restart(info.codec),
            Next::End { is_cut } => {
                self.is_finished = true;
                self.tracks
                    .iter_mut()
                    .try_for_each(|track| track.finish(is_cut))
            }
        }
    }

    fn decode_packet(&mut self) -> Result<(), Fault> {
        self.last_byte = self.last_byte.max(self.source.position());
        self.first_byte.get_or_insert(self.last_byte);
        let track = self
            .tracks
            .get_mut(self.packet.track.wrapping_sub(self.first_track));
        let Some(track) = track.filter(|track| !track.is_complete()) else {
            return Ok(());
        };
        let had_started = track.has_started();
        track.push(&self.packet, self.last_byte)?;
        // A skip waits for the first samples, since they show where the container's times begin.
        if !had_started
            && track.has_started()
            && let Some(time) = track.skippable_ticks()
            && self
                .demuxer
                .skip_to(&mut self.source, self.packet.track, time)?
        {
            track.lose_place();
            self.first_byte = None;
        }
        Ok(())
    }

    /// What is left of every track.
    pub fn read_to_end(mut self) -> Result<Vec<Audio>> {
        let mut wholes: Vec<_> = self.tracks.iter().map(|_| Planes::default()).collect();
        loop {
            let (first, last, len) = (
                self.first_byte.unwrap_or(0),
                self.last_byte,
                self.source.len(),
            );
            // The whole is judged from the bytes read so far, never from what a header states.
            let mut growth = len.map_or(2.0, |len| {
                1.1 * len.saturating_sub(first) as f64 / (last - first).max(1) as f64
            });
            // The last step is the largest, so that little is copied and little memory is wasted.
            while growth > MAX_GROWTH {
                growth /= 0.75 * MAX_GROWTH;
            }
            for (track, whole) in self.tracks.iter_mut().zip(&mut wholes) {
                gather(track, whole, growth.max(1.25));
            }
            if !self.advance()? {
                break;
            }
        }
        let tracks = self.tracks.into_iter().zip(wholes);
        let audio = tracks.map(|(track, whole)| Audio {
            samples: whole.into_array(),
            rate_hz: track.rate_hz(),
            damage: track.damage,
        });
        Ok(audio.collect())
    }
}

/// Moves the waiting samples of `track` to `whole`, which grows by `growth` when it is full.
fn gather(track: &mut Track, whole: &mut Planes, growth: f64) {
    if whole.channels() == 0 {
        *whole = Planes::new(track.channels());
    }
    let (left, is_exact) = track.samples_left();
    let most = usize::try_from(whole.len() as u64 + left).unwrap_or(usize::MAX);
    while let Some((planes, samples)) = track.take_block() {
        let needed = whole.len() + samples.len();
        if needed > whole.capacity() {
            let guess = (needed as f64 * growth) as usize;
            // A file that is still being written may pass the length that it had.
            let is_bounded = needed <= most && (is_exact || most < guess);
            whole.reserve(if is_bounded { most } else { guess });
        }
        for (to, from) in whole.extend(samples.len()).zip(planes.rows(samples)) {
            to.copy_from_slice(from);
        }
    }
}
