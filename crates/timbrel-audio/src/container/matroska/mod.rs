//! Matroska and WebM.
//!
//! The file is read as a flat run of elements: a segment or a cluster is entered rather than
//! passed over, so neither needs a known size. After damage, reading resumes at the next
//! convincing run of blocks, or at the next cluster.

mod ebml;
mod track;

use self::ebml::{Header, MAX_HEADER_BYTES, Parent, read_number};
use self::track::Track;
use super::{Container, Demuxer, Next, Packet, Time};
use crate::Fault;
use crate::bytes::{Bytes, big_endian};
use crate::source::Source;

const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_a966;
const TIMESTAMP_SCALE: u64 = 0x2a_d7b1;
const TRACKS: u64 = 0x1654_ae6b;
const TRACK_ENTRY: u64 = 0xae;
const CLUSTER: u64 = 0x1f43_b675;
const TIMESTAMP: u64 = 0xe7;
const SIMPLE_BLOCK: u64 = 0xa3;
const BLOCK_GROUP: u64 = 0xa0;
const BLOCK: u64 = 0xa1;
const DISCARD_PADDING: u64 = 0x75a2;

/// What may stand between blocks: seek head, info, tracks, cues, tags, attachments, chapters,
/// void, checksum, position, previous size and silent tracks.
const PASSED_OVER: [u64; 12] = [
    0x114d_9b74,
    INFO,
    TRACKS,
    0x1c53_bb6b,
    0x1254_c367,
    0x1941_a469,
    0x1043_a770,
    0xec,
    0xbf,
    0xa7,
    0xab,
    0x5854,
];

/// The largest element that is read into memory.
const MAX_ELEMENT_BYTES: u64 = 1 << 26;

/// Other data never holds this many block headers end to end by chance.
const CONVINCING_BLOCKS: usize = 5;

struct Matroska {
    tracks: Vec<Track>,
    tick_ns: u64,
    segment_end: Option<u64>,
    cluster_end: Option<u64>,
    cluster_ticks: u64,
}

fn read_header(source: &mut Source) -> Result<Header, Fault> {
    let peeked = source.peek(MAX_HEADER_BYTES)?;
    let mut rest = Bytes(peeked);
    let header = Header::read(&mut rest)?;
    let used = peeked.len() - rest.0.len();
    source.consume(used);
    Ok(header)
}

fn peek_content(source: &mut Source, size: u64) -> Result<&[u8], Fault> {
    if size > MAX_ELEMENT_BYTES {
        return Err(Fault::malformed("an element is too large"));
    }
    Bytes(source.peek(size as usize)?).take(size as usize)
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    let (mut tick_ns, mut segment_end) = (1_000_000, None);
    let (mut tracks, mut infos) = (Vec::new(), Vec::new());
    while !source.peek(4)?.is_empty() && big_endian(source.peek(4)?) != CLUSTER {
        let header = read_header(source)?;
        if header.id == SEGMENT {
            segment_end = header.size.map(|size| source.position() + size);
            continue;
        }
        let size = header.size.unwrap_or(u64::MAX);
        if header.id == INFO {
            let info = Parent(peek_content(source, size)?);
            tick_ns = info.unsigned(TIMESTAMP_SCALE).unwrap_or(tick_ns);
        } else if header.id == TRACKS {
            let entries = Parent(peek_content(source, size)?).all(TRACK_ENTRY);
            (tracks, infos) = entries.map(Parent).filter_map(track::read).unzip();
        }
        source.skip(size)?;
    }
    if infos.is_empty() && source.peek(1)?.is_empty() {
        return Err(Fault::malformed("its headers are incomplete"));
    }
    for info in &mut infos {
        info.time_step = tick_ns;
    }
    Ok(Container {
        tracks: infos,
        demuxer: Box::new(Matroska {
            tracks,
            tick_ns,
            segment_end,
            cluster_end: None,
            cluster_ticks: 0,
        }),
    })
}

impl Matroska {
    /// Reads one element, and tells whether it filled in `packet`.
    fn read_element(&mut self, source: &mut Source, packet: &mut Packet) -> Result<bool, Fault> {
        let header = read_header(source)?;
        let start = source.position();
        if header.id == CLUSTER {
            self.cluster_end = header.size.map(|size| start + size);
            return Ok(false);
        }
        let parent_end = self
            .cluster_end
            .filter(|&end| start <= end)
            .or(self.segment_end);
        let size = header
            .size
            .filter(|size| parent_end.is_none_or(|end| start + size <= end));
        let size = size.ok_or_else(|| Fault::malformed("an element overruns its parent"))?;

        let is_filled = match header.id {
            TIMESTAMP if size <= 8 => {
                self.cluster_ticks = big_endian(peek_content(source, size)?);
                false
            }
            // Video is passed over unread.
            SIMPLE_BLOCK if self.find_track(&mut Bytes(source.peek(8)?))?.is_none() => false,
            SIMPLE_BLOCK => self.unpack(peek_content(source, size)?, packet)?,
            BLOCK_GROUP => {
                let group = Parent(peek_content(source, size)?);
                let is_filled = self.unpack(group.bytes(BLOCK).unwrap_or_default(), packet)?;
                if let Some(padding @ [..0x80, ..]) = group.bytes(DISCARD_PADDING) {
                    packet.padding = big_endian(padding);
                }
                is_filled
            }
            id if PASSED_OVER.contains(&id) => false,
            _ => return Err(Fault::malformed("an element is out of place")),
        };
        source.skip(size)?;
        if source.position() < start + size {
            return Err(Fault::malformed("an element ends early"));
        }
        Ok(is_filled)
    }

