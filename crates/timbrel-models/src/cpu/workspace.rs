//! Scratch buffers that outlive a step, so that no step pays for fresh pages.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use fearless_simd::Level;
use parking_lot::Mutex;

use super::registers::Multiplier;
use super::{LANES, Lanes, lanes, lanes_mut};

/// The instruction set and the spare buffers of one network.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub(super) level: Level,
    pub(super) multiplier: Multiplier,
    /// By length, rounded up to a power of two so that similar sizes share buffers.
    spare: Arc<Mutex<BTreeMap<usize, Vec<Vec<f32>>>>>,
}

impl Workspace {
    /// With the best instructions of this processor.
    pub(crate) fn new() -> Self {
        Self {
            level: Level::new(),
            multiplier: Multiplier::best(),
            spare: Arc::default(),
        }
    }

    /// With those of a lesser one.
    #[cfg(test)]
    pub(crate) fn at(level: Level) -> Self {
        Self {
            level,
            multiplier: Multiplier::Level(level),
            ..Self::new()
        }
    }

    /// `length` cache lines with arbitrary content.
    pub(super) fn buffer(&self, length: usize) -> Buffer {
        let needed = (length.next_power_of_two() + 1) * LANES;
        let reused = self.spare.lock().get_mut(&needed).and_then(Vec::pop);
        let values = reused.unwrap_or_else(|| vec![0.0; needed]);
        let start = values.as_ptr().align_offset(size_of::<Lanes>()).min(LANES);
        Buffer {
            values,
            start,
            length,
            home: self.clone(),
        }
    }

    pub(super) fn zeros(&self, length: usize) -> Buffer {
        let mut buffer = self.buffer(length);
        buffer.fill([0.0; LANES]);
        buffer
    }
}

/// Aligned scratch memory that returns to its workspace when dropped.
pub(super) struct Buffer {
    values: Vec<f32>,
    start: usize,
    length: usize,
    home: Workspace,
}

impl Deref for Buffer {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        &lanes(&self.values[self.start..])[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut lanes_mut(&mut self.values[self.start..])[..self.length]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let values = std::mem::take(&mut self.values);
        let mut spare = self.home.spare.lock();
        spare.entry(values.len()).or_default().push(values);
    }
}
