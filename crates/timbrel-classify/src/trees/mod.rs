//! Extremely randomised trees (Geurts, Ernst and Wehenkel).

mod grow;
mod packing;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::classifier::{
    Classifier, MAX_CLASSES, best_classes, check_rows, check_training, score_in_tiles,
};
use crate::error::{Result, check_setting};
use crate::points::row_slice;
use crate::stored::Stored;

const MAX_TREES: usize = 100_000;

/// Rows that pass through one tree while it is in the cache.
const TILE_ROWS: usize = 512;

/// How to fit [`ExtraTrees`]. The defaults are scikit-learn's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExtraTreesSettings {
    /// How many trees vote. The default is 100.
    pub trees: usize,
    /// How many columns are tried at each split. The default is the root of their number.
    pub columns_per_split: Option<usize>,
    /// The most splits above a leaf. By default a tree grows until its leaves are pure.
    pub max_depth: Option<usize>,
    /// Fixes the columns and thresholds that are drawn.
    pub seed: u64,
}

impl Default for ExtraTreesSettings {
    fn default() -> Self {
        Self {
            trees: 100,
            columns_per_split: None,
            max_depth: None,
            seed: 0,
        }
    }
}

impl ExtraTreesSettings {
    /// Grows every tree on all the rows.
    pub fn fit(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<ExtraTrees> {
        let (classes, columns) = (check_training(rows, labels)?, rows.ncols());
        let expected = format_args!("from 1 to {MAX_TREES}");
        check_setting(
            (1..=MAX_TREES).contains(&self.trees),
            "the number of trees",
            self.trees,
            expected,
        )?;
        let columns_per_split = self.columns_per_split.unwrap_or(columns.isqrt());
        let expected = format_args!("from 1 to the {columns} columns");
        check_setting(
            (1..=columns).contains(&columns_per_split),
            "columns_per_split",
            columns_per_split,
            expected,
        )?;

        let soil = grow::Soil::new(
            rows,
            labels,
            columns_per_split,
            self.max_depth.unwrap_or(usize::MAX),
        );
        let grown = (0..self.trees)
            .into_par_iter()
            .map(|tree| soil.grow(self.seed, tree as u64));
        let (trees, gains): (Vec<Tree>, Vec<Array1<f64>>) = grown.unzip();
        let summed = gains
            .into_iter()
            .fold(Array1::zeros(columns), |sum, gains| sum + shares(gains));
        Ok(ExtraTrees {
            trees,
            classes,
            importances: shares(summed),
        })
    }
}

fn shares(values: Array1<f64>) -> Array1<f64> {
    let total = values.sum();
    if total > 0.0 { values / total } else { values }
}

/// A forest whose splits are the best, by Gini impurity, of a few random thresholds.
///
/// ```
/// use ndarray::array;
/// use timbrel_classify::{Classifier, ExtraTreesSettings};
///
/// let rows = array![[0.0, 7.0], [1.0, 7.0], [8.0, 7.0], [9.0, 7.0]];
/// let forest = ExtraTreesSettings::default().fit(rows.view(), &[0, 0, 1, 1])?;
/// assert_eq!(forest.predict(array![[7.0, 0.0]].view())?, [1]);
/// assert_eq!(forest.importances(), array![1.0, 0.0]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExtraTrees {
    trees: Vec<Tree>,
    classes: usize,
    importances: Array1<f64>,
}

impl ExtraTrees {
    /// Each column's share of the fall in impurity. They sum to 1, unless no tree has a split.
    pub fn importances(&self) -> ArrayView1<'_, f64> {
        self.importances.view()
    }

    /// The classes' shares of each row's leaves, averaged over the trees: (rows, classes).
    pub fn probabilities(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        check_rows(rows, self.importances.len())?;
        let votes = score_in_tiles(rows, TILE_ROWS, self.classes, &|rows, mut votes| {
            let rows: Vec<_> = (0..rows.nrows()).map(|row| row_slice(rows, row)).collect();
            for tree in &self.trees {
                tree.vote(&rows, votes.view_mut());
            }
        });
        Ok(votes / self.trees.len() as f32)
    }
}

impl Classifier for ExtraTrees {
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
        Ok(best_classes(&self.probabilities(rows)?))
    }
}

impl Stored for ExtraTrees {
    const KIND: &'static str = "extra-trees";

    fn is_consistent(&self) -> bool {
        let fits = |tree: &Tree| tree.is_consistent(self.importances.len(), self.classes);
        !self.trees.is_empty() && self.classes <= MAX_CLASSES && self.trees.iter().all(fits)
    }
}

/// A place in a tree: the index of a split, or with [`LEAF`] set, of a leaf's first share.
type Link = u32;
const LEAF: Link = 1 << 31;

/// A column, its threshold, and where the rows up to it and above it go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Split(u32, f32, [Link; 2]);

/// A class, its share of a leaf, and whether the leaf has another share after this one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Share(u16, f32, bool);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tree {
    root: Link,
    /// Each comes before those that it links to.
    #[serde(with = "crate::packed")]
    splits: Vec<Split>,
    #[serde(with = "crate::packed")]
    shares: Vec<Share>,
}

impl Tree {
    /// All rows go down a level at a time, so that no step waits for the last or for a branch.
    fn vote(&self, rows: &[&[f32]], mut votes: ArrayViewMut2<f32>) {
        let mut links = vec![self.root; rows.len()];
        let mut moving: Vec<usize> = (0..rows.len()).filter(|_| self.root < LEAF).collect();
        while !moving.is_empty() {
            let mut still_moving = 0;
            for position in 0..moving.len() {
                let row = moving[position];
                let Split(column, threshold, sides) = &self.splits[links[row] as usize];
                links[row] = sides[usize::from(rows[row][*column as usize] > *threshold)];
                moving[still_moving] = row;
                still_moving += usize::from(links[row] < LEAF);
            }
            moving.truncate(still_moving);
        }
        for (row, link) in links.into_iter().enumerate() {
            for &Share(class, share, has_more) in &self.shares[(link - LEAF) as usize..] {
                votes[[row, usize::from(class)]] += share;
                if !has_more {
                    break;
                }
            }
        }
    }

    fn is_consistent(&self, columns: usize, classes: usize) -> bool {
        let leads_on = |link: Link, first: usize| match link.checked_sub(LEAF) {
            Some(share) => (share as usize) < self.shares.len(),
            None => (first..self.splits.len()).contains(&(link as usize)),
        };
        let fits = |(index, Split(column, _, sides)): (usize, &Split)| {
            (*column as usize) < columns && sides.iter().all(|&side| leads_on(side, index + 1))
        };
        leads_on(self.root, 0)
            && self.splits.iter().enumerate().all(fits)
            && self
                .shares
                .iter()
                .all(|share| usize::from(share.0) < classes)
    }
}
