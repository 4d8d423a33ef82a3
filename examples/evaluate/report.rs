//! The metrics and their intervals, as JSON and as text.

use std::fmt::{self, Display, Formatter};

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
            chance_macro_ap: mean(|class| {
                Some(class.positives as f64 / (class.positives + class.negatives) as f64)
            }),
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

fn shown(value: Option<f64>, interval: Interval) -> String {
    let value = value.map_or("-".to_owned(), |value| format!("{value:.3}"));
    value
        + &interval.map_or(String::new(), |[low, high]| {
            format!(" ({low:.2}-{high:.2})")
        })
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let width = self
            .classes
            .iter()
            .map(|class| class.name.chars().count())
            .fold(6, usize::max)
            .min(80);
        let mut line = |[name, present, absent, ap, auc, f1, precision, recall]: [&str; 8]| {
            let line = format!(
                "{name:width$} {present:>7} {absent:>6}  {ap:18} {auc:18} {f1:18} {precision:10} {recall}"
            );
            writeln!(out, "{}", line.trim_end())
        };
        line([
            "class",
            "present",
            "absent",
            "AP",
            "ROC-AUC",
            "F1",
            "precision",
            "recall",
        ])?;
        for class in &self.classes {
            line([
                &class.name,
                &class.positives.to_string(),
                &class.negatives.to_string(),
                &shown(class.ap, class.intervals.ap),
                &shown(class.auc, class.intervals.auc),
                &shown(class.f1, class.intervals.f1),
                &shown(class.precision, None),
                &shown(class.recall, None),
            ])?;
        }
        let ap = shown(self.macro_ap, self.intervals.macro_ap);
        let auc = shown(self.macro_auc, self.intervals.macro_auc);
        line([
            "macro",
            "",
            "",
            &ap,
            &auc,
            &shown(self.macro_f1, self.intervals.macro_f1),
            "",
            "",
        ])?;
        line([
            "chance",
            "",
            "",
            &shown(self.chance_macro_ap, None),
            "",
            "",
            "",
            "",
        ])?;

        writeln!(
            out,
            "\nmicro F1 {:.3}, Hamming loss {}",
            self.micro_f1,
            shown(self.hamming_loss, None)
        )?;
        writeln!(
            out,
            "exact match of {}:",
            self.exact_match_classes.join(", ")
        )?;
        writeln!(
            out,
            "  {} on {} clips",
            shown(self.exact_match, self.intervals.exact_match),
            self.exact_match_clips
        )?;
        writeln!(
            out,
            "  {} on the {} of one instrument",
            shown(self.exact_match_single, None),
            self.exact_match_single_clips
        )?;
        let names = self.classes.iter().map(|class| &class.name);
        let rare: Vec<&str> = names
            .filter(|name| !self.macro_classes.contains(name))
            .map(String::as_str)
            .collect();
        if !rare.is_empty() {
            writeln!(
                out,
                "not in the macro averages, with under {FEWEST_CLIPS} clips present or absent: {}",
                rare.join(", ")
            )?;
        }
        write!(
            out,
            "{} clips in {} groups; brackets hold 95% intervals from drawing whole groups",
            self.clips, self.groups
        )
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
