//! Sequential minimal optimisation of one two-class machine.
//!
//! The unknowns are the signed coefficients β = yα, each between its bounds, with Σβ = 0. The
//! gradient of the dual is g = y − Kβ. A step raises the β with the highest gradient and lowers the
//! one that gains most with it: the second-order choice of Fan, Chen and Lin, with the stopping rule
//! of LIBSVM. Each step is two branch-free passes over the gradient. A β that sits on a bound is
//! kept out of a choice by adding an infinity to its gradient.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};

use super::kernel::KernelCache;
use crate::error::{Error, Result};
use crate::lanes::{Floats, LANES, Lanes};
use crate::metrics::mean_of_defined;
use crate::points::GROUP_ROWS;

const MAX_STEPS: u64 = 500_000_000;
const MAX_STEPS_BETWEEN_SHRINKS: usize = 2000;
const ROUNDS_BETWEEN_REFRESHES: u64 = 16;

/// Stands in for the curvature between duplicate rows, which is zero.
const MIN_CURVATURE: f32 = 1e-12;

/// A machine's decision is Σ coefficient · kernel + bias.
pub(super) struct Solution {
    pub coefficients: Vec<f64>,
    pub bias: f64,
}

/// Fits a machine. A row's cost is its C, negated if the row is of the negative class.
pub(super) fn solve(cache: KernelCache, signed_costs: &[f64], tolerance: f32) -> Result<Solution> {
    let variables = signed_costs.iter().map(|&cost| {
        let variable = Variable {
            value: 0.0,
            low: cost.min(0.0),
            high: cost.max(0.0),
        };
        (variable, cost.signum() as f32)
    });
    let mut problem = Problem::new(cache, variables);
    let Extremes { highest, lowest } = problem.optimise(tolerance, &mut 0)?;

    let variables = problem.variables.iter().enumerate();
    let free = variables.filter(|(_, variable)| variable.can_rise() && variable.can_fall());
    let free_mean = mean_of_defined(free.map(|(row, _)| Some(problem.gradient.at(row).into())));
    // With rows of one class only, one of the extremes is infinite and the other is that class's sign.
    let finite = [highest, lowest].map(|extreme| extreme.is_finite().then_some(f64::from(extreme)));
    Ok(Solution {
        bias: free_mean.or(mean_of_defined(finite)).unwrap_or(0.0),
        coefficients: problem
            .variables
            .iter()
            .map(|variable| variable.value)
            .collect(),
    })
}

#[derive(Clone, Copy)]
struct Variable {
    value: f64,
    low: f64,
    high: f64,
}

impl Variable {
    fn can_rise(&self) -> bool {
        self.value < self.high
    }

    fn can_fall(&self) -> bool {
        self.value > self.low
    }
}

/// The highest gradient that can rise, and the lowest that can fall. They meet at the optimum.
#[derive(Clone, Copy)]
struct Extremes {
    highest: f32,
    lowest: f32,
}

impl Extremes {
    fn gap(self) -> f32 {
        self.highest - self.lowest
    }

    fn are_within(self, tolerance: f32) -> bool {
        let resolution = 8.0 * f32::EPSILON * self.highest.abs().min(self.lowest.abs());
        self.gap() <= tolerance.max(resolution)
    }
}

/// Values and their gradient in `f64`. Steps often go round in a cycle, and then the roundings of
/// an `f32` gradient add up and do not cancel.
struct Checkpoint {
    values: Vec<f64>,
    gradient: Vec<[f64; LANES]>,
}

struct Problem {
    checkpoint: Checkpoint,
    cache: KernelCache,
    variables: Vec<Variable>,
    gradient: Vec<Lanes>,
    /// 0 where a variable can rise, and −∞ elsewhere and in the padding.
    rise_penalty: Vec<Lanes>,
    /// 0 where a variable can fall, and +∞ elsewhere and in the padding.
    fall_penalty: Vec<Lanes>,
}

