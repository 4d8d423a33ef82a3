//! Decides each clip's side and classes, and the stems that it may be made of.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Balancing, Settings, SplitBy};
use crate::corpus::{Kind, shared_artists};
use crate::random::{self, Random};
use crate::split::{self, Item, apportion};
use crate::{Corpus, Error, Split, names};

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

/// Stems by side and class. Those with no side yet make clips that are split afterwards.
type Shelves = BTreeMap<(Option<Split>, usize), Vec<usize>>;
type Pools = BTreeMap<(Option<Split>, usize), Vec<Take>>;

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
        let mut planner = Planner {
            corpus,
            settings,
            random: random::stream(settings.seed, random::PLAN),
            plan: Self::default(),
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
                    .find_map(|name| usual_sides.get(&names::key(name)).copied()),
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
