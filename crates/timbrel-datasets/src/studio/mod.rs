//! Mixes a fresh labelled example for every `(seed, index)` from a small set of isolated recordings.
//!
//! A source is a recorded phrase, recorded notes sequenced along a MIDI part, or a MIDI part played
//! by a soundfont or a synthesiser. Each gets a pitch shift, effects, an equaliser, a room and a gain.
//!
//! Recordings lie in `<class>/<performer>/<file>`. Three folders are not classes: `impulse` holds
//! rooms' responses, and `other` and `nonmusic` hold sounds that get no label. A `manifest.csv` beside
//! them may give each `path` its `instrument`, `kind` (`phrase`, `note` or `hit`), `pitch` (a MIDI
//! key) and performer `group`. Soundfonts play the classes called vocals, drums, bass, guitars,
//! piano, strings, woodwinds, brass, organ and synth.
//!
//! ```
//! use timbrel_datasets::studio::{Settings, Sources, Studio};
//! # let folder = tempfile::tempdir()?;
//! # let recordings = folder.path();
//! # std::fs::create_dir(recordings.join("flute"))?;
//! # let tone = ndarray::Array2::from_shape_fn((1, 16_000), |(_, n)| (n as f32 * 0.2).sin());
//! # timbrel_audio::write_wav(recordings.join("flute/a.wav"), tone.view(), 16_000, timbrel_audio::WavFormat::Float32)?;
//!
//! let (studio, warnings) = Studio::load(&Sources::new(recordings), Settings::new(16_000, 48_000), |_, _| {})?;
//! assert!(warnings.is_empty());
//! let example = studio.example(7, 0);
//! assert_eq!(example.samples.len(), 48_000);
//! assert_eq!(example.labels.len(), studio.classes().len());
//! assert_eq!(example, studio.example(7, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrangement;
mod codec;
mod desk;
mod effects;
mod ensembles;
mod general_midi;
mod midi;
mod performance;
mod playing;
mod recordings;
mod sampler;
mod settings;
mod soundfont;
mod synthesiser;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rand::seq::SliceRandom;

use self::arrangement::Arrangement;
use self::codec::Codec;
use self::desk::Desk;
use self::ensembles::Ensemble;
use self::general_midi::Family;
use self::midi::{Part, PartIndex};
use self::recordings::Performer;
pub use self::recordings::{OTHERS_FOLDER, is_class_folder};
pub use self::settings::{HoldOut, Settings, Sources};
use self::soundfont::Soundfont;
use crate::{Error, files, random};

/// A mono clip and what plays in it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Example {
    /// At [`Settings::rate_hz`].
    pub samples: Vec<f32>,
    /// Whether each of [`Studio::classes`] plays.
    pub labels: Vec<bool>,
    /// Whether each label is known. A synth brass leaves `brass` unknown, for example.
    #[doc(alias = "mask")]
    pub known: Vec<bool>,
}

/// Sounds in memory, from which examples are mixed. A clone shares them.
#[derive(Debug, Clone)]
pub struct Studio {
    settings: Settings,
    classes: Vec<String>,
    /// By class.
    families: Vec<Option<Family>>,
    performers: Vec<Vec<Arc<Performer>>>,
    others: Vec<Arc<Performer>>,
    noises: Vec<Arc<Performer>>,
    ensembles: Arc<[Ensemble]>,
    soundfonts: Vec<Arc<Soundfont>>,
    songs: Arc<[Vec<Part>]>,
    parts: Arc<PartIndex>,
    desk: Arc<Desk>,
    codec: Arc<Codec>,
}