    /// Moves to where reading can go on after damage, and tells whether there is such a place.
    fn resume(&self, source: &mut Source) -> Result<bool, Fault> {
        // A block's time counts from its cluster's, so only the known cluster can be re-entered.
        while let Some(left @ 1..) = self
            .cluster_end
            .and_then(|end| end.checked_sub(source.position()))
        {
            if starts_blocks(source, left)? {
                return Ok(true);
            }
            if source.take(1)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(source.skip_to(&(CLUSTER as u32).to_be_bytes())?)
    }

    fn find_track(&self, block: &mut Bytes<'_>) -> Result<Option<usize>, Fault> {
        let (number, _) = read_number(block)?;
        Ok(self.tracks.iter().position(|track| track.number == number))
    }

    fn unpack(&mut self, block: &[u8], packet: &mut Packet) -> Result<bool, Fault> {
        let mut block = Bytes(block);
        let Some(index) = self.find_track(&mut block)? else {
            return Ok(false);
        };
        let ticks = (self.cluster_ticks as i64).saturating_add((block.be(2)? as i16).into());
        let time = Time::Start(ticks.saturating_mul(self.tick_ns as i64));
        let track = &mut self.tracks[index];
        packet.begin(index, time, track.is_lost);
        for size in read_lacing(&mut block)? {
            packet.push_frame(&[&track.stripped, block.take(size)?]);
        }
        packet.push_frame(&[&track.stripped, block.0]);
        track.is_lost = false;
        Ok(true)
    }
}

/// Whether a convincing run of blocks starts here, in a cluster with `left` bytes to go.
fn starts_blocks(source: &mut Source, left: u64) -> Result<bool, Fault> {
    let mut end = 0;
    for _ in 0..CONVINCING_BLOCKS {
        let peeked = source.peek(end as usize + MAX_HEADER_BYTES)?;
        let mut rest = Bytes(peeked.get(end as usize..).unwrap_or_default());
        let Ok(Header {
            id: SIMPLE_BLOCK | BLOCK_GROUP,
            size: Some(size @ 4..),
        }) = Header::read(&mut rest)
        else {
            return Ok(false);
        };
        end = (peeked.len() - rest.0.len()) as u64 + size;
        if end >= left.min(MAX_ELEMENT_BYTES) {
            return Ok(end == left);
        }
    }
    Ok(true)
}

/// The sizes of all frames of a block but the last.
fn read_lacing(block: &mut Bytes<'_>) -> Result<Vec<usize>, Fault> {
    const XIPH: u64 = 1;
    const FIXED: u64 = 2;
    let lacing = block.be(1)? >> 1 & 3;
    let count = if lacing == 0 {
        0
    } else {
        block.be(1)? as usize
    };
    let mut sizes: Vec<usize> = Vec::with_capacity(count);
    for _ in 0..count {
        sizes.push(match (lacing, sizes.last()) {
            (XIPH, _) => {
                let full = block.0.iter().take_while(|&&x| x == 255).count();
                255 * full + block.skip(full)?.be(1)? as usize
            }
            (FIXED, _) => block.0.len() / (count + 1),
            (_, None) => read_number(block)?.0 as usize,
            (_, Some(last)) => {
                let (biased, bits) = read_number(block)?;
                last.wrapping_add((biased + 1).wrapping_sub(1 << (bits - 1)) as usize)
            }
        });
    }
    Ok(sizes)
}

impl Demuxer for Matroska {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        loop {
            let position = source.position();
            if self.segment_end == Some(position) || source.peek(1)?.is_empty() {
                let is_cut = self.segment_end.max(self.cluster_end) > Some(position);
                return Ok(Next::End { is_cut });
            }
            match self.read_element(source, packet) {
                Ok(true) => return Ok(Next::Packet),
                Ok(false) => {}
                Err(Fault::Malformed(_)) => {
                    for track in &mut self.tracks {
                        track.is_lost = true;
                    }
                    source.consume(usize::from(source.position() == position));
                    if !self.resume(source)? {
                        return Ok(Next::End { is_cut: true });
                    }
                }
                Err(fault) => return Err(fault),
            }
        }
    }
}
