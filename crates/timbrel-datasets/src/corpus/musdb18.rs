//! MUSDB18 and MUSDB18-HQ.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Contents, Listing, Stem};
use crate::table::Table;
use crate::{Error, files, names};

const SONGS: usize = 150;
/// The classes in the thesis's order, and their tracks in a stem file. Track 0 is the mixture.
const CLASSES: [(&str, usize); 4] = [("vocals", 4), ("drums", 1), ("bass", 2), ("other", 3)];
const THESIS_ERRATA: [&str; 7] = [
    "Al James - Schoolboy Facination",
    "Chris Durban - Celebrate",
    "Detsky Sad - Walkie Talkie",
    "Enda Reilly - Cur An Long Ag Seol",
    "Hop Along - Sister Cities",
    "Leaf - Wicked",
    "PR - Oh No",
];
const LATER_ERRATA: [&str; 1] = ["BKS - Bulldozer"];

/// Which of MUSDB18's songs with known errors are left out.
///
/// ```
/// use timbrel_datasets::corpus::Errata;
///
/// assert!(Errata::Published.lists("BKS - Bulldozer"));
/// assert!(!Errata::Thesis.lists("BKS - Bulldozer"));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Errata {
    /// The thesis's seven, and one that was reported since.
    #[default]
    Published,
    /// The thesis's seven.
    Thesis,
}

impl Errata {
    /// Whether `song`, named `Artist - Title`, is left out.
    pub fn lists(self, song: &str) -> bool {
        let later = if self == Self::Published {
            &LATER_ERRATA[..]
        } else {
            &[]
        };
        THESIS_ERRATA
            .iter()
            .chain(later)
            .any(|listed| names::name_key(listed) == names::name_key(song))
    }
}

#[derive(Default)]
struct Song<'a> {
    name: String,
    stem_file: Option<&'a PathBuf>,
    /// MUSDB18-HQ's folder, and its files by class.
    folder: Option<&'a Path>,
    lossless: [Option<&'a PathBuf>; 4],
}

pub(super) fn read(listing: &mut Listing, errata: Errata) -> Result<Contents, Error> {
    let songs = find_songs(listing.files);
    if songs.is_empty() {
        return Err(listing.expected(
            "MUSDB18's files, such as \"train/Artist - Title.stem.mp4\", or MUSDB18-HQ's, such as \"train/Artist - Title/vocals.wav\"",
        ));
    }
    report_missing(listing, &songs);

    let mut stems = Vec::new();
    for song in songs.values().filter(|song| !errata.lists(&song.name)) {
        let artist = song.name.split(" - ").next().unwrap_or_default();
        for (class, (name, track)) in CLASSES.into_iter().enumerate() {
            let (path, track) = match (song.lossless[class], song.stem_file) {
                (Some(path), _) => (path, None),
                (None, Some(path)) => (path, Some(track)),
                (None, None) => {
                    listing.warn(
                        song.folder.unwrap_or(listing.root),
                        format!("{name}.wav is missing"),
                    );
                    continue;
                }
            };
            stems.push(Stem {
                path: Some(path.clone()),
                track,
                song: song.name.clone(),
                artists: vec![artist.to_owned()],
                aliases: names::members_without_remixer(artist),
                labels: vec![class],
                isolated: true,
                ..Stem::default()
            });
        }
    }
    Ok((CLASSES.map(|(name, _)| name.to_owned()).into(), stems))
}

/// By key, so that a song that is there in both editions counts once.
fn find_songs(paths: &[PathBuf]) -> BTreeMap<String, Song<'_>> {
    let mut songs: BTreeMap<String, Song> = BTreeMap::new();
    for path in paths {
        let is_named = |name: &str| {
            path.file_stem()
                .is_some_and(|stem| stem.eq_ignore_ascii_case(name))
        };
        let class = CLASSES.iter().position(|(name, _)| is_named(name));
        if let Some(name) =
            files::name_before(path, ".stem.mp4").or_else(|| files::name_before(path, ".stem.m4a"))
        {
            songs
                .entry(names::name_key(&name))
                .or_insert(Song {
                    name,
                    ..Song::default()
                })
                .stem_file
                .get_or_insert(path);
        } else if let Some(folder) = path.parent().filter(|_| {
            (class.is_some() || is_named("mixture")) && files::has_extension(path, &["wav", "flac"])
        }) {
            let name = files::name(&std::path::absolute(folder).unwrap_or_default());
            let song = songs.entry(names::name_key(&name)).or_insert(Song {
                name,
                ..Song::default()
            });
            song.folder = Some(folder);
            if let Some(class) = class {
                song.lossless[class].get_or_insert(path);
            }
        }
    }
    songs
}

fn report_missing(listing: &mut Listing, songs: &BTreeMap<String, Song>) {
    if songs.len() >= SONGS {
        return;
    }
    let absent = |path: &PathBuf| -> Result<Vec<String>, Error> {
        let table = Table::read(path, &["track name"])?;
        let name = table.require(&["track name"])?;
        let listed = table.rows().map(|row| row.text(name).to_owned());
        Ok(listed
            .filter(|song| !songs.contains_key(&names::name_key(song)))
            .collect())
    };
    let absent = listing
        .find("tracklist.csv")
        .and_then(|path| listing.or_warn(absent(path)));
    let which = absent
        .filter(|songs| !songs.is_empty())
        .map(|songs| format!(": {}", names::some_of(&songs)));
    listing.warn(
        listing.root,
        format!(
            "{} of MUSDB18's {SONGS} songs are missing{}",
            SONGS - songs.len(),
            which.unwrap_or_default()
        ),
    );
}
