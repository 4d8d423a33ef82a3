//! Offsets in FLAC files that were joined byte for byte.

use std::ops::Range;

use ndarray::{Axis, concatenate};
use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;
use timbrel_audio::Damage;

use crate::parts::assert_parts_equal_whole;
use crate::read_bytes;

#[test]
fn joined_flac_files_give_the_samples_of_each_at_any_offset() {
    let first = numbered_flac(10, 200, 0..200, 1);
    for (name, second) in [
        ("as long", numbered_flac(10, 200, 0..200, 7)),
        ("longer", numbered_flac(10, 900, 0..900, 7)),
        ("shorter", numbered_flac(10, 90, 0..90, 7)),
        ("silent at first", numbered_flac(10, 400, 150..400, 7)),
        (
            "as long and silent at first",
            numbered_flac(10, 200, 150..200, 7),
        ),
        ("in longer frames", numbered_flac(11, 100, 0..100, 7)),
        ("in shorter frames", numbered_flac(9, 300, 0..300, 7)),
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

/// Frame numbers and stated lengths cannot tell these from a single file.
#[test]
fn long_joined_flac_files_of_one_length_do_not_pass_for_one() {
    const FRAMES: u32 = 6000;
    let file = |loud, step| numbered_flac(8, FRAMES, loud, step);
    let loud = file(0..FRAMES, 1);
    const HEADER_BYTES: usize = 42;
    let [early, late] = [3000, 3050].map(|frames| numbered_flac(8, frames, 0..frames, 1).len());
    let mut cases = vec![
        (
            "two excerpts, copied with their numbers",
            [
                loud[..early].to_vec(),
                [&loud[..HEADER_BYTES], &loud[late..]].concat(),
            ],
        ),
        ("twice", [loud.clone(), loud.clone()]),
        ("fetched again", [loud[..1_500_000].to_vec(), loud.clone()]),
        (
            "cut, then silent at first",
            [
                loud[..2_000_000].to_vec(),
                numbered_flac(8, FRAMES + 500, 3800..FRAMES + 500, 7),
            ],
        ),
    ];
    for turn in [2500, 4000, 5500] {
        cases.push(("in turns", [file(0..turn, 1), file(turn..FRAMES, 7)]));
        cases.push(("late", [loud.clone(), file(turn..FRAMES, 7)]));
    }
    for (name, files) in cases {
        assert_parts_equal_whole(name, &files.concat(), 13, 0.0);
    }
}

/// Mono frames of `2^exponent` samples. All but the `loud` ones are silent and take a few
/// bytes, and the others count up in steps, uncompressed.
fn numbered_flac(exponent: u8, frames: u32, loud: Range<u32>, step: u32) -> Vec<u8> {
    let len = 1_u32 << exponent;
    let mut bytes = b"fLaC\x80\0\0\x22".to_vec();
    bytes.extend((len as u16).to_be_bytes().repeat(2));
    bytes.extend([0; 6]);
    bytes.extend((16_000_u64 << 44 | 15 << 36 | u64::from(frames * len)).to_be_bytes());
    bytes.extend([0; 16]);
    let mut least_bytes = u32::MAX;
    for number in 0..frames {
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
        least_bytes = least_bytes.min(frame.len() as u32 + 2);
        bytes.extend(frame.into_iter().chain(crc.crc().to_be_bytes()));
    }
    bytes[12..15].copy_from_slice(&least_bytes.to_be_bytes()[1..]);
    bytes
}
