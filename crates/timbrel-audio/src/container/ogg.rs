//! Ogg, with Vorbis, Opus or FLAC inside. Each page becomes one packet of many frames.

use std::collections::VecDeque;
use std::io;
use std::mem;

use crc_fast::{CrcAlgorithm, Digest};
use memchr::memmem;

use super::{Container, Demuxer, MAX_TRACKS, Next, Packet, Time, TrackInfo, too_many_tracks};
use crate::Fault;
use crate::bytes::{Bytes, little_endian};
use crate::codec::{Codec, Opus};
use crate::source::Source;

pub(super) const MAGIC: &[u8] = b"OggS";

const HEADER_BYTES: usize = 27;

/// The longest frame or header that is gathered across pages. Only cover art comes near it.
const MAX_FRAME_BYTES: usize = 1 << 26;

/// A page whose checksum holds, or the last one of a cut file.
struct Page {
    is_continued: bool,
    is_first: bool,
    is_last: bool,
    /// The sample at which its last whole frame ends.
    granule: Option<i64>,
    serial: u64,
    sequence: u32,
    body_start: usize,
    size: usize,
}

/// Moves to the next page, and leaves it unread.
fn find_page(source: &mut Source) -> io::Result<Option<Page>> {
    while source.skip_to(MAGIC)? {
        let segments = source.peek(HEADER_BYTES)?.get(HEADER_BYTES - 1).copied();
        let body_start = HEADER_BYTES + usize::from(segments.unwrap_or(0));
        let header = source.peek(body_start)?;
        if header.len() == body_start {
            let sizes = header[HEADER_BYTES..].iter().map(|&x| usize::from(x));
            let size = body_start + sizes.sum::<usize>();
            let page = source.peek(size)?;
            // Ogg's checksum is that of `cksum` before its last inversion.
            let mut crc = Digest::new(CrcAlgorithm::Crc32Cksum);
            for part in [&page[..22], &[0; 4], &page[26..]] {
                crc.update(part);
            }
            let is_sound = crc.get_state() == little_endian(&page[22..26]);
            let is_cut = page.len() < size && memmem::find(&page[1..], MAGIC).is_none();
            if is_sound || is_cut {
                let granule = little_endian(&page[6..14]) as i64;
                return Ok(Some(Page {
                    is_continued: page[5] & 1 != 0,
                    is_first: page[5] & 2 != 0,
                    is_last: page[5] & 4 != 0 && is_sound,
                    granule: (granule >= 0 && is_sound).then_some(granule),
                    serial: little_endian(&page[14..18]),
                    sequence: little_endian(&page[18..22]) as u32,
                    body_start,
                    size,
                }));
            }
        }
        source.consume(1);
    }
    Ok(None)
}

/// One audio track.
struct Stream {
    serial: u64,
    codec: Codec,
    lacks_setup: bool,
    next_sequence: u32,
    /// The start of a frame that goes on in the next page.
    partial: Vec<u8>,
    is_lost: bool,
    has_ended: bool,
}

impl Stream {
    /// The track that this first page starts, unless it is video or something else.
    fn new(page: &Page, body: &[u8]) -> Result<Option<Self>, Fault> {
        let codec = if body.starts_with(b"\x01vorbis") {
            Codec::Vorbis(body.to_vec())
        } else if body.starts_with(b"OpusHead") {
            Opus::codec(Bytes(body).skip(8)?.0, false)?
        } else if body.starts_with(b"\x7fFLAC") {
            Codec::from_flac_metadata(Bytes(body).skip(13)?.0)?
        } else if body.starts_with(b"Speex") {
            Codec::Unsupported("Speex".to_owned())
        } else {
            return Ok(None);
        };
        Ok(Some(Self {
            serial: page.serial,
            lacks_setup: matches!(codec, Codec::Vorbis(_)),
            codec,
            next_sequence: page.sequence.wrapping_add(1),
            partial: Vec::new(),
            is_lost: false,
            has_ended: false,
        }))
    }

