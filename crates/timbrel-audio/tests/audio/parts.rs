//! A part of a file equals that part of the whole.

use std::io::Cursor;
use std::ops::Range;

use ndarray::{Array2, Axis, concatenate};
use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;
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
fn assert_parts_equal_whole(name: &str, bytes: &[u8], count: usize, tolerance: f32) {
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
fn joined_flac_files_give_the_samples_of_each_at_any_offset() {
    let first = numbered_flac(10, 0..200, 1);
    for (name, second) in [
        ("as long", numbered_flac(10, 0..200, 7)),
        ("longer", numbered_flac(10, 0..900, 7)),
        ("shorter", numbered_flac(10, 0..90, 7)),
        ("silent at first", numbered_flac(10, 150..400, 7)),
        (
            "as long and silent at first",
            numbered_flac(10, 150..200, 7),
        ),
        ("in longer frames", numbered_flac(11, 0..100, 7)),
        ("in shorter frames", numbered_flac(9, 0..300, 7)),
    ] {
        let joined = [&first[..], &second].concat();
        let whole = read_bytes(&joined).unwrap();
        let apart = [&first, &second].map(|bytes| read_bytes(bytes).unwrap().samples);
        let expected = concatenate![Axis(1), apart[0], apart[1]];
        assert!(whole.samples == expected, "{name}");
        assert_eq!(whole.damage, [], "{name}");
        assert_parts_equal_whole(name, &joined, 29, 0.0);

        let cut = read_bytes(&joined[..joined.len() - 100]).unwrap();
        assert!(matches!(cut.damage[..], [Damage::Cut { .. }]), "{name}");
        let after_cut = [&first[..first.len() - 100], &second].concat();
        assert_parts_equal_whole(name, &after_cut, 11, 0.0);
    }
}

/// Mono frames of `2^exponent` samples. Those before the `loud` ones are silent and take a few
/// bytes, and the others count up in steps, uncompressed.
fn numbered_flac(exponent: u8, loud: Range<u32>, step: u32) -> Vec<u8> {
    let len = 1_u32 << exponent;
    let mut bytes = b"fLaC\x80\0\0\x22".to_vec();
    bytes.extend((len as u16).to_be_bytes().repeat(2));
    bytes.extend([0; 6]);
    bytes.extend((16_000_u64 << 44 | 15 << 36 | u64::from(loud.end * len)).to_be_bytes());
    bytes.extend([0; 16]);
    for number in 0..loud.end {
        let mut frame = vec![0xff, 0xf8, exponent << 4, 0x00];
        frame.extend(char::from_u32(number).unwrap().to_string().bytes());
        let mut crc = Crc8Ccitt::new(0);
        crc.process_buf_bytes(&frame);
        if loud.contains(&number) {
            frame.extend([crc.crc(), 0x02]);
            let samples = (number * len..(number + 1) * len).map(|n| n * step % 30_011);
            frame.extend(samples.flat_map(|sample| (sample as u16).to_be_bytes()));
        } else {
            frame.extend([crc.crc(), 0x00, 0, 0]);
        }
        let mut crc = Crc16Ansi::new(0);
        crc.process_buf_bytes(&frame);
        bytes.extend(frame.into_iter().chain(crc.crc().to_be_bytes()));
    }
    bytes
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
