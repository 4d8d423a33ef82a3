//! Our side of the jobs in `groups/_learner_tools.py`.

use anyhow::{Context, Result};
use ndarray::{Array1, Array2, Axis, array};
use serde::Deserialize;
use timbrel_classify::metrics::{
    Bootstrap, ClassCounts, Confusion, Ranking, exact_match, hamming_loss, mean_of_defined,
};
use timbrel_classify::{Classifier, Folds, Hierarchy, Kernel, NeighboursSettings, SvmSettings};
use timbrel_reduce::{Keep, PcaSettings, Scaler, Selection, chi_squared};

use crate::worker::serve;

const CLASSES: usize = 7;
const FOLDS: usize = 10;
const GROUP_ROWS: usize = 20;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    ScaleStandard,
    ScaleMinMax,
    ScaleBack,
    ProjectBack,
    SelectChi2,
    SelectRecursive,
    MetricsLabels,
    MetricsRanking,
    MetricsConfusion,
    Bootstrap,
    CrossValidation,
    GroupedFolds,
    Hierarchy,
    Probabilities,
}

fn numbers(values: impl IntoIterator<Item = usize>) -> Array1<f64> {
    values.into_iter().map(|value| value as f64).collect()
}

impl Tool {
    /// The first columns of the rows also serve as the scores of the classes.
    pub fn serve(self, rows: &Array2<f32>, labels: &[usize]) -> Result<()> {
        let scores = rows.slice_axis(Axis(1), (..CLASSES).into());
        let truth = Array2::from_shape_fn(scores.dim(), |(row, class)| Some(labels[row] == class));
        match self {
            Self::ScaleStandard => serve(|| Ok(Scaler::standard(rows)?.transform(rows)?)),
            Self::ScaleMinMax => serve(|| Ok(Scaler::min_max(rows)?.transform(rows)?)),
            Self::ScaleBack => {
                let scaler = Scaler::standard(rows)?;
                serve(|| Ok(scaler.inverse_transform(rows)?))
            }
            Self::ProjectBack => {
                let (pca, projected) =
                    PcaSettings::new(Keep::Components(CLASSES - 1)).fit_transform(rows)?;
                serve(|| Ok(pca.inverse_transform(&projected)?))
            }
            Self::SelectChi2 => serve(|| {
                let selection = Selection::top(chi_squared(rows, labels)?.view(), CLASSES)?;
                Ok(selection.transform(rows.view())?)
            }),
            Self::SelectRecursive => serve(|| {
                let linear = SvmSettings {
                    kernel: Kernel::Linear,
                    ..SvmSettings::default()
                };
                let selection = Selection::recursive(rows.ncols(), CLASSES, 1, |columns| {
                    let svm = linear.fit(rows.select(Axis(1), columns).view(), labels)?;
                    svm.importances().context("a linear SVM has weights")
                })?;
                Ok(numbers(selection.columns().iter().copied()))
            }),
            Self::MetricsLabels => {
                let found = scores.mapv(|score| score > 1.0);
                let (truth, found) = (truth.view(), found.view());
                serve(|| {
                    let counts = ClassCounts::new(truth, found)?;
                    let [exact, hamming] =
                        [exact_match(truth, found)?, hamming_loss(truth, found)?]
                            .map(Option::unwrap_or_default);
                    Ok(array![
                        exact,
                        hamming,
                        counts.micro_average().f1,
                        counts.macro_average().f1
                    ])
                })
            }
            Self::MetricsRanking => serve(|| {
                let mut areas = Vec::new();
                for (truth, scores) in truth.columns().into_iter().zip(scores.columns()) {
                    let ranking = Ranking::new(truth, scores)?;
                    areas.extend(
                        ranking
                            .average_precision()
                            .into_iter()
                            .chain(ranking.roc_auc()),
                    );
                }
                Ok(Array1::from(areas))
            }),
            Self::MetricsConfusion => {
                let guesses = Vec::from_iter(labels.iter().rev().copied());
                serve(|| {
                    Ok(numbers(
                        Confusion::new(labels, &guesses, CLASSES)?
                            .matrix()
                            .iter()
                            .copied(),
                    ))
                })
            }
            Self::Bootstrap => {
                let values = numbers(labels.iter().copied()).to_vec();
                let mean =
                    |rows: &[usize]| mean_of_defined(rows.iter().map(|&row| Some(values[row])));
                serve(|| {
                    let interval = Bootstrap::default().over_rows(values.len(), mean)?;
                    let interval = interval.context("there are rows to draw")?;
                    Ok(array![interval.low, interval.high])
                })
            }
            Self::CrossValidation => serve(|| {
                let validation =
                    Folds::stratified(labels, FOLDS, None)?.cross_validate(|fold| {
                        let [_, test] = [&fold.train, &fold.test]
                            .map(|side| std::hint::black_box(rows.select(Axis(0), side)));
                        anyhow::Ok(vec![0; test.nrows()])
                    })?;
                Ok(Array1::from(validation.accuracies))
            }),
            Self::GroupedFolds => {
                let groups = Vec::from_iter((0..labels.len()).map(|row| row / GROUP_ROWS));
                serve(|| {
                    let folds = Folds::grouped(labels, &groups, FOLDS)?;
                    let mut sizes = Vec::from_iter(folds.iter().map(|fold| fold.test.len()));
                    sizes.sort_unstable();
                    Ok(numbers(sizes))
                })
            }
            Self::Hierarchy => serve(|| {
                let tree = r#"["0", "1", ["2", "3", "4", "5", "6"]]"#.parse()?;
                let names = ["0", "1", "2", "3", "4", "5", "6"];
                let hierarchy = Hierarchy::fit(&tree, &names, labels, |node| {
                    NeighboursSettings::default()
                        .fit(rows.select(Axis(0), &node.rows).view(), &node.labels)
                })?;
                Ok(numbers(
                    hierarchy.predict(rows.slice_axis(Axis(0), (..300).into()))?,
                ))
            }),
            Self::Probabilities => serve(|| {
                let settings = SvmSettings {
                    probabilities: true,
                    ..SvmSettings::default()
                };
                Ok(settings
                    .fit(rows.view(), labels)?
                    .probabilities(rows.view())?)
            }),
        }
    }
}
