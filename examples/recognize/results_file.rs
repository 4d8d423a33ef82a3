//! A file of results that a later run goes on with.
//!
//! Rows are appended whole, so a kill can only leave the last one unfinished.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use common::cli::warn;
use common::output::lock;

use crate::earlier_rows::{EarlierRows, FileRow};
use crate::report::Report;

/// So much of a removed row is shown, in case it was a note of the user's.
const QUOTED_BYTES: u64 = 400;

/// Gives the locked file, ready for the next row, and the rows that it has.
///
/// An unfinished row is cut off, and a new file gets the `header`.
pub fn open(path: &Path, report: &Report, header: &str) -> Result<(File, Vec<FileRow>)> {
    ensure!(
        path.is_file() || !path.exists(),
        "it is no ordinary file, so it cannot be resumed; redirect the output instead"
    );
    let mut file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    lock(&file)?;

    let is_last_line_ended = ends_line(&file)?;
    file.rewind()?;
    let earlier = EarlierRows::read(&file, report, is_last_line_ended)?;
    if let Some(start) = earlier.unfinished_from {
        let mut opening = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        (&file).take(QUOTED_BYTES).read_to_end(&mut opening)?;
        let (path, opening) = (path.display(), String::from_utf8_lossy(&opening));
        warn(format_args!(
            "{path}: its unfinished last row is removed: {opening:?}"
        ));
        file.set_len(start)?;
    }
    if !ends_line(&file)? {
        file.write_all(b"\n")?;
    }
    if !earlier.has_begun() {
        file.write_all(header.as_bytes())?;
    }
    Ok((file, earlier.files))
}

/// Whether more text would start a line. It leaves the file at its end.
fn ends_line(mut file: &File) -> Result<bool> {
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(1)))?;
    let mut last = Vec::new();
    file.read_to_end(&mut last)?;
    Ok(matches!(last[..], [] | [b'\n']))
}
