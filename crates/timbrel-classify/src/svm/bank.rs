//! Two-class machines that see the same columns, and so share their support vectors.

use ndarray::{Array2, ArrayView2, Axis};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::kernel::{KernelCache, Profile};
use super::machines::{Fit, Machines};
use super::probability::Sigmoid;
use super::settings::{ClassWeights, Kernel, SvmSettings};
use super::solver::{Solution, solve};
use crate::error::Result;

const CALIBRATION_FOLDS: usize = 5;

/// What a machine decides. A positive decision is for `class`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Contest {
    pub class: usize,
    /// `None` is all the other classes.
    pub rival: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bank {
    pub columns: Vec<usize>,
    pub contests: Vec<Contest>,
    pub sigmoids: Option<Vec<Sigmoid>>,
    pub machines: Machines,
}

impl Bank {
    /// `members` lists the rows of each class.
    pub fn fit(
        settings: &SvmSettings,
        rows: ArrayView2<f32>,
        members: &[Vec<usize>],
        columns: &[usize],
        contests: &[Contest],
    ) -> Result<Self> {
        let rows = choose_columns(rows, columns);
        let trainer = Trainer {
            settings,
            rows: rows.view(),
            profile: profile(settings.kernel, rows.view()),
            // A solver's smaller problems take up to as much again as its own cache.
            cache_bytes: settings.cache_bytes
                / 2
                / rayon::current_num_threads().min(contests.len()),
        };
        let fits = contests.par_iter().map(|&contest| {
            let examples = trainer.examples(contest, members);
            let sigmoid = settings
                .probabilities
                .then(|| trainer.calibrate(&examples))
                .transpose()?;
            Ok((trainer.fit(&examples)?, sigmoid))
        });
        let (fits, sigmoids): (Vec<_>, Vec<_>) = fits.collect::<Result<_>>()?;
        Ok(Self {
            columns: columns.to_vec(),
            contests: contests.to_vec(),
            sigmoids: sigmoids.into_iter().collect(),
            machines: Machines::new(trainer.profile, trainer.rows, &fits),
        })
    }

    /// The decisions, of shape (rows, contests), on rows with all of the model's columns.
    pub fn decide(&self, rows: ArrayView2<f32>) -> Array2<f64> {
        self.machines
            .decide(choose_columns(rows, &self.columns).view())
    }

    pub fn is_consistent(&self, columns: usize, classes: usize) -> bool {
        let count = self.contests.len();
        let is_known =
            |contest: &Contest| contest.class < classes && contest.rival.unwrap_or(0) < classes;
        self.columns
            .iter()
            .max()
            .is_some_and(|&last| last < columns)
            && self.contests.iter().all(is_known)
            && self
                .sigmoids
                .as_ref()
                .is_none_or(|sigmoids| sigmoids.len() == count)
            && self.machines.is_consistent(self.columns.len(), count)
    }
}

fn choose_columns(rows: ArrayView2<f32>, columns: &[usize]) -> Array2<f32> {
    Array2::from_shape_fn((rows.nrows(), columns.len()), |(row, column)| {
        rows[[row, columns[column]]]
    })
}

fn profile(kernel: Kernel, rows: ArrayView2<f32>) -> Profile {
    let Kernel::Rbf { gamma } = kernel else {
        return Profile::Linear;
    };
    let rows = rows.mapv(f64::from);
    let gamma = gamma.unwrap_or_else(|| match rows.var(0.0) {
        0.0 => 1.0,
        variance => (rows.ncols() as f64 * variance).recip().min(1e37),
    });
    let mean_squared_distance = 2.0 * rows.var_axis(Axis(0), 0.0).sum();
    Profile::Rbf {
        gamma: gamma as f32,
        offset: f32::from(gamma * mean_squared_distance < 1.0),
    }
}

/// A row, and its C, which is negated for the negative class.
type Example = (usize, f64);

struct Trainer<'a> {
    settings: &'a SvmSettings,
    rows: ArrayView2<'a, f32>,
    profile: Profile,
    cache_bytes: usize,
}

impl Trainer<'_> {
    fn examples(&self, Contest { class, rival }: Contest, members: &[Vec<usize>]) -> Vec<Example> {
        let total = self.rows.nrows() as f64;
        let present = members.iter().filter(|rows| !rows.is_empty()).count() as f64;
        let weight = |of: usize| match (&self.settings.class_weights, rival) {
            (ClassWeights::Equal, _) => 1.0,
            (ClassWeights::Given(weights), _) => weights[of],
            (ClassWeights::Balanced, Some(_)) => total / (present * members[of].len() as f64),
            (ClassWeights::Balanced, None) if of == class => {
                total / (2.0 * members[class].len() as f64)
            }
            (ClassWeights::Balanced, None) => total / (2.0 * (total - members[class].len() as f64)),
        };
        let rivals = (0..members.len())
            .filter(|&other| rival.map_or(other != class, |rival| other == rival));
        let sides = std::iter::once((class, 1.0)).chain(rivals.map(|rival| (rival, -1.0)));
        let examples = sides.flat_map(|(class, sign)| {
            let cost = sign * self.settings.c * weight(class);
            members[class].iter().map(move |&row| (row, cost))
        });
        examples.collect()
    }

    fn fit(&self, examples: &[Example]) -> Result<Fit> {
        let (rows, costs): (Vec<usize>, Vec<f64>) = examples.iter().copied().unzip();
        let cache = KernelCache::new(self.profile, self.rows, &rows, self.cache_bytes);
        let Solution { coefficients, bias } = solve(cache, &costs, self.settings.tolerance as f32)?;
        let terms = rows
            .into_iter()
            .zip(coefficients)
            .filter(|term| term.1 != 0.0)
            .collect();
        Ok(Fit { terms, bias })
    }

    /// Fits the sigmoid on held-out decisions, as those on training rows are too confident.
    fn calibrate(&self, examples: &[Example]) -> Result<Sigmoid> {
        let mut examples = examples.to_vec();
        examples.shuffle(&mut ChaCha8Rng::seed_from_u64(self.settings.seed));
        // Sorted by side, dealing the rows out gives every fold its share of both.
        examples.sort_by_key(|example| example.1 < 0.0);
        let mut samples = Vec::new();
        for fold in 0..CALIBRATION_FOLDS.min(examples.len()) {
            let part = |is_held_out: bool| -> Vec<Example> {
                let numbered = examples.iter().copied().enumerate();
                numbered
                    .filter(|(position, _)| (position % CALIBRATION_FOLDS == fold) == is_held_out)
                    .map(|(_, example)| example)
                    .collect()
            };
            let (training, (held_out, costs)): (_, (Vec<_>, Vec<_>)) =
                (part(false), part(true).into_iter().unzip());
            if !training.is_empty() {
                let machine = Machines::new(self.profile, self.rows, &[self.fit(&training)?]);
                let decisions = machine.decide(self.rows.select(Axis(0), &held_out).view());
                samples.extend(
                    decisions
                        .into_iter()
                        .zip(costs.iter().map(|&cost| cost > 0.0)),
                );
            }
        }
        Ok(Sigmoid::fit(&samples))
    }
}
