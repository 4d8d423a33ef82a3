//! Making scores mean what they say, on examples that training left out.

use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::error::require;
use crate::{Error, Head, Model};

/// A class's threshold must make at least this share of its reports right; or this, if it is strict.
const LEAST_PRECISION: f64 = 0.5;
const STRICT_PRECISION: f64 = 0.99;
/// The thresholds above 0.95 that are tried. The last is for a class that no threshold makes right.
const HIGH_THRESHOLDS: [f32; 3] = [0.98, 0.99, 0.995];
/// A class with fewer examples than this, present or absent, keeps a threshold of 0.5.
const FEWEST_EXAMPLES: usize = 20;
/// The pull of the fitted line towards leaving the scores alone, in examples.
const PRIOR: f64 = 10.0;

impl Model {
    /// Calibrates a sigmoid head from its `scores` on held-out examples, as (example, class).
    ///
    /// One slope and offset for all logits are fitted to the labels and folded into the output
    /// layer; a line for each class would learn the few performers that were held out. Each class
    /// then gets the threshold, from 0.3 to 0.995, with the best F1 among those at which most of its
    /// reports are right. The `strict` classes need 99% of them right: name those that do worse on
    /// real music than on such examples. A softmax head is left as it is.
    ///
    /// # Errors
    /// [`Error::Input`] if the shapes differ or a score is not from 0 to 1, and [`Error::Setting`]
    /// if a strict class is not one of the model's.
    pub fn calibrated(
        self,
        scores: ArrayView2<f32>,
        truth: ArrayView2<Option<bool>>,
        strict: &[String],
    ) -> Result<Self, Error> {
        let are_known = strict.iter().all(|class| self.classes().contains(class));
        require(
            are_known,
            "strict",
            strict,
            format!("some of {:?}", self.classes()),
        )?;
        let classes = self.classes().len();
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
        let thresholds = scores
            .columns()
            .into_iter()
            .zip(truth.columns())
            .zip(self.classes())
            .map(|((scores, truth), class)| {
                threshold(
                    scores,
                    truth,
                    if strict.contains(class) {
                        STRICT_PRECISION
                    } else {
                        LEAST_PRECISION
                    },
                )
            })
            .collect();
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

fn threshold(scores: ArrayView1<f64>, truth: ArrayView1<Option<bool>>, precision: f64) -> f32 {
    let count = |label: bool, from: f32| {
        let pairs = scores.iter().zip(truth);
        pairs
            .filter(|&(&score, &own)| own == Some(label) && score >= f64::from(from))
            .count()
    };
    let positives = count(true, 0.0);
    if positives.min(count(false, 0.0)) < FEWEST_EXAMPLES {
        return 0.5;
    }
    let candidates = (6..=19)
        .map(|step| step as f32 / 20.0)
        .chain(HIGH_THRESHOLDS)
        .filter_map(|threshold| {
            let (hits, alarms) = (
                count(true, threshold) as f64,
                count(false, threshold) as f64,
            );
            let f1 = 2.0 * hits / (hits + alarms + positives as f64);
            // One more alarm is assumed, so that a few lucky reports prove nothing.
            (hits >= precision * (hits + alarms + 1.0)).then_some((threshold, f1))
        });
    let nearer_half = |left: f32, right: f32| (right - 0.5).abs().total_cmp(&(left - 0.5).abs());
    let best = candidates.max_by(|left, right| {
        left.1
            .total_cmp(&right.1)
            .then(nearer_half(left.0, right.0))
    });
    best.map_or(HIGH_THRESHOLDS[2], |(threshold, _)| threshold)
}
