//! Files to packets, with their times and with what was lost between them.
//!
//! Only a container knows where a recording starts and ends, and how much a damaged stretch held.
//! symphonia's readers keep that to themselves, so containers are read here, and symphonia decodes.

mod aiff;
mod blocks;
mod caf;
mod flac;
mod indexed;
mod matroska;
mod mp4;
mod mpeg;
mod ogg;
mod tags;
mod wav;

use crate::Fault;
use crate::codec::Codec;
use crate::source::Source;

/// More audio tracks than any real file has.
const MAX_TRACKS: usize = 256;

/// An open file: its audio tracks, and what reads their packets.
pub(crate) struct Container {
    pub tracks: Vec<TrackInfo>,
    pub demuxer: Box<dyn Demuxer>,
}

impl Container {
    fn single(track: TrackInfo, demuxer: impl Demuxer + 'static) -> Self {
        Self {
            tracks: vec![track],
            demuxer: Box::new(demuxer),
        }
    }
}

/// What a container states about one audio track. Times are in the track's ticks.
#[derive(Clone, Debug)]
pub(crate) struct TrackInfo {
    pub codec: Codec,
    /// `None` when a tick is a sample.
    pub ticks_per_second: Option<u64>,
    /// The step to which the packets' times were rounded.
    pub time_step: u64,
    /// What the encoder put before the recording. `None` leaves that to the codec.
    pub delay: Option<u64>,
    /// The length of the recording, if padding may follow it.
    pub length: Option<u64>,
    /// The number of samples, where the bytes really present prove it.
    pub proven_samples: Option<u64>,
}

impl TrackInfo {
    fn new(codec: Codec) -> Self {
        Self {
            codec,
            ticks_per_second: None,
            time_step: 1,
            delay: None,
            length: None,
            proven_samples: None,
        }
    }
}

/// Where a packet's samples lie, in the track's ticks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Time {
    #[default]
    Unknown,
    Start(i64),
    End(i64),
    /// The end of the recording: any later sample is padding.
    Last(i64),
}

/// One or more coded frames of one track, which share a time.
#[derive(Debug, Default)]
pub(crate) struct Packet {
    pub track: usize,
    pub time: Time,
    /// The ticks of padding at the end of this packet.
    pub padding: u64,
    /// Whether data since the track's last packet was unreadable.
    pub follows_loss: bool,
    data: Vec<u8>,
    frame_ends: Vec<usize>,
}

impl Packet {
    fn begin(&mut self, track: usize, time: Time, follows_loss: bool) {
        (self.track, self.time, self.follows_loss) = (track, time, follows_loss);
        self.padding = 0;
        self.data.clear();
        self.frame_ends.clear();
    }

    /// Adds the frame that is `parts` joined.
    fn push_frame(&mut self, parts: &[&[u8]]) {
        for part in parts {
            self.data.extend_from_slice(part);
        }
        self.frame_ends.push(self.data.len());
    }

    pub fn frames(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].iter().chain(&self.frame_ends);
        starts
            .zip(&self.frame_ends)
            .map(|(&start, &end)| &self.data[start..end])
    }
}

/// What a demuxer found next.
pub(crate) enum Next {
    /// It filled in the packet.
    Packet,
    /// Another recording was appended to the only track.
    Restart(Box<TrackInfo>),
    End {
        is_cut: bool,
    },
}

pub(crate) trait Demuxer: Send + Sync {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault>;

    /// Says that only `track` is wanted. Packets of other tracks may still come.
    fn select(&mut self, _track: usize) {}

    /// Passes over some or all of `track`'s packets before `time`, if the format's times are
    /// always exact to the sample. Tells whether it may have passed over any.
    fn skip_to(&mut self, _source: &mut Source, _track: usize, _time: u64) -> Result<bool, Fault> {
        Ok(false)
    }
}

/// Opens the format that the first bytes show.
pub(crate) fn open(source: &mut Source) -> Result<Container, Fault> {
    if source.peek(1)?.is_empty() {
        return Err(Fault::Empty);
    }
    while tags::skip_id3v2(source)? {}
    let start = source.peek(512)?;
    let has = |at: usize, tag: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(tag));
    let has_any = |at: usize, tags: &[&[u8]]| tags.iter().any(|tag| has(at, tag));

    let container = if has_any(0, &[b"RIFF", b"RF64", b"BW64"]) && has(8, b"WAVE") {
        wav::open(source, wav::Layout::Riff)
    } else if has(0, b"riff") && has(24, b"wave") {
        wav::open(source, wav::Layout::Wave64)
    } else if has(0, b"FORM") && has_any(8, &[b"AIFF", b"AIFC"]) {
        aiff::open(source)
    } else if has(0, b"caff\0") {
        caf::open(source)
    } else if has(0, flac::MAGIC) {
        flac::open(source)
    } else if has(0, ogg::MAGIC) {
        ogg::open(source)
    } else if has(0, b"\x1a\x45\xdf\xa3") {
        matroska::open(source)
    } else if has(4, b"ftyp") || has(0, b"\0") && has_any(4, &[b"moov", b"mdat", b"wide"]) {
        mp4::open(source)
    } else if has(0, b"G") && has(188, b"G") && has(376, b"G") && start.contains(&0xff) {
        Err(Fault::unsupported("an MPEG transport stream"))
    } else if let Some((.., name)) = FOREIGN.iter().find(|(at, tag, _)| has(*at, tag)) {
        Err(Fault::unsupported(name))
    } else {
        mpeg::open(source)
    }?;
    if container.tracks.len() > MAX_TRACKS {
        return Err(too_many_tracks());
    }
    Ok(container)
}

fn too_many_tracks() -> Fault {
    Fault::unsupported(format_args!("more than {MAX_TRACKS} audio tracks"))
}

/// Formats that are recognised only to be named: where their signature is, and what it is.
const FOREIGN: [(usize, &[u8], &str); 11] = [
    (8, b"AVI ", "AVI"),
    (0, b"RIFX", "big-endian WAV (RIFX)"),
    (0, b"\x30\x26\xb2\x75", "Windows Media (WMA, WMV)"),
    (0, b"wvpk", "WavPack"),
    (0, b"MAC \x96", "Monkey's Audio"),
    (0, b".snd", "Sun AU"),
    (0, b"#!AMR", "AMR"),
    (0, b"FLV\x01", "Flash Video"),
    (0, b"DSD \x1c", "DSD"),
    (0, b"\0\0\x01\xba", "an MPEG program stream"),
    (0, b"\x0b\x77", "AC-3"),
];
