//! The metrics and their intervals.

mod text;

use anyhow::Result;
use serde::Serialize;
use serde::ser::Serializer;
use timbrel_classify::metrics::{
    Bootstrap, ClassCounts, Ranking, exact_match, hamming_loss, mean_of_defined,
};

use crate::outcomes::Outcomes;

/// The positives, and the negatives, that a class needs to enter the macro averages.
const FEWEST_CLIPS: usize = 5;

type Interval = Option<[f64; 2]>;

#[derive(Debug, Serialize)]
pub struct Report {
    clips: usize,
    /// Clips that could not be scored, and so count nowhere.
    pub failed: usize,
    /// How many things the bootstrap draws from.
    pub groups: usize,
    macro_ap: Option<f64>,
    macro_auc: Option<f64>,
    macro_f1: Option<f64>,
    chance_macro_ap: Option<f64>,
    macro_classes: Vec<String>,
    micro_f1: f64,
    hamming_loss: Option<f64>,
    exact_match: Option<f64>,
    exact_match_clips: usize,
    exact_match_single: Option<f64>,
    exact_match_single_clips: usize,
    exact_match_classes: Vec<String>,
    intervals: OverallIntervals,
    #[serde(serialize_with = "by_name")]
    classes: Vec<ClassReport>,
}

#[derive(Debug, Default, Serialize)]
struct OverallIntervals {
    macro_ap: Interval,
    macro_auc: Interval,
    macro_f1: Interval,
    exact_match: Interval,
}

#[derive(Debug, Serialize)]
struct ClassReport {
    #[serde(skip)]
    name: String,
    positives: usize,
    negatives: usize,
    #[serde(skip)]
    chance_ap: Option<f64>,
    ap: Option<f64>,
    auc: Option<f64>,
    f1: Option<f64>,
    precision: Option<f64>,
    recall: Option<f64>,
    intervals: ClassIntervals,
}

#[derive(Debug, Default, Serialize)]
struct ClassIntervals {
    ap: Interval,
    auc: Interval,
    f1: Interval,
}

fn by_name<S: Serializer>(classes: &[ClassReport], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(classes.iter().map(|class| (&class.name, class)))
}

impl Report {
    /// The metrics, with intervals from drawing whole groups of clips.
    pub fn new(outcomes: &Outcomes, groups: &[impl Ord], seed: u64) -> Result<Self> {
        let mut report = Self::without_intervals(outcomes, None)?;
        let intervals = Bootstrap {
            seed,
            ..Bootstrap::default()
        }
        .each_over_groups(groups, |clips| {
            let drawn =
                Self::without_intervals(&outcomes.of_clips(clips), Some(&report.macro_classes));
            drawn
                .expect("these clips were judged before")
                .estimates()
                .map(|(value, _)| value)
                .collect()
        })?;
        for ((_, slot), interval) in report.estimates().zip(intervals) {
            *slot = interval.map(|interval| [interval.low, interval.high]);
        }
        report.groups = std::collections::BTreeSet::from_iter(groups).len();
        Ok(report)
    }

