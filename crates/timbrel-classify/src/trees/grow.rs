//! Growing one extra tree.
//!
//! The columns are cut into panels of sixteen, and a row of a panel is one vector. One pass over a
//! node's rows finds the range of all sixteen columns, and another tries a threshold on each. Rows
//! are sorted by class and stay so, which lets a class's counts live in a register.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::{Array1, ArrayView2};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{LEAF, Link, Share, Split, Tree};
use crate::lanes::{LANES, Lanes};

/// What all trees grow from.
pub(super) struct Soil {
    /// Panel after panel, each with every row.
    panels: Vec<Lanes>,
    labels: Vec<u16>,
    columns: usize,
    columns_per_split: usize,
    max_depth: usize,
}

impl Soil {
    pub fn new(
        rows: ArrayView2<f32>,
        labels: &[usize],
        columns_per_split: usize,
        max_depth: usize,
    ) -> Self {
        let mut order: Vec<usize> = (0..labels.len()).collect();
        order.sort_by_key(|&row| labels[row]);
        let mut panels = vec![Lanes::default(); rows.ncols().div_ceil(LANES) * order.len()];
        for (position, &row) in order.iter().enumerate() {
            for (column, &value) in rows.row(row).iter().enumerate() {
                panels[column / LANES * order.len() + position].0[column % LANES] = value;
            }
        }
        let labels = order.iter().map(|&row| labels[row] as u16).collect();
        Self {
            panels,
            labels,
            columns: rows.ncols(),
            columns_per_split,
            max_depth,
        }
    }

    /// A tree, and the fall in impurity that each column brought to it.
    pub fn grow(&self, seed: u64, tree: u64) -> (Tree, Array1<f64>) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(tree);
        let grower = Grower {
            soil: self,
            random,
            columns: (0..self.columns).collect(),
            trials: vec![Trial::default(); self.columns.div_ceil(LANES)],
            drawn_panels: vec![0; self.columns_per_split],
            class_ends: Vec::new(),
        };
        dispatch!(Level::new(), simd => grower.grow(simd))
    }

    fn panel(&self, panel: usize) -> &[Lanes] {
        &self.panels[panel * self.labels.len()..][..self.labels.len()]
    }
}

/// A node that is yet to be split or made a leaf.
struct Bud {
    /// Its part of the list of rows.
    span: Range<usize>,
    depth: usize,
    /// The split above it, and its side of that split.
    parent: Option<(usize, usize)>,
}

struct Candidate {
    column: usize,
    threshold: f32,
    /// The sum over both sides of (Σ count²) / size, which rises as Gini impurity falls.
    purity: f32,
}

/// One threshold on each column of a panel. Only the lanes of drawn columns mean anything.
#[derive(Clone, Default)]
struct Trial {
    /// While the trial is due, these are positions from 0 to 1 in the columns' ranges.
    thresholds: Lanes,
    /// 0 for a constant column.
    purities: Lanes,
    is_due: bool,
}

struct Grower<'a> {
    soil: &'a Soil,
    random: ChaCha8Rng,
    /// A permutation, whose start is shuffled to draw columns.
    columns: Vec<usize>,
    trials: Vec<Trial>,
    drawn_panels: Vec<usize>,
    /// Where each class that is present ends among the current node's rows.
    class_ends: Vec<usize>,
}

