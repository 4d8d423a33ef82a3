//! The folder that the relative paths in a file of results count from.
//!
//! Rows name files as the command did. So where it was not given in the folder of the results, a
//! hidden note beside them says where.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use common::output::write_text;
use serde::{Deserialize, Serialize};
use timbrel_datasets::name_text;

use crate::earlier_rows::FileRow;
use crate::pending::{Places, locate};

const NOTE_VERSION: u32 = 1;
const GO_THERE: &str = "give the command in the folder that the rows count from";

#[derive(Deserialize, Serialize)]
struct Note {
    version: u32,
    /// From the folder of the results, so that both can move together.
    folder: String,
}

#[derive(Debug)]
pub struct BaseFolder {
    pub real: PathBuf,
    /// Otherwise nothing shows where the rows count from, and the current folder stands in.
    is_known: bool,
    current: PathBuf,
    /// The folder of the results.
    home: PathBuf,
    note: PathBuf,
}

impl BaseFolder {
    /// Without a note, the rows count from the results if they lead to music there, and else from
    /// the current folder, as those of joined shards or of redirected output do.
    pub fn of(results: &Path, rows: &[FileRow], places: &mut Places) -> Result<Self> {
        let results = results.canonicalize()?;
        let home = places.real_folder(&results.with_file_name("."));
        let name = results.file_name().unwrap_or_default();
        let note = home.join(OsString::from_iter([".".as_ref(), name, ".base".as_ref()]));
        let current = places.real_folder(".".as_ref());
        let relative = rows
            .iter()
            .map(FileRow::path)
            .filter(|row| row.is_relative());
        let has_music = |base: &&PathBuf| relative.clone().any(|row| locate(base, row).is_some());
        let known = if relative.clone().next().is_none() {
            Some(current.clone())
        } else if note.exists() {
            let folder = read_note(&note)
                .with_context(|| format!("remove {} and {GO_THERE}", note.display()))?;
            let folder = locate(&home, &folder).unwrap_or_else(|| home.join(folder));
            Some(places.real_folder(&folder))
        } else {
            [&home, &current].into_iter().find(has_music).cloned()
        };
        Ok(Self {
            is_known: known.is_some() || current == home,
            real: known.unwrap_or_else(|| current.clone()),
            current,
            home,
            note,
        })
    }

    pub fn is_beside_results(&self) -> bool {
        self.real == self.home
    }

    /// What to tell a user whose rows do not suit the music in this folder.
    pub fn cure(&self) -> String {
        let first = match self.note.exists() {
            true => format!("remove {} and ", self.note.display()),
            false => String::new(),
        };
        format!(
            "{first}{GO_THERE}, or remove the rows of music that has moved or changed, or name another file"
        )
    }

    /// Sees to it that rows for `files` will lead to them, from whichever folder they are read.
    pub fn prepare(&self, files: &mut [Result<PathBuf>]) -> Result<()> {
        let mut relative = files.iter_mut().flatten().filter(|file| file.is_relative());
        if !self.is_known || self.real != self.current {
            for file in relative {
                *file = std::path::absolute(&*file)?;
            }
        } else if self.is_beside_results() {
            if self.note.exists() {
                std::fs::remove_file(&self.note)?;
            }
        } else if relative.next().is_some() {
            let note = Note {
                version: NOTE_VERSION,
                folder: name_text(way(&self.home, &self.real)),
            };
            write_text(&self.note, &(serde_json::to_string(&note)? + "\n"))?;
        }
        Ok(())
    }
}

fn read_note(path: &Path) -> Result<PathBuf> {
    let Note { version, folder } = serde_json::from_slice(&std::fs::read(path)?)?;
    ensure!(
        version == NOTE_VERSION,
        "the note has version {version}, from a newer timbrel"
    );
    Ok(folder.into())
}

/// The path from one real folder to another. Between two drives it is absolute.
fn way(from: &Path, to: &Path) -> PathBuf {
    let mut ancestors = from.ancestors().enumerate();
    let meeting = ancestors.find_map(|(up, fork)| Some((up, to.strip_prefix(fork).ok()?)));
    let (up, down) = meeting.unwrap_or((0, to));
    let up = std::iter::repeat_n(Component::ParentDir, up);
    up.chain(down.components()).collect()
}
