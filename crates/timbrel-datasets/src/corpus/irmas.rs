//! IRMAS: short clips that are labelled with their predominant instruments.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Contents, Listing, Stem};
use crate::{Error, Split, files};

const CLASSES: [&str; 11] = [
    "cel", "cla", "flu", "gac", "gel", "org", "pia", "sax", "tru", "vio", "voi",
];
const TRAINING_CLIPS: usize = 6705;
const TEST_CLIPS: usize = 2874;

pub(super) fn read(listing: &mut Listing) -> Result<Contents, Error> {
    let mut stems = Vec::new();
    let mut seen = BTreeSet::new();
    for path in listing
        .files
        .iter()
        .filter(|path| files::has_extension(path, timbrel_audio::EXTENSIONS))
    {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        // The tags in a name do not give the class: `cla` is both clarinet and classical.
        let class = path
            .parent()
            .and_then(|folder| class_named(&files::name(folder)));
        let label_file = path.with_extension("txt");
        // Part 2's inner folder is spelled `IRTestingData-Part2`.
        let in_test_part = path.iter().any(|part| {
            part.to_string_lossy()
                .to_lowercase()
                .contains("testingdata")
        });
        let (labels, song, split) = match class {
            Some(class) => (vec![class], training_recording(&name), None),
            None if in_test_part || label_file.exists() => {
                let Some(labels) = listing.or_warn(read_labels(&label_file)) else {
                    continue;
                };
                (labels, test_recording(&name), Some(Split::Test))
            }
            None => continue,
        };
        // An archive may have been unpacked twice.
        if seen.insert((labels.clone(), name.into_owned())) {
            stems.push(Stem {
                path: Some(path.clone()),
                song,
                labels,
                isolated: split.is_none(),
                split,
                ..Stem::default()
            });
        }
    }
    if stems.is_empty() {
        return Err(listing.expected(
            "IRMAS-TrainingData, with a folder of WAV files for each class (cel, cla, flu and so on), or IRMAS-TestingData-Part1 to 3, with a .txt file of labels for each WAV file",
        ));
    }

    let test_clips = stems.iter().filter(|stem| stem.split.is_some()).count();
    for (part, found, all) in [
        ("training", stems.len() - test_clips, TRAINING_CLIPS),
        ("test", test_clips, TEST_CLIPS),
    ] {
        if found < all {
            listing.warn(
                listing.root,
                format!("{} of IRMAS's {all} {part} clips are missing", all - found),
            );
        }
    }
    Ok((CLASSES.map(String::from).into(), stems))
}

fn class_named(name: &str) -> Option<usize> {
    CLASSES
        .iter()
        .position(|class| class.eq_ignore_ascii_case(name))
}

fn read_labels(path: &Path) -> Result<Vec<usize>, Error> {
    let class = |label: &str| {
        class_named(label).ok_or_else(|| {
            Error::content(
                path,
                format!("{label:?} is none of IRMAS's labels, {}", CLASSES.join(" ")),
            )
        })
    };
    let labels = files::read_text(path)?
        .split_whitespace()
        .map(class)
        .collect::<Result<BTreeSet<_>, _>>()?;
    if labels.is_empty() {
        return Err(Error::content(path, "it holds no label"));
    }
    Ok(labels.into_iter().collect())
}

/// `008__[cel][nod][cla]0058__1` is a clip of recording 0058.
fn training_recording(name: &str) -> String {
    let before = name.rsplit_once("__").map_or("", |(before, _)| before);
    match &before[before.trim_end_matches(|c: char| c.is_ascii_digit()).len()..] {
        "" => name.to_owned(),
        number => format!("recording {number}"),
    }
}

/// `Title-12` is an excerpt of `Title`.
fn test_recording(name: &str) -> String {
    let numbered = name
        .rsplit_once('-')
        .filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(name, |(title, _)| title).to_owned()
}
