//! Apple's Core Audio Format.

use super::indexed::{Index, Indexed};
use super::{Container, TrackInfo, blocks};
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::{Codec, Encoding, Pcm};
use crate::source::Source;

struct Description {
    rate_hz: u32,
    name: [u8; 4],
    flags: u64,
    packet_bytes: u64,
    packet_samples: u64,
    channels: usize,
    bits: usize,
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    source.skip(8)?;
    let mut description: Option<Description> = None;
    let (mut data, mut cookie, mut table) = (None, Vec::new(), None);
    while source.peek(12)?.len() == 12 {
        let mut header = Bytes(source.take(12)?);
        let (name, len) = (header.tag()?, header.be(8)?);
        match &name {
            b"desc" => description = Some(read_description(Bytes(source.peek(32)?))?),
            b"kuki" => cookie = source.peek(len.min(1 << 16) as usize)?.to_vec(),
            b"pakt" => table = Some(source.peek(len.min(1 << 26) as usize)?.to_vec()),
            b"data" => {
                // Packets of varying size have a table, which may follow the audio.
                let has_table = description.as_ref().is_none_or(|x| x.packet_bytes == 0);
                if has_table {
                    source.make_seekable()?;
                }
                let stated = (len != u64::MAX).then(|| len.saturating_sub(4));
                data = Some((source.position() + 4, stated));
                if !has_table {
                    break;
                }
            }
            _ => {}
        }
        source.skip(len)?;
    }
    let description = description.ok_or_else(|| Fault::malformed("its format chunk is missing"))?;
    let (start, len) = data.ok_or(Fault::NoSamples)?;
    let codec = description.codec(&cookie)?;
    if description.packet_bytes > 0 || matches!(codec, Codec::Unsupported(_)) {
        source.seek(start)?;
        return blocks::open(source, codec, len);
    }

    let table = table.ok_or_else(|| Fault::malformed("it is cut short before its packet table"))?;
    let mut table = Bytes(&table);
    let count = table.be(8)?;
    let track = TrackInfo {
        length: Some(table.be(8)?).filter(|&samples| samples > 0),
        delay: Some(table.be(4)?),
        ..TrackInfo::new(codec)
    };
    table.skip(4)?;
    let mut index = Index::new(source.len(), None);
    let mut offset = start;
    for _ in 0..count {
        let Ok(size) = table.base_128() else {
            index.is_cut = true;
            break;
        };
        let duration = match description.packet_samples {
            0 => table.base_128()?,
            fixed => fixed,
        };
        index.push(&mut offset, size, duration)?;
    }
    Ok(Container::single(track, Indexed::new(vec![index])))
}

fn read_description(mut chunk: Bytes<'_>) -> Result<Description, Fault> {
    Ok(Description {
        rate_hz: f64::from_bits(chunk.be(8)?).round() as u32,
        name: chunk.tag()?,
        flags: chunk.be(4)?,
        packet_bytes: chunk.be(4)?,
        packet_samples: chunk.be(4)?,
        channels: chunk.be(4)? as usize,
        bits: chunk.be(4)? as usize,
    })
}

impl Description {
    fn codec(&self, cookie: &[u8]) -> Result<Codec, Fault> {
        let (rate_hz, channels) = (self.rate_hz, self.channels);
        Ok(match &self.name {
            b"lpcm" => {
                let (is_float, is_big_endian) = (self.flags & 1 != 0, self.flags & 2 == 0);
                let encoding = if is_float {
                    Encoding::Float
                } else {
                    Encoding::Signed
                };
                let bytes = self.bits.div_ceil(8);
                if self.packet_bytes != bytes as u64 * channels as u64 {
                    return Err(Fault::unsupported("CAF with padded samples"));
                }
                Pcm::codec(encoding, bytes, is_big_endian, rate_hz, channels)
            }
            b"alac" => Codec::from_alac_cookie(cookie),
            b"aac " => Codec::from_descriptor(Bytes(cookie), rate_hz)?,
            _ => Codec::from_apple_name(self.name, self.bits, false, rate_hz, channels),
        })
    }
}
