//! The `features` example, as a user runs it.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use ndarray::{Array2, Array3, Axis};
use ndarray_npy::read_npy;
use support::{contents, fails, succeeds};
use tempfile::TempDir;
use timbrel_audio::{WavFormat, downmix, read_tracks, resample, write_wav};
use timbrel_features::{Extractor, Floor, Framing, Recipe, Source, Step, Thesis};

const RATE_HZ: u32 = 22_050;

fn music(seconds: usize) -> Array2<f32> {
    let sample = |(channel, n): (usize, usize)| {
        0.4 * (0.07 * (channel + 1) as f32 * (n % 9000) as f32).sin()
    };
    Array2::from_shape_fn((2, seconds * RATE_HZ as usize), sample)
}

fn folder_with(files: &[&str], seconds: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write_wav(path, music(seconds).view(), RATE_HZ, WavFormat::Float32).unwrap();
    }
    folder
}

fn features(folder: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = support::example("features");
    command.current_dir(folder).args(arguments.split(' '));
    command
}

#[test]
fn arrays_equal_those_of_the_library() {
    // Long enough for several blocks.
    let folder = folder_with(&["a.wav"], 30);
    let (thesis, paper) = (Thesis::new(RATE_HZ), Thesis::paper(RATE_HZ));
    for (options, recipe) in [
        ("mel", Recipe::new(RATE_HZ, [thesis.mel()])),
        (
            "mel --bands 64",
            Recipe::new(RATE_HZ, [thesis.with_rows(64).mel()]),
        ),
        ("db-mfcc", Recipe::new(RATE_HZ, [thesis.db_mfcc()])),
        ("cqt --paper", Recipe::new(RATE_HZ, [paper.cqt()])),
        (
            "cqt --db",
            Recipe::new(
                RATE_HZ,
                [thesis.cqt().then(Step::AmplitudeToDb(Floor::LIBROSA))],
            ),
        ),
        ("mel --db", Recipe::new(RATE_HZ, [thesis.log_mel()])),
        ("zcr", Recipe::new(RATE_HZ, [thesis.zcr()])),
        (
            "mfcc --no-floor",
            Recipe::new(RATE_HZ, [thesis.mfcc().with_floor(Floor::None)]),
        ),
        ("vector", thesis.vector()),
        (
            "log-mel --grey --paper",
            Recipe::new(RATE_HZ, paper.image([paper.log_mel()]).features),
        ),
    ] {
        let arguments = format!("a.wav --out x.npy --threads 1 --print-recipe --feature {options}");
        assert_eq!(
            succeeds(&mut features(&folder, &arguments)).trim(),
            recipe.to_string()
        );
        let written: Array3<f32> = read_npy(folder.path().join("x.npy")).unwrap();
        assert!(
            written
                == Extractor::new(&recipe)
                    .unwrap()
                    .extract(&music(30))
                    .unwrap(),
            "{options}"
        );
    }
}

#[test]
fn a_file_too_long_to_hold_has_the_floor_of_its_loudest_part() {
    // At this rate, 88 seconds are just over the limit. Only the last is loud.
    let (folder, rate_hz) = (tempfile::tempdir().unwrap(), 384_000);
    let mut song = music(88);
    let quiet = song.ncols() - RATE_HZ as usize;
    song.slice_axis_mut(Axis(1), (..quiet).into())
        .mapv_inplace(|sample| sample * 1e-2);
    write_wav(
        folder.path().join("a.wav"),
        song.view(),
        RATE_HZ,
        WavFormat::Float32,
    )
    .unwrap();
    let arguments = format!("a.wav --feature log-mel --rate {rate_hz} --out x.npy");
    succeeds(&mut features(&folder, &arguments));
    let written: Array3<f32> = read_npy(folder.path().join("x.npy")).unwrap();

    let recipe = Recipe::new(rate_hz, [Thesis::new(rate_hz).log_mel()]);
    let song = resample(song.view(), RATE_HZ, rate_hz).unwrap();
    let whole = Extractor::new(&recipe).unwrap().extract(&song).unwrap();
    assert!((written - whole).iter().all(|error| error.abs() < 0.05));
}

