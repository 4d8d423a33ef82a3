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

use crate::pending::Places;

const NOTE_VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Note {
    version: u32,
    /// From the folder of the results, so that both can move together.
    folder: String,
}

#[derive(Debug)]
pub struct BaseFolder {
    pub real: PathBuf,
    is_current: bool,
    /// The folder of the results.
    home: PathBuf,
    note: PathBuf,
}

impl BaseFolder {
    /// Without a note, the rows count from the results if they lead to music there, and else from
    /// the current folder, as those of joined shards or of redirected output do.
    pub fn of(results: &Path, rows: &[PathBuf], places: &mut Places) -> Result<Self> {
        let results = results.canonicalize()?;
        let home = places.real_folder(&results.with_file_name("."));
        let name = results.file_name().unwrap_or_default();
        let note = home.join(OsString::from_iter([".".as_ref(), name, ".base".as_ref()]));
        let current = places.real_folder(".".as_ref());
        let mut relative = rows.iter().filter(|row| row.is_relative());
        let real = if relative.clone().next().is_some() && note.exists() {
            let folder = read_note(&note).with_context(|| {
                let note = note.display();
                format!("cannot read {note}; remove it, and give the command in the folder that the rows count from")
            })?;
            places.real_folder(&home.join(folder))
        } else if relative.any(|row| home.join(row).exists()) {
            home.clone()
        } else {
            current.clone()
        };
        let is_current = name_text(&real) == name_text(&current);
        Ok(Self {
            real: if is_current { current } else { real },
            is_current,
            home,
            note,
        })
    }

    /// What to tell a user whose rows may count from another folder than this.
    pub fn cure(&self) -> String {
        let command = "give the command in the folder that the rows count from";
        match self.note.exists() {
            true => format!("remove {} and {command}", self.note.display()),
            false => command.to_owned(),
        }
    }

    /// Sees to it that rows for `files` will lead to them, from whichever folder they are read.
    pub fn prepare(&self, files: &mut [Result<PathBuf>]) -> Result<()> {
        let mut relative = files.iter_mut().flatten().filter(|file| file.is_relative());
        if !self.is_current {
            for file in relative {
                *file = std::path::absolute(&*file)?;
            }
        } else if relative.next().is_some() && (self.real != self.home || self.note.exists()) {
            let note = Note {
                version: NOTE_VERSION,
                folder: name_text(way(&self.home, &self.real)),
            };
            write_text(&self.note, &(serde_json::to_string(&note)? + "\n"))?;
        }
        Ok(())
    }
}

fn read_note(path: &Path) -> Result<String> {
    let Note { version, folder } = serde_json::from_slice(&std::fs::read(path)?)?;
    ensure!(
        version == NOTE_VERSION,
        "it has version {version}, from a newer timbrel"
    );
    Ok(folder)
}

/// The path from one real folder to another. Between two drives it is absolute.
fn way(from: &Path, to: &Path) -> PathBuf {
    let mut ancestors = from.ancestors().enumerate();
    let meeting = ancestors.find_map(|(up, fork)| Some((up, to.strip_prefix(fork).ok()?)));
    let (up, down) = meeting.unwrap_or((0, to));
    let up = std::iter::repeat_n(Component::ParentDir, up);
    up.chain(down.components()).collect()
}
