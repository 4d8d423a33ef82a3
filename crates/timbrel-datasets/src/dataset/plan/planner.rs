//! Makes a plan: splits the stems, and balances the combinations on each side.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Group, Plan, Slot, Take};
use crate::corpus::{Kind, shared_artists};
use crate::dataset::{Balancing, Settings, SplitBy};
use crate::random::{self, Random};
use crate::split::{self, Item, apportion};
use crate::{Corpus, Error, Split, names};

/// Stems by side and class. Those with no side yet make clips that are split afterwards.
type Shelves = BTreeMap<(Option<Split>, usize), Vec<usize>>;
type Pools = BTreeMap<(Option<Split>, usize), Vec<Take>>;

pub(super) fn plan(
    corpus: &Corpus,
    settings: &Settings,
    combinations: &[Vec<usize>],
    stems: &[usize],
    warnings: &mut Vec<Error>,
) -> Plan {
    let mut planner = Planner {
        corpus,
        settings,
        random: random::stream(settings.seed, random::PLAN),
        plan: Plan::default(),
    };
    let (mut shelves, mut ready_made) = (Shelves::new(), BTreeMap::<_, Vec<usize>>::new());
    for (&index, side) in stems.iter().zip(planner.sides(stems, warnings)) {
        match &corpus.stems()[index] {
            stem if stem.isolated => shelves
                .entry((side, stem.labels[0]))
                .or_default()
                .push(index),
            _ => ready_made.entry(side).or_default().push(index),
        }
    }
    planner.add_combinations(shelves, combinations);
    for (side, stems) in ready_made {
        planner
            .plan
            .pools
            .push(stems.iter().map(|&stem| Take::plain(stem, 0)).collect());
        let group = Group {
            pools: vec![planner.plan.pools.len() - 1],
            songs: Vec::new(),
        };
        planner.add_group(group, side, stems.len());
    }
    let mut plan = planner.plan;
    plan.slots.sort_by_key(|slot| slot.split);
    plan
}

struct Planner<'a> {
    corpus: &'a Corpus,
    settings: &'a Settings,
    random: Random,
    plan: Plan,
}

