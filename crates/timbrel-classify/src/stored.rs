//! Models to and from bytes and files, as versioned JSON.

use std::io::BufWriter;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
struct Envelope<M> {
    kind: String,
    version: u32,
    model: M,
}

/// A fitted model that can be saved, and gives the same output when it is loaded.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::{Stored, Svm, SvmSettings};
///
/// let svm = SvmSettings::default().fit(array![[0.0], [1.0]].view(), &[0, 1])?;
/// assert_eq!(Svm::from_bytes(&svm.to_bytes()?)?, svm);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
pub trait Stored: Serialize + DeserializeOwned {
    /// The name of this kind of model in a file.
    const KIND: &'static str;

    /// Whether the model's parts fit together. Loading refuses one whose parts do not.
    fn is_consistent(&self) -> bool;

    /// The contents of the model's file.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&Envelope::of(self)).map_err(|error| unusable(Self::KIND, error))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let model = serde_json::from_slice::<Envelope<Self>>(bytes)
            .map_err(|error| {
                // Another kind or a newer version is the likelier cause, and tells more.
                let outside = serde_json::from_slice::<Envelope<IgnoredAny>>(bytes).ok();
                let cause = outside.and_then(|outside| outside.open(Self::KIND).err());
                cause.unwrap_or_else(|| unusable(Self::KIND, error))
            })?
            .open(Self::KIND)?;
        if !model.is_consistent() {
            return Err(unusable(Self::KIND, "its parts do not fit together"));
        }
        Ok(model)
    }

    /// Writes the model's file. A failure leaves any earlier file as it was.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let replace = || {
            let mut file = BufWriter::with_capacity(1 << 18, AtomicWriteFile::open(path)?);
            serde_json::to_writer(&mut file, &Envelope::of(self))?;
            file.into_inner()?.commit()
        };
        replace().map_err(|error| in_file(path, error))
    }

    /// Reads what [`save`](Self::save) wrote.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| in_file(path, error))?;
        Self::from_bytes(&bytes).map_err(|error| in_file(path, error))
    }
}

impl<'a, M: Stored> Envelope<&'a M> {
    fn of(model: &'a M) -> Self {
        Self {
            kind: M::KIND.to_owned(),
            version: VERSION,
            model,
        }
    }
}

impl<M> Envelope<M> {
    fn open(self, expected: &'static str) -> Result<M> {
        let Self {
            kind,
            version,
            model,
        } = self;
        if version > VERSION {
            let problem = format!(
                "its format is version {version}, and this timbrel reads up to {VERSION}: upgrade"
            );
            return Err(unusable(expected, problem));
        }
        if kind != expected {
            return Err(unusable(expected, format!("its kind is {kind:?}")));
        }
        Ok(model)
    }
}

fn unusable(kind: &'static str, problem: impl ToString) -> Error {
    Error::Format {
        kind,
        problem: problem.to_string(),
    }
}

fn in_file(path: &Path, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::File {
        path: path.to_owned(),
        cause: Box::new(cause),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// JSON has no keys that are pairs, so a map with an entry fails after its text is written.
    #[derive(Serialize, Deserialize)]
    struct Faulty(String, BTreeMap<(u8, u8), u8>);

    impl Stored for Faulty {
        const KIND: &'static str = "faulty";

        fn is_consistent(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_save_that_fails_midway_leaves_only_the_earlier_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.json");
        std::fs::write(&path, "earlier").unwrap();
        let faulty = Faulty("x".repeat(1 << 20), BTreeMap::from([((0, 0), 0)]));
        let message = faulty.save(&path).unwrap_err().to_string();
        assert!(message.contains("model.json"), "{message}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "earlier");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
