//! The mean and variance of each column.

use std::ops::Range;

use ndarray::{Array1, Axis, Zip};

use crate::error::Result;
use crate::source::{SPAN, Source, blame, rows_per_block, spans, with_array};
use crate::sums::Sums;

/// Means, and variances that divide by the number of rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moments {
    pub means: Array1<f64>,
    pub variances: Array1<f64>,
}

impl Moments {
    /// The moments of some rows, of which there must be at least one.
    pub fn of(source: &dyn Source, rows: Range<usize>) -> Result<Self> {
        let mut all = Self::default();
        for columns in spans(0..source.size().1, SPAN) {
            // Measured from the first row, a constant column has a variance of exactly zero.
            let origins = source
                .block(rows.start..rows.start + 1, columns.clone())?
                .to_f64()
                .remove_axis(Axis(0));
            let origin_values = origins.to_vec();
            let mut sums = Sums::zeros(columns.len());
            for rows in spans(rows.clone(), rows_per_block(columns.len())) {
                with_array!(source.block(rows, columns.clone())?, values => sums.add(values.view(), &origin_values));
            }
            if !sums.are_finite() {
                return Err(blame(source, rows, columns));
            }
            all = all.followed_by(Self::from_sums(origins, &sums, rows.len()));
        }
        Ok(all)
    }

    pub fn from_sums(origins: Array1<f64>, sums: &Sums, rows: usize) -> Self {
        let shifts = &sums.plain / rows as f64;
        let variances = Zip::from(&sums.squares)
            .and(&shifts)
            .map_collect(|square, shift| (square / rows as f64 - shift * shift).max(0.0));
        Self {
            means: origins + shifts,
            variances,
        }
    }

    /// These columns, and then the others.
    pub fn followed_by(mut self, others: Self) -> Self {
        for (ours, theirs) in [
            (&mut self.means, others.means),
            (&mut self.variances, others.variances),
        ] {
            ours.append(Axis(0), theirs.view())
                .expect("vectors of any length can be joined");
        }
        self
    }
}
