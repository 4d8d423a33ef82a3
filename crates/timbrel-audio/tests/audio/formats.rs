//! Sound files give ffmpeg's samples.

use std::io::{Cursor, Read};

use ndarray::{Axis, concatenate};
use timbrel_audio::{ReadOptions, Reader, downmix, read, read_mono, read_tracks, resample};

use crate::{columns, fixture, fixture_names, fixture_path, patched, read_bytes, relative_error};

#[test]
fn every_fixture_gives_the_samples_that_ffmpeg_gives() {
    for line in include_str!("../ffmpeg.txt").lines() {
        let (name, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<f64> = numbers.split(' ').map(|x| x.parse().unwrap()).collect();
        let [rate_hz, channels, len, energy, ref probes @ ..] = numbers[..] else {
            panic!("{line}");
        };
        let audio = read(fixture_path(name)).unwrap();
        let len = len as usize;
        assert_eq!(
            (
                f64::from(audio.rate_hz),
                audio.samples.dim(),
                &audio.damage[..]
            ),
            (rate_hz, (channels as usize, len), &[][..]),
            "{name}"
        );
        assert!(audio.samples.is_standard_layout());

        let lossy = ["mp", "m4a", "aac", "ogg", "opus", "webm", "mkv"];
        let is_lossy = lossy.iter().any(|x| name.contains(x)) && !name.contains("lac");
        let tolerance = if is_lossy { 5e-3 } else { 0.0 };
        let our_energy = audio
            .samples
            .fold(0.0, |sum, &x| sum + f64::from(x).powi(2));
        assert!(
            (our_energy / energy - 1.0).abs() <= tolerance + 1e-12,
            "{name}"
        );
        let count = probes.len() / channels as usize;
        for (index, &expected) in probes.iter().enumerate() {
            let at = [index / count, index % count * (len - 1) / (count - 1)];
            let error = (audio.samples[at] - expected as f32).abs();
            assert!(
                f64::from(error) <= tolerance,
                "{name} is off by {error} at {at:?}"
            );
        }
    }
}

#[test]
fn times_that_overlap_do_not_cut_off_the_end() {
    let bytes = fixture("long.m4a");
    // Each packet of 1024 samples now claims to last 1000.
    let overlapping = patched(bytes.clone(), b"stts", 16, &1_000_u32.to_be_bytes());
    assert_ne!(overlapping, bytes);
    let [whole, overlapping] = [bytes, overlapping].map(|bytes| read_bytes(&bytes).unwrap());
    assert_eq!(overlapping.samples.dim(), whole.samples.dim());
    assert_eq!(overlapping.samples, whole.samples);
}

/// A pipe that gives a few bytes at a time, and is sometimes interrupted.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.1 += 1;
        match buffer.len().min(self.1 % 37) {
            0 => Err(std::io::ErrorKind::Interrupted.into()),
            count => self.0.read(&mut buffer[..count]),
        }
    }
}

#[test]
fn blocks_from_a_slow_pipe_equal_the_whole_file() {
    for name in fixture_names() {
        let whole = read(fixture_path(name)).unwrap();
        let pipe = Trickle(Cursor::new(fixture(name)), 0);
        let mut reader = ReadOptions::new().open_stream(pipe, name).unwrap();
        assert_eq!(reader.channels(), whole.samples.nrows(), "{name}");
        let mut done = 0;
        while let Some(block) = reader.next_block().unwrap() {
            assert_eq!(
                block,
                columns(&whole.samples, done, done + block.ncols()),
                "{name}"
            );
            done += block.ncols();
        }
        assert_eq!(
            (reader.seconds_read(), reader.damage()),
            (whole.seconds(), &[][..]),
            "{name}"
        );
        assert!(reader.next_block().unwrap().is_none());
    }
}

#[test]
fn the_name_does_not_decide_the_format() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["песня 曲.WAV", "no extension", "a.b.flac"] {
        let path = folder.path().join(name);
        std::fs::write(&path, fixture("long.mp3")).unwrap();
        assert_eq!(read(path).unwrap(), read(fixture_path("long.mp3")).unwrap());
    }
}

#[test]
fn all_tracks_at_once_equal_each_alone() {
    let path = fixture_path("tracks.mp4");
    let tracks = read_tracks(&path).unwrap();
    assert_eq!(
        (tracks.len(), Reader::open(&path).unwrap().track_count()),
        (3, 3)
    );
    for (index, gain) in [1.0, 0.5, 0.25].into_iter().enumerate() {
        assert_eq!(
            tracks[index],
            ReadOptions::new().track(index).read(&path).unwrap()
        );
        let expected = gain * &tracks[0].samples;
        assert!(relative_error(tracks[index].samples.view(), expected.view()) < 0.2);
    }
}

#[test]
fn streamed_mono_equals_the_three_steps_on_the_whole() {
    for name in ["long.ogg", "long.opus", "long.flac", "six.wav"] {
        let whole = read(fixture_path(name)).unwrap();
        let mono = downmix(whole.samples.view()).insert_axis(Axis(0));
        for rate_hz in [16_000, 22_050] {
            let expected = resample(mono.view(), whole.rate_hz, rate_hz).unwrap();
            assert_eq!(
                read_mono(fixture_path(name), rate_hz).unwrap().samples,
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn chained_ogg_gives_one_recording_after_the_other() {
    for name in ["long.ogg", "long.opus"] {
        let one = read(fixture_path(name)).unwrap().samples;
        let chained = read_bytes(&fixture(name).repeat(2)).unwrap();
        assert_eq!(
            (chained.samples, chained.damage),
            (concatenate![Axis(1), one, one], vec![])
        );
    }
}

#[test]
fn joined_files_keep_their_second_half() {
    for name in ["long-vbr.mp3", "long.flac", "long.aac"] {
        let one = read(fixture_path(name)).unwrap();
        let joined = read_bytes(&fixture(name).repeat(2)).unwrap();
        assert!(
            (joined.seconds() - 2.0 * one.seconds()).abs() < 0.15,
            "{name}"
        );
        assert_eq!(joined.damage, [], "{name}");
    }
}

#[test]
fn tags_around_the_frames_change_nothing() {
    // The first tag holds what looks like audio, as a cover picture may.
    let id3v2 = [b"ID3\x03\0\0\0\0\x08\0", &fixture("layer2.mp2")[..1024]].concat();
    let id3v1 = [&b"TAG"[..], &[b'x'; 125]].concat();
    for name in [
        "long.mp3",
        "untagged-vbr.mp3",
        "long.aac",
        "long.flac",
        "piped.flac",
    ] {
        let tagged = [&id3v2[..], &fixture(name), &id3v1].concat();
        assert_eq!(
            read_bytes(&tagged).unwrap(),
            read(fixture_path(name)).unwrap(),
            "{name}"
        );
    }
}
