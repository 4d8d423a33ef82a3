//! Refuses to go on where the music shows that rows count from another folder than it seems.
//!
//! Results may have lost their note, or have another's, and their music may have moved.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use timbrel_audio::ReadOptions;

use crate::base_folder::BaseFolder;
use crate::earlier_rows::FileRow;
use crate::pending::locate;

/// Most of so many rows decide, since a file may have been edited, and lengths can agree by chance.
const CHECKED_ROWS: usize = 9;
/// A spreadsheet may have rounded the length.
const TOLERANCE_SECONDS: f64 = 0.5;

/// `pending` are the files that seem to have no row.
pub fn check(base: &BaseFolder, rows: &[FileRow], pending: &[Result<PathBuf>]) -> Result<()> {
    let relative = rows.iter().filter(|row| row.path().is_relative());
    let found = (relative.clone()).filter_map(|row| Some((row, locate(&base.real, row.path())?)));
    let found = Vec::from_iter(found.take(CHECKED_ROWS));
    if found.is_empty()
        && let Some((file, row)) = find_namesake(pending, relative)
    {
        bail!(
            "its row for {:?} is not found in {}, and {} might repeat it; {}",
            row.name,
            base.real.display(),
            file.display(),
            base.cure()
        );
    }
    // Rows that count from the results need no note, whatever has been edited since.
    if base.is_beside_results() {
        return Ok(());
    }
    let unfit = Vec::from_iter(found.iter().filter(|(row, file)| !fits(row, file)));
    ensure!(
        unfit.is_empty() || 2 * unfit.len() < found.len(),
        "its row for {:?} has another length than {}, so it seems to be of other music; {}",
        unfit[0].0.name,
        unfit[0].1.display(),
        base.cure()
    );
    Ok(())
}

/// A file, and a row that would lead to it from some folder.
fn find_namesake<'a>(
    files: &[Result<PathBuf>],
    rows: impl Iterator<Item = &'a FileRow>,
) -> Option<(PathBuf, &'a FileRow)> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let ending = |row: &FileRow| PathBuf::from_iter(row.path().components().filter(is_name));
    let by_ending: HashMap<_, _> = rows.map(|row| (ending(row), row)).collect();
    if by_ending.is_empty() {
        return None;
    }
    files.iter().flatten().find_map(|file| {
        let file = std::path::absolute(file).ok()?;
        let mut endings = (file.ancestors()).flat_map(|folder| file.strip_prefix(folder));
        let row = *endings.find_map(|ending| by_ending.get(ending))?;
        fits(row, &file).then_some((file, row))
    })
}

/// Whether the file ends when the row says, if it does say. Only that part of it is decoded.
fn fits(row: &FileRow, file: &Path) -> bool {
    let from = (row.seconds - 1.0).max(0.0);
    let end = ReadOptions::new()
        .offset_seconds(from)
        .duration_seconds(2.0);
    !row.seconds.is_finite()
        || (end.read(file))
            .is_ok_and(|end| (from + end.seconds() - row.seconds).abs() <= TOLERANCE_SECONDS)
}
