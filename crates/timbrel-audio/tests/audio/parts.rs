//! A part of a file equals that part of the whole.

use std::io::Cursor;

use timbrel_audio::{Damage, Error, Fault, ReadOptions, read};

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
