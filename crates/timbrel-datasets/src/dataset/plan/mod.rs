//! Each clip's side and classes, and the stems that it may be made of.

mod planner;

use std::collections::BTreeSet;
use std::ops::Range;

use rand::RngExt;

use super::Settings;
use crate::corpus::Kind;
use crate::{Corpus, Error, Split, names, random};

/// One excerpt of one stem.
#[derive(Debug, Clone, Copy)]
pub(super) struct Take {
    pub stem: usize,
    /// Which of the stem's excerpts, counted from 0.
    pub excerpt: usize,
    pub max_norm: bool,
    /// A noisy copy's number, which gives it the same noise in every clip that uses it.
    pub noisy_copy: Option<u64>,
}

impl Take {
    pub fn plain(stem: usize, excerpt: usize) -> Self {
        Self {
            stem,
            excerpt,
            max_norm: false,
            noisy_copy: None,
        }
    }
}

/// One combination on one side.
#[derive(Debug, Clone)]
struct Group {
    /// The pool for each of its classes.
    pools: Vec<usize>,
    /// For each song that has all its classes, the stems of each class.
    songs: Vec<Vec<Vec<usize>>>,
}

#[derive(Debug, Clone)]
struct Slot {
    split: Split,
    group: usize,
    /// Its number in the group.
    number: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Plan {
    /// The takes of one class on one side.
    pools: Vec<Vec<Take>>,
    groups: Vec<Group>,
    slots: Vec<Slot>,
}

/// The stems that have audio and a use in `combinations`.
pub(super) fn wanted_stems(corpus: &Corpus, combinations: &[Vec<usize>]) -> Vec<usize> {
    let wanted = |&index: &usize| {
        let stem = &corpus.stems()[index];
        let has_class = stem.labels.is_empty()
            || combinations
                .iter()
                .flatten()
                .any(|class| stem.labels.contains(class));
        stem.path.is_some() && has_class && (stem.isolated || corpus.kind != Kind::MedleyDb)
    };
    (0..corpus.stems().len()).filter(wanted).collect()
}

impl Plan {
    pub fn new(
        corpus: &Corpus,
        settings: &Settings,
        combinations: &[Vec<usize>],
        stems: &[usize],
        warnings: &mut Vec<Error>,
    ) -> Self {
        let plan = planner::plan(corpus, settings, combinations, stems, warnings);
        plan.report_gaps(corpus, settings, combinations, warnings);
        plan
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn split(&self, index: usize) -> Split {
        self.slots[index].split
    }

    pub fn indices(&self, split: Split) -> Range<usize> {
        self.slots.partition_point(|slot| slot.split < split)
            ..self.slots.partition_point(|slot| slot.split <= split)
    }

    /// The songs from which clip `index` could take aligned stems.
    pub fn songs(&self, index: usize) -> &[Vec<Vec<usize>>] {
        &self.groups[self.slots[index].group].songs
    }

    /// Clips of one class go through their pool in turn, and mixtures draw from theirs at random.
    pub fn takes(&self, seed: u64, index: usize) -> Vec<Take> {
        let slot = &self.slots[index];
        if let [pool] = self.groups[slot.group].pools[..] {
            let takes = &self.pools[pool];
            let first =
                random::stream(seed, random::POOL + pool as u64).random_range(0..takes.len());
            return vec![takes[(first + slot.number) % takes.len()]];
        }
        let mut random = random::stream(seed, random::PARTNERS + index as u64);
        let pools = self.groups[slot.group]
            .pools
            .iter()
            .map(|&pool| &self.pools[pool]);
        pools
            .map(|takes| takes[random.random_range(0..takes.len())])
            .collect()
    }

    /// Warns of combinations that a side lacks.
    fn report_gaps(
        &self,
        corpus: &Corpus,
        settings: &Settings,
        combinations: &[Vec<usize>],
        warnings: &mut Vec<Error>,
    ) {
        let made: BTreeSet<_> = self
            .slots
            .iter()
            .map(|slot| (slot.group, slot.split))
            .collect();
        let has = |combination: &[usize], split: Split| {
            made.iter().filter(|key| key.1 == split).any(|&(group, _)| {
                let pools = &self.groups[group].pools;
                let holds = |(&pool, class): (&usize, _)| {
                    self.pools[pool]
                        .iter()
                        .any(|take| corpus.stems()[take.stem].labels.contains(class))
                };
                pools.len() == combination.len() && pools.iter().zip(combination).all(holds)
            })
        };
        let given = corpus.stems().iter().all(|stem| stem.split.is_some());
        let is_used = |&split: &Split| {
            settings.shares.of(split) > 0.0 && (!given || made.iter().any(|key| key.1 == split))
        };
        for split in Split::ALL.into_iter().filter(is_used) {
            let name = |combination: &Vec<usize>| {
                combination
                    .iter()
                    .map(|&class| corpus.classes()[class].as_str())
                    .collect::<Vec<_>>()
                    .join("+")
            };
            let lacking: Vec<_> = combinations
                .iter()
                .filter(|combination| !has(combination, split))
                .map(name)
                .collect();
            if !lacking.is_empty() {
                let lacking = names::some_of(&lacking);
                warnings.push(Error::Incomplete(format!("the {split} side has no clips of {lacking}: there are too few artists, or too few clips a class")));
            }
        }
    }
}
