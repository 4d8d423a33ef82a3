//! The decision functions of fitted machines.

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::kernel::Profile;
use crate::lanes::{LANES, Lanes};
use crate::points::{GROUP_ROWS, GROUP_VECTORS, Points, Vectors, row_slice, squared_distances};

/// One machine as the solver leaves it.
pub(super) struct Fit {
    /// Training rows, each with its coefficient.
    pub terms: Vec<(usize, f64)>,
    pub bias: f64,
}

/// Machines in the form that is quickest to evaluate together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Machines {
    /// A row of weights for each machine.
    Linear {
        weights: Array2<f64>,
        biases: Array1<f64>,
    },
    /// Each support vector once, with the machines that use it and its coefficient in them.
    Kernel {
        profile: Profile,
        #[serde(with = "crate::packed")]
        vectors: Array2<f32>,
        #[serde(with = "crate::packed")]
        uses: Vec<Vec<(usize, f64)>>,
        biases: Array1<f64>,
    },
}

impl Machines {
    pub fn new(profile: Profile, rows: ArrayView2<f32>, fits: &[Fit]) -> Self {
        let mut biases: Array1<f64> = fits.iter().map(|fit| fit.bias).collect();
        if profile == Profile::Linear {
            let mut weights = Array2::zeros((fits.len(), rows.ncols()));
            for ((fit, mut weights), bias) in
                fits.iter().zip(weights.outer_iter_mut()).zip(&mut biases)
            {
                // Σ β · −|x − v|²/2 is a line in x. An origin among the rows keeps its terms small.
                let origin = rows.row(0).mapv(f64::from);
                for &(row, coefficient) in &fit.terms {
                    let vector = rows.row(row).mapv(f64::from) - &origin;
                    weights.scaled_add(coefficient, &vector);
                    *bias -= 0.5 * coefficient * vector.dot(&vector);
                }
                *bias -= weights.dot(&origin);
            }
            return Self::Linear { weights, biases };
        }
        let mut uses: BTreeMap<usize, Vec<(usize, f64)>> = BTreeMap::new();
        for (machine, fit) in fits.iter().enumerate() {
            for &(row, coefficient) in &fit.terms {
                uses.entry(row).or_default().push((machine, coefficient));
            }
        }
        let (support, uses): (Vec<usize>, _) = uses.into_iter().unzip();
        let vectors = rows
            .select(Axis(0), &support)
            .as_standard_layout()
            .into_owned();
        Self::Kernel {
            profile,
            vectors,
            uses,
            biases,
        }
    }

    /// The decisions, of shape (rows, machines).
    pub fn decide(&self, rows: ArrayView2<f32>) -> Array2<f64> {
        match self {
            Self::Linear { weights, biases } => rows.mapv(f64::from).dot(&weights.t()) + biases,
            Self::Kernel {
                profile,
                vectors,
                uses,
                biases,
            } => {
                let mut decisions = Array2::zeros((rows.nrows(), biases.len()));
                let tiles = decisions.axis_chunks_iter_mut(Axis(0), GROUP_ROWS);
                for (group, mut tile) in Points::new(rows).groups().zip(tiles) {
                    let mut sums: Vec<Sums> = biases
                        .iter()
                        .map(|&bias| Sums([[bias; LANES]; GROUP_VECTORS]))
                        .collect();
                    dispatch!(Level::new(), simd => {
                        for (vector, uses) in uses.iter().enumerate() {
                            let distances = squared_distances(simd, group, row_slice(vectors.view(), vector));
                            add_vector(simd, *profile, distances, uses, &mut sums);
                        }
                    });
                    for ((row, machine), decision) in tile.indexed_iter_mut() {
                        *decision = sums[machine].0.as_flattened()[row];
                    }
                }
                decisions
            }
        }
    }

    pub fn is_consistent(&self, columns: usize, machines: usize) -> bool {
        match self {
            Self::Linear { weights, biases } => {
                weights.dim() == (machines, columns) && biases.len() == machines
            }
            Self::Kernel {
                vectors,
                uses,
                biases,
                ..
            } => {
                vectors.dim() == (uses.len(), columns)
                    && biases.len() == machines
                    && uses
                        .iter()
                        .flatten()
                        .all(|&(machine, _)| machine < machines)
            }
        }
    }
}

/// One machine's decisions on a group of rows. With a large C its terms cancel, which needs `f64`.
#[repr(align(64))]
struct Sums([[f64; LANES]; GROUP_VECTORS]);

#[inline(always)]
fn add_vector<S: Simd>(
    simd: S,
    profile: Profile,
    distances: Vectors<S>,
    uses: &[(usize, f64)],
    sums: &mut [Sums],
) {
    let mut kernels = [Lanes::default(); GROUP_VECTORS];
    for (kernel, distances) in kernels.iter_mut().zip(distances) {
        kernel.store(profile.at(distances));
    }
    for &(machine, coefficient) in uses {
        for (kernel, sums) in kernels.iter().zip(&mut sums[machine].0) {
            kernel.add_scaled_to(simd, sums, coefficient);
        }
    }
}
