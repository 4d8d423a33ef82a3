//! Long sums over each channel.

use super::{LANES, Lanes};

/// Two sums for each channel: short stretches in `f32`, and their total in `f64`.
///
/// In `f32` alone, thousands of similar terms all round the same way, and normalisation then
/// magnifies the error when it subtracts their mean.
pub(super) struct Sums {
    /// The current stretch, for each block of channels.
    pub recent: Vec<[Lanes; 2]>,
    totals: Vec<[[f64; LANES]; 2]>,
}

impl Sums {
    pub fn new(blocks: usize) -> Self {
        Self {
            recent: vec![[[0.0; LANES]; 2]; blocks],
            totals: vec![[[0.0; LANES]; 2]; blocks],
        }
    }

    /// Ends a stretch.
    #[inline(always)]
    pub fn settle(&mut self) {
        let totals = self.totals.as_flattened_mut().as_flattened_mut();
        let recent = self.recent.as_flattened_mut().as_flattened_mut();
        for (total, recent) in totals.iter_mut().zip(recent) {
            *total += f64::from(std::mem::take(recent));
        }
    }

    /// Adds up the settled sums of all groups, into a pair for each channel.
    pub fn total(groups: &[Self], channels: usize) -> Vec<[f64; 2]> {
        let sum = |channel: usize, which: usize| {
            let term = |sums: &Self| sums.totals[channel / LANES][which][channel % LANES];
            groups.iter().map(term).sum()
        };
        (0..channels)
            .map(|channel| [sum(channel, 0), sum(channel, 1)])
            .collect()
    }
}
