//! Which files a file of results still lacks, however their folders are spelled.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use timbrel_datasets::name_text;

use crate::earlier_rows::FileRow;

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

    /// Removes the files that have a row.
    pub fn remove_done(&mut self, files: &mut Vec<Result<PathBuf>>, rows: &[FileRow]) -> Overlap {
        // As text, since that is all that a row keeps of a name.
        let mut place = |name: &str| name_text(self.of(name.as_ref()));
        let rows: HashSet<_> = rows.iter().map(|row| place(&row.name)).collect();
        let mut has_row = |file: &PathBuf| rows.contains(&place(&name_text(file)));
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
    fn real_folder(&mut self, folder: &Path) -> PathBuf {
        if let Some(real) = self.real_folders.get(folder) {
            return real.clone();
        }
        let real = Path::new(".").join(folder).canonicalize();
        let real = real.unwrap_or_else(|_| self.of(folder));
        self.real_folders.insert(folder.to_owned(), real.clone());
        real
    }
}
