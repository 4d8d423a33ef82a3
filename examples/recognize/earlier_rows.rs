//! The rows that a file of results already has, also after a spreadsheet or an editor saved it.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail};
use csv::ByteRecord;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::report::{FIRST_COLUMNS, Format, Report, SCORE_DECIMALS};

const CURE: &str = "repeat the options of the run that wrote it, or name another file";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Default)]
pub struct EarlierRows {
    /// The file in each row.
    pub names: Vec<String>,
    /// Where a last row starts that was cut short.
    pub unfinished_from: Option<u64>,
    has_header: bool,
}

enum Row {
    Empty,
    Header,
    File(String),
    /// Why this run could not have written it, and the cure.
    Foreign(String),
}

impl EarlierRows {
    /// Refuses a row that a run with this `report` could not have written.
    pub fn read(file: impl Read, report: &Report, is_last_line_ended: bool) -> Result<Self> {
        match report.format {
            Format::Csv => Self::read_csv(file, report, is_last_line_ended),
            _ => Self::read_json(BufReader::new(file), report),
        }
    }

    /// Whether there is a header or a row. Until then, this might be any file of the user's.
    pub fn has_begun(&self) -> bool {
        self.has_header || !self.names.is_empty()
    }

    fn add(&mut self, row: Row, number: u64) -> Result<()> {
        match row {
            Row::Empty => {}
            Row::Header => self.has_header = true,
            Row::File(name) => self.names.push(name),
            Row::Foreign(problem) => bail!("row {number} {problem}"),
        }
        Ok(())
    }

    fn read_json(mut file: impl BufRead, report: &Report) -> Result<Self> {
        const OPENING: &[u8] = br#"{"file":"#;
        let (mut rows, mut line, mut start) = (Self::default(), Vec::new(), 0);
        for number in 1.. {
            line.clear();
            if file.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let opens_as_ours = text.iter().zip(OPENING).all(|(a, b)| a == b);
            let is_cut = |error: &serde_json::Error| match rows.has_begun() {
                true => !error.is_data(),
                // serde_json calls a number that ends at its point invalid, and not unfinished.
                false => opens_as_ours && (error.is_eof() || text.ends_with(b".")),
            };
            match serde_json::from_slice(text) {
                _ if text.trim_ascii().is_empty() => {}
                Ok(line) => rows.add(json_row(line, report), number)?,
                Err(error) if is_cut(&error) && !text.ends_with(b"\n") => {
                    rows.unfinished_from = Some(start);
                }
                Err(_) => bail!("row {number} is not a result in JSON; {CURE}"),
            }
            start += line.len() as u64;
        }
        Ok(rows)
    }

    fn read_csv(file: impl Read, report: &Report, is_last_line_ended: bool) -> Result<Self> {
        let columns = report.columns();
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(file);
        let judge = |record: ByteRecord| (csv_row(&record, report, &columns), record);
        let mut records = (reader.byte_records().map(|record| record.map(judge)))
            .filter(|record| !matches!(record, Ok((Row::Empty, _))))
            .peekable();
        let mut rows = Self::default();
        while let Some(record) = records.next() {
            let (row, record) = record?;
            let place = record.position().expect("a reader notes it");
            let is_cut = match (&row, records.peek(), rows.has_begun()) {
                // A title above the header.
                (Row::Foreign(_), Some(Ok((Row::Header, _))), false) => continue,
                (Row::Foreign(_), None, is_ours) if is_ours || starts_own_file(&record, report) => {
                    is_cut_row(&record, report, columns.len(), is_last_line_ended)
                }
                (Row::Foreign(_), None, _) => {
                    !is_last_line_ended && is_cut_header(&record, &columns)
                }
                (Row::File(_), None, _) => !is_last_line_ended && is_last_score_cut(&record),
                _ => false,
            };
            if is_cut {
                rows.unfinished_from = Some(place.byte());
            } else {
                rows.add(row, place.record() + 1)?;
            }
        }
        Ok(rows)
    }
}

#[derive(Deserialize)]
struct Line {
    file: String,
    model: String,
    embedding: Option<IgnoredAny>,
}

