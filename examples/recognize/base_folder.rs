//! The folder that the relative paths in a file of results count from.
//!
//! Rows name files as the command did. So where it was not given in the folder of the results, a
//! hidden note beside them says where.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use common::cli::warn;

use crate::base_note;
use crate::earlier_rows::FileRow;
use crate::evidence::{Evidence, find_namesake, relative};
use crate::pending::{Places, locate};

const GO_THERE: &str = "give the command in the folder that the rows count from";

/// How the folder was found.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// A note names it, it is that of the results, or no row counts from it yet.
    Rule,
    /// Most rows lead to music from the current folder, as joined shards' do.
    Guess,
    /// Nothing shows where the rows count from, and the current folder stands in.
    Unknown,
}

#[derive(Debug)]
pub struct BaseFolder {
    pub real: PathBuf,
    source: Source,
    evidence: Evidence,
    current: PathBuf,
    /// The folder of the results.
    home: PathBuf,
    note: PathBuf,
}

impl BaseFolder {
    pub fn of(results: &Path, rows: &[FileRow], places: &mut Places) -> Result<Self> {
        let results = results.canonicalize()?;
        let home = places.real_folder(&results.with_file_name("."));
        let note = base_note::beside(&results);
        let current = places.real_folder(".".as_ref());
        let at = |real: &Path, source| Self {
            real: real.to_owned(),
            source,
            evidence: Evidence::at(real, rows),
            current: current.clone(),
            home: home.clone(),
            note: note.clone(),
        };
        let count = relative(rows).count();
        if count > 0 && note.exists() {
            let folder = base_note::read(&note)
                .with_context(|| format!("remove {} and {GO_THERE}", note.display()))?;
            let folder = locate(&home, &folder).unwrap_or_else(|| home.join(folder));
            return Ok(at(&places.real_folder(&folder), Source::Rule));
        }
        if count == 0 || current == home {
            return Ok(at(&current, Source::Rule));
        }
        let (beside, mut here) = (at(&home, Source::Rule), at(&current, Source::Guess));
        if 2 * here.evidence.found <= count {
            here.source = Source::Unknown;
        }
        let rank = |base: &Self| {
            let Evidence { found, misfit } = &base.evidence;
            (*found > 0, misfit.is_none(), *found)
        };
        let is_beside = beside.evidence.found > 0 && rank(&beside) >= rank(&here);
        Ok(if is_beside { beside } else { here })
    }

    /// Refuses to go on where the music shows that the rows count from another folder, or that it
    /// has moved. `pending` are the files that seem to have no row.
    pub fn check(&self, rows: &[FileRow], pending: &[Result<PathBuf>]) -> Result<()> {
        if self.evidence.found == 0
            && let Some((file, row)) = find_namesake(pending, rows)
        {
            bail!(
                "its row for {:?} is not found in {}, and {} might repeat it; {}",
                row.name,
                self.real.display(),
                file.display(),
                self.cure()
            );
        }
        if let Some((name, file)) = &self.evidence.misfit {
            let problem = format!(
                "the row for {name:?} has another length than {}",
                file.display()
            );
            // The same command in the same folder must go on, whatever has been edited since.
            ensure!(
                self.source == Source::Rule && self.real == self.current,
                "{problem}, so it seems to be of other music; {}",
                self.cure()
            );
            warn(format_args!(
                "{problem}; to tag music that has changed again, remove its rows"
            ));
        }
        Ok(())
    }

    fn cure(&self) -> String {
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
        let mut unplaced = files.iter_mut().flatten().filter(|file| file.is_relative());
        if self.source == Source::Unknown || self.real != self.current {
            for file in unplaced {
                *file = std::path::absolute(&*file)?;
            }
        } else if self.real == self.home {
            if self.note.exists() {
                std::fs::remove_file(&self.note)?;
            }
        } else if self.source == Source::Guess || unplaced.next().is_some() {
            base_note::write(&self.note, &self.real)?;
        }
        Ok(())
    }
}
