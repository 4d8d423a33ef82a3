//! The crate as its users see it. `../make_fixtures.py` made the files and the expected values.

mod damage;
mod formats;
mod handmade;
mod joined_flac;
mod parts;
mod properties;
mod real;
mod refusals;
mod silence;
mod streams;
mod writing;

use std::alloc::System;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use cap::Cap;
use ndarray::{Array2, ArrayView2, Axis};
use timbrel_audio::{Audio, ReadOptions, Result};

/// An allocation sized by a false header aborts the tests, even if its pages are never touched.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 1 << 30);

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture_path(name)).unwrap()
}

/// Every fixture that can be read.
fn fixture_names() -> impl Iterator<Item = &'static str> {
    let lines = include_str!("../ffmpeg.txt").lines();
    lines.map(|line| line.split(' ').next().unwrap())
}

fn read_part(bytes: &[u8], options: ReadOptions) -> Result<Audio> {
    options
        .open_seekable(Cursor::new(bytes.to_vec()), "input.bin")?
        .read_to_end()
}

fn read_bytes(bytes: &[u8]) -> Result<Audio> {
    read_part(bytes, ReadOptions::new())
}

fn find(bytes: &[u8], pattern: &[u8]) -> usize {
    memchr::memmem::find(bytes, pattern).unwrap()
}

/// `bytes` with `new` written `offset` bytes after the start of `pattern`.
fn patched(mut bytes: Vec<u8>, pattern: &[u8], offset: usize, new: &[u8]) -> Vec<u8> {
    let start = find(&bytes, pattern) + offset;
    bytes[start..start + new.len()].copy_from_slice(new);
    bytes
}

fn columns(samples: &Array2<f32>, start: usize, end: usize) -> ArrayView2<'_, f32> {
    samples.slice_axis(Axis(1), (start..end).into())
}

fn relative_error(ours: ArrayView2<'_, f32>, reference: ArrayView2<'_, f32>) -> f32 {
    assert_eq!(ours.dim(), reference.dim());
    ((&ours - &reference).pow2().sum() / reference.pow2().sum().max(1e-12)).sqrt()
}
