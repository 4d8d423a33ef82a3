//! Finds the stems of a corpus, and their labels, without decoding any audio.

mod class_map;
mod irmas;
mod medleydb;
mod musdb18;
pub(crate) mod shared_artists;
mod taxonomy;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use self::class_map::ClassMap;
pub use self::medleydb::{Bleed, MedleyDbOptions};
pub use self::musdb18::Errata;
use crate::{Clip, Clips, Error, Split, files, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Musdb18,
    MedleyDb,
    Irmas,
    Folders,
}

/// One labelled recording of a [`Corpus`].
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Stem {
    /// Its file. None if only its metadata is there.
    pub path: Option<PathBuf>,
    /// Its audio track in a MUSDB18 stem file.
    pub track: Option<usize>,
    /// The song that it belongs to.
    pub song: String,
    /// Who plays it. Empty if that is not known.
    pub artists: Vec<String>,
    /// The classes that play in it, as indices of [`Corpus::classes`].
    pub labels: Vec<usize>,
    /// Classes that may or may not be heard in it.
    pub unknown: Vec<usize>,
    /// Whether it stands for its one class, and so can be mixed with others.
    pub isolated: bool,
    /// Its side, where the corpus fixes one.
    pub split: Option<Split>,
    /// Other names that tie it to other stems.
    pub(crate) aliases: Vec<String>,
    /// A table that says when it plays, and its column there.
    pub(crate) activations: Option<(PathBuf, String)>,
}

impl Stem {
    /// Every name that ties it to other stems, the artist first.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.artists
            .iter()
            .chain([&self.song])
            .chain(&self.aliases)
            .map(String::as_str)
    }
}

/// The stems under one folder. The [crate's example](crate) reads one.
///
/// Every reader searches the whole folder, so it may be the one that a download unpacks to or any
/// above it. What is missing or malformed is returned as warnings.
#[derive(Debug, Clone)]
pub struct Corpus {
    pub(crate) kind: Kind,
    root: PathBuf,
    classes: Vec<String>,
    stems: Vec<Stem>,
}

impl Corpus {
    /// MUSDB18's stem files or MUSDB18-HQ's folders, without the songs in `errata`.
    pub fn musdb18(root: impl AsRef<Path>, errata: Errata) -> Result<(Self, Vec<Error>), Error> {
        Self::search(Kind::Musdb18, root.as_ref(), &|listing| {
            musdb18::read(listing, errata)
        })
    }

    /// MedleyDB 1 and 2.
    pub fn medleydb(
        root: impl AsRef<Path>,
        options: &MedleyDbOptions,
    ) -> Result<(Self, Vec<Error>), Error> {
        Self::search(Kind::MedleyDb, root.as_ref(), &|listing| {
            medleydb::read(listing, options)
        })
    }

    /// IRMAS's training set, and its three test parts, which stay the test side.
    pub fn irmas(root: impl AsRef<Path>) -> Result<(Self, Vec<Error>), Error> {
        Self::search(Kind::Irmas, root.as_ref(), &irmas::read)
    }

    /// A folder per class or a CSV of labels, as [`Clips::read`] describes them.
    pub fn folders(path: impl AsRef<Path>) -> Result<(Self, Vec<Error>), Error> {
        let path = path.as_ref();
        let (Clips { classes, clips }, warnings) = Clips::read(path)?;
        let root = if path.is_dir() {
            path
        } else {
            path.parent().unwrap_or(path)
        };
        let stem = |clip: Clip| {
            let labels: Vec<usize> = clip.present().collect();
            // One recording may have been saved in several formats.
            let own_name = files::parts_below(root, &clip.path.with_extension("")).join("/");
            Stem {
                isolated: labels.len() == 1,
                labels,
                unknown: (0..classes.len())
                    .filter(|&class| !clip.known[class])
                    .collect(),
                song: clip.songs.first().cloned().unwrap_or(own_name),
                aliases: clip.ties(),
                artists: clip.artists,
                split: clip.split,
                path: Some(clip.path),
                ..Stem::default()
            }
        };
        let stems = clips.into_iter().map(stem).collect();
        Ok((
            Self {
                kind: Kind::Folders,
                root: root.to_owned(),
                classes,
                stems,
            },
            warnings,
        ))
    }

