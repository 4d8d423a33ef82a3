//! Blocks of features as files.

use std::fs::{self, File};
use std::io::{self, BufWriter, IntoInnerError};
use std::path::Path;

use anyhow::{Context, bail};
use clap::ValueEnum;
use common::output::lock;
use ndarray::{Array3, Axis};
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};
use tempfile::NamedTempFile;
use timbrel_features::cache::hash;
use timbrel_features::{BARK_EDGES_HZ, Feature, Recipe, Source, Step};
use timbrel_plot::{Picture, RowAxis, Spectrogram};

use crate::blocks::{BUFFER_BYTES, Blocks};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Npy,
    Png,
}

impl Format {
    /// The format that a file's name asks for, which must not contradict `--format`.
    pub fn of(path: &Path, given: Option<Self>) -> anyhow::Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        match (Self::from_str(&extension, true), given) {
            (Ok(format), Some(given)) if format != given => {
                bail!("{} contradicts --format, so leave that out", path.display())
            }
            (Ok(format), _) => Ok(format),
            (Err(_), _) => bail!(
                "{}: for one file, --out must end in .npy or .png",
                path.display()
            ),
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Npy => "npy",
            Self::Png => "png",
        }
    }
}

fn make_folder_of(path: &Path) -> anyhow::Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))
}

pub fn write_npy(path: &Path, blocks: &Blocks, is_waveform: bool) -> anyhow::Result<()> {
    let (channels, rows, frames) = blocks.dim();
    let header = Header {
        type_descriptor: f32::type_descriptor(),
        layout: Layout::Standard,
        shape: if is_waveform {
            vec![channels, frames]
        } else {
            vec![channels, rows, frames]
        },
    };
    let write = || {
        let draft = draft_for(path)?;
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, draft.as_file());
        header.write(&mut file)?;
        blocks.write_to(&mut file)?;
        file.into_inner().map_err(IntoInnerError::into_error)?;
        // Waiting for the disk takes longer than all the rest for a short clip, so it is done only
        // where a power cut could cost an earlier result.
        if path.exists() {
            draft.as_file().sync_all()?;
        }
        draft.persist(path).map_err(|failure| failure.error)?;
        anyhow::Ok(())
    };
    make_folder_of(path)?;
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A result always has the same draft, so the next run takes over one that a kill left behind.
fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let open = |draft: &Path| {
        let file = File::options().append(true).create(true).open(draft)?;
        lock(&file)?;
        // If it is gone, the run that held it has just made it the result.
        draft.metadata()?;
        file.set_len(0)?;
        Ok(file)
    };
    tempfile::Builder::new()
        .prefix(&format!(".draft-{:032x}", hash([name])))
        .rand_bytes(0)
        .make_in(Path::new(".").join(path).with_file_name(""), open)
}

fn join(blocks: Vec<Array3<f32>>) -> Array3<f32> {
    let (channels, rows, _) = blocks[0].dim();
    let mut joined = Array3::zeros((
        channels,
        rows,
        blocks.iter().map(|block| block.dim().2).sum(),
    ));
    let mut start = 0;
    for block in blocks {
        let end = start + block.dim().2;
        joined
            .slice_axis_mut(Axis(2), (start..end).into())
            .assign(&block);
        start = end;
    }
    joined
}

/// One bare picture for each channel, with a pixel for each value and the first row at the bottom.
pub fn write_grey(path: &Path, blocks: Vec<Array3<f32>>) -> anyhow::Result<()> {
    make_folder_of(path)?;
    let mut levels = join(blocks).mapv(|level| level.round_ties_even() as u8);
    levels.invert_axis(Axis(1));
    for (channel, levels) in levels.outer_iter().enumerate() {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{channel}.png"));
        Picture::grey(levels)?.save(path.with_file_name(name))?;
    }
    Ok(())
}

