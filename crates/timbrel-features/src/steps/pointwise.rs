//! Applies a formula to each value: in place if the array is owned, and else while copying it.

use fearless_simd::prelude::*;
use ndarray::{Array3, CowArray, Ix3};

use super::{flat, flat_mut};
use crate::parallel::{self, TASK_VALUES};
use crate::simd::{load, load_some, store_some, vectorised};

pub(super) trait Formula: Copy + Send + Sync {
    fn of<S: Simd>(self, simd: S, x: S::f32s) -> S::f32s;
}

/// The values fall into as many equal parts as there are formulas.
pub(super) fn map(
    values: CowArray<'_, f32, Ix3>,
    formulas: impl IntoIterator<Item: Formula, IntoIter: ExactSizeIterator>,
) -> Array3<f32> {
    let formulas = formulas.into_iter();
    let part_length = values.len() / formulas.len();
    if values.is_view() {
        let mut copy = Vec::with_capacity(values.len());
        for (part, formula) in flat(&values).chunks(part_length).zip(formulas) {
            vectorised!(simd => append(simd, part, formula, &mut copy));
        }
        return Array3::from_shape_vec(values.raw_dim(), copy).expect("the length is the same");
    }
    let mut values = values.into_owned();
    let parts = flat_mut(&mut values).chunks_mut(part_length).zip(formulas);
    let tasks = parts.flat_map(|(part, formula)| {
        part.chunks_mut(TASK_VALUES)
            .map(move |task| (task, formula))
    });
    parallel::map(
        tasks,
        |(task, formula)| vectorised!(simd => replace(simd, task, formula)),
    );
    values
}

#[inline(always)]
fn replace<S: Simd>(simd: S, values: &mut [f32], formula: impl Formula) {
    for values in values.chunks_mut(S::f32s::LEN) {
        store_some::<S>(formula.of(simd, load_some(simd, values)), values);
    }
}

/// Appending writes each place once, where a new array would first be cleared or copied.
#[inline(always)]
fn append<S: Simd>(simd: S, values: &[f32], formula: impl Formula, output: &mut Vec<f32>) {
    let vectors = values.chunks_exact(S::f32s::LEN);
    let rest = vectors.remainder();
    for values in vectors {
        output.extend_from_slice(formula.of(simd, load(simd, values)).as_slice());
    }
    let last = formula.of(simd, load_some(simd, rest));
    output.extend_from_slice(&last.as_slice()[..rest.len()]);
}
