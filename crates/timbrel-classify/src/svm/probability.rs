//! Decisions to probabilities: Platt's sigmoid, and the coupling of pairs.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

/// Keeps a pair from ruling a class out altogether.
const MIN_PAIR_PROBABILITY: f64 = 1e-7;

/// The probability of the positive class, as the logistic of a line in the decision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sigmoid {
    slope: f64,
    intercept: f64,
}

impl Sigmoid {
    pub fn at(self, decision: f64) -> f64 {
        1.0 / (1.0 + (-self.logit(decision)).exp())
    }

    fn logit(self, decision: f64) -> f64 {
        self.slope * decision + self.intercept
    }

    /// Fits held-out decisions, and whether each was of a positive row, by Newton's method.
    pub fn fit(samples: &[(f64, bool)]) -> Self {
        let positives = samples.iter().filter(|sample| sample.1).count() as f64;
        let negatives = samples.len() as f64 - positives;
        // Platt's targets stop short of 0 and 1, so that separable classes give a finite slope.
        let target = |is_positive| {
            if is_positive {
                (positives + 1.0) / (positives + 2.0)
            } else {
                1.0 / (negatives + 2.0)
            }
        };
        let loss = |sigmoid: Self| -> f64 {
            let losses = samples.iter().map(|&(decision, is_positive)| {
                let logit = sigmoid.logit(decision);
                logit.max(0.0) - target(is_positive) * logit + (-logit.abs()).exp().ln_1p()
            });
            losses.sum()
        };

        let prior = Self {
            slope: 0.0,
            intercept: ((positives + 1.0) / (negatives + 1.0)).ln(),
        };
        let (mut best, mut least_loss) = (prior, loss(prior));
        for _ in 0..100 {
            let (mut by_slope, mut by_intercept) = (0.0, 0.0);
            let (mut slope_slope, mut mixed, mut intercept_intercept) = (1e-12, 0.0, 1e-12);
            for &(decision, is_positive) in samples {
                let probability = best.at(decision);
                let (error, spread) = (
                    probability - target(is_positive),
                    probability * (1.0 - probability),
                );
                by_slope += error * decision;
                by_intercept += error;
                slope_slope += spread * decision * decision;
                mixed += spread * decision;
                intercept_intercept += spread;
            }
            if by_slope.abs().max(by_intercept.abs()) < 1e-5 {
                break;
            }
            let determinant = slope_slope * intercept_intercept - mixed * mixed;
            let shorter_steps = (0..30).map(|halvings| {
                let length = 0.5_f64.powi(halvings) / determinant;
                let next = Self {
                    slope: best.slope
                        - length * (intercept_intercept * by_slope - mixed * by_intercept),
                    intercept: best.intercept
                        - length * (slope_slope * by_intercept - mixed * by_slope),
                };
                (next, loss(next))
            });
            let Some(better) = shorter_steps
                .into_iter()
                .find(|&(_, loss)| loss < least_loss)
            else {
                break;
            };
            (best, least_loss) = better;
        }
        // Held-out decisions on very few rows can point the wrong way. The prior is then the
        // better guess, as a falling sigmoid would contradict the machine.
        if best.slope < 0.0 { prior } else { best }
    }
}

/// The class probabilities that best agree with those of the pairs (Wu, Lin and Weng's second
/// method). A pair is two classes and the probability of the first.
pub(super) fn couple(
    classes: usize,
    pairs: impl Iterator<Item = (usize, usize, f64)>,
) -> Array1<f64> {
    // The disagreement is the quadratic form Σ (r_ji p_i − r_ij p_j)².
    let mut form = Array2::<f64>::zeros((classes, classes));
    for (first, second, probability) in pairs {
        let wins = probability.clamp(MIN_PAIR_PROBABILITY, 1.0 - MIN_PAIR_PROBABILITY);
        form[[first, first]] += (1.0 - wins).powi(2);
        form[[second, second]] += wins.powi(2);
        form[[first, second]] = -wins * (1.0 - wins);
        form[[second, first]] = -wins * (1.0 - wins);
    }
    let present: Vec<usize> = (0..classes)
        .filter(|&class| form[[class, class]] > 0.0)
        .collect();
    let mut shares = Array1::zeros(classes);
    for &class in &present {
        shares[class] = 1.0 / present.len() as f64;
    }
    // At the minimum on the simplex, every class has the same slope. Level them one at a time.
    let mut slopes = form.dot(&shares);
    for _ in 0..200 {
        let mut largest_change = 0.0_f64;
        for &class in &present {
            let change = (shares.dot(&slopes) - slopes[class]) / form[[class, class]];
            shares[class] += change;
            slopes.scaled_add(change, &form.row(class));
            shares /= 1.0 + change;
            slopes /= 1.0 + change;
            largest_change = largest_change.max(change.abs());
        }
        if largest_change < 1e-6 {
            break;
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coupling_recovers_the_probabilities_that_made_the_pairs() {
        for truth in [[0.5, 0.0, 0.3, 0.2], [0.9999, 0.0, 0.00009, 0.00001]] {
            let pairs =
                [(0, 2), (0, 3), (2, 3)].map(|(a, b)| (a, b, truth[a] / (truth[a] + truth[b])));
            let shares = couple(4, pairs.into_iter());
            assert!(
                shares
                    .iter()
                    .zip(truth)
                    .all(|(ours, truth)| (ours - truth).abs() < 1e-5),
                "{shares}"
            );
        }
    }
}
