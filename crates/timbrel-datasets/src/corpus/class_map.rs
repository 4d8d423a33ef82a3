//! Which of MedleyDB's instruments make up each class.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Error;
use crate::table::Table;

/// The thesis's Table 4.8.
const SEVEN: [(&str, &[&str]); 7] = [
    ("bass", &["electric bass"]),
    (
        "drums",
        &["auxiliary percussion", "drum set", "drum machine"],
    ),
    ("guitars", &["clean electric guitar", "acoustic guitar"]),
    ("piano", &["piano"]),
    (
        "strings",
        &["violin section", "violin", "viola", "cello", "double bass"],
    ),
    ("vocals", &["male singer", "female singer", "vocalists"]),
    ("woodwinds", &["flute", "bassoon", "clarinet"]),
];
/// The thesis names these classes of its first trial, but not their members.
const THREE_MORE: [(&str, &[&str]); 3] = [
    ("synths", &["synthesizer"]),
    ("brass", &["brass"]),
    (
        "keyboards",
        &[
            "electric piano",
            "electronic organ",
            "tack piano",
            "harpsichord",
        ],
    ),
];

/// Maps instruments, or whole families of MedleyDB's taxonomy, to classes. The narrowest name wins.
///
/// ```
/// use timbrel_datasets::corpus::ClassMap;
///
/// let map: ClassMap = [("bowed", "strings"), ("double bass", "bass")].into_iter().collect();
/// assert_eq!(map.classes(), ["strings", "bass"]);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassMap {
    classes: Vec<String>,
    pub(super) class_of: BTreeMap<String, usize>,
}

impl ClassMap {
    /// The thesis's seven classes.
    pub fn seven() -> Self {
        Self::of_members(&SEVEN)
    }

    /// Those, and the synths, brass and keyboards of its first trial.
    pub fn ten() -> Self {
        Self::of_members(&[&SEVEN[..], &THREE_MORE].concat())
    }

    /// Reads a CSV with the columns `instrument` and `class`. A row with no class is passed over.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let table = Table::read(&path, &["instrument"])?;
        let (instrument, class) = (
            table.require(&["instrument"])?,
            table.require(&["class", "label"])?,
        );
        let rows = table.rows().filter(|row| !row.text(class).is_empty());
        let map: Self = rows
            .clone()
            .map(|row| (row.text(instrument), row.text(class)))
            .collect();
        for row in rows {
            let kept = &map.classes[map.class_of[&row.text(instrument).to_lowercase()]];
            if *kept != row.text(class).to_lowercase() {
                return Err(row.error(format!(
                    "{:?} is mapped to {kept:?} too; keep one row",
                    row.text(instrument)
                )));
            }
        }
        if map.classes.is_empty() {
            return Err(Error::content(
                path.as_ref(),
                "the table maps no instrument to a class",
            ));
        }
        Ok(map)
    }

    /// In the order of their first mention.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    fn of_members(classes: &[(&str, &[&str])]) -> Self {
        classes
            .iter()
            .flat_map(|&(class, members)| members.iter().map(move |&member| (member, class)))
            .collect()
    }

    /// The class of `instrument`, or else of the narrowest of its `families` that has one.
    pub(super) fn class(&self, instrument: &String, families: &[String]) -> Option<usize> {
        families
            .iter()
            .chain([instrument])
            .rev()
            .find_map(|name| self.class_of.get(name).copied())
    }
}

/// From pairs of an instrument or family and its class, in any letter case.
impl<S: AsRef<str>> FromIterator<(S, S)> for ClassMap {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        let mut map = Self {
            classes: Vec::new(),
            class_of: BTreeMap::new(),
        };
        for (instrument, class) in pairs {
            let class = class.as_ref().to_lowercase();
            let index = map
                .classes
                .iter()
                .position(|known| *known == class)
                .unwrap_or_else(|| {
                    map.classes.push(class);
                    map.classes.len() - 1
                });
            map.class_of
                .insert(instrument.as_ref().to_lowercase(), index);
        }
        map
    }
}
