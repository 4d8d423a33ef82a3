//! Packets that are found through a table, as in MP4 and CAF.

use std::mem;

use super::blocks::PCM_PACKET_BYTES;
use super::{Demuxer, Next, Packet, Time};
use crate::Fault;
use crate::source::Source;

/// No coded frame is this large: a bigger one comes from a damaged table.
const MAX_PACKET_BYTES: u64 = 1 << 22;

/// A stream has no length to judge a table by, so at most this many packets are listed ahead of
/// the bytes that have come. They are 13 hours of AAC.
const MAX_STREAM_PACKETS: u64 = 1 << 21;

#[derive(Clone, Copy)]
struct Entry {
    offset: u64,
    time: u64,
    size: u32,
    follows_loss: bool,
}

/// Where one track's packets are. Of a file, it lists only those that are really there.
pub(super) struct Index {
    entries: Vec<Entry>,
    next: usize,
    /// `None` for a stream.
    file_len: Option<u64>,
    /// Packets do not share bytes, so a table that lists more than the file has is false.
    unlisted_bytes: u64,
    /// The least that a packet counts for. It keeps all tracks' tables within the file's size.
    pub min_packet_bytes: u64,
    /// For PCM, the bytes of one sample of all channels: packets may then be joined and divided.
    pub pcm_block_bytes: Option<u64>,
    /// The time of the next packet to be listed.
    pub time: u64,
    /// Whether packets are missing after the last one listed.
    pub is_cut: bool,
}

impl Index {
    pub fn new(file_len: Option<u64>, pcm_block_bytes: Option<u64>) -> Self {
        Self {
            entries: Vec::new(),
            next: 0,
            file_len,
            unlisted_bytes: file_len.unwrap_or(MAX_STREAM_PACKETS),
            min_packet_bytes: 1,
            pcm_block_bytes,
            time: 0,
            is_cut: false,
        }
    }

    /// Lists the packet at `offset`, moves that past it, and tells whether it was listed whole.
    ///
    /// Callers end a run of equal packets at the first that is not, since its count may be billions.
    pub fn push(&mut self, offset: &mut u64, size: u64, duration: u64) -> Result<bool, Fault> {
        let present = size.min(self.file_len.unwrap_or(u64::MAX).saturating_sub(*offset));
        let is_possible = self.pcm_block_bytes.is_some() || size <= MAX_PACKET_BYTES;
        if let Some(block_bytes) = self.pcm_block_bytes {
            let (step, whole) = (
                PCM_PACKET_BYTES.next_multiple_of(block_bytes),
                present - present % block_bytes,
            );
            for done in (0..whole).step_by(step as usize) {
                let elapsed = u128::from(duration) * u128::from(done) / u128::from(size);
                self.list(*offset + done, step.min(whole - done), elapsed as u64)?;
            }
        } else if present == size && is_possible {
            self.list(*offset, size, 0)?;
        } else {
            self.is_cut = true;
        }
        self.is_cut |= present < size;
        self.time = self.time.saturating_add(duration);
        *offset = offset.saturating_add(size);
        Ok(present == size && is_possible)
    }

    /// The duration of the first packet, if another follows it.
    pub fn first_duration(&self) -> u64 {
        self.entries.get(1).map_or(0, |second| second.time)
    }

    /// Whether the packets can be read from byte `start` on without going back.
    pub fn runs_forwards(&self, start: u64) -> bool {
        let next_start = |start, entry: &Entry| {
            (entry.offset >= start).then(|| entry.offset + u64::from(entry.size))
        };
        self.entries.iter().try_fold(start, next_start).is_some()
    }

    /// Makes way for the next fragment, after `bytes_passed` more bytes of the input.
    pub fn drop_read_packets(&mut self, bytes_passed: u64) {
        self.entries.drain(..mem::take(&mut self.next));
        if self.file_len.is_none() {
            let earned = self.unlisted_bytes.saturating_add(bytes_passed);
            self.unlisted_bytes = earned.min(MAX_STREAM_PACKETS);
        }
    }

    /// Notes that the packet before the next one was not all there.
    fn note_loss(&mut self) {
        match self.entries.get_mut(self.next) {
            Some(entry) => entry.follows_loss = true,
            None => self.is_cut = true,
        }
    }

    fn list(&mut self, offset: u64, size: u64, elapsed: u64) -> Result<(), Fault> {
        let counted = self.min_packet_bytes.max(self.file_len.map_or(0, |_| size));
        let unlisted = self.unlisted_bytes.checked_sub(counted);
        self.unlisted_bytes =
            unlisted.ok_or_else(|| Fault::malformed("its index lists more than the file holds"))?;
        let follows_loss = mem::take(&mut self.is_cut);
        match self.entries.last_mut() {
            Some(last)
                if self.pcm_block_bytes.is_some()
                    && !follows_loss
                    && last.offset + u64::from(last.size) == offset
                    && u64::from(last.size) < PCM_PACKET_BYTES =>
            {
                last.size += size as u32;
            }
            _ => self.entries.push(Entry {
                offset,
                time: self.time.saturating_add(elapsed),
                size: size as u32,
                follows_loss,
            }),
        }
        Ok(())
    }
}

/// Reads the packets of several tracks in the order of the file.
pub(super) struct Indexed {
    pub tracks: Vec<Index>,
}

impl Indexed {
    pub fn new(tracks: Vec<Index>) -> Self {
        Self { tracks }
    }
}

impl Demuxer for Indexed {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        let next = |(track, index): (usize, &Index)| Some((track, *index.entries.get(index.next)?));
        loop {
            let candidates = self.tracks.iter().enumerate().filter_map(next);
            let Some((track, entry)) = candidates.min_by_key(|(_, entry)| entry.offset) else {
                let is_cut = self.tracks.iter().any(|index| index.is_cut);
                return Ok(Next::End { is_cut });
            };
            let index = &mut self.tracks[track];
            index.next += 1;
            // A stream may have ended before a packet, or have passed it.
            source.seek(entry.offset)?;
            let is_reached = source.position() == entry.offset;
            let data = source.take(if is_reached { entry.size as usize } else { 0 })?;
            let is_whole = data.len() == entry.size as usize;
            if !is_whole {
                index.note_loss();
            }
            if is_whole || index.pcm_block_bytes.is_some() && !data.is_empty() {
                packet.begin(track, Time::Start(entry.time as i64), entry.follows_loss);
                packet.push_frame(&[data]);
                return Ok(Next::Packet);
            }
        }
    }

    fn select(&mut self, track: usize) {
        for (_, other) in self.tracks.iter_mut().enumerate().filter(|x| x.0 != track) {
            *other = Index::new(Some(0), None);
        }
    }

    fn skip_to(&mut self, _: &mut Source, track: usize, time: u64) -> Result<bool, Fault> {
        let index = &mut self.tracks[track];
        if index.pcm_block_bytes.is_none() {
            return Ok(false);
        }
        let passed = index.entries[index.next..].partition_point(|entry| entry.time <= time);
        index.next += passed.saturating_sub(1);
        Ok(passed > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_packet_ends_its_run_even_in_a_stream() {
        for file_len in [None, Some(1 << 40)] {
            let mut index = Index::new(file_len, None);
            assert!(matches!(index.push(&mut 0, MAX_PACKET_BYTES, 1), Ok(true)));
            assert!(matches!(
                index.push(&mut 0, MAX_PACKET_BYTES + 1, 1),
                Ok(false)
            ));
            assert!(index.is_cut);
        }
    }
}
