//! Writing results without losing anything.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use ndarray_npy::WriteNpyExt;

/// Refuses, before any work is done, outputs that have no folder to go in, or that would replace
/// an input or each other.
pub fn check_paths<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<PathBuf> = inputs
        .into_iter()
        .filter_map(|input| input.canonicalize().ok())
        .collect();
    for output in outputs {
        let (false, Some(name)) = (output.is_dir(), output.file_name()) else {
            bail!("{} is a folder: name a file in it", output.display());
        };
        let folder = output.with_file_name(".").canonicalize();
        let folder = folder.with_context(|| {
            format!("cannot write {}: create its folder first", output.display())
        })?;
        let real = output.canonicalize().unwrap_or_else(|_| folder.join(name));
        ensure!(
            !taken.contains(&real),
            "{} is already an input or another output: choose another name",
            output.display()
        );
        taken.push(real);
    }
    Ok(())
}

/// Writes a `.npy` file. A failure leaves any earlier file as it was.
pub fn write_npy(path: &Path, array: &impl WriteNpyExt) -> Result<()> {
    let write = || {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        array.write_npy(&mut file)?;
        file.flush()?;
        anyhow::Ok(file.into_parts().0.commit()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
