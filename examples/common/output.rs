//! Writing results without losing anything.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use atomic_write_file::AtomicWriteFile;
use ndarray_npy::WriteNpyExt;

/// Refuses, before any work is done, outputs that have no folder to go in, or that would replace
/// an input or each other.
pub fn check_paths<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<(PathBuf, &Path)> = Vec::new();
    for output in outputs {
        let (false, Some(name)) = (output.is_dir(), output.file_name()) else {
            bail!("{} is a folder: name a file in it", output.display());
        };
        let folder = output.with_file_name(".").canonicalize();
        let folder = folder.with_context(|| {
            format!("cannot write {}: create its folder first", output.display())
        })?;
        let real = output.canonicalize().unwrap_or_else(|_| folder.join(name));
        check_free(&real, &taken)?;
        taken.push((real, output));
    }
    // There may be a great many inputs, and only an output that exists can be one of them.
    if taken.iter().any(|(real, _)| real.exists()) {
        for real in inputs.into_iter().flat_map(|input| input.canonicalize()) {
            check_free(&real, &taken)?;
        }
    }
    Ok(())
}

/// `taken` has each output's real path, and its name as it was given.
fn check_free(real: &Path, taken: &[(PathBuf, &Path)]) -> Result<()> {
    match taken.iter().find(|(own, _)| own == real) {
        Some((_, name)) => bail!(
            "{} is already an input or another output: choose another name",
            name.display()
        ),
        None => Ok(()),
    }
}

/// Claims a file for this run. A file system without locks cannot say, and is trusted.
pub fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other(
            "another run is writing to it; wait for that one, or choose another name",
        )),
        _ => Ok(()),
    }
}

/// Writes a file through `write`. A failure leaves any earlier file as it was.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let replace = || {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        write(&mut file)?;
        file.flush()?;
        anyhow::Ok(file.into_parts().0.commit()?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a `.npy` file in that way.
pub fn write_npy(path: &Path, array: &impl WriteNpyExt) -> Result<()> {
    write_whole(path, |file| Ok(array.write_npy(file)?))
}

/// Writes text in that way, and creates the file's folder if need be.
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    write_whole(path, |file| Ok(file.write_all(text.as_bytes())?))
}