#[test]
fn the_waveform_is_mixed_and_resampled_as_asked() {
    let folder = folder_with(&["a.wav"], 30);
    let waveform = |options: &str| -> Array2<f32> {
        succeeds(&mut features(
            &folder,
            &format!("a.wav --out x.npy --feature waveform {options}"),
        ));
        read_npy(folder.path().join("x.npy")).unwrap()
    };
    assert!(waveform("--threads 1") == music(30));
    assert!(waveform("--mono").row(0) == downmix(music(30).view()));
    let error = waveform("--rate 16000") - resample(music(30).view(), RATE_HZ, 16_000).unwrap();
    assert!(error.iter().all(|error| error.abs() < 1e-5));
}

#[test]
fn stereo_that_cancels_only_for_moments_is_mixed_to_its_mean() {
    let folder = tempfile::tempdir().unwrap();
    let stereo = Array2::from_shape_fn((2, 50_000), |(channel, n)| {
        let opposes = channel == 1 && n / 8192 % 2 == 1;
        (n as f32 * 0.3).sin() * if opposes { -0.4 } else { 0.5 }
    });
    let path = folder.path().join("a.wav");
    write_wav(path, stereo.view(), RATE_HZ, WavFormat::Float32).unwrap();
    let options = "a.wav --out x.npy --feature waveform --mono";
    succeeds(&mut features(&folder, options));
    let mono: Array2<f32> = read_npy(folder.path().join("x.npy")).unwrap();
    assert!(mono.row(0) == stereo.mean_axis(Axis(0)).unwrap());
}

#[test]
fn every_name_gives_an_array_and_pictures_are_written() {
    let folder = folder_with(&["a.wav"], 1);
    let help = succeeds(&mut features(&folder, "--help"));
    let names = help
        .lines()
        .filter_map(|line| Some(line.trim().strip_prefix("- ")?.split_once(':')?.0));
    let names: Vec<_> = names.collect();
    assert!(names.len() > 20, "{help}");
    for name in &names {
        succeeds(&mut features(
            &folder,
            &format!("a.wav --feature {name} --out arrays/{name}.npy"),
        ));
    }
    assert_eq!(
        fs::read_dir(folder.path().join("arrays")).unwrap().count(),
        names.len()
    );

    let size = |name: &str| {
        let png = fs::read(folder.path().join(name)).unwrap();
        [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()))
    };
    for name in ["cqt", "stereo-position", "waveform"] {
        succeeds(&mut features(
            &folder,
            &format!("a.wav --feature {name} --out plot.PNG"),
        ));
        assert_eq!(size("plot.PNG"), [1400, 796]);
    }
    succeeds(&mut features(
        &folder,
        "a.wav --feature fused-image --out grey.png",
    ));
    assert_eq!([size("grey-0.png"), size("grey-5.png")], [[44, 80]; 2]);
}

