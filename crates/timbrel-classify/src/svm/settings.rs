//! What an SVM can be asked for, and how that divides into two-class machines.

use ndarray::ArrayView2;

use super::Svm;
use super::bank::{Bank, Contest};
use crate::classifier::check_training;
use crate::error::{Result, check_count, check_setting};

/// Beyond these, `f32` gradients overflow or vanish.
const POSITIVE_RANGE: std::ops::RangeInclusive<f64> = 1e-20..=1e20;

/// How alike two rows are.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kernel {
    /// exp(−gamma · squared distance).
    Rbf {
        /// `None` is scikit-learn's "scale": 1 / (columns · the variance of all values).
        gamma: Option<f64>,
    },
    /// The dot product.
    Linear,
}

/// How two-class machines choose among many classes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// A machine for each pair of classes, and the class with most wins is chosen.
    #[default]
    OneVersusOne,
    /// A machine for each class against the rest, and the most confident is chosen.
    OneVersusRest,
    /// One versus rest, where each class's machine sees only the columns listed for that class.
    ColumnsPerClass(Vec<Vec<usize>>),
    /// The IRMAS paper's variant to the letter: a whole one-versus-rest SVM on each class's
    /// columns, and the most confident of all their machines is chosen.
    SvmPerClass(Vec<Vec<usize>>),
}

/// What an error on each class costs, as a factor on C.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ClassWeights {
    /// The same for all.
    #[default]
    Equal,
    /// Inversely to the class's rows. Against the rest, each machine balances its own two sides.
    Balanced,
    /// A positive weight for each class.
    Given(Vec<f64>),
}

/// How to fit an [`Svm`]. The defaults are those of scikit-learn's `SVC`.
#[derive(Clone, Debug, PartialEq)]
pub struct SvmSettings {
    /// The cost of a training error. The default is 1.
    pub c: f64,
    /// The default is RBF, with gamma from the data.
    pub kernel: Kernel,
    /// The default is one versus one.
    pub strategy: Strategy,
    /// The default is equal weights.
    pub class_weights: ClassWeights,
    /// Whether to prepare for [`Svm::probabilities`], which fits every machine five more times.
    pub probabilities: bool,
    /// Fixes the folds on which probabilities are fitted.
    pub seed: u64,
    /// How far from optimal the gradient may be left. The default is 0.001.
    pub tolerance: f64,
    /// The memory for kernel values, shared by the threads. The default is 128 MiB.
    pub cache_bytes: usize,
}

impl Default for SvmSettings {
    fn default() -> Self {
        Self {
            c: 1.0,
            kernel: Kernel::Rbf { gamma: None },
            strategy: Strategy::default(),
            class_weights: ClassWeights::default(),
            probabilities: false,
            seed: 0,
            tolerance: 1e-3,
            cache_bytes: 128 << 20,
        }
    }
}

impl SvmSettings {
    /// The IRMAS paper's best: C of 5 and gamma of 0.1, meant for standardised columns.
    pub fn paper() -> Self {
        Self {
            c: 5.0,
            kernel: Kernel::Rbf { gamma: Some(0.1) },
            ..Self::default()
        }
    }

    /// Fits every machine. The columns should be of similar scale.
    pub fn fit(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<Svm> {
        let classes = check_training(rows, labels)?;
        self.check(rows.ncols(), classes)?;
        let mut members = vec![Vec::new(); classes];
        for (row, &label) in labels.iter().enumerate() {
            members[label].push(row);
        }
        let present: Vec<usize> = (0..classes)
            .filter(|&class| !members[class].is_empty())
            .collect();
        let against_rest = |classes: &[usize]| {
            classes
                .iter()
                .map(|&class| Contest { class, rival: None })
                .collect()
        };
        let all_columns: Vec<usize> = (0..rows.ncols()).collect();

        let plans: Vec<(&[usize], Vec<Contest>)> = match &self.strategy {
            Strategy::OneVersusOne if present.len() > 1 => {
                let pairs = present.iter().enumerate().flat_map(|(position, &class)| {
                    present[position + 1..].iter().map(move |&rival| Contest {
                        class,
                        rival: Some(rival),
                    })
                });
                vec![(&all_columns, pairs.collect())]
            }
            Strategy::OneVersusOne | Strategy::OneVersusRest => {
                vec![(&all_columns, against_rest(&present))]
            }
            Strategy::ColumnsPerClass(columns) => present
                .iter()
                .map(|&class| (&*columns[class], against_rest(&[class])))
                .collect(),
            Strategy::SvmPerClass(columns) => present
                .iter()
                .map(|&class| (&*columns[class], against_rest(&present)))
                .collect(),
        };
        let banks = plans
            .iter()
            .map(|(columns, contests)| Bank::fit(self, rows, &members, columns, contests));
        Ok(Svm {
            columns: rows.ncols(),
            classes,
            banks: banks.collect::<Result<_>>()?,
        })
    }

    fn check(&self, columns: usize, classes: usize) -> Result<()> {
        let check_positive = |name, value: f64| {
            check_setting(
                POSITIVE_RANGE.contains(&value),
                name,
                format_args!("{value:?}"),
                "from 1e-20 to 1e20",
            )
        };
        // A fold may lack the last classes, so a longer list is no fault.
        let check_covers = |what, length: usize| check_count(what, classes, length.min(classes));
        check_positive("C", self.c)?;
        check_positive("the tolerance", self.tolerance)?;
        if let Kernel::Rbf { gamma: Some(gamma) } = self.kernel {
            check_positive("gamma", gamma)?;
        }
        if let ClassWeights::Given(weights) = &self.class_weights {
            check_covers("class weights", weights.len())?;
            weights
                .iter()
                .try_for_each(|&weight| check_positive("a class weight", weight))?;
        }
        if let Strategy::ColumnsPerClass(lists) | Strategy::SvmPerClass(lists) = &self.strategy {
            check_covers("lists of columns, one for each class", lists.len())?;
            for list in lists {
                let is_valid = list.iter().max().is_some_and(|&last| last < columns);
                let expected = format_args!("one or more columns below {columns}");
                check_setting(
                    is_valid,
                    "a class's list of columns",
                    format_args!("{list:?}"),
                    expected,
                )?;
            }
        }
        Ok(())
    }
}
