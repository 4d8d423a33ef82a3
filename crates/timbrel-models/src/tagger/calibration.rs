//! Making scores mean what they say, on examples that training left out.

use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::error::require;
use crate::{Error, Head, Model};

/// The thresholds above 0.95 that are tried. The last is for a class that no threshold makes right.
const HIGH_THRESHOLDS: [f32; 3] = [0.98, 0.99, 0.995];
/// A class with fewer examples than this, present or absent, has no say in any threshold.
const FEWEST_EXAMPLES: usize = 20;
/// Mean F1s this close are equal, as far as a few thousand examples can tell.
const F1_TOLERANCE: f64 = 0.005;
/// The pull of the fitted line towards leaving the scores alone, in examples.
const PRIOR: f64 = 10.0;

impl Model {
    /// Calibrates a sigmoid head from its `scores` on held-out examples, as (example, class).
    ///
    /// One slope and offset for all logits are fitted to the labels and folded into the output
    /// layer, and one threshold from 0.3 up is chosen: of those within 0.005 of the best mean F1,
    /// the nearest to a half. A line or a threshold for each class would learn the few performers
    /// that were held out. A class's threshold then rises, to 0.995 at most, until the share of its
    /// reports that `precisions` gives is right, or it finds half of its examples, and at least
    /// 20, without a false one: 0.5 silences a class at chance, and 0 leaves a class alone. A class
    /// that needs at most 0.5, and has no false report, keeps the shared threshold. One with under
    /// 20 examples, present or absent, cannot show more than 0.5. A softmax head is left as it is.
    ///
    /// # Errors
    /// [`Error::Input`] if the shapes differ or a score is not from 0 to 1, and [`Error::Setting`]
    /// unless there is a precision from 0 to 1 for each class.
    pub fn calibrated(
        self,
        scores: ArrayView2<f32>,
        truth: ArrayView2<Option<bool>>,
        precisions: &[f64],
    ) -> Result<Self, Error> {
        let classes = self.classes().len();
        let are_shares = precisions.iter().all(|share| (0.0..=1.0).contains(share));
        require(
            are_shares && precisions.len() == classes,
            "precisions",
            precisions,
            format!("{classes} numbers from 0 to 1"),
        )?;
        if scores.dim() != truth.dim()
            || scores.ncols() != classes
            || !scores.iter().all(|score| (0.0..=1.0).contains(score))
        {
            let (scores, truth) = (scores.dim(), truth.dim());
            let problem = format!(
                "the scores are {scores:?} and the labels {truth:?}; both must be (examples, {classes}), with scores from 0 to 1"
            );
            return Err(Error::Input { problem });
        }
        if self.network().architecture().head != Head::Sigmoid {
            return Ok(self);
        }
        let logits = scores.mapv(|score| {
            (f64::from(score) / (1.0 - f64::from(score)))
                .ln()
                .clamp(-16.0, 16.0)
        });
        let (slope, offset) = fit_line(&logits, truth);
        let scores = logits.mapv(|logit| sigmoid(slope * logit + offset));
        let thresholds = thresholds(&scores, truth, precisions);
        let network = self
            .network()
            .with_logits_mapped(slope as f32, offset as f32)?;
        self.with_network(network).with_thresholds(thresholds)
    }
}

fn sigmoid(logit: f64) -> f64 {
    (1.0 + (-logit).exp()).recip()
}

/// Logistic regression by Newton's method, in short steps because it can overshoot.
fn fit_line(logits: &Array2<f64>, truth: ArrayView2<Option<bool>>) -> (f64, f64) {
    let (mut slope, mut offset) = (1.0, 0.0);
    for _ in 0..50 {
        let mut gradient = [PRIOR * (slope - 1.0), PRIOR * offset];
        let [mut of_slope, mut mixed, mut of_offset] = [PRIOR, 0.0, PRIOR];
        for (&logit, label) in logits.iter().zip(truth) {
            let Some(label) = *label else { continue };
            let score = sigmoid(slope * logit + offset);
            let (error, spread) = (score - f64::from(label), score * (1.0 - score));
            gradient = [gradient[0] + error * logit, gradient[1] + error];
            of_slope += spread * logit * logit;
            mixed += spread * logit;
            of_offset += spread;
        }
        let determinant = of_slope * of_offset - mixed * mixed;
        let step = [
            of_offset * gradient[0] - mixed * gradient[1],
            of_slope * gradient[1] - mixed * gradient[0],
        ];
        let scale = determinant
            .max(5.0 * step[0].abs())
            .max(2.0 * step[1].abs());
        // A slope of zero or less would undo the ranking.
        (slope, offset) = (
            f64::max(slope - step[0] / scale, 0.1),
            offset - step[1] / scale,
        );
    }
    (slope, offset)
}