impl Problem {
    fn new(
        cache: KernelCache,
        variables_and_gradient: impl Iterator<Item = (Variable, f32)>,
    ) -> Self {
        let filled = |value| vec![Lanes::splat(value); cache.vectors()];
        let mut problem = Self {
            checkpoint: Checkpoint {
                values: Vec::new(),
                gradient: vec![[0.0; LANES]; cache.vectors()],
            },
            variables: Vec::new(),
            gradient: filled(0.0),
            rise_penalty: filled(f32::NEG_INFINITY),
            fall_penalty: filled(f32::INFINITY),
            cache,
        };
        for (row, (variable, gradient)) in variables_and_gradient.enumerate() {
            problem.variables.push(variable);
            problem.gradient.set(row, gradient);
            problem.checkpoint.values.push(variable.value);
            problem.checkpoint.gradient.as_flattened_mut()[row] = gradient.into();
            problem.assign(row, variable.value);
        }
        problem
    }

    #[inline(always)]
    fn assign(&mut self, row: usize, value: f64) {
        let variable = &mut self.variables[row];
        variable.value = value;
        self.rise_penalty.set(
            row,
            if variable.can_rise() {
                0.0
            } else {
                f32::NEG_INFINITY
            },
        );
        self.fall_penalty.set(
            row,
            if variable.can_fall() {
                0.0
            } else {
                f32::INFINITY
            },
        );
    }

    /// Steps until the gap closes. Whenever most variables have settled on a bound, the others are
    /// copied into a smaller problem, whose steps are cheaper, and brought nearer the optimum there.
    fn optimise(&mut self, tolerance: f32, steps_taken: &mut u64) -> Result<Extremes> {
        let (level, rows) = (Level::new(), self.variables.len());
        let steps = rows.clamp(GROUP_ROWS, MAX_STEPS_BETWEEN_SHRINKS);
        let mut round = 0_u64;
        loop {
            round += 1;
            let extremes = dispatch!(level, simd => self.take_steps(simd, steps, tolerance));
            if extremes.are_within(tolerance) {
                return Ok(extremes);
            }
            *steps_taken += steps as u64;
            if *steps_taken > MAX_STEPS || !extremes.gap().is_finite() {
                return Err(Error::NotConverged {
                    steps: *steps_taken,
                });
            }
            let is_unsettled = |&row: &usize| {
                let (variable, gradient) = (self.variables[row], self.gradient.at(row));
                variable.can_rise() && gradient >= extremes.lowest
                    || variable.can_fall() && gradient <= extremes.highest
            };
            let unsettled: Vec<usize> = (0..rows).filter(is_unsettled).collect();
            if 2 * unsettled.len().max(GROUP_ROWS) <= rows {
                let variables = unsettled
                    .iter()
                    .map(|&row| (self.variables[row], self.gradient.at(row)));
                let mut smaller = Self::new(self.cache.subset(&unsettled), variables);
                smaller.optimise(tolerance.max(extremes.gap() / 4.0), steps_taken)?;
                for (&row, variable) in unsettled.iter().zip(&smaller.variables) {
                    self.assign(row, variable.value);
                }
            } else if !round.is_multiple_of(ROUNDS_BETWEEN_REFRESHES) {
                continue;
            }
            dispatch!(level, simd => self.refresh(simd));
        }
    }

    /// Rebuilds the gradient from the checkpoint, which then moves to the present values.
    #[inline(always)]
    fn refresh<S: Simd>(&mut self, simd: S) {
        let Checkpoint { values, gradient } = &mut self.checkpoint;
        for (row, (variable, earlier)) in self.variables.iter().zip(values).enumerate() {
            let change = variable.value - std::mem::replace(earlier, variable.value);
            if change != 0.0 {
                self.cache.fetch(simd, row, row);
                for (sums, kernel) in gradient.iter_mut().zip(self.cache.get(row)) {
                    kernel.add_scaled_to(simd, sums, -change);
                }
            }
        }
        for (lanes, sums) in self.gradient.iter_mut().zip(gradient) {
            lanes.0 = sums.map(|sum| sum as f32);
        }
    }

