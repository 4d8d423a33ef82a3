//! Recordings of whole bands and orchestras, whose labels may be partly unknown.
//!
//! Mixtures never sound quite like a production, and a model that has heard nothing else calls every
//! dense texture a synth. Even a label that only says what is absent cures that.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::sampler::Sound;
use crate::random::{Draw, Random};
use crate::{Clip, Clips, Error, Split};

#[derive(Debug)]
pub(super) struct Ensemble {
    pub sound: Sound,
    /// By the studio's classes.
    pub labels: Vec<Option<bool>>,
    /// Its share of its group's seconds, times their square root, as for performers.
    weight: f32,
}

pub(super) fn draw<'a>(ensembles: &'a [Ensemble], random: &mut Random) -> Option<&'a Ensemble> {
    Some(&ensembles[random.weighted(ensembles.iter().map(|one| one.weight))?])
}

/// Reads a table of labels. The `classes` that it does not name are unknown, and rows of
/// another side than training are left out.
pub(super) fn load(
    table: &Path,
    classes: &[String],
    rate_hz: u32,
    warnings: &mut Vec<Error>,
) -> Result<Vec<Ensemble>, Error> {
    let (mut table_clips, table_warnings) = Clips::read(table)?;
    warnings.extend(table_warnings);
    warnings.extend(table_clips.remove_test_side());
    table_clips
        .clips
        .retain(|clip| clip.split != Some(Split::Validation));
    let column_of = |class: &String| {
        table_clips
            .classes
            .iter()
            .position(|own| own.eq_ignore_ascii_case(class))
    };
    let columns: Vec<_> = classes.iter().map(column_of).collect();
    if columns.iter().all(Option::is_none) {
        return Err(Error::content(
            table,
            format!("it labels none of the classes {classes:?}; name its columns after them"),
        ));
    }
    let decode =
        |clip: &Clip| Ok::<_, Error>((Sound::read(&clip.path, rate_hz)?, clip.artists.clone()));
    let decoded: Vec<_> = table_clips.clips.par_iter().map(decode).collect();

    let mut group_seconds = BTreeMap::new();
    for (sound, group) in decoded.iter().flatten() {
        *group_seconds.entry(group.clone()).or_insert(0.0) += sound.seconds();
    }
    let mut ensembles = Vec::new();
    for (clip, decoded) in table_clips.clips.iter().zip(decoded) {
        match decoded {
            Ok((sound, group)) => ensembles.push(Ensemble {
                weight: sound.seconds() / f32::sqrt(group_seconds[&group]),
                labels: columns
                    .iter()
                    .map(|column| {
                        column
                            .filter(|&at| clip.known[at])
                            .map(|at| clip.labels[at])
                    })
                    .collect(),
                sound,
            }),
            Err(error) => warnings.push(error),
        }
    }
    Ok(ensembles)
}