/// One class's scores where it is present, and where it is absent.
struct Outcomes([Vec<f64>; 2]);

impl Outcomes {
    /// None if there are too few of either.
    fn new(scores: ArrayView1<f64>, truth: ArrayView1<Option<bool>>) -> Option<Self> {
        let sides = [true, false].map(|label| {
            let own = scores
                .iter()
                .zip(truth)
                .filter(|pair| *pair.1 == Some(label));
            own.map(|pair| *pair.0).collect::<Vec<_>>()
        });
        sides
            .iter()
            .all(|side| side.len() >= FEWEST_EXAMPLES)
            .then_some(Self(sides))
    }

    fn hits_and_alarms(&self, threshold: f32) -> [f64; 2] {
        let count = |side: &Vec<f64>| {
            side.iter()
                .filter(|&&score| score >= threshold.into())
                .count()
        };
        self.0.each_ref().map(|side| count(side) as f64)
    }

    fn f1(&self, threshold: f32) -> f64 {
        let [hits, alarms] = self.hits_and_alarms(threshold);
        2.0 * hits / (hits + alarms + self.0[0].len() as f64)
    }

    /// One more alarm is assumed, so that a few lucky reports prove nothing. Finding most examples
    /// without an alarm passes, since a small validation could otherwise never show a high precision.
    fn shows(&self, precision: f64, threshold: f32) -> bool {
        let [hits, alarms] = self.hits_and_alarms(threshold);
        let most = FEWEST_EXAMPLES.max(self.0[0].len().div_ceil(2)) as f64;
        hits / (hits + alarms + 1.0) >= precision || alarms == 0.0 && hits >= most
    }
}

fn usual_thresholds() -> impl Iterator<Item = f32> {
    (6..=19).map(|step| step as f32 / 20.0)
}

fn shared_threshold(classes: &[&Outcomes]) -> f32 {
    let mean_f1 = |threshold: f32| {
        let sum: f64 = classes.iter().map(|class| class.f1(threshold)).sum();
        sum / classes.len().max(1) as f64
    };
    let best = usual_thresholds().map(mean_f1).fold(0.0, f64::max);
    usual_thresholds()
        .filter(|&threshold| mean_f1(threshold) >= best - F1_TOLERANCE)
        .min_by(|left, right| (left - 0.5).abs().total_cmp(&(right - 0.5).abs()))
        .unwrap_or(0.5)
}

fn thresholds(
    scores: &Array2<f64>,
    truth: ArrayView2<Option<bool>>,
    precisions: &[f64],
) -> Vec<f32> {
    let columns = scores.columns().into_iter().zip(truth.columns());
    let classes: Vec<_> = columns
        .map(|(scores, truth)| Outcomes::new(scores, truth))
        .collect();
    let shared = shared_threshold(&classes.iter().flatten().collect::<Vec<_>>());
    let raised = |(class, &precision): (&Option<Outcomes>, &f64)| {
        let Some(class) = class else {
            return if precision > 0.5 {
                HIGH_THRESHOLDS[2]
            } else {
                shared
            };
        };
        // Few reports that are all right are no sign of chance.
        if precision <= 0.5 && class.hits_and_alarms(shared)[1] == 0.0 {
            return shared;
        }
        let mut candidates = usual_thresholds().chain(HIGH_THRESHOLDS);
        let found = candidates.find(|&own| own >= shared && class.shows(precision, own));
        found.unwrap_or(HIGH_THRESHOLDS[2])
    };
    classes.iter().zip(precisions).map(raised).collect()
}
