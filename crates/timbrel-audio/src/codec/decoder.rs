//! One decoder for every codec, which fails cleanly on any input.

use std::ops::Range;

use symphonia::core::audio::{Audio, Channels, GenericAudioBufferRef};
use symphonia::core::codecs::audio::well_known as id;
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters, AudioDecoder};
use symphonia::core::packet::PacketRef;

use super::aac::{self, ReplicationWatch};
use super::guard::guarded;
use super::lengths::Lengths;
use super::mp3::Mp3Decoder;
use super::opus::{self, OpusDecoder};
use super::pcm::scaled;
use super::run_up::RunUp;
use super::{Adpcm, Codec, Pcm};
use crate::Fault;
use crate::bytes::big_endian;
use crate::limits::check_layout;
use crate::planes::Planes;

/// HE-AAC keeps a core of at most this rate.
const MAX_CORE_RATE_HZ: u32 = 24_000;

enum Engine {
    Pcm(Pcm),
    Opus(OpusDecoder),
    /// The second serves until the first has settled.
    Mp3(Box<Mp3Decoder>, Box<dyn AudioDecoder>),
    Symphonia(Box<dyn AudioDecoder>),
}

pub(crate) struct Decoder {
    codec: Codec,
    /// Absent when it must be made anew for the next frame.
    engine: Option<Engine>,
    rate_hz: u32,
    /// Known once a frame has been decoded.
    lengths: Option<Lengths>,
    run_up: RunUp,
    /// Whether frames have been passed over since the engine last ran.
    is_behind: bool,
    replication: ReplicationWatch,
}

impl Decoder {
    /// For reading from `offset_seconds` on.
    pub fn new(codec: Codec, offset_seconds: f64) -> Result<Self, Fault> {
        let engine = start(&codec, &[])?;
        let (rate_hz, channels) = match (&codec, &engine) {
            // Its channels are known only from its first frame.
            (Codec::Mpeg { rate_hz }, _) => (*rate_hz, 1),
            (_, Engine::Symphonia(decoder) | Engine::Mp3(_, decoder)) => {
                let empty = decoder.last_decoded();
                (empty.spec().rate(), empty.spec().channels().count())
            }
            (_, Engine::Pcm(pcm)) => (pcm.rate_hz, pcm.channels),
            (_, Engine::Opus(decoder)) => (opus::RATE_HZ, decoder.channels()),
        };
        check_layout(rate_hz, channels)?;
        // symphonia gives wrong samples for these, and no error.
        match (&codec, channels) {
            (Codec::Vorbis(_), 6) => Err(Fault::unsupported("5.1 Vorbis")),
            (Codec::Vorbis(_), 3..) => Err(Fault::unsupported(format_args!(
                "Vorbis with {channels} channels"
            ))),
            _ => Ok(Self {
                engine: (!matches!(codec, Codec::Mpeg { .. })).then_some(engine),
                run_up: RunUp::new(&codec, rate_hz, offset_seconds),
                codec,
                rate_hz,
                lengths: None,
                is_behind: false,
                replication: ReplicationWatch::default(),
            }),
        }
    }

    pub fn codec(&self) -> &Codec {
        &self.codec
    }

    pub fn rate_hz(&self) -> u32 {
        self.rate_hz
    }

    /// How long before an offset every frame is decoded.
    pub fn run_up_samples(&self) -> i64 {
        self.run_up.samples
    }

    /// Forgets earlier frames, because the next one does not follow them.
    pub fn reset(&mut self) {
        self.lengths.iter_mut().for_each(Lengths::reset);
        self.run_up.reset();
        self.reset_engine();
    }

    fn reset_engine(&mut self) {
        self.is_behind = false;
        match &mut self.engine {
            // Until a frame has decoded, a damaged one may have left it a wrong layout.
            Some(Engine::Symphonia(decoder))
                if self.lengths.is_some() || matches!(self.codec, Codec::Vorbis(_)) =>
            {
                decoder.reset();
            }
            // Opus is made to go on after a loss.
            Some(Engine::Opus(_) | Engine::Pcm(_)) => {}
            _ => self.engine = None,
        }
    }

