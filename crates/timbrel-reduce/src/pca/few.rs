//! Projection on a few components, which a general product would pad to 16 or 32.
//!
//! A vector holds the weights of four components for four columns, and meets four copies of those
//! columns of a row. Neighbouring lanes are added only at the row's end. Where the columns or the
//! components are no multiple of four, the last four overlap those before them.

use fearless_simd::{Level, dispatch, f32x4, f32x16, prelude::*};
use ndarray::ArrayView2;

use super::ahead::Ahead;

const QUAD: usize = 4;

/// With more, the running sums of four rows would not fit the registers.
const MOST_COMPONENTS: usize = 6 * QUAD;

/// Whether one register holds 16 values. With AVX2 alone, the general product is faster.
fn has_wide_registers() -> bool {
    #[cfg(target_arch = "x86_64")]
    return Level::new().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Weights([f32; QUAD * QUAD]);

/// A basis, packed for this product.
pub(super) struct FewComponents {
    columns: usize,
    components: usize,
    /// Of shape (quads of columns, quads of components).
    weights: Vec<Weights>,
    /// What the sums of each quad of components start from.
    starts: Vec<Weights>,
}

/// Where each quad starts.
fn quads(length: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(QUAD)).map(move |quad| (quad * QUAD).min(length.saturating_sub(QUAD)))
}

impl FewComponents {
    /// Packs a basis of shape (columns, components), unless a general product suits it better.
    /// Each component's sum begins with its value in `starts`.
    pub fn new(basis: ArrayView2<f32>, starts: &[f32]) -> Option<Self> {
        let (columns, components) = basis.dim();
        if !(has_wide_registers()
            && (QUAD..=1024).contains(&columns)
            && components <= MOST_COMPONENTS)
        {
            return None;
        }
        let mut weights = Vec::new();
        for (quad, first_column) in quads(columns).enumerate() {
            for first_component in quads(components) {
                weights.push(Weights(std::array::from_fn(|lane| {
                    let cell = [first_column + lane % QUAD, first_component + lane / QUAD];
                    let is_repeated = cell[0] < quad * QUAD;
                    *basis.get(cell).filter(|_| !is_repeated).unwrap_or(&0.0)
                })));
            }
        }
        let starts = quads(components).map(|first| {
            Weights(std::array::from_fn(|lane| {
                let start = starts.get(first + lane / QUAD).filter(|_| lane % QUAD == 0);
                *start.unwrap_or(&0.0)
            }))
        });
        Some(Self {
            starts: starts.collect(),
            columns,
            components,
            weights,
        })
    }

    /// Projects rows that lie one after another.
    pub fn project(&self, rows: &[f32], target: &mut [f32], ahead: Ahead) {
        dispatch!(Level::new(), simd => match self.components.div_ceil(QUAD) {
            1 => self.project_bands::<_, 1>(simd, rows, target, ahead),
            2 => self.project_bands::<_, 2>(simd, rows, target, ahead),
            3 => self.project_bands::<_, 3>(simd, rows, target, ahead),
            4 => self.project_bands::<_, 4>(simd, rows, target, ahead),
            5 => self.project_bands::<_, 5>(simd, rows, target, ahead),
            _ => self.project_bands::<_, 6>(simd, rows, target, ahead),
        });
    }

    /// Takes a band of four rows at a time, and all `QUADS` quads of components.
    #[inline(always)]
    fn project_bands<S: Simd, const QUADS: usize>(
        &self,
        simd: S,
        rows: &[f32],
        target: &mut [f32],
        ahead: Ahead,
    ) {
        let (columns, components) = (self.columns, self.components);
        let bands = rows.chunks(QUAD * columns);
        let mut ahead = ahead.in_parts(bands.len());
        for (band, target) in bands.zip(target.chunks_mut(QUAD * components)) {
            ahead.fetch(simd.level());
            // A short band repeats its last row.
            let mut rows = [band; QUAD];
            for (index, row) in rows.iter_mut().enumerate() {
                *row = &band[(index * columns).min(band.len() - columns)..][..columns];
            }
            let sums =
                sums_of_band::<S, QUADS>(simd, rows, self.weights.as_chunks().0, &self.starts);
            for row in 0..QUAD {
                let Some(target) = target.get_mut(row * components..(row + 1) * components) else {
                    break;
                };
                for (first, sums) in quads(components).zip(&sums) {
                    match target[first..].first_chunk_mut() {
                        Some(quad) => *quad = sums[row],
                        None => target.copy_from_slice(&sums[row][..components]),
                    }
                }
            }
        }
    }
}

/// The projections, as (quad, row, component).
#[inline(always)]
fn sums_of_band<S: Simd, const QUADS: usize>(
    simd: S,
    rows: [&[f32]; QUAD],
    weights: &[[Weights; QUADS]],
    starts: &[Weights],
) -> [[[f32; QUAD]; QUAD]; QUADS] {
    let mut totals = [[f32x16::splat(simd, 0.0); QUAD]; QUADS];
    for (totals, starts) in totals.iter_mut().zip(&starts[..QUADS]) {
        *totals = [f32x16::from_slice(simd, &starts.0); QUAD];
    }
    for (quad, weights) in weights.iter().enumerate() {
        let first = (quad * QUAD).min(rows[0].len() - QUAD);
        for (index, row) in rows.into_iter().enumerate() {
            let values = f32x16::block_splat(f32x4::from_slice(simd, &row[first..first + QUAD]));
            for (totals, weights) in totals.iter_mut().zip(weights) {
                totals[index] = values.mul_add(f32x16::from_slice(simd, &weights.0), totals[index]);
            }
        }
    }
    let mut sums = [[[0.0; QUAD]; QUAD]; QUADS];
    for (sums, [a, b, c, d]) in sums.iter_mut().zip(totals) {
        add_neighbours(add_neighbours(a, b), add_neighbours(c, d))
            .store_slice(sums.as_flattened_mut());
    }
    sums
}

#[inline(always)]
fn add_neighbours<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> f32x16<S> {
    first.unzip_low(second) + first.unzip_high(second)
}
