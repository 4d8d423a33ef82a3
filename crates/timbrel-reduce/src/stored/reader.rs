//! Reading a file of arrays.

use std::any::Any;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use ndarray::{Array, ArrayD, Dimension};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{FORMAT_KEY, Number, VERSION, unusable};
use crate::error::{Error, Result};
use crate::source::spans;

/// A header names a handful of arrays, in under a kilobyte.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// So much of an array is checked while it is still in the cache.
const PIECE_BYTES: usize = 1 << 17;

pub(crate) fn open<T>(
    kind: &'static str,
    path: &Path,
    read: fn(&mut Reader) -> Result<T>,
) -> Result<T> {
    let file = File::open(path).map_err(|cause| Error::in_file(path, cause))?;
    Reader::new(kind, BufReader::new(file))
        .and_then(|mut reader| read(&mut reader))
        .map_err(|cause| Error::in_file(path, cause))
}

/// The arrays of a file, each read straight into its own memory. safetensors' reader needs the
/// whole file there first.
pub(crate) struct Reader {
    kind: &'static str,
    arrays: HashMap<String, Box<dyn Any>>,
}

impl Reader {
    pub fn new(kind: &'static str, mut input: impl Read) -> Result<Self> {
        let arrays = read_arrays(kind, &mut input).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => unusable(kind, "it is cut short"),
            _ => unusable(kind, cause),
        })?;
        Ok(Self { kind, arrays })
    }

    /// Whether there is such an array, with numbers of this type.
    pub fn has<T: Number>(&self, name: &str) -> bool {
        let array = self.arrays.get(name);
        array.is_some_and(|array| array.is::<ArrayD<T>>())
    }

    pub fn take<T: Number, D: Dimension>(&mut self, name: &str) -> Result<Array<T, D>> {
        let array = self.arrays.remove(name);
        array
            .and_then(|array| array.downcast::<ArrayD<T>>().ok())
            .and_then(|array| array.into_dimensionality().ok())
            .ok_or_else(|| unusable(self.kind, format!("it has no fitting array {name}")))
    }

    pub fn require(&self, is_consistent: bool) -> Result<()> {
        is_consistent
            .then_some(())
            .ok_or_else(|| unusable(self.kind, "its parts do not fit together"))
    }
}

fn read_arrays(kind: &str, input: &mut dyn Read) -> io::Result<HashMap<String, Box<dyn Any>>> {
    let header = read_header(input)?;
    check_format(&header, kind).map_err(io::Error::other)?;
    let mut arrays = HashMap::new();
    for name in header.offset_keys() {
        let info = header.info(&name).expect("the name is from this header");
        let array = match info.dtype {
            Dtype::F32 => read_array::<f32>(input, &name, info),
            Dtype::F64 => read_array::<f64>(input, &name, info),
            Dtype::U8 => read_array::<u8>(input, &name, info),
            Dtype::U64 => read_array::<u64>(input, &name, info),
            other => Err(io::Error::other(format!("its array {name} is {other}"))),
        }?;
        arrays.insert(name, array);
    }
    match input.read(&mut [0])? {
        0 => Ok(arrays),
        _ => Err(io::Error::other("it goes on after its last array")),
    }
}

fn read_header(input: &mut dyn Read) -> io::Result<Metadata> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length @ ..=MAX_HEADER_BYTES = u64::from_le_bytes(length) else {
        return Err(io::Error::other("timbrel-reduce did not write it"));
    };
    let mut header = vec![0; length as usize];
    input.read_exact(&mut header)?;
    Ok(serde_json::from_slice(&header)?)
}

fn check_format(header: &Metadata, kind: &str) -> Result<(), String> {
    let entries = header.metadata().as_ref();
    match entries.and_then(|entries| entries.get(FORMAT_KEY)?.split_once(' ')) {
        None => Err("timbrel-reduce did not write it".into()),
        Some((_, version)) if version.parse() != Ok(VERSION) => Err(format!(
            "its format is version {version}, and this timbrel reads {VERSION}: upgrade"
        )),
        Some((found, _)) if found != kind => Err(format!("its kind is {found:?}")),
        Some(_) => Ok(()),
    }
}

/// Memory is touched only as values arrive, so a false size in the header costs none.
fn read_array<T: Number>(
    input: &mut dyn Read,
    name: &str,
    info: &TensorInfo,
) -> io::Result<Box<dyn Any>> {
    let count = (info.data_offsets.1 - info.data_offsets.0) / size_of::<T>();
    let mut values = Vec::new();
    values.try_reserve_exact(count)?;
    for piece in spans(0..count, PIECE_BYTES / size_of::<T>()) {
        values.resize(piece.end, T::zeroed());
        input.read_exact(bytemuck::cast_slice_mut(&mut values[piece.clone()]))?;
        if !T::are_finite(&values[piece]) {
            let problem = format!("its array {name} holds a value that is not finite");
            return Err(io::Error::other(problem));
        }
    }
    let array = ArrayD::from_shape_vec(&info.shape[..], values).map_err(io::Error::other)?;
    Ok(Box::new(array))
}
