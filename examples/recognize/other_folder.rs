//! Refuses to go on with rows whose relative paths count from another folder.
//!
//! A row does not say which folder that was, so the length of the music is the evidence.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use timbrel_audio::ReadOptions;

use crate::earlier_rows::FileRow;

/// Most of so many rows decide, since a file may have been edited, and lengths can agree by chance.
const CHECKED_ROWS: usize = 9;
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
    if found.is_empty() {
        return check_none_repeats(relative, pending);
    }
    // Rows beside the command were most likely written from here, whatever has been edited since.
    if done == 0 || results.with_file_name(".").canonicalize()? == Path::new(".").canonicalize()? {
        return Ok(());
    }
    let unfit = Vec::from_iter(found.iter().filter(|row| !fits(row, row.path())));
    ensure!(
        2 * unfit.len() < found.len(),
        "its row for {:?} has another length than that file here, so it seems to be of other music; run the command from the folder that the rows count from, remove the rows of music that has changed, or name another file",
        unfit[0].name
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
    let with_row = |file: &PathBuf| {
        let file = std::path::absolute(file).ok()?;
        let row =
            (file.ancestors()).find_map(|folder| by_ending.get(file.strip_prefix(folder).ok()?))?;
        Some((*row, file))
    };
    let namesakes = pending
        .iter()
        .flatten()
        .filter_map(with_row)
        .take(CHECKED_ROWS);
    let (same, other): (Vec<_>, Vec<_>) = namesakes.partition(|(row, file)| fits(row, file));
    if let Some((row, file)) = same.first()
        && same.len() >= other.len()
    {
        bail!(
            "it seems to have {} as {:?}, and would repeat such rows; run the command from the folder that they count from, remove the rows of music that has moved, or name another file",
            file.display(),
            row.name
        );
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
