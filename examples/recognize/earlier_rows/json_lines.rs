//! Earlier rows in JSON lines.

use std::io::BufRead;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{CURE, EarlierRows, Row, own_row};
use crate::report::Report;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn read(mut file: impl BufRead, report: &Report) -> Result<EarlierRows> {
    const OPENING: &[u8] = br#"{"file":"#;
    let (mut rows, mut line, mut start) = (EarlierRows::default(), Vec::new(), 0);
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

#[derive(Deserialize)]
struct Line {
    file: String,
    seconds: Option<f64>,
    model: String,
    embedding: Option<IgnoredAny>,
}

fn json_row(line: Line, report: &Report) -> Row {
    if line.embedding.is_some() != report.with_embeddings {
        return Row::Foreign(format!("differs from this run in --embeddings; {CURE}"));
    }
    own_row(
        &line.file,
        line.seconds.unwrap_or(f64::NAN),
        &line.model,
        report,
    )
}
