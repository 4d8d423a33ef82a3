//! Writing a file of arrays.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use ndarray::{ArrayView, Dimension};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{FORMAT_KEY, Number, VERSION, unusable};
use crate::error::{Error, Result};

struct Tensor<'a> {
    name: &'static str,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

/// Lays out a file as safetensors does. That crate either copies the arrays, which can be gigabytes,
/// or writes a file that it never syncs.
#[derive(Default)]
pub(crate) struct Writer<'a> {
    tensors: Vec<Tensor<'a>>,
}

impl<'a> Writer<'a> {
    pub fn with<T: Number, D: Dimension>(
        self,
        name: &'static str,
        values: ArrayView<'a, T, D>,
    ) -> Self {
        let bytes = bytes_of(&values).into();
        self.with_bytes::<T>(name, values.shape(), bytes)
    }

    /// For values that are made only to be written.
    pub fn with_copy<T: Number, D: Dimension>(
        self,
        name: &'static str,
        values: ArrayView<T, D>,
    ) -> Self {
        let bytes = bytes_of(&values).to_vec().into();
        self.with_bytes::<T>(name, values.shape(), bytes)
    }

    fn with_bytes<T: Number>(
        mut self,
        name: &'static str,
        shape: &[usize],
        bytes: Cow<'a, [u8]>,
    ) -> Self {
        self.tensors.push(Tensor {
            name,
            dtype: T::DTYPE,
            shape: shape.to_vec(),
            bytes,
        });
        self
    }

    /// The contents of the file, in order.
    pub fn finish(mut self, kind: &'static str) -> Result<Vec<Cow<'a, [u8]>>> {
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
        let format = HashMap::from([(FORMAT_KEY.to_owned(), format!("{kind} {VERSION}"))]);
        let metadata =
            Metadata::new(Some(format), infos.collect()).map_err(|cause| unusable(kind, cause))?;
        let mut header = serde_json::to_vec(&metadata).map_err(|cause| unusable(kind, cause))?;
        header.resize(header.len().next_multiple_of(8), b' ');
        header.splice(..0, (header.len() as u64).to_le_bytes());
        let arrays = self.tensors.into_iter().map(|tensor| tensor.bytes);
        Ok([header.into()].into_iter().chain(arrays).collect())
    }
}

fn bytes_of<'a, T: Number, D: Dimension>(values: &ArrayView<'a, T, D>) -> &'a [u8] {
    let values = values.to_slice();
    bytemuck::cast_slice(values.expect("fitted arrays are in standard layout"))
}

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
