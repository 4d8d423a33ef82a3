//! Channels as plain slices, for loops that the compiler can vectorise.

use std::borrow::Cow;

use ndarray::ArrayView2;

/// Independent running sums, enough to fill the vector units.
const LANES: usize = 16;

/// Each channel of `samples`. Only a channel that is not contiguous is copied.
pub(crate) fn rows(samples: ArrayView2<'_, f32>) -> Vec<Cow<'_, [f32]>> {
    samples
        .into_outer_iter()
        .map(|row| {
            row.to_slice()
                .map_or_else(|| row.to_vec().into(), Cow::from)
        })
        .collect()
}

/// The sum of `term` over the pairs of `a` and `b`, which have one length.
#[inline]
pub(crate) fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    sums.into_iter().chain(rest).sum()
}
