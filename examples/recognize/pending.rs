//! Which files a file of results still lacks, however their folders are spelled.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use timbrel_datasets::name_text;

/// Tells files apart by their real folder and their name. Two links to one file stay two files.
#[derive(Debug, Default)]
pub struct Places {
    real_folders: HashMap<PathBuf, PathBuf>,
}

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
        files.retain(|file| !file.as_ref().is_ok_and(|file| !seen.insert(self.of(file))));
    }

    /// Removes the files that have one of the `rows`, which count from `base`.
    pub fn remove_done(
        &mut self,
        files: &mut Vec<Result<PathBuf>>,
        rows: &[PathBuf],
        base: &Path,
    ) -> Overlap {
        // As text, since that is all that a row keeps of a name.
        let mut place = |path: &Path| name_text(self.of(path));
        let rows: HashSet<_> = rows.iter().map(|row| place(&base.join(row))).collect();
        let mut has_row = |file: &PathBuf| rows.contains(&place(name_text(file).as_ref()));
        let done = files
            .extract_if(.., |file| file.as_ref().is_ok_and(&mut has_row))
            .count();
        let others = rows.len().saturating_sub(done);
        Overlap { done, others }
    }

    fn of(&mut self, path: &Path) -> PathBuf {
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => self.real_folder(folder).join(name),
            None => path.to_owned(),
        }
    }

    /// Of a folder that is not there, the part that is gets resolved.
    pub fn real_folder(&mut self, folder: &Path) -> PathBuf {
        if let Some(real) = self.real_folders.get(folder) {
            return real.clone();
        }
        let real = Path::new(".").join(folder).canonicalize();
        let real = real.unwrap_or_else(|_| self.of(folder));
        self.real_folders.insert(folder.to_owned(), real.clone());
        real
    }
}

/// A file, and a relative row that would lead to it from some folder.
pub fn find_namesake<'a>(
    files: &'a [Result<PathBuf>],
    rows: impl Iterator<Item = &'a PathBuf>,
) -> Option<(&'a Path, &'a Path)> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let ending = |row: &Path| PathBuf::from_iter(row.components().filter(is_name));
    let by_ending: HashMap<_, _> = rows.map(|row| (ending(row), row)).collect();
    files.iter().flatten().find_map(|file| {
        let whole = std::path::absolute(file).ok()?;
        let mut endings = (whole.ancestors()).flat_map(|folder| whole.strip_prefix(folder));
        let row = endings.find_map(|ending| by_ending.get(ending))?;
        Some((file.as_path(), row.as_path()))
    })
}
