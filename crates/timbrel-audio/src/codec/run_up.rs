//! What must be decoded before an offset, so that its samples are those of a whole decoding.

use std::collections::VecDeque;

use super::Codec;
use super::mp3::SETTLING_FRAMES;

/// The most samples of one Vorbis frame. Each overlaps the one before, and no other.
const VORBIS_SAMPLES: i64 = 4096;

/// AAC and Opus's speech layer fill some bands with noise that depends on every earlier frame.
/// Before an offset nearer than this they are all decoded, so that even that noise is the same.
const EXACT_NOISE_SECONDS: f64 = 30.0;

/// How far back an MP3 frame can borrow bytes, and the most of a frame that is not there to borrow.
const RESERVOIR_BYTES: usize = 511;
const SIDE_BYTES: usize = 38;

/// Chooses the frames before an offset that need only be counted.
#[derive(Debug)]
pub(super) struct RunUp {
    /// Every frame that ends within this many samples of the offset is decoded.
    pub samples: i64,
    rule: Rule,
}

/// Which frames before those samples matter.
#[derive(Debug)]
enum Rule {
    None,
    All,
    /// All but a run of CELT frames, which a second of decoding forgets to the last bit. This is
    /// the first byte of the latest frame, which tells its layers.
    Speech(Option<u8>),
    Latest(Backlog),
}

/// The MPEG frames that were last passed over, as far back as the next depends on them.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    pub frames: VecDeque<Vec<u8>>,
    /// Whether earlier ones have been dropped.
    pub follows_gap: bool,
    /// The least that the frames before those that settle the filters have to lend.
    lent_bytes: usize,
}

impl RunUp {
    pub fn new(codec: &Codec, rate_hz: u32, offset_seconds: f64) -> Self {
        let second = i64::from(rate_hz);
        let is_near = offset_seconds < EXACT_NOISE_SECONDS;
        let (samples, rule) = match codec {
            Codec::Opus(opus) if is_near && opus.streams == 1 => (second, Rule::Speech(None)),
            Codec::Aac(_) | Codec::Opus(_) if is_near => (second, Rule::All),
            Codec::Aac(_) | Codec::Opus(_) => (second, Rule::None),
            Codec::Vorbis(_) => (VORBIS_SAMPLES, Rule::None),
            Codec::Mpeg { .. } => (0, Rule::Latest(Backlog::default())),
            _ => (0, Rule::None),
        };
        Self { samples, rule }
    }

    /// Whether `frame`, which ends before the run-up's samples, may be left undecoded.
    #[inline]
    pub fn passes_over(&mut self, frame: &[u8]) -> bool {
        match &mut self.rule {
            Rule::None => true,
            Rule::All => false,
            Rule::Speech(latest) => {
                let layers = frame.first().copied();
                std::mem::replace(latest, layers) == layers && layers >= Some(0x80)
            }
            Rule::Latest(backlog) => {
                backlog.push(frame);
                true
            }
        }
    }

    /// Notes that the next frame does not follow those passed over.
    pub fn reset(&mut self) {
        match &mut self.rule {
            Rule::None | Rule::All => {}
            Rule::Speech(latest) => *latest = None,
            Rule::Latest(backlog) => *backlog = Backlog::default(),
        }
    }

    /// The frames that must still be decoded before the next, if the codec has such.
    pub fn take_backlog(&mut self) -> Option<Backlog> {
        match &mut self.rule {
            Rule::Latest(backlog) => Some(std::mem::take(backlog)),
            _ => None,
        }
    }
}

impl Backlog {
    fn push(&mut self, frame: &[u8]) {
        let lent = |frame: &Vec<u8>| frame.len().saturating_sub(SIDE_BYTES).max(1);
        let settled = self.frames.iter().nth_back(SETTLING_FRAMES - 1);
        self.lent_bytes += settled.map_or(0, lent);
        let mut copy = Vec::new();
        while let Some(oldest) = self.frames.front()
            && self.lent_bytes >= RESERVOIR_BYTES + lent(oldest)
        {
            self.lent_bytes -= lent(oldest);
            self.follows_gap = true;
            copy = self.frames.pop_front().unwrap_or_default();
        }
        frame.clone_into(&mut copy);
        self.frames.push_back(copy);
    }
}
