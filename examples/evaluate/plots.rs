//! Pictures of what was taken for what, and of precision against recall.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use ndarray::Array2;
use timbrel_classify::metrics::{Confusion, Ranking, combination_labels, label_confusion};
use timbrel_plot::{Chart, ConfusionMatrix, Picture};

use crate::outcomes::Outcomes;

/// As many as the thesis has.
const MOST_COMBINATIONS: usize = 18;

/// Writes the three pictures into a folder.
pub fn save(outcomes: &Outcomes, folder: &Path) -> Result<()> {
    for (name, draw) in [
        (
            "precision-recall.png",
            precision_recall as fn(&Outcomes) -> Result<Picture>,
        ),
        ("confusion.png", class_confusion),
        ("combinations.png", combination_confusion),
    ] {
        draw(outcomes)
            .with_context(|| format!("cannot draw {name}"))?
            .save(folder.join(name))?;
    }
    Ok(())
}

/// In steps, so that the area under each curve is its AP.
fn precision_recall(outcomes: &Outcomes) -> Result<Picture> {
    let mut chart = Chart::new("recall", "precision")
        .x_range(0.0..1.0)
        .y_range(0.0..1.0)
        .title("Precision and recall at every threshold");
    for (class, name) in outcomes.classes.iter().enumerate() {
        let ranking = Ranking::new(outcomes.truth.column(class), outcomes.scores.column(class))?;
        let Some(ap) = ranking
            .average_precision()
            .filter(|_| ranking.negatives() > 0)
        else {
            continue;
        };
        let (mut points, mut reached) = (Vec::new(), 0.0);
        for point in ranking.curve() {
            let (recall, precision) = (point.counts.recall(), point.counts.precision());
            if recall > reached {
                points.extend([(reached, precision), (recall, precision)]);
                reached = recall;
            }
        }
        chart = chart.line(format!("{name}, AP {ap:.2}"), points);
    }
    Ok(chart.draw()?)
}

fn class_confusion(outcomes: &Outcomes) -> Result<Picture> {
    let confusion = label_confusion(outcomes.truth.view(), outcomes.found.view())?;
    let names = [&outcomes.classes[..], &["nothing".to_owned()]].concat();
    Ok(ConfusionMatrix::new(confusion.view(), &names)
        .title("What was found in place of each class")
        .draw()?)
}

/// The thesis's matrix: the commonest true combinations, and "others" for any other.
fn combination_confusion(outcomes: &Outcomes) -> Result<Picture> {
    let Outcomes {
        classes,
        truth,
        found,
        ..
    } = outcomes.of_matched_classes().of_known_clips(|_| true);
    let truth = truth.mapv(|label| label == Some(true));
    let mut clips_of = BTreeMap::new();
    for labels in truth.outer_iter() {
        *clips_of
            .entry(Vec::from_iter(
                (0..classes.len()).filter(|&class| labels[class]),
            ))
            .or_insert(0) += 1;
    }
    let mut combinations: Vec<&Vec<usize>> = clips_of.keys().collect();
    combinations.sort_by_key(|&present| Reverse(clips_of[present]));
    combinations.truncate(MOST_COMBINATIONS);
    combinations.sort_by_key(|&present| (present.len(), present));

    let codes = Array2::from_shape_fn((combinations.len(), classes.len()), |(row, class)| {
        combinations[row].contains(&class)
    });
    let (truth, found) = (
        combination_labels(truth.view(), codes.view())?,
        combination_labels(found.view(), codes.view())?,
    );
    let names = combinations.iter().map(|present| match &present[..] {
        [] => "nothing".to_owned(),
        _ => Vec::from_iter(present.iter().map(|&class| &*classes[class])).join("+"),
    });
    let names: Vec<String> = names.chain(["others".to_owned()]).collect();
    let confusion = Confusion::new(&truth, &found, names.len())?;
    Ok(ConfusionMatrix::new(confusion.matrix(), &names)
        .title(format!(
            "Combinations in {} fully labelled clips",
            truth.len()
        ))
        .draw()?)
}
