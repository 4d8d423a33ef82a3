//! The training curves, as a table and as a picture.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;
use timbrel_models::Check;
use timbrel_plot::Chart;

/// Where the table and the picture of a model's run go.
pub fn paths(model: &Path) -> [PathBuf; 2] {
    ["curves.csv", "curves.png"].map(|extension| model.with_extension(extension))
}

pub fn write(model: &Path, checks: &[Check]) -> Result<()> {
    let [table, picture] = paths(model);
    let write_table = || {
        let mut writer = csv::Writer::from_writer(Vec::new());
        checks
            .iter()
            .try_for_each(|check| writer.serialize(check))?;
        let mut file = AtomicWriteFile::open(&table)?;
        file.write_all(&writer.into_inner()?)?;
        anyhow::Ok(file.commit()?)
    };
    write_table().with_context(|| format!("cannot write {}", table.display()))?;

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
