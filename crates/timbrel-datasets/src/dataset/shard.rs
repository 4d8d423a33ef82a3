//! One build divided among processes, and their parts joined into one manifest.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::output::{JOIN_LOCK_FILE, SCRATCH_FOLDER};
use crate::files::{self, MANIFEST_FILE};
use crate::{Error, names};

/// One of several equal runs of a data set's clips, for [`write_shard`](super::write_shard).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

/// Reads `I/N`, as in `1/4`.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |(number, count): (&str, &str)| {
            Self::new(number.parse().ok()?, count.parse().ok()?).ok()
        };
        let shard = text.split_once('/').and_then(parse);
        shard.ok_or_else(|| Error::Setting {
            name: "the shard",
            value: format!("{text:?}"),
            expected: "I/N with I from 1 to N, such as 1/4".into(),
        })
    }
}

impl Shard {
    /// All clips.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Shard `number` of `count`, counted from 1.
    pub fn new(number: usize, count: usize) -> Result<Self, Error> {
        Error::require(
            (1..=count).contains(&number),
            "the shard",
            number,
            &format!("from 1 to {count}"),
        )?;
        Ok(Self {
            index: number - 1,
            count,
        })
    }

    /// Its number, counted from 1.
    pub fn number(self) -> usize {
        self.index + 1
    }

    /// The number of shards.
    pub fn count(self) -> usize {
        self.count
    }

    /// Its run of `total` clips or files. The runs of all shards in turn are the whole.
    pub fn range(self, total: usize) -> Range<usize> {
        let edge =
            |index: usize| (total as u128 * index as u128).div_ceil(self.count as u128) as usize;
        edge(self.index)..edge(self.index + 1)
    }

    pub(super) fn name(self) -> String {
        format!("shard-{}-of-{}", self.index + 1, self.count)
    }

    /// The file for its rows. Only parts with one `fingerprint` belong to one data set.
    pub(super) fn part_name(self, fingerprint: u64) -> String {
        format!("{}-{fingerprint:016x}.csv", self.name())
    }
}

/// A finished shard's rows of the manifest.
struct Part {
    shard: Shard,
    fingerprint: u64,
    path: PathBuf,
}

impl Part {
    fn at(path: PathBuf) -> Option<Self> {
        let name = files::name_before(&path, ".csv")?;
        let ["shard", number, "of", count, fingerprint] = name.split('-').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            shard: Shard::new(number.parse().ok()?, count.parse().ok()?).ok()?,
            fingerprint: u64::from_str_radix(fingerprint, 16).ok()?,
            path,
        })
    }

    fn all_in(folder: &Path) -> Result<Vec<Self>, Error> {
        let entries = fs::read_dir(folder).map_err(Error::io(folder))?.flatten();
        let mut parts: Vec<_> = entries.filter_map(|entry| Self::at(entry.path())).collect();
        parts.sort_by_key(|part| part.shard.index);
        Ok(parts)
    }
}

/// Writes `manifest.csv` in a `folder` into which the folders of all shards have been copied, and
/// gives its path. Shards that write to one folder need no call of this.
pub fn join(folder: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let folder = folder.as_ref();
    if join_if_complete(folder)? {
        return Ok(folder.join(MANIFEST_FILE));
    }
    let found: Vec<_> = Part::all_in(folder)?
        .iter()
        .map(|part| part.shard.name())
        .collect();
    let found = if found.is_empty() {
        "none".to_owned()
    } else {
        names::some_of(&found)
    };
    Err(Error::content(
        folder,
        format!(
            "expected the output of every shard, but found {found}; run the others, or copy them here"
        ),
    ))
}

/// Joins the parts in `folder` if all are there, and tells whether it now holds a whole data set.
pub(super) fn join_if_complete(folder: &Path) -> Result<bool, Error> {
    // Two shards may end together. The second waits here, and then finds the work done.
    let lock = File::options()
        .write(true)
        .open(folder.join(SCRATCH_FOLDER).join(JOIN_LOCK_FILE));
    let _held = lock.inspect(|file| drop(file.lock()));

    let (parts, manifest) = (Part::all_in(folder)?, folder.join(MANIFEST_FILE));
    let Some(first) = parts.first() else {
        return Ok(manifest.exists());
    };
    if let Some(other) = parts
        .iter()
        .find(|part| part.fingerprint != first.fingerprint)
    {
        let [first, other] = [first, other].map(|part| files::name(&part.path));
        return Err(Error::content(
            folder,
            format!(
                "{first} and {other} come from different files or settings; build all shards alike"
            ),
        ));
    }
    // A build may have been begun with one number of shards and finished with another.
    let mut by_count: BTreeMap<usize, Vec<&Path>> = BTreeMap::new();
    for part in &parts {
        by_count
            .entry(part.shard.count)
            .or_default()
            .push(&part.path);
    }
    let Some((_, paths)) = by_count
        .iter()
        .find(|(count, paths)| paths.len() == **count)
    else {
        return Ok(false);
    };
    let joined = concatenate(folder, paths)?;
    if !manifest.exists() {
        files::write(&manifest, &joined)?;
    } else if files::read_text(&manifest)?.as_bytes() != joined {
        return Err(Error::content(
            &manifest,
            "it was changed after it was written; move it away to get a fresh one",
        ));
    }
    clear_up(folder).map(|()| true)
}

/// The header, and the rows of all `parts`.
fn concatenate(folder: &Path, parts: &[&Path]) -> Result<Vec<u8>, Error> {
    let mut rows = Vec::new();
    for path in parts {
        let invalid = |cause: csv::Error| Error::io(path)(cause.into());
        let mut reader = csv::Reader::from_path(path).map_err(invalid)?;
        if rows.is_empty() {
            rows.push(reader.headers().map_err(invalid)?.clone());
        }
        for row in reader.records() {
            let row = row.map_err(invalid)?;
            if !folder.join(&row[0]).exists() {
                return Err(Error::content(
                    path,
                    format!(
                        "its clip {} is missing; copy it here, or run this shard again",
                        &row[0]
                    ),
                ));
            }
            rows.push(row);
        }
    }
    Ok(super::manifest::to_csv(rows.iter()))
}

/// Removes what a finished data set no longer needs.
pub(super) fn clear_up(folder: &Path) -> Result<(), Error> {
    // Another shard may be doing the same.
    let removed = |path: &Path, result: io::Result<()>| match result {
        Err(cause) if path.exists() => Err(Error::io(path)(cause)),
        _ => Ok(()),
    };
    for Part { path, .. } in Part::all_in(folder)? {
        removed(&path, fs::remove_file(&path))?;
    }
    let scratch = folder.join(SCRATCH_FOLDER);
    removed(&scratch, fs::remove_dir_all(&scratch))
}
