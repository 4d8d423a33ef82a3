//! Tags as a table for people.

use std::fmt::Write;

use anyhow::Result;
use common::cli::column_width;
use timbrel_models::Tags;

pub fn table(file: &str, tags: &Tags, timeline: bool) -> Result<String> {
    let mut text = format!("{} ({})\n", printable(file), clock(tags.seconds));
    let (present, absent): (Vec<_>, Vec<_>) = tags
        .ranking()
        .into_iter()
        .partition(|&class| tags.present[class]);
    let width = column_width(tags.classes.iter().map(String::as_str), 0);
    for &class in &present {
        let score = tags.scores[class];
        let bar = "#".repeat((score * 20.0).round() as usize);
        writeln!(
            text,
            "  {:width$}  {score:.2}  {bar}",
            printable(&tags.classes[class])
        )?;
        let segments = tags
            .segments
            .iter()
            .filter(|segment| timeline && segment.class == class);
        let times: Vec<_> = segments
            .map(|one| format!("{}-{}", clock(one.start_seconds), clock(one.end_seconds)))
            .collect();
        for line in times.chunks(6) {
            writeln!(text, "  {:width$}  {}", "", line.join("  "))?;
        }
    }
    if present.is_empty() {
        text += "  no instrument found\n";
    }
    let close = absent
        .into_iter()
        .filter(|&class| tags.scores[class] >= 0.2);
    let close: Vec<_> = close
        .map(|class| {
            format!(
                "{} {:.2}",
                printable(&tags.classes[class]),
                tags.scores[class]
            )
        })
        .collect();
    if !close.is_empty() {
        writeln!(text, "  (too unsure to count: {})", close.join(", "))?;
    }
    Ok(text)
}

/// Minutes and seconds, after the hours if there are any.
pub fn clock(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

/// A name that cannot break a line or steer a terminal.
pub fn printable(name: &str) -> String {
    name.replace(char::is_control, " ")
}
