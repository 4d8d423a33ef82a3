//! Lists files in a stable order, without the litter that archives and file managers leave.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;

pub(crate) const AUDIO_EXTENSIONS: &[&str] = &[
    "wav", "wave", "flac", "mp3", "ogg", "oga", "opus", "m4a", "mp4", "aac", "aif", "aiff", "aifc",
    "caf",
];

/// Every file under `root`, sorted. What cannot be listed below the root goes to `warnings`.
pub(crate) fn list(root: &Path, warnings: &mut Vec<Error>) -> Result<Vec<PathBuf>, Error> {
    std::fs::read_dir(root).map_err(Error::io(root))?;
    let walk = WalkDir::new(root)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| !is_litter(&name(entry.path())))
    {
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

fn is_litter(name: &str) -> bool {
    name.starts_with('.') || ["__MACOSX", "@eaDir", "$RECYCLE.BIN"].contains(&name)
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// The last part of `path`.
pub(crate) fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The parts of `path` below `root`.
pub(crate) fn parts_below(root: &Path, path: &Path) -> Vec<String> {
    let below = path.strip_prefix(root).unwrap_or(path);
    below
        .iter()
        .map(|part| part.to_string_lossy().into_owned())
        .collect()
}