impl Planner<'_> {
    fn sides(&self, stems: &[usize], warnings: &mut Vec<Error>) -> Vec<Option<Split>> {
        let stems = stems.iter().map(|&index| &self.corpus.stems()[index]);
        if self.settings.split_by != SplitBy::Artist {
            return stems.map(|stem| stem.split).collect();
        }
        let usual_sides = match self.corpus.kind {
            Kind::Musdb18 | Kind::MedleyDb => {
                shared_artists::sides(self.settings.shares, self.settings.seed)
            }
            Kind::Irmas | Kind::Folders => HashMap::new(),
        };
        let items: Vec<_> = stems
            .map(|stem| Item {
                names: stem.names().collect(),
                classes: stem.labels.clone(),
                given: stem.split,
                preferred: stem
                    .names()
                    .find_map(|name| usual_sides.get(&names::name_key(name)).copied()),
            })
            .collect();
        split::assign(&items, self.settings.shares, self.settings.seed, warnings)
            .into_iter()
            .map(Some)
            .collect()
    }

    fn add_combinations(&mut self, mut shelves: Shelves, combinations: &[Vec<usize>]) {
        let mut pools = Pools::new();
        for (&(side, class), stems) in &shelves {
            let count = self
                .counts(&shelves, &[class])
                .into_iter()
                .find(|&(own, _)| own == side)
                .map_or(0, |(_, count)| count);
            pools.insert((side, class), self.pool(stems, count));
        }
        if self.settings.split_by == SplitBy::Excerpt {
            pools = self.share_out(pools);
            let stems = |takes: &Vec<Take>| takes.iter().map(|take| take.stem).collect();
            shelves = pools
                .iter()
                .map(|(&key, takes)| (key, stems(takes)))
                .collect();
        }
        let pool_of: BTreeMap<_, _> = pools.keys().copied().zip(self.plan.pools.len()..).collect();
        self.plan.pools.extend(pools.into_values());
        for combination in combinations {
            for (side, count) in self.counts(&shelves, combination) {
                let pools = combination
                    .iter()
                    .map(|&class| pool_of[&(side, class)])
                    .collect();
                let stems: Vec<_> = combination
                    .iter()
                    .map(|&class| &shelves[&(side, class)])
                    .collect();
                self.add_group(
                    Group {
                        pools,
                        songs: self.songs_with_all(&stems),
                    },
                    side,
                    count,
                );
            }
        }
    }

    /// Gives a side to each take that has none.
    fn share_out(&mut self, pools: Pools) -> Pools {
        let mut shared = Pools::new();
        for ((side, class), takes) in pools {
            for (split, take) in self.splits(side, takes.len()).into_iter().zip(takes) {
                shared.entry((Some(split), class)).or_default().push(take);
            }
        }
        shared
    }

    /// `side` for `count` things, or else sides in their shares and in random order.
    fn splits(&mut self, side: Option<Split>, count: usize) -> Vec<Split> {
        if let Some(split) = side {
            return vec![split; count];
        }
        let counts = apportion(
            count,
            &Split::ALL.map(|split| self.settings.shares.of(split)),
        );
        let sides = Split::ALL.into_iter().zip(counts);
        let mut splits: Vec<_> = sides
            .flat_map(|(split, count)| vec![split; count])
            .collect();
        splits.shuffle(&mut self.random);
        splits
    }

    /// The number of clips of `combination` on each side that has all its classes.
    fn counts(&self, shelves: &Shelves, combination: &[usize]) -> Vec<(Option<Split>, usize)> {
        let sides = Split::ALL.map(Some).into_iter().chain([None]);
        let sides: Vec<_> = sides
            .filter(|&side| {
                combination
                    .iter()
                    .all(|&class| shelves.contains_key(&(side, class)))
            })
            .collect();
        let counts = match self.settings.per_class {
            Some(total) => {
                // A side that the corpus fixes may have no share, but still gets a clip.
                let weight = |side: &Option<Split>| {
                    side.map_or(1.0, |split| self.settings.shares.of(split).max(1e-3))
                };
                apportion(total, &sides.iter().map(weight).collect::<Vec<_>>())
            }
            None => {
                let every_recording =
                    self.settings.balancing == Balancing::None && combination.len() == 1;
                let largest = |&side: &Option<Split>| {
                    let rivals = shelves.iter().filter(|(key, _)| {
                        key.0 == side && (!every_recording || key.1 == combination[0])
                    });
                    rivals.map(|(_, stems)| stems.len()).max().unwrap_or(0)
                };
                sides.iter().map(largest).collect()
            }
        };
        sides.into_iter().zip(counts).collect()
    }

    /// Enough takes of `stems` for `count` clips.
    fn pool(&mut self, stems: &[usize], count: usize) -> Vec<Take> {
        if self.settings.balancing != Balancing::Copies {
            let mut stems = stems.to_vec();
            stems.shuffle(&mut self.random);
            return (0..count.max(stems.len()))
                .map(|number| Take::plain(stems[number % stems.len()], number / stems.len()))
                .collect();
        }
        let halves = stems
            .iter()
            .flat_map(|&stem| [Take::plain(stem, 0), Take::plain(stem, 1)]);
        let clean: Vec<_> = halves
            .flat_map(|take| {
                [
                    take,
                    Take {
                        max_norm: true,
                        ..take
                    },
                ]
            })
            .collect();
        let mut takes = clean.clone();
        let with_noise = self.settings.split_by != SplitBy::Excerpt;
        while with_noise && takes.len() < count.max(2 * clean.len()) {
            takes.extend(clean.iter().map(|&take| Take {
                noisy_copy: Some(self.random.random::<u32>().into()),
                ..take
            }));
        }
        takes.shuffle(&mut self.random);
        takes.truncate(count.max(1));
        takes
    }

    fn songs_with_all(&self, stems_by_class: &[&Vec<usize>]) -> Vec<Vec<Vec<usize>>> {
        if stems_by_class.len() < 2 || self.settings.aligned_share == 0.0 {
            return Vec::new();
        }
        let mut songs: BTreeMap<&str, Vec<Vec<usize>>> = BTreeMap::new();
        for (class, stems) in stems_by_class.iter().enumerate() {
            for &stem in *stems {
                songs
                    .entry(&self.corpus.stems()[stem].song)
                    .or_insert_with(|| vec![Vec::new(); stems_by_class.len()])[class]
                    .push(stem);
            }
        }
        songs
            .into_values()
            .filter(|song| song.iter().all(|stems| !stems.is_empty()))
            .collect()
    }

    fn add_group(&mut self, group: Group, side: Option<Split>, count: usize) {
        let splits = self.splits(side, count);
        let index = self.plan.groups.len();
        self.plan
            .slots
            .extend(splits.into_iter().enumerate().map(|(number, split)| Slot {
                split,
                group: index,
                number,
            }));
        self.plan.groups.push(group);
    }
}
