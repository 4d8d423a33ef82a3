//! What the lengths of the music say about the folder that relative rows count from.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use timbrel_audio::ReadOptions;

use crate::earlier_rows::FileRow;
use crate::pending::locate;

/// Most of so many rows decide, since a file may have been edited, and lengths can agree by chance.
const CHECKED_ROWS: usize = 9;
/// A spreadsheet may have rounded the length.
const TOLERANCE_SECONDS: f64 = 0.5;

#[derive(Debug)]
pub struct Evidence {
    /// The relative rows that lead to a file from the folder.
    pub found: usize,
    /// A row's name and its file, if at least half of the files that were checked do not fit.
    pub misfit: Option<(String, PathBuf)>,
}

impl Evidence {
    pub fn at(folder: &Path, rows: &[FileRow]) -> Self {
        let found = relative(rows).filter_map(|row| Some((row, locate(folder, row.path())?)));
        let found = Vec::from_iter(found);
        let checked = found
            .iter()
            .step_by(found.len().div_ceil(CHECKED_ROWS).max(1));
        let (fit, unfit): (Vec<_>, Vec<_>) = checked.partition(|(row, file)| fits(row, file));
        let misfit = unfit.first().filter(|_| unfit.len() >= fit.len());
        Self {
            found: found.len(),
            misfit: misfit.map(|(row, file)| (row.name.clone(), file.clone())),
        }
    }
}

pub fn relative(rows: &[FileRow]) -> impl Iterator<Item = &FileRow> {
    rows.iter().filter(|row| row.path().is_relative())
}

/// A file, and a relative row of its length that would lead to it from some folder.
pub fn find_namesake<'a>(
    files: &[Result<PathBuf>],
    rows: &'a [FileRow],
) -> Option<(PathBuf, &'a FileRow)> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    let ending = |row: &FileRow| PathBuf::from_iter(row.path().components().filter(is_name));
    let by_ending: HashMap<_, _> = relative(rows).map(|row| (ending(row), row)).collect();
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
