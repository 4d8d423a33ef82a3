//! The optimisers, each as one pass over memory.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Optimizer, muon};
use crate::parameter::{Role, Slot, Taken};

const FIRST_DECAY: f32 = 0.9;
const SECOND_DECAY: f32 = 0.999;
const EPSILON: f32 = 1e-8;
/// The moments of an idle weight decay into subnormal numbers, which are slow, so stop before.
const NEGLIGIBLE: f32 = 1e-30;
/// The fewest values that are worth handing to another thread.
const VALUES_PER_TASK: usize = 1 << 15;

impl Optimizer {
    pub(super) fn has_moments(self) -> bool {
        self != Self::GradientDescent
    }

    pub(super) fn weight_decay(self) -> Option<f32> {
        match self {
            Self::AdamW { weight_decay } | Self::Muon { weight_decay } => Some(weight_decay),
            Self::GradientDescent | Self::Adam => None,
        }
    }

    /// Takes step number `step`, counted from 1, on one array.
    pub(super) fn update(
        self,
        step: u64,
        rate: f32,
        slot: &Slot,
        weights: &mut [f32],
        gradient: &Taken,
        mut moments: Option<[&mut [f32]; 2]>,
    ) {
        let decay = self.weight_decay().filter(|_| slot.role == Role::Weight);
        let kept = 1.0 - rate * decay.unwrap_or(0.0);
        if let (Self::Muon { .. }, true, Some([first, _])) = (self, muon::suits(slot), &mut moments)
        {
            for (weight, step) in weights.iter_mut().zip(muon::step(slot, gradient, first)) {
                *weight = *weight * kept - rate * step;
            }
            return;
        }
        let length = gradient.part_length();
        let parts = weights.par_chunks_mut(length).enumerate();
        let parts = parts.with_min_len(VALUES_PER_TASK.div_ceil(length));
        let Some([first, second]) = moments else {
            return parts.for_each(|(part, weights)| {
                gradient.visit_part(part, |at, gradient| {
                    for (weight, gradient) in weights[at..].iter_mut().zip(gradient) {
                        *weight -= rate * gradient;
                    }
                });
            });
        };
        let unbias = |decay: f32| (1.0 - f64::from(decay).powf(step as f64)) as f32;
        let adam = Adam {
            kept,
            first_scale: rate / unbias(FIRST_DECAY),
            second_scale: unbias(SECOND_DECAY).sqrt().recip(),
        };
        let level = Level::new();
        let moments = first
            .par_chunks_mut(length)
            .zip(second.par_chunks_mut(length));
        parts
            .zip(moments)
            .for_each(|((part, weights), (first, second))| {
                gradient.visit_part(part, |at, gradient| {
                    let (weights, first, second) =
                        (&mut weights[at..], &mut first[at..], &mut second[at..]);
                    dispatch!(level, _ => adam.update(weights, gradient, first, second));
                });
            });
    }
}

pub(super) fn flush(value: f32) -> f32 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}

#[derive(Clone, Copy)]
struct Adam {
    kept: f32,
    first_scale: f32,
    second_scale: f32,
}

impl Adam {
    #[inline(always)]
    fn update(self, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
        for ((weight, &gradient), (first, second)) in weights
            .iter_mut()
            .zip(gradient)
            .zip(first.iter_mut().zip(second))
        {
            *first = flush(*first + (1.0 - FIRST_DECAY) * (gradient - *first));
            *second = flush(*second + (1.0 - SECOND_DECAY) * (gradient * gradient - *second));
            *weight = *weight * self.kept
                - self.first_scale * *first / (second.sqrt() * self.second_scale + EPSILON);
        }
    }
}