impl Studio {
    /// Decodes all of `sources` on rayon's threads, and tells `progress` how many recordings of how
    /// many are done. Recordings and MIDI files that cannot be used are left out, and returned as warnings.
    pub fn load(
        sources: &Sources,
        settings: Settings,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<(Self, Vec<Error>), Error> {
        settings.check()?;
        if let (Some(soundfont), None) = (sources.soundfonts.first(), &sources.midi) {
            return Err(Error::content(
                soundfont,
                "a soundfont needs notes to play; give a folder of MIDI files too",
            ));
        }
        let mut warnings = Vec::new();
        let songs = sources
            .midi
            .as_ref()
            .map_or(Ok(Vec::new()), |folder| read_songs(folder, &mut warnings))?;
        let soundfonts = sources
            .soundfonts
            .iter()
            .map(|path| Soundfont::load(path, settings.rate_hz).map(Arc::new));
        let soundfonts = soundfonts.collect::<Result<_, _>>()?;
        let recordings = recordings::load(
            &sources.recordings,
            &sources.more_recordings,
            settings.rate_hz,
            &progress,
            &mut warnings,
        )?;
        let (classes, performers): (Vec<String>, _) = recordings.classes.into_iter().unzip();
        let ensembles = match &sources.ensembles {
            Some(table) => ensembles::load(table, &classes, settings.rate_hz, &mut warnings)?,
            None => Vec::new(),
        };
        let studio = Self {
            families: classes.iter().map(|name| Family::named(name)).collect(),
            classes,
            performers,
            others: recordings.others,
            noises: recordings.noises,
            ensembles: ensembles.into(),
            soundfonts,
            parts: Arc::new(PartIndex::new(&songs)),
            songs: songs.into(),
            desk: Arc::new(Desk::new(&settings, recordings.rooms)),
            codec: Arc::new(Codec::new(settings.rate_hz)),
            settings,
        };
        Ok((studio, warnings))
    }

    /// The class folders' names, sorted.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// For each class, how many performers and soundfonts can play it.
    pub fn performer_counts(&self) -> Vec<usize> {
        let soundfonts = |family: &Option<Family>| family.map_or(0, |_| self.soundfonts.len());
        let classes = self.performers.iter().zip(&self.families);
        classes
            .map(|(performers, family)| performers.len() + soundfonts(family))
            .collect()
    }

    /// How it mixes.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Example number `index` of the endless series `seed`. It depends on nothing else, so any
    /// number of threads can share the work.
    pub fn example(&self, seed: u64, index: u64) -> Example {
        Arrangement::record(self, random::stream(seed, index))
    }

    /// A studio for training and one for validation, with no performer or soundfont in common.
    ///
    /// Every class keeps a performer for training, so a class with only one has none for validation.
    /// Rooms and MIDI files, which carry no label, serve both.
    pub fn split(&self, hold_out: &HoldOut) -> Result<(Self, Self), Error> {
        let share = hold_out.performer_share;
        Error::require(
            (0.0..1.0).contains(&share),
            "performer_share",
            share,
            "at least 0 and below 1",
        )?;
        let fonts = &hold_out.soundfonts;
        let exist = fonts.iter().all(|&index| index < self.soundfonts.len());
        Error::require(
            exist,
            "the held-out soundfonts",
            fonts,
            &format!("below {}", self.soundfonts.len()),
        )?;

        let mut random = random::stream(hold_out.seed, 0);
        let mut held = BTreeSet::new();
        for performers in self.performers.iter().chain([&self.others, &self.noises]) {
            let wanted = (share * performers.len() as f32).ceil() as usize;
            let mut names: Vec<&str> = performers
                .iter()
                .map(|performer| performer.name.as_str())
                .collect();
            names.shuffle(&mut random);
            for &name in &names {
                let enough = names.iter().filter(|name| held.contains(*name)).count() >= wanted;
                let needed = |class: &Vec<Arc<Performer>>| {
                    class
                        .iter()
                        .all(|one| one.name == name || held.contains(one.name.as_str()))
                };
                if !enough && !self.performers.iter().any(needed) {
                    held.insert(name);
                }
            }
        }
        let side = |validation: bool| {
            let mut studio = self.clone();
            for performers in studio
                .performers
                .iter_mut()
                .chain([&mut studio.others, &mut studio.noises])
            {
                performers.retain(|performer| held.contains(performer.name.as_str()) == validation);
            }
            if validation {
                studio.ensembles = Arc::default();
            }
            let mut indices = 0..;
            studio.soundfonts.retain(|_| {
                indices.next().is_some_and(|index| fonts.contains(&index)) == validation
            });
            studio
        };
        Ok((side(false), side(true)))
    }

    fn class_of(&self, family: Family) -> Option<usize> {
        self.families.iter().position(|&own| own == Some(family))
    }
}

fn read_songs(folder: &Path, warnings: &mut Vec<Error>) -> Result<Vec<Vec<Part>>, Error> {
    let mut songs = Vec::new();
    for path in files::list(folder, warnings)?
        .iter()
        .filter(|path| files::has_extension(path, &["mid", "midi"]))
    {
        match midi::read(path) {
            Ok(parts) => songs.push(parts),
            Err(error) => warnings.push(error),
        }
    }
    if songs.iter().all(Vec::is_empty) {
        return Err(Error::content(
            folder,
            "expected .mid files with notes in this folder",
        ));
    }
    Ok(songs)
}
