//! Real music, against the ffmpeg on the path.

use std::path::{Path, PathBuf};
use std::process::Command;

use ndarray::{Array2, Axis};
use timbrel_audio::{ReadOptions, downmix, read, read_tracks};

use crate::{columns, relative_error};

fn real_data(relative: &str) -> PathBuf {
    let root = std::env::var_os("TIMBREL_DATA").expect("set TIMBREL_DATA to the data folder");
    Path::new(&root).join(relative)
}

fn ffmpeg(input: &Path, options: &str, output: &Path) -> Vec<u8> {
    let mut command = Command::new("ffmpeg");
    command
        .args(["-v", "error", "-i"])
        .arg(input)
        .args(options.split_whitespace())
        .arg(output);
    let result = command.output().expect("ffmpeg must be installed");
    assert!(
        result.status.success(),
        "{}",
        String::from_utf8_lossy(&result.stderr)
    );
    result.stdout
}

/// Compares stereo `ours` with ffmpeg's `track`, which may keep part of a packet of padding.
fn assert_equals_ffmpeg(ours: &Array2<f32>, path: &Path, track: usize, tolerance: f32) {
    let bytes = ffmpeg(path, &format!("-map 0:a:{track} -f f32le"), Path::new("-"));
    let values: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&x| f32::from_le_bytes(x))
        .collect();
    let theirs = Array2::from_shape_vec((values.len() / 2, 2), values)
        .unwrap()
        .reversed_axes();
    let padding = theirs.ncols().checked_sub(ours.ncols()).unwrap();
    let error = relative_error(ours.view(), columns(&theirs, 0, ours.ncols()));
    assert!(
        padding < if tolerance > 0.0 { 1_024 } else { 1 },
        "{path:?}: {padding} samples short"
    );
    assert!(error <= tolerance, "{path:?} is off by {error}");
}

#[test]
#[ignore = "needs ffmpeg and TIMBREL_DATA"]
fn real_music_in_each_codec_equals_ffmpeg_from_the_start_and_from_afar() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options, tolerance) in [
        ("a.wav", "-c:a pcm_s24le", 0.0),
        ("a.mov", "-c:a pcm_s16le", 0.0),
        ("a.flac", "", 0.0),
        ("alac.m4a", "-c:a alac", 0.0),
        ("a.mp3", "-q:a 5 -compression_level 9", 1e-4),
        ("aac.m4a", "-aac_coder fast -aac_pns 0", 1e-4),
        ("a.ogg", "", 1e-4),
        ("a.opus", "-compression_level 0", 0.02),
        ("a.webm", "-compression_level 0", 0.02),
    ] {
        let path = folder.path().join(name);
        ffmpeg(
            &real_data("songs/vibe-ace.ogg"),
            &format!("-vn -t 37 {options}"),
            &path,
        );
        let whole = read(&path).unwrap();
        assert_equals_ffmpeg(&whole.samples, &path, 0, tolerance);
        let rate = whole.rate_hz as usize;
        for offset in [17, 33, 35] {
            let options = ReadOptions::new()
                .offset_seconds(offset as f64)
                .duration_seconds(1.0);
            let part = options.read(&path).unwrap();
            let expected = columns(&whole.samples, offset * rate, (offset + 1) * rate);
            let error = relative_error(part.samples.view(), expected);
            let tolerance = if name == "a.mp3" { 1e-6 } else { 0.0 };
            assert!(
                error <= tolerance && part.damage.is_empty(),
                "{name} at {offset} s: {error}"
            );
        }
    }
}

#[test]
#[ignore = "needs ffmpeg and TIMBREL_DATA"]
fn an_offset_finds_the_bytes_that_the_thinnest_mp3_borrows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("thin.mp3");
    ffmpeg(
        &real_data("songs/vibe-ace.ogg"),
        "-vn -t 12 -ar 24000 -b:a 8k",
        &path,
    );
    let whole = read(&path).unwrap().samples;
    for quarter in 4..44 {
        let options = ReadOptions::new()
            .offset_seconds(quarter as f64 / 4.0)
            .duration_seconds(0.25);
        let expected = columns(&whole, 6000 * quarter, 6000 * (quarter + 1));
        let error = relative_error(options.read(&path).unwrap().samples.view(), expected);
        assert!(error <= 1e-4, "quarter {quarter}: {error}");
    }
}

#[test]
#[ignore = "needs ffmpeg and TIMBREL_DATA"]
fn opus_equals_ffmpeg_in_every_mode_and_above_full_scale() {
    let folder = tempfile::tempdir().unwrap();
    for (index, options) in [
        "-b:a 6k",
        "-b:a 12k",
        "-b:a 16k",
        "-b:a 24k",
        "-b:a 32k -application voip",
        "-b:a 64k -af volume=20dB,alimiter=level=0",
    ]
    .iter()
    .enumerate()
    {
        let path = folder.path().join(format!("{index}.opus"));
        let song = real_data("songs/lets-go-fishin.ogg");
        ffmpeg(&song, &format!("-vn -ss 20 -t 8 {options}"), &path);
        assert_equals_ffmpeg(&read(&path).unwrap().samples, &path, 0, 0.02);
    }
}

#[test]
#[ignore = "needs ffmpeg and TIMBREL_DATA"]
fn every_stem_equals_ffmpeg_and_ends_with_its_edit_list() {
    for (name, len) in [
        ("train/Music Delta - 80s Rock", 299_880),
        ("test/The Easton Ellises - Falcon 69", 268_288),
    ] {
        let path = real_data(&format!("musdb18/{name}.stem.mp4"));
        let stems = read_tracks(&path).unwrap();
        assert_eq!(stems.len(), 5);
        for (track, stem) in stems.iter().enumerate() {
            assert_eq!((stem.samples.ncols(), stem.damage.len()), (len, 0));
            assert_equals_ffmpeg(&stem.samples, &path, track, 1e-4);
        }
    }
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn real_stereo_gives_the_plain_mean_and_survives_one_inverted_channel() {
    for name in ["hungarian-dance", "lets-go-fishin", "vibe-ace"] {
        let mut samples = read(real_data(&format!("songs/{name}.ogg")))
            .unwrap()
            .samples;
        let mean = samples.mean_axis(Axis(0)).unwrap();
        assert!(downmix(samples.view()) == mean, "{name}");
        samples.row_mut(1).mapv_inplace(|x| -x);
        assert!(
            downmix(samples.view()).std(0.0) > 0.25 * mean.std(0.0),
            "{name}"
        );
    }
}
