//! A file of results that a later run goes on with.
//!
//! Rows are appended whole, so a kill can only leave the last one unfinished.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::report::{Format, Report};

const CURE: &str = "repeat the options of the run that wrote it, or name another file";

#[derive(Debug)]
pub struct ResultsFile {
    file: File,
    /// How many rows each name has.
    done: HashMap<PathBuf, usize>,
}

#[derive(Deserialize)]
struct Row {
    file: String,
    model: String,
    embedding: Option<IgnoredAny>,
}

impl ResultsFile {
    /// Reads what the file has, and cuts off an unfinished row. A new file gets the `header`.
    pub fn open(path: &Path, report: &Report, header: &str) -> Result<Self> {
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
        file.try_lock()
            .context("another run is writing to it; wait for that one, or name another file")?;
        let (mut reader, mut row) = (BufReader::new(&file), Vec::new());
        let (mut done, mut whole_bytes, mut number) = (HashMap::new(), 0, 1);
        let (mut has_rows, columns) = (false, report.columns().len());
        while read_row(&mut reader, report.format, &mut row)? {
            if ![&b""[..], header.trim_end().as_bytes()].contains(&row.trim_ascii_end()) {
                let name = file_of(&row, report, columns).with_context(|| {
                    format!("row {number} is not from this model with these options; {CURE}")
                })?;
                *done.entry(key(&name)).or_insert(0) += 1;
            }
            has_rows |= !row.trim_ascii().is_empty();
            whole_bytes += row.len() as u64;
            number += 1;
        }
        // With no whole row to vouch for it, this might be any file of the user's.
        let opening = if report.format == Format::Csv {
            header.as_bytes()
        } else {
            br#"{"file":"#
        };
        let is_ours = has_rows
            || opening.starts_with(&row)
            || !opening.is_empty() && row.starts_with(opening);
        ensure!(is_ours, "it holds something other than results; {CURE}");

        file.set_len(whole_bytes)?;
        file.seek(SeekFrom::End(0))?;
        if !has_rows {
            file.write_all(header.as_bytes())?;
        }
        Ok(Self { file, done })
    }

    /// Whether a row with this name is there, which then does not count again.
    pub fn tick_off(&mut self, name: &str) -> bool {
        self.done
            .get_mut(&key(name))
            .filter(|rows| **rows > 0)
            .map(|rows| *rows -= 1)
            .is_some()
    }

    /// Whether every row has been ticked off.
    pub fn is_all_ticked_off(&self) -> bool {
        self.done.values().all(|&rows| rows == 0)
    }

    /// The locked file, ready for the next row.
    pub fn into_file(self) -> File {
        self.file
    }
}

/// A name without the `./` that changes nothing.
fn key(name: &str) -> PathBuf {
    Path::new(name)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

/// Reads the next row. False if the file ends before it does.
fn read_row(reader: &mut impl BufRead, format: Format, row: &mut Vec<u8>) -> Result<bool> {
    row.clear();
    while reader.read_until(b'\n', row)? > 0 {
        let is_in_quotes =
            format == Format::Csv && row.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        if row.ends_with(b"\n") && !is_in_quotes {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The name in a row, if this run could have written the row.
fn file_of(row: &[u8], report: &Report, columns: usize) -> Option<String> {
    let (file, model, has_shape) = if report.format == Format::Csv {
        let cells = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(row)
            .records()
            .next()?
            .ok()?;
        (
            cells.get(0)?.to_owned(),
            cells.get(1)?.to_owned(),
            cells.len() == columns,
        )
    } else {
        let Row {
            file,
            model,
            embedding,
        } = serde_json::from_slice(row).ok()?;
        (file, model, embedding.is_some() == report.with_embeddings)
    };
    (has_shape && report.is_own_model(&model)).then_some(file)
}
