//! Audio stored as one run of equal blocks, as in WAV, AIFF and CAF.

use super::{Container, Demuxer, Next, Packet, Time, TrackInfo};
use crate::Fault;
use crate::codec::Codec;
use crate::source::Source;

/// The size of a packet of PCM, small enough to be converted within the cache.
pub(super) const PCM_PACKET_BYTES: u64 = 1 << 15;

struct Blocks {
    start: u64,
    /// `None` if the writer could not go back to state it.
    end: Option<u64>,
    block_bytes: u64,
    block_samples: u64,
    packet_bytes: u64,
}

/// Reads blocks from the current position, for `data_bytes` or to the end of the file.
pub(super) fn open(
    source: &Source,
    codec: Codec,
    data_bytes: Option<u64>,
) -> Result<Container, Fault> {
    let (block_bytes, block_samples) = codec.block_size()?;
    let start = source.position();
    let end = data_bytes.map(|bytes| start.saturating_add(bytes));
    let mut track = TrackInfo::new(codec);
    let mut packet_bytes = block_bytes;
    if block_samples == 1 {
        packet_bytes *= PCM_PACKET_BYTES.div_ceil(block_bytes);
        let present = |len: u64| len.min(end.unwrap_or(len)).saturating_sub(start);
        track.proven_samples = source.len().map(|len| present(len) / block_bytes);
    }
    let blocks = Blocks {
        start,
        end,
        block_bytes,
        block_samples,
        packet_bytes,
    };
    Ok(Container::single(track, blocks))
}

impl Demuxer for Blocks {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        let position = source.position();
        let left = self.end.unwrap_or(u64::MAX).saturating_sub(position);
        // A pipe's blocks are passed on as they arrive, without waiting for a full packet.
        let data = source.peek_at_least(left.min(self.block_bytes) as usize)?;
        let data = &data[..data.len().min(left.min(self.packet_bytes) as usize)];
        let whole = data.len() - data.len() % self.block_bytes as usize;
        if whole == 0 {
            // A stream may end with the byte that pads a chunk to an even length.
            let is_cut = match self.end {
                Some(_) => left >= self.block_bytes,
                None => !matches!(data, [] | [0]),
            };
            return Ok(Next::End { is_cut });
        }
        let sample = (position - self.start) / self.block_bytes * self.block_samples;
        packet.begin(0, Time::Start(sample as i64), false);
        packet.push_frame(&[&data[..whole]]);
        source.consume(whole);
        Ok(Next::Packet)
    }

    fn skip_to(&mut self, source: &mut Source, _: usize, time: u64) -> Result<bool, Fault> {
        let offset = (time / self.block_samples).saturating_mul(self.block_bytes);
        let position = self.start.saturating_add(offset);
        let is_ahead = position > source.position();
        if is_ahead {
            source.seek(position)?;
        }
        Ok(is_ahead)
    }
}
