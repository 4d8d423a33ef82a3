//! Features of real files that ffmpeg does not write.

use ndarray::array;
use timbrel_audio::Damage;

use crate::{columns, find, fixture, patched, read_bytes};

/// A Matroska element, with a size of eight bytes.
fn element(id: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [
        id,
        &(1 << 56 | content.len() as u64).to_be_bytes(),
        &content,
    ]
    .concat()
}

#[test]
fn matroska_lacing_and_header_stripping_are_undone() {
    let stripping = element(
        b"\x50\x34",
        &[
            &element(b"\x42\x54", &[&[3]]),
            &element(b"\x42\x55", &[&[128]]),
        ],
    );
    let entry = [
        element(b"\xd7", &[&[1]]),
        element(b"\x83", &[&[2]]),
        element(b"\x86", &[b"A_PCM/INT/LIT"]),
        element(b"\xe1", &[&element(b"\x62\x64", &[&[8]])]),
        element(b"\x6d\x80", &[&element(b"\x62\x40", &[&stripping])]),
    ];
    let start = [
        element(b"\x1a\x45\xdf\xa3", &[]),
        b"\x18\x53\x80\x67\xff".to_vec(),
        element(
            b"\x16\x54\xae\x6b",
            &[&element(b"\xae", &[&entry.concat()])],
        ),
        b"\x1f\x43\xb6\x75\xff".to_vec(),
    ];
    let (xiph, fixed, ebml): (&[u8], &[u8], &[u8]) = (&[2, 2, 3, 1], &[4, 2], &[6, 2, 0x83, 0xbd]);
    let uneven = array![[0.0, 1.0, 2.0, 3.0, 0.0, 4.0, 0.0, 5.0, 6.0]];
    let even = array![[0.0, 1.0, 2.0, 0.0, 3.0, 4.0, 0.0, 5.0, 6.0]];
    for (lacing, expected) in [(xiph, &uneven), (fixed, &even), (ebml, &uneven)] {
        let block = element(
            b"\xa3",
            &[&[0x81, 0, 0], lacing, &[129, 130, 131, 132, 133, 134]],
        );
        let audio = read_bytes(&[start.concat(), block].concat()).unwrap();
        assert_eq!(
            (audio.samples * 128.0, audio.damage),
            (expected.clone(), vec![])
        );
    }
}

fn mp4_box(name: &[u8], content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32 + 8).to_be_bytes(), name, content].concat()
}

#[test]
fn an_edit_list_or_an_itunes_tag_chooses_the_samples() {
    let file = fixture("index-last.m4a");
    let unedited = patched(file.clone(), b"edts", 0, b"free");
    let all = read_bytes(&unedited).unwrap().samples;
    assert_eq!(
        read_bytes(&file).unwrap().samples,
        columns(&all, 1_024, 1_024 + 4_003)
    );

    // 100 ms from sample 2112.
    let edit = [100_u32.to_be_bytes(), 2_112_u32.to_be_bytes()].concat();
    let edited = patched(file, b"elst", 12, &edit);
    assert_eq!(
        read_bytes(&edited).unwrap().samples,
        columns(&all, 2_112, 3_712)
    );

    let text = b"\0\0\0\x01\0\0\0\0 00000000 00000840 000001C0 0000000000000640 00000000";
    let tag = [
        mp4_box(b"name", b"\0\0\0\0iTunSMPB"),
        mp4_box(b"data", text),
    ]
    .concat();
    let unedited = patched(unedited, b"udta", 0, b"free");
    let (before, movie) = unedited.split_at(find(&unedited, b"moov") - 4);
    let movie = mp4_box(b"moov", &[&movie[8..], &mp4_box(b"udta", &tag)].concat());
    let tagged = read_bytes(&[before, &movie].concat()).unwrap();
    assert_eq!(tagged.samples, columns(&all, 2_112, 3_712));
}

#[test]
fn a_wav_length_that_is_missing_or_too_large_gives_every_sample() {
    let sound = read_bytes(&fixture("s16le.wav")).unwrap();
    let with_length = |len: u32| {
        read_bytes(&patched(
            fixture("s16le.wav"),
            b"data",
            4,
            &len.to_le_bytes(),
        ))
        .unwrap()
    };
    for streamed in [0, 0x7fff_f000, 0x8000_0000, u32::MAX] {
        assert_eq!(with_length(streamed), sound, "{streamed:x}");
    }
    let overstated = with_length(3_000_000_000);
    assert_eq!(overstated.samples, sound.samples);
    assert_eq!(
        overstated.damage,
        [Damage::Cut {
            at_seconds: sound.seconds()
        }]
    );
}

#[test]
fn other_wav_chunks_are_not_audio_wherever_they_are() {
    let file = fixture("s16le.wav");
    let (format, data) = file[12..].split_at(find(&file, b"data") - 12);
    let odd: &[u8] = b"bext\x03\0\0\0abc\0";
    for chunks in [
        [odd, format, data],
        [format, data, odd],
        [data, odd, format],
    ] {
        let rearranged = [&file[..12], &chunks.concat()].concat();
        assert_eq!(read_bytes(&rearranged).unwrap(), read_bytes(&file).unwrap());
    }
}

#[test]
fn a_flac_length_that_is_too_large_allocates_nothing() {
    let overstated = patched(fixture("long.flac"), b"fLaC", 22, &[0xff; 4]);
    let (ours, sound) = (
        read_bytes(&overstated).unwrap(),
        read_bytes(&fixture("long.flac")).unwrap(),
    );
    assert_eq!(ours.samples, sound.samples);
}

#[test]
fn he_aac_that_calls_itself_plain_is_refused() {
    // A silent mono frame at 22.05 kHz, a fill element of four bytes of `kind`, and the end marker.
    let stream = |kind: u128| {
        let silence = 100 << 14 | 1 << 10;
        let bits = ((silence << 7 | 0x64) << 32 | kind << 28 | 0x123_4567) << 3 | 7;
        let header = [0xff, 0xf1, 0x5c, 0x40, 0x02, 0x1f, 0xfc];
        [&header[..], &(bits << 1).to_be_bytes()[7..]]
            .concat()
            .repeat(40)
    };
    assert_eq!(
        read_bytes(&stream(1)).unwrap().samples.dim(),
        (1, 40 * 1024)
    );
    let message = read_bytes(&stream(13)).unwrap_err().to_string();
    assert!(message.contains("HE-AAC is not supported"), "{message}");
}
