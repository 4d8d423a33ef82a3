//! Labelled audio files, from a manifest, a CSV of labels or a folder per class.

mod label_table;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

pub(crate) use self::label_table::{MANIFEST_VERSION, VERSION_COLUMN};
use crate::split::{self, Item};
use crate::{Error, Shares, Split, files, names};

/// Tables that describe the folder in which they lie.
const TABLE_FILES: [&str; 2] = [files::MANIFEST_FILE, "labels.csv"];

/// One labelled audio file.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Clip {
    /// The file, ready to open.
    pub path: PathBuf,
    /// Whether each of [`Clips::classes`] plays.
    pub labels: Vec<bool>,
    /// Whether each label is known.
    #[doc(alias = "mask")]
    pub known: Vec<bool>,
    /// Its side, if it was given one.
    pub split: Option<Split>,
    /// Its artists or group. Empty if nothing ties it to other clips.
    pub artists: Vec<String>,
    /// The songs that it was made from, if a table says.
    pub songs: Vec<String>,
    /// The stems that it was made from, if a table says.
    pub sources: Vec<String>,
    /// Its length, if a table says.
    pub seconds: Option<f64>,
}

/// Labelled audio files. Reading them opens no audio.
///
/// ```
/// use timbrel_datasets::Clips;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("labels.csv");
///
/// std::fs::write(&path, "File;Piano;Drums;Group\na.wav;1;;Quartet\nb.wav;0;1;Trio\n")?;
/// let (clips, _warnings) = Clips::read(&path)?;
/// assert_eq!(clips.classes, ["drums", "piano"]);
/// assert_eq!(clips.clips[0].labels, [false, true]);
/// assert_eq!(clips.clips[0].known, [false, true]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Clips {
    /// The names of the classes, sorted.
    pub classes: Vec<String>,
    /// In the table's order, or sorted by path.
    pub clips: Vec<Clip>,
}

/// A clip whose classes are still names.
#[derive(Default)]
struct Entry {
    path: PathBuf,
    present: Vec<String>,
    unknown: Vec<String>,
    split: Option<Split>,
    artists: Vec<String>,
    songs: Vec<String>,
    sources: Vec<String>,
    seconds: Option<f64>,
}

impl Clips {
    /// Reads a table, or a folder.
    ///
    /// A table has a column `file` (or `path`), relative to the table, and either a column `labels`
    /// (or `label`, `class`) of names joined by `;`, or a column for each class with 1, 0, or nothing
    /// for unknown. `split` and `artists` (or `artist`, `group`) are optional.
    ///
    /// A folder is described by its `manifest.csv` or `labels.csv`. Without one, it holds
    /// `<class>/<artist>/<file>` or `<class>/<file>`, perhaps inside `train`, `validation` and `test`.
    pub fn read(path: impl AsRef<Path>) -> Result<(Self, Vec<Error>), Error> {
        let path = path.as_ref();
        let mut warnings = Vec::new();
        let (mut entries, mut declared) = if path.is_dir() {
            read_folder(path, &mut warnings)?
        } else {
            label_table::read(path)?
        };
        let named = entries
            .iter_mut()
            .flat_map(|entry| entry.present.iter_mut().chain(&mut entry.unknown));
        spell_alike(named.chain(&mut declared));
        let named = entries
            .iter()
            .flat_map(|entry| entry.present.iter().chain(&entry.unknown));
        let classes: Vec<String> = named
            .chain(&declared)
            .cloned()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let clip = |entry: Entry| Clip {
            labels: classes
                .iter()
                .map(|class| entry.present.contains(class))
                .collect(),
            known: classes
                .iter()
                .map(|class| !entry.unknown.contains(class))
                .collect(),
            path: entry.path,
            split: entry.split,
            artists: entry.artists,
            songs: entry.songs,
            sources: entry.sources,
            seconds: entry.seconds,
        };
        let clips = entries.into_iter().map(clip).collect();
        Ok((Self { classes, clips }, warnings))
    }

    /// Gives every clip a side, with no artist or song on two, and every class on every side where
    /// that is possible. Clips keep a side that they have unless it leaks, which is a warning.
    pub fn split_by_artist(&mut self, shares: Shares, seed: u64) -> Vec<Error> {
        let ties: Vec<_> = self.clips.iter().map(Clip::ties).collect();
        let items: Vec<_> = self
            .clips
            .iter()
            .zip(&ties)
            .map(|(clip, ties)| Item {
                names: ties.iter().map(String::as_str).collect(),
                classes: clip.present().collect(),
                given: clip.split,
                preferred: None,
            })
            .collect();
        let mut warnings = Vec::new();
        let splits = split::assign(&items, shares, seed, &mut warnings);
        self.clips
            .iter_mut()
            .zip(splits)
            .for_each(|(clip, split)| clip.split = Some(split));
        warnings
    }

