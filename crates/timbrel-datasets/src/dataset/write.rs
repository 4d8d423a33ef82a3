//! Writes a data set as WAV files and a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use timbrel_audio::WavFormat;

use super::cut::Cut;
use super::excerpt_cache::{ExcerptCache, Spill};
use super::output::{self, Output};
use super::plan::{self, Plan};
use super::score::{Part, Score};
use super::stem_reader::path_of;
use super::survey::Survey;
use super::{Dataset, Finding, Progress, Settings, Shard, manifest, shard, workers};
use crate::files::{self, MANIFEST_FILE};
use crate::{Clips, Corpus, Error};

/// These are read again where they lie, as quickly as a cached copy would be.
const UNCOMPRESSED: &[&str] = &["wav", "wave", "aif", "aiff"];
const WAV_HEADER_BYTES: u64 = 128;
/// Excerpts of stems with a higher rate are not cached, since memory is budgeted before rates are known.
const USUAL_RATE_HZ: u32 = 48_000;

/// What [`write()`] did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// The manifest's path, or that of the shard's part of it while others are unfinished.
    pub manifest: PathBuf,
    /// Whether the data set is whole, as it always is after [`write()`].
    pub is_complete: bool,
    /// The number of clips in the data set, or in the shard.
    pub clips: usize,
    /// Those of them that an earlier build had written.
    pub reused_clips: usize,
}

/// Writes the clips of [`Dataset::open`] to `folder`, on rayon's threads, and `manifest.csv` last.
///
/// The folder must be new, empty, or hold an earlier build from the same files and settings, which
/// is then finished. The result is the same for any number of threads and interruptions.
pub fn write(
    corpus: &Corpus,
    settings: &Settings,
    folder: impl AsRef<Path>,
    progress: impl Fn(Progress) + Sync,
) -> Result<(Written, Vec<Error>), Error> {
    write_shard(corpus, settings, folder, Shard::WHOLE, progress)
}

/// As [`write()`], for one of several processes that divide the clips among them.
///
/// They may run in any order, or at once. Given one `folder`, each uses the stems that the others
/// have read, and the last to end writes the manifest. Separate folders are copied into one and
/// [joined](super::join). Either way the files are those that [`write()`] gives.
///
/// ```
/// use timbrel_datasets::Corpus;
/// use timbrel_datasets::dataset::{self, Settings, Shard};
///
/// # let folder = tempfile::tempdir()?;
/// # let (root, out) = (folder.path(), folder.path().join("clips"));
/// # std::fs::create_dir(root.join("flute"))?;
/// # let tone = ndarray::Array2::from_shape_fn((1, 22_050), |(_, n)| (n as f32 * 0.2).sin());
/// # timbrel_audio::write_wav(root.join("flute/1.wav"), tone.view(), 44_100, Default::default())?;
/// let (corpus, _warnings) = Corpus::folders(root)?;
/// let settings = Settings::new(&corpus);
/// let (second, _) = dataset::write_shard(&corpus, &settings, &out, Shard::new(2, 2)?, |_| {})?;
/// let (first, _) = dataset::write_shard(&corpus, &settings, &out, Shard::new(1, 2)?, |_| {})?;
/// assert!(!second.is_complete && first.is_complete);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_shard(
    corpus: &Corpus,
    settings: &Settings,
    folder: impl AsRef<Path>,
    shard: Shard,
    progress: impl Fn(Progress) + Sync,
) -> Result<(Written, Vec<Error>), Error> {
    build(corpus, settings, folder.as_ref(), shard, &progress)
}