    fn search(
        kind: Kind,
        root: &Path,
        read: &dyn Fn(&mut Listing) -> Result<Contents, Error>,
    ) -> Result<(Self, Vec<Error>), Error> {
        let mut warnings = Vec::new();
        let files = files::list(root, &mut warnings)?;
        let mut listing = Listing {
            root,
            files: &files,
            warnings,
        };
        let (classes, stems) = read(&mut listing)?;
        Ok((
            Self {
                kind,
                root: root.to_owned(),
                classes,
                stems,
            },
            listing.warnings,
        ))
    }

    /// The names of its classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Its stems, in a stable order.
    pub fn stems(&self) -> &[Stem] {
        &self.stems
    }

    /// Leaves out the stems for which `keep`, given a stem's index and the stem, is false. The rest
    /// are numbered afresh.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &Stem) -> bool) {
        let stems = std::mem::take(&mut self.stems).into_iter().enumerate();
        self.stems = stems
            .filter_map(|(index, stem)| keep(index, &stem).then_some(stem))
            .collect();
    }

    /// How many stems each class has by the metadata, whether or not their audio is there.
    pub fn counts(&self) -> Vec<(&str, usize)> {
        let mut counts: Vec<_> = self
            .classes
            .iter()
            .map(|class| (class.as_str(), 0))
            .collect();
        self.stems
            .iter()
            .flat_map(|stem| &stem.labels)
            .for_each(|&class| counts[class].1 += 1);
        counts
    }

    /// Fixes each artist and song that `other` has to the side that it has there, so that a model can
    /// train on either data set and be tested on the other. Gives the number of stems so fixed.
    pub fn follow_split(&mut self, other: &Clips) -> usize {
        let mut sides: HashMap<String, Option<Split>> = HashMap::new();
        for clip in &other.clips {
            let members = clip
                .artists
                .iter()
                .flat_map(|credit| names::members_without_remixer(credit));
            for name in members.chain(clip.ties()) {
                let side = sides.entry(names::name_key(&name)).or_default();
                *side = clip.split.max(*side);
            }
        }
        let mut fixed = 0;
        for stem in &mut self.stems {
            let side = stem
                .names()
                .filter_map(|name| *sides.get(&names::name_key(name))?)
                .max();
            fixed += usize::from(side.is_some());
            stem.split = stem.split.max(side);
        }
        fixed
    }

    /// What a manifest calls `stem`: its path below the root, and its track after a `#`.
    pub(crate) fn source_name(&self, stem: &Stem) -> String {
        let path = stem
            .path
            .as_ref()
            .map(|path| files::parts_below(&self.root, path).join("/"));
        let track = stem.track.map(|track| format!("#{track}"));
        path.into_iter().chain(track).collect()
    }
}

/// A corpus's classes and stems.
type Contents = (Vec<String>, Vec<Stem>);

/// The files under a root, and what is wrong with them so far.
struct Listing<'a> {
    root: &'a Path,
    files: &'a [PathBuf],
    warnings: Vec<Error>,
}

impl<'a> Listing<'a> {
    /// The first file called `name`, in any letter case.
    fn find(&self, name: &str) -> Option<&'a PathBuf> {
        self.files
            .iter()
            .find(|path| files::name(path).eq_ignore_ascii_case(name))
    }

    fn warn(&mut self, path: &Path, problem: impl Into<String>) {
        self.warnings.push(Error::content(path, problem));
    }

    /// The value of `result`, or else its error as a warning.
    fn or_warn<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.warnings.push(error)).ok()
    }

    /// The error for a root that does not hold the corpus.
    fn expected(&self, what: &str) -> Error {
        let archive = self
            .files
            .iter()
            .find(|path| files::has_extension(path, &["zip", "gz", "tar", "tgz"]));
        let hint = archive.map(|path| format!("; unpack {} first", files::name(path)));
        Error::content(
            self.root,
            format!("expected {what}{}", hint.unwrap_or_default()),
        )
    }
}
