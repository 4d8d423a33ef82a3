//! Offsets in FLAC files that were joined byte for byte, and what the search for a seam costs.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::{Axis, concatenate};
use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;
use timbrel_audio::{Damage, ReadOptions, Reader};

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

/// Long enough that an offset leaps over most bytes, where all of a file can hide in a few.
#[test]
fn long_joined_flac_files_of_one_length_do_not_pass_for_one() {
    const FRAMES: u32 = 6000;
    let file = |loud, step| numbered_flac(8, FRAMES, loud, step);
    let loud = file(0..FRAMES, 1);
    let mut cases = vec![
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

#[test]
fn an_offset_in_a_long_flac_file_leaves_most_of_it_unread() {
    let bytes = numbered_flac(10, 8000, 0..8000, 1);
    let (len, count) = (bytes.len(), Arc::new(AtomicUsize::new(0)));
    let part = ReadOptions::new()
        .offset_seconds(510.0)
        .open_seekable(Counted(Cursor::new(bytes), count.clone()), "long.flac")
        .and_then(Reader::read_to_end)
        .unwrap();
    let expected = (510 * 16_000..512 * 16_000).map(|n| (n % 30_011) as f32 / 32_768.0);
    assert!(part.samples.into_iter().eq(expected));
    assert!(count.load(Relaxed) < len / 8, "{count:?} of {len} bytes");
}

/// Counts the bytes that are read.
struct Counted(Cursor<Vec<u8>>, Arc<AtomicUsize>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count, Relaxed);
        Ok(count)
    }
}

impl Seek for Counted {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.0.seek(place)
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
