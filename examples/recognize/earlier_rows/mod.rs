//! The rows that a file of results already has, also after a spreadsheet or an editor saved it.

mod csv_table;
mod json_lines;

use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail};

use crate::report::{Format, Report};

const CURE: &str = "repeat the options of the run that wrote it, or name another file";

#[derive(Debug, Default)]
pub struct EarlierRows {
    pub files: Vec<FileRow>,
    /// Where a last row starts that was cut short.
    pub unfinished_from: Option<u64>,
    has_header: bool,
}

#[derive(Debug)]
pub struct FileRow {
    pub name: String,
    /// NaN if the cell is no number.
    pub seconds: f64,
}

impl FileRow {
    pub fn path(&self) -> &Path {
        self.name.as_ref()
    }
}

enum Row {
    Empty,
    Header,
    File(FileRow),
    /// It holds the rows behind it, so it is never taken for a cut one.
    OpenQuote,
    /// Why this run could not have written it, and the cure.
    Foreign(String),
}

impl EarlierRows {
    /// Refuses a row that a run with this `report` could not have written.
    pub fn read(file: impl Read, report: &Report, is_last_line_ended: bool) -> Result<Self> {
        match report.format {
            Format::Csv => csv_table::read(file, report, is_last_line_ended),
            _ => json_lines::read(BufReader::new(file), report),
        }
    }

    /// Whether there is a header or a row. Until then, this might be any file of the user's.
    pub fn has_begun(&self) -> bool {
        self.has_header || !self.files.is_empty()
    }

    fn add(&mut self, row: Row, number: u64) -> Result<()> {
        match row {
            Row::Empty => {}
            Row::Header => self.has_header = true,
            Row::File(file) => self.files.push(file),
            Row::OpenQuote => {
                bail!("row {number} opens a quote that it never closes; mend that row")
            }
            Row::Foreign(problem) => bail!("row {number} {problem}"),
        }
        Ok(())
    }
}

fn own_row(name: &str, seconds: f64, model: &str, report: &Report) -> Row {
    if report.is_own_model(model) {
        let name = name.to_owned();
        Row::File(FileRow { name, seconds })
    } else {
        Row::Foreign(format!(
            "is not from this model, but from {model:?}; {CURE}"
        ))
    }
}
