//! Reads a manifest, or a table of labels that a person made.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::{Entry, entry_in_folders};
use crate::table::{Row, Table, same_name};
use crate::{Error, Split, names};

pub(crate) const VERSION_COLUMN: &str = "manifest_version";
pub(crate) const MANIFEST_VERSION: u32 = 1;

const FILE: &[&str] = &["file", "path", "filename", "filepath"];
const LABELS: &[&str] = &["labels", "label", "class", "classes"];
/// Often a finer name than the class, so it gives labels only when nothing else does.
const INSTRUMENTS: &[&str] = &["instruments", "instrument"];
const ARTISTS: &[&str] = &[
    "artists",
    "artist",
    "artist name",
    "artist id",
    "group",
    "groups",
    "group name",
    "group id",
    "performer",
    "performers",
];
const SONGS: &[&str] = &["songs", "song", "song name", "song id"];
/// Columns that may hold nothing but 0 and 1, yet are not classes.
const NO_CLASSES: &[&str] = &["", "id", "index", "fold", "take", "split", "seconds"];

enum Labels {
    List(usize),
    /// A column for each class.
    Flags(Vec<(usize, String)>),
    FirstFolder,
}

struct Columns {
    file: usize,
    labels: Labels,
    artists: Vec<usize>,
    songs: Option<usize>,
    split: Option<usize>,
    /// These three are read from a manifest only.
    unknown: Option<usize>,
    sources: Option<usize>,
    seconds: Option<usize>,
    version: Option<usize>,
}

/// The entries of a table, and classes that exist even if no entry has them.
pub(super) fn read(path: &Path) -> Result<(Vec<Entry>, Vec<String>), Error> {
    let table = Table::read(path, FILE)?;
    let columns = Columns::find(&table)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut entries = Vec::new();
    let mut line_of = HashMap::new();
    for row in table.rows() {
        let entry = columns.entry(row, folder)?;
        if let Some(line) = line_of.insert(entry.path.clone(), row.line()) {
            let file = row.text(columns.file);
            return Err(row.error(format!(
                "{file:?} is on line {line} too; give a file one row, with its labels joined by ;"
            )));
        }
        entries.push(entry);
    }
    if entries.is_empty() {
        return Err(Error::content(path, "the table lists no file"));
    }
    let declared = match columns.labels {
        Labels::Flags(flags) => flags.into_iter().map(|(_, class)| class).collect(),
        _ => Vec::new(),
    };
    Ok((entries, declared))
}

impl Columns {
    fn find(table: &Table) -> Result<Self, Error> {
        let file = table.require(FILE)?;
        let labels = if table.column(LABELS).is_some() {
            Labels::List(table.require(LABELS)?)
        } else {
            match (flag_columns(table)?, table.column(INSTRUMENTS)) {
                (flags, _) if !flags.is_empty() => Labels::Flags(flags),
                (_, Some(column)) => Labels::List(column),
                (_, None) => Labels::FirstFolder,
            }
        };
        let version = table.column(&[VERSION_COLUMN]);
        let [unknown, sources, seconds] =
            ["unknown", "sources", "seconds"].map(|name| version.and(table.column(&[name])));
        let artists = ARTISTS
            .iter()
            .filter_map(|name| table.column(&[name]))
            .collect();
        Ok(Self {
            file,
            labels,
            artists,
            songs: table.column(SONGS),
            split: table.column(&["split"]),
            unknown,
            sources,
            seconds,
            version,
        })
    }

