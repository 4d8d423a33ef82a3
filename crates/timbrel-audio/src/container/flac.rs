//! Native FLAC. A frame does not state its size: it ends where its checksum holds and the next
//! frame starts. Files that were joined byte for byte are streams of their own, each with its
//! metadata and with frames numbered from zero.

use std::io;
use std::mem;
use std::ops::Range;

use crc_fast::CrcAlgorithm::Crc16Umts;
use crc_fast::{Digest, checksum};
use memchr::{memchr2, memmem};
use symphonia::core::checksum::Crc8Ccitt;
use symphonia::core::io::Monitor;

use super::{Container, Demuxer, Next, Packet, Time, TrackInfo, tags};
use crate::Fault;
use crate::bytes::{Bytes, big_endian};
use crate::codec::{Codec, flac_frame_samples};
use crate::source::Source;

pub(super) const MAGIC: &[u8] = b"fLaC";

/// The magic and the STREAMINFO block, with which every stream starts.
const STREAM_START_BYTES: usize = 42;

const MAX_HEADER_BYTES: usize = 16;

/// Audio data looks like a frame header once in many megabytes, so never this often in a frame.
const MAX_FALSE_HEADERS: usize = 4;

/// Bisection stops when the frame sought is this near.
const NEAR_BYTES: u64 = 1 << 16;

struct Flac {
    /// The size of every frame but the last, if frames are numbered by count.
    block_samples: u64,
    /// The bytes that one sample of all channels takes uncompressed.
    raw_bytes: usize,
    /// Zero if unknown.
    total_samples: u64,
    sync: [u8; 2],
    next_sample: Option<u64>,
    is_lost: bool,
}

#[derive(Clone, Copy)]
struct Header {
    start: u64,
    samples: u64,
}

enum Found {
    /// A sound frame, and its size.
    Frame(Header, usize),
    Stream,
    End,
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    let (track, flac) = read_metadata(source)?;
    Ok(Container::single(track, flac))
}

fn read_metadata(source: &mut Source) -> Result<(TrackInfo, Flac), Fault> {
    let start = source.peek(STREAM_START_BYTES)?;
    let codec = Codec::from_flac_metadata(Bytes(start).skip(4)?.0)?;
    let mut info = Bytes(start);
    let block_samples = info.skip(10)?.be(2)?;
    let packed = info.skip(6)?.be(8)?;
    let (channels, bits) = ((packed >> 41 & 7) + 1, (packed >> 36 & 31) + 1);

    source.skip(4)?;
    while let [kind @ ..=0xfe, ref len @ ..] = *source.peek(4)? {
        let len = big_endian(len);
        source.skip(4 + len)?;
        if kind & 0x80 != 0 {
            break;
        }
    }
    let is_variable = source.peek(2)? == [0xff, 0xf9];
    let flac = Flac {
        block_samples,
        raw_bytes: (channels * bits.div_ceil(8)) as usize,
        total_samples: packed & ((1 << 36) - 1),
        sync: [0xff, 0xf8 | u8::from(is_variable)],
        next_sample: None,
        is_lost: false,
    };
    Ok((TrackInfo::new(codec), flac))
}

fn is_at_stream(source: &mut Source) -> io::Result<bool> {
    let start = source.peek(STREAM_START_BYTES)?;
    Ok(start.len() == STREAM_START_BYTES
        && matches!(start.strip_prefix(MAGIC), Some([0 | 0x80, 0, 0, 34, ..])))
}

/// Where the first stream within `bytes` starts.
fn find_stream(source: &mut Source, bytes: Range<u64>) -> io::Result<Option<u64>> {
    let finder = memmem::Finder::new(MAGIC);
    source.seek(bytes.start)?;
    while source.position() < bytes.end {
        if is_at_stream(source)? {
            return Ok(Some(source.position()));
        }
        let [_, rest @ ..] = source.peek_at_least(STREAM_START_BYTES)? else {
            break;
        };
        let searched = rest.len().saturating_sub(MAGIC.len() - 1);
        let passed = 1 + finder.find(rest).unwrap_or(searched);
        source.consume(passed);
    }
    Ok(None)
}

impl Flac {
    fn parse_header(&self, bytes: &[u8]) -> Option<Header> {
        let [sizes, layout, first, ref rest @ ..] = *bytes.strip_prefix(&self.sync)? else {
            return None;
        };
        let (size_code, rate_code) = (sizes >> 4, sizes & 15);
        let ones = first.leading_ones() as usize;
        if size_code == 0 || rate_code == 15 || layout >> 4 > 10 || layout & 1 != 0 || ones > 7 {
            return None;
        }
        // The number is coded like a UTF-8 character.
        let mut rest = Bytes(rest);
        let more = rest.take(ones.saturating_sub(1)).ok()?.iter();
        let number = more.fold(u64::from(first & 0x7f >> ones), |n, x| {
            n << 6 | u64::from(x & 0x3f)
        });
        let samples = match flac_frame_samples(size_code) {
            Some(samples) => samples as u64,
            None => rest.be(usize::from(size_code) - 5).ok()? + 1,
        };
        let rate_bytes = [0, 1, 2, 2][usize::from(rate_code.saturating_sub(11))];
        rest.take(rate_bytes + 1).ok()?;

        let mut crc = Crc8Ccitt::new(0);
        crc.process_buf_bytes(&bytes[..bytes.len() - rest.0.len()]);
        let unit = if self.sync[1] & 1 == 0 {
            self.block_samples
        } else {
            1
        };
        (crc.crc() == 0).then_some(Header {
            start: number * unit,
            samples,
        })
    }

