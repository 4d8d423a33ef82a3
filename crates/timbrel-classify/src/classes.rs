//! Label cells to the indices of classes.

use std::collections::{BTreeSet, HashMap};

use crate::{Error, MAX_CLASSES, Result};

/// The classes of a training table, followed by any that only test rows have.
///
/// ```
/// use timbrel_classify::Classes;
///
/// let (mut classes, labels) = Classes::of_training(&["voice", "bass guitar", "voice"])?;
/// assert_eq!(labels, [1, 0, 1]);
/// assert_eq!(classes.listed_in("Voice; bass guitar")?, [1, 0]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Classes {
    names: Vec<String>,
    index_of_key: HashMap<String, usize>,
    /// The most words in the name of a training class.
    longest_name: usize,
}

impl Classes {
    /// The distinct labels, and each cell's index among them. They are sorted as scikit-learn
    /// sorts them, because the first class wins a tied vote.
    pub fn of_training(cells: &[impl AsRef<str>]) -> Result<(Self, Vec<usize>)> {
        let cells = cells.iter().map(AsRef::as_ref);
        let mut names = Vec::from_iter(BTreeSet::from_iter(cells.clone()));
        if names.iter().all(|name| number(name).is_some()) {
            names.sort_by(|a, b| {
                number(a)
                    .partial_cmp(&number(b))
                    .expect("labels are finite")
            });
        }
        let mut classes = Self::default();
        let mut index_of_cell = HashMap::new();
        for name in names {
            let index = classes.add(name)?;
            if classes.names[index] != name && number(name).is_none() {
                let problem = format!(
                    "the labels {:?} and {name:?} are nearly the same: spell them alike, or further apart",
                    classes.names[index]
                );
                return Err(Error::LabelText { problem });
            }
            classes.longest_name = classes.longest_name.max(name.split_whitespace().count());
            index_of_cell.insert(name, index);
        }
        Ok((classes, cells.map(|cell| index_of_cell[cell]).collect()))
    }

    /// The classes that a test cell lists, parted by spaces, semicolons, commas or bars.
    ///
    /// The longest run of words that names a class is one label. Any other word is a new class.
    pub fn listed_in(&mut self, cell: &str) -> Result<Vec<usize>> {
        if let Some(&index) = self.index_of_key.get(&key(cell)) {
            return Ok(vec![index]);
        }
        let mut listed = Vec::new();
        for part in cell.split([';', ',', '|']) {
            let words: Vec<&str> = part.split_whitespace().collect();
            let mut rest = &words[..];
            while !rest.is_empty() {
                let is_known = |&length: &usize| {
                    self.index_of_key
                        .contains_key(&key(&rest[..length].join(" ")))
                };
                let (name, after) = rest.split_at(
                    (2..=self.longest_name.min(rest.len()))
                        .rfind(is_known)
                        .unwrap_or(1),
                );
                listed.push(self.add(&name.join(" "))?);
                rest = after;
            }
        }
        if listed.is_empty() {
            let problem = format!("the label {cell:?} names no class");
            return Err(Error::LabelText { problem });
        }
        Ok(listed)
    }

    /// The classes' names, in the order of their indices.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn add(&mut self, name: &str) -> Result<usize> {
        let (key, index) = (key(name), self.names.len());
        if let Some(&known) = self.index_of_key.get(&key) {
            return Ok(known);
        }
        if index == MAX_CLASSES {
            let problem = format!(
                "there are over {MAX_CLASSES} different labels, such as {name:?}: name the right column \"label\""
            );
            return Err(Error::LabelText { problem });
        }
        self.index_of_key.insert(key, index);
        self.names.push(name.to_owned());
        Ok(index)
    }
}

fn number(label: &str) -> Option<f64> {
    label
        .parse()
        .ok()
        .filter(|number: &f64| number.abs() < 1e15)
}

/// What is compared of a label, so that `Piano` is `piano` and `1.0` is `1`.
fn key(label: &str) -> String {
    number(label).map_or_else(|| label.to_lowercase(), |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_cell_lists_classes_whose_names_may_hold_spaces() {
        let (mut classes, labels) =
            Classes::of_training(&["voice", "bass guitar", "bass", "voice"]).unwrap();
        assert_eq!(labels, [2, 1, 0, 2]);
        for (cell, listed) in [
            ("Bass Guitar", vec![1]),
            ("voice  bass guitar bass", vec![2, 1, 0]),
            ("bass; harp", vec![0, 3]),
        ] {
            assert_eq!(classes.listed_in(cell).unwrap(), listed);
        }
    }

    #[test]
    fn numbers_sort_as_numbers_and_near_twins_are_refused() {
        assert_eq!(
            Classes::of_training(&["10", "9", "9.0"]).unwrap().1,
            [1, 0, 0]
        );
        assert!(
            Classes::of_training(&["piano", "Piano"])
                .unwrap_err()
                .to_string()
                .contains("\"Piano\" and \"piano\"")
        );
    }
}
