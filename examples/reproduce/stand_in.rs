//! A folder per class, made to stand in for a corpus.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use common::output::write_text;
use ndarray::{Array2, Axis};
use rayon::prelude::*;
use timbrel_audio::{ReadOptions, Silence, WavFormat, downmix, resample, write_wav};
use timbrel_datasets::Corpus;
use timbrel_datasets::corpus::{ClassMap, Stem};
use timbrel_features::cache::{Content, hash};

use crate::corpus::{MOST_RECORDINGS_A_CLASS, Opened, spaced, texts};
use crate::experiment::Source;
use crate::setup::QUICK_RATE_HZ;

/// How a stand-in's copies are made. It is part of their names, so change it when that changes.
const COPYING: &str = "stand-in 1: 8 s from the first sound, stereo, 16 kHz";
const COPY_SECONDS: usize = 8;
const SEARCH_SECONDS: f64 = 30.0;

/// The classes that a stand-in must have under their own names.
fn required_classes(source: Source) -> Vec<String> {
    match source {
        Source::Musdb18 => ["vocals", "drums", "bass"].map(String::from).into(),
        Source::MedleyDb | Source::MedleyDbTen => ClassMap::seven().classes().to_vec(),
        Source::Irmas => Vec::new(),
    }
}

/// The corpus's class for which a folder stands.
fn class_for(folder: &str, source: Source) -> Option<String> {
    let folder = folder.to_lowercase();
    let class = match (source, folder.as_str()) {
        (_, "impulse" | "nonmusic") => return None,
        (Source::Irmas, class) => class,
        _ if required_classes(source).contains(&folder) => &folder,
        (Source::Musdb18, _) => "other",
        (Source::MedleyDbTen, "synth" | "synths") => "synths",
        (Source::MedleyDbTen, "organ" | "keyboards") => "keyboards",
        (Source::MedleyDbTen, "brass") => "brass",
        _ => return None,
    };
    Some(class.to_owned())
}

/// Copies a part of each recording into `folder`, panned and quick to read, under a manifest.
pub fn open(root: &Path, source: Source, folder: &Path) -> Result<Opened> {
    let (original, warnings) = Corpus::folders(root)?;
    let mut warnings = texts(&warnings);
    let mut by_class: BTreeMap<String, Vec<&Stem>> = BTreeMap::new();
    for stem in original.stems().iter().filter(|stem| stem.isolated) {
        if let Some(class) = class_for(&original.classes()[stem.labels[0]], source) {
            by_class.entry(class).or_default().push(stem);
        }
    }
    let mut missing = required_classes(source);
    missing.retain(|class| !by_class.contains_key(class));
    ensure!(
        missing.is_empty(),
        "it needs a folder for each of {}",
        missing.join(", ")
    );
    ensure!(
        by_class.len() > 1,
        "it needs folders for two or more classes"
    );

    let chosen = by_class.iter().flat_map(|(class, stems)| {
        spaced(stems, MOST_RECORDINGS_A_CLASS).map(move |stem| (class, stem))
    });
    let chosen = Vec::from_iter(chosen);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let copies: Vec<_> = chosen
        .par_iter()
        .map(|(_, stem)| copy(stem, folder))
        .collect();

    let (mut manifest, mut seen) = (csv::Writer::from_writer(Vec::new()), HashSet::new());
    manifest.write_record(["file", "class", "artists", "song", "split"])?;
    for ((class, stem), copy) in chosen.into_iter().zip(copies) {
        match copy {
            Err(error) => warnings.push(format!("{error:#}")),
            // The same bytes under a second name could fall on the other side.
            Ok(file) if !seen.insert(file.clone()) => {}
            Ok(file) => {
                let split = stem
                    .split
                    .map(|split| split.to_string())
                    .unwrap_or_default();
                manifest.write_record([
                    &file,
                    class,
                    &stem.artists.join(";"),
                    &stem.song,
                    &split,
                ])?;
            }
        }
    }
    ensure!(
        !seen.is_empty(),
        "none of its audio can be used: {}",
        warnings.last().map_or("", String::as_str)
    );
    let manifest = String::from_utf8(manifest.into_inner()?)?;
    let path = folder.join(format!("{:032x}.csv", hash([manifest.as_bytes()])));
    write_text(&path, &manifest)?;
    let (corpus, more_warnings) = Corpus::folders(&path)?;
    warnings.extend(texts(&more_warnings));
    Ok(Opened {
        corpus,
        is_stand_in: true,
        warnings,
    })
}

/// The name of the recording's copy, which is made unless it is there.
fn copy(stem: &Stem, folder: &Path) -> Result<String> {
    let path = stem.path.as_deref().context("a recording has no file")?;
    let Content(content) = Content::of_file(path, COPYING)?;
    let name = format!("{content:032x}.wav");
    if !folder.join(&name).is_file() {
        let audio = ReadOptions::new()
            .duration_seconds(SEARCH_SECONDS)
            .read(path)?;
        if let Some(damage) = audio.damage.first() {
            bail!("{}: it is corrupt ({damage})", path.display());
        }
        let sounding = Silence::new(30.0)?.trim(audio.samples.view());
        ensure!(
            !sounding.is_empty(),
            "{}: its first {SEARCH_SECONDS} s are silent",
            path.display()
        );
        let end = sounding
            .end
            .min(sounding.start + COPY_SECONDS * audio.rate_hz as usize);
        let part = resample(
            audio
                .samples
                .slice_axis(Axis(1), (sounding.start..end).into()),
            audio.rate_hz,
            QUICK_RATE_HZ,
        )?;
        // The hash is random, and owes nothing to the class.
        let stereo = if part.nrows() == 2 {
            part
        } else {
            panned(&part, f32::from(content as u16) / 65_535.0)
        };
        let peak = stereo.fold(1.0, |peak: f32, sample| peak.max(sample.abs()));
        write_wav(
            folder.join(&name),
            (stereo / peak).view(),
            QUICK_RATE_HZ,
            WavFormat::Int16,
        )?;
    }
    Ok(name)
}

/// At constant power, from `position` 0 near the left to 1 near the right.
fn panned(samples: &Array2<f32>, position: f32) -> Array2<f32> {
    let (right, left) = ((0.1 + 0.8 * position) * std::f32::consts::FRAC_PI_2).sin_cos();
    ndarray::array![[left], [right]] * downmix(samples.view()).insert_axis(Axis(0))
}
