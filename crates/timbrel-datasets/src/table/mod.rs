//! Reads CSV as people and spreadsheets save it.
//!
//! The separator may be a comma, semicolon, tab or bar. A byte-order mark, empty rows, empty
//! columns, spaces around cells, and titles above the header are passed over. Column names match
//! in any letter case. Text must be UTF-8.
//!
//! ```
//! use timbrel_datasets::table::Table;
//!
//! let text = "\u{feff}My clips;\n\nLoudness;Label\n0,5;piano\n;\n1,25;drums\n";
//! let table = Table::parse(text, "clips.csv", &[])?;
//! let (loudness, label) = (table.require(&["loudness"])?, table.require(&["label"])?);
//! let row = table.rows().last().unwrap();
//! assert_eq!((row.number(loudness)?, row.text(label), row.line()), (1.25, "drums", 6));
//! # Ok::<(), timbrel_datasets::Error>(())
//! ```

mod features;
mod layout;

use std::path::{Path, PathBuf};

use csv::StringRecord;
use unicode_normalization::UnicodeNormalization;

pub use self::features::{FeatureTable, Roles};
use self::layout::{SAMPLED_ROWS, find_separator, first_full_row, is_header};
use crate::Error;

/// A table of text cells.
#[derive(Debug, Clone)]
pub struct Table {
    path: PathBuf,
    separator: u8,
    header: Option<Vec<String>>,
    /// Where the columns that are not empty lie in a record.
    fields: Vec<usize>,
    records: Vec<Record>,
}

#[derive(Debug, Clone)]
struct Record {
    line: usize,
    cells: StringRecord,
}

impl Record {
    fn cell(&self, field: usize) -> &str {
        self.cells.get(field).unwrap_or_default().trim()
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(str::trim)
            .filter(|cell| !cell.is_empty())
    }

    fn names_any(&self, names: &[&str]) -> bool {
        self.filled()
            .any(|cell| names.iter().any(|name| same_name(cell, name)))
    }
}

impl Table {
    /// Reads a file. See [`Table::parse`] for `key_names`.
    pub fn read(path: impl AsRef<Path>, key_names: &[&str]) -> Result<Self, Error> {
        let path = path.as_ref();
        let text =
            String::from_utf8(std::fs::read(path).map_err(Error::io(path))?).map_err(|_| {
                Error::content(path, "this is not UTF-8 text; save it as \"CSV UTF-8\"")
            })?;
        Self::parse(&text, path, key_names)
    }

    /// Reads `text`, which errors will call `path`.
    ///
    /// The header is the first row that holds one of `key_names`. Failing that, it is the first row
    /// as wide as the table, unless that row is numbers (with or without a label at its end): then
    /// the table has no header.
    pub fn parse(text: &str, path: impl AsRef<Path>, key_names: &[&str]) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let text = text.trim_start_matches('\u{feff}');
        let separator = find_separator(text, key_names);
        let mut records: Vec<_> = records(text, separator).collect();
        let named = records
            .iter()
            .take(SAMPLED_ROWS)
            .position(|record| record.names_any(key_names));
        let Some(first) = named.or_else(|| first_full_row(&records)) else {
            return Err(Error::content(&path, "the table is empty"));
        };
        records.drain(..first);

        let widest = records
            .iter()
            .map(|record| record.cells.len())
            .max()
            .unwrap_or(0);
        let mut used = vec![false; widest];
        for record in &records {
            for (used, cell) in used.iter_mut().zip(&record.cells) {
                *used = *used || !cell.trim().is_empty();
            }
        }
        let fields: Vec<_> = (0..widest).filter(|&field| used[field]).collect();
        let width = records[0].cells.len();
        let header = (named.is_some() || is_header(&records[0], separator)).then(|| {
            let header = records.remove(0);
            fields
                .iter()
                .map(|&field| header.cell(field).to_owned())
                .collect()
        });
        let table = Self {
            path,
            separator,
            header,
            fields,
            records,
        };
        table.rows().try_for_each(|row| row.check(width))?;
        Ok(table)
    }

    /// The column names as written, if the table has a header.
    pub fn header(&self) -> Option<&[String]> {
        self.header.as_deref()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// The column with the first of `names` that the header holds.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let header = self.header()?;
        names
            .iter()
            .find_map(|name| header.iter().position(|own| same_name(own, name)))
    }

    /// As [`Table::column`], with an error that lists the columns if there is no such one, or two.
    pub fn require(&self, names: &[&str]) -> Result<usize, Error> {
        let header = self.header().unwrap_or_default();
        let problem = match self.column(names) {
            Some(column)
                if !header[column + 1..]
                    .iter()
                    .any(|own| same_name(own, &header[column])) =>
            {
                return Ok(column);
            }
            Some(column) => format!("two columns are named {:?}; rename one", header[column]),
            None => format!(
                "the header needs a column named {}, but has {header:?}",
                names.join(" or ")
            ),
        };
        Err(Error::content(&self.path, problem))
    }

    /// The rows below the header that are not empty.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.records.iter().map(|record| Row {
            table: self,
            record,
        })
    }
}

/// One row of a [`Table`].
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    record: &'a Record,
}

