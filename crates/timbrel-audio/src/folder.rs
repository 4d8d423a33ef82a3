//! Finds the audio files of a library of music.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{EXTENSIONS, Error, Fault, Result};

/// Folders in which systems keep deleted files and false twins of real ones.
const LITTER: [&str; 5] = [
    "$RECYCLE.BIN",
    "@eaDir",
    "System Volume Information",
    "__MACOSX",
    "lost+found",
];

/// The audio files under a folder, sorted by path. They are known by their [`EXTENSIONS`].
///
/// Any other `path` is passed on whatever its name, so that its reader reports any fault.
/// [Litter](is_litter) is passed over. Links are followed, but no folder is entered twice. A folder
/// that cannot be read, a broken link to one, or a `path` without audio, gives an error in its
/// place, which need not stop the rest.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let music = folder.path();
/// std::fs::write(music.join("song.mp3"), "")?;
/// std::fs::write(music.join("cover.jpg"), "")?;
/// let files: Result<Vec<_>, _> = timbrel_audio::find_files(music).into_iter().collect();
/// assert_eq!(files?, [music.join("song.mp3")]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn find_files(path: impl AsRef<Path>) -> Vec<Result<PathBuf>> {
    match path.as_ref() {
        folder if folder.is_dir() => in_folder(folder),
        file => vec![Ok(file.to_owned())],
    }
}

fn in_folder(folder: &Path) -> Vec<Result<PathBuf>> {
    let root = folder.canonicalize().ok();
    let mut entered = HashSet::new();
    let mut is_new = |entry: &DirEntry| match entry.path().canonicalize() {
        Ok(real) => {
            // A folder inside is reached under its own name, and one above would hold this one.
            let is_related = |root: &PathBuf| real.starts_with(root) || root.starts_with(&real);
            let is_detour = entry.depth() > 0
                && entry.path_is_symlink()
                && root.as_ref().is_some_and(is_related);
            !is_detour && entered.insert(real)
        }
        Err(_) => true,
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(|entry| {
        (entry.depth() == 0 || !is_litter(entry.path()))
            && (!entry.file_type().is_dir() || is_new(entry))
    });

    let mut found = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_audio(entry.path()) => {
                found.push((entry.into_path(), None));
            }
            Err(error) if hides_audio(&error, folder) => {
                let path = error.path().unwrap_or(folder).to_owned();
                found.push((path, Some(fault_of(error))));
            }
            _ => {}
        }
    }
    if found.is_empty() {
        found.push((folder.to_owned(), Some(Fault::NoAudioFiles)));
    }
    // The walk leaves its errors in the order of the file system.
    found.sort_by(|left, right| left.0.cmp(&right.0));
    let result = |(path, fault)| match fault {
        None => Ok(path),
        Some(fault) => Err(Error::Read { path, fault }),
    };
    found.into_iter().map(result).collect()
}

fn is_broken_link(error: &walkdir::Error) -> bool {
    let is_missing = (error.io_error()).is_some_and(|cause| cause.kind() == ErrorKind::NotFound);
    is_missing && error.path().is_some_and(Path::is_symlink)
}

fn fault_of(error: walkdir::Error) -> Fault {
    if is_broken_link(&error) {
        let problem = "it is a link that leads nowhere; mount its disk, or remove it";
        return io::Error::new(ErrorKind::NotFound, problem).into();
    }
    let cause = error.into_io_error();
    Fault::Io(cause.expect("only a loop has none, and that hides no audio"))
}

/// Loops, and broken links to other files than audio, lose nothing.
fn hides_audio(error: &walkdir::Error, folder: &Path) -> bool {
    // A link to a disk that is not mounted has only its name to show that it was a folder.
    let is_folder =
        |path: &Path| path.is_dir() || is_broken_link(error) && !has_file_extension(path);
    let matters =
        |path: &Path| path == folder || !is_litter(path) && (is_folder(path) || is_audio(path));
    error.loop_ancestor().is_none() && error.path().is_none_or(matters)
}

/// Such as `jpg` or `m3u8`, and unlike the end of `Vol.2` or `R.E.M`.
fn has_file_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().as_encoded_bytes();
    (3..=4).contains(&extension.len())
        && extension[0].is_ascii_alphabetic()
        && extension.iter().all(u8::is_ascii_alphanumeric)
}

fn is_audio(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|audio| extension.eq_ignore_ascii_case(audio))
}

/// Whether the last part of `path` is hidden, or a folder such as `__MACOSX` or a recycle bin.
pub fn is_litter(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default();
    // A title may start with an ellipsis or a fraction, which hides nothing on purpose.
    let is_hidden = matches!(name.as_encoded_bytes(), [b'.', second, ..] if *second != b'.' && !second.is_ascii_digit());
    is_hidden
        || LITTER
            .iter()
            .any(|litter| name.eq_ignore_ascii_case(litter))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn folder_of(files: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    fn names(root: &Path) -> Vec<PathBuf> {
        let relative = |file: Result<PathBuf>| file.unwrap().strip_prefix(root).unwrap().to_owned();
        find_files(root).into_iter().map(relative).collect()
    }

    #[test]
    fn a_folder_gives_its_audio_in_order() {
        let songs = ["...And More/1.ogg", "a/1.FLAC", "a/2.mp3", "b.wav"];
        let rest = [
            "a/cover.jpg",
            "a/all.m3u",
            "a/._2.mp3",
            ".trash/c.wav",
            "__MACOSX/b.wav",
        ];
        let folder = folder_of(&[&rest[..], &songs].concat());
        assert_eq!(names(folder.path()), songs.map(PathBuf::from));
    }

    #[test]
    fn named_files_pass_and_a_folder_without_audio_is_an_error() {
        let folder = folder_of(&["cover.jpg"]);
        assert_eq!(find_files("z.txt")[0].as_ref().unwrap(), Path::new("z.txt"));
        let error = find_files(folder.path()).remove(0).unwrap_err();
        assert!(error.to_string().contains("no audio"), "{error}");
    }

    #[cfg(unix)]
    #[test]
    fn a_broken_link_is_an_error_if_it_may_have_led_to_audio() {
        let folder = folder_of(&[]);
        for link in ["NAS", "R.E.M", "Vol. 2", "cover.jpg", "song.mp3"] {
            std::os::unix::fs::symlink("unmounted", folder.path().join(link)).unwrap();
        }
        let errors = find_files(folder.path());
        assert_eq!(errors.len(), 4);
        for (error, name) in errors
            .into_iter()
            .zip(["NAS", "R.E.M", "Vol. 2", "song.mp3"])
        {
            assert!(error.unwrap_err().to_string().contains(name));
        }
    }

    #[cfg(unix)]
    #[test]
    fn links_are_followed_once_and_loops_end() {
        let folder = folder_of(&["music/z/1.wav", "disk/2.wav", "elsewhere/3.wav"]);
        let links = [
            ("..", "music/z/loop"),
            ("..", "music/up"),
            ("z", "music/alias"),
            ("../disk", "music/d1"),
            ("../disk", "music/d2"),
            ("self", "music/self"),
        ];
        for (target, link) in links {
            std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
        }
        assert_eq!(
            names(&folder.path().join("music")),
            ["d1/2.wav", "z/1.wav"].map(PathBuf::from)
        );
    }
}
