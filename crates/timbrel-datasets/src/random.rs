//! Seeded draws that do not depend on the order in which examples are made.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};

pub(crate) type Random = rand_chacha::ChaCha8Rng;

// A data set's draws each have a range of streams to themselves; an index is added to these.
pub(crate) const SPLIT: u64 = 1 << 56;
pub(crate) const PLAN: u64 = 2 << 56;
pub(crate) const POOL: u64 = 3 << 56;
pub(crate) const PARTNERS: u64 = 4 << 56;
pub(crate) const OFFSET: u64 = 5 << 56;
pub(crate) const MIXING: u64 = 6 << 56;
pub(crate) const CLIP_NOISE: u64 = 7 << 56;
pub(crate) const COPY_NOISE: u64 = 8 << 56;
pub(crate) const SHARED_ARTISTS: u64 = 9 << 56;
pub(crate) const READING_ORDER: u64 = 10 << 56;

/// The generator of item `index` under `seed`.
pub(crate) fn stream(seed: u64, index: u64) -> Random {
    let mut random = Random::seed_from_u64(seed);
    random.set_stream(index);
    random
}

pub(crate) trait Draw {
    /// True for `share` of the calls.
    fn chance(&mut self, share: f32) -> bool;
    /// Uniform between the ends of `range`, which may be equal.
    fn within(&mut self, range: &RangeInclusive<f32>) -> f32;
    /// The index of one of `weights`, in proportion to them. None if all are zero.
    fn weighted(&mut self, weights: impl Iterator<Item = f32> + Clone) -> Option<usize>;
}

impl Draw for Random {
    fn chance(&mut self, share: f32) -> bool {
        self.random::<f32>() < share
    }

    fn within(&mut self, range: &RangeInclusive<f32>) -> f32 {
        range.start() + self.random::<f32>() * (range.end() - range.start())
    }

    fn weighted(&mut self, weights: impl Iterator<Item = f32> + Clone) -> Option<usize> {
        let mut left = self.random::<f32>() * weights.clone().sum::<f32>();
        let mut drawn = None;
        for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
            drawn = Some(index);
            left -= weight;
            if left < 0.0 {
                break;
            }
        }
        drawn
    }
}
