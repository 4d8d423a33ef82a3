//! The hidden file beside results that names the folder which their rows count from.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use common::output::write_text;
use serde::{Deserialize, Serialize};
use timbrel_datasets::name_text;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Note {
    version: u32,
    /// From the folder of the results, so that both can move together.
    folder: String,
}

pub fn beside(results: &Path) -> PathBuf {
    let name = results.file_name().unwrap_or_default();
    results.with_file_name(OsString::from_iter([".".as_ref(), name, ".base".as_ref()]))
}

/// The folder, from that of the note.
pub fn read(path: &Path) -> Result<PathBuf> {
    let Note { version, folder } = serde_json::from_slice(&std::fs::read(path)?)?;
    ensure!(
        version == VERSION,
        "the note has version {version}, from a newer timbrel"
    );
    Ok(folder.into())
}

/// Both paths are real ones. Between two drives the folder stays absolute.
pub fn write(path: &Path, folder: &Path) -> Result<()> {
    let mut ancestors = path.ancestors().skip(1).enumerate();
    let meeting = ancestors.find_map(|(up, fork)| Some((up, folder.strip_prefix(fork).ok()?)));
    let (up, down) = meeting.unwrap_or((0, folder));
    let way = std::iter::repeat_n(Component::ParentDir, up).chain(down.components());
    let note = Note {
        version: VERSION,
        folder: name_text(PathBuf::from_iter(way)),
    };
    write_text(path, &(serde_json::to_string(&note)? + "\n"))
}
