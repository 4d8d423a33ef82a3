//! A damaged file gives what it holds, in place, and says what it lacks.

use timbrel_audio::{Audio, Damage};

use crate::{columns, find, fixture, fixture_names, read_bytes, relative_error};

fn long_names() -> impl Iterator<Item = &'static str> {
    fixture_names().filter(|name| name.starts_with("long"))
}

#[test]
fn a_cut_file_gives_its_start_and_says_that_it_is_cut() {
    let short = [
        "s24le.wav",
        "rf64.wav",
        "s16le.w64",
        "f32be.aiff",
        "s24le.caf",
        "piped.flac",
        "flac.oga",
    ];
    for name in long_names()
        .chain(short)
        .chain(["untagged-vbr.mp3", "piped.webm", "adpcm-ms.wav"])
    {
        let bytes = fixture(name);
        let whole = read_bytes(&bytes).unwrap();
        let cut = read_bytes(&bytes[..bytes.len() * 7 / 10]).unwrap();
        assert_eq!(
            cut.samples,
            columns(&whole.samples, 0, cut.samples.ncols()),
            "{name}"
        );
        assert!(
            (0.2..0.8).contains(&(cut.seconds() / whole.seconds())),
            "{name}"
        );
        assert_eq!(
            cut.damage,
            [Damage::Cut {
                at_seconds: cut.seconds()
            }],
            "{name}"
        );
    }
}

/// Checks that `damaged` has one silent gap, and that half a second later it equals `whole`.
fn assert_one_gap(name: &str, damaged: &Audio, whole: &Audio) {
    let [
        Damage::Gap {
            start_seconds,
            seconds,
        },
    ] = damaged.damage[..]
    else {
        panic!("{name}: {:?}", damaged.damage);
    };
    assert!(seconds > 0.0 && seconds < 0.7, "{name}: {seconds} s");
    assert_eq!(damaged.samples.dim(), whole.samples.dim(), "{name}");
    let sample = |seconds: f64| (seconds * f64::from(whole.rate_hz)).round() as usize;
    let (start, end) = (sample(start_seconds), sample(start_seconds + seconds));
    assert!(
        columns(&damaged.samples, start, end)
            .iter()
            .all(|&x| x == 0.0),
        "{name}"
    );
    for (from, to) in [
        (0, start - sample(0.15)),
        (end + sample(0.5), whole.samples.ncols()),
    ] {
        let error = relative_error(
            columns(&damaged.samples, from, to),
            columns(&whole.samples, from, to),
        );
        assert!(error < 0.02, "{name} is off by {error} from {from} to {to}");
    }
}

#[test]
fn overwritten_bytes_become_a_reported_gap_and_later_times_stay() {
    for name in long_names() {
        let whole = read_bytes(&fixture(name)).unwrap();
        for filler in [0x00, 0xff] {
            let mut bytes = fixture(name);
            let middle = bytes.len() * 6 / 10;
            bytes[middle..middle + 350].fill(filler);
            assert_one_gap(name, &read_bytes(&bytes).unwrap(), &whole);
        }
    }
}

#[test]
fn missing_bytes_become_a_gap_where_the_format_counts_time() {
    for name in [
        "long.flac",
        "long.ogg",
        "long.opus",
        "long.mp3",
        "long-vbr.mp3",
    ] {
        let mut bytes = fixture(name);
        let whole = read_bytes(&bytes).unwrap();
        let middle = bytes.len() * 6 / 10;
        bytes.drain(middle..middle + 333);
        assert_one_gap(name, &read_bytes(&bytes).unwrap(), &whole);
    }
}

#[test]
fn an_opus_packet_of_the_wrong_length_does_not_move_later_ones() {
    let bytes = fixture("long.webm");
    let whole = read_bytes(&bytes).unwrap();
    // The first byte of the packet at 501 ms, to make it last 10 or 60 ms instead of 20.
    let first_byte = find(&bytes, &[0x81, 0x01, 0xf5, 0x80]) + 4;
    for wrong in [0x00, 0x18] {
        let mut bytes = bytes.clone();
        bytes[first_byte] = wrong;
        let damaged = read_bytes(&bytes).unwrap();
        assert!(
            matches!(damaged.damage[..], [Damage::Gap { .. }]),
            "{:?}",
            damaged.damage
        );
        let len = whole.samples.ncols();
        assert_eq!(damaged.samples.ncols(), len);
        let later = [&damaged, &whole].map(|audio| columns(&audio.samples, 48_000, len));
        assert!(relative_error(later[0], later[1]) < 0.02);
    }
}

#[test]
fn a_false_time_does_not_fill_the_memory_with_silence() {
    let mut bytes = fixture("long-fragments.mp4");
    let second = memchr::memmem::find_iter(&bytes, b"tfdt").nth(2).unwrap();
    bytes[second + 8..second + 16].copy_from_slice(&(1_u64 << 40).to_be_bytes());
    let first = memchr::memmem::find_iter(&bytes, b"traf").nth(1).unwrap();
    bytes[first + 8..first + 12].fill(0);
    let audio = read_bytes(&bytes).unwrap();
    assert!(audio.seconds() < 3.1 && !audio.damage.is_empty());
}
