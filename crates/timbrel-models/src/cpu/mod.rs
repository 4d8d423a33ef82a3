//! The kernels that run the networks on a CPU.
//!
//! Activations are channels last, (image, row, frame, channel), and every kernel works on
//! [`Lanes`]: sixteen neighbouring channels. Weights are stored to match, as (block of sixteen
//! outputs, input, lane). Sums are divided by shape alone, never by the number of threads, so
//! results do not depend on that number.
//!
//! The gradients of parameters go straight to the buffers that the optimiser reads, which spares
//! candle's zeroing and adding of each one.

/// Repeats a statement for each index below a constant of at most six. Left to itself, the compiler
/// keeps such loops, and with them whole tiles in memory where registers would do.
macro_rules! unroll {
    ($index:ident < $count:expr, $body:expr) => { unroll!($index < $count, $body, 0 1 2 3 4 5) };
    ($index:ident < $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

mod chain;
mod conv;
mod dense;
mod epilogue;
mod factors;
mod matrix;
mod orthogonal;
mod patches;
mod product;
mod registers;
mod reshape;
mod rows;
mod scheme;
mod sums;
mod tiling;
mod winograd;
mod workspace;

use fearless_simd::{Simd, SimdBase, f32x16};

pub(crate) use chain::run;
pub(crate) use factors::Factors;
pub(crate) use orthogonal::orthogonalise;
pub(crate) use winograd::TransformedWeights;
pub(crate) use workspace::Workspace;

/// The number of channels that the kernels handle at once.
pub(crate) const LANES: usize = 16;

/// Sixteen neighbouring channels: one cache line.
type Lanes = [f32; LANES];

fn lanes(values: &[f32]) -> &[Lanes] {
    values.as_chunks().0
}

fn lanes_mut(values: &mut [f32]) -> &mut [Lanes] {
    values.as_chunks_mut().0
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f32x16<S> {
    f32x16::load_array_ref(simd, lanes)
}

#[inline(always)]
fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, sum: &mut Lanes, term: f32x16<S>) {
    (load(simd, sum) + term).store_array(sum);
}

/// A part for each group. They are all empty if `values` is.
fn parts<T>(values: &[T], length: usize) -> impl Iterator<Item = &[T]> {
    values.chunks(length).chain(std::iter::repeat(&[][..]))
}

fn parts_mut<T>(values: &mut [T], length: usize) -> impl Iterator<Item = &mut [T]> {
    values
        .chunks_mut(length)
        .chain(std::iter::repeat_with(Default::default))
}