fn json_row(line: Line, report: &Report) -> Row {
    if line.embedding.is_some() != report.with_embeddings {
        return Row::Foreign(format!("differs from this run in --embeddings; {CURE}"));
    }
    own_row(&line.file, &line.model, report)
}

fn csv_row(record: &ByteRecord, report: &Report, columns: &[String]) -> Row {
    let Ok(cells) = Result::<Vec<_>, _>::from_iter(record.iter().map(str::from_utf8)) else {
        return Row::Foreign("is not UTF-8; save the file as CSV in UTF-8".into());
    };
    let is_named =
        |(cell, column): (&&str, &String)| cell.trim().eq_ignore_ascii_case(column.trim());
    match cells[..] {
        _ if cells.len() == columns.len() && cells.iter().zip(columns).all(is_named) => Row::Header,
        _ if swallows_rows(record, report) => {
            Row::Foreign("opens a quote that it never closes; mend that row".into())
        }
        // One empty cell is an opening quote, since the reader passes over blank lines.
        _ if cells != [""] && cells.iter().all(|cell| cell.trim().is_empty()) => Row::Empty,
        _ if cells.len() == columns.len()
            && FIRST_COLUMNS.iter().all(|name| cells.contains(name)) =>
        {
            Row::Foreign(format!(
                "names other columns, or has them in another order; {CURE}"
            ))
        }
        [name, model, ..] if cells.len() == columns.len() => {
            // `text_cell` puts one before a name that starts with its own, too.
            own_row(
                name.strip_prefix('\'').unwrap_or(name),
                model.trim(),
                report,
            )
        }
        [first, ..] if first.contains([';', '\t']) => Row::Foreign(
            "is divided by semicolons or tabs; save the file with commas and decimal points".into(),
        ),
        _ => Row::Foreign(format!(
            "has {} columns, where this run writes {}; remove the row if it is a note or was cut short, and any added column; or else {CURE}",
            cells.len(),
            columns.len()
        )),
    }
}

fn own_row(name: &str, model: &str, report: &Report) -> Row {
    if report.is_own_model(model) {
        Row::File(name.to_owned())
    } else {
        Row::Foreign(format!(
            "is not from this model, but from {model:?}; {CURE}"
        ))
    }
}

/// A spreadsheet drops zeros anywhere, and a cut only shortens the last number.
fn is_last_score_cut(record: &ByteRecord) -> bool {
    let is_shortened = |score: &[u8]| score.iter().nth_back(SCORE_DECIMALS) != Some(&b'.');
    let mut scores = record.iter().skip(FIRST_COLUMNS.len());
    scores.any(is_shortened) && scores.next().is_none()
}

/// Only the first shard has a header.
fn starts_own_file(record: &ByteRecord, report: &Report) -> bool {
    let model = record.get(1).map(String::from_utf8_lossy);
    model.is_some_and(|model| report.is_own_model(&model))
}

/// A cut can also fall just behind a line break in a name.
fn is_cut_row(record: &ByteRecord, report: &Report, columns: usize, is_line_ended: bool) -> bool {
    let ends_in_name = record.len() == 1 && record[0].ends_with(b"\n");
    record.len() < columns && (!is_line_ended || ends_in_name) && !swallows_rows(record, report)
}

fn is_cut_header(record: &ByteRecord, columns: &[String]) -> bool {
    let cells = Vec::from_iter(record).join(&b',');
    columns.join(",").as_bytes().starts_with(&cells)
}

/// Whether a cell holds the end of a row, as it does behind a stray quote. A name may hold a line
/// break of its own, but a score cannot.
fn swallows_rows(record: &ByteRecord, report: &Report) -> bool {
    let has_model = |cell| {
        let cell = String::from_utf8_lossy(cell);
        cell.split(',').any(|part| report.is_own_model(part))
    };
    let mut cells = record.iter().enumerate();
    cells.any(|(at, cell)| cell.contains(&b'\n') && (at >= FIRST_COLUMNS.len() || has_model(cell)))
}
