//! Earlier rows in CSV, where a cut row must be told from a user's own text.

use std::io::Read;

use anyhow::Result;
use csv::ByteRecord;

use super::{CURE, EarlierRows, Row, own_row};
use crate::report::{FIRST_COLUMNS, Report, SCORE_DECIMALS};

pub fn read(file: impl Read, report: &Report, is_last_line_ended: bool) -> Result<EarlierRows> {
    let columns = report.columns();
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(file);
    let judge = |record: ByteRecord| (csv_row(&record, report, &columns), record);
    let mut records = (reader.byte_records().map(|record| record.map(judge)))
        .filter(|record| !matches!(record, Ok((Row::Empty, _))))
        .peekable();
    let mut rows = EarlierRows::default();
    while let Some(record) = records.next() {
        let (row, record) = record?;
        let place = record.position().expect("a reader notes it");
        let is_cut = match (&row, records.peek(), rows.has_begun()) {
            // A title above the header.
            (Row::Foreign(_), Some(Ok((Row::Header, _))), false) => continue,
            (Row::Foreign(_), None, is_ours) if is_ours || starts_own_file(&record, report) => {
                is_cut_row(&record, columns.len(), is_last_line_ended)
            }
            (Row::Foreign(_), None, _) => !is_last_line_ended && is_cut_header(&record, &columns),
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

fn csv_row(record: &ByteRecord, report: &Report, columns: &[String]) -> Row {
    let Ok(cells) = Result::<Vec<_>, _>::from_iter(record.iter().map(str::from_utf8)) else {
        return Row::Foreign("is not UTF-8; save the file as CSV in UTF-8".into());
    };
    let is_named =
        |(cell, column): (&&str, &String)| cell.trim().eq_ignore_ascii_case(column.trim());
    match cells[..] {
        _ if cells.len() == columns.len() && cells.iter().zip(columns).all(is_named) => Row::Header,
        _ if swallows_rows(record, report) => Row::OpenQuote,
        // One empty cell is an opening quote, since the reader passes over blank lines.
        _ if cells != [""] && cells.iter().all(|cell| cell.trim().is_empty()) => Row::Empty,
        _ if cells.len() == columns.len()
            && FIRST_COLUMNS.iter().all(|name| cells.contains(name)) =>
        {
            Row::Foreign(format!(
                "names other columns, or has them in another order; {CURE}"
            ))
        }
        [name, model, seconds, ..] if cells.len() == columns.len() => {
            // `text_cell` puts one before a name that starts with its own, too.
            own_row(
                name.strip_prefix('\'').unwrap_or(name),
                seconds.trim().parse().unwrap_or(f64::NAN),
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
fn is_cut_row(record: &ByteRecord, columns: usize, is_line_ended: bool) -> bool {
    let ends_in_name = record.len() == 1 && record[0].ends_with(b"\n");
    record.len() < columns && (!is_line_ended || ends_in_name)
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
