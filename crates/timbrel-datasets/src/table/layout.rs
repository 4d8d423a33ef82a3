//! Finds out how a table was saved: its separator, its first row, and whether that is a header.

use std::collections::BTreeMap;

use super::{Record, parse_number, records};

/// Of those that fit equally well the last wins. The comma is first because it is also a decimal mark.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// How many rows decide the separator and the width.
pub(super) const SAMPLED_ROWS: usize = 200;

/// The commonest of `widths`, and how often it occurs.
fn commonest(widths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    widths.for_each(|width| *counts.entry(width).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or((0, 0))
}

/// The separator that reveals a key name, or else cuts the most rows into equally many cells.
pub(super) fn find_separator(text: &str, key_names: &[&str]) -> u8 {
    let fit = |separator: u8| {
        let sample: Vec<_> = records(text, separator).take(SAMPLED_ROWS).collect();
        let named = sample.iter().find(|record| record.names_any(key_names));
        let widths = sample
            .iter()
            .map(|record| record.cells.len())
            .filter(|&width| width > 1);
        match named.map(|header| header.cells.len()) {
            // A lone column: the best separator is one that cuts nothing.
            Some(1) => (1, usize::MAX - widths.count()),
            Some(_) => (2, commonest(widths).1),
            None => (0, commonest(widths).1),
        }
    };
    SEPARATORS
        .into_iter()
        .map(|separator| (fit(separator), separator))
        .filter(|&(fit, _)| fit != (0, 0))
        .max_by_key(|&(fit, _)| fit)
        .map_or(b',', |(_, separator)| separator)
}

/// The first row that is no title. A header may leave one cell empty, above an index.
pub(super) fn first_full_row(records: &[Record]) -> Option<usize> {
    let (width, _) = commonest(
        records
            .iter()
            .take(SAMPLED_ROWS)
            .map(|record| record.filled().count()),
    );
    let least = width.saturating_sub(1).max(width.min(2));
    records
        .iter()
        .position(|record| record.filled().count() >= least)
}

pub(super) fn is_header(record: &Record, separator: u8) -> bool {
    let cells: Vec<_> = record.filled().collect();
    let features = &cells[..cells.len().saturating_sub(1).max(1)];
    // pandas names columns 0, 1, 2 and so on.
    let numbered = cells.len() > 3
        && features
            .iter()
            .enumerate()
            .all(|(index, cell)| *cell == index.to_string());
    numbered
        || record.names_any(&["label"])
        || features
            .iter()
            .all(|cell| parse_number(cell, separator).is_none())
}
