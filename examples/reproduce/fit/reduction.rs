//! Scaling or PCA of the thesis's vector, fitted on the training clips.

use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};
use common::reduced::Reducer;
use ndarray::Array2;
use tempfile::NamedTempFile;
use timbrel_reduce::{Keep, NpyFile, PcaSettings, Scaler, Source};

use crate::experiment::Reduction;
use crate::problem::{Problem, Side};

/// The reduced rows of each side.
#[derive(Debug)]
pub struct Reduced {
    pub train: Array2<f32>,
    pub validation: Option<Array2<f32>>,
    pub test: Array2<f32>,
}

/// The last reduction of a data set, which the next cell often shares.
#[derive(Debug, Default)]
pub struct Projections(Option<(Reduction, Vec<usize>, Reduced)>);

impl Projections {
    pub(super) fn of(
        &mut self,
        problem: &Problem,
        reduction: Reduction,
        scratch: &Path,
    ) -> Result<&Reduced> {
        let clips = &problem.train.clips;
        let last = self
            .0
            .take()
            .filter(|(own, own_clips, _)| *own == reduction && own_clips == clips);
        let reduced = last.map_or_else(
            || reduce(problem, reduction, scratch),
            |(.., reduced)| Ok(reduced),
        )?;
        Ok(&self.0.insert((reduction, clips.clone(), reduced)).2)
    }
}

/// A side's rows in one scratch file, from which PCA can read blocks of columns.
fn spill(problem: &Problem, side: &Side, scratch: &Path) -> Result<(NpyFile, NamedTempFile)> {
    let row = |&clip: &usize| problem.clips.rows(problem.cell.method, &[clip]);
    let write = || {
        let file = NamedTempFile::new_in(scratch)?;
        let (rows, columns) = (side.clips.len(), row(&side.clips[0])?.len());
        ndarray_npy::write_zeroed_npy::<f32, _>(file.as_file(), (rows, columns))?;
        let mut writer = BufWriter::new(file.reopen()?);
        writer.seek(SeekFrom::End(-((rows * columns * size_of::<f32>()) as i64)))?;
        for clip in &side.clips {
            writer.write_all(bytemuck::cast_slice(
                &row(clip)?.into_raw_vec_and_offset().0,
            ))?;
        }
        writer.flush()?;
        anyhow::Ok((NpyFile::open(file.path())?, file))
    };
    write().with_context(|| format!("cannot gather the features in {}", scratch.display()))
}

fn fit_reducer(
    rows: &dyn Source,
    reduction: Reduction,
    is_published: bool,
) -> Result<Option<Reducer>> {
    let (count, columns) = rows.size();
    let at_most = |components: usize| Keep::Components(components.min(count).min(columns));
    let pca = |keep| PcaSettings {
        // A fixed number of components scores better unscaled, and MUSDB18's reductions worse.
        standardise: !is_published && !matches!(reduction, Reduction::Components(_)),
        ..PcaSettings::new(keep)
    };
    Ok(Some(Reducer::Pca(match reduction {
        Reduction::None if is_published => return Ok(None),
        Reduction::None => return Ok(Some(Reducer::Scaler(Scaler::standard(rows)?))),
        Reduction::AllComponents => pca(Keep::All).fit(rows)?,
        Reduction::Variance(share) => pca(Keep::Variance(share)).fit(rows)?,
        Reduction::Components(kept) if is_published => {
            pca(at_most(kept)).fit_incremental(rows, 2 * kept)?
        }
        Reduction::Components(kept) | Reduction::StandardisedComponents(kept) => {
            pca(at_most(kept)).fit(rows)?
        }
    })))
}

fn reduce(problem: &Problem, reduction: Reduction, scratch: &Path) -> Result<Reduced> {
    let is_published = problem.clips.setup.paper;
    let (train, _file) = spill(problem, &problem.train, scratch)?;
    let reducer = fit_reducer(&train, reduction, is_published)?;
    let transform = |side: &Side| match &reducer {
        Some(reducer) if std::ptr::eq(side, &problem.train) => reducer.transform(&train),
        Some(reducer) => reducer.transform(&spill(problem, side, scratch)?.0),
        None => problem.clips.rows(problem.cell.method, &side.clips),
    };
    let train = transform(&problem.train)?;
    // Projections run into the thousands, which saturates a new network. One factor for all of
    // them keeps their proportions.
    let size = if is_published {
        1.0
    } else {
        train.std(0.0).max(f32::MIN_POSITIVE)
    };
    let has_validation = !problem.validation.clips.is_empty();
    Ok(Reduced {
        train: train / size,
        validation: has_validation
            .then(|| transform(&problem.validation))
            .transpose()?
            .map(|rows| rows / size),
        test: transform(&problem.test)? / size,
    })
}
