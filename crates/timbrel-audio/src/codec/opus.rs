//! Opus, decoded by rusty-opus.

use rusty_opus::repacketizer::{nb_frames, parse_packet, samples_per_frame};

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
    streams: usize,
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

/// Divides packets among the streams itself, since rusty-opus's multistream decoder gives noise.
pub(super) struct OpusDecoder {
    setup: Opus,
    streams: Vec<rusty_opus::OpusDecoder>,
    single_frame: Vec<u8>,
    interleaved: Vec<f32>,
}

impl OpusDecoder {
    pub fn new(setup: &Opus) -> Result<Self, Fault> {
        let streams = (0..setup.streams).map(|stream| {
            rusty_opus::OpusDecoder::new(RATE_HZ as i32, setup.stream_channels(stream))
        });
        Ok(Self {
            setup: setup.clone(),
            streams: streams
                .collect::<Result<_, _>>()
                .map_err(Fault::malformed)?,
            single_frame: Vec::new(),
            interleaved: Vec::new(),
        })
    }

    pub fn channels(&self) -> usize {
        self.setup.sources.len()
    }

    /// Appends the samples of `packet`, or gives `None` if it is damaged.
    pub fn decode(&mut self, mut packet: &[u8], planes: &mut Planes) -> Option<()> {
        let samples = packet_samples(packet)?;
        let mut rows: Vec<_> = planes.extend(samples).collect();
        rows.iter_mut().for_each(|row| row.fill(0.0));

        let mut first_source = 0;
        for (stream, decoder) in self.streams.iter_mut().enumerate() {
            let is_last = stream + 1 == self.setup.streams;
            let (toc, frames, end) = parse_packet(packet, !is_last).ok()?;
            if frame_samples(toc) * frames.len() != samples {
                return None;
            }
            let channels = self.setup.stream_channels(stream);
            self.interleaved.resize(samples * channels, 0.0);
            let outputs = self.interleaved.chunks_mut(frame_samples(toc) * channels);
            for ((start, len), output) in frames.into_iter().zip(outputs) {
                self.single_frame.clear();
                self.single_frame.push(toc & !3);
                self.single_frame
                    .extend_from_slice(packet.get(start..start + len)?);
                decoder
                    .decode(&self.single_frame, frame_samples(toc), output)
                    .ok()?;
            }
            for (row, &source) in rows.iter_mut().zip(&self.setup.sources) {
                let channel = usize::from(source).wrapping_sub(first_source);
                if channel < channels {
                    for (output, block) in
                        row.iter_mut().zip(self.interleaved.chunks_exact(channels))
                    {
                        *output = self.setup.gain * block[channel];
                    }
                }
            }
            (packet, first_source) = (packet.get(end..)?, first_source + channels);
        }
        Some(())
    }
}

fn frame_samples(toc: u8) -> usize {
    samples_per_frame(toc, RATE_HZ as i32) as usize
}

/// The length that a packet's first bytes state, if it is a possible one.
pub(super) fn packet_samples(packet: &[u8]) -> Option<usize> {
    let samples = frame_samples(*packet.first()?) * nb_frames(packet).ok()? as usize;
    (1..=MAX_PACKET_SAMPLES)
        .contains(&samples)
        .then_some(samples)
}
