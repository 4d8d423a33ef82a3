//! Splits a corpus and mixes its stems into clips: lazily with [`Dataset`], or on disk with [`write()`].
//!
//! Both read every stem once, to find where it sounds, and then follow one plan. The
//! [crate's example](crate) shows both.

mod cut;
mod excerpt_cache;
mod manifest;
mod output;
mod plan;
mod score;
mod settings;
mod shard;
mod stem_reader;
mod survey;
mod workers;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ndarray::Array2;
use rand::seq::SliceRandom;

use self::plan::Plan;
use self::score::{Part, Score};
pub use self::settings::{Balancing, Excerpt, Mixing, Settings, SplitBy};
pub use self::shard::{Shard, join};
use self::survey::Survey;
pub use self::write::{Written, write, write_shard};
use crate::{Corpus, Error, Split, random};

/// How far the work has come. It may be reported from any thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// What is about to be written. It comes once, before anything large is.
    Estimate {
        /// The number of clips.
        clips: usize,
        /// Their size.
        bytes: u64,
        /// What is needed beside them until the end.
        scratch_bytes: u64,
    },
    /// Stems are being read.
    Reading {
        /// How many have been.
        done: usize,
        /// Of how many.
        total: usize,
    },
    /// Clips are being written.
    Writing {
        /// How many have been.
        done: usize,
        /// Of how many.
        total: usize,
    },
}

/// A clip, what plays in it, and where it came from.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Example {
    /// Of shape (channels, samples), at [`Settings::rate_hz`].
    pub samples: Array2<f32>,
    /// Whether each of [`Dataset::classes`] plays.
    pub labels: Vec<bool>,
    /// Whether each label is known.
    #[doc(alias = "mask")]
    pub known: Vec<bool>,
    /// Its side.
    pub split: Split,
    /// What was summed.
    pub sources: Vec<Source>,
}

/// One stem's part in a clip.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// An index of [`Corpus::stems`].
    pub stem: usize,
    /// The time in the stem's file at which the clip starts.
    pub offset_seconds: f64,
    /// Whether it runs on from there with its silence, in step with the clip's other sources.
    pub aligned: bool,
    /// The factor on its samples.
    pub gain: f32,
    /// The signal-to-noise ratio of the noise that it was given.
    pub snr_db: Option<f32>,
    /// Whether it is one of the thesis's copies whose CQT and CENS are to use the max norm.
    pub max_norm: bool,
}

/// A data set whose clips are mixed when they are asked for. It holds no audio.
#[derive(Debug, Clone)]
pub struct Dataset {
    corpus: Corpus,
    settings: Settings,
    /// The corpus's classes that are in use, and their names.
    used_classes: Vec<usize>,
    classes: Vec<String>,
    has_mixtures: bool,
    /// By stem. None for those that are not used.
    surveys: Vec<Option<Survey>>,
    plan: Plan,
}

/// A stem's survey, unless it is unusable, and what was wrong.
type Finding = (Option<Survey>, Vec<Error>);

impl Dataset {
    /// Reads every stem once, on rayon's threads, and plans the clips. Nothing is written. Corrupt
    /// and silent stems are left out, and returned as warnings.
    pub fn open(
        corpus: &Corpus,
        settings: &Settings,
        progress: impl Fn(Progress) + Sync,
    ) -> Result<(Self, Vec<Error>), Error> {
        Self::plan(corpus, settings, Shard::WHOLE, 0, &progress, &|stem| {
            let mut warnings = Vec::new();
            let survey = Survey::of(&corpus.stems()[stem], settings, &mut |_| {}, &mut warnings);
            Ok((survey.map_err(|error| warnings.push(error)).ok(), warnings))
        })
    }

