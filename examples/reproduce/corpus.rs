//! Opens a corpus, or else what stands in for it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use timbrel_datasets::Corpus;
use timbrel_datasets::corpus::{ClassMap, Errata, MedleyDbOptions};

use crate::experiment::Source;
use crate::setup::Setup;
use crate::stand_in;

pub const QUICK_STEMS_A_CLASS: usize = 30;
pub const MOST_RECORDINGS_A_CLASS: usize = 300;

#[derive(Debug)]
pub struct Opened {
    pub corpus: Corpus,
    pub is_stand_in: bool,
    pub warnings: Vec<String>,
}

pub fn open(root: &Path, source: Source, setup: &Setup, cache: &Path) -> Result<Opened> {
    let mut medleydb = if setup.paper {
        MedleyDbOptions::paper()
    } else {
        MedleyDbOptions::default()
    };
    let read = match source {
        Source::Musdb18 if setup.paper => Corpus::musdb18(root, Errata::Thesis),
        Source::Musdb18 => Corpus::musdb18(root, Errata::Published),
        Source::MedleyDb => Corpus::medleydb(root, &medleydb),
        Source::MedleyDbTen => {
            medleydb.class_map = ClassMap::ten();
            Corpus::medleydb(root, &medleydb)
        }
        Source::Irmas => Corpus::irmas(root),
    };
    match read {
        Ok((mut corpus, warnings)) => {
            // A data set decodes each of its stems whole, and all but IRMAS's last minutes.
            match source {
                _ if !setup.quick => {}
                Source::Irmas => thin(&mut corpus, MOST_RECORDINGS_A_CLASS),
                _ => thin(&mut corpus, QUICK_STEMS_A_CLASS),
            }
            Ok(Opened {
                corpus,
                is_stand_in: false,
                warnings: texts(&warnings),
            })
        }
        Err(error) if !root.exists() => Err(error.into()),
        Err(error) if setup.quick => stand_in::open(root, source, &cache.join("stand-in"))
            .with_context(|| format!("{error}. Nor can it stand in for {}", source.name())),
        Err(error) => bail!("{error}. A folder per class can stand in only with --quick"),
    }
}

/// At most `most` of some items, evenly spaced.
pub fn spaced<T: Copy>(items: &[T], most: usize) -> impl Iterator<Item = T> {
    let count = items.len().min(most);
    (0..count).map(move |number| items[number * items.len() / count])
}

/// Keeps at most `most` stems of each class, and as many of those that have several.
fn thin(corpus: &mut Corpus, most: usize) {
    let mut by_class: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, stem) in corpus.stems().iter().enumerate() {
        if stem.path.is_some() {
            let class = stem.labels.first().filter(|_| stem.isolated).copied();
            by_class.entry(class).or_default().push(index);
        }
    }
    let kept: HashSet<usize> = by_class
        .values()
        .flat_map(|stems| spaced(stems, most))
        .collect();
    corpus.retain(|index, _| kept.contains(&index));
}

pub fn texts(warnings: &[timbrel_datasets::Error]) -> Vec<String> {
    warnings.iter().map(ToString::to_string).collect()
}
