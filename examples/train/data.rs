//! The audio, features and examples that the command line asks for.

use std::path::Path;

use anyhow::{Result, ensure};
use common::cli::warn;
use common::training::listed::Listed;
use common::training::mixed::{Mixed, most_classes};
use common::training::{Examples, TAGGER_CLIP, tagger_recipe};
use timbrel_datasets::Clips;
use timbrel_datasets::studio::{OTHERS_FOLDER, Settings, Sources};
use timbrel_datasets::table::Table;
use timbrel_features::cache::FeatureCache;
use timbrel_features::{Channels, Extractor, Recipe};
use timbrel_models::{Clip, Tagger};

use crate::args::Args;

const RATE_HZ: u32 = 22_050;
/// A few recordings of a class cannot teach what it sounds like under five others.
const FINE_TUNING_CLASS_COUNTS: [f32; 3] = [0.6, 0.3, 0.1];

/// The features and the clip of a new model.
pub fn input(args: &Args) -> Result<(Recipe, Clip)> {
    let recipe = match args.features {
        Some(name) => name.recipe(args.rate.unwrap_or(RATE_HZ)),
        None => tagger_recipe(),
    };
    let seconds = args
        .seconds
        .unwrap_or(TAGGER_CLIP.samples as f64 / f64::from(TAGGER_CLIP.rate_hz));
    ensure!(
        (0.1..=60.0).contains(&seconds),
        "--seconds is {seconds}; it must be from 0.1 to 60"
    );
    let clip = Clip {
        rate_hz: recipe.rate_hz,
        channels: if args.stereo || recipe.channels == Channels::Stereo {
            2
        } else {
            1
        },
        samples: (seconds * f64::from(recipe.rate_hz)).round() as usize,
    };
    Ok((recipe, clip))
}

pub fn examples(args: &Args, recipe: &Recipe, clip: Clip) -> Result<Box<dyn Examples>> {
    let (clips, warnings) = Clips::read(&args.data)?;
    let is_mixable = is_folder_per_class(&args.data, &clips) || describes_recordings(&args.data);
    ensure!(
        !clips.classes.is_empty(),
        "{}: no file has a label; fill in its labels",
        args.data.display()
    );
    let wants_mixing = args.midi.is_some() || args.ensembles.is_some() || !args.more.is_empty();
    if args.no_mixing || args.softmax || !is_mixable {
        ensure!(
            !wants_mixing,
            "--midi, --more and --ensembles are for mixing; give a folder per class, without --no-mixing or --softmax"
        );
        warnings.iter().for_each(warn);
        if args.softmax {
            check_one_label_each(&clips)?;
        }
        return Ok(Box::new(Listed::load(
            clips,
            clip,
            FeatureCache::open(&args.cache, recipe)?,
            args.seed,
        )?));
    }

    let mut sources = Sources::new(&args.data);
    sources.more_recordings.clone_from(&args.more);
    sources.ensembles.clone_from(&args.ensembles);
    sources.midi.clone_from(&args.midi);
    sources.soundfonts = [&args.soundfont[..], &args.validation_soundfont].concat();
    let mut settings = Settings::new(clip.rate_hz, clip.samples);
    settings.level_db = Tagger::LEVEL_DB..=Tagger::LEVEL_DB;
    if args.from.is_some() && args.midi.is_none() {
        settings.class_count_weights = FINE_TUNING_CLASS_COUNTS.to_vec();
    }
    let folders = sources.folders();
    settings
        .class_count_weights
        .truncate(most_classes(&folders));
    if !folders
        .iter()
        .any(|name| name.eq_ignore_ascii_case(OTHERS_FOLDER))
    {
        warn(format!(
            "{} has no folder `other`, so the model will take any instrument for one of its classes; put clips of other instruments there, and speech or noise in `nonmusic`",
            args.data.display()
        ));
    }
    let held_out = args.validation_soundfont.len();
    Ok(Box::new(Mixed::load(
        &sources,
        held_out,
        settings,
        Extractor::new(recipe)?,
        clip.channels,
        args.seed,
    )?))
}

/// Whether each file has no side yet, and just the label of the folder that it lies in.
fn is_folder_per_class(data: &Path, clips: &Clips) -> bool {
    clips.clips.iter().all(|clip| {
        let mut labels = clips
            .classes
            .iter()
            .zip(&clip.labels)
            .filter(|(_, present)| **present);
        let lies_in_class = labels
            .next()
            .is_some_and(|(class, _)| clip.path.starts_with(data.join(class)));
        clip.split.is_none() && lies_in_class && labels.next().is_none()
    })
}

/// Whether a manifest says how the folder's files can be played, rather than labelling them.
fn describes_recordings(data: &Path) -> bool {
    Table::read(data.join("manifest.csv"), &["path", "file"]).is_ok_and(|table| {
        table.column(&["kind", "pitch"]).is_some() && table.column(&["labels", "split"]).is_none()
    })
}

fn check_one_label_each(clips: &Clips) -> Result<()> {
    for clip in &clips.clips {
        let labels = clip.labels.iter().filter(|&&present| present).count();
        ensure!(
            labels == 1,
            "{} has {labels} labels, and --softmax needs exactly one; leave that option out",
            clip.path.display()
        );
    }
    Ok(())
}
