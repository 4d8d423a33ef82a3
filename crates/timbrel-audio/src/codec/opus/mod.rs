//! Opus: its header, and the streams in its packets.

mod layers;
mod silk;
mod toc;

use rusty_opus::repacketizer::{nb_frames, parse_packet};

use self::layers::Layers;
use self::toc::Toc;
use super::Codec;
use crate::Fault;
use crate::bytes::Bytes;
use crate::planes::Planes;

/// Opus always decodes to this rate, whatever it was made from.
pub(super) const RATE_HZ: u32 = 48_000;

/// The longest packet: 120 ms.
const MAX_PACKET_SAMPLES: usize = 5_760;

/// For 1 to 8 channels, which Opus channel each channel of a WAV file is.
const WAV_ORDER: [&[usize]; 8] = [
    &[0],
    &[0, 1],
    &[0, 2, 1],
    &[0, 1, 2, 3],
    &[0, 2, 1, 3, 4],
    &[0, 2, 1, 5, 3, 4],
    &[0, 2, 1, 6, 5, 3, 4],
    &[0, 2, 1, 7, 5, 6, 3, 4],
];

/// A packet holds several streams, of which the first `stereo_streams` have two channels.
#[derive(Clone, Debug)]
pub(crate) struct Opus {
    pub pre_skip: u64,
    gain: f32,
    pub streams: usize,
    stereo_streams: usize,
    /// For each output channel, its place among the channels of all streams. Any other is silent.
    sources: Vec<u8>,
}

impl Opus {
    /// From the identification header after its signature. MP4 stores it big-endian.
    pub fn codec(header: &[u8], is_big_endian: bool) -> Result<Codec, Fault> {
        let mut header = Bytes(header);
        let number = if is_big_endian { Bytes::be } else { Bytes::le };
        let channels = header.skip(1)?.be(1)? as usize;
        let pre_skip = number(&mut header, 2)?;
        let gain_db = f32::from(number(header.skip(4)?, 2)? as i16) / 256.0;
        let family = header.be(1)?;
        let table: &[u8] = match (family, channels) {
            (0, 1) => &[1, 0, 0],
            (0, 2) => &[1, 1, 0, 1],
            (1, 1..=8) | (2 | 255, 1..) => header.take(2 + channels)?,
            _ => {
                let name = format!("Opus with {channels} channels in layout family {family}");
                return Ok(Codec::Unsupported(name));
            }
        };
        let (streams, sources) = (usize::from(table[0]), &table[2..]);
        if !(1..=channels).contains(&streams) {
            return Err(Fault::malformed(
                "its Opus header has an impossible number of streams",
            ));
        }
        Ok(Codec::Opus(Self {
            pre_skip,
            gain: 10_f32.powf(gain_db / 20.0),
            streams,
            stereo_streams: streams.min(table[1].into()),
            sources: match family {
                1 => WAV_ORDER[channels - 1]
                    .iter()
                    .map(|&n| sources[n])
                    .collect(),
                _ => sources.to_vec(),
            },
        }))
    }

    fn stream_channels(&self, stream: usize) -> usize {
        1 + usize::from(stream < self.stereo_streams)
    }
}

/// Divides packets among the streams, and their channels among the rows.
pub(super) struct OpusDecoder {
    setup: Opus,
    streams: Vec<Layers>,
}

impl OpusDecoder {
    pub fn new(setup: &Opus) -> Self {
        let layers = |stream| Layers::new(setup.stream_channels(stream));
        Self {
            setup: setup.clone(),
            streams: (0..setup.streams).map(layers).collect(),
        }
    }

    pub fn channels(&self) -> usize {
        self.setup.sources.len()
    }

    /// Appends the samples of `packet`, or gives `None` if it is damaged. Unless it `is_heard`,
    /// they are meaningless.
    pub fn decode(&mut self, mut packet: &[u8], planes: &mut Planes, is_heard: bool) -> Option<()> {
        let samples = packet_samples(packet)?;
        let mut rows: Vec<_> = planes.extend(samples).collect();
        rows.iter_mut().for_each(|row| row.fill(0.0));

        let mut first_source = 0;
        for (stream, layers) in self.streams.iter_mut().enumerate() {
            let is_last = stream + 1 == self.setup.streams;
            let (toc, frames, end) = parse_packet(packet, !is_last).ok()?;
            let (toc, channels) = (Toc::new(toc), self.setup.stream_channels(stream));
            if toc.frame_samples * frames.len() != samples {
                return None;
            }
            for (index, (start, len)) in frames.into_iter().enumerate() {
                layers.decode(toc, packet.get(start..start + len)?, is_heard)?;
                if !is_heard {
                    continue;
                }
                // A mono stream takes the mean of a stereo frame.
                let mixed = layers.rows().len() / channels;
                let gain = self.setup.gain / mixed as f32;
                for (row, &source) in rows.iter_mut().zip(&self.setup.sources) {
                    let channel = usize::from(source).wrapping_sub(first_source);
                    if channel >= channels {
                        continue;
                    }
                    let outputs = &mut row[index * toc.frame_samples..];
                    for decoded in layers.rows().skip(channel).take(mixed) {
                        for (output, sample) in outputs.iter_mut().zip(decoded) {
                            *output += gain * sample;
                        }
                    }
                }
            }
            (packet, first_source) = (packet.get(end..)?, first_source + channels);
        }
        Some(())
    }
}

/// The length that a packet's first bytes state, if it is a possible one.
pub(super) fn packet_samples(packet: &[u8]) -> Option<usize> {
    let samples = Toc::new(*packet.first()?).frame_samples * nb_frames(packet).ok()? as usize;
    (1..=MAX_PACKET_SAMPLES)
        .contains(&samples)
        .then_some(samples)
}
