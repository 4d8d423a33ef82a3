//! Puts recordings on the sides of a split, so that those of one artist or song stay together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use rand::seq::SliceRandom;
use serde::Serialize;

use crate::random::{self, Draw, Random};
use crate::{Error, names};

/// What it costs that a side lacks a class. Any of these outweighs all errors in the shares.
const ABSENCE_COSTS: [f64; 3] = [1e8, 1e4, 1e6];
/// What it costs that a group is not on its preferred side: less than an absence, more than the shares.
const DEPARTURE_COST: f64 = 300.0;
/// The search starts afresh while it pays such costs, within this many placements of a group.
const SEARCH_BUDGET: usize = 100_000;
const MOST_PASSES: usize = 20;

/// A side of a data set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// For fitting.
    Train,
    /// For choosing between fits.
    Validation,
    /// For the final figures.
    Test,
}

impl Split {
    /// The three sides in order.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    /// The side that `word` usually means, in any letter case.
    pub(crate) fn named(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "validation" | "valid" | "val" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(["train", "validation", "test"][*self as usize])
    }
}

/// The sizes of the three sides, as shares that add up to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Shares([f64; 3]);

impl Shares {
    pub(crate) const THREE_WAY: Self = Self([0.7, 0.1, 0.2]);
    pub(crate) const TRAIN_AND_TEST: Self = Self([0.8, 0.0, 0.2]);
    pub(crate) const TRAIN_AND_VALIDATION: Self = Self([0.9, 0.1, 0.0]);
    pub(crate) const TRAIN_ONLY: Self = Self([1.0, 0.0, 0.0]);

    /// Sides in these proportions, such as 70, 10 and 20.
    pub fn new(train: f64, validation: f64, test: f64) -> Result<Self, Error> {
        let sizes = [train, validation, test];
        let total: f64 = sizes.iter().sum();
        let valid = sizes.iter().all(|&size| size >= 0.0) && total > 0.0 && total.is_finite();
        Error::require(
            valid,
            "the split",
            sizes,
            "three sizes of zero or more, not all zero",
        )?;
        Ok(Self(sizes.map(|size| size / total)))
    }

    /// The share of one side.
    pub fn of(&self, split: Split) -> f64 {
        self.0[split as usize]
    }
}

/// Divides `total` in proportion to `weights`. As far as it goes, every weight above zero gets one.
pub(crate) fn apportion(total: usize, weights: &[f64]) -> Vec<usize> {
    let mut counts = vec![0; weights.len()];
    for _ in 0..total {
        // Sainte-Laguë's rule, with a first seat that comes before all others.
        let claim = |index: usize| {
            weights[index]
                / if counts[index] == 0 {
                    1e-12
                } else {
                    counts[index] as f64 + 0.5
                }
        };
        if let Some(next) = (0..weights.len())
            .rev()
            .max_by(|&a, &b| claim(a).total_cmp(&claim(b)))
        {
            counts[next] += 1;
        }
    }
    counts
}

/// A recording that needs a side.
#[derive(Default)]
pub(crate) struct Item<'a> {
    /// Its artists, songs and sources. Items that share one get the same side.
    pub names: Vec<&'a str>,
    pub classes: Vec<usize>,
    /// The side that it already has.
    pub given: Option<Split>,
    /// The side that it has in another corpus. It leaves that only to bring a class to another side.
    pub preferred: Option<Split>,
}

#[derive(Default)]
struct Group {
    /// How many of its items have each class.
    counts: BTreeMap<usize, f64>,
    given: Option<Split>,
    preferred: Option<Split>,
}

impl Group {
    fn departure_cost(&self, side: usize) -> f64 {
        let departs =
            self.given.is_none() && self.preferred.is_some_and(|split| split as usize != side);
        if departs { DEPARTURE_COST } else { 0.0 }
    }
}

/// A side for each item. Items that are tied together but given different sides all take the last
/// of those sides, so that nothing held out is trained on.
pub(crate) fn assign(
    items: &[Item],
    shares: Shares,
    seed: u64,
    warnings: &mut Vec<Error>,
) -> Vec<Split> {
    let group_of = connect(items);
    let mut groups: Vec<Group> = Vec::new();
    groups.resize_with(
        group_of.iter().max().map_or(0, |last| last + 1),
        Group::default,
    );
    // Items without a class count as one more class, so that they too are shared out.
    let unlabelled = [items
        .iter()
        .flat_map(|item| &item.classes)
        .max()
        .map_or(0, |last| last + 1)];
    for (item, &group) in items.iter().zip(&group_of) {
        groups[group].given = groups[group].given.max(item.given);
        groups[group].preferred = groups[group].preferred.max(item.preferred);
        for &class in if item.classes.is_empty() {
            &unlabelled[..]
        } else {
            &item.classes
        } {
            *groups[group].counts.entry(class).or_default() += 1.0;
        }
    }

    let sides = Search::new(&groups, unlabelled[0] + 1, shares)
        .run(&mut random::stream(seed, random::SPLIT));
    let splits: Vec<Split> = group_of
        .iter()
        .map(|&group| Split::ALL[sides[group]])
        .collect();
    let mut report = |wished: fn(&Item) -> Option<Split>, problem: &str| {
        let moved = items
            .iter()
            .zip(&splits)
            .filter(|(item, split)| wished(item).is_some_and(|side| side != **split));
        let moved: BTreeSet<&str> = moved
            .filter_map(|(item, _)| item.names.first().copied())
            .collect();
        if !moved.is_empty() {
            warnings.push(Error::Incomplete(format!(
                "{}: {problem}",
                names::some_of(&Vec::from_iter(moved))
            )));
        }
    };
    report(
        |item| item.given,
        "on two sides of the given split, and so moved to the held-out one",
    );
    report(
        |item| item.preferred.filter(|_| item.given.is_none()),
        "in both MUSDB18 and MedleyDB, but needed on another side than usual; to use both corpora, let the second follow this split",
    );
    splits
}

