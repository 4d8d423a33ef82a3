//! Loads a folder of recordings, by class and performer.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::general_midi::Drum;
use super::sampler::Sound;
use crate::random::{Draw, Random};
use crate::table::Table;
use crate::{Error, files};

const ROOMS_FOLDER: &str = "impulse";
/// The folder of instruments that belong to no class, in any letter case.
pub const OTHERS_FOLDER: &str = "other";
const NOISES_FOLDER: &str = "nonmusic";

/// Whether a folder of recordings is a class, rather than rooms or sounds that get no label.
pub fn is_class_folder(name: &str) -> bool {
    ![ROOMS_FOLDER, OTHERS_FOLDER, NOISES_FOLDER].contains(&&*name.to_lowercase())
}
/// An instrument needs this many pitches to play a part.
const FEWEST_PITCHES: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Phrase,
    Note { key: f32 },
    Hit(Drum),
}

#[derive(Debug)]
pub(super) struct Clip {
    pub sound: Sound,
    pub kind: Kind,
}

/// The clips of one instrument of one performer.
#[derive(Debug)]
pub(super) struct Instrument {
    pub name: String,
    pub clips: Vec<Clip>,
    /// Its lowest and highest note, if it has enough of them to play a part.
    pub keys: Option<(f32, f32)>,
}

impl Instrument {
    fn new(name: String, clips: Vec<Clip>) -> Self {
        let mut instrument = Self {
            name,
            clips,
            keys: None,
        };
        let mut keys: Vec<f32> = instrument.notes().map(|(key, _)| key).collect();
        keys.sort_by(f32::total_cmp);
        keys.dedup();
        instrument.keys = (keys.len() >= FEWEST_PITCHES).then(|| (keys[0], keys[keys.len() - 1]));
        instrument
    }

    pub fn notes(&self) -> impl Iterator<Item = (f32, &Sound)> {
        self.clips.iter().filter_map(|clip| match clip.kind {
            Kind::Note { key } => Some((key, &clip.sound)),
            _ => None,
        })
    }

    pub fn hits(&self) -> impl Iterator<Item = (Drum, &Sound)> {
        self.clips.iter().filter_map(|clip| match clip.kind {
            Kind::Hit(drum) => Some((drum, &clip.sound)),
            _ => None,
        })
    }
}

/// What one performer recorded in one class.
#[derive(Debug)]
pub(super) struct Performer {
    pub name: String,
    pub instruments: Vec<Instrument>,
    /// The square root of their seconds, so that nobody dominates a class.
    weight: f32,
}

/// Draws a performer, then one of their clips, among the instruments that are `wanted`.
pub(super) fn draw<'a>(
    performers: &'a [Arc<Performer>],
    wanted: impl Fn(&Instrument) -> bool + Copy,
    random: &mut Random,
) -> Option<(&'a Instrument, &'a Clip)> {
    let weights = performers.iter().map(|one| {
        if one.instruments.iter().any(wanted) {
            one.weight
        } else {
            0.0
        }
    });
    let instruments = &performers[random.weighted(weights)?].instruments;
    let weights = instruments.iter().map(|one| {
        if wanted(one) {
            one.clips.len() as f32
        } else {
            0.0
        }
    });
    let instrument = &instruments[random.weighted(weights)?];
    Some((instrument, instrument.clips.choose(random)?))
}

#[derive(Default)]
pub(super) struct Recordings {
    pub classes: BTreeMap<String, Vec<Arc<Performer>>>,
    /// Instruments of no class.
    pub others: Vec<Arc<Performer>>,
    /// Speech and everyday sounds.
    pub noises: Vec<Arc<Performer>>,
    pub rooms: Vec<Vec<f32>>,
}

/// What is known of a file before it is decoded.
struct Entry {
    path: PathBuf,
    folder: String,
    performer: String,
    instrument: String,
    kind: Kind,
}

/// The folders of a root that hold audio. [`load`] tells of what cannot be read.
pub(super) fn folders(root: &Path) -> impl Iterator<Item = String> {
    let entries = find(root, &mut Vec::new()).unwrap_or_default();
    entries.into_iter().map(|entry| entry.folder)
}

