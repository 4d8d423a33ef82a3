//! The product of a tile with itself in 16-bit integers, which multiply twice as fast as `f32`.
//!
//! Each column of the tile is scaled to one length and rounded. No sum of products can then
//! overflow, by the Cauchy-Schwarz inequality. The roundings are far coarser than those of `f32`,
//! but a random dither makes them unbiased on any data, so over many rows they cancel.
//!
//! Two rows share a 32-bit cell, so one instruction multiplies both and adds them. The cells lie in
//! panels of 32 columns, each panel with all its pairs of rows, and stay in the first-level cache.

use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, prelude::*};

use super::ahead::Ahead;
use super::noise::Noise;

const LANES: usize = 16;
const PANEL: usize = 2 * LANES;

/// The columns that meet a panel at once, which gives 16 running sums.
const GROUP: usize = 8;

/// The length that every column is given. Even a column of one value then fits 16 bits.
const LENGTH: f64 = 32_000.0;

/// Adding 1.5 · 2²³ rounds to a whole number, which is left in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// A tile's rounding errs in the sum for two columns with a variance of at most this times the
/// product of their sums of squares.
pub(super) const ROUNDING_VARIANCE: f64 = 0.5 / (LENGTH * LENGTH);

/// Whether the rows are enough for the roundings to cancel, the sums fit the cache, and the
/// processor is one on which this has been found faster.
pub(super) fn suits((rows, columns): (usize, usize)) -> bool {
    has_avx2() && (LANES..=1024).contains(&columns) && rows >= 16_384
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return Level::new().as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Cells([i32; PANEL]);

/// Sums of products of columns, with the buffers that it takes to add to them.
pub(super) struct CoarseProducts {
    columns: usize,
    /// Of shape (padded columns, padded columns). Only the lower triangle is whole.
    sums: Vec<f32>,
    cells: Vec<Cells>,
    factors: Vec<f32>,
    units: Vec<f32>,
    noise: Noise,
    level: Level,
}

impl CoarseProducts {
    pub fn new(columns: usize, seed: u64) -> Self {
        let padded = columns.next_multiple_of(PANEL);
        Self {
            columns,
            sums: vec![0.0; padded * padded],
            cells: Vec::new(),
            factors: vec![0.0; padded],
            units: vec![0.0; padded],
            noise: Noise(seed),
            level: Level::new(),
        }
    }

    /// Adds the products of rows that lie one after another, given each column's sum of squares.
    pub fn add(&mut self, rows: &[f32], squares: &[f64], ahead: Ahead) {
        for ((factor, unit), square) in self.factors.iter_mut().zip(&mut self.units).zip(squares) {
            *factor = (LENGTH / square.sqrt()).min(1e30) as f32;
            *unit = factor.recip();
        }
        let pairs = (rows.len() / self.columns).div_ceil(2);
        self.cells
            .resize(pairs * self.units.len() / PANEL, Cells::default());
        dispatch!(self.level, _simd => self.round(rows, pairs));
        dispatch!(self.level, simd => self.multiply(simd, pairs, ahead));
    }

    /// A column's sums with each column up to itself.
    pub fn sums(&self, column: usize) -> &[f32] {
        &self.sums[column * self.units.len()..][..=column]
    }

    /// Sets all sums to zero.
    pub fn clear(&mut self) {
        self.sums.fill(0.0);
    }

    #[inline(always)]
    fn round(&mut self, rows: &[f32], pairs: usize) {
        let (columns, factors) = (self.columns, self.factors.as_chunks::<PANEL>().0);
        for pair in 0..pairs {
            let dithers = [self.noise.draw(), self.noise.draw()];
            for (panel, factors) in factors.iter().enumerate() {
                let first = 2 * pair * columns + panel * PANEL;
                let (first, second) = (panel_at(rows, first), panel_at(rows, first + columns));
                self.cells[panel * pairs + pair] = rounded(&first, &second, factors, dithers);
            }
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S, pairs: usize, ahead: Ahead) {
        let columns = self.columns;
        let groups = |start| (start..columns).step_by(GROUP);
        let starts = (0..columns).step_by(PANEL);
        let mut ahead = ahead.in_parts(starts.clone().map(|start| groups(start).len()).sum());
        for start in starts {
            for group in groups(start) {
                ahead.fetch(simd.level());
                if const { S::f32s::LEN < LANES } {
                    // Narrow registers hold only a quarter of the running sums.
                    for first in (start..=group).step_by(LANES).take(PANEL / LANES) {
                        for half in [group, group + GROUP / 2] {
                            self.meet::<S, 1, { GROUP / 2 }>(simd, pairs, first, half);
                        }
                    }
                } else if group < start + LANES {
                    // Beside the diagonal, half of the panel lies outside the triangle.
                    self.meet::<S, 1, GROUP>(simd, pairs, start, group);
                } else {
                    self.meet::<S, { PANEL / LANES }, GROUP>(simd, pairs, start, group);
                }
            }
        }
    }

    /// Adds the products of some vectors of a panel and some columns, given their first columns.
    #[inline(always)]
    fn meet<S: Simd, const VECTORS: usize, const COLUMNS: usize>(
        &mut self,
        simd: S,
        pairs: usize,
        start: usize,
        group: usize,
    ) {
        let padded = self.units.len();
        let panel = &self.cells[start / PANEL * pairs..][..pairs];
        let other = &self.cells[group / PANEL * pairs..][..pairs];
        let mut totals = [[i32x16::splat(simd, 0); VECTORS]; COLUMNS];
        for (ours, theirs) in panel.iter().zip(other) {
            let theirs = &theirs.0.as_chunks::<COLUMNS>().0[group % PANEL / COLUMNS];
            let vectors = ours.0.as_chunks::<LANES>().0;
            let ours = &vectors.as_chunks::<VECTORS>().0[start % PANEL / LANES / VECTORS];
            for (totals, &cell) in totals.iter_mut().zip(theirs) {
                let cell: i16x32<S> = i32x16::splat(simd, cell).bitcast();
                for (total, ours) in totals.iter_mut().zip(ours) {
                    let ours = i32x16::from_slice(simd, ours);
                    *total += simd.pairwise_dot_product_i16x32(ours.bitcast(), cell);
                }
            }
        }
        for (column, totals) in (group..).zip(totals) {
            for (first, total) in (start..).step_by(LANES).zip(totals) {
                let units = f32x16::from_slice(simd, &self.units[first..][..LANES]);
                let sums = &mut self.sums[column * padded + first..][..LANES];
                let products = total.to_float::<f32x16<S>>() * units;
                products
                    .mul_add(self.units[column], f32x16::from_slice(simd, sums))
                    .store_slice(sums);
            }
        }
    }
}

/// A panel's worth of values. Those past a row's end meet factors of zero, and those past the
/// last row are zero.
#[inline(always)]
fn panel_at(rows: &[f32], first: usize) -> [f32; PANEL] {
    let rest = rows.get(first..).unwrap_or_default();
    if let Some(values) = rest.first_chunk() {
        return *values;
    }
    let mut values = [0.0; PANEL];
    values[..rest.len()].copy_from_slice(rest);
    values
}

#[inline(always)]
fn rounded(
    first: &[f32; PANEL],
    second: &[f32; PANEL],
    factors: &[f32; PANEL],
    dithers: [f32; 2],
) -> Cells {
    let mut cells = Cells::default();
    for ((cell, factor), (first, second)) in cells
        .0
        .iter_mut()
        .zip(factors)
        .zip(first.iter().zip(second))
    {
        let bits = |value: f32, dither: f32| (value * factor + dither + ROUNDER).to_bits();
        *cell = ((bits(*first, dithers[0]) & 0xffff) | (bits(*second, dithers[1]) << 16)) as i32;
    }
    cells
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};

    use super::*;

    #[test]
    fn errors_stay_within_their_bound_even_beside_an_outlier() {
        let tiles = 100;
        let shapes = [(255, 41), (256, 64), (1, 3)].into_iter();
        let levels = [Level::new(), Level::baseline()];
        for ((rows, columns), level) in shapes.flat_map(|shape| levels.map(|level| (shape, level)))
        {
            let mut tile = Array2::from_shape_fn((rows, columns), |(row, column)| {
                ((row * row) as f32 + 0.1 * column as f32).sin()
            });
            // The rest of this column is under half a unit, and plain rounding would lose it all.
            tile[[0, 1]] = 1e5;
            let double = tile.mapv(f64::from);
            let (exact, squares) = (double.t().dot(&double), double.pow2().sum_axis(Axis(0)));
            let mut products = CoarseProducts {
                level,
                ..CoarseProducts::new(columns, 0)
            };
            for _ in 0..tiles {
                products.add(
                    tile.as_slice().unwrap(),
                    squares.as_slice().unwrap(),
                    Ahead::default(),
                );
            }
            for ((a, b), exact) in exact.indexed_iter().filter(|((a, b), _)| a < b) {
                let deviation =
                    (ROUNDING_VARIANCE * squares[a] * squares[b] / f64::from(tiles)).sqrt();
                let error = f64::from(products.sums(b)[a]) / f64::from(tiles) - exact;
                assert!(
                    error.abs() <= 5.0 * deviation + 1e-20,
                    "{a}, {b}: {error} beside {deviation}"
                );
            }
        }
    }
}
