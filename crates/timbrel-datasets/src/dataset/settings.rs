//! How a corpus becomes clips.

use std::ops::RangeInclusive;

use serde::Serialize;
use timbrel_audio::Silence;

use crate::corpus::Kind;
use crate::{Corpus, Error, Shares, Split, names};

/// The longest clip: 380 s at 44.1 kHz. Mixing one takes a few times its 128 MiB.
pub(super) const MAX_CLIP_SAMPLES: usize = 1 << 24;
const MAX_PER_CLASS: usize = 100_000;

const MUSDB18_COMBINATIONS: [&str; 15] = [
    "vocals",
    "drums",
    "bass",
    "vocals+drums",
    "vocals+bass",
    "drums+bass",
    "vocals+drums+bass",
    "other",
    "vocals+other",
    "drums+other",
    "bass+other",
    "vocals+drums+other",
    "vocals+bass+other",
    "drums+bass+other",
    "vocals+drums+bass+other",
];
/// The mixtures of the thesis's Table 4.10, which follow its seven classes alone.
const MEDLEYDB_MIXTURES: [&str; 11] = [
    "bass+drums",
    "bass+drums+guitars",
    "bass+drums+piano",
    "bass+drums+strings",
    "bass+drums+vocals",
    "bass+drums+woodwinds",
    "bass+drums+guitars+piano",
    "bass+drums+guitars+vocals",
    "bass+drums+piano+strings",
    "bass+drums+piano+vocals",
    "bass+drums+strings+vocals",
];

/// Where a clip lies in its stem, once the silence is removed and the rest is looped.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Excerpt {
    /// Anywhere, by the seed. Several excerpts of one stem are spread over it.
    Random,
    /// It starts this many seconds in. Further excerpts follow it.
    FromStart(f64),
    /// It ends this many seconds before the end, of two minutes if the stem is shorter. Further
    /// excerpts precede it.
    BeforeEnd(f64),
}

/// How sources are summed. A data set without mixtures keeps its recordings' levels.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mixing {
    /// At equal loudness and then a random gain each, with the sum at a random level. So no source
    /// is masked, and the level does not tell how many there are.
    Balanced {
        /// Each source's gain.
        gain_db: RangeInclusive<f32>,
        /// The sum's root mean square, lowered where its peak would pass full scale.
        level_db: RangeInclusive<f32>,
    },
    /// The mean of the sources, as in the thesis.
    Mean,
}

/// What is kept on one side of the split.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SplitBy {
    /// Artists are split first, and clips are made inside each side.
    Artist,
    /// Excerpts of single stems are split, and mixed inside each side, as in the thesis's noise
    /// experiment. [`Balancing::Copies`] then makes no noisy copies. This leaks.
    Excerpt,
    /// Finished clips are split, as in the thesis. This leaks.
    Clip,
}

/// How a class is brought to its number of clips.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Balancing {
    /// It is not, unless [`Settings::per_class`] is set: each recording gives one clip.
    None,
    /// With further excerpts of its stems.
    Excerpts,
    /// As the thesis does on MedleyDB: two excerpts of each stem, a copy of each that is marked for
    /// [max-norm features](super::Source::max_norm), and noisy copies of all those.
    Copies,
}

/// How a corpus becomes clips. Start from [`Settings::new`] or [`Settings::paper`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// Decides the split, and the clips that are written.
    pub seed: u64,
    /// The clips' length. With none, recordings are taken whole, silence included.
    pub seconds: Option<f64>,
    /// The clips' sample rate.
    pub rate_hz: u32,
    /// One channel rather than two.
    pub mono: bool,
    /// The sets of classes to make clips of, one stem for each class in a set.
    pub combinations: Vec<Vec<String>>,
    /// Clips of each combination, over all sides. With none, as many as the largest class has stems.
    pub per_class: Option<usize>,
    /// How a class with few stems gets that many.
    pub balancing: Balancing,
    /// The sizes of the sides.
    pub shares: Shares,
    /// What they keep apart.
    pub split_by: SplitBy,
    /// What is this far below a stem's loudest frame is removed.
    pub silence_db: f32,
    /// Where a clip lies in what is left.
    pub excerpt: Excerpt,
    /// How sources are summed.
    pub mixing: Mixing,
    /// The share of mixtures that take all their stems from one time in one song, where a song has them.
    pub aligned_share: f32,
    /// Whether every source gets Gaussian noise.
    pub noise: bool,
    /// The range of a noisy source's signal-to-noise ratio.
    pub snr_db: RangeInclusive<f32>,
    /// Whether sources are rounded and clipped to 16 bits, as the thesis decodes MUSDB18.
    pub sixteen_bit: bool,
}

impl Settings {
    /// The defaults for `corpus`, which do not leak.
    pub fn new(corpus: &Corpus) -> Self {
        let has_stems = matches!(corpus.kind, Kind::Musdb18 | Kind::MedleyDb);
        let has_test_side = corpus
            .stems()
            .iter()
            .any(|stem| stem.split == Some(Split::Test));
        let mut combinations = thesis_combinations(corpus);
        if corpus.kind == Kind::Musdb18 {
            combinations.truncate(7);
        }
        Self {
            seed: 0,
            seconds: has_stems.then_some(60.0),
            rate_hz: 44_100,
            mono: false,
            combinations,
            per_class: None,
            balancing: if has_stems {
                Balancing::Excerpts
            } else {
                Balancing::None
            },
            shares: match corpus.kind {
                Kind::MedleyDb => Shares::TRAIN_AND_TEST,
                Kind::Irmas if has_test_side => Shares::TRAIN_AND_VALIDATION,
                _ => Shares::THREE_WAY,
            },
            split_by: SplitBy::Artist,
            silence_db: 30.0,
            excerpt: Excerpt::Random,
            mixing: Mixing::Balanced {
                gain_db: -6.0..=0.0,
                level_db: -32.0..=-20.0,
            },
            aligned_share: 0.0,
            noise: false,
            snr_db: 20.0..=35.0,
            sixteen_bit: false,
        }
    }

