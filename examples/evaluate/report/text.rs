//! A report as a table for the terminal.

use std::fmt::{self, Display, Formatter};

use common::cli::column_width;

use super::{FEWEST_CLIPS, Interval, Report};

fn shown(value: Option<f64>, interval: Interval) -> String {
    let value = value.map_or("-".to_owned(), |value| format!("{value:.3}"));
    value
        + &interval.map_or(String::new(), |[low, high]| {
            format!(" ({low:.2}-{high:.2})")
        })
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let width = column_width(self.classes.iter().map(|class| &*class.name), 6);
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