impl Grower<'_> {
    #[inline(always)]
    fn grow<S: Simd>(mut self, simd: S) -> (Tree, Array1<f64>) {
        let soil = self.soil;
        let (mut tree, mut gains) = (Tree::default(), Array1::zeros(soil.columns));
        let mut all_rows: Vec<u32> = (0..soil.labels.len() as u32).collect();
        let mut spare = all_rows.clone();
        let mut buds = vec![Bud {
            span: 0..all_rows.len(),
            depth: 0,
            parent: None,
        }];
        while let Some(Bud {
            span,
            depth,
            parent,
        }) = buds.pop()
        {
            let rows = &mut all_rows[span.clone()];
            self.find_class_ends(rows);
            let may_split = self.class_ends.len() > 1 && depth < soil.max_depth;
            let link = if may_split && let Some(best) = self.best_split(simd, rows) {
                let squares: usize = self.classes().map(|class| class.len().pow(2)).sum();
                gains[best.column] +=
                    (f64::from(best.purity) - squares as f64 / rows.len() as f64).max(0.0);
                let middle = span.start
                    + partition(rows, &mut spare, soil.panel(best.column / LANES), &best);
                let index = tree.splits.len();
                tree.splits
                    .push(Split(best.column as u32, best.threshold, [0; 2]));
                buds.push(Bud {
                    span: middle..span.end,
                    depth: depth + 1,
                    parent: Some((index, 1)),
                });
                buds.push(Bud {
                    span: span.start..middle,
                    depth: depth + 1,
                    parent: Some((index, 0)),
                });
                index as Link
            } else {
                let link = LEAF + tree.shares.len() as Link;
                tree.shares.extend(self.classes().map(|class| {
                    let label = soil.labels[rows[class.start] as usize];
                    Share(
                        label,
                        class.len() as f32 / rows.len() as f32,
                        class.end < rows.len(),
                    )
                }));
                link
            };
            match parent {
                Some((split, side)) => tree.splits[split].2[side] = link,
                None => tree.root = link,
            }
        }
        tree.splits.shrink_to_fit();
        tree.shares.shrink_to_fit();
        (tree, gains)
    }

    fn find_class_ends(&mut self, rows: &[u32]) {
        let label = |row: u32| self.soil.labels[row as usize];
        self.class_ends.clear();
        let mut start = 0;
        while label(rows[start]) != label(rows[rows.len() - 1]) {
            let class = label(rows[start]);
            start += rows[start..].partition_point(|&row| label(row) == class);
            self.class_ends.push(start);
        }
        self.class_ends.push(rows.len());
    }

    #[inline(always)]
    fn classes(&self) -> impl Iterator<Item = Range<usize>> {
        self.class_ends
            .iter()
            .scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
    }

    /// Draws more columns only while all those drawn are constant. The first drawn wins a tie.
    #[inline(always)]
    fn best_split<S: Simd>(&mut self, simd: S, rows: &[u32]) -> Option<Candidate> {
        let mut draws = 0..self.soil.columns_per_split;
        while draws.end <= self.columns.len() {
            let mut drawn_panels = 0;
            for position in draws.clone() {
                let other = self
                    .random
                    .random_range(position as u32..self.columns.len() as u32);
                self.columns.swap(position, other as usize);
                let (panel, lane) = (
                    self.columns[position] / LANES,
                    self.columns[position] % LANES,
                );
                let trial = &mut self.trials[panel];
                trial.thresholds.0[lane] = self.random.random();
                self.drawn_panels[drawn_panels] = panel;
                drawn_panels += usize::from(!std::mem::replace(&mut trial.is_due, true));
            }
            for position in 0..drawn_panels {
                self.try_panel(simd, rows, self.drawn_panels[position]);
            }
            let (mut column, mut purity) = (0, 0.0);
            for &drawn in &self.columns[draws.clone()] {
                let found = self.trials[drawn / LANES].purities.0[drawn % LANES];
                (column, purity) =
                    select_unpredictable(found > purity, (drawn, found), (column, purity));
            }
            if purity > 0.0 {
                let threshold = self.trials[column / LANES].thresholds.0[column % LANES];
                return Some(Candidate {
                    column,
                    threshold,
                    purity,
                });
            }
            draws = draws.end..draws.end + 1;
        }
        None
    }

    #[inline(always)]
    fn try_panel<S: Simd>(&mut self, simd: S, rows: &[u32], panel: usize) {
        let values = self.soil.panel(panel);
        let mut least = values[rows[0] as usize].load(simd);
        let mut most = least;
        for &row in &rows[1..] {
            let row = values[row as usize].load(simd);
            (least, most) = (least.min(row), most.max(row));
        }
        let thresholds = least + self.trials[panel].thresholds.load(simd) * (most - least);
        // Rounding up to the largest value would leave one side empty.
        let thresholds = thresholds.simd_lt(most).select(thresholds, least);

        let zero = f32x16::splat(simd, 0.0);
        let (mut size_below, mut squares_below, mut squares_above) = (zero, zero, zero);
        for class in self.classes() {
            let mut below = zero;
            for &row in &rows[class.clone()] {
                below = values[row as usize]
                    .load(simd)
                    .simd_le(thresholds)
                    .select(below + 1.0, below);
            }
            let above = -below + class.len() as f32;
            size_below += below;
            squares_below += below * below;
            squares_above += above * above;
        }
        let purities =
            squares_below / size_below + squares_above / (-size_below + rows.len() as f32);
        let trial = &mut self.trials[panel];
        trial.thresholds.store(thresholds);
        trial
            .purities
            .store(least.simd_lt(most).select(purities, zero));
        trial.is_due = false;
    }
}

/// Moves the rows up to the threshold to the front, keeping both sides' order, and counts them.
fn partition(rows: &mut [u32], spare: &mut [u32], panel: &[Lanes], split: &Candidate) -> usize {
    let mut below = 0;
    for position in 0..rows.len() {
        let row = rows[position];
        (rows[below], spare[position - below]) = (row, row);
        below += usize::from(panel[row as usize].0[split.column % LANES] <= split.threshold);
    }
    let above = rows.len() - below;
    rows[below..].copy_from_slice(&spare[..above]);
    below
}
