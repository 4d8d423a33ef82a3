//! Tables of features: a row for each clip, numbers in the columns, and perhaps a label.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::{Array2, Axis};

use super::Table;
use crate::{Error, Result};

/// Which columns of a table are not features.
#[derive(Clone, Debug)]
pub struct Roles {
    /// Whether the last column is the label, failing one named `label`, even if it holds numbers.
    pub needs_label: bool,
    /// The column that says which rows belong together. A table may lack it.
    pub group: Option<String>,
    /// Columns to pass over. A table may lack them.
    pub ignored: Vec<String>,
    /// What messages call `ignored`, such as a command's `--ignore`.
    pub ignore_option: &'static str,
}

impl Default for Roles {
    fn default() -> Self {
        Self {
            needs_label: false,
            group: None,
            ignored: Vec::new(),
            ignore_option: "Roles::ignored",
        }
    }
}

/// The contents of a CSV file of features.
///
/// ```
/// use timbrel_datasets::table::{FeatureTable, Roles};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.csv");
///
/// std::fs::write(&path, "centroid,rms,label\n1200,0.5,flute\n300,0.25,cello\n")?;
/// let table = FeatureTable::read(&path, &Roles::default())?;
/// assert_eq!(table.values, ndarray::array![[1200.0, 0.5], [300.0, 0.25]]);
/// assert_eq!(table.labels, ["flute", "cello"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FeatureTable {
    /// The file.
    pub path: PathBuf,
    /// The features' names, if the table has a header.
    pub names: Option<Vec<String>>,
    /// The features, of shape (rows, columns).
    pub values: Array2<f64>,
    /// Each row's label cell, or nothing if there is no such column.
    pub labels: Vec<String>,
    /// Each row's group, or nothing if there is no such column.
    pub groups: Vec<String>,
    /// The columns to pass over that it does not have.
    lacked: Vec<String>,
    ignore_option: &'static str,
}

impl FeatureTable {
    /// Reads a file as [`Table`] does. A first column of row numbers without a name is left out:
    /// pandas and R write one, and in a table sorted by class it would give the label away.
    pub fn read(path: impl AsRef<Path>, roles: &Roles) -> Result<Self> {
        let (path, ignore_option) = (path.as_ref(), roles.ignore_option);
        let table = Table::read(path, &["label"])?;
        if table.rows().len() == 0 {
            return Err(Error::content(path, "there are no rows below the header"));
        }
        let last = table.width() - 1;
        let label = if table.column(&["label"]).is_some() {
            Some(table.require(&["label"])?)
        } else {
            (roles.needs_label || is_text(&table, last)).then_some(last)
        };
        let group = roles
            .group
            .as_deref()
            .and_then(|name| table.column(&[name]));
        let index = table
            .header()
            .is_some_and(|names| ["", "Unnamed: 0"].contains(&&*names[0]))
            .then_some(0);
        let ignored = roles.ignored.iter().map(|name| table.column(&[name]));
        let others: Vec<usize> = ignored.chain([label, group, index]).flatten().collect();
        let columns: Vec<usize> = (0..=last)
            .filter(|column| !others.contains(column))
            .collect();
        if columns.is_empty() {
            return Err(Error::content(path, "there is no column of features"));
        }

        if let Some(header) = table.header()
            && let Some(&column) = columns.iter().find(|&&column| is_text(&table, column))
        {
            let name = &header[column];
            let problem = format!(
                "the column {name:?} holds text: leave it out with {ignore_option} {name:?}"
            );
            return Err(Error::content(path, problem));
        }

        let mut values = Vec::with_capacity(table.rows().len() * columns.len());
        let (mut labels, mut groups) = (Vec::new(), Vec::new());
        for row in table.rows() {
            for &column in &columns {
                values.push(row.number(column)?);
            }
            for (column, cells, what) in
                [(label, &mut labels, "label"), (group, &mut groups, "group")]
            {
                match column.map(|column| row.text(column)) {
                    Some("") => {
                        let problem = format!("the {what} is missing, or the row is too short");
                        return Err(row.error(problem));
                    }
                    cell => cells.extend(cell.map(str::to_owned)),
                }
            }
        }
        Ok(Self {
            path: path.to_owned(),
            names: table.header().map(|names| {
                columns
                    .iter()
                    .map(|&column| names[column].clone())
                    .collect()
            }),
            values: Array2::from_shape_vec((table.rows().len(), columns.len()), values)
                .expect("each row gave every column"),
            labels,
            groups,
            lacked: roles
                .ignored
                .iter()
                .filter(|name| table.column(&[name]).is_none())
                .cloned()
                .collect(),
            ignore_option,
        })
    }

    /// Refuses a column to pass over that neither this table nor the `other` has. The one that was
    /// meant would stay a feature, and a row number can give the label away.
    pub fn check_ignored(&self, other: Option<&Self>) -> Result<()> {
        let is_unknown = |name: &&String| other.is_none_or(|other| other.lacked.contains(name));
        if let Some(name) = self.lacked.iter().find(is_unknown) {
            let problem = format!(
                "it has no column named {name:?}: correct {}",
                self.ignore_option
            );
            return Err(Error::content(&self.path, problem));
        }
        Ok(())
    }

