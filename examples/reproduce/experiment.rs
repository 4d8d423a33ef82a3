//! The terms in which an experiment is declared.

use anyhow::{Result, ensure};
use common::pipeline::Select;
use timbrel_classify::Metric;
use timbrel_features::Summary;
use timbrel_models::Head;

/// One table of results.
#[derive(Debug)]
pub struct Experiment {
    pub name: &'static str,
    pub title: &'static str,
    pub cells: Vec<Cell>,
    /// Pairs of cells whose difference answers a question. Only a study of our own has them.
    pub comparisons: Vec<(&'static str, &'static str)>,
}

impl Experiment {
    /// A study varies single steps of the procedure, and needs more data than a quick look does.
    pub fn is_study(&self) -> bool {
        !self.comparisons.is_empty()
    }

    /// With the cells of these names alone, and the comparisons among them. No names keep all.
    pub fn with_only(mut self, names: &[String]) -> Result<Self> {
        let known = Vec::from_iter(self.cells.iter().map(|cell| &cell.name));
        for name in names {
            ensure!(
                known.contains(&name),
                "{} has no cell {name:?}: choose among {known:?}",
                self.name
            );
        }
        let is_kept = |name: &str| names.is_empty() || names.iter().any(|kept| kept == name);
        self.cells.retain(|cell| is_kept(&cell.name));
        self.comparisons
            .retain(|(cell, against)| is_kept(cell) && is_kept(against));
        Ok(self)
    }

    /// Each data set, with the cells that use it.
    pub fn cells_by_data(&self) -> Vec<(Data, Vec<&Cell>)> {
        let mut groups: Vec<(Data, Vec<&Cell>)> = Vec::new();
        for cell in &self.cells {
            match groups.iter_mut().find(|(data, _)| *data == cell.data) {
                Some((_, cells)) => cells.push(cell),
                None => groups.push((cell.data, vec![cell])),
            }
        }
        groups
    }
}

/// One model, trained and tested once for each seed.
#[derive(Debug)]
pub struct Cell {
    pub name: String,
    pub data: Data,
    /// How many of the data set's classes it uses, from the first on.
    pub classes: usize,
    pub method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Data {
    pub source: Source,
    pub classes: Classes,
    pub variation: Variation,
    pub test_level: TestLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Musdb18,
    MedleyDb,
    /// With the synths, brass and keyboards of the thesis's first trial.
    MedleyDbTen,
    Irmas,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Musdb18 => "MUSDB18",
            Self::MedleyDb | Self::MedleyDbTen => "MedleyDB",
            Self::Irmas => "IRMAS",
        }
    }
}

/// The sets of instruments that count as classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Classes {
    /// Each instrument alone. The whole corpus has this many.
    Alone(usize),
    /// Every set of these, the smaller first, as in Tables 4.3 and 4.4.
    Subsets(&'static [&'static str]),
    /// The 18 of Table 4.10.
    MedleyDb,
}

impl Classes {
    pub fn count(self) -> usize {
        match self {
            Self::Alone(count) => count,
            Self::Subsets(instruments) => (1 << instruments.len()) - 1,
            Self::MedleyDb => 18,
        }
    }
}

/// One departure from the procedure's usual data set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variation {
    None,
    /// The smaller set of Table 5.9, with noise on both sides or on neither.
    Noise(bool),
    SplitByClip,
    /// The thesis's halves, max-norm copies and noisy copies, which are then split by clip.
    CopiesSplitByClip,
    PlainMeans,
}

/// What is done to the level of the test clips alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestLevel {
    AsMixed,
    /// 12 dB down.
    Quieter,
    /// A mean of sources becomes their sum.
    Summed,
}

/// Features, reduction and model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The thesis's vector and the corpus's dense net.
    Dense(Reduction, Task),
    /// The thesis's CNN on one picture at its own height.
    Cnn(Picture, Head),
    /// The same on pictures of 80 rows each.
    Fused(&'static [Picture], Head),
    /// LeNet on a spectrogram of this many windows.
    LeNet(usize),
    /// The IRMAS paper's summaries of a clip, of which some may be selected.
    Summaries(&'static [Summary], Option<(Select, usize)>, Learner),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    /// No PCA, on the first 1400 frames: all that the thesis could hold.
    None,
    AllComponents,
    Variance(f64),
    /// Of unscaled columns, and by incremental PCA under the published procedure.
    Components(usize),
    /// After standardising the columns, which scores a little lower than leaving them.
    StandardisedComponents(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Flat(Head),
    /// A sigmoid head that is also judged by TensorFlow's "accuracy" for several outputs: whether
    /// the highest is the first instrument that plays.
    FirstInstrument,
    /// One of the thesis's trees, with the head of its root and of its other nodes.
    Hierarchy(&'static str, Head, Head),
    /// Only the root of such a tree, and the names of its branches.
    Root(&'static str, &'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Picture {
    Mel,
    Mfcc,
    DbMfcc,
    SignedDbMfcc,
    /// The magnitude, or under the published procedure the real part.
    Cqt,
    /// The magnitude in decibels, which does best, or under the published procedure the real part.
    UsualCqt,
    RealCqt,
    DbCqt,
    Cens,
    DbCens,
    StereoPosition,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Learner {
    /// C and gamma are found by cross-validation on the training clips.
    SearchedSvm,
    /// C 5 and gamma 0.1.
    PublishedSvm {
        one_versus_rest: bool,
    },
    /// C 5. Gamma is 0.1 under the published procedure, and otherwise suits the columns.
    Svm,
    Neighbours(usize, Metric),
    Shallow {
        hidden: usize,
        learning_rate: f32,
    },
}