/// Numbers the sets of items that are tied by their names, in order of their first items.
fn connect(items: &[Item]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut item: usize) -> usize {
        while parents[item] != item {
            parents[item] = parents[parents[item]];
            item = parents[item];
        }
        item
    }
    let mut parents: Vec<usize> = (0..items.len()).collect();
    let mut first_with = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        for name in &item.names {
            let other = root(
                &mut parents,
                *first_with.entry(names::key(name)).or_insert(index),
            );
            let own = root(&mut parents, index);
            parents[own] = other;
        }
    }
    let mut numbers = HashMap::new();
    let number = |item| {
        let next = numbers.len();
        *numbers.entry(root(&mut parents, item)).or_insert(next)
    };
    (0..items.len()).map(number).collect()
}

/// A local search for sides that hold every class, each in about its share.
struct Search<'a> {
    groups: &'a [Group],
    shares: [f64; 3],
    /// By class: its items, and how many of them are on each side.
    totals: Vec<f64>,
    placed: Vec<[f64; 3]>,
}

impl<'a> Search<'a> {
    fn new(groups: &'a [Group], classes: usize, shares: Shares) -> Self {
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

    fn run(mut self, random: &mut Random) -> Vec<usize> {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ARTISTS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

    fn covers(items: &[Item], split_of: impl Fn(usize) -> Split) -> bool {
        let on = |class, split| {
            (0..items.len()).any(|item| items[item].classes[0] == class && split_of(item) == split)
        };
        items
            .iter()
            .all(|item| Split::ALL.iter().all(|&split| on(item.classes[0], split)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_artist_is_on_two_sides(credits in prop::collection::vec((prop::collection::vec("[a-mA-M] ?", 1..3), 0..4usize), 1..30), seed: u64) {
            let items: Vec<_> = credits.iter().map(|(names, class)| Item { names: names.iter().map(String::as_str).collect(), classes: vec![*class], ..Item::default() }).collect();
            let mut side_of = HashMap::new();
            for (item, split) in items.iter().zip(assign(&items, Shares::THREE_WAY, seed, &mut Vec::new())) {
                for name in &item.names {
                    prop_assert_eq!(*side_of.entry(name.trim().to_lowercase()).or_insert(split), split);
                }
            }
        }

        #[test]
        fn every_class_is_on_every_side_if_any_split_allows_it(stems in prop::collection::vec((0..7usize, 0..4usize), 14..28), seed: u64) {
            let items: Vec<_> = stems.iter().map(|&(artist, class)| Item { names: vec![ARTISTS[artist]], classes: vec![class], ..Item::default() }).collect();
            let possible = (0..3usize.pow(7)).any(|sides| covers(&items, |item| Split::ALL[sides / 3usize.pow(stems[item].0 as u32) % 3]));
            let splits = assign(&items, Shares::THREE_WAY, seed, &mut Vec::new());
            prop_assert_eq!(covers(&items, |item| splits[item]), possible);
        }
    }

    #[test]
    fn sides_get_their_shares_and_seeds_differ() {
        let items: Vec<_> = (0..1000)
            .map(|item| Item {
                names: Vec::new(),
                classes: vec![item % 2],
                ..Item::default()
            })
            .collect();
        let [first, second] =
            [1, 2].map(|seed| assign(&items, Shares::THREE_WAY, seed, &mut Vec::new()));
        assert_eq!(
            Split::ALL.map(|side| first.iter().filter(|&&split| split == side).count()),
            [700, 100, 200]
        );
        assert_ne!(first, second);
    }

    #[test]
    fn a_given_split_that_leaks_is_mended() {
        let items = [Split::Train, Split::Test].map(|given| Item {
            names: vec!["a"],
            classes: vec![0],
            given: Some(given),
            preferred: None,
        });
        let mut warnings = Vec::new();
        assert_eq!(
            assign(&items, Shares::THREE_WAY, 0, &mut warnings),
            [Split::Test; 2]
        );
        assert_eq!(warnings.len(), 1);
    }

    #[test]
    fn counts_follow_the_shares_and_leave_no_side_empty() {
        assert_eq!(apportion(500, &[0.8, 0.0, 0.2]), [400, 0, 100]);
        assert_eq!(apportion(143, &[0.7, 0.1, 0.2]), [100, 14, 29]);
        assert_eq!(apportion(3, &[0.7, 0.1, 0.2]), [1, 1, 1]);
        assert_eq!(apportion(2, &[0.7, 0.1, 0.2]), [1, 0, 1]);
    }
}