impl<'a> Row<'a> {
    /// The line of the file on which the row starts, counted from 1.
    pub fn line(&self) -> usize {
        self.record.line
    }

    /// A cell without the spaces around it. It is empty if the row has no such column.
    pub fn text(&self, column: usize) -> &'a str {
        self.table
            .fields
            .get(column)
            .map_or("", |&field| self.record.cell(field))
    }

    /// A cell as a finite number. Unless commas separate the cells, a comma is a decimal mark.
    pub fn number(&self, column: usize) -> Result<f64, Error> {
        let cell = self.text(column);
        parse_number(cell, self.table.separator)
            .filter(|number| number.is_finite())
            .ok_or_else(|| {
                let name = self.table.header().and_then(|header| header.get(column));
                let name =
                    name.map_or_else(|| (column + 1).to_string(), |name| format!("{name:?}"));
                self.error(format!(
                    "column {name} holds {cell:?}; write a plain number such as 1234.5"
                ))
            })
    }

    /// An error that names the file and this row's line.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::Line {
            path: self.table.path.clone(),
            line: self.line(),
            problem: problem.into(),
        }
    }

    /// Refuses cells beyond the first row's, which mean that the others have shifted.
    fn check(&self, width: usize) -> Result<(), Error> {
        match self.record.cells.iter().skip(width).find(|cell| !cell.trim().is_empty()) {
            None => Ok(()),
            Some(cell) => Err(self.error(format!(
                "{cell:?} lies beyond the table's {width} columns; put quotes around a cell that holds {:?}",
                char::from(self.table.separator)
            ))),
        }
    }
}

/// Whether two names differ only in letter case, spaces, hyphens, underscores or how accents are stored.
pub(crate) fn same_name(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.nfd()
            .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
            .flat_map(char::to_lowercase)
    }
    letters(left).eq(letters(right))
}

fn parse_number(cell: &str, separator: u8) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let cell = cell.replace('\u{2212}', "-");
        if separator == b',' {
            cell.parse().ok()
        } else {
            cell.replace(',', ".").parse().ok()
        }
    })
}

/// The records that are not empty.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let bytes = text.as_bytes();
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes);
    // The csv crate's own line numbers point at the empty lines before a record.
    let (mut counted, mut line) = (0, 1);
    // Rows of any length are allowed and the text is in memory, so no record can fail.
    let records = reader.into_records().flatten().map(move |cells| {
        let after_previous = cells
            .position()
            .map_or(0, |position| position.byte() as usize);
        let start = after_previous
            + bytes[after_previous..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
        let ends_line = |&at: &usize| {
            bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
        };
        line += (counted..start).filter(ends_line).count();
        counted = start;
        Record { line, cells }
    });
    records.filter(|record| record.filled().next().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(text: &str, key_names: &[&str]) -> Vec<Vec<String>> {
        let table = Table::parse(text, "t.csv", key_names).unwrap();
        table
            .rows()
            .map(|row| {
                (0..table.width())
                    .map(|column| row.text(column).into())
                    .collect()
            })
            .collect()
    }

    #[test]
    fn saved_forms_read_like_the_clean_one() {
        for text in [
            "file,labels\na.wav,bass;drums\nb.wav,piano\n",
            "\u{feff}FILE;Labels\r\na.wav;\"bass;drums\"\r\n;\r\nb.wav;piano",
            "sep=\t\nfile\tlabels\ra.wav\tbass;drums\rb.wav\tpiano\r",
            "My clips,,,\n,,,\n,file,labels,\n, a.wav ,bass;drums,\n\n,b.wav,piano,\n",
        ] {
            for key_names in [&["file"][..], &[]] {
                assert_eq!(
                    cells(text, key_names),
                    [["a.wav", "bass;drums"], ["b.wav", "piano"]],
                    "{text:?}"
                );
            }
        }
        assert_eq!(
            cells("Made on,Monday\nfile,labels\na,b\n", &["file"]),
            [["a", "b"]]
        );
        assert_eq!(cells("file\na, b.wav\n", &["file"]), [["a, b.wav"]]);
    }

    #[test]
    fn a_first_row_of_numbers_is_data() {
        assert_eq!(cells("1,2,cat\n3,4,dog\n", &[]).len(), 2);
        assert_eq!(
            cells("1,5;2,5\n3,5;4,5\n", &[]),
            [["1,5", "2,5"], ["3,5", "4,5"]]
        );
        assert_eq!(cells("0,1,label\n3,4,dog\n", &[]).len(), 1);
    }

    #[test]
    fn errors_name_the_line_and_the_value() {
        let table = Table::parse("a,b\r\n\r\n\r\n1,NaN\r\n", "t.csv", &[]).unwrap();
        let error = table
            .rows()
            .next()
            .unwrap()
            .number(1)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("t.csv, line 4: column \"b\" holds \"NaN\""),
            "{error}"
        );
        let error = Table::parse("a,b\n1,2\n1,2,5\n3,4\n", "t.csv", &[])
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("t.csv, line 3: \"5\" lies beyond"),
            "{error}"
        );
        assert!(Table::parse("\n,,\n", "t.csv", &[]).is_err());
    }
}