    /// Appends the samples of `frame` to `planes`, and tells whether the frame was sound.
    ///
    /// Planes with no channels yet take those of the frame. A frame that lies outside their
    /// `needed` samples may be only counted, and what it appends is then meaningless.
    pub fn decode(
        &mut self,
        frame: &[u8],
        planes: &mut Planes,
        needed: &Range<usize>,
    ) -> Result<bool, Fault> {
        let start = planes.len();
        let len = self
            .lengths
            .as_mut()
            .and_then(|lengths| lengths.next(frame));
        let is_early = len.is_some_and(|len| start + len <= needed.start);
        if let Some(len) = len
            && (start >= needed.end || is_early && self.run_up.passes_over(frame))
        {
            self.is_behind = true;
            _ = planes.extend(len);
            return Ok(true);
        }
        let was_behind = self.is_behind;
        if was_behind {
            self.catch_up()?;
        }
        if !self.decode_in_full(frame, planes, !is_early)? {
            return Ok(false);
        }
        if was_behind && planes.len() == start {
            // After a reset, Vorbis gives nothing for its first frame.
            _ = planes.extend(len.unwrap_or(0));
        }
        if self.lengths.is_none() {
            let lengths = self
                .lengths
                .insert(Lengths::new(&self.codec, planes.len() - start));
            lengths.next(frame);
        }
        Ok(true)
    }

    /// Readies the engine for a frame that follows some that were only counted.
    fn catch_up(&mut self) -> Result<(), Fault> {
        let backlog = self.run_up.take_backlog();
        if backlog.as_ref().is_none_or(|backlog| backlog.follows_gap) {
            self.reset_engine();
        }
        self.is_behind = false;
        let mut unheard = Planes::default();
        for frame in backlog.into_iter().flat_map(|backlog| backlog.frames) {
            unheard.clear();
            if !self.decode_in_full(&frame, &mut unheard, false)? {
                self.reset_engine();
            }
        }
        Ok(())
    }

    fn decode_in_full(
        &mut self,
        frame: &[u8],
        planes: &mut Planes,
        is_heard: bool,
    ) -> Result<bool, Fault> {
        if let Codec::Aac(_) = self.codec {
            // symphonia answers a frame that ends at once with the samples of the one before.
            if frame.first().is_none_or(|first| first >> 5 == 7) {
                return Ok(false);
            }
            if self.rate_hz <= MAX_CORE_RATE_HZ {
                self.replication.check(frame)?;
            }
        }
        // Its difference channel takes 33 bits, which symphonia misreads without an error.
        if let (Codec::Flac(info), [0xff, _, _, 0x80..=0xaf, ..]) = (&self.codec, frame)
            && big_endian(&info[12..14]) >> 4 & 31 == 31
        {
            return Err(Fault::unsupported("32-bit FLAC in joint stereo"));
        }
        let mut engine = match self.engine.take() {
            Some(engine) => engine,
            None => start(&self.codec, frame)?,
        };
        let Some(result) = guarded(|| self.run(&mut engine, frame, planes, is_heard)) else {
            return Ok(false);
        };
        self.engine = Some(engine);
        result
    }

    fn run(
        &self,
        engine: &mut Engine,
        frame: &[u8],
        planes: &mut Planes,
        is_heard: bool,
    ) -> Result<bool, Fault> {
        match engine {
            Engine::Pcm(pcm) => {
                self.agree(planes, pcm.rate_hz, pcm.channels)?;
                pcm.decode(frame, planes);
                Ok(true)
            }
            Engine::Opus(decoder) => {
                self.agree(planes, opus::RATE_HZ, decoder.channels())?;
                Ok(decoder.decode(frame, planes, is_heard).is_some())
            }
            Engine::Mp3(fast, _) if fast.is_settled() => {
                let Some(info) = fast.decode(frame) else {
                    return Ok(false);
                };
                self.agree(planes, info.sample_rate, info.channels.num().into())?;
                fast.append(info.samples_produced, planes);
                Ok(true)
            }
            Engine::Mp3(fast, decoder) => {
                fast.decode(frame);
                self.run_symphonia(decoder.as_mut(), frame, planes)
            }
            Engine::Symphonia(decoder) => self.run_symphonia(decoder.as_mut(), frame, planes),
        }
    }