    /// Puts the audio frames that end in `page` into `packet`, and tells whether there are any.
    fn unpack(&mut self, page: &Page, bytes: &[u8], track: usize, packet: &mut Packet) -> bool {
        if page.sequence != self.next_sequence {
            self.is_lost = true;
            self.partial.clear();
        }
        if !page.is_continued || self.partial.len() > MAX_FRAME_BYTES {
            self.partial.clear();
        }
        self.next_sequence = page.sequence.wrapping_add(1);
        self.has_ended = page.is_last;
        let time = if page.is_last { Time::Last } else { Time::End };
        packet.begin(
            track,
            page.granule.map_or(Time::Unknown, time),
            self.is_lost,
        );

        let mut lacks_start = page.is_continued && self.partial.is_empty();
        let mut body = Bytes(&bytes[page.body_start..]);
        for sizes in bytes[HEADER_BYTES..page.body_start].split_inclusive(|&size| size < 255) {
            let Ok(part) = body.take(sizes.iter().map(|&x| usize::from(x)).sum()) else {
                break;
            };
            if mem::take(&mut lacks_start) {
                continue;
            }
            if sizes.ends_with(&[255]) {
                self.partial.extend_from_slice(part);
            } else if self.partial.is_empty() {
                self.deliver(part, packet);
            } else {
                let mut frame = mem::take(&mut self.partial);
                frame.extend_from_slice(part);
                self.deliver(&frame, packet);
            }
        }
        let has_frames = packet.frames().next().is_some();
        self.is_lost &= !has_frames;
        has_frames
    }

    /// Adds `frame` to `packet` if it is audio. Of the headers, only Vorbis's setup is kept.
    fn deliver(&mut self, frame: &[u8], packet: &mut Packet) {
        let Some(&first) = frame.first() else {
            return;
        };
        let is_header = match &mut self.codec {
            Codec::Vorbis(headers) => {
                if first == 5 && mem::take(&mut self.lacks_setup) {
                    headers.extend_from_slice(frame);
                }
                first & 1 == 1
            }
            Codec::Flac(_) => first != 0xff,
            _ => frame.starts_with(b"OpusTags"),
        };
        if !is_header {
            packet.push_frame(&[frame]);
        }
    }
}

#[derive(Default)]
struct Ogg {
    streams: Vec<Stream>,
    /// Audio that came before the last header.
    early: VecDeque<Packet>,
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    let ogg = Ogg::read_headers(source)?;
    Ok(Container {
        tracks: ogg.tracks(),
        demuxer: Box::new(ogg),
    })
}

impl Ogg {
    fn read_headers(source: &mut Source) -> Result<Self, Fault> {
        let mut ogg = Self::default();
        let mut has_first_page = false;
        while let Some(page) = find_page(source)? {
            if page.is_first {
                has_first_page = true;
                let body = &source.take(page.size)?[page.body_start..];
                ogg.streams.extend(Stream::new(&page, body)?);
                if ogg.streams.len() > MAX_TRACKS {
                    return Err(too_many_tracks());
                }
            } else if ogg.lacks_setup() && ogg.early.len() < MAX_TRACKS {
                let mut packet = Packet::default();
                if ogg.unpack(source, &page, &mut packet)? {
                    ogg.early.push_back(packet);
                }
            } else {
                break;
            }
        }
        if !has_first_page || ogg.lacks_setup() {
            return Err(Fault::malformed("its headers are incomplete"));
        }
        Ok(ogg)
    }

    fn lacks_setup(&self) -> bool {
        self.streams.iter().any(|stream| stream.lacks_setup)
    }

    fn tracks(&self) -> Vec<TrackInfo> {
        let codecs = self.streams.iter().map(|stream| stream.codec.clone());
        codecs.map(TrackInfo::new).collect()
    }

    fn unpack(
        &mut self,
        source: &mut Source,
        page: &Page,
        packet: &mut Packet,
    ) -> io::Result<bool> {
        let bytes = source.take(page.size)?;
        let track = self.streams.iter().position(|x| x.serial == page.serial);
        Ok(track.is_some_and(|track| self.streams[track].unpack(page, bytes, track, packet)))
    }

    /// Goes on with the next recording of a chained file.
    fn restart(&mut self, source: &mut Source) -> Result<Next, Fault> {
        let next = match Self::read_headers(source) {
            Err(Fault::Malformed(_)) => return Ok(Next::End { is_cut: true }),
            result => result?,
        };
        match (self.streams.len(), &next.tracks()[..]) {
            (1, [track]) => {
                *self = next;
                Ok(Next::Restart(Box::new(track.clone())))
            }
            _ => Err(Fault::unsupported("chained Ogg with several audio tracks")),
        }
    }
}

impl Demuxer for Ogg {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        if let Some(early) = self.early.pop_front() {
            *packet = early;
            return Ok(Next::Packet);
        }
        while let Some(page) = find_page(source)? {
            if page.is_first {
                return self.restart(source);
            }
            if self.unpack(source, &page, packet)? {
                return Ok(Next::Packet);
            }
        }
        let is_cut = self.streams.iter().any(|stream| !stream.has_ended);
        Ok(Next::End { is_cut })
    }
}
