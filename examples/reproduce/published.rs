//! The papers' own figures.

use std::collections::BTreeMap;

/// A cell's published values by measure: `accuracy`, that of a hierarchy's `nodes`, and each class's
/// `precision`, `recall`, `f1` and `loss`. Table 4.3 has `first instrument`, by class
/// and overall. All but the loss are fractions.
pub fn measures(experiment: &str, cell: &str) -> BTreeMap<String, Vec<f64>> {
    let rows = csv::Reader::from_reader(&include_bytes!("published.csv")[..]).into_records();
    let number = |text: &str| text.parse().expect("the table is a constant");
    rows.map(|row| row.expect("the table is a constant"))
        .filter(|row| &row[0] == experiment && &row[1] == cell)
        .map(|row| (row[2].to_owned(), row[3].split(' ').map(number).collect()))
        .collect()
}
