//! What a file's length does to the pretrained tagger's reports: solos, and false alarms.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{Array1, Axis, aview1};
use serde_json::Value;
use tempfile::tempdir;
use timbrel_datasets::Clips;

use crate::real::SUNG;
use crate::support::real_data;
use crate::{RATE_HZ, instruments, recognize, write_wav};

fn seconds(count: usize) -> usize {
    count * RATE_HZ as usize
}

fn labelled(set: &str) -> Clips {
    Clips::read(real_data(&format!("eval/{set}/labels.csv")))
        .unwrap()
        .0
}

fn read(path: impl AsRef<Path>) -> Vec<f32> {
    let audio = timbrel_audio::read_mono(path, RATE_HZ).unwrap();
    audio.samples.into_iter().collect()
}

fn looped(samples: &[f32], length_seconds: usize) -> Array1<f32> {
    let row = aview1(samples).insert_axis(Axis(0));
    timbrel_audio::looped(row, 0..seconds(length_seconds)).remove_axis(Axis(0))
}

fn recognize_samples<'a>(signals: impl IntoIterator<Item = &'a [f32]>) -> Vec<Value> {
    let folder = tempdir().unwrap();
    for (number, samples) in signals.into_iter().enumerate() {
        write_wav(&folder.path().join(format!("{number:03}.wav")), samples);
    }
    recognize(&[folder.path()])
}

/// 15 s of each performer who plays nothing but woodwinds.
fn solos() -> Vec<Array1<f32>> {
    let clips = labelled("songs");
    let woodwinds = Vec::from_iter(clips.classes.iter().map(|class| class == "woodwinds"));
    let mut solos = BTreeMap::<_, Vec<f32>>::new();
    for clip in clips.clips.iter().filter(|clip| clip.labels == woodwinds) {
        solos
            .entry(&clip.artists)
            .or_default()
            .extend(read(&clip.path));
    }
    assert_eq!(solos.len(), 3);
    solos.values().map(|solo| looped(solo, 15)).collect()
}

/// Whether five minutes of a song get woodwinds: alone, and then with each solo as loud as the band.
fn found_in(song: &Path, solos: &[Array1<f32>]) -> Vec<bool> {
    let mut songs = vec![looped(&read(song), 300); 1 + solos.len()];
    for (song, solo) in songs[1..].iter_mut().zip(solos) {
        let mut band = song.slice_axis_mut(Axis(0), (seconds(100)..seconds(115)).into());
        let as_loud = (band.dot(&band) / solo.dot(solo)).sqrt();
        band.scaled_add(as_loud, solo);
    }
    let lines = recognize_samples(songs.iter().map(|song| song.as_slice().unwrap()));
    let scores = Vec::from_iter(
        lines
            .iter()
            .map(|line| line["scores"]["woodwinds"].as_f64().unwrap()),
    );
    println!("{}: {scores:.2?}", song.display());
    lines
        .iter()
        .map(|line| instruments(line).contains(&"woodwinds"))
        .collect()
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn a_solo_of_15_seconds_is_found_in_five_minutes_of_song() {
    assert_eq!(
        found_in(&real_data(SUNG), &solos()),
        [false, true, true, true]
    );
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn most_solos_are_found_over_bands_with_drums() {
    let (clips, solos) = (labelled("pieces"), solos());
    let column = |name| {
        clips
            .classes
            .iter()
            .position(|class| class == name)
            .unwrap()
    };
    let (drums, woodwinds) = (column("drums"), column("woodwinds"));
    let bands = clips
        .clips
        .iter()
        .filter(|clip| clip.labels[drums] && clip.known[woodwinds] && !clip.labels[woodwinds]);
    let outcomes = bands.map(|band| found_in(&band.path, &solos));
    let found: Vec<_> = outcomes
        .filter(|found| !found[0])
        .flat_map(|found| found.into_iter().skip(1))
        .collect();
    let hits = found.iter().filter(|&&found| found).count();
    println!("{hits} of {} solos", found.len());
    assert!(10 * hits > 8 * found.len(), "{hits} of {}", found.len());
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn false_alarms_stay_rare_in_whole_pieces_and_in_their_excerpts() {
    let clips = labelled("pieces");
    let (mut absences, mut of_whole, mut of_excerpts) = (0.0, 0.0, 0.0);
    for clip in &clips.clips {
        let samples = read(&clip.path);
        let excerpts = samples.chunks_exact(seconds(10));
        let lines = recognize_samples([&samples[..]].into_iter().chain(excerpts));
        let classes = clips.classes.iter().enumerate();
        for (_, name) in classes.filter(|&(class, _)| clip.known[class] && !clip.labels[class]) {
            let alarms = |line| f64::from(instruments(line).contains(&&**name));
            absences += 1.0;
            of_whole += alarms(&lines[0]);
            of_excerpts += lines[1..].iter().map(alarms).sum::<f64>() / (lines.len() - 1) as f64;
        }
    }
    let [whole, excerpts] = [of_whole, of_excerpts].map(|alarms| alarms / absences);
    println!("of {absences} absences: {whole:.3} whole, {excerpts:.3} in excerpts");
    assert!(whole < 0.07 && excerpts < 0.03, "{whole}, {excerpts}");
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn minutes_of_excerpts_raise_no_alarm_that_none_raised_alone() {
    let clips = labelled("songs");
    let paths: Vec<_> = clips.clips.iter().map(|clip| &clip.path).collect();
    let lines = recognize(&paths);
    let excerpts: Vec<_> = paths.into_iter().map(read).collect();
    for (class, name) in clips.classes.iter().enumerate() {
        let is_calm = |&at: &usize| {
            let clip = &clips.clips[at];
            clip.known[class] && !clip.labels[class] && !instruments(&lines[at]).contains(&&**name)
        };
        let calm = (0..excerpts.len()).filter(is_calm);
        let joined = calm.flat_map(|at| &excerpts[at]).copied();
        let samples: Vec<_> = joined.take(seconds(600)).collect();
        assert!(samples.len() > seconds(300), "{name}");
        let line = &recognize_samples([&samples[..]])[0];
        println!("{name}: {}", line["scores"][name]);
        assert!(!instruments(line).contains(&&**name), "{name}");
    }
}