    fn run_symphonia(
        &self,
        decoder: &mut dyn AudioDecoder,
        frame: &[u8],
        planes: &mut Planes,
    ) -> Result<bool, Fault> {
        // Only ADPCM needs to be told a frame's length.
        let samples = decoder.codec_params().frames_per_block.unwrap_or(0);
        let packet = PacketRef::new(0, 0.into(), samples.into(), frame);
        let Ok(decoded) = decoder.decode_ref(&packet) else {
            return Ok(false);
        };
        self.agree(planes, decoded.spec().rate(), decoded.num_planes())?;
        append(&decoded, planes)?;
        Ok(true)
    }

    fn agree(&self, planes: &mut Planes, rate_hz: u32, channels: usize) -> Result<(), Fault> {
        if planes.channels() == 0 {
            *planes = Planes::new(channels);
        }
        if (rate_hz, channels) != (self.rate_hz, planes.channels()) {
            return Err(Fault::layout_changes());
        }
        Ok(())
    }
}

fn append(decoded: &GenericAudioBufferRef<'_>, planes: &mut Planes) -> Result<(), Fault> {
    let rows = planes.extend(decoded.frames());
    match decoded {
        GenericAudioBufferRef::F32(decoded) => {
            for (row, plane) in rows.zip(decoded.iter_planes()) {
                row.copy_from_slice(plane);
            }
        }
        GenericAudioBufferRef::S32(decoded) => {
            for (row, plane) in rows.zip(decoded.iter_planes()) {
                for (output, &sample) in row.iter_mut().zip(plane) {
                    *output = scaled(sample);
                }
            }
        }
        _ => return Err(Fault::unsupported("its decoder's sample format")),
    }
    Ok(())
}

/// Makes the engine for `codec`. MPEG audio takes its layer from `frame`.
fn start(codec: &Codec, frame: &[u8]) -> Result<Engine, Fault> {
    let mut parameters = AudioCodecParameters::new();
    let (codec_id, setup): (AudioCodecId, &[u8]) = match *codec {
        Codec::Unsupported(ref name) => return Err(Fault::unsupported(name)),
        Codec::Malformed(ref cause) => return Err(Fault::malformed(cause)),
        Codec::Pcm(pcm) => return Ok(Engine::Pcm(pcm)),
        Codec::Opus(ref setup) => return Ok(Engine::Opus(OpusDecoder::new(setup))),
        Codec::Aac(ref config) => {
            aac::check_config(config)?;
            (id::CODEC_ID_AAC, config)
        }
        Codec::Alac(ref cookie) => (id::CODEC_ID_ALAC, cookie),
        Codec::Flac(ref info) => {
            // symphonia's own refusal of a rate does not give its value.
            check_layout((big_endian(&info[10..13]) >> 4) as u32, 1)?;
            (id::CODEC_ID_FLAC, info)
        }
        Codec::Vorbis(ref headers) => (id::CODEC_ID_VORBIS, headers),
        Codec::Mpeg { .. } => match frame.get(1).map(|byte| byte >> 1 & 3) {
            Some(3) => (id::CODEC_ID_MP1, &[]),
            Some(2) => (id::CODEC_ID_MP2, &[]),
            _ => (id::CODEC_ID_MP3, &[]),
        },
        Codec::Adpcm {
            kind,
            rate_hz,
            channels,
            ..
        } => {
            let (_, block_samples) = codec.block_size()?;
            if channels > 2 {
                return Err(Fault::unsupported("ADPCM with more than two channels"));
            }
            parameters
                .with_sample_rate(rate_hz)
                .with_channels(Channels::Discrete(channels as u16))
                .with_frames_per_block(block_samples)
                .with_max_frames_per_packet(block_samples);
            match kind {
                Adpcm::Microsoft => (id::CODEC_ID_ADPCM_MS, &[]),
                Adpcm::Ima => (id::CODEC_ID_ADPCM_IMA_WAV, &[]),
            }
        }
    };
    parameters.for_codec(codec_id).with_extra_data(setup.into());
    let codecs = symphonia::default::get_codecs();
    match guarded(|| codecs.make_audio_decoder(&parameters, &Default::default())) {
        Some(Ok(decoder)) if codec_id == id::CODEC_ID_MP3 => {
            Ok(Engine::Mp3(Box::new(Mp3Decoder::new()), decoder))
        }
        Some(Ok(decoder)) => Ok(Engine::Symphonia(decoder)),
        Some(Err(cause)) => Err(Fault::malformed(format_args!(
            "its codec cannot start ({cause})"
        ))),
        None => Err(Fault::malformed("its codec cannot start")),
    }
}
