//! Refuses to go on with rows whose relative paths count from another folder.
//!
//! A row does not say which folder that was, so the length of the music is the evidence.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use timbrel_audio::ReadOptions;

use crate::earlier_rows::FileRow;

/// Several, since one file may have been edited since it got its row.
const CHECKED_ROWS: usize = 3;
/// A spreadsheet may have rounded the length.
const TOLERANCE_SECONDS: f64 = 0.5;

/// `pending` are the files that seem to have no row, and `done` counts those that seem to have one.
pub fn check(
    results: &Path,
    rows: &[FileRow],
    pending: &[Result<PathBuf>],
    done: usize,
) -> Result<()> {
    let relative = (rows.iter()).filter(|row| row.path().is_relative() && row.seconds.is_finite());
    let found = relative.clone().filter(|row| row.path().exists());
    let found = Vec::from_iter(found.take(CHECKED_ROWS));
    let Some(first) = found.first() else {
        return check_none_repeats(relative, pending);
    };
    let is_in_current_folder =
        results.with_file_name(".").canonicalize()? == Path::new(".").canonicalize()?;
    ensure!(
        done == 0 || is_in_current_folder || found.iter().any(|row| fits(row, row.path())),
        "its row for {:?} is of other music than the file of that name here; run the command from a folder that holds both, or name another file",
        first.name
    );
    Ok(())
}

fn check_none_repeats<'a>(
    rows: impl Iterator<Item = &'a FileRow>,
    pending: &[Result<PathBuf>],
) -> Result<()> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let ending = |row: &FileRow| PathBuf::from_iter(row.path().components().filter(is_name));
    let by_ending: HashMap<_, _> = rows.map(|row| (ending(row), row)).collect();
    if by_ending.is_empty() {
        return Ok(());
    }
    for file in pending.iter().flatten() {
        let file = std::path::absolute(file)?;
        for folder in file.ancestors() {
            if let Some(row) = by_ending.get(file.strip_prefix(folder)?) {
                ensure!(
                    !fits(row, &file),
                    "it has {} as {:?}, and would repeat such rows; run the command from the folder that they count from, or name another file",
                    file.display(),
                    row.name
                );
            }
        }
    }
    Ok(())
}

/// Whether the file ends when the row says. Only that part of it is decoded.
fn fits(row: &FileRow, file: &Path) -> bool {
    let from = (row.seconds - 1.0).max(0.0);
    let end = ReadOptions::new()
        .offset_seconds(from)
        .duration_seconds(2.0)
        .read(file);
    end.is_ok_and(|end| (from + end.seconds() - row.seconds).abs() <= TOLERANCE_SECONDS)
}
