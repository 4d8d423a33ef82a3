//! Our side of `peers.py`.
//!
//! A worker gets a JSON request and a result path as arguments. For each line on standard input it
//! runs the job once and prints the milliseconds. The first run's result is saved as `.npy`.

use std::io::stdin;
use std::time::Instant;

use anyhow::Context;
use ndarray_npy::WriteNpyExt;
use serde::de::DeserializeOwned;

// Linked for its allocator, so that the library runs as it does in the examples.
use common as _;

/// The job that `peers.py` asks for.
pub fn request<T: DeserializeOwned>() -> anyhow::Result<T> {
    let text = std::env::args().nth(1).unwrap_or_default();
    serde_json::from_str(&text).context("this program is run by `python benches/peers.py GROUP`")
}

/// Times `job` whenever `peers.py` asks.
pub fn serve<T: WriteNpyExt>(mut job: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<()> {
    let mut result_path = std::env::args().nth(2);
    for line in stdin().lines() {
        line?;
        let start = Instant::now();
        let result = job()?;
        let elapsed = start.elapsed();
        if let Some(path) = result_path.take() {
            ndarray_npy::write_npy(path, &result)?;
        }
        println!("{}", elapsed.as_secs_f64() * 1000.0);
    }
    Ok(())
}