pub(super) fn load(
    root: &Path,
    more_roots: &[PathBuf],
    rate_hz: u32,
    progress: &(dyn Fn(usize, usize) + Sync),
    warnings: &mut Vec<Error>,
) -> Result<Recordings, Error> {
    let mut entries = list(root, warnings)?;
    for root in more_roots {
        entries.extend(list(root, warnings)?);
    }
    let done = AtomicUsize::new(0);
    let decode = |entry: &Entry| {
        let loaded = Sound::read(&entry.path, rate_hz);
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, entries.len());
        loaded
    };
    let loaded: Vec<_> = entries.par_iter().map(decode).collect();

    let folders: BTreeSet<_> = entries.iter().map(|entry| entry.folder.clone()).collect();
    let mut recordings = Recordings::default();
    let mut clips: BTreeMap<_, BTreeMap<_, Vec<Clip>>> = BTreeMap::new();
    for (entry, loaded) in entries.into_iter().zip(loaded) {
        match loaded {
            Ok(sound) if entry.folder.eq_ignore_ascii_case(ROOMS_FOLDER) => {
                recordings.rooms.push(sound.samples())
            }
            Ok(sound) => {
                clips
                    .entry((entry.folder, entry.performer))
                    .or_default()
                    .entry(entry.instrument)
                    .or_default()
                    .push(Clip {
                        sound,
                        kind: entry.kind,
                    });
            }
            Err(error) => warnings.push(error),
        }
    }
    for ((folder, name), instruments) in clips {
        let weight = instruments
            .values()
            .flatten()
            .map(|clip| clip.sound.seconds())
            .sum::<f32>()
            .sqrt();
        let instruments = instruments
            .into_iter()
            .map(|(name, clips)| Instrument::new(name, clips))
            .collect();
        let performer = Arc::new(Performer {
            name,
            instruments,
            weight,
        });
        match folder.to_lowercase().as_str() {
            OTHERS_FOLDER => recordings.others.push(performer),
            NOISES_FOLDER => recordings.noises.push(performer),
            _ => recordings
                .classes
                .entry(folder)
                .or_default()
                .push(performer),
        }
    }
    if recordings.classes.is_empty() {
        let cause = warnings
            .first()
            .map(|first| format!(" ({first})"))
            .unwrap_or_default();
        let expected =
            "expected a folder of audio files for each class, such as piano/anna/waltz.wav";
        return Err(Error::content(
            root,
            format!("no usable recording{cause}; {expected}"),
        ));
    }
    if let Some(lost) = folders
        .iter()
        .filter(|folder| is_class_folder(folder))
        .find(|folder| !recordings.classes.contains_key(*folder))
    {
        let problem = "every file of this class is silent or unreadable; add one that plays, or remove the folder";
        return Err(Error::content(&root.join(lost), problem));
    }
    Ok(recordings)
}

fn find(root: &Path, warnings: &mut Vec<Error>) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    for path in files::list(root, warnings)? {
        let parts = files::parts_below(root, &path);
        if parts.len() >= 2 && files::has_extension(&path, timbrel_audio::EXTENSIONS) {
            // A file outside any subfolder is a performer of its own.
            let performer = parts[if parts.len() == 2 { 0..2 } else { 1..2 }].join("/");
            entries.push(Entry {
                path,
                folder: parts[0].clone(),
                performer,
                instrument: String::new(),
                kind: Kind::Phrase,
            });
        }
    }
    Ok(entries)
}

fn list(root: &Path, warnings: &mut Vec<Error>) -> Result<Vec<Entry>, Error> {
    let mut entries = find(root, warnings)?;
    let manifest = root.join("manifest.csv");
    if manifest.exists() {
        describe(&mut entries, root, &manifest, warnings)?;
    }
    Ok(entries)
}

/// Fills in what the manifest says of each file.
fn describe(
    entries: &mut [Entry],
    root: &Path,
    manifest: &Path,
    warnings: &mut Vec<Error>,
) -> Result<(), Error> {
    const PATH: &[&str] = &["path", "file"];
    let table = Table::read(manifest, PATH)?;
    let path = table.require(PATH)?;
    let [instrument, kind, pitch, group] =
        ["instrument", "kind", "pitch", "group"].map(|name| table.column(&[name]));
    let index_of: HashMap<_, _> = entries
        .iter()
        .enumerate()
        .map(|(index, entry)| (entry.path.clone(), index))
        .collect();
    for row in table.rows() {
        let text = |column: Option<usize>| column.map_or("", |column| row.text(column));
        let Some(&index) = index_of.get(&root.join(row.text(path).replace('\\', "/"))) else {
            warnings.push(row.error(format!("there is no audio file {:?}", row.text(path))));
            continue;
        };
        let entry = &mut entries[index];
        entry.instrument = text(instrument).to_lowercase();
        if !text(group).is_empty() {
            entry.performer = text(group).to_owned();
        }
        entry.kind = match (
            text(kind).to_lowercase().as_str(),
            pitch.filter(|_| !text(pitch).is_empty()),
        ) {
            ("note", Some(pitch)) => match row.number(pitch)? as f32 {
                key @ 0.0..=127.0 => Kind::Note { key },
                key => {
                    return Err(
                        row.error(format!("the pitch is {key}; give a MIDI key from 0 to 127"))
                    );
                }
            },
            ("hit", _) => Kind::Hit(Drum::in_file_name(&files::name(&entry.path))),
            ("" | "phrase" | "synthetic" | "note", _) => Kind::Phrase,
            (other, _) => {
                return Err(row.error(format!(
                    "the kind is {other:?}; use phrase, note, hit or synthetic"
                )));
            }
        };
    }
    Ok(())
}
