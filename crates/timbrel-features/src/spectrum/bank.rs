//! Filters that each weigh a run of neighbouring bins.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::splat;

#[derive(Clone, Debug, Default)]
pub(crate) struct FilterBank {
    /// Each filter's first bin, and where its weights lie.
    filters: Vec<(usize, Range<usize>)>,
    weights: Vec<f32>,
}

impl FilterBank {
    pub(crate) fn push(&mut self, first_bin: usize, weights: impl IntoIterator<Item = f32>) {
        let start = self.weights.len();
        self.weights.extend(weights);
        self.filters.push((first_bin, start..self.weights.len()));
    }

    pub(crate) fn len(&self) -> usize {
        self.filters.len()
    }

    pub(crate) fn empty_filters(&self) -> usize {
        let is_empty = |span: &Range<usize>| !self.weights[span.clone()].iter().any(|&w| w > 0.0);
        self.filters
            .iter()
            .filter(|(_, span)| is_empty(span))
            .count()
    }

    /// The weighted sum of `bins` under each filter.
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(&self, simd: S, bins: &[S::f32s], sums: &mut [S::f32s]) {
        for ((first_bin, span), sum) in self.filters.iter().zip(sums) {
            let weights = &self.weights[span.clone()];
            let bins = &bins[*first_bin..][..weights.len()];
            // Two sums, so that an addition need not wait for the one before.
            let (mut even, mut odd) = (splat(simd, 0.0), splat(simd, 0.0));
            let ((bin_pairs, last_bin), (weight_pairs, last_weight)) =
                (bins.as_chunks::<2>(), weights.as_chunks::<2>());
            for (bins, weights) in bin_pairs.iter().zip(weight_pairs) {
                even = bins[0].mul_add(weights[0], even);
                odd = bins[1].mul_add(weights[1], odd);
            }
            if let ([bin], [weight]) = (last_bin, last_weight) {
                even = bin.mul_add(*weight, even);
            }
            *sum = even + odd;
        }
    }
}
