//! Where the results of a folder go.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};

use crate::output::Format;

/// Each audio file under `folder`, with the same place under `out`.
///
/// `a.wav` becomes `a.npy`, unless `a.mp3` would too: then they become `a.wav.npy` and `a.mp3.npy`.
pub fn for_folder(
    folder: &Path,
    out: &Path,
    format: Format,
) -> anyhow::Result<Vec<anyhow::Result<(PathBuf, PathBuf)>>> {
    ensure!(
        out.is_dir() || !out.exists() && Format::of(out, None).is_err(),
        "{} is a folder, so --out must name a folder too, and not {}",
        folder.display(),
        out.display()
    );
    let mirrored = |file: &Path| out.join(file.strip_prefix(folder).unwrap_or(file));
    let short = |file: &Path| mirrored(file).with_extension(format.extension());
    // Some file systems ignore the case of letters.
    let key = |path: &Path| path.to_string_lossy().to_lowercase();

    let files = timbrel_audio::find_files(folder);
    let mut uses = HashMap::<_, usize>::new();
    for file in files.iter().flatten() {
        *uses.entry(key(&short(file))).or_default() += 1;
    }
    let mut owners = HashMap::new();
    let mut target = |file: PathBuf| {
        let target = match uses[&key(&short(&file))] {
            1 => short(&file),
            _ => mirrored(&file).with_added_extension(format.extension()),
        };
        match owners.insert(target.clone(), file.clone()) {
            Some(other) => Err(anyhow!(
                "{}: its result would replace that of {}; rename one",
                file.display(),
                other.display()
            )),
            None => Ok((file, target)),
        }
    };
    Ok(files.into_iter().map(|file| target(file?)).collect())
}
