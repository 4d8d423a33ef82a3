//! Chooses a side for each group of recordings.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::{Shares, Split};
use crate::random::{Draw, Random};

/// What it costs that a side lacks a class. Any of these outweighs all errors in the shares.
const ABSENCE_COSTS: [f64; 3] = [1e8, 1e4, 1e6];
/// What it costs that a group is not on its preferred side: less than an absence, more than the shares.
const DEPARTURE_COST: f64 = 300.0;
/// The search starts afresh while it pays such costs, within this many placements of a group.
const SEARCH_BUDGET: usize = 100_000;
const MOST_PASSES: usize = 20;

/// Items that are tied together.
#[derive(Default)]
pub(super) struct Group {
    /// How many of its items have each class.
    pub counts: BTreeMap<usize, f64>,
    pub given: Option<Split>,
    pub preferred: Option<Split>,
}

impl Group {
    fn departure_cost(&self, side: usize) -> f64 {
        let departs =
            self.given.is_none() && self.preferred.is_some_and(|split| split as usize != side);
        if departs { DEPARTURE_COST } else { 0.0 }
    }
}

/// A local search for sides that hold every class, each in about its share.
pub(super) struct Search<'a> {
    groups: &'a [Group],
    shares: [f64; 3],
    /// By class: its items, and how many of them are on each side.
    totals: Vec<f64>,
    placed: Vec<[f64; 3]>,
}

impl<'a> Search<'a> {
    pub fn new(groups: &'a [Group], classes: usize, shares: Shares) -> Self {
        let mut totals = vec![0.0; classes];
        groups
            .iter()
            .flat_map(|group| &group.counts)
            .for_each(|(&class, count)| totals[class] += count);
        Self {
            groups,
            shares: shares.0,
            totals,
            placed: Vec::new(),
        }
    }

    pub fn run(mut self, random: &mut Random) -> Vec<usize> {
        let good_enough = self.least_absence_cost() + DEPARTURE_COST;
        let mut best = self.descend(random);
        for _ in 0..SEARCH_BUDGET / self.groups.len().max(100) {
            if best.0 < good_enough {
                break;
            }
            best = std::cmp::min_by(best, self.descend(random), |a, b| a.0.total_cmp(&b.0));
        }
        best.1
    }

    /// What is lost in any case, on classes with fewer groups than sides.
    fn least_absence_cost(&self) -> f64 {
        let mut costs: Vec<f64> = (0..3)
            .filter(|&side| self.shares[side] > 0.0)
            .map(|side| ABSENCE_COSTS[side])
            .collect();
        costs.sort_by(|a, b| b.total_cmp(a));
        let mut groups = vec![0; self.totals.len()];
        self.groups
            .iter()
            .flat_map(|group| group.counts.keys())
            .for_each(|&class| groups[class] += 1);
        groups
            .into_iter()
            .filter(|&count| count > 0)
            .flat_map(|count| costs.iter().skip(count))
            .sum()
    }

    /// From random sides, moves one group at a time while that lowers the cost.
    fn descend(&mut self, random: &mut Random) -> (f64, Vec<usize>) {
        let (groups, shares) = (self.groups, self.shares);
        self.placed = vec![[0.0; 3]; self.totals.len()];
        let mut sides = Vec::new();
        for group in groups {
            let drawn = random
                .weighted(shares.iter().map(|&share| share as f32))
                .unwrap_or(0);
            sides.push(group.given.map_or(drawn, |given| given as usize));
            self.place(group, sides[sides.len() - 1], 1.0);
        }
        let mut free: Vec<usize> = (0..groups.len())
            .filter(|&group| groups[group].given.is_none())
            .collect();
        free.shuffle(random);
        for _ in 0..MOST_PASSES {
            let mut moved = false;
            for &index in &free {
                let (group, old) = (&groups[index], sides[index]);
                self.place(group, old, -1.0);
                let added_cost = |side: usize| -> f64 {
                    let added = |(&class, count): (&usize, &f64)| {
                        let placed = self.placed[class][side];
                        self.cost(class, side, placed + count) - self.cost(class, side, placed)
                    };
                    group.counts.iter().map(added).sum::<f64>() + group.departure_cost(side)
                };
                let open = [old, 0, 1, 2]
                    .into_iter()
                    .filter(|&side| shares[side] > 0.0);
                sides[index] = open
                    .min_by(|&a, &b| added_cost(a).total_cmp(&added_cost(b)))
                    .unwrap_or(old);
                self.place(group, sides[index], 1.0);
                moved |= sides[index] != old;
            }
            if !moved {
                break;
            }
        }
        let classes = (0..self.totals.len()).filter(|&class| self.totals[class] > 0.0);
        let cells = classes.flat_map(|class| (0..3).map(move |side| (class, side)));
        let of_classes =
            cells.map(|(class, side)| self.cost(class, side, self.placed[class][side]));
        let of_groups = groups
            .iter()
            .zip(&sides)
            .map(|(group, &side)| group.departure_cost(side));
        (of_classes.chain(of_groups).sum(), sides)
    }

    fn place(&mut self, group: &Group, side: usize, sign: f64) {
        group
            .counts
            .iter()
            .for_each(|(&class, count)| self.placed[class][side] += sign * count);
    }

    fn cost(&self, class: usize, side: usize, placed: f64) -> f64 {
        let absent = placed == 0.0 && self.shares[side] > 0.0;
        (placed / self.totals[class] - self.shares[side]).powi(2)
            + if absent { ABSENCE_COSTS[side] } else { 0.0 }
    }
}
