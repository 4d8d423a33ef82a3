//! Fitted things to and from bytes and files, as versioned safetensors.

mod reader;
mod writer;

use std::path::Path;

use bytemuck::Pod;
use ndarray::{Axis, aview1};
use safetensors::Dtype;

pub(crate) use reader::{Reader, open};
pub(crate) use writer::{Writer, replace};

use crate::error::{Error, Result};
use crate::source::all_finite;

const VERSION: u32 = 1;

/// The one key of the metadata, whose value is the kind and the version, such as `pca 1`.
const FORMAT_KEY: &str = "timbrel-reduce";

/// Something fitted that can be saved, and gives the same output when it is loaded.
///
/// ```
/// use timbrel_reduce::{Scaler, Stored};
///
/// let scaler = Scaler::standard(&ndarray::array![[1.0], [2.0]])?;
/// assert_eq!(Scaler::from_bytes(&scaler.to_bytes()?)?, scaler);
/// # Ok::<(), timbrel_reduce::Error>(())
/// ```
pub trait Stored: Sized {
    /// The contents of its file, which can also be embedded in another.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Writes its file. A failure leaves any earlier file as it was.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        replace(path.as_ref(), &[self.to_bytes()?.into()])
    }

    /// Reads what [`save`](Self::save) wrote.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::in_file(path, cause))?;
        Self::from_bytes(&bytes).map_err(|cause| Error::in_file(path, cause))
    }
}

/// Implements [`Stored`] through a type's `write` and `read`, so that no file is held in memory.
macro_rules! stored_as {
    ($fitted:ty, $kind:literal) => {
        impl $crate::Stored for $fitted {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                Ok(self.write(Writer::default()).finish($kind)?.concat())
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                Self::read(&mut Reader::new($kind, bytes)?)
            }

            fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
                let parts = self.write(Writer::default()).finish($kind)?;
                $crate::stored::replace(path.as_ref(), &parts)
            }

            fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
                $crate::stored::open($kind, path.as_ref(), Self::read)
            }
        }
    };
}
pub(crate) use stored_as;

pub(crate) trait Number: Pod {
    const DTYPE: Dtype;

    fn are_finite(_values: &[Self]) -> bool {
        true
    }
}

impl Number for f32 {
    const DTYPE: Dtype = Dtype::F32;

    fn are_finite(values: &[Self]) -> bool {
        all_finite(aview1(values).insert_axis(Axis(0)))
    }
}

impl Number for f64 {
    const DTYPE: Dtype = Dtype::F64;

    fn are_finite(values: &[Self]) -> bool {
        all_finite(aview1(values).insert_axis(Axis(0)))
    }
}

impl Number for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Number for u64 {
    const DTYPE: Dtype = Dtype::U64;
}

fn unusable(kind: &'static str, problem: impl ToString) -> Error {
    Error::Format {
        kind,
        problem: problem.to_string(),
    }
}
