//! Puts recordings on the sides of a split, so that those of one artist or song stay together.

mod search;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use self::search::{Group, Search};
use crate::{Error, names, random};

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
                *first_with.entry(names::name_key(name)).or_insert(index),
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
