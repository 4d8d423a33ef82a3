//! MP3 through nanomp3, which is faster than symphonia.
//!
//! A frame may borrow bytes from earlier ones. Where those are missing, as in a stream that starts
//! in the middle, nanomp3 drops the whole frame, while ffmpeg and symphonia keep the half that is
//! complete. So symphonia gives the samples until nanomp3 has caught up.

use nanomp3_core::{Decoder, FrameInfo, MAX_SAMPLES_PER_FRAME};

use crate::planes::Planes;

/// After this many frames in a row, nothing of an earlier one is left in the filters.
pub(super) const SETTLING_FRAMES: usize = 2;

pub(super) struct Mp3Decoder {
    decoder: Decoder,
    interleaved: [f32; MAX_SAMPLES_PER_FRAME],
    frames_in_a_row: usize,
}

impl Mp3Decoder {
    pub fn new() -> Self {
        Self {
            decoder: Decoder::new(),
            interleaved: [0.0; MAX_SAMPLES_PER_FRAME],
            frames_in_a_row: 0,
        }
    }

    /// Whether the frames that decode from now on are right.
    pub fn is_settled(&self) -> bool {
        self.frames_in_a_row >= SETTLING_FRAMES
    }

    /// Decodes `frame`, unless it is damaged or lacks earlier bytes.
    pub fn decode(&mut self, frame: &[u8]) -> Option<FrameInfo> {
        let (used, info) = self.decoder.decode(frame, &mut self.interleaved);
        let info = info.ok().filter(|_| used == frame.len());
        self.frames_in_a_row = info.map_or(0, |_| SETTLING_FRAMES.min(self.frames_in_a_row + 1));
        info
    }

    /// Appends the last frame, which has the channels of `planes`.
    pub fn append(&self, samples: usize, planes: &mut Planes) {
        planes.append_interleaved(&self.interleaved[..samples * planes.channels()], |x| x);
    }
}
