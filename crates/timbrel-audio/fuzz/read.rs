//! Any bytes, through every container parser. The input's length chooses how they are read.

#![no_main]

use std::alloc::System;
use std::io::Cursor;

use cap::Cap;
use symphonia_core::checksum::Crc32;
use symphonia_core::io::Monitor;
use timbrel_audio::{MAX_AMPLITUDE, ReadOptions};

/// An allocation beyond this aborts, even if its pages would never be touched.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 256 << 20);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    let choice = bytes.len();
    if choice % 7 != 0 {
        mend_ogg_checksums(&mut bytes);
    }
    let options = ReadOptions::new()
        .track(usize::from(choice % 11 == 0))
        .offset_seconds([0.0, 0.0, 0.0, 1.5, 40.0][choice % 5]);
    let reader = match choice % 3 {
        0 => options.open_stream(Cursor::new(bytes), "input"),
        _ => options.open_seekable(Cursor::new(bytes), "input"),
    };
    let Ok(mut reader) = reader else { return };
    // A few bytes can rightly hold hours of silence, so only some inputs are gathered whole.
    if choice % 2 == 0 && choice < 2_000 {
        if let Ok(audio) = reader.read_to_end() {
            assert!(!audio.samples.is_empty());
        }
        return;
    }
    let channels = reader.channels();
    while let Ok(Some(block)) = reader.next_block() {
        assert!(block.nrows() == channels && block.ncols() > 0);
        assert!(block.column(0).iter().all(|x| x.abs() <= MAX_AMPLITUDE));
    }
});

/// Without this, no mutated page would get past its checksum.
fn mend_ogg_checksums(mut bytes: &mut [u8]) {
    while bytes.starts_with(b"OggS") && bytes.len() > 27 {
        let Some(sizes) = bytes.get(27..27 + usize::from(bytes[26])) else {
            return;
        };
        let size = 27 + sizes.iter().map(|&x| 1 + usize::from(x)).sum::<usize>();
        let Some((page, rest)) = bytes.split_at_mut_checked(size) else {
            return;
        };
        page[22..26].fill(0);
        let mut crc = Crc32::new(0);
        crc.process_buf_bytes(page);
        page[22..26].copy_from_slice(&crc.crc().to_le_bytes());
        bytes = rest;
    }
}
