//! Muon (Jordan and others, 2024): momentum whose singular values are all made about one.

use super::update::flush;
use crate::cpu::orthogonalise;
use crate::parameter::{Role, Slot, Taken};

const MOMENTUM: f32 = 0.95;
/// The size of Adam's usual step, so that one learning rate serves both.
const STEP_RMS: f32 = 0.2;
/// A narrower matrix usually reads the pixels or writes the classes, where Adam does better.
const NARROWEST: usize = 32;

pub(super) fn suits(slot: &Slot) -> bool {
    slot.role == Role::Weight && slot.shape[0].min(slot.fan_in()) >= NARROWEST
}

/// Updates the `momentum` of a matrix, and gives the step to subtract at a rate of one.
pub(super) fn step(
    slot: &Slot,
    gradient: &Taken,
    momentum: &mut [f32],
) -> impl Iterator<Item = f32> + use<> {
    let (mut ahead, length) = (vec![0.0; momentum.len()], gradient.part_length());
    let parts = momentum.chunks_mut(length).zip(ahead.chunks_mut(length));
    for (part, (momentum, ahead)) in parts.enumerate() {
        gradient.visit_part(part, |at, gradient| {
            let values = momentum[at..].iter_mut().zip(&mut ahead[at..]);
            for ((momentum, ahead), gradient) in values.zip(gradient) {
                *momentum = flush(MOMENTUM * *momentum + gradient);
                *ahead = gradient + MOMENTUM * *momentum;
            }
        });
    }
    let (inputs, outputs) = (slot.fan_in(), slot.shape[0]);
    orthogonalise(&mut ahead, inputs, outputs);
    let scale = STEP_RMS * (inputs.max(outputs) as f32).sqrt();
    ahead.into_iter().map(move |value| scale * value)
}
