//! One track's timeline: decoded packets, put in their places.
//!
//! Samples are counted, as ffmpeg counts them, and a container's times serve only to find the
//! place again after a loss. Seeking to an offset is a loss made on purpose.

use std::ops::Range;

use crate::codec::{Codec, Decoder};
use crate::container::{Packet, Time, TrackInfo};
use crate::limits::check_samples;
use crate::planes::Planes;
use crate::{Damage, Fault};

/// Beyond any real position, and far enough from overflow that a few of them can be added.
const FAR: i64 = 1 << 56;

/// The silence for a gap is handed out in blocks of this many samples.
const SILENCE_BLOCK_SAMPLES: i64 = 1 << 14;

/// A false time must not fill the memory with silence. All gaps together may hold this many
/// values, and this many more for each byte read, which is above the tightest real compression.
const GAP_ALLOWANCE: u64 = 1 << 22;
const GAP_ALLOWANCE_PER_BYTE: u64 = 64;

/// More than the fullest Ogg page of eight channels holds.
const MAX_PACKET_VALUES: usize = 12_000_000;

/// The part of a track that is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub offset_seconds: f64,
    pub duration_seconds: f64,
}

impl Default for Part {
    fn default() -> Self {
        Self {
            offset_seconds: 0.0,
            duration_seconds: f64::INFINITY,
        }
    }
}

/// Converts between a container's ticks and samples.
#[derive(Clone, Copy)]
struct Clock {
    ticks_per_second: i128,
    rate_hz: i128,
}

impl Clock {
    fn samples(self, ticks: impl Into<i128>) -> i64 {
        let (ticks, per_second) = (ticks.into(), self.ticks_per_second);
        if per_second == self.rate_hz {
            return ticks.clamp((-FAR).into(), FAR.into()) as i64;
        }
        let rounded = (ticks * self.rate_hz + per_second / 2).div_euclid(per_second);
        rounded.clamp((-FAR).into(), FAR.into()) as i64
    }

    fn ticks(self, samples: i64) -> u64 {
        let ticks = i128::from(samples) * self.ticks_per_second / self.rate_hz;
        ticks.clamp(0, u64::MAX.into()) as u64
    }
}

/// Positions are in samples of the recording, so they are negative within the encoder's delay.
pub(crate) struct Track {
    decoder: Decoder,
    clock: Clock,
    /// How far rounding may have moved one of the container's times against another.
    time_error: i64,
    proven_samples: Option<u64>,
    wanted: Range<i64>,
    /// The ends that the caller and the container set.
    part_end: i64,
    stated_end: i64,
    /// How many more samples there have been than the container's times allow for.
    surplus: i64,
    /// Where the next decoded sample belongs.
    position: i64,
    /// The furthest position reached. Samples before it have been handed out or passed over.
    reached: i64,
    /// The container's time at position 0.
    origin: i64,
    is_lost: bool,
    /// The lengths of the first and of the latest packet that gave samples.
    packet_lens: Option<(i64, i64)>,
    gap_samples: u64,
    /// Waiting to be handed out: first silence, then a part of `decoded`.
    silence_left: i64,
    kept: Range<usize>,
    decoded: Planes,
    silence: Planes,
    pub samples_out: u64,
    pub damage: Vec<Damage>,
}

impl Track {
    pub fn new(info: TrackInfo, part: Part) -> Result<Self, Fault> {
        let decoder = Decoder::new(info.codec, part.offset_seconds)?;
        let rate_hz = decoder.rate_hz();
        let clock = Clock {
            ticks_per_second: info.ticks_per_second.unwrap_or(rate_hz.into()).into(),
            rate_hz: rate_hz.into(),
        };
        let to_samples = |seconds: f64| FAR.min((seconds * f64::from(rate_hz)).round() as i64);
        let start = to_samples(part.offset_seconds);
        let end = start + to_samples(part.duration_seconds).max(1);
        let delay = info
            .delay
            .map_or(own_delay(&decoder), |ticks| clock.samples(ticks));
        let stated_end = info.length.map_or(FAR, |ticks| clock.samples(ticks));
        Ok(Self {
            decoder,
            clock,
            time_error: 2 * clock.samples(info.time_step),
            proven_samples: info.proven_samples,
            wanted: start..end.min(stated_end),
            part_end: end,
            stated_end,
            surplus: 0,
            position: -delay,
            reached: 0,
            origin: delay,
            is_lost: false,
            packet_lens: None,
            gap_samples: 0,
            silence_left: 0,
            kept: 0..0,
            decoded: Planes::default(),
            silence: Planes::default(),
            samples_out: 0,
            damage: Vec::new(),
        })
    }