    /// Plans the clips once `survey`, which holds up to `job_bytes`, has seen every stem.
    fn plan(
        corpus: &Corpus,
        settings: &Settings,
        shard: Shard,
        job_bytes: usize,
        progress: &(dyn Fn(Progress) + Sync),
        survey: &(dyn Fn(usize) -> Result<Finding, Error> + Sync),
    ) -> Result<(Self, Vec<Error>), Error> {
        let combinations = settings.check(corpus)?;
        let mut stems = plan::wanted_stems(corpus, &combinations);
        let total = stems.len();
        // Shards use each other's findings, so each reads in an order of its own.
        let mut order = stems.clone();
        if shard != Shard::WHOLE {
            order.shuffle(&mut random::stream(
                shard.index as u64,
                random::READING_ORDER,
            ));
        }
        let findings = workers::map(
            total,
            job_bytes,
            &|done| progress(Progress::Reading { done, total }),
            &|job| survey(order[job]),
        )?;
        let (mut surveys, mut warnings) = (vec![None; corpus.stems().len()], Vec::new());
        for (&stem, (survey, problems)) in BTreeMap::from_iter(order.iter().zip(findings)) {
            surveys[stem] = survey;
            warnings.extend(problems);
        }
        // The tracks of a broken stem file all fail alike.
        let mut said = HashSet::new();
        warnings.retain(|warning| said.insert(warning.to_string()));
        let first_problem = warnings.first().map(Error::to_string);

        stems.retain(|&stem| surveys[stem].is_some());
        let plan = Plan::new(corpus, settings, &combinations, &stems, &mut warnings);
        if plan.len() == 0 {
            let cause = first_problem.unwrap_or_else(|| {
                "there is no audio for the classes of any combination".to_owned()
            });
            return Err(Error::Incomplete(format!("no clip can be made: {cause}")));
        }
        let used_classes: Vec<usize> = combinations
            .iter()
            .flatten()
            .copied()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let dataset = Self {
            classes: used_classes
                .iter()
                .map(|&class| corpus.classes()[class].clone())
                .collect(),
            used_classes,
            has_mixtures: combinations.iter().any(|combination| combination.len() > 1),
            corpus: corpus.clone(),
            settings: settings.clone(),
            surveys,
            plan,
        };
        Ok((dataset, warnings))
    }

    /// The classes of its combinations, in the corpus's order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The number of clips.
    #[allow(clippy::len_without_is_empty, reason = "a data set is never empty")]
    pub fn len(&self) -> usize {
        self.plan.len()
    }

    /// The indices of one side's clips.
    pub fn indices(&self, split: Split) -> std::ops::Range<usize> {
        self.plan.indices(split)
    }

    /// Clip `index` under `seed`, decoded from its stems.
    ///
    /// [`Settings::seed`] gives the clips that [`write()`] writes. Any other draws fresh excerpts,
    /// partners, gains and noise from the same side, so each epoch can have its own.
    pub fn example(&self, seed: u64, index: usize) -> Result<Example, Error> {
        Error::require(
            index < self.len(),
            "index",
            index,
            &format!("below {}", self.len()),
        )?;
        let score = Score::draw(self, seed, index);
        let (samples, gains) = score.mix(self, &|part| self.decode(part))?;
        let (labels, known) = self.labels(&score);
        Ok(Example {
            samples,
            labels,
            known,
            split: self.plan.split(index),
            sources: self.sources(&score, &gains),
        })
    }

    fn survey(&self, stem: usize) -> &Survey {
        self.surveys[stem]
            .as_ref()
            .expect("the plan holds surveyed stems only")
    }

    fn decode(&self, part: &Part) -> Result<Array2<f32>, Error> {
        let (stem, survey) = (
            &self.corpus.stems()[part.take.stem],
            self.survey(part.take.stem),
        );
        part.cut.render(survey, &self.settings, &mut |output| {
            stem_reader::read_pieces(stem, survey.rate_hz, &part.cut.pieces, output)
        })
    }

    /// The labels, and whether each is known.
    fn labels(&self, score: &Score) -> (Vec<bool>, Vec<bool>) {
        let stems = score
            .parts
            .iter()
            .map(|part| &self.corpus.stems()[part.take.stem]);
        let label = |class| {
            let present = stems.clone().any(|stem| stem.labels.contains(class));
            (
                present,
                present || !stems.clone().any(|stem| stem.unknown.contains(class)),
            )
        };
        self.used_classes.iter().map(label).unzip()
    }

    fn sources(&self, score: &Score, gains: &[f32]) -> Vec<Source> {
        let source = |(part, &gain): (&Part, _)| Source {
            stem: part.take.stem,
            offset_seconds: part.cut.pieces[0].start as f64
                / f64::from(self.survey(part.take.stem).rate_hz),
            aligned: !part.is_excerpt,
            gain,
            snr_db: part.noise.as_ref().map(|(snr_db, _)| *snr_db),
            max_norm: part.take.max_norm,
        };
        score.parts.iter().zip(gains).map(source).collect()
    }
}
