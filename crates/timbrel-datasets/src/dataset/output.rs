//! The folder that a data set is written to: whose it is, and what an interrupted build left there.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Settings;
use super::survey::Survey;
use crate::clips::MANIFEST_VERSION;
use crate::files::{self, SETTINGS_FILE};
use crate::{Corpus, Error};

const SCRATCH_FOLDER: &str = ".timbrel-unfinished";
const JOURNAL_FILE: &str = "journal.jsonl";

/// A step that need not be taken again.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Surveyed {
        stem: usize,
        survey: Option<Survey>,
        problems: Vec<String>,
    },
    Written {
        clip: usize,
        gains: Vec<f32>,
    },
}

/// An output folder that this build alone may write to.
pub(super) struct Output {
    pub scratch: PathBuf,
    /// What earlier builds did, by stem and by clip.
    pub surveyed: HashMap<usize, (Option<Survey>, Vec<String>)>,
    pub written: HashMap<usize, Vec<f32>>,
    /// Locked while the build lasts.
    journal: Mutex<File>,
}

/// What a folder's clips depend on.
pub(super) fn describe(corpus: &Corpus, settings: &Settings) -> String {
    // FNV-1a, which unlike the standard hasher stays the same between versions of Rust.
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for stem in corpus.stems() {
        let file = stem.path.as_ref().and_then(|path| path.metadata().ok());
        let changed = file.as_ref().and_then(|file| {
            file.modified()
                .ok()?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()
        });
        let (name, names) = (corpus.source_name(stem), stem.names().collect::<Vec<_>>());
        let labels = (
            &stem.labels,
            &stem.unknown,
            stem.isolated,
            stem.split,
            stem.activations.is_some(),
        );
        for byte in json!([name, names, labels, file.map(|file| file.len()), changed])
            .to_string()
            .bytes()
        {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
    let description = json!({ "version": MANIFEST_VERSION, "corpus": format!("{hash:016x}"), "classes": corpus.classes(), "settings": settings });
    format!("{description:#}\n")
}

/// Whether `folder` holds a build with this `description`. If it holds anything else, that is an error.
pub(super) fn is_started(folder: &Path, description: &str) -> Result<bool, Error> {
    const CURE: &str = "choose an empty or new folder";
    let settings_file = folder.join(SETTINGS_FILE);
    if settings_file.exists() {
        let [theirs, ours] = [&files::read_text(&settings_file)?, description]
            .map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
        let changed_setting = ours["settings"]
            .as_object()
            .into_iter()
            .flatten()
            .find(|(name, value)| theirs["settings"][name] != **value);
        let difference = match changed_setting {
            _ if theirs == ours => return Ok(true),
            _ if theirs["version"] != ours["version"] => {
                format!("in format version {}", theirs["version"])
            }
            Some((name, value)) => {
                format!("with {name} = {}, not {value}", theirs["settings"][name])
            }
            None => "from other files or labels".to_owned(),
        };
        return Err(Error::content(
            folder,
            format!("it holds a data set that was made {difference}; {CURE}"),
        ));
    }
    if folder.exists() {
        for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
            let name = entry.map_err(Error::io(folder))?.file_name();
            if name != SCRATCH_FOLDER && name != ".DS_Store" && name != "lost+found" {
                return Err(Error::content(
                    folder,
                    format!("it holds other files, such as {}; {CURE}", name.display()),
                ));
            }
        }
    }
    Ok(false)
}

/// Whether a build in `folder` has not reached its end.
pub(super) fn is_interrupted(folder: &Path) -> bool {
    folder.join(SCRATCH_FOLDER).exists()
}

impl Output {
    /// Takes `folder` for the build with this `description`, or takes it up again.
    pub fn claim(folder: &Path, description: &str) -> Result<Self, Error> {
        let scratch = folder.join(SCRATCH_FOLDER);
        fs::create_dir_all(&scratch).map_err(Error::io(folder))?;
        let path = scratch.join(JOURNAL_FILE);
        let mut journal = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(Error::io(&path))?;
        // A file system without locks cannot say, and is trusted.
        if let Err(fs::TryLockError::WouldBlock) = journal.try_lock() {
            return Err(Error::content(folder, "another build is writing to it"));
        }
        if !is_started(folder, description)? {
            journal.set_len(0).map_err(Error::io(&path))?;
            files::write(&scratch.join(SETTINGS_FILE), description.as_bytes())?;
            fs::rename(scratch.join(SETTINGS_FILE), folder.join(SETTINGS_FILE))
                .map_err(Error::io(folder))?;
        }

        let (mut surveyed, mut written) = (HashMap::new(), HashMap::new());
        // A line that a kill cut short does not parse, and its step is taken again.
        for line in BufReader::new(&journal).split(b'\n') {
            match serde_json::from_slice(&line.map_err(Error::io(&path))?) {
                Ok(Step::Surveyed {
                    stem,
                    survey,
                    problems,
                }) => drop(surveyed.insert(stem, (survey, problems))),
                Ok(Step::Written { clip, gains }) => drop(written.insert(clip, gains)),
                Err(_) => {}
            }
        }
        journal.write_all(b"\n").map_err(Error::io(&path))?;
        Ok(Self {
            scratch,
            surveyed,
            written,
            journal: Mutex::new(journal),
        })
    }

    pub fn record(&self, step: &Step) -> Result<(), Error> {
        let line = format!("{}\n", json!(step));
        self.journal
            .lock()
            .expect("no worker panicked")
            .write_all(line.as_bytes())
            .map_err(Error::io(&self.scratch))
    }

    /// Refuses to go on if the disk has less than `bytes` free, counting what earlier builds put in `folder`.
    pub fn require_space(&self, folder: &Path, bytes: u64) -> Result<(), Error> {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        let needed = bytes.saturating_sub(
            entries
                .filter_map(|entry| Some(entry.metadata().ok()?.len()))
                .sum(),
        );
        match fs4::available_space(&self.scratch) {
            Ok(free) if free < needed => {
                let [needed, free] = [needed, free].map(|bytes| bytes as f64 / 1e9);
                Err(Error::content(
                    folder,
                    format!(
                        "the clips need {needed:.1} GB, but {free:.1} GB are free; ask for fewer or shorter clips"
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Leaves `folder` empty again, as far as it can.
    pub fn abandon(self, folder: &Path) {
        let _ = self.finish();
        let _ = fs::remove_file(folder.join(SETTINGS_FILE));
    }

    /// Removes the scratch folder.
    pub fn finish(self) -> Result<(), Error> {
        // The journal goes first, since it vouches for the rest.
        drop(self.journal);
        fs::remove_file(self.scratch.join(JOURNAL_FILE))
            .and_then(|()| fs::remove_dir_all(&self.scratch))
            .map_err(Error::io(&self.scratch))
    }
}
