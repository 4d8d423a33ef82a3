//! A report as Markdown.

use timbrel_classify::metrics::mean_of_defined;

use crate::outcome::{ClassScores, Outcome};
use crate::report::{CellReport, Report};

/// The table of accuracies, under what a reader must know to judge it.
pub fn summary(report: &Report) -> String {
    let Report {
        experiment,
        title,
        procedure,
        data,
        seeds,
        ..
    } = report;
    let seeds = Vec::from_iter(seeds.iter().map(u64::to_string)).join(", ");
    let mut text = format!("# {experiment}\n\n{title}.\n\n");
    if !report.notices.is_empty() {
        text += &format!("**{}**\n\n", report.notices.join(" "));
    }
    text += &format!(
        "The {procedure} procedure on {} recordings of {}. Seed {seeds}. The run took {:.0} s.\n\n",
        data.recordings,
        escaped(&data.root),
        report.seconds
    );
    let theirs = if data.stand_in {
        format!("published, on {}", data.corpus)
    } else {
        "published".to_owned()
    };
    let cells = report.cells.iter().map(|cell| {
        let mean =
            |measure: fn(&Outcome) -> Option<f64>| mean_of_defined(cell.runs.iter().map(measure));
        let clips = &cell.runs[0].clips;
        vec![
            cell.name.clone(),
            with_spread(percent(Some(cell.ours)), cell.spread),
            percent(cell.published),
            percent(Some(cell.chance)),
            percent(mean(|run| Some(run.micro_f1))),
            percent(mean(|run| Some(run.macro_f1))),
            number(mean(|run| run.instruments_heard), 2),
            format!("{} / {} / {}", clips.train, clips.validation, clips.test),
        ]
    });
    let header = [
        "cell",
        "ours %",
        &theirs,
        "chance",
        "micro F1",
        "macro F1",
        "instruments heard",
        "train / validation / test",
    ];
    text += &table(&header, cells);
    for cell in &report.cells {
        if let ours @ Some(_) = mean_of_defined(cell.runs.iter().map(|run| run.first_instrument)) {
            let theirs = published(cell, "first instrument overall", 0);
            text += &format!(
                "\nBy TensorFlow's looser metric: ours {}%, published {}%.\n",
                percent(ours),
                percent(theirs)
            );
        }
    }
    if !report.comparisons.is_empty() {
        let points = |difference: &f64| format!("{:+.1}", 100.0 * difference);
        let rows = report.comparisons.iter().map(|comparison| {
            let by_seed = Vec::from_iter(comparison.differences.iter().map(points)).join(", ");
            let mean = with_spread(points(&comparison.mean), comparison.spread);
            vec![
                comparison.cell.to_owned(),
                comparison.against.to_owned(),
                mean,
                by_seed,
            ]
        });
        text += &format!(
            "\n{}",
            table(&["cell", "against", "points", "by seed"], rows)
        );
    }
    text
}

/// Each cell's classes and nodes, as means over the seeds.
pub fn details(report: &Report) -> String {
    let section = |cell: &CellReport| {
        let nodes = if cell.runs[0].node_accuracies.is_empty() {
            String::new()
        } else {
            nodes(cell)
        };
        format!(
            "\n## {}\n\n{}{nodes}\n![Confusion matrix]({})\n",
            cell.name,
            classes(cell),
            report.picture_of(cell)
        )
    };
    report.cells.iter().map(section).collect()
}

fn published(cell: &CellReport, measure: &str, index: usize) -> Option<f64> {
    cell.published_measures.get(measure)?.get(index).copied()
}

fn classes(cell: &CellReport) -> String {
    type Measure = fn(&ClassScores) -> Option<f64>;
    let first = &cell.runs[0].classes;
    let mut measures: Vec<(&str, Measure)> = vec![
        ("precision", |class| Some(class.precision)),
        ("recall", |class| Some(class.recall)),
        ("f1", |class| Some(class.f1)),
        ("first instrument", |class| class.first_instrument),
        ("loss", |class| class.loss),
    ];
    measures.retain(|(_, measure)| first.iter().any(|class| measure(class).is_some()));
    let mut header = vec!["class", "test clips"];
    let mut rows = Vec::from_iter(
        first
            .iter()
            .map(|class| vec![escaped(&class.name), class.support.to_string()]),
    );
    for (name, measure) in measures {
        let is_published = cell.published_measures.contains_key(name);
        header.push(name);
        header.extend(is_published.then_some("published"));
        for (class, row) in rows.iter_mut().enumerate() {
            row.push(number(
                mean_of_defined(cell.runs.iter().map(|run| measure(&run.classes[class]))),
                4,
            ));
            row.extend(is_published.then(|| number(published(cell, name, class), 4)));
        }
    }
    table(&header, rows.into_iter())
}

fn nodes(cell: &CellReport) -> String {
    let rows = (0..cell.runs[0].node_accuracies.len()).map(|node| {
        let ours = mean_of_defined(cell.runs.iter().map(|run| run.node_accuracies[node]));
        vec![
            node.to_string(),
            percent(ours),
            percent(published(cell, "nodes", node)),
        ]
    });
    format!(
        "\n{}",
        table(&["node, depth first", "ours %", "published"], rows)
    )
}

/// The columns line up, since the summary is also read in a terminal.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut rows = Vec::from_iter(rows);
    rows.insert(0, header.iter().map(|&name| name.to_owned()).collect());
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .fold(3, usize::max)
    };
    let widths = Vec::from_iter((0..header.len()).map(width));
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(text, width)| format!("{text:width$}"));
        format!("| {} |\n", Vec::from_iter(cells).join(" | "))
    };
    rows.iter().map(line).collect()
}

fn number(value: Option<f64>, decimals: usize) -> String {
    value
        .map(|value| format!("{value:.decimals$}"))
        .unwrap_or_default()
}

fn percent(fraction: Option<f64>) -> String {
    number(fraction.map(|fraction| 100.0 * fraction), 2)
}

fn with_spread(mean: String, spread: Option<f64>) -> String {
    spread.map_or(mean.clone(), |spread| {
        format!("{mean} ± {:.1}", 100.0 * spread)
    })
}

/// A name from the user's disk, which must not be read as Markdown or HTML.
fn escaped(name: &str) -> String {
    let letters = name.chars().map(|letter| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => {
            format!("\\{letter}")
        }
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    });
    letters.collect()
}