    /// The size of the frame at the current position, or `None` if it is damaged.
    fn measure(&self, source: &mut Source, header: Header) -> io::Result<Option<usize>> {
        let max_bytes = 2 * header.samples as usize * self.raw_bytes + 1024;
        let finder = memmem::Finder::new(&self.sync);
        let mut crc = Digest::new(Crc16Umts);
        let (mut checked, mut searched, mut false_headers) = (0, 2, 0);
        while searched < max_bytes && false_headers < MAX_FALSE_HEADERS {
            let wanted = searched + MAX_HEADER_BYTES;
            let bytes = source.peek_at_least(wanted)?;
            let Some(found) = finder.find(bytes.get(searched..).unwrap_or_default()) else {
                if bytes.len() < wanted {
                    break;
                }
                searched = bytes.len() - 1;
                continue;
            };
            let end = searched + found;
            let bytes = source.peek(end + MAX_HEADER_BYTES)?;
            if self.parse_header(&bytes[end..]).is_some() {
                crc.update(&bytes[checked..end]);
                if crc.finalize() == 0 {
                    return Ok(Some(end));
                }
                (checked, false_headers) = (end, false_headers + 1);
            }
            searched = end + 1;
        }
        Ok(measure_last(
            source.peek(max_bytes.min(searched + MAX_HEADER_BYTES))?,
            &self.sync,
        ))
    }

    /// Moves to the next sound frame or appended stream.
    fn find_next(&mut self, source: &mut Source) -> io::Result<Found> {
        loop {
            if let Some(header) = self.parse_header(source.peek(MAX_HEADER_BYTES)?)
                && let Some(size) = self.measure(source, header)?
            {
                return Ok(Found::Frame(header, size));
            }
            if is_at_stream(source)? {
                return Ok(Found::Stream);
            }
            if !tags::skip_any(source)? {
                let [_, rest @ ..] = source.peek_at_least(1)? else {
                    return Ok(Found::End);
                };
                let junk = 1 + memchr2(self.sync[0], MAGIC[0], rest).unwrap_or(rest.len());
                source.consume(junk);
                self.is_lost = true;
            }
        }
    }

    /// The place of a frame in `bytes` whose number lies before `time`, and is near it if `bytes`
    /// hold one stream.
    fn bisect(&mut self, source: &mut Source, bytes: Range<u64>, time: u64) -> io::Result<u64> {
        let (mut before, mut after) = (bytes.start, bytes.end);
        let mut reached = self.next_sample.unwrap_or(0);
        while after.saturating_sub(before) > NEAR_BYTES {
            let middle = before.midpoint(after);
            source.seek(middle)?;
            match self.find_next(source)? {
                Found::Frame(header, _)
                    if source.position() < after && (reached..=time).contains(&header.start) =>
                {
                    (before, reached) = (source.position(), header.start);
                }
                _ => after = middle,
            }
        }
        Ok(before)
    }
}

/// The size of a frame that no header follows: it ends with the file, or before a tag, an appended
/// file or the remains of the next header.
fn measure_last(bytes: &[u8], sync: &[u8]) -> Option<usize> {
    let magics = tags::MAGICS.into_iter().chain([MAGIC, sync]);
    let starts = magics.flat_map(|magic| memmem::find_iter(bytes, magic).take(MAX_FALSE_HEADERS));
    starts
        .chain([bytes.len()])
        .filter(|&end| end > 0)
        .find(|&end| checksum(Crc16Umts, &bytes[..end]) == 0)
}

impl Demuxer for Flac {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        let (header, size) = match self.find_next(source)? {
            Found::Frame(header, size) => (header, size),
            Found::Stream => {
                let track;
                (track, *self) = read_metadata(source)?;
                return Ok(Next::Restart(Box::new(track)));
            }
            Found::End => {
                let is_cut = match self.total_samples {
                    0 => self.is_lost,
                    total => self.next_sample < Some(total),
                };
                return Ok(Next::End { is_cut });
            }
        };
        let jumps = self.next_sample.is_some_and(|next| header.start > next);
        // A frame that follows on from the last shows that only junk came between.
        let follows_on = self.next_sample == Some(header.start) || header.start == 0;
        let follows_loss = mem::take(&mut self.is_lost) && !follows_on || jumps;
        self.next_sample = Some(header.start + header.samples);
        packet.begin(0, Time::Start(header.start as i64), follows_loss);
        packet.push_frame(&[source.take(size)?]);
        Ok(Next::Packet)
    }

    fn skip_to(&mut self, source: &mut Source, _: usize, time: u64) -> Result<bool, Fault> {
        let Some(len) = source.len() else {
            return Ok(false);
        };
        let start = source.position();
        let mut place = self.bisect(source, start..len, time)?;
        // A frame does not tell which stream it belongs to, and two streams can be alike in length
        // and in every number probed. Only the bytes between prove that there is no seam.
        if let Some(seam) = find_stream(source, start..place)? {
            place = self.bisect(source, start..seam, time)?;
        }
        self.is_lost = false;
        source.seek(place)?;
        Ok(place > start)
    }
}