    fn entry(&self, row: Row, folder: &Path) -> Result<Entry, Error> {
        if let Some(version) = self.version.map(|column| row.number(column)).transpose()?
            && version > f64::from(MANIFEST_VERSION)
        {
            return Err(row.error(format!("this manifest has version {version}, and only {MANIFEST_VERSION} is known; update timbrel")));
        }
        let list = |column: Option<usize>| match column.map(|column| row.text(column)) {
            Some(cell) if self.version.is_some() => names::from_cell(cell),
            cell => split_list(cell.unwrap_or_default(), &[';']),
        };
        let file = row.text(self.file).replace('\\', "/");
        if file.is_empty() {
            return Err(row.error("the row names no file"));
        }
        let path = locate(folder, &file);
        let parts: Vec<String> = file
            .split('/')
            .filter(|part| *part != ".")
            .map(String::from)
            .collect();
        let by_folders = entry_in_folders(&path, &parts).filter(|_| Path::new(&file).is_relative());

        let mut entry = Entry {
            path,
            unknown: list(self.unknown),
            songs: list(self.songs),
            sources: list(self.sources),
            ..Entry::default()
        };
        match &self.labels {
            Labels::List(column) if self.version.is_some() => entry.present = list(Some(*column)),
            Labels::List(column) => {
                entry.present = split_list(&row.text(*column).to_lowercase(), &[';', ',', '|'])
            }
            Labels::Flags(flags) => {
                for (column, class) in flags {
                    match (row.text(*column), flag(row.text(*column))) {
                        ("", _) => entry.unknown.push(class.clone()),
                        (_, Some(true)) => entry.present.push(class.clone()),
                        (_, Some(false)) => {}
                        (cell, None) => return Err(row.error(format!(
                            "column {class:?} holds {cell:?}; write 1, 0, or nothing for unknown"
                        ))),
                    }
                }
            }
            Labels::FirstFolder => {
                let problem = "no class is given; add a column \"labels\", or a column of 1 and 0 for each class";
                entry.present = by_folders
                    .as_ref()
                    .ok_or_else(|| row.error(problem))?
                    .present
                    .clone();
            }
        }
        entry.artists = self
            .artists
            .iter()
            .flat_map(|&column| list(Some(column)))
            .collect();
        // In `piano/anna/waltz.wav`, labelled piano, the subfolder still ties clips together.
        let is_label = |part: &String| entry.present.iter().any(|class| same_name(class, part));
        if entry.artists.is_empty()
            && let Some(class) = parts.iter().position(is_label)
            && let [artist, _, ..] = &parts[class + 1..]
        {
            entry.artists = vec![artist.clone()];
        }
        if let Some(word) = self
            .split
            .map(|column| row.text(column))
            .filter(|word| !word.is_empty())
        {
            let problem = || {
                row.error(format!(
                    "the split is {word:?}; write train, validation or test"
                ))
            };
            entry.split = Some(Split::named(word).ok_or_else(problem)?);
        }
        entry.seconds = self.seconds.map(|column| row.number(column)).transpose()?;
        Ok(entry)
    }
}

/// The path of `file`, whose accents the disk may store otherwise than the table does.
fn locate(folder: &Path, file: &str) -> PathBuf {
    let path = |file: &str| -> PathBuf { folder.join(file).components().collect() };
    if file.is_ascii() {
        return path(file);
    }
    let forms: [String; 3] = [file.to_owned(), file.nfc().collect(), file.nfd().collect()];
    let found = forms.iter().map(|form| path(form)).find(|own| own.exists());
    found.unwrap_or_else(|| path(file))
}

fn split_list(cell: &str, separators: &[char]) -> Vec<String> {
    cell.split(separators)
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

fn flag(cell: &str) -> Option<bool> {
    let number = cell.replace(',', ".").parse::<f64>();
    match (number, cell.to_lowercase().as_str()) {
        (Ok(1.0), _) | (_, "true" | "yes" | "y") => Some(true),
        (Ok(0.0), _) | (_, "false" | "no" | "n") => Some(false),
        _ => None,
    }
}

/// The columns that are mostly 1 and 0, with their classes. Their other cells are errors.
fn flag_columns(table: &Table) -> Result<Vec<(usize, String)>, Error> {
    let mut flags = Vec::new();
    for (column, name) in table.header().unwrap_or_default().iter().enumerate() {
        let has_other_use = [FILE, ARTISTS, SONGS, NO_CLASSES]
            .concat()
            .iter()
            .any(|other| same_name(name, other));
        let filled = table
            .rows()
            .map(|row| row.text(column))
            .filter(|cell| !cell.is_empty());
        let flagged = filled.clone().filter(|cell| flag(cell).is_some()).count();
        if !has_other_use && flagged > 0 && 2 * flagged >= filled.count() {
            flags.push((table.require(&[name])?, name.to_lowercase()));
        }
    }
    Ok(flags)
}

#[cfg(test)]
mod tests {
    use super::flag;

    #[test]
    fn a_flag_is_any_spelling_of_one_or_zero() {
        for (cells, expected) in [
            (["1", "1,0", "1.000", "1.00E+00", "Yes"], Some(true)),
            (["0", "0,0", "-0", "0.000000e+00", "FALSE"], Some(false)),
            (["2", "0.5", "nan", "", "maybe"], None),
        ] {
            assert_eq!(cells.map(flag), [expected; 5], "{cells:?}");
        }
    }
}
