//! What cannot be read gets an error that names the file and the cause.

use std::io::{self, Cursor, Read};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_audio::{ReadOptions, read};

use crate::{find, fixture, patched, read_bytes};

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = read_bytes(bytes).unwrap_err().to_string();
    assert!(
        message.contains("input.bin") && message.contains(cause),
        "{message}"
    );
}

#[test]
fn what_would_decode_wrongly_is_named() {
    assert_refused(&fixture("six.ogg"), "5.1 Vorbis is not supported");
    assert_refused(&fixture("six.m4a"), "5.1 AAC is not supported");
    let bits_32 = patched(fixture("piped.flac"), b"fLaC", 21, &[0xf0]);
    assert_refused(&bits_32, "32-bit FLAC in joint stereo is not supported");
    assert_refused(&fixture("ac3.mka"), "AC-3 is not supported");
    assert_refused(b"RIFF\0\0\0\0AVI LIST", "AVI is not supported");
    assert_refused(
        &[fixture("long.mp3"), fixture("layer2.mp2")].concat(),
        "a change of",
    );
    assert_refused(
        &[fixture("long.ogg"), fixture("long.opus")].concat(),
        "a change of",
    );
}

#[test]
fn other_files_are_not_audio() {
    let mut noise = vec![0; 1 << 21];
    ChaCha8Rng::seed_from_u64(3).fill(&mut noise[..]);
    let utf_16 = [&[0xff, 0xfe][..], &b"h\0i\0".repeat(999)].concat();
    for bytes in [
        &b"x"[..],
        b"TAG and some text",
        &noise,
        &utf_16,
        &[0; 9_999],
        &[0xff; 9_999],
    ] {
        assert_refused(bytes, "not audio");
    }
    assert_refused(b"", "the file is empty");
}

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("missing.wav"), folder.path().to_owned()] {
        let message = read(&path).unwrap_err().to_string();
        assert!(
            message.contains(path.to_str().unwrap()) && message.contains("os error"),
            "{message}"
        );
    }
}

#[test]
fn a_failing_reader_is_an_error_and_not_a_cut() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the line went down"))
        }
    }
    for name in [
        "long.mp3",
        "long.flac",
        "long.ogg",
        "long.webm",
        "long.m4a",
        "adpcm-ms.wav",
    ] {
        let start = Cursor::new(fixture(name)).take(3_500);
        let result = ReadOptions::new().open_stream(start.chain(Broken), name);
        let message = result
            .and_then(|reader| reader.read_to_end())
            .unwrap_err()
            .to_string();
        assert_eq!(message, format!("cannot read {name}: the line went down"));
    }
}

#[test]
fn impossible_rates_and_channels_are_named() {
    for rate_hz in [0, 1, 4_000_000_000_u32] {
        let cause = format!("sample rate is {rate_hz} Hz");
        assert_refused(
            &patched(fixture("s16le.wav"), b"fmt ", 12, &rate_hz.to_le_bytes()),
            &cause,
        );
        assert_refused(
            &patched(
                fixture("s16be.caf"),
                b"desc",
                12,
                &f64::from(rate_hz).to_be_bytes(),
            ),
            &cause,
        );
    }
    assert_refused(
        &patched(fixture("long.flac"), b"fLaC", 18, &[0, 0]),
        "sample rate is 0 Hz",
    );
    for channels in [0, 257, u16::MAX] {
        let bytes = patched(fixture("s16le.wav"), b"fmt ", 10, &channels.to_le_bytes());
        assert_refused(&bytes, &format!("has {channels} channels"));
    }
}

#[test]
fn samples_that_are_not_numbers_are_named_with_their_time() {
    for (sample, text) in [
        (f32::NAN, "NaN"),
        (f32::NEG_INFINITY, "-inf"),
        (1e30, "1e30"),
    ] {
        let bytes = patched(
            fixture("f32le.wav"),
            b"data",
            8 + 80 * 8,
            &sample.to_le_bytes(),
        );
        assert_refused(&bytes, &format!("at 0.005 s is {text}"));
    }
}

#[test]
fn a_file_without_samples_says_why() {
    let wav = patched(fixture("s16le.wav"), b"data", 4, &[0; 4]);
    assert_refused(&wav[..find(&wav, b"data") + 8], "no samples");
    let mp4 = fixture("index-last.m4a");
    assert_refused(&mp4[..mp4.len() / 2], "index (the moov box) is missing");
    assert_refused(&patched(mp4, b"soun", 0, b"vide"), "no audio track");
    assert_refused(
        &fixture("long.flac")[..100],
        "cut short before its first sample",
    );
}
