//! Bare streams of MP3, MP2, MP1 or AAC (ADTS) frames.
//!
//! Frames carry no time, so the length of a damaged stretch is worked out from its bytes.

mod header;

use std::io;

use self::header::{Format, HEADER_BYTES, Header, Summary};
use super::{Container, Demuxer, Next, Packet, Time, TrackInfo, tags};
use crate::Fault;
use crate::source::Source;

/// How far into a file the first frame may be.
const MAX_LEADING_BYTES: u64 = 1 << 20;

/// Other data never holds this many frames of one format end to end by chance.
const CONVINCING_FRAMES: usize = 4;

/// More unknown bytes than this after the last frame are lost audio rather than a tag.
const MAX_TRAILING_BYTES: u64 = 1 << 13;

struct Mpeg {
    format: Format,
    summary: Summary,
    /// The number of the next frame, lost ones counted.
    frame: u64,
    sound_frames: u64,
    sound_bytes: u64,
    /// Found once, at the first damage, where the stated number of frames gives it.
    frames_per_lost_byte: Option<Option<f64>>,
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    let start = source.position();
    let header = loop {
        let passed = source.position() - start;
        if let Some(header) = run_of_frames(source, passed == 0)? {
            break header;
        }
        if passed > MAX_LEADING_BYTES || source.take(1)?.is_empty() {
            return Err(Fault::NotAudio);
        }
    };
    let summary = Summary::parse(header.format, source.peek(header.size)?).unwrap_or_default();
    let track = TrackInfo {
        delay: Some(summary.delay_samples),
        ..TrackInfo::new(header.format.codec())
    };
    let mpeg = Mpeg {
        format: header.format,
        summary,
        frame: 0,
        sound_frames: 0,
        sound_bytes: 0,
        frames_per_lost_byte: None,
    };
    Ok(Container::single(track, mpeg))
}

/// The header at the current position, if enough frames follow it to show that it is one.
///
/// Where a frame `is_expected`, a shorter run will do if the audio ends with it.
fn run_of_frames(source: &mut Source, is_expected: bool) -> io::Result<Option<Header>> {
    let Some(first) = Header::parse(source.peek(HEADER_BYTES)?) else {
        return Ok(None);
    };
    let mut end = first.size;
    for count in 1..CONVINCING_FRAMES {
        let Some(rest) = source.peek(end + 8)?.get(end..) else {
            return Ok((is_expected && count > 1).then_some(first));
        };
        match Header::parse(rest) {
            Some(next) if next.format == first.format => end += next.size,
            _ => {
                let ends = rest.is_empty() || tags::MAGICS.iter().any(|x| rest.starts_with(x));
                return Ok((is_expected && ends).then_some(first));
            }
        }
    }
    Ok(Some(first))
}

/// A frame at the current position, or the end, and the unknown bytes that came before it.
struct Found {
    frame: Option<Header>,
    lost_bytes: u64,
    ends_inside_frame: bool,
}

impl Mpeg {
    fn find_frame(&self, source: &mut Source) -> Result<Found, Fault> {
        let mut found = Found {
            frame: None,
            lost_bytes: 0,
            ends_inside_frame: false,
        };
        loop {
            let bytes = source.peek(HEADER_BYTES)?;
            if bytes.len() < HEADER_BYTES {
                found.ends_inside_frame = found.lost_bytes == 0 && bytes.starts_with(&[0xff]);
                return Ok(found);
            }
            match Header::parse(bytes) {
                Some(header) if header.format != self.format => {
                    let is_new_stream = run_of_frames(source, false)?.is_some();
                    if is_new_stream {
                        return Err(Fault::layout_changes());
                    }
                }
                Some(header) if found.lost_bytes == 0 || run_of_frames(source, true)?.is_some() => {
                    let frame = source.peek(header.size)?;
                    found.ends_inside_frame = frame.len() < header.size;
                    if Summary::parse(self.format, frame).is_some() && !found.ends_inside_frame {
                        source.consume(header.size);
                        continue;
                    }
                    found.frame = (!found.ends_inside_frame).then_some(header);
                    return Ok(found);
                }
                None if found.lost_bytes == 0 && tags::skip_any(source)? => continue,
                _ => {}
            }
            source.consume(1);
            found.lost_bytes += 1;
        }
    }

    /// How many frames the `lost_bytes` before the current position held.
    fn lost_frames(
        &mut self,
        source: &mut Source,
        lost_bytes: u64,
        next: Header,
    ) -> Result<u64, Fault> {
        // Exact at a constant bit rate.
        let by_mean = (self.sound_frames + 1) as f64 / (self.sound_bytes + next.size as u64) as f64;
        let by_count = match self.frames_per_lost_byte {
            Some(known) => known,
            None => self.count_frames_per_lost_byte(source, lost_bytes)?,
        };
        self.frames_per_lost_byte = Some(by_count);
        let frames = |per_byte: f64| (per_byte * lost_bytes as f64).round() as u64;
        let estimate = frames(by_mean).max(1);
        // Far more than the estimate means that the end is missing too.
        Ok(by_count
            .map(frames)
            .filter(|&x| x <= 4 * estimate + 8)
            .unwrap_or(estimate))
    }

    /// Shares the frames that the whole file lacks among all its lost bytes.
    fn count_frames_per_lost_byte(
        &self,
        source: &mut Source,
        mut lost_bytes: u64,
    ) -> Result<Option<f64>, Fault> {
        let (Some(stated), Some(_)) = (self.summary.frames, source.len()) else {
            return Ok(None);
        };
        let position = source.position();
        let mut frames = self.sound_frames;
        let is_cut = loop {
            let found = self.find_frame(source)?;
            let Some(header) = found.frame else {
                break found.ends_inside_frame;
            };
            source.consume(header.size);
            (frames, lost_bytes) = (frames + 1, lost_bytes + found.lost_bytes);
        };
        source.seek(position)?;
        let missing = stated.checked_sub(frames).filter(|_| !is_cut);
        Ok(missing.map(|missing| missing as f64 / lost_bytes as f64))
    }
}

impl Demuxer for Mpeg {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        let found = self.find_frame(source)?;
        let Some(header) = found.frame else {
            let lacks_frames = match self.summary.frames {
                // Some encoders count the frame that holds the summary.
                Some(stated) => self.frame + 1 < stated,
                None => found.lost_bytes > MAX_TRAILING_BYTES,
            };
            let is_cut = lacks_frames || found.ends_inside_frame;
            return Ok(Next::End { is_cut });
        };
        let lost_frames = match found.lost_bytes {
            0 => 0,
            lost_bytes => self.lost_frames(source, lost_bytes, header)?,
        };
        let frame_samples = self.format.frame_samples();
        let start = (self.frame + lost_frames) * frame_samples;
        self.frame += lost_frames + 1;
        self.sound_frames += 1;
        self.sound_bytes += header.size as u64;

        packet.begin(0, Time::Start(start as i64), lost_frames > 0);
        packet.push_frame(&[&source.take(header.size)?[header.payload_start..]]);
        if let Some(frames_left) = self.summary.frames.and_then(|x| x.checked_sub(self.frame)) {
            let padding = self.summary.padding_samples;
            packet.padding = padding.saturating_sub(frames_left * frame_samples);
        }
        Ok(Next::Packet)
    }
}
