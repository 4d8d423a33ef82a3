//! A pipe's audio is handed out before the pipe ends.

use std::io::{self, Cursor, Read};

use timbrel_audio::{MonoReader, ReadOptions, Reader, read};

use crate::{find, fixture, fixture_path, read_bytes};

/// Stands for bytes that have not come yet.
struct Stalled;

impl Read for Stalled {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("stalled"))
    }
}

/// A pipe that has delivered four fifths of `bytes`.
fn unfinished(bytes: Vec<u8>) -> Reader {
    let count = bytes.len() as u64 * 4 / 5;
    let pipe = Cursor::new(bytes).take(count).chain(Stalled);
    ReadOptions::new().open_stream(pipe, "pipe").unwrap()
}

/// A header that states no length, and 16-bit stereo after it, a few hundred samples long.
fn extended(name: &str) -> Vec<u8> {
    [fixture(name), vec![1; 2_000]].concat()
}

#[test]
fn every_streamable_format_gives_most_of_what_has_arrived() {
    let coded = "long.flac long.mp3 long.aac long.ogg long.opus long.webm long.m4a \
                 long-fragments.mp4 adpcm-ms.wav";
    let coded = coded.split_whitespace().map(|name| (name, fixture(name)));
    let plain = ["piped.wav", "piped.w64", "piped.aiff", "piped.caf"];
    for (name, bytes) in coded.chain(plain.map(|name| (name, extended(name)))) {
        let whole = read_bytes(&bytes).unwrap();
        let mut reader = unfinished(bytes);
        while reader.next_block().is_ok_and(|block| block.is_some()) {}
        let share = reader.seconds_read() / whole.seconds();
        assert!((0.55..0.9).contains(&share), "{name}: {share}");
    }
}

#[test]
fn one_channel_does_not_wait_for_a_window_of_the_downmix() {
    let whole = read(fixture_path("long.flac")).unwrap();
    let mut reader = MonoReader::new(unfinished(fixture("long.flac")), whole.rate_hz).unwrap();
    let block = reader.next_block().unwrap().unwrap();
    assert_eq!(block, &whole.samples.as_slice().unwrap()[..576]);
}

#[test]
fn a_damaged_fragment_in_a_pipe_gives_what_the_file_gives() {
    let mut bytes = fixture("long-fragments.mp4");
    let third = memchr::memmem::find_iter(&bytes, b"moof").nth(2).unwrap();
    let end = third + find(&bytes[third..], b"trun");
    bytes[third - 4..end].fill(0xff);
    let from_file = read_bytes(&bytes).unwrap();
    let pipe = ReadOptions::new().open_stream(Cursor::new(bytes), "pipe");
    assert_eq!(pipe.unwrap().read_to_end().unwrap(), from_file);
    assert_eq!(from_file.damage.len(), 1);
}
