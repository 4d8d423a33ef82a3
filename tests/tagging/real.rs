//! The pretrained tagger on real music.

use std::process::Command;

use ndarray::{Array1, Array2, Axis, concatenate};
use tempfile::tempdir;
use timbrel_audio::WavFormat;
use timbrel_classify::metrics::Ranking;
use timbrel_datasets::Clips;

use crate::support::{real_data, succeeds};
use crate::{RATE_HZ, instruments, largest_difference, recognize, write_wav};

pub const SUNG: &str = "songs/lets-go-fishin.ogg";
const STRINGS: &str = "songs/hungarian-dance.ogg";

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn a_song_has_vocals_and_a_string_orchestra_is_no_band() {
    let lines = recognize(&[real_data(SUNG), real_data(STRINGS)]);
    assert!(instruments(&lines[0]).contains(&"vocals"), "{}", lines[0]);
    let found = instruments(&lines[1]);
    assert!(found.contains(&"strings"), "{found:?}");
    assert!(
        ["vocals", "drums", "guitars", "piano", "synth"]
            .iter()
            .all(|class| !found.contains(class)),
        "{found:?}"
    );
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn the_evaluation_sets_keep_their_average_precision() {
    for (set, least) in [("songs", 0.95), ("mixes", 0.96), ("pieces", 0.82)] {
        let (clips, _) = Clips::read(real_data(&format!("eval/{set}/labels.csv"))).unwrap();
        let lines = recognize(
            &clips
                .clips
                .iter()
                .map(|clip| &clip.path)
                .collect::<Vec<_>>(),
        );
        let precision = |(class, name): (usize, &String)| {
            let truth: Array1<_> = clips
                .clips
                .iter()
                .map(|clip| clip.known[class].then_some(clip.labels[class]))
                .collect();
            let scores: Array1<_> = lines
                .iter()
                .map(|line| line["scores"][name].as_f64().unwrap() as f32)
                .collect();
            let ranking = Ranking::new(truth.view(), scores.view()).unwrap();
            ranking
                .average_precision()
                .filter(|_| ranking.positives().min(ranking.negatives()) >= 5)
        };
        let precisions: Array1<f64> = clips
            .classes
            .iter()
            .enumerate()
            .filter_map(precision)
            .collect();
        assert!(precisions.mean().unwrap() >= least, "{set}: {precisions}");
    }
}

#[test]
#[ignore = "needs TIMBREL_DATA and ffmpeg"]
fn level_codec_rate_channel_and_silence_move_no_score_far() {
    let folder = tempdir().unwrap();
    for song in [SUNG, STRINGS].map(real_data) {
        let audio = timbrel_audio::read(&song).unwrap();
        let (samples, rate_hz) = (audio.samples, audio.rate_hz);
        let mono = samples.mean_axis(Axis(0)).unwrap().insert_axis(Axis(0));
        let silence = Array2::zeros((2, 30 * rate_hz as usize));
        let mut paths = vec![song.clone()];
        for (name, samples, rate_hz) in [
            ("quiet", &samples * 0.063, rate_hz),
            (
                "96k",
                timbrel_audio::resample(samples.view(), rate_hz, 96_000).unwrap(),
                96_000,
            ),
            ("left", concatenate![Axis(0), mono, &mono * 0.0], rate_hz),
            ("late", concatenate![Axis(1), silence, samples], rate_hz),
        ] {
            paths.push(folder.path().join(format!("{name}.wav")));
            timbrel_audio::write_wav(
                &paths[paths.len() - 1],
                samples.view(),
                rate_hz,
                WavFormat::Int16,
            )
            .unwrap();
        }
        paths.push(folder.path().join("small.mp3"));
        succeeds(
            Command::new("ffmpeg")
                .args(["-y", "-i"])
                .arg(&song)
                .args(["-b:a", "96k"])
                .arg(&paths[paths.len() - 1]),
        );
        let lines = recognize(&paths);
        for line in &lines[1..] {
            let difference = largest_difference(&lines[0]["scores"], &line["scores"]);
            println!("{}: {difference:.3}", line["file"]);
            assert!(difference <= 0.15, "{}: {difference}", line["file"]);
        }
    }
}

#[test]
#[ignore = "needs TIMBREL_DATA and ffmpeg"]
fn a_low_bit_rate_does_not_turn_an_orchestra_into_a_synth() {
    let folder = tempdir().unwrap();
    let small = folder.path().join("small.ogg");
    succeeds(
        Command::new("ffmpeg")
            .arg("-i")
            .arg(real_data(STRINGS))
            .args(["-ac", "1", "-c:a", "libvorbis", "-q:a", "0"])
            .arg(&small),
    );
    let lines = recognize(&[real_data(STRINGS), small]);
    for class in ["strings", "synth"] {
        let [before, after] = [0, 1].map(|line| lines[line]["scores"][class].as_f64().unwrap());
        println!("{class}: {before:.2} to {after:.2}");
        assert!(
            (after - before).abs() <= 0.15,
            "{class}: {before} to {after}"
        );
    }
}

/// The model was trained on most of these, so this only guards against forgetting them.
#[test]
#[ignore = "needs TIMBREL_DATA"]
fn speech_everyday_sounds_and_other_instruments_get_no_class() {
    for folder in ["train/nonmusic", "train/other"] {
        let lines = recognize(&[real_data(folder)]);
        let wrong: Vec<_> = lines
            .iter()
            .filter(|line| !instruments(line).is_empty())
            .collect();
        println!("{folder}: {} of {}", wrong.len(), lines.len());
        assert!(wrong.is_empty(), "{wrong:?}");
    }
}

/// Pieces of eight excerpts each, so the true times are known. Cells of 1 s are judged at their middle.
#[test]
#[ignore = "needs TIMBREL_DATA"]
fn segments_follow_pieces_that_are_assembled_from_excerpts() {
    let folder = tempdir().unwrap();
    for set in ["songs", "mixes"] {
        let (clips, _) = Clips::read(real_data(&format!("eval/{set}/labels.csv"))).unwrap();
        let (mut hits, mut errors) = (0.0, 0.0);
        for piece in clips.clips.chunks(8) {
            let (mut samples, mut playing) = (Vec::new(), Vec::new());
            for clip in piece {
                samples.extend(
                    timbrel_audio::read_mono(&clip.path, RATE_HZ)
                        .unwrap()
                        .samples,
                );
                playing.resize(
                    (samples.len() as f64 / f64::from(RATE_HZ)).round() as usize,
                    clip,
                );
            }
            let path = folder.path().join("piece.wav");
            write_wav(&path, &samples);
            let line = &recognize(&[path])[0];
            for (second, clip) in playing.iter().enumerate() {
                for (class, name) in clips
                    .classes
                    .iter()
                    .enumerate()
                    .filter(|&(class, _)| clip.known[class])
                {
                    let middle = Some(second as f64 + 0.5);
                    let is_found = line["segments"].as_array().unwrap().iter().any(|segment| {
                        segment["instrument"] == **name
                            && segment["start"].as_f64() <= middle
                            && middle < segment["end"].as_f64()
                    });
                    hits += f64::from(is_found && clip.labels[class]);
                    errors += f64::from(is_found != clip.labels[class]);
                }
            }
        }
        let f1 = 2.0 * hits / (2.0 * hits + errors);
        println!("{set}: segment F1 {f1:.3}");
        assert!(f1 >= 0.85, "{set}: {f1}");
    }
}
