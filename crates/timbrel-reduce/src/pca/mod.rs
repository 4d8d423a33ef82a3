//! Principal component analysis.

mod ahead;
mod coarse;
mod decomposition;
mod estimates;
mod few;
mod gram;
mod incremental;
mod lanczos;
mod noise;
mod projection;
mod settings;
mod tiles;

use std::path::Path;

use ndarray::{Array1, Array2, aview0, aview1};

pub use settings::{Keep, PcaSettings};

use crate::error::{Error, Result, check_count};
use crate::scaler::Scaler;
use crate::source::{Block, Element, Source, with_array};
use crate::stored::{Parts, Reader, Stored, Writer, replace};

const NAME_SEPARATOR: &str = "\0";

/// How the variance is spread over the kept components.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    squares: Array1<f64>,
    total_squares: f64,
    rows: u64,
}

impl Spectrum {
    /// The variance along each component: scikit-learn's `explained_variance_`.
    pub fn variances(&self) -> Array1<f64> {
        &self.squares / (self.rows - 1) as f64
    }

    /// Each component's share of all the variance: scikit-learn's `explained_variance_ratio_`.
    pub fn shares(&self) -> Array1<f64> {
        &self.squares / self.total_squares.max(f64::MIN_POSITIVE)
    }

    /// What each projection is multiplied by. Whitening leaves a component without variance at 0.
    fn output_factors(&self, whiten: bool) -> Result<Array1<f64>> {
        if whiten {
            return Ok(self.variances().mapv(|variance| {
                if variance > 0.0 {
                    variance.sqrt().recip()
                } else {
                    0.0
                }
            }));
        }
        match self.squares[0].sqrt() {
            0.0 | 1e-30..1e38 => Ok(Array1::ones(self.squares.len())),
            _ => Err(Error::OutOfRange),
        }
    }
}

/// Fitted principal components, which project any rows with the same columns.
///
/// A component's sign is arbitrary, and may differ from scikit-learn's.
///
/// ```
/// use ndarray::array;
/// use timbrel_reduce::{Keep, PcaSettings};
///
/// let rows = array![[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]];
/// let (pca, projected) = PcaSettings::new(Keep::Components(1)).fit_transform(&rows)?;
/// assert!((projected[[2, 0]] - 5.0).abs() < 1e-5);
/// assert!((pca.inverse_transform(&projected)? - rows).abs().sum() < 1e-5);
/// # Ok::<(), timbrel_reduce::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Pca {
    scaler: Scaler,
    /// Of shape (columns, components), in standard layout and in the precision that fitting needed.
    basis: Block<'static>,
    spectrum: Spectrum,
    whiten: bool,
    column_names: Option<Vec<String>>,
}

impl Pca {
    /// With the names of the fitted columns. They are stored with it, so that a later table can be
    /// put in the same order.
    pub fn with_column_names(self, names: Vec<String>) -> Result<Self> {
        check_count(
            "names, one for each column",
            self.scaler.offsets.len(),
            names.len(),
        )?;
        if let Some(name) = names.iter().find(|name| name.contains(NAME_SEPARATOR)) {
            return Err(Error::setting(
                "a column's name",
                format_args!("{name:?}"),
                "without a NUL",
            ));
        }
        Ok(Self {
            column_names: Some(names),
            ..self
        })
    }

    /// The names that [`with_column_names`](Self::with_column_names) gave.
    pub fn column_names(&self) -> Option<&[String]> {
        self.column_names.as_deref()
    }

    /// The centring, and any standardising, that comes before the projection.
    pub fn scaler(&self) -> &Scaler {
        &self.scaler
    }

    /// The variance along the components.
    pub fn spectrum(&self) -> &Spectrum {
        &self.spectrum
    }

    /// Unit vectors, of shape (components, columns). In wide data, one without variance is zero.
    pub fn components(&self) -> Block<'_> {
        with_array!(&self.basis, basis => Element::wrap(basis.t().into()))
    }

    /// Gives `take` the contents of its file.
    fn with_parts<T>(&self, take: impl FnOnce(Parts) -> Result<T>) -> Result<T> {
        let whiten = u64::from(self.whiten);
        let names = self.column_names().map(|names| names.join(NAME_SEPARATOR));
        let mut writer = Writer::new("pca");
        if let Some(names) = &names {
            writer.add("column_names", aview1(names.as_bytes()));
        }
        self.scaler.write(&mut writer);
        with_array!(&self.basis, basis => writer.add("basis", basis.view()));
        writer.add("squares", self.spectrum.squares.view());
        writer.add("total_squares", aview0(&self.spectrum.total_squares));
        writer.add("rows", aview0(&self.spectrum.rows));
        writer.add("whiten", aview0(&whiten));
        take(writer.finish()?)
    }
}

impl Stored for Pca {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.with_parts(|parts| Ok(parts.concat()))
    }

    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.with_parts(|parts| replace(path.as_ref(), &parts))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let reader = Reader::new("pca", bytes)?;
        let single = reader
            .get("basis")
            .map(|basis: Array2<f32>| Block::F32(basis.into()));
        let pca = Self {
            scaler: Scaler::read(&reader)?,
            basis: single.or_else(|_| {
                reader
                    .get("basis")
                    .map(|basis: Array2<f64>| Block::F64(basis.into()))
            })?,
            spectrum: Spectrum {
                squares: reader.get("squares")?,
                total_squares: reader.get("total_squares")?.into_scalar(),
                rows: reader.get("rows")?.into_scalar(),
            },
            whiten: reader.get::<u64, _>("whiten")?.into_scalar() != 0,
            column_names: None,
        };
        let (columns, Spectrum { squares, rows, .. }) = (pca.scaler.offsets.len(), &pca.spectrum);
        reader.require(
            pca.basis.size() == (columns, squares.len())
                && (1..=columns).contains(&squares.len())
                && *rows >= 2,
        )?;
        let Ok(names): Result<Array1<u8>> = reader.get("column_names") else {
            return Ok(pca);
        };
        let names = String::from_utf8_lossy(&names.to_vec()).into_owned();
        pca.with_column_names(names.split(NAME_SEPARATOR).map(str::to_owned).collect())
    }
}