    /// Goes on with another recording, whose times start from zero.
    pub fn restart(&mut self, codec: Codec) -> Result<(), Fault> {
        let decoder = Decoder::new(codec, self.seconds(self.wanted.start))?;
        if decoder.rate_hz() != self.rate_hz() {
            return Err(Fault::layout_changes());
        }
        self.position = self.reached - own_delay(&decoder);
        (self.decoder, self.origin, self.is_lost) = (decoder, -self.position, false);
        Ok(())
    }

    pub fn rate_hz(&self) -> u32 {
        self.decoder.rate_hz()
    }

    /// Known once a packet has been decoded.
    pub fn channels(&self) -> usize {
        self.decoded.channels()
    }

    pub fn has_started(&self) -> bool {
        self.packet_lens.is_some()
    }

    pub fn is_complete(&self) -> bool {
        self.reached >= self.wanted.end
    }

    /// The most samples that may still be handed out, and whether exactly that many will be.
    pub fn samples_left(&self) -> (u64, bool) {
        let end = self.proven_samples.map_or(FAR, |samples| samples as i64);
        // An end that has moved may go on moving.
        let has_moved = self.wanted.end > self.stated_end;
        let wanted_end = if has_moved {
            self.part_end
        } else {
            self.wanted.end
        };
        let all = (end.min(wanted_end) - self.wanted.start).max(0) as u64;
        (
            all.saturating_sub(self.samples_out),
            self.proven_samples.is_some(),
        )
    }

    /// The position before which nothing needs decoding.
    fn run_up_start(&self) -> i64 {
        self.wanted.start - self.decoder.run_up_samples()
    }

    /// The container's time up to which packets need not be read, if that lies ahead.
    pub fn skippable_ticks(&self) -> Option<u64> {
        let target = self.run_up_start();
        (target > self.position).then(|| self.clock.ticks(target + self.origin))
    }

    /// Notes that the next packet does not follow the last.
    pub fn lose_place(&mut self) {
        self.is_lost = true;
        self.decoder.reset();
    }

    /// Decodes the next packet, once all blocks of the last have been taken.
    pub fn push(&mut self, packet: &Packet, bytes_read: u64) -> Result<(), Fault> {
        if packet.follows_loss {
            self.lose_place();
        }
        if !self.decode(packet)? {
            self.lose_place();
            return Ok(());
        }
        let len = self.decoded.len() as i64;
        if len == 0 {
            return Ok(());
        }
        let stated_start = match packet.time {
            Time::Unknown => self.origin + self.position,
            Time::Start(ticks) => self.clock.samples(ticks),
            Time::End(ticks) | Time::Last(ticks) => self.clock.samples(ticks) - len,
        };
        let drift = stated_start - self.origin - self.position;
        let had_started = self.has_started();
        let (usual_len, last_len) = self.packet_lens.unwrap_or((len, len));
        self.packet_lens = Some((usual_len, len));
        // Any bytes decode as Opus, but damaged ones seldom to the right length.
        let was_misread = matches!(
            (self.decoder.codec(), packet.time),
            (Codec::Opus(_), Time::Start(_))
        ) && last_len != usual_len
            && drift.abs() > self.time_error;

        let mut padding = self.clock.samples(packet.padding);
        if self.is_lost || was_misread {
            self.bridge(self.snapped(drift, usual_len), bytes_read);
        } else if let Time::Last(_) = packet.time {
            padding = -drift;
        } else if had_started {
            self.add_surplus(-drift);
        }
        self.origin = stated_start - self.position;
        self.keep(len - padding.clamp(0, len));
        self.check_kept()
    }

    /// Moves the stated end along with the samples. Where clips were joined without re-encoding,
    /// their times overlap at each seam, and counting alone would stop before the last sounds.
    fn add_surplus(&mut self, samples: i64) {
        self.surplus = (self.surplus + samples).clamp(-FAR, FAR);
        let is_real = self.surplus > self.time_error;
        let end = self.stated_end + if is_real { self.surplus } else { 0 };
        self.wanted.end = end.min(self.part_end);
    }

    /// Decodes all frames of `packet`, and tells whether they were sound.
    fn decode(&mut self, packet: &Packet) -> Result<bool, Fault> {
        self.decoded.clear();
        let index = |position: i64| (position - self.position).clamp(0, u32::MAX.into()) as usize;
        let needed = match packet.time {
            _ if self.is_lost => 0..usize::MAX,
            // Such a packet is short, and its time may yet move it.
            Time::Start(_) => index(self.run_up_start())..usize::MAX,
            _ => index(self.run_up_start())..index(self.part_end),
        };
        for frame in packet.frames() {
            if !self.decoder.decode(frame, &mut self.decoded, &needed)?
                || self.decoded.len() * self.channels() > MAX_PACKET_VALUES
            {
                return Ok(false);
            }
        }
        // A bad sample in a float file is the file's content, which `check_kept` refuses.
        let len = self.decoded.len();
        let mut rows = self
            .decoded
            .rows(needed.start.min(len)..needed.end.min(len));
        Ok(self.decoder.codec().is_lossless() || rows.all(|row| check_samples(row, 0, 1).is_ok()))
    }

