//! Filters that run along each row.

use fearless_simd::prelude::*;
use ndarray::{Array3, ArrayRef3};

use super::{flat, flat_mut};
use crate::simd::{MAX_LANES, load, splat, store_some, vectorised};
use crate::{Window, parallel};

const TASK_VALUES: usize = 1 << 16;

/// What the frames near an end get, whose filter would reach outside.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    /// The filter's result with zeros there.
    Zeros,
    /// The nearest result for which the filter fits.
    Held,
}

pub(super) fn smooth(values: &ArrayRef3<f32>, width: usize) -> Array3<f32> {
    let hann = (1..=width).map(|frame| Window::Hann.at(frame as f64 / (width + 1) as f64));
    let total: f64 = hann.clone().sum();
    let taps: Vec<f32> = hann.map(|weight| (weight / total) as f32).collect();
    filter(values, &taps, Ends::Zeros)
}

/// The highest derivative of a polynomial is constant, so a fit at an end holds its value.
pub(super) fn delta(values: &ArrayRef3<f32>, order: usize, width: usize) -> Array3<f32> {
    let width = width.min(values.dim().2);
    if width <= order {
        return Array3::zeros(values.raw_dim());
    }
    filter(values, &derivative_taps(order, width), Ends::Held)
}

/// A fit's leading coefficient is the projection on the monic polynomial of that degree which is
/// orthogonal to all lower ones over the frames. Those are Gram's polynomials.
fn derivative_taps(order: usize, width: usize) -> Vec<f32> {
    let points = width as f64;
    let gram = |frame: usize| {
        let x = frame as f64 - (points - 1.0) / 2.0;
        let (mut lower, mut value) = (1.0, x);
        for degree in 1..order {
            let square = (degree * degree) as f64;
            let factor = square * (points * points - square) / (16.0 * square - 4.0);
            (lower, value) = (value, x * value - factor * lower);
        }
        value
    };
    let energy: f64 = (0..width).map(|frame| gram(frame).powi(2)).sum();
    let factorial = (1..=order).product::<usize>() as f64;
    (0..width)
        .map(|frame| (gram(frame) * factorial / energy) as f32)
        .collect()
}

fn filter(values: &ArrayRef3<f32>, taps: &[f32], ends: Ends) -> Array3<f32> {
    let frames = values.dim().2;
    let mut output = Array3::zeros(values.raw_dim());
    let task_length = TASK_VALUES.next_multiple_of(frames);
    let tasks = flat(values)
        .chunks(task_length)
        .zip(flat_mut(&mut output).chunks_mut(task_length));
    parallel::map(tasks, |(inputs, outputs)| {
        let half = taps.len() / 2;
        let mut padded = vec![0.0; frames + taps.len() + ABREAST * MAX_LANES];
        for (input, output) in inputs.chunks(frames).zip(outputs.chunks_mut(frames)) {
            padded[half..][..frames].copy_from_slice(input);
            vectorised!(simd => correlate(simd, &padded, taps, output));
            if ends == Ends::Held {
                let last = half + frames - taps.len();
                let (first_value, last_value) = (output[half], output[last]);
                output[..half].fill(first_value);
                output[last..].fill(last_value);
            }
        }
    });
    output
}

/// Several sums at a time, so that an addition need not wait for the one before.
const ABREAST: usize = 4;

#[inline(always)]
fn correlate<S: Simd>(simd: S, padded: &[f32], taps: &[f32], output: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for (index, output) in output.chunks_mut(ABREAST * lanes).enumerate() {
        let mut sums = [splat(simd, 0.0); ABREAST];
        for (values, &tap) in padded[index * ABREAST * lanes..]
            .windows(ABREAST * lanes)
            .zip(taps)
        {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, &values[vector * lanes..]).mul_add(tap, *sum);
            }
        }
        // An iterator that owned the sums would carry them through the stack, at thrice the cost.
        for (vector, &sum) in sums.iter().enumerate() {
            if let Some(output) = output.get_mut(vector * lanes..) {
                store_some::<S>(sum, output);
            }
        }
    }
}