#[test]
fn a_folder_gives_a_folder_and_a_bad_file_stops_nothing() {
    let folder = folder_with(&["in/a.wav", "in/a.wave", "in/live/b.v2.wav"], 1);
    fs::write(folder.path().join("in/broken.mp3"), "text").unwrap();
    fs::write(folder.path().join("in/cover.jpg"), "").unwrap();
    let messages = fails(&mut features(&folder, "in --feature rms --out out"));
    assert!(
        messages.contains("broken.mp3") && messages.contains("1 of 4 files failed"),
        "{messages}"
    );
    for result in ["out/a.wav.npy", "out/a.wave.npy", "out/live/b.v2.npy"] {
        let rms: Array3<f32> = read_npy(folder.path().join(result)).unwrap();
        assert_eq!(rms.dim(), (2, 1, 44));
    }
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let folder = folder_with(&["a.wav"], 1);
    for (arguments, words) in [
        ("missing.wav --feature mel --out x.npy", "missing.wav"),
        ("a.wav --feature mel --out a.wav", ".npy or .png"),
        (". --feature mel --out x.npy", "must name a folder"),
        ("a.wav --feature mel --out x.npy --fft 256", "use an FFT of"),
        (
            "a.wav --feature mel --out x.npy --hop 0",
            "a.wav: hop_samples is 0",
        ),
        ("a.wav --feature mel --out x.npy --stream 1", "track"),
        ("a.wav --feature mel --out x.npy --rate 0", "a.wav"),
        (
            "a.wav --feature mfcc-means --delta 1 --out x.npy",
            "no time axis",
        ),
        ("a.wav --feature lpc --out x.png", "no time axis"),
    ] {
        let messages = fails(&mut features(&folder, arguments));
        assert!(messages.contains(words), "{arguments}: {messages}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[ignore = "needs real data"]
fn a_stream_is_one_stem() {
    let folder = tempfile::tempdir().unwrap();
    let songs = timbrel_audio::find_files(support::real_data("musdb18"));
    let song = songs[0].as_ref().unwrap();
    succeeds(features(&folder, "--feature waveform --stream 4 --out x.npy").arg(song));
    let vocals: Array2<f32> = read_npy(folder.path().join("x.npy")).unwrap();
    assert!(vocals == read_tracks(song).unwrap()[4].samples);
}

#[test]
fn shards_divide_a_folder_and_together_equal_one_run() {
    let songs = [
        "in/a.wav",
        "in/b.wav",
        "in/b.wave",
        "in/c/d.wav",
        "in/e.wav",
    ];
    let folder = folder_with(&songs, 1);
    succeeds(&mut features(&folder, "in --feature mfcc --out whole"));
    let mut joined = Vec::new();
    for part in 1..=3 {
        let arguments = format!("in --feature mfcc --out part{part} --shard {part}/3");
        succeeds(&mut features(&folder, &arguments));
        joined.extend(contents(&folder.path().join(format!("part{part}"))));
    }
    assert_eq!(joined.len(), songs.len());
    assert!(joined == contents(&folder.path().join("whole")));
    let messages = fails(&mut features(
        &folder,
        "in --feature rms --out x --shard 0/3",
    ));
    assert!(messages.contains("from 1 to N"), "{messages}");
}

#[cfg(unix)]
#[test]
fn a_draft_that_a_kill_left_is_gone_after_the_next_run() {
    let folder = folder_with(&["in/a.wav"], 1);
    let mut command = features(&folder, "in --feature mel --out out");
    // Writing past this limit kills the program.
    let mut limited = Command::new("sh");
    limited.current_dir(&folder);
    limited.args(["-c", r#"ulimit -c 0; ulimit -f 8; exec "$@""#, "sh"]);
    fails(limited.arg(command.get_program()).args(command.get_args()));
    let out = folder.path().join("out");
    assert!(matches!(&contents(&out)[..], [(name, _)] if name != Path::new("a.npy")));

    succeeds(&mut command);
    assert_eq!(contents(&out).len(), 1);
    read_npy::<_, Array3<f32>>(out.join("a.npy")).unwrap();
}

#[test]
fn a_closed_pipe_loses_no_file() {
    let folder = folder_with(&["in/a.wav", "in/b.wav", "in/c.wav"], 1);
    fs::write(folder.path().join("in/0.mp3"), "text").unwrap();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let status = features(
        &folder,
        "in --feature rms --out out --print-recipe --threads 1",
    )
    .stdout(closed.try_clone().unwrap())
    .stderr(closed)
    .status();
    assert_eq!(status.unwrap().code(), Some(1));
    assert_eq!(contents(&folder.path().join("out")).len(), 3);
}

#[test]
fn a_result_that_waits_on_disk_is_whole_and_leaves_nothing_behind() {
    // The first two blocks have more than 32 MiB each.
    let folder = folder_with(&["a.wav"], 30);
    succeeds(&mut features(
        &folder,
        "a.wav --feature stft --hop 60 --threads 1 --out new/x.npy",
    ));
    let recipe =
        Recipe::new(RATE_HZ, [Source::Magnitude.into()]).with_framing(Framing::new(2048, 60));
    let written: Array3<f32> = read_npy(folder.path().join("new/x.npy")).unwrap();
    assert!(
        written
            == Extractor::new(&recipe)
                .unwrap()
                .extract(&music(30))
                .unwrap()
    );
    assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
}