fn build(
    corpus: &Corpus,
    settings: &Settings,
    folder: &Path,
    shard: Shard,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<(Written, Vec<Error>), Error> {
    let combinations = settings.check(corpus)?;
    let description = output::describe(corpus, settings);
    let manifest = folder.join(MANIFEST_FILE);
    let is_started = output::is_started(folder, &description)?;
    if is_started && manifest.exists() {
        let (Clips { clips, .. }, _) = Clips::read(&manifest)?;
        if clips.iter().all(|clip| clip.path.exists()) {
            shard::clear_up(folder)?;
            let clips = shard.range(clips.len()).len();
            return Ok((
                Written {
                    manifest,
                    is_complete: true,
                    clips,
                    reused_clips: clips,
                },
                Vec::new(),
            ));
        }
    }

    // If every stem turns out to be usable, this is the plan.
    let hoped = Plan::new(
        corpus,
        settings,
        &combinations,
        &plan::wanted_stems(corpus, &combinations),
        &mut Vec::new(),
    );
    let output = Output::claim(folder, &description, shard)?;
    let builder = Builder {
        corpus,
        settings,
        folder,
        shard,
        progress,
        to_cache: excerpts_to_cache(corpus, settings, &hoped),
        output,
    };
    let (dataset, warnings) = match builder.plan(hoped.len()) {
        Ok(planned) => planned,
        Err(error) => {
            // With no clip written, the folder stays free for a build with other settings.
            if !is_started && shard == Shard::WHOLE {
                builder.output.abandon(folder);
            }
            return Err(error);
        }
    };
    let mut written = builder.write_clips(&dataset)?;
    drop(builder);
    if shard::join_if_complete(folder)? {
        (written.manifest, written.is_complete) = (manifest, true);
    }
    Ok((written, warnings))
}

/// The numbers of the excerpts that `plan` takes from each compressed stem.
fn excerpts_to_cache(
    corpus: &Corpus,
    settings: &Settings,
    plan: &Plan,
) -> BTreeMap<usize, BTreeSet<usize>> {
    let mut excerpts: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for take in (0..plan.len()).flat_map(|index| plan.takes(settings.seed, index)) {
        if settings.seconds.is_some()
            && !files::has_extension(path_of(&corpus.stems()[take.stem]), UNCOMPRESSED)
        {
            excerpts.entry(take.stem).or_default().insert(take.excerpt);
        }
    }
    excerpts
}

struct Builder<'a> {
    corpus: &'a Corpus,
    settings: &'a Settings,
    folder: &'a Path,
    shard: Shard,
    progress: &'a (dyn Fn(Progress) + Sync),
    to_cache: BTreeMap<usize, BTreeSet<usize>>,
    output: Output,
}

