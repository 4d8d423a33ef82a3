//! MedleyDB: a YAML file and a folder of stems for each song.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::taxonomy::Taxonomy;
use super::{ClassMap, Contents, Listing, Stem};
use crate::{Error, files, names};

const VERSIONS: [&str; 2] = ["v1", "v2"];
const SONGS: usize = 196;

/// What becomes of songs in whose stems the other instruments can be heard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bleed {
    /// They are left out.
    LeaveOut,
    /// They are used, and the song's other classes are unknown in each stem.
    Mask,
    /// They are used as if they were clean, as in the thesis.
    Ignore,
}

/// How to read MedleyDB.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MedleyDbOptions {
    /// The classes.
    pub class_map: ClassMap,
    /// What to do with songs that are flagged for bleed.
    pub bleed: Bleed,
    /// Whether a stem counts as silent where its activation file, if it has one, says so.
    pub activations: bool,
    /// The songs to use, by the `tracklist_<version>.txt` files under the root. If those of the
    /// default, `v1` and `v2`, are not there, every song is used.
    pub versions: Vec<String>,
}

impl Default for MedleyDbOptions {
    fn default() -> Self {
        Self {
            class_map: ClassMap::seven(),
            bleed: Bleed::LeaveOut,
            activations: true,
            versions: VERSIONS.map(String::from).into(),
        }
    }
}

impl MedleyDbOptions {
    /// As in the thesis: songs with bleed are used, and activations are not.
    pub fn paper() -> Self {
        Self {
            bleed: Bleed::Ignore,
            activations: false,
            ..Self::default()
        }
    }
}

pub(super) fn read(listing: &mut Listing, options: &MedleyDbOptions) -> Result<Contents, Error> {
    let mut songs = BTreeMap::new();
    for (song, path) in listing
        .files
        .iter()
        .filter_map(|path| Some((files::name_before(path, "_METADATA.yaml")?, path)))
    {
        // The copies in a `Metadata` folder are the corrected ones of MedleyDB's repository.
        if !songs.contains_key(&song)
            || path
                .parent()
                .is_some_and(|folder| folder.ends_with("Metadata"))
        {
            songs.insert(song, path);
        }
    }
    if songs.is_empty() {
        return Err(listing.expected("MedleyDB's files: Artist_Title_METADATA.yaml and a folder Artist_Title_STEMS for each song"));
    }
    keep_listed(listing, &options.versions, &mut songs)?;

    let reader = SongReader::new(listing, options);
    let (mut stems, mut with_bleed, mut without_audio) = (Vec::new(), Vec::new(), Vec::new());
    for (song, path) in &songs {
        let Some(metadata) = listing.or_warn(read_yaml(path)) else {
            continue;
        };
        let bleeds = matches!(
            text(&metadata["has_bleed"]).to_lowercase().as_str(),
            "yes" | "true"
        );
        if bleeds && options.bleed == Bleed::LeaveOut {
            with_bleed.push(song);
            continue;
        }
        let own = reader.stems(
            listing,
            song,
            path,
            &metadata,
            bleeds && options.bleed == Bleed::Mask,
        );
        let missing: Vec<_> = own
            .iter()
            .filter(|(_, stem)| stem.path.is_none())
            .map(|(file, _)| file)
            .collect();
        if !missing.is_empty() && missing.len() == own.len() {
            without_audio.push(song);
        } else if !missing.is_empty() {
            listing.warn(
                path,
                format!("stems are missing: {}", names::some_of(&missing)),
            );
        }
        stems.extend(own.into_iter().map(|(_, stem)| stem));
    }
    for (songs, state) in [
        (
            with_bleed,
            "have bleed between their stems and are left out",
        ),
        (without_audio, "have metadata but their audio is missing"),
    ] {
        if !songs.is_empty() {
            listing.warn(
                listing.root,
                format!("{} songs {state}: {}", songs.len(), names::some_of(&songs)),
            );
        }
    }
    Ok((options.class_map.classes().to_vec(), stems))
}

/// Keeps the songs of `versions`, and reports those that are missing.
fn keep_listed(
    listing: &mut Listing,
    versions: &[String],
    songs: &mut BTreeMap<String, &PathBuf>,
) -> Result<(), Error> {
    let mut listed = BTreeSet::new();
    for version in versions {
        let file = format!("tracklist_{version}.txt");
        let Some(path) = listing.find(&file) else {
            if versions != VERSIONS {
                return Err(
                    listing.expected(&format!("{file}, which lists the songs of that version"))
                );
            }
            if songs.len() < SONGS {
                listing.warn(
                    listing.root,
                    format!(
                        "{} of the {SONGS} songs of MedleyDB 1 and 2 are missing",
                        SONGS - songs.len()
                    ),
                );
            }
            return Ok(());
        };
        listed.extend(files::read_text(path)?.split_whitespace().map(String::from));
    }
    let missing: Vec<_> = listed
        .iter()
        .filter(|song| !songs.contains_key(*song))
        .collect();
    if !missing.is_empty() {
        listing.warn(
            listing.root,
            format!(
                "the metadata of {} songs is missing: {}",
                missing.len(),
                names::some_of(&missing)
            ),
        );
    }
    // The repository has metadata for many songs whose audio was never released.
    let with_audio: BTreeSet<_> = listing
        .files
        .iter()
        .filter_map(|path| files::name_before(path.parent()?, "_STEMS"))
        .collect();
    let unlisted: Vec<_> = with_audio.difference(&listed).collect();
    if !unlisted.is_empty() {
        listing.warn(
            listing.root,
            format!(
                "left out {}: not in the track lists of {}",
                names::some_of(&unlisted),
                versions.join(" and ")
            ),
        );
    }
    songs.retain(|song, _| listed.contains(song));
    Ok(())
}

