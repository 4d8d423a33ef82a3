//! Seeded cuts and corruptions of every fixture.

use std::io::Cursor;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_audio::{Audio, MAX_AMPLITUDE, ReadOptions, Reader, Result};

use crate::{columns, fixture, fixture_names, read_bytes, read_part};

const TRIALS: usize = 60;

fn read_stream(bytes: &[u8], options: ReadOptions) -> Result<Audio> {
    let reader = options.open_stream(Cursor::new(bytes.to_vec()), "input.bin");
    reader.and_then(Reader::read_to_end)
}

fn assert_sane(result: Result<Audio>, case: &str) {
    match result {
        Ok(audio) => {
            assert!(!audio.samples.is_empty(), "{case}");
            assert!(
                audio.samples.iter().all(|x| x.abs() <= MAX_AMPLITUDE),
                "{case}"
            );
        }
        Err(error) => assert!(error.to_string().contains("input.bin"), "{case}: {error}"),
    }
}

#[test]
fn a_cut_anywhere_gives_a_start_of_the_whole_or_an_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for name in fixture_names() {
        let bytes = fixture(name);
        let whole = read_bytes(&bytes).unwrap().samples;
        // These state no length, so a cut between two frames cannot be told from their end.
        let may_not_know = ["piped", "untagged", ".aac", ".mp2", "fragments", "mp3.wav"];
        for _ in 0..TRIALS {
            let len = rng.random_range(0..bytes.len());
            let result = read_bytes(&bytes[..len]);
            let streamed = read_stream(&bytes[..len], ReadOptions::new());
            assert_eq!(
                streamed.ok().as_ref(),
                result.as_ref().ok(),
                "{name} cut to {len}"
            );
            if let Ok(cut) = &result {
                let count = cut.samples.ncols().min(whole.ncols());
                let (ours, start) = (columns(&cut.samples, 0, count), columns(&whole, 0, count));
                assert_eq!(ours, start, "{name} cut to {len}");
                let is_told = !cut.damage.is_empty() || count == whole.ncols();
                assert!(
                    is_told || may_not_know.iter().any(|x| name.contains(x)),
                    "{name} cut to {len}"
                );
            }
            assert_sane(result, name);
        }
    }
}

#[test]
fn corruption_anywhere_gives_finite_samples_or_an_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for name in fixture_names() {
        for trial in 0..TRIALS {
            let mut bytes = fixture(name);
            // Headers are small, and matter most.
            let reach = bytes.len().min([64, 800, usize::MAX][trial % 3]);
            for _ in 0..rng.random_range(1..5) {
                let start = rng.random_range(0..reach);
                let end = bytes
                    .len()
                    .min(start + [1, 1, 4, 100][rng.random_range(0..4)]);
                match rng.random_range(0..4) {
                    0 => bytes[start..end].fill(0),
                    1 => bytes[start..end].fill(0xff),
                    _ => rng.fill(&mut bytes[start..end]),
                }
            }
            let options = ReadOptions::new().offset_seconds(if trial % 4 == 0 { 1.5 } else { 0.0 });
            for read in [read_part, read_stream] {
                assert_sane(read(&bytes, options), &format!("{name}, trial {trial}"));
            }
        }
    }
}
