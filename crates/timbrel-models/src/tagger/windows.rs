//! Cuts a signal into overlapping clips.
//!
//! Silence divides the signal into passages, and the clips of each passage count from its own first
//! sample. Silence before, between or after therefore changes no clip.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis};

use crate::{Clip, Tagger};

/// Clips that overlap at each moment.
const OVERLAP: usize = 3;
/// A signal is silent while it stays this close to one value: 80 dB under full scale, which is
/// above the dither of 16 bits.
const SILENT_SWING: f32 = 1e-4;
/// A short passage that moves for less time than this is a click or two.
const SHORTEST_SECONDS: f32 = 0.03;
/// A short passage repeats to fill a clip, but no faster than this, or it would buzz.
const FASTEST_REPEAT_SECONDS: f32 = 0.5;

/// A clip after [`Tagger::level`].
pub(super) struct Cut {
    /// Where it lies in the signal.
    pub span: Range<u64>,
    pub samples: Array2<f32>,
    /// Its loudness in the signal, against full scale.
    pub level_db: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Cutter {
    clip: Clip,
    /// The samples taken so far, a channel.
    pub taken: u64,
    /// Each channel's value when the signal last moved, and the position after that.
    rest: Vec<f32>,
    moved_until: u64,
    passage: Option<Passage>,
}

#[derive(Clone, Debug)]
struct Passage {
    /// The latest samples, interleaved, and the position of the first.
    samples: Vec<f32>,
    start: u64,
    /// The end of the last clip that was cut.
    cut_until: Option<u64>,
    /// The samples at which the signal moved.
    moves: u64,
}

impl Cutter {
    pub fn new(clip: Clip) -> Self {
        Self {
            clip,
            taken: 0,
            rest: Vec::new(),
            moved_until: 0,
            passage: None,
        }
    }

    pub fn hop(&self) -> usize {
        self.clip.samples.div_ceil(OVERLAP)
    }

    /// Takes a block of (channel, sample), and adds the clips that it completes.
    pub fn push(&mut self, block: ArrayView2<f32>, cuts: &mut Vec<Cut>) {
        let interleaved = block.reversed_axes();
        let interleaved = interleaved.as_standard_layout();
        let channels = self.clip.channels;
        let mut samples = interleaved.as_slice().unwrap_or_default();
        if self.rest.is_empty() {
            self.rest.extend(samples.iter().take(channels));
        }
        while !samples.is_empty() {
            // Up to the end of the block, or of a silence that is long enough to end the passage.
            let (first, longest_pause) = (self.taken, self.clip.samples as u64);
            for frame in samples.chunks_exact(channels) {
                if frame
                    .iter()
                    .zip(&self.rest)
                    .any(|(sample, rest)| (sample - rest).abs() > SILENT_SWING)
                {
                    self.rest
                        .iter_mut()
                        .zip(frame)
                        .for_each(|(rest, &sample)| *rest = sample);
                    self.passage
                        .get_or_insert(Passage {
                            samples: Vec::new(),
                            start: self.taken,
                            cut_until: None,
                            moves: 0,
                        })
                        .moves += 1;
                    self.moved_until = self.taken + 1;
                }
                self.taken += 1;
                if self.taken - self.moved_until == longest_pause {
                    break;
                }
            }
            let (read, later) = samples.split_at((self.taken - first) as usize * channels);
            samples = later;
            if let Some(passage) = &mut self.passage {
                passage
                    .samples
                    .extend(&read[passage.start.saturating_sub(first) as usize * channels..]);
            }
            self.cut_ready(cuts);
            if self.taken - self.moved_until == longest_pause {
                self.end_passage(cuts);
            }
        }
    }

    /// Cuts the clips that end before the signal last moved.
    fn cut_ready(&mut self, cuts: &mut Vec<Cut>) {
        let (clip, hop) = (self.clip, self.hop() as u64);
        let Some(passage) = &mut self.passage else {
            return;
        };
        let length = clip.samples as u64;
        loop {
            let end = passage
                .cut_until
                .map_or(passage.start + length, |last| last + hop);
            if end > self.moved_until {
                break;
            }
            cuts.push(passage.cut(clip, end - length..end));
            passage.cut_until = Some(end);
        }
        // The passage's last clip may begin anywhere after the start of the latest.
        let keep_from = passage.cut_until.map_or(passage.start, |end| end - length);
        passage
            .samples
            .drain(..(keep_from - passage.start) as usize * clip.channels);
        passage.start = keep_from;
    }

    /// Cuts a last clip that ends with the passage.
    pub fn end_passage(&mut self, cuts: &mut Vec<Cut>) {
        let Some(passage) = self.passage.take() else {
            return;
        };
        let end = self.moved_until;
        let shortest =
            ((SHORTEST_SECONDS * self.clip.rate_hz as f32) as u64).min(self.hop() as u64 / 2);
        if passage.cut_until.map_or(passage.moves, |last| end - last) > shortest {
            let start = end
                .saturating_sub(self.clip.samples as u64)
                .max(passage.start);
            cuts.push(passage.cut(self.clip, start..end));
        }
    }
}

impl Passage {
    fn cut(&self, clip: Clip, span: Range<u64>) -> Cut {
        let length = (span.end - span.start) as usize;
        let interleaved = &self.samples[(span.start - self.start) as usize * clip.channels..]
            [..length * clip.channels];
        let sound = ArrayView2::from_shape((length, clip.channels), interleaved)
            .expect("the frames are whole");
        let mut sound = sound.t().as_standard_layout().into_owned();
        let level_db = Tagger::level(&mut sound);

        let samples = if length == clip.samples {
            sound
        } else {
            let period = length.max((FASTEST_REPEAT_SECONDS * clip.rate_hz as f32) as usize);
            let mut repeated = Array2::zeros((clip.channels, clip.samples));
            for mut repeat in repeated.axis_chunks_iter_mut(Axis(1), period) {
                let part = ndarray::Slice::from(..length.min(repeat.ncols()));
                repeat
                    .slice_axis_mut(Axis(1), part)
                    .assign(&sound.slice_axis(Axis(1), part));
            }
            repeated
        };
        Cut {
            span,
            samples,
            level_db,
        }
    }
}
