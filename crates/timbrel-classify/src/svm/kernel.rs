//! Kernel values, and a cache of rows of them whose memory is bounded.

use fearless_simd::{f32x16, prelude::*};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::lanes::{Floats, Lanes, exp2_minus};
use crate::points::{GROUP_VECTORS, Points, row_slice, squared_distances};

/// A kernel as a function of squared distance.
///
/// A machine's coefficients sum to zero, so a term that depends on one row alone changes nothing
/// but its bias. That makes −d²/2 the linear kernel, and lets a constant be taken off the RBF.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Profile {
    /// exp(−gamma d²) − offset. An offset of 1 keeps the digits of values that are all near 1.
    Rbf {
        gamma: f32,
        offset: f32,
    },
    Linear,
}

impl Profile {
    #[inline(always)]
    pub fn at<S: Simd>(self, squared_distances: f32x16<S>) -> f32x16<S> {
        match self {
            Self::Rbf { gamma, offset } => exp2_minus(
                squared_distances * (-gamma * std::f32::consts::LOG2_E),
                offset,
            ),
            Self::Linear => squared_distances * -0.5,
        }
    }

    /// The kernel of a row with itself.
    pub fn diagonal(self) -> f32 {
        match self {
            Self::Rbf { offset, .. } => 1.0 - offset,
            Self::Linear => 0.0,
        }
    }
}

struct Slot {
    row: usize,
    values: Vec<Lanes>,
    was_used: bool,
}

/// Rows of the kernel matrix, made on demand. When full, it drops one not used of late.
pub(super) struct KernelCache {
    pub profile: Profile,
    rows: Array2<f32>,
    points: Points,
    max_bytes: usize,
    slots: Vec<Slot>,
    slot_of_row: Vec<Option<usize>>,
    /// The next slot to consider for dropping.
    hand: usize,
}

impl KernelCache {
    /// The cache of the `chosen` rows.
    pub fn new(
        profile: Profile,
        rows: ArrayView2<f32>,
        chosen: &[usize],
        max_bytes: usize,
    ) -> Self {
        let rows = rows
            .select(Axis(0), chosen)
            .as_standard_layout()
            .into_owned();
        Self {
            profile,
            points: Points::new(rows.view()),
            rows,
            max_bytes,
            slots: Vec::new(),
            slot_of_row: vec![None; chosen.len()],
            hand: 0,
        }
    }

    /// The cache of some of the rows, with half the memory. It starts with the values known here.
    pub fn subset(&self, chosen: &[usize]) -> Self {
        let mut subset = Self::new(self.profile, self.rows.view(), chosen, self.max_bytes / 2);
        let known = chosen
            .iter()
            .enumerate()
            .filter_map(|(row, &ours)| Some((row, self.slot_of_row[ours]?)));
        for (row, slot) in known.take(subset.max_slots()) {
            let new_slot = subset.claim_slot(row, row);
            let (source, target) = (&self.slots[slot].values, &mut subset.slots[new_slot].values);
            for (position, &column) in chosen.iter().enumerate() {
                target.set(position, source.at(column));
            }
        }
        subset
    }

    /// The length of a row, with its padding.
    pub fn vectors(&self) -> usize {
        self.points.groups().len() * GROUP_VECTORS
    }

    fn max_slots(&self) -> usize {
        (self.max_bytes / (self.vectors() * size_of::<Lanes>())).max(2)
    }

    /// Makes `row` available to [`get`](Self::get), without dropping the row `kept`.
    #[inline(always)]
    pub fn fetch<S: Simd>(&mut self, simd: S, row: usize, kept: usize) {
        if let Some(slot) = self.slot_of_row[row] {
            self.slots[slot].was_used = true;
            return;
        }
        let slot = self.claim_slot(row, kept);
        let query = row_slice(self.rows.view(), row);
        let (strips, _) = self.slots[slot].values.as_chunks_mut::<GROUP_VECTORS>();
        for (group, strip) in self.points.groups().zip(strips) {
            for (lanes, distances) in strip.iter_mut().zip(squared_distances(simd, group, query)) {
                lanes.store(self.profile.at(distances));
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[Lanes] {
        &self.slots[self.slot_of_row[row].expect("the row was fetched")].values
    }

    fn claim_slot(&mut self, row: usize, kept: usize) -> usize {
        let slot = if self.slots.len() < self.max_slots() {
            self.slots.push(Slot {
                row,
                values: vec![Lanes::default(); self.vectors()],
                was_used: false,
            });
            self.slots.len() - 1
        } else {
            loop {
                self.hand = (self.hand + 1) % self.slots.len();
                let slot = &mut self.slots[self.hand];
                if !std::mem::take(&mut slot.was_used) && slot.row != kept {
                    self.slot_of_row[std::mem::replace(&mut slot.row, row)] = None;
                    break self.hand;
                }
            }
        };
        self.slot_of_row[row] = Some(slot);
        slot
    }
}
