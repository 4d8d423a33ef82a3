//! Fitted things to and from bytes and files, as versioned safetensors.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use bytemuck::Pod;
use ndarray::{Array, ArrayView, Dimension, IxDyn};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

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
        replace(path.as_ref(), &[self.to_bytes()?.into()])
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
    name: &'static str,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: &'a [u8],
}

/// Lays out a file as safetensors does. That crate either copies the arrays, which can be gigabytes,
/// or writes a file that it never syncs.
pub(crate) struct Writer<'a> {
    kind: &'static str,
    tensors: Vec<Tensor<'a>>,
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
        let slice = values.to_slice();
        self.tensors.push(Tensor {
            name,
            dtype: T::DTYPE,
            shape: values.shape().to_vec(),
            bytes: bytemuck::cast_slice(slice.expect("fitted arrays are in standard layout")),
        });
    }

    pub fn finish(mut self) -> Result<Parts<'a>> {
        // With the widest numbers first, every array is aligned.
        self.tensors
            .sort_by_key(|tensor| (Reverse(tensor.dtype), tensor.name));
        let mut end = 0;
        let infos = self.tensors.iter().map(|tensor| {
            end += tensor.bytes.len();
            let info = TensorInfo {
                dtype: tensor.dtype,
                shape: tensor.shape.clone(),
                data_offsets: (end - tensor.bytes.len(), end),
            };
            (tensor.name.to_owned(), info)
        });
        let format = HashMap::from([(FORMAT_KEY.to_owned(), format!("{} {VERSION}", self.kind))]);
        let metadata = Metadata::new(Some(format), infos.collect())
            .map_err(|cause| unusable(self.kind, cause))?;
        let mut header =
            serde_json::to_vec(&metadata).map_err(|cause| unusable(self.kind, cause))?;
        header.resize(header.len().next_multiple_of(8), b' ');
        header.splice(..0, (header.len() as u64).to_le_bytes());
        let arrays = self.tensors.iter().map(|tensor| tensor.bytes.into());
        Ok([header.into()].into_iter().chain(arrays).collect())
    }
}

/// The contents of a file, in order.
pub(crate) type Parts<'a> = Vec<Cow<'a, [u8]>>;

/// Replaces a file whole or not at all.
pub(crate) fn replace(path: &Path, parts: &[Cow<'_, [u8]>]) -> Result<()> {
    let write = |mut file: AtomicWriteFile| {
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.commit()
    };
    AtomicWriteFile::open(path)
        .and_then(write)
        .map_err(|cause| Error::in_file(path, cause))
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