    /// Puts the columns in the order of the training table's, and refuses any that differ.
    pub fn aligned_with(self, train: &Self) -> Result<Self> {
        self.aligned_with_columns(train.names.as_deref(), train.values.ncols(), &train.path)
    }

    /// The same, given the names and the number of the columns that another file expects.
    pub fn aligned_with_columns(
        mut self,
        wanted: Option<&[String]>,
        expected: usize,
        other: &Path,
    ) -> Result<Self> {
        let theirs = other.display();
        let refuse = |problem: String| Err(Error::content(&self.path, problem));
        if let (Some(names), Some(wanted)) = (&self.names, wanted) {
            // Columns of one name pair up in their order.
            let mut unused: HashMap<String, Vec<usize>> = HashMap::new();
            for (column, name) in names.iter().enumerate().rev() {
                unused.entry(name.to_lowercase()).or_default().push(column);
            }
            let order: Vec<_> = wanted
                .iter()
                .map(|name| unused.get_mut(&name.to_lowercase())?.pop())
                .collect();
            let missing = order
                .iter()
                .position(Option::is_none)
                .map(|column| &wanted[column]);
            match (
                missing,
                unused
                    .into_values()
                    .flatten()
                    .min()
                    .map(|column| &names[column]),
            ) {
                (Some(missing), Some(extra)) => {
                    return refuse(format!(
                        "it has the column {extra:?}, but {theirs} has {missing:?}"
                    ));
                }
                (Some(missing), None) => {
                    return refuse(format!(
                        "it lacks the column {missing:?}, which {theirs} has"
                    ));
                }
                (None, Some(extra)) => {
                    return refuse(format!("it has the column {extra:?}, which {theirs} lacks"));
                }
                (None, None) => {}
            }
            let order: Vec<usize> = order.into_iter().flatten().collect();
            if !order.is_sorted() {
                self.values = self.values.select(Axis(1), &order);
            }
        }
        let found = self.values.ncols();
        if found != expected {
            return refuse(format!(
                "it has {found} columns of features, but {theirs} has {expected}"
            ));
        }
        Ok(Self {
            names: wanted.map(<[String]>::to_vec),
            ..self
        })
    }
}

/// Whether a column holds words. One of NaN, or of numbers that cannot be read, does not.
fn is_text(table: &Table, column: usize) -> bool {
    let is_word = |cell: &str| cell.contains(char::is_alphabetic) && cell.parse::<f64>().is_err();
    let mut filled = table
        .rows()
        .filter(|row| !row.text(column).is_empty())
        .peekable();
    filled.peek().is_some()
        && filled.all(|row| row.number(column).is_err() && is_word(row.text(column)))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn table(text: &str, needs_label: bool) -> Result<FeatureTable> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let roles = Roles {
            needs_label,
            group: Some("artist".into()),
            ignored: vec!["file".into()],
            ignore_option: "--ignore",
        };
        FeatureTable::read(file.path(), &roles)
    }

    #[test]
    fn only_features_become_values() {
        for (text, needs_label) in [
            ("a,b,label\n1.5,2,7\n", false),
            ("Title\n\nLabel;A;B\n7;1,5;2\n", true),
            (",file,a,artist,b,class\n0,x.wav,1.5,me,2,7\n", true),
            ("1.5,2,7\n", true),
        ] {
            let table = table(text, needs_label).unwrap();
            assert_eq!(
                (table.values, table.labels),
                (array![[1.5, 2.0]], vec!["7".to_owned()]),
                "{text}"
            );
        }
        assert_eq!(table("1,2,7\n", false).unwrap().values.ncols(), 3);
        assert_eq!(table("1,2,cat\n", false).unwrap().labels, ["cat"]);
        assert!(table("a,b\n1,nan\n2,nan\n", false).is_err());
    }

    #[test]
    fn columns_are_matched_by_name() {
        let train = table("a,b,label\n0,0,x\n", true).unwrap();
        let align = |text| table(text, true)?.aligned_with(&train);
        assert_eq!(
            align("B,a,label\n2,1,x\n").unwrap().values,
            array![[1.0, 2.0]]
        );
        for (text, cause) in [
            ("a,label\n1,x\n", "lacks the column \"b\""),
            ("a,c,label\n1,2,x\n", "has the column \"c\""),
            ("a,b,a,label\n1,2,3,x\n", "has the column \"a\""),
            ("a,b,note,label\n1,2,ok,x\n", "--ignore \"note\""),
            ("1,2,3,x\n", "has 3 columns"),
            ("a,b,label\n1,2,x\n1,2\n", "line 3"),
            ("a,b,label\n1,nan,x\n", "line 2: column \"b\""),
        ] {
            let message = align(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