impl Builder<'_> {
    /// Surveys the stems. The space is estimated before that, unless it depends on their lengths.
    fn plan(&self, hoped_clips: usize) -> Result<(Dataset, Vec<Error>), Error> {
        let clip_samples = self.settings.clip_samples();
        if let Some(samples) = clip_samples {
            let hoped_clips = self.shard.range(hoped_clips).len();
            let cached: usize = self.to_cache.values().map(BTreeSet::len).sum();
            self.estimate(
                hoped_clips,
                self.bytes(samples) * hoped_clips as u64,
                self.bytes(samples) * cached as u64,
            )?;
        }
        let job_bytes = if self.to_cache.is_empty() {
            0
        } else {
            self.job_bytes(clip_samples.unwrap_or(0), USUAL_RATE_HZ)
        };
        let spills = Mutex::new(Vec::new());
        let idle = || spills.lock().expect("no worker panicked");
        let (dataset, warnings) = Dataset::plan(
            self.corpus,
            self.settings,
            self.shard,
            job_bytes,
            self.progress,
            &|stem| {
                let mut spill = idle()
                    .pop()
                    .unwrap_or_else(|| Spill::new(&self.output.scratch));
                let finding = self.survey(stem, &mut spill);
                idle().push(spill);
                finding
            },
        )?;
        if clip_samples.is_none() {
            let clips = self.shard.range(dataset.len());
            let bytes = clips
                .clone()
                .map(|index| self.bytes(Score::draw(&dataset, self.settings.seed, index).samples));
            self.estimate(clips.len(), bytes.sum(), 0)?;
        }
        Ok((dataset, warnings))
    }

    fn estimate(&self, clips: usize, bytes: u64, scratch_bytes: u64) -> Result<(), Error> {
        (self.progress)(Progress::Estimate {
            clips,
            bytes,
            scratch_bytes,
        });
        self.output
            .require_space(self.folder, bytes + scratch_bytes)
    }

    fn bytes(&self, clip_samples: usize) -> u64 {
        (clip_samples * self.settings.channels() * size_of::<f32>()) as u64 + WAV_HEADER_BYTES
    }

    /// The memory for one clip: the sum, and a source before and after it is looped or resampled.
    fn job_bytes(&self, clip_samples: usize, stem_rate_hz: u32) -> usize {
        let longer = (f64::from(stem_rate_hz) / f64::from(self.settings.rate_hz)).max(1.0);
        (self.bytes(clip_samples) as f64 * (1.0 + 2.0 * longer)) as usize
    }

    /// Surveys one stem and caches its excerpts, unless an earlier build or another shard did.
    fn survey(&self, stem: usize, spill: &mut Spill) -> Result<Finding, Error> {
        if let Some(finding) = self.output.finding(stem) {
            return Ok(finding);
        }
        let excerpts = self.to_cache.get(&stem);
        let (mut spilled, mut warnings) = (spill.rewind(), Vec::new());
        // A full disk is not the stem's fault, so it is kept apart from the stem's own errors.
        let mut keep = |block: ndarray::ArrayView2<f32>| {
            if excerpts.is_some() && spilled.is_ok() {
                spilled = spill.push(block);
            }
        };
        let survey = Survey::of(
            &self.corpus.stems()[stem],
            self.settings,
            &mut keep,
            &mut warnings,
        );
        let survey = survey.map_err(|error| warnings.push(error)).ok();
        spilled?;
        if let (Some(survey), Some(samples)) = (&survey, self.settings.clip_samples())
            && survey.rate_hz <= USUAL_RATE_HZ
        {
            for &number in excerpts.into_iter().flatten() {
                let cut = Cut::excerpt(
                    survey,
                    self.settings,
                    self.settings.seed,
                    stem,
                    number,
                    samples,
                );
                self.cache().save(
                    stem,
                    number,
                    &cut.render(survey, self.settings, &mut |output| {
                        spill.read(&cut.pieces, output)
                    })?,
                )?;
            }
        }
        let finding = (survey, warnings);
        self.output.record_finding(stem, &finding)?;
        Ok(finding)
    }

    fn cache(&self) -> ExcerptCache<'_> {
        ExcerptCache {
            folder: &self.output.scratch,
        }
    }

    /// Writes the shard's clips, and then its part of the manifest.
    fn write_clips(&self, dataset: &Dataset) -> Result<Written, Error> {
        let surveys = dataset.surveys.iter().flatten();
        let longest = self.settings.clip_samples().or(surveys
            .clone()
            .map(|survey| survey.samples_at(self.settings.rate_hz))
            .max());
        let job_bytes = self.job_bytes(
            longest.unwrap_or(0),
            surveys.map(|survey| survey.rate_hz).max().unwrap_or(0),
        );
        let clips = self.shard.range(dataset.len());
        let total = clips.len();
        let report = |done| (self.progress)(Progress::Writing { done, total });
        let (gains, reused): (Vec<_>, Vec<_>) = workers::map(total, job_bytes, &report, &|job| {
            self.write_clip(dataset, clips.start + job)
        })?
        .into_iter()
        .unzip();

        let part = self
            .folder
            .join(self.shard.part_name(output::fingerprint(dataset)));
        self.output.deliver(&part, |draft| {
            files::write(draft, &manifest::of(dataset, clips, &gains))
        })?;
        let reused_clips = reused.into_iter().filter(|&reused| reused).count();
        Ok(Written {
            manifest: part,
            is_complete: false,
            clips: total,
            reused_clips,
        })
    }

    /// The gains of one clip's sources, and whether it was there already.
    fn write_clip(&self, dataset: &Dataset, index: usize) -> Result<(Vec<f32>, bool), Error> {
        let score = Score::draw(dataset, self.settings.seed, index);
        let path = self
            .folder
            .join(manifest::file_name(dataset, index, &score));
        if let Some(gains) = self.output.written.get(&index).filter(|_| path.exists()) {
            return Ok((gains.clone(), true));
        }
        let read = |part: &Part| {
            let shape = (dataset.survey(part.take.stem).channels, score.samples);
            let cached = part
                .is_excerpt
                .then(|| self.cache().load(part.take.stem, part.take.excerpt, shape))
                .flatten();
            cached.map_or_else(|| dataset.decode(part), Ok)
        };
        let (samples, gains) = score.mix(dataset, &read)?;
        if !path.exists() {
            self.output.deliver(&path, |draft| {
                Ok(timbrel_audio::write_wav(
                    draft,
                    samples.view(),
                    self.settings.rate_hz,
                    WavFormat::Float32,
                )?)
            })?;
        }
        self.output.record_clip(index, &gains)?;
        Ok((gains, false))
    }
}