    /// A draw is given `macro_classes`, so that it averages over those of the whole set.
    fn without_intervals(outcomes: &Outcomes, macro_classes: Option<&[String]>) -> Result<Self> {
        let counts = ClassCounts::new(outcomes.truth.view(), outcomes.found.view())?;
        let mut classes = Vec::new();
        for (class, (name, counts)) in outcomes.classes.iter().zip(counts.per_class()).enumerate() {
            let ranking =
                Ranking::new(outcomes.truth.column(class), outcomes.scores.column(class))?;
            let (positives, negatives) = (counts.positives(), counts.negatives());
            classes.push(ClassReport {
                name: name.clone(),
                positives,
                negatives,
                chance_ap: ranking.chance_precision(),
                // Without a negative, any scores have an AP of 1.
                ap: ranking.average_precision().filter(|_| negatives > 0),
                auc: ranking.roc_auc(),
                f1: (positives > 0).then(|| counts.f1()),
                precision: (counts.true_positives + counts.false_positives > 0)
                    .then(|| counts.precision()),
                recall: (positives > 0).then(|| counts.recall()),
                intervals: ClassIntervals::default(),
            });
        }
        let averaged = classes.iter().filter(|class| match macro_classes {
            Some(names) => names.contains(&class.name),
            None => class.positives.min(class.negatives) >= FEWEST_CLIPS,
        });
        let mean =
            |metric: fn(&ClassReport) -> Option<f64>| mean_of_defined(averaged.clone().map(metric));
        let matched = outcomes.of_matched_classes().of_known_clips(|_| true);
        let single = matched.of_known_clips(|count| count == 1);
        Ok(Self {
            clips: outcomes.truth.nrows(),
            failed: 0,
            groups: 0,
            macro_ap: mean(|class| class.ap),
            macro_auc: mean(|class| class.auc),
            macro_f1: mean(|class| class.f1),
            chance_macro_ap: mean(|class| class.chance_ap),
            macro_classes: averaged.map(|class| class.name.clone()).collect(),
            micro_f1: counts.micro_average().f1,
            hamming_loss: hamming_loss(outcomes.truth.view(), outcomes.found.view())?,
            exact_match: exact_match(matched.truth.view(), matched.found.view())?,
            exact_match_clips: matched.truth.nrows(),
            exact_match_single: exact_match(single.truth.view(), single.found.view())?,
            exact_match_single_clips: single.truth.nrows(),
            exact_match_classes: matched.classes,
            intervals: OverallIntervals::default(),
            classes,
        })
    }

    /// Each metric that has an interval, with the place of that interval.
    fn estimates(&mut self) -> impl Iterator<Item = (Option<f64>, &mut Interval)> {
        let OverallIntervals {
            macro_ap,
            macro_auc,
            macro_f1,
            exact_match,
        } = &mut self.intervals;
        let overall = [
            (self.macro_ap, macro_ap),
            (self.macro_auc, macro_auc),
            (self.macro_f1, macro_f1),
            (self.exact_match, exact_match),
        ];
        overall
            .into_iter()
            .chain(self.classes.iter_mut().flat_map(|class| {
                let ClassIntervals { ap, auc, f1 } = &mut class.intervals;
                [(class.ap, ap), (class.auc, auc), (class.f1, f1)]
            }))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_labels_and_rare_classes_stay_out_of_the_averages() {
        let (yes, no) = (Some(true), Some(false));
        let scores = array![[0.9, 0.9], [0.8, 0.9], [0.4, 0.1], [0.1, 0.9]];
        let four = Outcomes {
            classes: vec!["flute".to_owned(), "harp".to_owned()],
            truth: array![[yes, yes], [no, None], [yes, None], [no, None]],
            found: scores.mapv(|score| score > 0.5),
            scores,
        };
        let clips = Vec::from_iter((0..12).map(|clip| clip % 4));
        let report =
            |groups: &[usize]| json!(Report::new(&four.of_clips(&clips), groups, 0).unwrap());

        let apart = report(&Vec::from_iter(0..12));
        let ap = apart["macro_ap"].as_f64().unwrap();
        assert!((ap - (1.0 + 2.0 / 3.0) / 2.0).abs() < 1e-12);
        assert_eq!(
            [
                &apart["macro_auc"],
                &apart["macro_f1"],
                &apart["chance_macro_ap"]
            ],
            [0.75, 0.5, 0.5]
        );
        assert_eq!(apart["macro_classes"], json!(["flute"]));
        assert_eq!(
            [
                &apart["classes"]["harp"]["ap"],
                &apart["classes"]["harp"]["f1"]
            ],
            [&json!(null), &json!(1.0)]
        );
        assert_eq!([&apart["exact_match"], &apart["hamming_loss"]], [1.0, 0.4]);
        assert_eq!(
            [
                &apart["exact_match_clips"],
                &apart["exact_match_single_clips"]
            ],
            [3, 0]
        );
        let [low, high] = [0, 1].map(|end| {
            apart["classes"]["flute"]["intervals"]["auc"][end]
                .as_f64()
                .unwrap()
        });
        assert!(low < 0.6 && 0.9 < high);

        // Three groups that are copies of each other leave nothing to vary.
        let alike = report(&Vec::from_iter((0..12).map(|clip| clip / 4)));
        assert_eq!(alike["intervals"]["macro_auc"], json!([0.75, 0.75]));
    }
}
