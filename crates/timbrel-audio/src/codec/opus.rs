//! Opus, decoded by rusty-opus.

use rusty_opus::multistream::{ChannelLayout, OpusMSDecoder};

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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Opus {
    pub channels: usize,
    pub pre_skip: u64,
    gain: f32,
}

impl Opus {
    /// From the identification header after its signature. MP4 stores it big-endian.
    pub fn codec(header: &[u8], is_big_endian: bool) -> Result<Codec, Fault> {
        let mut header = Bytes(header);
        let number = if is_big_endian { Bytes::be } else { Bytes::le };
        let channels = header.skip(1)?.be(1)? as usize;
        let pre_skip = number(&mut header, 2)?;
        let gain_db = f32::from(number(header.skip(4)?, 2)? as i16) / 256.0;
        let family = header.be(1)? as i32;
        let is_usual = ChannelLayout::surround(channels, family).is_ok_and(|usual| {
            let streams = [usual.nb_streams as u8, usual.nb_coupled_streams as u8];
            family == 0
                || header
                    .0
                    .starts_with(&[&streams, &usual.mapping[..]].concat())
        });
        if !is_usual {
            let name = format!("Opus with a custom layout of {channels} channels");
            return Ok(Codec::Unsupported(name));
        }
        Ok(Codec::Opus(Self {
            channels,
            pre_skip,
            gain: 10_f32.powf(gain_db / 20.0),
        }))
    }
}

enum Streams {
    One(Box<rusty_opus::OpusDecoder>),
    Several(OpusMSDecoder),
}

pub(super) struct OpusDecoder {
    setup: Opus,
    streams: Streams,
    interleaved: Vec<f32>,
}

impl OpusDecoder {
    pub fn new(setup: Opus) -> Result<Self, Fault> {
        let streams = match setup.channels {
            channels @ ..=2 => rusty_opus::OpusDecoder::new(RATE_HZ as i32, channels)
                .map(|decoder| Streams::One(Box::new(decoder))),
            channels => OpusMSDecoder::new(RATE_HZ as i32, channels, 1).map(Streams::Several),
        };
        Ok(Self {
            setup,
            streams: streams.map_err(Fault::malformed)?,
            interleaved: vec![0.0; MAX_PACKET_SAMPLES * setup.channels],
        })
    }

    pub fn channels(&self) -> usize {
        self.setup.channels
    }

    /// Appends the samples of `packet`, or gives `None` if it is damaged.
    pub fn decode(&mut self, packet: &[u8], planes: &mut Planes) -> Option<()> {
        let Opus { channels, gain, .. } = self.setup;
        let samples = packet_samples(packet)?;
        let interleaved = self.interleaved.get_mut(..samples * channels)?;
        let decoded = match &mut self.streams {
            Streams::One(decoder) => decoder.decode(packet, samples, interleaved),
            Streams::Several(decoder) => decoder.decode(packet, samples, interleaved),
        };
        for (row, &channel) in planes.extend(decoded.ok()?).zip(WAV_ORDER[channels - 1]) {
            for (output, block) in row.iter_mut().zip(interleaved.chunks_exact(channels)) {
                *output = gain * block[channel];
            }
        }
        Some(())
    }
}

/// The length that a packet's first bytes state.
fn packet_samples(packet: &[u8]) -> Option<usize> {
    let (configuration, framing) = (usize::from(packet.first()? >> 3), packet[0] & 3);
    let frame_samples = match configuration {
        ..12 => [480, 960, 1920, 2880][configuration % 4],
        12..16 => 480 << (configuration % 2),
        _ => 120 << (configuration % 4),
    };
    let frames = match framing {
        0 => 1,
        1 | 2 => 2,
        _ => usize::from(packet.get(1)? & 0x3f),
    };
    (frames > 0).then_some(frames * frame_samples)
}