    /// The published procedure for `corpus`. It puts one recording on both sides of the split.
    pub fn paper(corpus: &Corpus) -> Self {
        let usual = Self {
            split_by: SplitBy::Clip,
            mixing: Mixing::Mean,
            excerpt: Excerpt::FromStart(0.0),
            ..Self::new(corpus)
        };
        match corpus.kind {
            Kind::Musdb18 => Self {
                excerpt: Excerpt::BeforeEnd(6.0),
                sixteen_bit: true,
                ..usual
            },
            Kind::MedleyDb => Self {
                per_class: Some(500),
                balancing: Balancing::Copies,
                ..usual
            },
            Kind::Irmas if usual.shares.of(Split::Test) == 0.0 => Self {
                shares: Shares::TRAIN_ONLY,
                ..usual
            },
            Kind::Irmas | Kind::Folders => usual,
        }
    }

    /// Sets the combinations to the thesis's first `count`: 7 or 15 for MUSDB18, and 7, 13 or 18 for
    /// MedleyDB.
    pub fn use_combinations(&mut self, corpus: &Corpus, count: usize) -> Result<(), Error> {
        let all = thesis_combinations(corpus);
        Error::require(
            (1..=all.len()).contains(&count),
            "the number of combinations",
            count,
            &format!("from 1 to {}", all.len()),
        )?;
        self.combinations = all[..count].to_vec();
        Ok(())
    }

    pub(super) fn channels(&self) -> usize {
        if self.mono { 1 } else { 2 }
    }

    pub(super) fn clip_samples(&self) -> Option<usize> {
        self.seconds
            .map(|seconds| (seconds * f64::from(self.rate_hz)).round() as usize)
    }

    /// The combinations as indices of the corpus's classes, if all settings are in range.
    pub(super) fn check(&self, corpus: &Corpus) -> Result<Vec<Vec<usize>>, Error> {
        Error::require(
            (8000..=192_000).contains(&self.rate_hz),
            "rate_hz",
            self.rate_hz,
            "from 8000 to 192000",
        )?;
        let longest = (MAX_CLIP_SAMPLES as f64 / f64::from(self.rate_hz)).floor();
        let seconds = self.seconds.unwrap_or(1.0);
        Error::require(
            (0.05..=longest).contains(&seconds),
            "seconds",
            seconds,
            &format!("from 0.05 to {longest}"),
        )?;
        let per_class = self.per_class.unwrap_or(1);
        Error::require(
            (1..=MAX_PER_CLASS).contains(&per_class),
            "per_class",
            per_class,
            &format!("from 1 to {MAX_PER_CLASS}"),
        )?;
        Error::require(
            (0.0..=1.0).contains(&self.aligned_share),
            "aligned_share",
            self.aligned_share,
            "from 0 to 1",
        )?;
        Silence::new(self.silence_db)?;
        if let Excerpt::FromStart(seconds) | Excerpt::BeforeEnd(seconds) = self.excerpt {
            Error::require(
                (0.0..=86_400.0).contains(&seconds),
                "the excerpt's offset",
                seconds,
                "from 0 to 86400 seconds",
            )?;
        }
        let mut ranges = vec![("snr_db", &self.snr_db)];
        if let Mixing::Balanced { gain_db, level_db } = &self.mixing {
            ranges.extend([("gain_db", gain_db), ("level_db", level_db)]);
        }
        for (name, range) in ranges {
            let valid =
                -120.0 <= *range.start() && range.start() <= range.end() && *range.end() <= 120.0;
            Error::require(valid, name, range, "a rising range between -120 and 120")?;
        }

        let mut combinations: Vec<Vec<usize>> = Vec::new();
        for combination in &self.combinations {
            let mut classes = combination
                .iter()
                .map(|name| class_index(corpus, name))
                .collect::<Result<Vec<_>, _>>()?;
            classes.sort_unstable();
            classes.dedup();
            let valid = !classes.is_empty()
                && classes.len() == combination.len()
                && !combinations.contains(&classes);
            Error::require(
                valid,
                "a combination",
                combination,
                "one or more different classes, and listed once",
            )?;
            combinations.push(classes);
        }
        Ok(combinations)
    }
}

fn class_index(corpus: &Corpus, name: &str) -> Result<usize, Error> {
    let classes = corpus.classes();
    let exact = classes.iter().position(|class| class == name);
    exact
        .or_else(|| {
            classes
                .iter()
                .position(|class| names::name_key(class) == names::name_key(name))
        })
        .ok_or_else(|| Error::Setting {
            name: "a class",
            value: format!("{name:?}"),
            expected: format!("one of {}", classes.join(", ")),
        })
}

/// Each class alone, then those of the thesis's mixtures whose classes the corpus has.
fn thesis_combinations(corpus: &Corpus) -> Vec<Vec<String>> {
    let parse = |text: &&str| text.split('+').map(String::from).collect::<Vec<_>>();
    let alone = corpus.classes().iter().map(|class| vec![class.clone()]);
    let mixtures = MEDLEYDB_MIXTURES
        .iter()
        .map(parse)
        .filter(|mixture| mixture.iter().all(|class| corpus.classes().contains(class)));
    match corpus.kind {
        Kind::Musdb18 => MUSDB18_COMBINATIONS.iter().map(parse).collect(),
        Kind::MedleyDb => alone.chain(mixtures).collect(),
        Kind::Irmas | Kind::Folders => alone.collect(),
    }
}
