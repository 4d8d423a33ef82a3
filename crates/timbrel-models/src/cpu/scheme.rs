//! Winograd's minimal filtering along one axis, and its product over two.
//!
//! Data and taps are evaluated as polynomials at a few points, multiplied there, and interpolated
//! back (Toom-Cook). Four outputs of three taps then take six multiplications, not twelve.

use std::marker::PhantomData;

use fearless_simd::{Simd, SimdFloat, f32x16};

use super::splat;

/// The most points along an axis. More would cost accuracy in `f32`.
pub(super) const MOST: usize = 6;
/// The finite points. Every scheme ends with the point at infinity.
const POINTS: [f32; MOST - 1] = [0.0, 1.0, -1.0, 2.0, -2.0];

type Table = [[f32; MOST]; MOST];

/// Up to `MOST` × `MOST` positions of sixteen channels.
pub(super) type Tile<S> = [[f32x16<S>; MOST]; MOST];

/// A small matrix that is known at compile time, so that its zeros and ones cost nothing.
///
/// The rows of two opposite points differ only in signs. So the table holds their half sum and half
/// difference, which have half the terms, and a butterfly joins those.
pub(super) trait Map {
    /// Whether the points are the outputs.
    const TO_POINTS: bool = true;
    const FROM: usize;
    const TO: usize;
    const TABLE: Table;
}

/// A number of outputs from a number of taps.
pub(super) trait Scheme {
    const OUTPUTS: usize;
    const TAPS: usize;
    const POINTS: usize = Self::OUTPUTS + Self::TAPS - 1;
}

/// F(m, r) in the usual notation.
pub(super) struct F<const OUTPUTS: usize, const TAPS: usize>;

impl<const OUTPUTS: usize, const TAPS: usize> Scheme for F<OUTPUTS, TAPS> {
    const OUTPUTS: usize = OUTPUTS;
    const TAPS: usize = TAPS;
}

/// Inputs to points: Bᵀ.
pub(super) struct Inputs<A>(PhantomData<A>);
/// Taps to points: G.
pub(super) struct Taps<A>(PhantomData<A>);
/// Outputs to points: A. Its adjoint gives the outputs.
pub(super) struct Outputs<A>(PhantomData<A>);
/// The transpose of a map.
pub(super) struct Adjoint<M>(PhantomData<M>);

impl<A: Scheme> Map for Inputs<A> {
    const FROM: usize = A::POINTS;
    const TO: usize = A::POINTS;
    const TABLE: Table = paired(vanishing_polynomials(A::POINTS), A::POINTS);
}

impl<A: Scheme> Map for Taps<A> {
    const FROM: usize = A::TAPS;
    const TO: usize = A::POINTS;
    const TABLE: Table = paired(powers(A::POINTS, A::TAPS, true), A::POINTS);
}

impl<A: Scheme> Map for Outputs<A> {
    const FROM: usize = A::OUTPUTS;
    const TO: usize = A::POINTS;
    const TABLE: Table = paired(powers(A::POINTS, A::OUTPUTS, false), A::POINTS);
}

impl<M: Map> Map for Adjoint<M> {
    const TO_POINTS: bool = !M::TO_POINTS;
    const FROM: usize = M::TO;
    const TO: usize = M::FROM;
    const TABLE: Table = {
        let mut table = [[0.0; MOST]; MOST];
        let mut cell = 0;
        while cell < MOST * MOST {
            table[cell / MOST][cell % MOST] = M::TABLE[cell % MOST][cell / MOST];
            cell += 1;
        }
        table
    };
}

/// Row p holds the coefficients of the polynomial that is zero at every finite point but p.
const fn vanishing_polynomials(points: usize) -> Table {
    let mut table = [[0.0; MOST]; MOST];
    let mut point = 0;
    while point < points {
        let row = &mut table[point];
        row[0] = 1.0;
        let mut root = 0;
        while root + 1 < points {
            let mut power = if root == point { 0 } else { MOST };
            while power > 0 {
                power -= 1;
                row[power] =
                    if power > 0 { row[power - 1] } else { 0.0 } - POINTS[root] * row[power];
            }
            root += 1;
        }
        point += 1;
    }
    table
}

/// Row p holds the powers of point p, divided if asked by its vanishing polynomial's value there.
const fn powers(points: usize, count: usize, divided: bool) -> Table {
    let mut table = [[0.0; MOST]; MOST];
    table[points - 1][count - 1] = 1.0;
    let mut point = 0;
    while point + 1 < points {
        let mut value = 1.0;
        let mut other = 0;
        while divided && other + 1 < points {
            if other != point {
                value /= POINTS[point] - POINTS[other];
            }
            other += 1;
        }
        let mut power = 0;
        while power < count {
            table[point][power] = value;
            value *= POINTS[point];
            power += 1;
        }
        point += 1;
    }
    table
}

/// Replaces the rows of each pair of opposite points by their half sum and half difference.
const fn paired(mut table: Table, points: usize) -> Table {
    let mut point = 1;
    while point + 2 < points {
        let mut column = 0;
        while column < MOST {
            let (plus, minus) = (table[point][column], table[point + 1][column]);
            table[point][column] = (plus + minus) / 2.0;
            table[point + 1][column] = (plus - minus) / 2.0;
            column += 1;
        }
        point += 2;
    }
    table
}

#[inline(always)]
fn butterflies<S: Simd>(mut line: [f32x16<S>; MOST], points: usize) -> [f32x16<S>; MOST] {
    if points > 3 {
        (line[1], line[2]) = (line[1] + line[2], line[1] - line[2]);
    }
    if points > 5 {
        (line[3], line[4]) = (line[3] + line[4], line[3] - line[4]);
    }
    line
}

#[inline(always)]
fn apply<S: Simd, M: Map>(simd: S, line: [f32x16<S>; MOST]) -> [f32x16<S>; MOST] {
    let line = butterflies(line, if M::TO_POINTS { 0 } else { M::FROM });
    macro_rules! row {
        ($to:literal) => { row!($to: 0 1 2 3 4 5) };
        ($to:literal: $($from:literal)*) => {{
            // Adding to minus zero changes no number, so the compiler drops that addition.
            let mut sum = splat(simd, -0.0);
            $(if const { M::TABLE[$to][$from] == 1.0 } {
                sum += line[$from];
            })*
            $(if const { M::TABLE[$to][$from] != 0.0 && M::TABLE[$to][$from] != 1.0 } {
                sum = line[$from].mul_add(splat(simd, const { M::TABLE[$to][$from] }), sum);
            })*
            sum
        }};
    }
    let line = [row!(0), row!(1), row!(2), row!(3), row!(4), row!(5)];
    butterflies(line, if M::TO_POINTS { M::TO } else { 0 })
}

/// Applies `Down` to the columns and `Across` to the rows of the tile that `read` gives.
#[inline(always)]
pub(super) fn transform<S: Simd, Down: Map, Across: Map>(
    simd: S,
    read: impl Fn(usize, usize) -> f32x16<S>,
    mut write: impl FnMut(usize, usize, f32x16<S>),
) {
    let mut columns: Tile<S> = [[splat(simd, 0.0); MOST]; MOST];
    unroll!(j < Across::FROM, {
        unroll!(i < Down::FROM, columns[j][i] = read(i, j));
        columns[j] = apply::<S, Down>(simd, columns[j]);
    });
    unroll!(i < Down::TO, {
        let mut row = [splat(simd, 0.0); MOST];
        unroll!(j < Across::FROM, row[j] = columns[j][i]);
        let row = apply::<S, Across>(simd, row);
        unroll!(j < Across::TO, write(i, j, row[j]));
    });
}
