//! A part of a file equals that part of the whole.

use std::io::Cursor;

use ndarray::{Array2, Axis};
use timbrel_audio::{Damage, Downmixer, Error, Fault, ReadOptions, downmix, read};

use crate::{columns, fixture, fixture_names, fixture_path, read_bytes, read_part, relative_error};

#[test]
fn any_offset_and_duration_give_the_samples_of_the_whole() {
    for name in fixture_names() {
        let whole = read(fixture_path(name)).unwrap();
        let (len, rate_hz) = (whole.samples.ncols(), f64::from(whole.rate_hz));
        for (start, count) in [
            (0, 1),
            (1, 50),
            (len / 2, len / 5),
            (len * 5 / 6, len),
            (len - 1, 9),
        ] {
            let options = ReadOptions::new()
                .offset_seconds(start as f64 / rate_hz)
                .duration_seconds(count as f64 / rate_hz);
            let expected = columns(&whole.samples, start, len.min(start + count));
            let stream = options
                .open_stream(Cursor::new(fixture(name)), name)
                .unwrap();
            for part in [options.read(fixture_path(name)), stream.read_to_end()] {
                let part = part.unwrap();
                assert_eq!(part.samples.dim(), expected.dim(), "{name} from {start}");
                let error = relative_error(part.samples.view(), expected);
                assert!(error < 1e-6, "{name} from {start} is off by {error}");
                assert_eq!(part.damage, [], "{name} from {start}");
            }
        }
    }
}

/// Checks the parts that start at each of `count` places, from a file and from a pipe.
pub fn assert_parts_equal_whole(name: &str, bytes: &[u8], count: usize, tolerance: f32) {
    for is_piped in [false, true] {
        let read = |options: ReadOptions| match is_piped {
            true => options
                .open_stream(Cursor::new(bytes.to_vec()), name)?
                .read_to_end(),
            false => read_part(bytes, options),
        };
        let whole = read(ReadOptions::new()).unwrap();
        let (len, rate_hz) = (whole.samples.ncols(), f64::from(whole.rate_hz));
        for start in (1..count).map(|place| len * place / count) {
            let options = ReadOptions::new()
                .offset_seconds(start as f64 / rate_hz)
                .duration_seconds(1000.0 / rate_hz);
            let expected = columns(&whole.samples, start, len.min(start + 1000));
            let error = relative_error(read(options).unwrap().samples.view(), expected);
            assert!(error <= tolerance, "{name} from {start} is off by {error}");
        }
    }
}

#[test]
fn parts_of_joined_and_of_damaged_files_equal_the_whole() {
    for (name, tolerance) in [
        ("long.ogg", 0.0),
        ("long.opus", 0.0),
        ("switching.opus", 0.0),
        ("long.flac", 0.0),
        ("long.mp3", 1e-5),
        ("long-vbr.mp3", 1e-5),
    ] {
        let mut bytes = fixture(name);
        assert_parts_equal_whole(name, &bytes.repeat(3), 23, tolerance);
        let place = bytes.len() * 6 / 10;
        bytes[place..place + 350].fill(0);
        assert_parts_equal_whole(name, &bytes, 37, tolerance);
    }
}

#[test]
fn an_offset_in_ogg_that_is_cut_short_gives_the_samples_of_the_whole() {
    for name in ["long.ogg", "long.opus"] {
        let bytes = fixture(name);
        let cut = &bytes[..bytes.len() * 4 / 5];
        assert_parts_equal_whole(name, cut, 23, 0.0);
        let whole = read_bytes(cut).unwrap();
        let part = read_part(cut, ReadOptions::new().offset_seconds(1.0)).unwrap();
        assert!(matches!(whole.damage[..], [Damage::Cut { .. }]), "{name}");
        assert_eq!(part.damage, whole.damage, "{name}");
    }
}

#[test]
fn a_moment_of_opposite_phase_is_not_inverted_however_the_blocks_fall() {
    let len = 2 * 32_768 + 200;
    let samples = Array2::from_shape_fn((2, len), |(channel, n)| {
        let opposes = channel == 1 && (n < 576 || n >= len - 200);
        (n as f32 * 0.3).sin() * if opposes { -0.5 } else { 0.5 }
    });
    let mean = samples.mean_axis(Axis(0)).unwrap();
    assert!(downmix(samples.view()) == mean);
    let mut downmixer = Downmixer::default();
    for block_len in [11, 576, 40_000, len] {
        let mut mono = Vec::new();
        for block in samples.axis_chunks_iter(Axis(1), block_len) {
            downmixer.push(block, &mut mono);
        }
        downmixer.finish(&mut mono);
        assert!(mono == mean.to_vec(), "blocks of {block_len}");
    }
}

#[test]
fn an_offset_past_the_end_is_refused() {
    for name in fixture_names() {
        for offset_seconds in [3.5, 1e4, 1e300] {
            let result = ReadOptions::new()
                .offset_seconds(offset_seconds)
                .read(fixture_path(name));
            let is_past = matches!(
                result,
                Err(Error::Read {
                    fault: Fault::OffsetPastEnd(_),
                    ..
                })
            );
            assert!(is_past, "{name} at {offset_seconds}: {result:?}");
        }
    }
}

#[test]
fn only_damage_within_the_part_is_reported() {
    let mut bytes = fixture("long.flac");
    bytes[8_000..9_000].fill(0);
    bytes.truncate(22_000);
    let [
        Damage::Gap {
            start_seconds,
            seconds,
        },
        cut,
    ] = read_bytes(&bytes).unwrap().damage[..]
    else {
        panic!("a gap and a cut were expected");
    };
    let damage = |offset, duration| {
        let options = ReadOptions::new()
            .offset_seconds(offset)
            .duration_seconds(duration);
        read_part(&bytes, options).unwrap().damage
    };
    assert_eq!(damage(0.0, 0.5), []);
    assert_eq!(damage(start_seconds + seconds + 0.1, 0.2), []);
    assert_eq!(damage(2.0, 5.0), [cut]);
    assert!(matches!(
        damage(start_seconds + 0.01, 0.02)[..],
        [Damage::Gap { seconds: 0.02, .. }]
    ));
}

#[test]
fn impossible_parts_are_refused_by_name() {
    let options = ReadOptions::new();
    for (options, text) in [
        (options.offset_seconds(-1.0), "offset_seconds is -1"),
        (options.offset_seconds(f64::NAN), "offset_seconds is NaN"),
        (options.duration_seconds(0.0), "duration_seconds is 0"),
        (
            options.duration_seconds(f64::NAN),
            "duration_seconds is NaN",
        ),
        (options.track(3), "no audio track 3; choose from 0 to 2"),
    ] {
        let message = options
            .read(fixture_path("tracks.mp4"))
            .unwrap_err()
            .to_string();
        assert!(message.contains(text), "{message}");
    }
}
