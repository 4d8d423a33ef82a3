//! Writes `manifest.csv`, which [`Clips::read`](crate::Clips::read) reads.

use std::collections::BTreeSet;
use std::ops::Range;

use super::score::Score;
use super::{Dataset, Source};
use crate::clips::{MANIFEST_VERSION, VERSION_COLUMN};
use crate::names;

const HEADER: [&str; 14] = [
    "file",
    "split",
    "labels",
    "artists",
    "unknown",
    "seconds",
    "songs",
    "sources",
    "offsets_seconds",
    "gains",
    "snr_db",
    "max_norm",
    "aligned",
    VERSION_COLUMN,
];
const LONGEST_NAME_CHARS: usize = 40;

/// The clip's path from the manifest.
pub(super) fn file_name(dataset: &Dataset, index: usize, score: &Score) -> String {
    let labels = class_names(dataset, dataset.labels(score).0).join("+");
    let safe = labels.chars().take(LONGEST_NAME_CHARS).map(|c| {
        if c.is_ascii_alphanumeric() || c == '+' {
            c
        } else {
            '_'
        }
    });
    format!(
        "{}/{index:06}-{}.wav",
        dataset.plan.split(index),
        safe.collect::<String>()
    )
}

/// The header, and the row of each of `clips`, given the `gains` of its sources.
pub(super) fn of(dataset: &Dataset, clips: Range<usize>, gains: &[Vec<f32>]) -> Vec<u8> {
    let rows = clips
        .zip(gains)
        .map(|(index, gains)| row(dataset, index, gains));
    to_csv([HEADER.map(String::from)].into_iter().chain(rows))
}

pub(super) fn to_csv(rows: impl Iterator<Item: IntoIterator<Item: AsRef<[u8]>>>) -> Vec<u8> {
    const CANNOT_FAIL: &str = "rows of any width can be written to memory";
    let mut writer = csv::WriterBuilder::new()
        .flexible(true)
        .from_writer(Vec::new());
    rows.for_each(|row| writer.write_record(row).expect(CANNOT_FAIL));
    writer.into_inner().expect(CANNOT_FAIL)
}

fn row(dataset: &Dataset, index: usize, gains: &[f32]) -> [String; HEADER.len()] {
    let score = Score::draw(dataset, dataset.settings.seed, index);
    let (labels, known) = dataset.labels(&score);
    let sources = dataset.sources(&score, gains);
    let stems: Vec<_> = sources
        .iter()
        .map(|source| &dataset.corpus.stems()[source.stem])
        .collect();
    // Where the artist is not known, the recording is what the split keeps together.
    let artists = stems.iter().flat_map(|stem| {
        if stem.artists.is_empty() {
            std::slice::from_ref(&stem.song)
        } else {
            &stem.artists
        }
    });
    let each = |value: &dyn Fn(&Source) -> Option<String>| {
        let values: Vec<_> = sources.iter().map(value).collect();
        if values.iter().all(Option::is_none) {
            return String::new();
        }
        values
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect::<Vec<_>>()
            .join(";")
    };
    [
        file_name(dataset, index, &score),
        dataset.plan.split(index).to_string(),
        names::to_cell(&class_names(dataset, labels)),
        names::to_cell(&sorted(artists)),
        names::to_cell(&class_names(
            dataset,
            known.into_iter().map(|is_known| !is_known).collect(),
        )),
        (score.samples as f64 / f64::from(dataset.settings.rate_hz)).to_string(),
        names::to_cell(&sorted(stems.iter().map(|stem| &stem.song))),
        names::to_cell(
            &stems
                .iter()
                .map(|stem| dataset.corpus.source_name(stem))
                .collect::<Vec<_>>(),
        ),
        each(&|source| Some(format!("{:.6}", source.offset_seconds))),
        each(&|source| Some(source.gain.to_string())),
        each(&|source| source.snr_db.map(|snr_db| format!("{snr_db:.2}"))),
        each(&|source| source.max_norm.then(|| "1".to_owned())),
        u8::from(sources[0].aligned).to_string(),
        MANIFEST_VERSION.to_string(),
    ]
}

fn class_names(dataset: &Dataset, chosen: Vec<bool>) -> Vec<&str> {
    sorted(
        dataset
            .classes
            .iter()
            .zip(chosen)
            .filter_map(|(class, chosen)| chosen.then_some(class)),
    )
}

fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    names
        .map(String::as_str)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}
