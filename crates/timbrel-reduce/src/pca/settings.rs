//! What PCA can be asked for, and the ways to fit it.

use ndarray::{Array2, ArrayView1};

use super::decomposition::Decomposition;
use super::tiles::is_wide;
use super::{Pca, Spectrum};
use crate::error::{Error, Result, check_size};
use crate::source::Source;

/// How many components PCA keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Keep {
    /// This many.
    Components(usize),
    /// The fewest that hold more than this share of the variance. A share of 1 keeps all.
    Variance(f64),
    /// As many as the shorter side of the data is long.
    All,
}

impl Keep {
    pub(super) fn check(self, (rows, columns): (usize, usize)) -> Result<()> {
        check_size((rows, columns), 2)?;
        match self {
            Self::Components(count) if !(1..=rows.min(columns)).contains(&count) => {
                let expected = format_args!(
                    "from 1 to {}, for {rows} rows of {columns} columns",
                    rows.min(columns)
                );
                Err(Error::setting("the number of components", count, expected))
            }
            Self::Variance(share) if !(share > 0.0 && share <= 1.0) => Err(Error::setting(
                "the share of the variance",
                share,
                "above 0 and at most 1, such as 0.9",
            )),
            _ => Ok(()),
        }
    }

    /// Whether this is sure to keep all of `available` components.
    pub(super) fn is_all(self, available: usize) -> bool {
        [Self::All, Self::Variance(1.0), Self::Components(available)].contains(&self)
    }

    /// The count, given all eigenvalues from the largest down.
    pub(super) fn count(self, squares: ArrayView1<f64>) -> usize {
        let share = match self {
            Self::Components(count) => return count,
            Self::All | Self::Variance(1.0) => return squares.len(),
            Self::Variance(share) => share,
        };
        let (wanted, mut sum) = (share * squares.sum(), 0.0);
        let are_too_few = |&&square: &&f64| {
            sum += square;
            sum <= wanted && wanted > 0.0
        };
        squares
            .len()
            .min(1 + squares.iter().take_while(are_too_few).count())
    }
}

/// How to fit a [`Pca`].
///
/// Every projection is within 1e-3 of the exact one. The method follows from the shape of the data,
/// and memory beyond the results grows only with the square of the shorter side. An iteration for a
/// few components also holds up to 256 MiB of centred data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PcaSettings {
    /// How many components to keep.
    pub keep: Keep,
    /// Whether to give every column a variance of 1 first. Without it, the columns with the largest
    /// unit decide the components.
    pub standardise: bool,
    /// Whether to give every projection a variance of 1.
    pub whiten: bool,
}

impl PcaSettings {
    /// Plain PCA, as in scikit-learn: the columns are centred, and nothing is scaled.
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            standardise: false,
            whiten: false,
        }
    }

    /// Finds the components.
    pub fn fit(&self, rows: &dyn Source) -> Result<Pca> {
        self.finish(self.decompose(rows)?, rows)
    }

    /// Finds the components, and projects the same rows on them.
    pub fn fit_transform(&self, rows: &dyn Source) -> Result<(Pca, Array2<f32>)> {
        let decomposition = self.decompose(rows)?;
        let known = is_wide(rows)
            .then(|| self.wide_projections(&decomposition, rows))
            .transpose()?;
        let pca = self.finish(decomposition, rows)?;
        let projected =
            known.map_or_else(|| pca.transform(rows), |(projected, _)| Ok(projected))?;
        Ok((pca, projected))
    }

    /// The projections of [`fit_transform`](Self::fit_transform), without the model.
    ///
    /// The components of wide data can be as large as the data, and this never forms them.
    pub fn project(&self, rows: &dyn Source) -> Result<(Array2<f32>, Spectrum)> {
        if is_wide(rows) {
            return self.wide_projections(&self.decompose(rows)?, rows);
        }
        let (pca, projected) = self.fit_transform(rows)?;
        Ok((projected, pca.spectrum))
    }

    fn decompose(&self, rows: &dyn Source) -> Result<Decomposition> {
        self.keep.check(rows.size())?;
        Decomposition::quickest(rows, self.standardise, self.keep)
    }

    fn finish(&self, decomposition: Decomposition, rows: &dyn Source) -> Result<Pca> {
        Ok(Pca {
            basis: decomposition.basis(rows)?,
            spectrum: spectrum(&decomposition, rows),
            scaler: decomposition.scaler,
            whiten: self.whiten,
            column_names: None,
        })
    }

    /// The eigenvectors of wide data are its projections, but for their lengths.
    fn wide_projections(
        &self,
        decomposition: &Decomposition,
        rows: &dyn Source,
    ) -> Result<(Array2<f32>, Spectrum)> {
        let spectrum = spectrum(decomposition, rows);
        let lengths = spectrum.squares.sqrt() * spectrum.output_factors(self.whiten)?;
        let projected = (&decomposition.vectors.t() * &lengths)
            .as_standard_layout()
            .mapv(|value| value as f32);
        Ok((projected, spectrum))
    }
}

fn spectrum(decomposition: &Decomposition, rows: &dyn Source) -> Spectrum {
    Spectrum {
        squares: decomposition.squares.clone(),
        total_squares: decomposition.total_squares,
        rows: rows.size().0 as u64,
    }
}
