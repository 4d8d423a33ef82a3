//! Tables of labels, and folders per class.

use std::path::Path;

use tempfile::tempdir;
use timbrel_datasets::{Audit, Clips, Error, Shares, Split};

use crate::trees::{assert_warned, write};

fn read(folder: &Path, text: &str) -> Result<Clips, Error> {
    write(folder.join("labels.csv"), text);
    Ok(Clips::read(folder.join("labels.csv"))?.0)
}

#[test]
fn a_table_from_a_spreadsheet_reads_like_the_clean_one() {
    let folder = tempdir().unwrap();
    let clean = read(
        folder.path(),
        "file,labels,group\nx/a.wav,bass;drums,Ann\nb.wav,piano,Bo\n",
    )
    .unwrap();
    assert_eq!(clean.classes, ["bass", "drums", "piano"]);
    assert_eq!(clean.clips[0].labels, [true, true, false]);
    assert_eq!(clean.clips[0].path, folder.path().join("x/a.wav"));
    assert_eq!(clean.clips[1].artists, ["Bo"]);
    for saved in [
        "\u{feff}My labels, 2nd try;;\r\n;;\r\nFILE;Labels;GROUP\r\nx\\a.wav;\"Bass; DRUMS\";Ann\r\n;;\r\n./b.wav;Piano;Bo\r\n",
        "Artist\tPiano\tDrums\tBass\tPath\tnotes\nAnn\t0\tTRUE\t1.0\tx/a.wav\tloud\n\nBo\tyes\t0\t0\tb.wav\t\n",
    ] {
        assert_eq!(read(folder.path(), saved).unwrap(), clean, "{saved}");
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line_and_value() {
    let folder = tempdir().unwrap();
    for (text, words) in [
        (
            "file,piano\na.wav,1\nb.wav,0\nc.wav,maybe\n",
            ["line 4", "maybe"],
        ),
        (
            "file,label\na.wav,piano\n\na.wav,drums\n",
            ["line 4", "line 2"],
        ),
        ("file,label,split\na.wav,piano,later\n", ["line 2", "later"]),
        ("file,label\n,piano\n", ["line 2", "no file"]),
        ("file,group\na.wav,Ann\n", ["line 2", "labels"]),
        ("name,label\na.wav,piano\n", ["file or path", "name"]),
        (
            "file,labels,manifest_version\na.wav,piano,2\n",
            ["version 2", "update"],
        ),
    ] {
        assert_warned(
            &[read(folder.path(), text).unwrap_err()],
            &[&words[..], &["labels.csv"]].concat(),
        );
    }
}

#[test]
fn subfolders_or_a_group_column_tie_clips_together() {
    let folder = tempdir().unwrap();
    let mut table = "path,group\n".to_owned();
    for (class, player, take) in (0..60).map(|n| (["flute", "oboe"][n % 2], n / 6, n)) {
        write(
            folder
                .path()
                .join(format!("{class}/player {player}/{take}.WAV")),
            "",
        );
        table += &format!("{class}/player {player}/{take}.WAV,band {}\n", player % 3);
    }
    write(folder.path().join("stray.wav"), "");
    for groups in [10, 3] {
        let (mut clips, warnings) = Clips::read(folder.path()).unwrap();
        assert_warned(&warnings, &["stray.wav"]);
        assert_eq!(clips.classes, ["flute", "oboe"]);
        assert!(
            clips
                .split_by_artist(Shares::new(6.0, 2.0, 2.0).unwrap(), 1)
                .is_empty()
        );
        let sides: std::collections::BTreeSet<_> = clips
            .clips
            .iter()
            .map(|clip| (&clip.artists[0], clip.split.unwrap()))
            .collect();
        assert_eq!(sides.len(), groups);
        assert!(
            Split::ALL
                .iter()
                .all(|split| sides.iter().any(|side| side.1 == *split))
        );
        write(folder.path().join("manifest.csv"), &table);
    }
}

/// Checks that `Clips::split_by_artist` and the audit both take all clips for one artist's.
fn assert_one_artist(mut clips: Clips) {
    clips.split_by_artist(Shares::new(1.0, 0.0, 1.0).unwrap(), 0);
    let first = clips.clips[0].split;
    assert!(clips.clips.iter().all(|clip| clip.split == first));
    for (clip, split) in clips.clips.iter_mut().zip(Split::ALL) {
        clip.split = Some(split);
    }
    assert!(Audit::of(&[clips]).leaks());
}

#[test]
fn an_artist_stays_one_however_a_table_names_them() {
    let folder = tempdir().unwrap();
    for text in [
        "file,label,artist\na.wav,oboe,Zo\u{eb}\nb.wav,oboe,Zoe\u{308}\n",
        "file,label,artist\na.wav,oboe,Ann\nb.wav,oboe,Bo (feat. Ann)\n",
        "file,label,Artist_ID\na.wav,oboe,7\nb.wav,oboe,7\n",
        "file,label\naudio/oboe/ann/a.wav,oboe\naudio/oboe/ann/b.wav,oboe\n",
    ] {
        assert_one_artist(read(folder.path(), text).unwrap());
    }
}

#[test]
fn a_class_stays_one_in_any_case_and_with_accents_stored_either_way() {
    let folder = tempdir().unwrap();
    let files = ["test/flu\u{302}te/a.webm", "train/Fl\u{fb}te/b.wav"];
    let paths = files.map(|file| folder.path().join(file));
    paths.iter().for_each(|path| write(path, ""));
    let (clips, _) = Clips::read(folder.path()).unwrap();
    assert_eq!(clips.classes, ["fl\u{fb}te"]);
    assert_eq!(clips.clips.len(), 2);

    let typed = read(folder.path(), "file,label\ntest/fl\u{fb}te/a.webm,flute\n");
    assert!(typed.unwrap().clips[0].path.exists());
}

#[test]
fn the_folder_around_an_unpacked_archive_is_not_taken_for_a_class() {
    let folder = tempdir().unwrap();
    for file in ["set/oboe/a.wav", "set/harp/b.wav"] {
        write(folder.path().join(file), "");
    }
    assert_warned(
        &Clips::read(folder.path()).unwrap().1,
        &["only class", "set"],
    );
    let table = "file\noboe/a.wav\nharp/b.wav\n";
    write(folder.path().join("set/labels.csv"), table);
    let (clips, warnings) = Clips::read(folder.path()).unwrap();
    assert_eq!(clips.classes, ["harp", "oboe"]);
    assert!(warnings.is_empty());
}

#[test]
fn guests_and_spellings_tie_a_clip_to_the_test_side() {
    let folder = tempdir().unwrap();
    let table = "file,label,split,artist\n\
        a.wav,oboe,test,Ann & Bj\u{f6}rk\nb.wav,oboe,,ann\nc.wav,oboe,,Cy feat. Bjork\n\
        d.wav,oboe,train,ANN\ne.wav,oboe,,Di\n";
    let mut clips = read(folder.path(), table).unwrap();
    let warnings = clips.remove_test_side();
    let left: Vec<_> = clips.clips.iter().map(|clip| clip.path.clone()).collect();
    assert_eq!(
        left,
        ["d.wav", "e.wav"].map(|name| folder.path().join(name))
    );
    assert_warned(&warnings, &["2 files", "left out"]);
    assert_warned(&warnings, &["1 files", "flatter"]);
}