    #[inline(always)]
    fn take_steps<S: Simd>(&mut self, simd: S, mut steps: usize, tolerance: f32) -> Extremes {
        let mut best = Best::new(simd);
        for (gradient, penalty) in self.gradient.iter().zip(&self.rise_penalty) {
            best.offer(gradient.load(simd) + penalty.load(simd));
        }
        loop {
            let (rising, highest) = best.winner();
            if highest == f32::NEG_INFINITY {
                let lowest = self.gradient.at(0);
                return Extremes { highest, lowest };
            }
            self.cache.fetch(simd, rising, rising);
            let (falling, lowest) = self.choose_falling(simd, rising, highest);
            let extremes = Extremes { highest, lowest };
            if steps == 0 || extremes.are_within(tolerance) || falling >= self.variables.len() {
                return extremes;
            }
            steps -= 1;
            self.cache.fetch(simd, falling, rising);
            let step = self.move_pair(rising, falling) as f32;

            best = Best::new(simd);
            let kernels = self.cache.get(rising).iter().zip(self.cache.get(falling));
            for ((gradient, penalty), (up, down)) in self
                .gradient
                .iter_mut()
                .zip(&self.rise_penalty)
                .zip(kernels)
            {
                let updated = (down.load(simd) - up.load(simd)).mul_add(step, gradient.load(simd));
                gradient.store(updated);
                best.offer(updated + penalty.load(simd));
            }
        }
    }

    /// The variable whose fall gains most, and the lowest gradient among those that can fall.
    #[inline(always)]
    fn choose_falling<S: Simd>(&self, simd: S, rising: usize, highest: f32) -> (usize, f32) {
        let diagonal = f32x16::splat(simd, self.cache.profile.diagonal());
        let (mut best, mut lowest) = (Best::new(simd), f32x16::splat(simd, f32::INFINITY));
        for ((gradient, penalty), kernel) in self
            .gradient
            .iter()
            .zip(&self.fall_penalty)
            .zip(self.cache.get(rising))
        {
            let gradient = gradient.load(simd) + penalty.load(simd);
            lowest = lowest.min(gradient);
            let slope = (f32x16::splat(simd, highest) - gradient).max(0.0);
            best.offer(slope * slope / (diagonal - kernel.load(simd)).max(MIN_CURVATURE));
        }
        (best.winner().0, lowest.reduce_min())
    }

    /// Moves two variables to their joint optimum, or until one meets its bound.
    #[inline(always)]
    fn move_pair(&mut self, rising: usize, falling: usize) -> f64 {
        let curvature =
            (self.cache.profile.diagonal() - self.cache.get(rising).at(falling)).max(MIN_CURVATURE);
        let optimum =
            f64::from((self.gradient.at(rising) - self.gradient.at(falling)) / (2.0 * curvature));
        let (up, down) = (self.variables[rising], self.variables[falling]);
        // These are LIBSVM's operations, roundings and all. With balanced weights and a small C, the
        // bounds of the two classes cancel but for their last digits. What is left over keeps one
        // variable off its bound, and that one sets the bias.
        let sum = up.value + down.value;
        let (mut raised, mut lowered) = (up.value + optimum, down.value - optimum);
        if sum > up.high + down.low {
            if raised > up.high {
                (raised, lowered) = (up.high, sum - up.high);
            }
        } else if lowered < down.low {
            (raised, lowered) = (sum - down.low, down.low);
        }
        self.assign(rising, raised.min(up.high));
        self.assign(falling, lowered.max(down.low));
        optimum.min(up.high - up.value).min(down.value - down.low)
    }
}

/// The largest of a run of values, and its position. The last wins a tie, as in LIBSVM.
struct Best<S: Simd> {
    values: f32x16<S>,
    positions: u32x16<S>,
    next_positions: u32x16<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let positions = u32x16::from_fn(simd, |lane| lane as u32);
        Self {
            values: f32x16::splat(simd, f32::NEG_INFINITY),
            positions,
            next_positions: positions,
        }
    }

    #[inline(always)]
    fn offer(&mut self, values: f32x16<S>) {
        self.positions = values
            .simd_ge(self.values)
            .select(self.next_positions, self.positions);
        self.values = self.values.max(values);
        self.next_positions += LANES as u32;
    }

    #[inline(always)]
    fn winner(&self) -> (usize, f32) {
        let value = self.values.reduce_max();
        let none = u32x16::splat(self.values.token(), 0);
        (
            self.values
                .simd_eq(value)
                .select(self.positions, none)
                .reduce_max() as usize,
            value,
        )
    }
}
