//! The training curves, as a table and as a picture.

use std::path::{Path, PathBuf};

use anyhow::Result;
use common::output::write_whole;
use timbrel_models::Check;
use timbrel_plot::Chart;

/// Where the table and the picture of a model's run go.
pub fn paths(model: &Path) -> [PathBuf; 2] {
    ["curves.csv", "curves.png"].map(|extension| model.with_extension(extension))
}

pub fn write(model: &Path, checks: &[Check]) -> Result<()> {
    let [table, picture] = paths(model);
    write_whole(&table, |file| {
        let mut writer = csv::Writer::from_writer(file);
        checks
            .iter()
            .try_for_each(|check| writer.serialize(check))?;
        Ok(writer.flush()?)
    })?;

    let losses = checks
        .iter()
        .map(|check| (check.step as f64, f64::from(check.loss)));
    let scores: Vec<_> = checks
        .iter()
        .filter_map(|check| Some((check.step as f64, check.score?)))
        .collect();
    let mut chart = Chart::new("step", "loss and score").line("training loss", losses);
    if !scores.is_empty() {
        chart = chart.line("validation macro AP", scores);
    }
    Ok(chart.draw()?.save(picture)?)
}
