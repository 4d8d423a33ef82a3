//! What a cell's model is asked to learn: its classes, and the clips and labels of each side.

use anyhow::{Context, Result, ensure};
use ndarray::Array2;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use timbrel_classify::Taxonomy;
use timbrel_datasets::Split;

use crate::clips::Clips;
use crate::experiment::{Cell, Method, Task};

#[derive(Debug, Default)]
pub struct Side {
    /// Indices of [`Clips::clips`].
    pub clips: Vec<usize>,
    /// The first class of each.
    pub labels: Vec<usize>,
}

#[derive(Debug)]
pub struct Problem<'a> {
    pub cell: &'a Cell,
    pub clips: &'a Clips,
    pub names: Vec<String>,
    /// Which instruments play in each class, as (class, instrument). A root's branches have none.
    pub codes: Option<Array2<bool>>,
    pub train: Side,
    pub validation: Side,
    pub test: Side,
    /// Every right answer for each test clip.
    pub truth: Vec<Vec<usize>>,
}

impl<'a> Problem<'a> {
    pub fn new(cell: &'a Cell, clips: &'a Clips) -> Result<Self> {
        let sets = clips.instruments(cell);
        let mut names = Vec::from_iter(sets.iter().map(|set| set.join("+")));
        let mut label_of = Vec::from_iter((0..sets.len()).map(Some));
        let mut codes = Some(codes(sets));
        if let Method::Dense(_, Task::Root(tree, branches)) = cell.method {
            label_of = taxonomy(tree)?.root_labels(&names);
            (names, codes) = (branches.iter().map(|&name| name.to_owned()).collect(), None);
        }
        let labels = |clip: usize| {
            Vec::from_iter(
                clips.clips[clip]
                    .classes
                    .iter()
                    .filter_map(|&class| label_of[class]),
            )
        };
        let [mut train, mut validation, test] = Split::ALL.map(|split| {
            let labelled = clips
                .side(cell, split)
                .into_iter()
                .filter_map(|clip| Some((clip, *labels(clip).first()?)));
            let (clips, labels) = labelled.unzip();
            Side { clips, labels }
        });
        ensure!(
            train.labels.iter().any(|&label| label != train.labels[0]) && !test.clips.is_empty(),
            "there are {} training and {} test clips, and two classes need both: add recordings by other artists",
            train.clips.len(),
            test.clips.len()
        );
        if clips.setup.shuffle_labels {
            let mut random = ChaCha8Rng::seed_from_u64(clips.settings.seed);
            train.labels.shuffle(&mut random);
            validation.labels.shuffle(&mut random);
        }
        let truth = test.clips.iter().map(|&clip| labels(clip)).collect();
        Ok(Self {
            cell,
            clips,
            names,
            codes,
            train,
            validation,
            test,
            truth,
        })
    }

    pub fn seed(&self) -> u64 {
        self.clips.settings.seed
    }
}

pub fn taxonomy(name: &str) -> Result<Taxonomy> {
    Taxonomy::thesis(name).with_context(|| format!("the thesis has no hierarchy {name}"))
}

/// The classes start with each instrument alone, which gives the order of the outputs.
fn codes(sets: &[Vec<String>]) -> Array2<bool> {
    let instruments = sets.iter().take_while(|set| set.len() == 1).count();
    Array2::from_shape_fn((sets.len(), instruments), |(class, alone)| {
        sets[class].contains(&sets[alone][0])
    })
}
