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

/// A header, a constant 8-bit sample and a checksum.
const LEAST_FRAME_BYTES: u64 = 10;

/// To look at one header costs about as much as to search this many bytes.
const LEAST_STRIDE_BYTES: u64 = 1 << 15;

/// A stride is at most this part of the way so far.
const STRIDE_PARTS: u64 = 8;

struct Flac {
    /// The size of every frame but the last, if frames are numbered by count.
    block_samples: u64,
    /// The bytes that one sample of all channels takes uncompressed.
    raw_bytes: usize,
    /// Zero if unknown.
    total_samples: u64,
    least_frame_bytes: u64,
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
    let least_frame_bytes = info.be(3)?.max(LEAST_FRAME_BYTES);
    let packed = info.skip(3)?.be(8)?;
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
        least_frame_bytes,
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

    /// Moves into the next header, without the cost of checking its frame.
    fn pass_header(&self, source: &mut Source) -> io::Result<Option<Header>> {
        while source.skip_to(&self.sync)? {
            let header = self.parse_header(source.peek(MAX_HEADER_BYTES)?);
            source.consume(1);
            if header.is_some() {
                return Ok(header);
            }
        }
        Ok(None)
    }

    /// Whether the frames near the end of the file reach the very length that this stream states.
    fn ends_as_stated(&self, source: &mut Source, len: u64) -> io::Result<bool> {
        source.seek(len.saturating_sub(NEAR_BYTES))?;
        while let Some(header) = self.pass_header(source)? {
            if header.start + header.samples == self.total_samples {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where the first appended stream within `bytes` starts, in a file of `len` bytes.
    ///
    /// A frame does not tell which stream it belongs to, but its number falls at a seam. To hide
    /// that from two probes, the rest of this stream and the next one up to the same number would
    /// have to fit between them. So the probes stand nearer than that, and only the bytes that
    /// they cannot vouch for are searched.
    ///
    /// A stream that was cut short has less of a rest. It could then hide behind one of the very
    /// same length, which is all but silent just as far as the cut.
    fn find_seam(
        &self,
        source: &mut Source,
        bytes: Range<u64>,
        len: u64,
    ) -> io::Result<Option<u64>> {
        let frames = self.total_samples / self.block_samples.max(1);
        let is_variable = self.sync[1] & 1 != 0;
        let can_stride = frames * self.least_frame_bytes >= LEAST_STRIDE_BYTES;
        if is_variable || !can_stride || !self.ends_as_stated(source, len)? {
            return find_stream(source, bytes);
        }
        let (mut place, mut number) = (bytes.start, 0);
        while place < bytes.end {
            let rest_bytes = frames.saturating_sub(number + 1) * self.least_frame_bytes;
            let stride =
                (rest_bytes + number * LEAST_FRAME_BYTES).min((place - bytes.start) / STRIDE_PARTS);
            source.seek(bytes.end.min(place + stride.max(LEAST_STRIDE_BYTES)))?;
            let next_number = match self.pass_header(source)? {
                Some(header) if header.samples == self.block_samples => {
                    header.start / self.block_samples
                }
                _ => 0,
            };
            if next_number <= number {
                return find_stream(source, place..bytes.end);
            }
            let next = source.position();
            let is_quiet = (next - place) / (next_number - number) < len / frames / 2;
            if (stride < LEAST_STRIDE_BYTES || is_quiet)
                && let Some(seam) = find_stream(source, place..next.min(bytes.end))?
            {
                return Ok(Some(seam));
            }
            (place, number) = (next, next_number);
        }
        Ok(None)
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
        if let Some(seam) = self.find_seam(source, start..place, len)? {
            place = self.bisect(source, start..seam, time)?;
        }
        self.is_lost = false;
        source.seek(place)?;
        Ok(place > start)
    }
}
