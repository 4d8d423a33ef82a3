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

use ndarray::{Array1, Ix1, Ix2, aview0, aview1};

pub use settings::{Keep, PcaSettings};

use crate::error::{Error, Result, check_count};
use crate::scaler::Scaler;
use crate::source::{Block, Element, Source, with_array};
use crate::stored::{Reader, Writer, stored_as};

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

    fn write<'a>(&'a self, mut writer: Writer<'a>) -> Writer<'a> {
        if let Some(names) = self.column_names() {
            let names = names.join(NAME_SEPARATOR);
            writer = writer.with_copy("column_names", aview1(names.as_bytes()));
        }
        let writer = with_array!(&self.basis, basis => writer.with("basis", basis.view()));
        (self.scaler.write(writer))
            .with("squares", self.spectrum.squares.view())
            .with("total_squares", aview0(&self.spectrum.total_squares))
            .with("rows", aview0(&self.spectrum.rows))
            .with_copy("whiten", aview0(&u64::from(self.whiten)))
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let pca = Self {
            scaler: Scaler::read(reader)?,
            basis: if reader.has::<f32>("basis") {
                Block::F32(reader.take::<_, Ix2>("basis")?.into())
            } else {
                Block::F64(reader.take::<_, Ix2>("basis")?.into())
            },
            spectrum: Spectrum {
                squares: reader.take("squares")?,
                total_squares: reader.take("total_squares")?.into_scalar(),
                rows: reader.take("rows")?.into_scalar(),
            },
            whiten: reader.take::<u64, _>("whiten")?.into_scalar() != 0,
            column_names: None,
        };
        let (columns, Spectrum { squares, rows, .. }) = (pca.scaler.offsets.len(), &pca.spectrum);
        reader.require(
            pca.basis.size() == (columns, squares.len())
                && (1..=columns).contains(&squares.len())
                && *rows >= 2,
        )?;
        if !reader.has::<u8>("column_names") {
            return Ok(pca);
        }
        let names = reader.take::<u8, Ix1>("column_names")?.to_vec();
        let names = String::from_utf8_lossy(&names);
        pca.with_column_names(names.split(NAME_SEPARATOR).map(str::to_owned).collect())
    }
}

stored_as!(Pca, "pca");
