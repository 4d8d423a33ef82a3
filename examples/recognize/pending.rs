//! Which files a file of results still lacks, however their folders are spelled.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use timbrel_datasets::name_text;

/// Tells files apart by their real folder and their name. Two links to one file stay two files.
#[derive(Debug, Default)]
pub struct Places {
    /// The real path of each folder that has been asked for, if it is there.
    folders: HashMap<PathBuf, Option<PathBuf>>,
}

type Place = (PathBuf, OsString);

/// What became of the earlier rows.
#[derive(Debug)]
pub struct Overlap {
    /// The files of this run that have a row.
    pub done: usize,
    /// The files with a row that this run does not have.
    pub others: usize,
}

impl Places {
    /// Keeps the first of each file, where inputs overlap.
    pub fn remove_repeats(&mut self, files: &mut Vec<Result<PathBuf>>) {
        let mut seen = HashSet::new();
        self.retain(files, |place| seen.insert(place));
    }

    /// Removes the files that have a row, given the `names` in the rows.
    pub fn remove_done(&mut self, files: &mut Vec<Result<PathBuf>>, names: &[String]) -> Overlap {
        let rows: HashSet<_> = names.iter().map(|name| self.of(name)).collect();
        let before = files.len();
        self.retain(files, |place| !rows.contains(&place));
        let done = before - files.len();
        let others = rows.len().saturating_sub(done);
        Overlap { done, others }
    }

    fn retain(&mut self, files: &mut Vec<Result<PathBuf>>, mut keep: impl FnMut(Place) -> bool) {
        files.retain(|file| match file {
            Ok(file) => keep(self.of(&name_text(file))),
            Err(_) => true,
        });
    }

    fn of(&mut self, name: &str) -> Place {
        let parts = Path::new(name).components();
        let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
        let folder = path.parent().unwrap_or(&path);
        let real = (self.folders.entry(folder.to_owned()))
            .or_insert_with(|| Path::new(".").join(folder).canonicalize().ok());
        let name = path.file_name().unwrap_or_default().to_owned();
        (real.clone().unwrap_or_else(|| folder.to_owned()), name)
    }
}
