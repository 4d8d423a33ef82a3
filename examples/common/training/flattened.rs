//! Examples as the short vectors that a dense net takes.

use anyhow::Result;
use ndarray::Array2;
use rayon::prelude::*;
use timbrel_reduce::{Keep, PcaSettings, Scaler};

use super::{Example, Examples};
use crate::reduced::Reducer;

/// The most examples, and the most values, that a reducer is fitted on.
const MOST_ROWS: usize = 2000;
const MOST_VALUES: usize = 1 << 28;

/// Other examples, standardised and perhaps projected.
pub struct Flattened {
    examples: Box<dyn Examples>,
    reducer: Reducer,
}

impl Flattened {
    /// Fits a scaler, or a PCA that keeps so much, on the first training examples.
    pub fn fit(examples: Box<dyn Examples>, keep: Option<Keep>) -> Result<Self> {
        let columns = examples.training(0)?.features.len();
        let count = examples
            .distinct()
            .unwrap_or(usize::MAX)
            .min(MOST_ROWS)
            .min(MOST_VALUES / columns);
        let mut values = vec![0.0; count * columns];
        values
            .par_chunks_mut(columns)
            .enumerate()
            .try_for_each(|(index, row)| {
                row.iter_mut()
                    .zip(examples.training(index as u64)?.features)
                    .for_each(|(cell, value)| *cell = value);
                anyhow::Ok(())
            })?;
        let rows = Array2::from_shape_vec((count, columns), values)?;
        let reducer = match keep {
            Some(keep) => Reducer::Pca(
                PcaSettings {
                    standardise: true,
                    ..PcaSettings::new(keep)
                }
                .fit(&rows)?,
            ),
            None => Reducer::Scaler(Scaler::standard(&rows)?),
        };
        Ok(Self { examples, reducer })
    }

    /// What must travel with the network.
    pub fn reducer(&self) -> &Reducer {
        &self.reducer
    }

    fn flatten(&self, example: Example) -> Result<Example> {
        Ok(Example {
            features: self.reducer.input_of(&example.features)?,
            ..example
        })
    }
}

impl Examples for Flattened {
    fn classes(&self) -> &[String] {
        self.examples.classes()
    }

    fn training(&self, index: u64) -> Result<Example> {
        self.flatten(self.examples.training(index)?)
    }

    fn distinct(&self) -> Option<usize> {
        self.examples.distinct()
    }

    fn validation_performers(&self) -> Vec<usize> {
        self.examples.validation_performers()
    }

    fn validation(&self, most: usize) -> Result<Vec<Example>> {
        self.examples
            .validation(most)?
            .into_par_iter()
            .map(|example| self.flatten(example))
            .collect()
    }
}

impl std::fmt::Debug for Flattened {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Flattened")
            .field("reducer", &self.reducer)
            .finish_non_exhaustive()
    }
}
