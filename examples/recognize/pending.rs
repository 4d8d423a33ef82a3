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

    /// Removes the files that have one of the `rows`, which count from `base`.
    pub fn remove_done(
        &mut self,
        files: &mut Vec<Result<PathBuf>>,
        rows: &[FileRow],
        base: &Path,
    ) -> Overlap {
        // As text, since that is all that a row keeps of a name.
        let mut place = |path: &Path| name_text(self.of(path));
        let path = |row: &FileRow| {
            let odd = row.name.contains('%').then(|| locate(base, row.path()));
            odd.flatten().unwrap_or_else(|| base.join(row.path()))
        };
        let rows: HashSet<_> = rows.iter().map(|row| place(&path(row))).collect();
        let mut has_row = |file: &PathBuf| rows.contains(&place(file));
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

/// The file or folder that a row's `name` stands for, if it is there.
pub fn locate(base: &Path, name: &Path) -> Option<PathBuf> {
    let literal = base.join(name);
    if literal.exists() {
        return Some(literal);
    }
    Some(base.join(with_odd_bytes(name)?)).filter(|path| path.exists())
}

/// Undoes `name_text`, if there is something to undo.
fn with_odd_bytes(name: &Path) -> Option<PathBuf> {
    let (start, rest) = name.to_str()?.split_once('%')?;
    let mut bytes = Vec::from(start);
    for part in rest.split('%') {
        let code = part
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        match code.filter(|code| !code.is_ascii()) {
            Some(code) => bytes.extend([code].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend("%".bytes().chain(part.bytes())),
        }
    }
    cfg_select! {
        unix => Some(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()),
        _ => None,
    }
}