fn read_yaml(path: &Path) -> Result<Value, Error> {
    serde_saphyr::from_str(&files::read_text(path)?).map_err(|cause| {
        let cause = cause.to_string();
        Error::content(
            path,
            format!(
                "not valid YAML: {}",
                cause.lines().next().unwrap_or_default()
            ),
        )
    })
}

/// A YAML scalar as text, whether or not it was quoted.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

struct SongReader<'a> {
    options: &'a MedleyDbOptions,
    taxonomy: Taxonomy,
    /// Song to performer. It knows singers whom the metadata hides behind a composer or a school.
    artist_index: Value,
    /// By name in lower case.
    files: HashMap<String, &'a PathBuf>,
}

impl<'a> SongReader<'a> {
    fn new<'b: 'a>(listing: &mut Listing<'b>, options: &'a MedleyDbOptions) -> Self {
        let mut optional = |name| {
            listing
                .find(name)
                .and_then(|path| listing.or_warn(read_yaml(path)))
                .unwrap_or_default()
        };
        let mut taxonomy = Taxonomy::built_in();
        taxonomy.extend(&optional("taxonomy.yaml"), &[]);
        let artist_index = optional("artist_index.json");
        let known = taxonomy.names();
        for name in options
            .class_map
            .class_of
            .keys()
            .filter(|name| !known.contains(name))
        {
            listing.warnings.push(Error::Incomplete(format!("the class map has {name:?}, which is no instrument or family in MedleyDB's taxonomy")));
        }
        let files = listing
            .files
            .iter()
            .map(|path| (files::name(path).to_lowercase(), path))
            .collect();
        Self {
            options,
            taxonomy,
            artist_index,
            files,
        }
    }

    /// The song's stems that belong to a class, each with its file's name.
    fn stems(
        &self,
        listing: &mut Listing,
        song: &str,
        path: &Path,
        metadata: &Value,
        mask: bool,
    ) -> Vec<(String, Stem)> {
        let Some(entries) = metadata["stems"].as_object() else {
            listing.warn(
                path,
                "expected a mapping \"stems\", with a filename and an instrument for each",
            );
            return Vec::new();
        };
        let prefix = song.split('_').next().unwrap_or_default().to_owned();
        let artist = Some(text(&metadata["artist"]))
            .filter(|artist| !artist.is_empty())
            .unwrap_or_else(|| prefix.clone());
        let mut aliases = [
            names::members_without_remixer(&artist),
            vec![prefix, text(&self.artist_index[song])],
        ]
        .concat();
        aliases.retain(|alias| !alias.is_empty());
        let activations = self
            .file(&format!("{song}_ACTIVATION_CONF.lab"))
            .filter(|_| self.options.activations);

        let mut stems = Vec::new();
        for (id, entry) in entries {
            let classes = self.classes(listing, path, id, &entry["instrument"]);
            let labels: Vec<usize> = classes.iter().flatten().copied().collect();
            if labels.is_empty() {
                continue;
            }
            if classes.len() > 1 {
                listing.warn(
                    path,
                    format!("stem {id} holds instruments of several kinds, so it makes no clips"),
                );
            }
            let file = Some(text(&entry["filename"])).filter(|file| !file.is_empty());
            let file =
                file.unwrap_or_else(|| format!("{song}_STEM_{}.wav", id.trim_start_matches('S')));
            let stem = Stem {
                path: self.file(&file),
                song: song.to_owned(),
                artists: vec![artist.clone()],
                aliases: aliases.clone(),
                labels,
                isolated: classes.len() == 1,
                activations: activations.clone().map(|path| (path, id.clone())),
                ..Stem::default()
            };
            stems.push((file, stem));
        }
        if mask {
            let in_song: BTreeSet<usize> = stems
                .iter()
                .flat_map(|(_, stem)| stem.labels.clone())
                .collect();
            for (_, stem) in &mut stems {
                stem.unknown = in_song
                    .iter()
                    .copied()
                    .filter(|class| !stem.labels.contains(class))
                    .collect();
            }
        }
        stems
    }

    /// The classes of a stem's instrument, or list of them. None stands for those of no class.
    fn classes(
        &self,
        listing: &mut Listing,
        path: &Path,
        id: &str,
        instruments: &Value,
    ) -> BTreeSet<Option<usize>> {
        let instruments = instruments
            .as_array()
            .map_or(std::slice::from_ref(instruments), Vec::as_slice);
        let class = |instrument: &Value| {
            let name = text(instrument).to_lowercase();
            let families = self.taxonomy.families(&name);
            let class = self
                .options
                .class_map
                .class(&name, families.unwrap_or_default());
            if families.is_none() && class.is_none() {
                listing.warn(
                    path,
                    format!(
                        "stem {id} has the unknown instrument {:?}; give it a class in a class map",
                        text(instrument)
                    ),
                );
            }
            class
        };
        instruments.iter().map(class).collect()
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        self.files
            .get(&name.to_lowercase())
            .map(|&path| path.clone())
    }
}