    /// Removes the test side, and the clips without a side that share an artist or a song with it.
    /// Those that share one and were given another side stay, with a warning.
    pub fn remove_test_side(&mut self) -> Vec<Error> {
        let keys = |clip: &Clip| clip.ties().into_iter().map(|name| names::name_key(&name));
        let tested = self
            .clips
            .extract_if(.., |clip| clip.split == Some(Split::Test));
        let tested: HashSet<_> = tested.flat_map(|clip| keys(&clip)).collect();
        let is_tied = |clip: &Clip| keys(clip).any(|key| tested.contains(&key));
        let removed = self
            .clips
            .extract_if(.., |clip| clip.split.is_none() && is_tied(clip))
            .count();
        let kept = self.clips.iter().filter(|clip| is_tied(clip)).count();
        [
            (removed, "have no split and are left out"),
            (kept, "will flatter its scores"),
        ]
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, outcome)| {
            Error::Incomplete(format!(
                "{count} files that share an artist or song with the test side {outcome}"
            ))
        })
        .collect()
    }
}

impl Clip {
    /// The indices of the classes that play.
    pub(crate) fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).filter(|&class| self.labels[class])
    }

    /// Its artists, with a shared credit's members after the credit.
    pub(crate) fn performers(&self) -> Vec<String> {
        let members = self.artists.iter().map(|credit| names::members(credit));
        let members = members.filter(|members| members.len() > 1).flatten();
        self.artists.iter().cloned().chain(members).collect()
    }

    /// Every name that ties it to other clips, the artist first.
    pub(crate) fn ties(&self) -> Vec<String> {
        [self.performers(), self.songs.clone()].concat()
    }
}

/// Gives classes that differ only in letter case, or in how accents are stored, the first's spelling.
fn spell_alike<'a>(classes: impl Iterator<Item = &'a mut String>) {
    let mut spellings = HashMap::new();
    for class in classes {
        let composed = names::composed(class);
        class.clone_from(spellings.entry(composed.to_lowercase()).or_insert(composed));
    }
}

/// The entries of a folder, and classes that exist even if no entry has them.
fn read_folder(root: &Path, warnings: &mut Vec<Error>) -> Result<(Vec<Entry>, Vec<String>), Error> {
    if root.join(files::SETTINGS_FILE).exists() && !root.join(files::MANIFEST_FILE).exists() {
        return Err(Error::content(
            root,
            "this data set is unfinished; run its build again, or join its shards",
        ));
    }
    let all = files::list(root, warnings)?;
    let audio: Vec<_> = all
        .iter()
        .filter(|path| files::has_extension(path, timbrel_audio::EXTENSIONS))
        .collect();
    // An archive often unpacks to one more folder, so the table may lie anywhere above all audio.
    let is_table = |path: &&PathBuf| {
        TABLE_FILES.contains(&files::name(path).to_lowercase().as_str())
            && path
                .parent()
                .is_some_and(|folder| audio.iter().all(|file| file.starts_with(folder)))
    };
    let tables = all.iter().filter(is_table);
    let (entries, declared, cause) = match tables.min_by_key(|path| path.iter().count()) {
        Some(table) => {
            let (entries, declared) = label_table::read(table)?;
            (
                entries,
                declared,
                format!("{} does not list them", files::name(table)),
            )
        }
        None => {
            let parts = audio
                .iter()
                .map(|path| (path, files::parts_below(root, path)));
            let entries: Vec<_> = parts
                .filter_map(|(path, parts)| entry_in_folders(path, &parts))
                .collect();
            if let Some(first) = entries.first().filter(|first| first.split.is_none())
                && entries.iter().all(|entry| entry.present == first.present)
                && entries.iter().any(|entry| entry.artists != first.artists)
            {
                let class = &first.present[0];
                let problem = format!(
                    "its only class is {class:?}; if the classes are the folders inside that one, give {}",
                    root.join(class).display()
                );
                warnings.push(Error::content(root, problem));
            }
            (
                entries,
                Vec::new(),
                "they are in no class's folder".to_owned(),
            )
        }
    };
    if entries.is_empty() {
        let expected = "expected a folder of audio files for each class, such as piano/anna/waltz.wav, or a labels.csv";
        return Err(Error::content(root, expected));
    }
    let listed: HashSet<_> = entries.iter().map(|entry| &entry.path).collect();
    let left_out = audio.iter().filter(|path| !listed.contains(**path));
    let left_out: Vec<_> = left_out
        .map(|path| files::parts_below(root, path).join("/"))
        .collect();
    if !left_out.is_empty() {
        warnings.push(Error::content(
            root,
            format!("left out {}: {cause}", names::some_of(&left_out)),
        ));
    }
    Ok((entries, declared))
}

/// What the `parts` of a path say: `[side/]class/[artist/…/]file`.
fn entry_in_folders(path: &Path, parts: &[String]) -> Option<Entry> {
    let split = parts
        .first()
        .filter(|_| parts.len() > 2)
        .and_then(|first| Split::named(first));
    let [class, artists @ .., _file] = &parts[usize::from(split.is_some())..] else {
        return None;
    };
    let artists = artists.iter().take(1).cloned().collect();
    Some(Entry {
        path: path.to_owned(),
        present: vec![class.clone()],
        split,
        artists,
        ..Entry::default()
    })
}
