//! Fitted things to and from bytes and files, as versioned safetensors.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use bytemuck::Pod;
use ndarray::{Array, ArrayView, Dimension, IxDyn};
use safetensors::{Dtype, SafeTensors, View};

use crate::error::{Error, Result};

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
        let (path, bytes) = (path.as_ref(), self.to_bytes()?);
        let write = |mut file: AtomicWriteFile| file.write_all(&bytes).and_then(|()| file.commit());
        AtomicWriteFile::open(path)
            .and_then(write)
            .map_err(|cause| Error::in_file(path, cause))
    }

    /// Reads what [`save`](Self::save) wrote.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::in_file(path, cause))?;
        Self::from_bytes(&bytes).map_err(|cause| Error::in_file(path, cause))
    }
}

pub(crate) trait Number: Pod {
    const DTYPE: Dtype;
}

impl Number for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Number for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

impl Number for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Number for u64 {
    const DTYPE: Dtype = Dtype::U64;
}

struct Tensor<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: &'a [u8],
}

impl View for Tensor<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        self.bytes.into()
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}

pub(crate) struct Writer<'a> {
    kind: &'static str,
    tensors: Vec<(&'static str, Tensor<'a>)>,
}

impl<'a> Writer<'a> {
    pub fn new(kind: &'static str) -> Self {
        Self {
            kind,
            tensors: Vec::new(),
        }
    }

    pub fn add<T: Number, D: Dimension>(
        &mut self,
        name: &'static str,
        values: ArrayView<'a, T, D>,
    ) {
        let bytes = bytemuck::cast_slice(
            values
                .to_slice()
                .expect("fitted arrays are in standard layout"),
        );
        self.tensors.push((
            name,
            Tensor {
                dtype: T::DTYPE,
                shape: values.shape().to_vec(),
                bytes,
            },
        ));
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let metadata = HashMap::from([(FORMAT_KEY.to_owned(), format!("{} {VERSION}", self.kind))]);
        safetensors::serialize(self.tensors, Some(metadata))
            .map_err(|cause| unusable(self.kind, cause))
    }
}

pub(crate) struct Reader<'a> {
    kind: &'static str,
    tensors: SafeTensors<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(kind: &'static str, bytes: &'a [u8]) -> Result<Self> {
        let (_, header) =
            SafeTensors::read_metadata(bytes).map_err(|cause| unusable(kind, cause))?;
        let format = header
            .metadata()
            .as_ref()
            .and_then(|metadata| metadata.get(FORMAT_KEY)?.split_once(' '));
        match format {
            None => Err(unusable(kind, "timbrel-reduce did not write it")),
            Some((_, version)) if version.parse() != Ok(VERSION) => Err(unusable(
                kind,
                format!(
                    "its format is version {version}, and this timbrel reads {VERSION}: upgrade"
                ),
            )),
            Some((found, _)) if found != kind => {
                Err(unusable(kind, format!("its kind is {found:?}")))
            }
            Some(_) => {
                let tensors =
                    SafeTensors::deserialize(bytes).map_err(|cause| unusable(kind, cause))?;
                Ok(Self { kind, tensors })
            }
        }
    }

    pub fn get<T: Number, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        let tensor = self
            .tensors
            .tensor(name)
            .map_err(|cause| unusable(self.kind, cause))?;
        self.require(tensor.dtype() == T::DTYPE)?;
        let values = tensor
            .data()
            .chunks_exact(size_of::<T>())
            .map(bytemuck::pod_read_unaligned);
        Array::from_shape_vec(IxDyn(tensor.shape()), values.collect())
            .and_then(Array::into_dimensionality)
            .map_err(|cause| unusable(self.kind, cause))
    }

    pub fn require(&self, is_consistent: bool) -> Result<()> {
        is_consistent
            .then_some(())
            .ok_or_else(|| unusable(self.kind, "its parts do not fit together"))
    }
}

fn unusable(kind: &'static str, reason: impl ToString) -> Error {
    Error::Format {
        kind,
        reason: reason.to_string(),
    }
}
