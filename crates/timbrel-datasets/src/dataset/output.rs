//! The folder that a data set is written to: whose it is, and what other shards and interrupted
//! builds left there.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use tempfile::TempPath;

use super::survey::Survey;
use super::{Dataset, Finding, Settings, Shard, shard};
use crate::clips::MANIFEST_VERSION;
use crate::corpus::Stem;
use crate::files::{self, SETTINGS_FILE};
use crate::{Corpus, Error};

pub(super) const SCRATCH_FOLDER: &str = ".timbrel-unfinished";
pub(super) const JOIN_LOCK_FILE: &str = "join.lock";

/// An output folder that one shard of a build may write to.
pub(super) struct Output {
    /// Shared by the build's shards.
    pub scratch: PathBuf,
    shard: Shard,
    /// The gains of the clips that this shard wrote before it was interrupted.
    pub written: HashMap<usize, Vec<f32>>,
    /// A line for each clip. Locked while the shard runs.
    journal: Mutex<File>,
}

/// FNV-1a, which unlike the standard hasher stays the same between versions of Rust.
fn hash(values: impl IntoIterator<Item = Value>) -> u64 {
    let bytes = values
        .into_iter()
        .flat_map(|value| value.to_string().into_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// What the metadata says of `stem`, and its file's size.
fn facts(corpus: &Corpus, stem: &Stem) -> Value {
    let bytes = stem
        .path
        .as_ref()
        .and_then(|path| Some(path.metadata().ok()?.len()));
    let labels = (
        &stem.labels,
        &stem.unknown,
        stem.isolated,
        stem.split,
        stem.activations.is_some(),
    );
    json!([
        corpus.source_name(stem),
        stem.names().collect::<Vec<_>>(),
        labels,
        bytes
    ])
}

/// What a folder's clips depend on.
pub(super) fn describe(corpus: &Corpus, settings: &Settings) -> String {
    let changed = |stem: &Stem| {
        stem.path
            .as_ref()?
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()
    };
    let stems = hash(
        corpus
            .stems()
            .iter()
            .map(|stem| json!([facts(corpus, stem), changed(stem)])),
    );
    let description = json!({ "version": MANIFEST_VERSION, "corpus": format!("{stems:016x}"), "classes": corpus.classes(), "settings": settings });
    format!("{description:#}\n")
}

/// Equal for the shards of one data set, even on copies of the corpus with other dates.
pub(super) fn fingerprint(
    Dataset {
        corpus,
        settings,
        surveys,
        ..
    }: &Dataset,
) -> u64 {
    let stems = corpus
        .stems()
        .iter()
        .zip(surveys)
        .map(|(stem, survey)| json!([facts(corpus, stem), survey]));
    hash(stems.chain([json!([MANIFEST_VERSION, corpus.classes(), settings])]))
}

/// Whether `folder` holds a build with this `description`. If it holds anything else, that is an error.
pub(super) fn is_started(folder: &Path, description: &str) -> Result<bool, Error> {
    const CURE: &str = "choose an empty or new folder";
    // Listed first: whatever another shard adds meanwhile comes after the settings file.
    let mut stranger = None;
    if folder.exists() {
        let names = fs::read_dir(folder)
            .map_err(Error::io(folder))?
            .flatten()
            .map(|entry| entry.file_name());
        stranger = names
            .filter(|name| {
                ![SCRATCH_FOLDER, ".DS_Store", "lost+found"]
                    .iter()
                    .any(|own| name == own)
            })
            .min();
    }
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
    match stranger {
        Some(name) => Err(Error::content(
            folder,
            format!("it holds other files, such as {}; {CURE}", name.display()),
        )),
        None => Ok(false),
    }
}

impl Output {
    /// Takes `folder` for one shard of the build with this `description`, or takes it up again.
    pub fn claim(folder: &Path, description: &str, shard: Shard) -> Result<Self, Error> {
        // `rm folder/*` spares a hidden folder, and another build must not trust what is in it.
        let scratch = folder
            .join(SCRATCH_FOLDER)
            .join(format!("{:016x}", hash([description.into()])));
        let open = |path: &Path| {
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)
                .map_err(Error::io(path))
        };
        fs::create_dir_all(&scratch).map_err(Error::io(folder))?;
        open(&scratch.with_file_name(JOIN_LOCK_FILE))?;
        let path = scratch.join(format!("{}.jsonl", shard.name()));
        let mut journal = open(&path)?;
        // A file system without locks cannot say, and is trusted.
        if let Err(fs::TryLockError::WouldBlock) = journal.try_lock() {
            return Err(Error::content(folder, "another build is writing to it"));
        }
        if !is_started(folder, description)? {
            let draft =
                TempPath::try_from_path(path.with_extension("json")).map_err(Error::io(folder))?;
            files::write(&draft, description.as_bytes())?;
            // Of builds that start together one wins, and the others must agree with it.
            if let Err(failure) = draft.persist_noclobber(folder.join(SETTINGS_FILE))
                && !is_started(folder, description)?
            {
                return Err(Error::io(folder)(failure.error));
            }
        }

        let mut written = HashMap::new();
        // A line that a kill cut short does not parse, and its clip is mixed again.
        for line in BufReader::new(&journal).split(b'\n') {
            written.extend(serde_json::from_slice::<(usize, Vec<f32>)>(
                &line.map_err(Error::io(&path))?,
            ));
        }
        journal.write_all(b"\n").map_err(Error::io(&path))?;
        Ok(Self {
            scratch,
            shard,
            written,
            journal: Mutex::new(journal),
        })
    }

    /// What an earlier build or another shard found in `stem`. Its excerpts are then cached too.
    pub fn finding(&self, stem: usize) -> Option<Finding> {
        let (survey, problems): (Option<Survey>, Vec<String>) =
            serde_json::from_slice(&fs::read(self.finding_path(stem)).ok()?).ok()?;
        Some((
            survey,
            problems.into_iter().map(Error::Incomplete).collect(),
        ))
    }

    pub fn record_finding(&self, stem: usize, (survey, problems): &Finding) -> Result<(), Error> {
        let problems: Vec<_> = problems.iter().map(Error::to_string).collect();
        files::write_scratch(
            &self.finding_path(stem),
            json!([survey, problems]).to_string().as_bytes(),
        )
    }

    fn finding_path(&self, stem: usize) -> PathBuf {
        self.scratch.join(format!("{stem}.json"))
    }

    pub fn record_clip(&self, clip: usize, gains: &[f32]) -> Result<(), Error> {
        let line = format!("{}\n", json!([clip, gains]));
        let mut journal = self.journal.lock().expect("no worker panicked");
        journal
            .write_all(line.as_bytes())
            .map_err(Error::io(&self.scratch))
    }

    /// Has `write` make a file in the scratch folder and moves it to `path`, so that a kill leaves
    /// no stray file among the clips.
    pub fn deliver(
        &self,
        path: &Path,
        write: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let draft = self
            .scratch
            .join(format!("{}-{}", self.shard.name(), files::name(path)));
        write(&draft)?;
        let created = path.parent().map_or(Ok(()), fs::create_dir_all);
        created
            .and_then(|()| fs::rename(&draft, path))
            .map_err(Error::io(path))
    }

    /// Refuses to go on if the disk has less than `bytes` free, counting this shard's share of
    /// what is in `folder` already.
    pub fn require_space(&self, folder: &Path, bytes: u64) -> Result<(), Error> {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        let needed = bytes.saturating_sub(
            entries
                .filter_map(|entry| Some(entry.metadata().ok()?.len()))
                .sum::<u64>()
                / self.shard.count as u64,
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
        drop(self.journal);
        let _ = shard::clear_up(folder);
        let _ = fs::remove_file(folder.join(SETTINGS_FILE));
    }
}
