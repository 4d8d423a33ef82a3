//! Lists files in a stable order, without the litter that archives and file managers leave.

use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, name_text};

/// The file that marks a folder as a written data set.
pub(crate) const SETTINGS_FILE: &str = "timbrel-dataset.json";
pub(crate) const MANIFEST_FILE: &str = "manifest.csv";

/// Every file under `root`, sorted. What cannot be listed below the root goes to `warnings`.
pub(crate) fn list(root: &Path, warnings: &mut Vec<Error>) -> Result<Vec<PathBuf>, Error> {
    std::fs::read_dir(root).map_err(Error::io(root))?;
    let walk = WalkDir::new(root)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                warnings.push(Error::io(&path)(error.into()));
            }
        }
    }
    Ok(files)
}

/// A data set that was written below its own corpus is no part of that corpus.
fn is_wanted(entry: &DirEntry) -> bool {
    let is_output = entry.file_type().is_dir() && entry.path().join(SETTINGS_FILE).exists();
    !is_output && !timbrel_audio::is_litter(entry.path())
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// The last part of `path`.
pub(crate) fn name(path: &Path) -> String {
    name_text(path.file_name().unwrap_or_default())
}

/// The parts of `path` below `root`.
pub(crate) fn parts_below(root: &Path, path: &Path) -> Vec<String> {
    let below = path.strip_prefix(root).unwrap_or(path);
    below.iter().map(name_text).collect()
}

/// The name of `path` without `suffix`, if it ends so in any letter case.
pub(crate) fn name_before(path: &Path, suffix: &str) -> Option<String> {
    let name = name(path);
    let (before, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then(|| before.to_owned())
}

/// A text file without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// As [`write`], for a file that is not worth waiting for the disk.
pub(crate) fn write_scratch(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io(path))
}

/// Writes a file whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut file = AtomicWriteFile::open(path).map_err(Error::io(path))?;
    file.write_all(bytes)
        .and_then(|()| file.commit())
        .map_err(Error::io(path))
}
