//! The envelope of models and checkpoints: a safetensors file with one versioned JSON header.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Error;
use crate::network::all_finite;
use crate::parameter::Slot;

/// One key, because safetensors writes several in a random order, and files should be repeatable.
const KEY: &str = "timbrel";

/// A kind of file, at the latest version of its format.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub kind: &'static str,
    pub version: u64,
}

impl Format {
    pub fn damaged(self, problem: impl ToString) -> Error {
        Error::Damaged {
            kind: self.kind,
            problem: problem.to_string(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Writer(Vec<(String, Dtype, Vec<usize>, Vec<u8>)>);

impl Writer {
    /// Adds an array given in its order in memory.
    pub fn array(&mut self, prefix: &str, slot: &Slot, blocked: &[f32]) {
        let bytes = slot.unblock_to(blocked, f32::to_le_bytes).into_flattened();
        self.0.push((
            format!("{prefix}{}", slot.name),
            Dtype::F32,
            slot.shape.clone(),
            bytes,
        ));
    }

    pub fn bytes(&mut self, name: String, bytes: &[u8]) {
        self.0
            .push((name, Dtype::U8, vec![bytes.len()], bytes.to_vec()));
    }

    pub fn finish(self, format: Format, header: &impl Serialize) -> Vec<u8> {
        let envelope = json!({ "kind": format.kind, "version": format.version, "header": header });
        let views = self.0.iter().map(|(name, dtype, shape, bytes)| {
            (
                name,
                TensorView::new(*dtype, shape.clone(), bytes)
                    .expect("the bytes were made from the shape"),
            )
        });
        let metadata = HashMap::from([(KEY.to_owned(), envelope.to_string())]);
        safetensors::serialize(views, Some(metadata)).expect("the views are whole")
    }
}

/// An opened file. safetensors has checked that every array lies inside it.
pub(crate) struct Reader<'a> {
    format: Format,
    tensors: SafeTensors<'a>,
}

impl<'a> Reader<'a> {
    pub fn open<H: DeserializeOwned>(format: Format, bytes: &'a [u8]) -> Result<(Self, H), Error> {
        let unreadable =
            |error| format.damaged(format!("it is cut short or of another type ({error})"));
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let text = metadata
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(KEY));
        let text =
            text.ok_or_else(|| format.damaged("it is a safetensors file from another program"))?;
        let envelope: Value = serde_json::from_str(text).map_err(|error| format.damaged(error))?;
        if envelope["kind"] != format.kind {
            return Err(format.damaged(format!("its kind is {}", envelope["kind"])));
        }
        match envelope["version"].as_u64() {
            Some(found) if found > format.version => {
                return Err(Error::NewerFormat {
                    found,
                    supported: format.version,
                });
            }
            Some(1..) => {}
            _ => return Err(format.damaged("it has no format version")),
        }
        let header = H::deserialize(&envelope["header"]).map_err(|error| format.damaged(error))?;
        Ok((
            Self {
                format,
                tensors: SafeTensors::deserialize(bytes).map_err(unreadable)?,
            },
            header,
        ))
    }

    /// An array in its order in memory. Only what the file really holds is allocated.
    pub fn array(&self, prefix: &str, slot: &Slot) -> Result<Vec<f32>, Error> {
        let name = format!("{prefix}{}", slot.name);
        let view = self
            .tensors
            .tensor(&name)
            .map_err(|_| self.format.damaged(format!("the array {name} is missing")))?;
        if view.dtype() != Dtype::F32 || view.shape() != slot.shape {
            let (dtype, shape) = (view.dtype(), view.shape());
            return Err(self.format.damaged(format!(
                "{name} is {dtype} {shape:?} where its layer needs F32 {:?}",
                slot.shape
            )));
        }
        let blocked = slot.block_from(view.data().as_chunks().0, f32::from_le_bytes);
        let negative = name.ends_with("variance") && blocked.iter().any(|&value| value < 0.0);
        if negative || !all_finite(&blocked) {
            let kind = if negative { "negative" } else { "not finite" };
            return Err(self
                .format
                .damaged(format!("{name} holds a value that is {kind}")));
        }
        Ok(blocked)
    }

    /// The bytes of each array whose name has a prefix, by the rest of its name.
    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.tensors.iter().filter_map(move |(name, view)| {
            Some((name.strip_prefix(prefix)?.to_owned(), view.data().to_vec()))
        })
    }
}

/// Replaces a file whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let written = AtomicWriteFile::open(path).and_then(|mut file| {
        file.write_all(bytes)?;
        file.commit()
    });
    written.map_err(|error| Error::from(error).in_file(path))
}

pub(crate) fn read<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Error> {
    std::fs::read(path)
        .map_err(Error::from)
        .and_then(|bytes| parse(&bytes))
        .map_err(|error| error.in_file(path))
}
