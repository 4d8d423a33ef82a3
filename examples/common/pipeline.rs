//! Scaling, selection and a learner, fitted as one so that no step sees the rows that judge it.

use anyhow::{Context, Result, bail};
use ndarray::{ArrayView2, Axis};
use timbrel_classify::{
    Classifier, ExtraTreesSettings, Fold, Kernel, NeighboursSettings, Strategy, SvmSettings,
};
use timbrel_reduce::{Scaler, Selection, chi_squared, chi_squared_per_class};

use crate::network::NetworkSettings;

/// The last step of a [`Pipeline`].
#[derive(Clone, Debug)]
pub enum Learner {
    /// A support vector machine.
    Svm(SvmSettings),
    /// Nearest neighbours.
    Neighbours(NeighboursSettings),
    /// Extra trees.
    Trees(ExtraTreesSettings),
    /// A network.
    Network(NetworkSettings),
}

impl Learner {
    /// Fits on rows that are already scaled.
    pub fn fit(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<Box<dyn Classifier>> {
        Ok(match self {
            Self::Svm(settings) => Box::new(settings.fit(rows, labels)?),
            Self::Neighbours(settings) => Box::new(settings.fit(rows, labels)?),
            Self::Trees(settings) => Box::new(settings.fit(rows, labels)?),
            Self::Network(settings) => Box::new(settings.fit(rows, labels)?),
        })
    }
}

/// How columns are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Select {
    /// The highest chi-squared, after scaling to 0..1
    Chi2,
    /// Recursive elimination, by the weights of a linear SVM
    Recursive,
    /// The highest importances of extra trees
    Trees,
    /// For an SVM: each class's machine gets the columns with its highest chi-squared
    PerClass,
    /// For an SVM: a whole SVM on each class's columns, as in the IRMAS paper
    SvmPerClass,
}

/// Standardises the columns, perhaps keeps only some, and fits a learner.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// How to choose columns, and how many.
    pub select: Option<(Select, usize)>,
    /// What learns from them.
    pub learner: Learner,
}

/// A fitted [`Pipeline`].
pub struct Fitted {
    scaler: Scaler,
    selection: Option<Selection>,
    model: Box<dyn Classifier>,
}

impl std::fmt::Debug for Fitted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Fitted")
            .field("selection", &self.selection)
            .finish_non_exhaustive()
    }
}

impl Pipeline {
    /// Fits every step on these rows alone.
    pub fn fit(&self, rows: ArrayView2<f64>, labels: &[usize]) -> Result<Fitted> {
        let scaler = Scaler::standard(&rows)?;
        let mut scaled = scaler.transform(&rows)?;
        let mut learner = self.learner.clone();
        let from_zero_to_one = || Scaler::min_max(&rows)?.transform(&rows);
        let selection = match self.select {
            None => None,
            Some((Select::Chi2, count)) => Some(Selection::top(
                chi_squared(&from_zero_to_one()?, labels)?.view(),
                count,
            )?),
            Some((Select::Trees, count)) => Some(Selection::top(
                ExtraTreesSettings::default()
                    .fit(scaled.view(), labels)?
                    .importances(),
                count,
            )?),
            Some((Select::Recursive, count)) => {
                Some(Selection::recursive(scaled.ncols(), count, 1, |columns| {
                    let linear = SvmSettings {
                        kernel: Kernel::Linear,
                        ..SvmSettings::default()
                    };
                    let svm = linear.fit(scaled.select(Axis(1), columns).view(), labels)?;
                    svm.importances().context("a linear SVM has weights")
                })?)
            }
            Some((variant @ (Select::PerClass | Select::SvmPerClass), count)) => {
                let Learner::Svm(settings) = &mut learner else {
                    bail!("only an SVM can have columns chosen per class");
                };
                let classes = labels.iter().max().map_or(0, |last| last + 1);
                let scores = chi_squared_per_class(&from_zero_to_one()?, labels, classes)?;
                let lists = scores
                    .outer_iter()
                    .map(|scores| Ok(Selection::top(scores, count)?.columns().to_vec()));
                let strategy = if variant == Select::PerClass {
                    Strategy::ColumnsPerClass
                } else {
                    Strategy::SvmPerClass
                };
                settings.strategy = strategy(lists.collect::<Result<_>>()?);
                None
            }
        };
        if let Some(selection) = &selection {
            scaled = selection.transform(scaled.view())?;
        }
        Ok(Fitted {
            model: learner.fit(scaled.view(), labels)?,
            scaler,
            selection,
        })
    }

    /// Fits on a fold's training rows, and predicts its test rows.
    pub fn predict_fold(&self, rows: ArrayView2<f64>, fold: &Fold) -> Result<Vec<usize>> {
        let fitted = self.fit(rows.select(Axis(0), &fold.train).view(), &fold.train_labels)?;
        fitted.predict(rows.select(Axis(0), &fold.test).view())
    }
}

impl Fitted {
    /// The class of each row.
    pub fn predict(&self, rows: ArrayView2<f64>) -> Result<Vec<usize>> {
        let mut scaled = self.scaler.transform(&rows)?;
        if let Some(selection) = &self.selection {
            scaled = selection.transform(scaled.view())?;
        }
        Ok(self.model.predict(scaled.view())?)
    }

    /// The columns that were kept for all classes, if some were chosen.
    pub fn columns(&self) -> Option<&[usize]> {
        self.selection.as_ref().map(Selection::columns)
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use ndarray::Array2;
    use rand::{RngExt, SeedableRng};
    use timbrel_classify::Folds;

    use super::*;

    fn noise(columns: usize) -> (Array2<f64>, Vec<usize>) {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        (
            Array2::from_shape_simple_fn((60, columns), || random.random()),
            (0..60).map(|row| row % 2).collect(),
        )
    }

    fn accuracy(select: (Select, usize), rows: &Array2<f64>, labels: &[usize]) -> f64 {
        let pipeline = Pipeline {
            select: Some(select),
            learner: Learner::Svm(SvmSettings::default()),
        };
        let folds = Folds::stratified(labels, 5, None).unwrap();
        folds
            .cross_validate(|fold| pipeline.predict_fold(rows.view(), fold))
            .unwrap()
            .mean_accuracy()
    }

    #[test]
    fn every_selection_finds_the_column_that_matters() {
        let (mut rows, labels) = noise(8);
        for (value, &label) in rows.column_mut(5).iter_mut().zip(&labels) {
            *value += 2.0 * label as f64 - 100.0;
        }
        for &select in Select::value_variants() {
            assert_eq!(accuracy((select, 1), &rows, &labels), 1.0, "{select:?}");
        }
    }

    #[test]
    fn selection_inside_the_folds_finds_nothing_in_noise() {
        let (rows, labels) = noise(3000);
        assert!(accuracy((Select::Chi2, 30), &rows, &labels) < 0.65);
        // Choosing on all rows first is the leak that this guards against.
        let leaked = Selection::top(chi_squared(&rows, &labels).unwrap().view(), 30).unwrap();
        assert!(
            accuracy(
                (Select::Chi2, 30),
                &leaked.transform(rows.view()).unwrap(),
                &labels
            ) > 0.9
        );
    }
}
