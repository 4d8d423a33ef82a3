//! What a model said of each clip, beside what the table says.

use ndarray::{Array2, Axis};

/// The classes of the thesis, whose accuracy is the exact match of these seven.
const THESIS_CLASSES: [&str; 7] = [
    "vocals",
    "drums",
    "bass",
    "guitars",
    "piano",
    "strings",
    "woodwinds",
];

/// The arrays are (clip, class), over the classes that the model and the table share.
#[derive(Debug)]
pub struct Outcomes {
    pub classes: Vec<String>,
    /// `None` is an unknown label.
    pub truth: Array2<Option<bool>>,
    pub scores: Array2<f32>,
    pub found: Array2<bool>,
}

impl Outcomes {
    /// The same for some clips, which may repeat.
    pub fn of_clips(&self, clips: &[usize]) -> Self {
        self.select(Axis(0), clips)
    }

    /// The classes that must all be right for an exact match: the thesis's seven if they are here.
    pub fn of_matched_classes(&self) -> Self {
        let position = |name: &&str| self.classes.iter().position(|class| class == name);
        let thesis: Option<Vec<usize>> = THESIS_CLASSES.iter().map(position).collect();
        let chosen = thesis.unwrap_or_else(|| (0..self.classes.len()).collect());
        Self {
            classes: chosen
                .iter()
                .map(|&class| self.classes[class].clone())
                .collect(),
            ..self.select(Axis(1), &chosen)
        }
    }

    /// The clips that have no unknown label, and a number of classes that `keep` accepts.
    pub fn of_known_clips(&self, keep: impl Fn(usize) -> bool) -> Self {
        let count = |clip: usize| {
            self.truth
                .row(clip)
                .iter()
                .map(|label| label.map(usize::from))
                .sum::<Option<usize>>()
        };
        self.of_clips(&Vec::from_iter(
            (0..self.truth.nrows()).filter(|&clip| count(clip).is_some_and(&keep)),
        ))
    }

    fn select(&self, axis: Axis, indices: &[usize]) -> Self {
        Self {
            classes: self.classes.clone(),
            truth: self.truth.select(axis, indices),
            scores: self.scores.select(axis, indices),
            found: self.found.select(axis, indices),
        }
    }
}