pub fn write_plot(
    path: &Path,
    blocks: Vec<Array3<f32>>,
    title: &str,
    recipe: Option<&Recipe>,
    rate_hz: u32,
) -> anyhow::Result<()> {
    let mut values = join(blocks);
    let last_step = recipe.and_then(|recipe| recipe.features.last()?.steps.last());
    if matches!(last_step, Some(Step::Dct(3..))) {
        clip_to_higher_coefficients(&mut values);
    }
    let hop_samples = recipe.map_or(1, |recipe| recipe.framing.hop_samples);
    let mut plot =
        Spectrogram::new(values.view(), hop_samples as f64 / f64::from(rate_hz)).title(title);
    match recipe.map(|recipe| (recipe, &recipe.features[..])) {
        None => plot = plot.unit("amplitude"),
        Some((_, [feature, ..])) if is_summary(feature) => {
            bail!(
                "{}: this feature has no time axis, so write it as .npy",
                path.display()
            )
        }
        Some((recipe, [feature])) => {
            plot = plot.rows(row_axis(feature, recipe)).unit(unit(feature));
            if feature.steps.contains(&Step::StereoPosition) {
                plot = plot.quantities(["left over right, dB", "coherence"]);
            }
        }
        Some(_) => {}
    }
    make_folder_of(path)?;
    Ok(plot.draw()?.save(path)?)
}

/// The first two MFCCs, level and tilt, would leave all the others in one colour.
fn clip_to_higher_coefficients(values: &mut Array3<f32>) {
    let higher = values.slice_axis(Axis(1), (2..).into());
    let limit = higher.fold(0.0, |limit, value| value.abs().max(limit));
    values.mapv_inplace(|value| value.clamp(-limit, limit));
}

fn is_summary(feature: &Feature) -> bool {
    matches!(feature.source, Source::Lpc(_))
        || feature
            .steps
            .iter()
            .any(|step| matches!(step, Step::Mean | Step::Covariance))
}

fn row_axis(feature: &Feature, recipe: &Recipe) -> RowAxis {
    let has = |test: fn(&Step) -> bool| feature.steps.iter().any(test);
    let bin_hz = f64::from(recipe.rate_hz) / recipe.framing.fft_samples as f64;
    match &feature.source {
        _ if has(|step| matches!(step, Step::Dct(_))) => {
            RowAxis::Numbered("coefficient".to_owned())
        }
        _ if has(|step| matches!(step, Step::PitchClasses { .. })) => RowAxis::PitchClasses,
        Source::Chroma(_) => RowAxis::PitchClasses,
        Source::Mel(mel) | Source::CrossMel(mel) => RowAxis::Hertz(mel.centres_hz()),
        Source::Cqt(cqt) => RowAxis::Notes(cqt.centres_hz()),
        Source::Bark => RowAxis::Hertz(
            BARK_EDGES_HZ
                .array_windows()
                .map(|[low, high]| (low + high) / 2.0)
                .collect(),
        ),
        _ => RowAxis::Hertz(
            (0..recipe.framing.bins())
                .map(|bin| bin as f64 * bin_hz)
                .collect(),
        ),
    }
}

fn unit(feature: &Feature) -> &'static str {
    match (&feature.source, feature.steps.last()) {
        (_, Some(Step::Dct(3..))) => "dB, first two rows clipped",
        (_, Some(Step::PowerToDb(_) | Step::AmplitudeToDb(_) | Step::SignedDb | Step::Dct(_))) => {
            "dB"
        }
        (_, Some(Step::Delta { .. })) => "change per frame",
        (_, Some(Step::Normalise(_))) => "strength",
        (Source::Centroid | Source::Spread | Source::RollOff(_), _) => "Hz",
        (Source::Entropy, _) => "bits",
        (Source::ZeroCrossingRate { .. }, _) => "crossings per sample",
        (Source::Rms | Source::Cqt(_), _) => "amplitude",
        _ => "",
    }
}