    /// `samples` as a whole number of packets, if only rounded times can have kept it from that.
    fn snapped(&self, samples: i64, packet_len: i64) -> i64 {
        let whole = (samples + packet_len / 2).div_euclid(packet_len) * packet_len;
        let is_rounded = self.clock.ticks_per_second != self.clock.rate_hz;
        if is_rounded && (whole - samples).abs() <= self.time_error {
            whole
        } else {
            samples
        }
    }

    /// Moves the position by `missing` samples, with silence for those of them that are wanted.
    fn bridge(&mut self, missing: i64, bytes_read: u64) {
        self.is_lost = false;
        let start = self.reached.max(self.wanted.start);
        let len = ((self.position + missing).min(self.wanted.end) - start).max(0);
        let allowance = bytes_read.saturating_mul(GAP_ALLOWANCE_PER_BYTE) / self.channels() as u64;
        let is_credible = missing > -i64::from(self.rate_hz())
            && self.gap_samples + len as u64 <= allowance + GAP_ALLOWANCE / self.channels() as u64;
        let was_inside = self.reached >= self.wanted.start;
        if is_credible {
            self.position = (self.position + missing).clamp(-FAR, FAR);
            self.gap_samples += len as u64;
            self.silence_left = len;
        }
        if was_inside || len > 0 {
            self.damage.push(Damage::Gap {
                start_seconds: self.seconds(start),
                seconds: self.seconds(self.silence_left),
            });
        }
    }

    /// Advances over the first `len` decoded samples, and keeps the new ones that are wanted.
    fn keep(&mut self, len: i64) {
        let index = |position: i64| (position - self.position).clamp(0, len) as usize;
        self.kept = index(self.reached.max(self.wanted.start))..index(self.wanted.end);
        self.position += len;
        self.reached = self.reached.max(self.position);
    }

    /// Refuses a float file whose wanted samples are not numbers of a sane size.
    fn check_kept(&self) -> Result<(), Fault> {
        if matches!(self.decoder.codec(), Codec::Pcm(pcm) if pcm.is_float) && !self.kept.is_empty()
        {
            let start = self.wanted.start as u64 + self.samples_out;
            for row in self.decoded.rows(self.kept.clone()) {
                check_samples(row, start, self.rate_hz())?;
            }
        }
        Ok(())
    }

    /// Notes the end of the file.
    pub fn finish(&mut self, is_cut: bool) -> Result<(), Fault> {
        let lacks_end = (is_cut || self.is_lost) && !self.is_complete();
        if self.samples_out > 0 || self.has_block() {
            let at_seconds = self.seconds(self.reached);
            self.damage
                .extend(lacks_end.then_some(Damage::Cut { at_seconds }));
            Ok(())
        } else if self.wanted.start > 0 && (self.has_started() || self.is_complete()) {
            Err(Fault::OffsetPastEnd(self.seconds(self.wanted.start)))
        } else if self.is_lost {
            Err(Fault::malformed("none of its audio can be decoded"))
        } else if is_cut {
            Err(Fault::malformed("it is cut short before its first sample"))
        } else {
            Err(Fault::NoSamples)
        }
    }

    pub fn has_block(&self) -> bool {
        self.silence_left > 0 || !self.kept.is_empty()
    }

    /// The next samples to hand out, as planes and a range of them.
    pub fn take_block(&mut self) -> Option<(&Planes, Range<usize>)> {
        let block = if self.silence_left > 0 {
            let len = self.silence_left.min(SILENCE_BLOCK_SAMPLES);
            self.silence_left -= len;
            if self.silence.len() < len as usize {
                self.silence = Planes::new(self.channels());
                self.silence
                    .extend(len as usize)
                    .for_each(|row| row.fill(0.0));
            }
            (&self.silence, 0..len as usize)
        } else {
            (&self.decoded, std::mem::take(&mut self.kept))
        };
        self.samples_out += block.1.len() as u64;
        (!block.1.is_empty()).then_some(block)
    }

    fn seconds(&self, samples: i64) -> f64 {
        samples as f64 / f64::from(self.rate_hz())
    }
}

/// The delay that a codec states itself.
fn own_delay(decoder: &Decoder) -> i64 {
    match decoder.codec() {
        Codec::Opus(opus) => opus.pre_skip as i64,
        _ => 0,
    }
}
