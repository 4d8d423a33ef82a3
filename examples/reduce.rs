//! Projects the rows of a matrix on its principal components.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::cli::Threads;
use common::output;
use ndarray::Array2;
use timbrel_classify::Classes;
use timbrel_datasets::table::{FeatureTable, Roles};
use timbrel_plot::Chart;
use timbrel_reduce::{Keep, NpyFile, Pca, PcaSettings, Source, Spectrum, Stored};

/// Projects the rows of a matrix on its principal components.
///
/// A .npy file is read in blocks, so it can be far larger than memory.
#[derive(Debug, Parser)]
#[command(name = "reduce", allow_negative_numbers = true)]
#[command(group = clap::ArgGroup::new("keep").required(true))]
struct Options {
    /// A .npy file of shape (rows, columns), or a .csv, .tsv or .txt table
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the projections, as f32 of shape (rows, components)
    #[arg(long, value_name = "OUT.npy")]
    out: PathBuf,
    /// Keep this many components
    #[arg(long, value_name = "N", group = "keep")]
    components: Option<usize>,
    /// Keep the fewest components that hold this share of the variance, such as 0.9
    #[arg(long, value_name = "F", group = "keep")]
    variance: Option<f64>,
    /// Do not fit, but project with a PCA that --save wrote
    #[arg(
        long,
        value_name = "PCA.safetensors",
        group = "keep",
        conflicts_with = "fitting"
    )]
    load: Option<PathBuf>,
    #[command(flatten)]
    fitting: Fitting,
    /// Column of a table that holds no feature, such as a file name
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Draw the explained variance
    #[arg(long, value_name = "P.png")]
    plot: Option<PathBuf>,
    /// Draw the first two components, coloured by a table's labels
    #[arg(long, value_name = "S.png")]
    scatter: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Debug, clap::Args)]
#[group(id = "fitting")]
struct Fitting {
    /// Give every column a variance of 1 first
    #[arg(long, alias = "standardize")]
    standardise: bool,
    /// Give every projection a variance of 1
    #[arg(long)]
    whiten: bool,
    /// Fit incrementally on this many rows at a time, which is approximate
    #[arg(long, value_name = "N", conflicts_with = "variance")]
    batch_rows: Option<usize>,
    /// Also write the fitted PCA, for --load
    #[arg(long, value_name = "PCA.safetensors")]
    save: Option<PathBuf>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    options.threads.run(|| reduce(&options))
}

fn reduce(options: &Options) -> Result<()> {
    let extras = [&options.fitting.save, &options.plot, &options.scatter]
        .into_iter()
        .flatten();
    output::check_paths(
        [&options.input].into_iter().chain(&options.load),
        extras.chain([&options.out]),
    )?;
    let loaded = options.load.as_ref().map(Pca::load).transpose()?;
    let Input {
        rows,
        names,
        labels,
    } = open(options, loaded.as_ref())?;
    let (projected, spectrum, pca) =
        project(options, &*rows, loaded).with_context(|| options.input.display().to_string())?;

    output::write_npy(&options.out, &projected)?;
    if let Some((pca, path)) = pca.zip(options.fitting.save.as_ref()) {
        match names {
            Some(names) => pca.with_column_names(names)?.save(path)?,
            None => pca.save(path)?,
        }
    }
    if let Some(path) = &options.plot {
        Chart::explained_variance(spectrum.shares())
            .draw()?
            .save(path)?;
    }
    if let Some(path) = &options.scatter {
        draw_scatter(&projected, &labels, path)?;
    }
    let ((count, columns), components) = (rows.size(), projected.ncols());
    let percent = 100.0 * spectrum.shares().sum();
    Ok(writeln!(
        stdout(),
        "{count} rows of {columns} columns to {components}, with {percent:.1}% of the fitted variance"
    )?)
}

struct Input {
    rows: Box<dyn Source>,
    /// Of the columns of a table with a header.
    names: Option<Vec<String>>,
    /// Of the rows of a table with labels.
    labels: Vec<String>,
}

fn open(options: &Options, loaded: Option<&Pca>) -> Result<Input> {
    let extension = options.input.extension().unwrap_or_default();
    if !["csv", "tsv", "txt"]
        .iter()
        .any(|text| extension.eq_ignore_ascii_case(text))
    {
        ensure!(
            options.ignore.is_empty(),
            "--ignore is for tables: the columns of a .npy file have no names"
        );
        return Ok(Input {
            rows: Box::new(NpyFile::open(&options.input)?),
            names: None,
            labels: Vec::new(),
        });
    }
    let roles = Roles {
        ignored: options.ignore.clone(),
        ignore_option: "--ignore",
        ..Roles::default()
    };
    let mut table = FeatureTable::read(&options.input, &roles)?;
    if let Some((pca, path)) = loaded.zip(options.load.as_ref()) {
        table =
            table.aligned_with_columns(pca.column_names(), pca.scaler().offsets().len(), path)?;
    } else {
        table.check_ignored(None)?;
    }
    Ok(Input {
        rows: Box::new(table.values),
        names: table.names,
        labels: table.labels,
    })
}

fn project(
    options: &Options,
    rows: &dyn Source,
    loaded: Option<Pca>,
) -> Result<(Array2<f32>, Spectrum, Option<Pca>)> {
    let Fitting {
        standardise,
        whiten,
        batch_rows,
        ref save,
    } = options.fitting;
    let keep = options
        .components
        .map(Keep::Components)
        .or(options.variance.map(Keep::Variance));
    let settings = PcaSettings {
        keep: keep.unwrap_or(Keep::All),
        standardise,
        whiten,
    };
    let applied = |pca: Pca| pca.transform(rows).map(|projected| (pca, projected));
    let (pca, projected) = match (loaded, batch_rows, save) {
        (Some(pca), _, _) => applied(pca)?,
        (None, Some(batch_rows), _) => applied(settings.fit_incremental(rows, batch_rows)?)?,
        (None, None, Some(_)) => settings.fit_transform(rows)?,
        (None, None, None) => {
            let (projected, spectrum) = settings.project(rows)?;
            return Ok((projected, spectrum, None));
        }
    };
    Ok((projected, pca.spectrum().clone(), Some(pca)))
}

fn draw_scatter(projected: &Array2<f32>, labels: &[String], path: &Path) -> Result<()> {
    ensure!(
        projected.ncols() >= 2,
        "--scatter needs at least two components"
    );
    let point = |row: usize| (projected[[row, 0]].into(), projected[[row, 1]].into());
    let mut chart = Chart::new("component 1", "component 2");
    let (classes, labels) = Classes::of_training(labels)?;
    for (class, name) in classes.names().iter().enumerate() {
        chart = chart.scatter(
            name,
            (0..labels.len())
                .filter(|&row| labels[row] == class)
                .map(point),
        );
    }
    if labels.is_empty() {
        chart = chart.scatter("", (0..projected.nrows()).map(point));
    }
    Ok(chart.draw()?.save(path)?)
}
