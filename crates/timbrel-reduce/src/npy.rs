//! NumPy files, read a rectangle at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use ndarray::{Array2, ShapeBuilder};
use ndarray_npy::npy::header::Header;

use crate::error::{Error, Result};
use crate::source::{Block, Source};

/// A two-dimensional `.npy` file of `f32` or `f64`, in C or Fortran order and either byte order.
///
/// ```
/// use timbrel_reduce::{Keep, NpyFile, PcaSettings};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("clips.npy");
/// ndarray_npy::write_npy(&path, &ndarray::Array2::<f32>::eye(5))?;
/// let (projected, _) = PcaSettings::new(Keep::Components(2)).project(&NpyFile::open(&path)?)?;
/// assert_eq!(projected.dim(), (5, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct NpyFile {
    path: PathBuf,
    file: Arc<Mutex<File>>,
    data_offset: u64,
    size: (usize, usize),
    is_double: bool,
    is_fortran: bool,
    is_byte_swapped: bool,
}

impl NpyFile {
    /// Reads the header, and checks that the file holds all that it promises.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read_header(path).map_err(|cause| Error::in_file(path, cause))
    }

    fn read_header(path: &Path) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut file = File::open(path)?;
        let header =
            Header::from_reader(&mut file).map_err(|cause| format!("not a .npy file ({cause})"))?;
        let descriptor = &header.type_descriptor;
        let Some(name @ ("<f4" | "<f8" | ">f4" | ">f8")) =
            descriptor.as_string().map(String::as_str)
        else {
            return Err(format!(
                "its values are of type {descriptor}: save them as float32 or float64"
            )
            .into());
        };
        let &[rows, columns] = header.shape.as_slice() else {
            return Err(format!(
                "its shape is {:?}: reshape it to (rows, columns)",
                header.shape
            )
            .into());
        };
        let (is_double, data_offset) = (name.ends_with('8'), file.stream_position()?);
        let promised =
            (rows as u128 * columns as u128).saturating_mul(if is_double { 8 } else { 4 });
        let present = file.metadata()?.len().saturating_sub(data_offset);
        if promised != present.into() {
            return Err(format!("{rows} rows of {columns} columns need {promised} bytes, but it has {present}: save it again").into());
        }
        Ok(Self {
            path: path.to_owned(),
            file: Arc::new(Mutex::new(file)),
            data_offset,
            size: (rows, columns),
            is_double,
            is_fortran: header.layout.is_fortran(),
            is_byte_swapped: name.starts_with('>') != cfg!(target_endian = "big"),
        })
    }

    fn read<T: Pod>(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Array2<T>> {
        let shape = (rows.len(), columns.len()).set_f(self.is_fortran);
        let mut values = vec![T::zeroed(); rows.len() * columns.len()];
        // A line is what lies together in the file: a row, or in Fortran order a column.
        let (lines, part, line_length) = if self.is_fortran {
            (columns, rows, self.size.0)
        } else {
            (rows, columns, self.size.1)
        };
        let run_length = if part.len() == line_length {
            values.len()
        } else {
            part.len()
        };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        for (line, run) in lines.zip(values.chunks_mut(run_length.max(1))) {
            let first_value = line as u64 * line_length as u64 + part.start as u64;
            file.seek(SeekFrom::Start(
                self.data_offset + first_value * size_of::<T>() as u64,
            ))
            .and_then(|_| file.read_exact(bytemuck::cast_slice_mut(run)))
            .map_err(|cause| Error::in_file(&self.path, cause))?;
        }
        drop(file);
        if self.is_byte_swapped {
            values
                .iter_mut()
                .for_each(|value| bytemuck::bytes_of_mut(value).reverse());
        }
        Ok(Array2::from_shape_vec(shape, values).expect("the values were counted from the shape"))
    }
}

impl Source for NpyFile {
    fn size(&self) -> (usize, usize) {
        self.size
    }

    fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Block<'_>> {
        Ok(if self.is_double {
            Block::F64(self.read(rows, columns)?.into())
        } else {
            Block::F32(self.read(rows, columns)?.into())
        })
    }
}
