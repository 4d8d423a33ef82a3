//! Trees of classes, as data.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A tree whose leaves are the names of classes. In JSON it is nested lists of names.
///
/// A leaf matches a class with the same words in any order and letter case, whatever separates
/// them: `bass_drums` is also `Drums+Bass`.
///
/// ```
/// use timbrel_classify::Taxonomy;
///
/// let ours: Taxonomy = r#"["bass", "drums", ["guitars", "piano", "strings", "vocals", "woodwinds"]]"#.parse()?;
/// assert_eq!(Taxonomy::thesis("medleydb-2"), Some(ours));
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a class's name, or a list of names and lists"
)]
pub enum Taxonomy {
    /// A class.
    Class(String),
    /// A choice among two or more branches.
    Choice(Vec<Taxonomy>),
}

const MEDLEYDB_PURE: &str = "bass drums guitars piano strings vocals woodwinds";
const MEDLEYDB_TWO_OR_THREE: &str = "bass_drums bass_drums_guitars bass_drums_piano bass_drums_strings bass_drums_vocals bass_drums_woodwinds";
const MEDLEYDB_FOUR: &str = "bass_drums_guitars_piano bass_drums_guitars_vocals bass_drums_piano_strings \
    bass_drums_piano_vocals bass_drums_strings_vocals";

impl Taxonomy {
    /// The thesis's six trees, and the three roots that it tried on MedleyDB's 18 classes.
    pub const THESIS_NAMES: [&str; 9] = [
        "musdb18-1",
        "musdb18-2",
        "medleydb-2",
        "medleydb-3",
        "medleydb-4",
        "medleydb-7",
        "medleydb-pure-or-mixed",
        "medleydb-by-count",
        "medleydb-mixed-by-count",
    ];

    /// One of [`THESIS_NAMES`](Self::THESIS_NAMES).
    ///
    /// The thesis stopped at the three roots, which [`root_labels`](Self::root_labels) gives the
    /// task of. Here each of their branches goes on to choose among its classes.
    pub fn thesis(name: &str) -> Option<Self> {
        // A choice among some classes, followed by some deeper choices.
        let choice = |classes: &str, deeper: &[Self]| {
            let classes = classes
                .split_whitespace()
                .map(|class| Self::Class(class.to_owned()));
            Self::Choice(classes.chain(deeper.iter().cloned()).collect())
        };
        let flat = |classes: &str| choice(classes, &[]);
        let (pure, pairs) = (
            flat("vocals drums bass"),
            "vocals_drums vocals_bass drums_bass",
        );
        let five = flat("guitars piano strings vocals woodwinds");
        let by_count = [MEDLEYDB_PURE, MEDLEYDB_TWO_OR_THREE, MEDLEYDB_FOUR].map(flat);
        Some(match name {
            "musdb18-1" => choice("", &[pure, flat(&format!("{pairs} vocals_drums_bass"))]),
            "musdb18-2" => choice("", &[pure, choice("vocals_drums_bass", &[flat(pairs)])]),
            "medleydb-2" => choice("bass drums", &[five]),
            "medleydb-3" => choice(
                "bass drums",
                &[choice("vocals woodwinds", &[flat("guitars piano strings")])],
            ),
            "medleydb-4" => choice(
                "bass drums",
                &[choice("vocals", &[flat("guitars piano strings woodwinds")])],
            ),
            "medleydb-7" => choice("bass", &[choice("drums", &[five])]),
            "medleydb-pure-or-mixed" => choice(
                "",
                &[
                    flat(MEDLEYDB_PURE),
                    flat(&format!("{MEDLEYDB_TWO_OR_THREE} {MEDLEYDB_FOUR}")),
                ],
            ),
            "medleydb-by-count" => choice("", &by_count),
            "medleydb-mixed-by-count" => choice("", &by_count[1..]),
            _ => return None,
        })
    }

    /// The names at the leaves, from left to right.
    pub fn classes(&self) -> Vec<&str> {
        match self {
            Self::Class(name) => vec![name],
            Self::Choice(branches) => branches.iter().flat_map(Self::classes).collect(),
        }
    }

    /// For each of `classes`, the branch of the root that leads to it, if any does.
    pub fn root_labels(&self, classes: &[impl AsRef<str>]) -> Vec<Option<usize>> {
        let Self::Choice(branches) = self else {
            return vec![None; classes.len()];
        };
        let leaves: Vec<Vec<_>> = branches
            .iter()
            .map(|branch| branch.classes().into_iter().map(words).collect())
            .collect();
        let keys = classes.iter().map(|class| words(class.as_ref()));
        keys.map(|key| leaves.iter().position(|leaves| leaves.contains(&key)))
            .collect()
    }
}

impl std::str::FromStr for Taxonomy {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|error| Error::Hierarchy {
            problem: error.to_string(),
        })
    }
}

/// What is compared of a class's name.
pub(crate) fn words(name: &str) -> Vec<String> {
    let words = name
        .split([' ', '_', '+', ';', ',', '.'])
        .filter(|word| !word.is_empty());
    let mut words: Vec<_> = words.map(str::to_lowercase).collect();
    words.sort_unstable();
    words
}
