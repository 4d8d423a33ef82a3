//! Shares jobs among rayon's threads, within a budget of memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::Error;

/// What all running jobs together may hold, so that a build stays under 1 GiB.
const BUDGET_BYTES: usize = 640 << 20;

/// The results of `job` for `0..count`, in order. A job holds up to `job_bytes`. `progress` hears
/// how many are done. The first error stops the rest.
pub(super) fn map<T: Send>(
    count: usize,
    job_bytes: usize,
    progress: &(dyn Fn(usize) + Sync),
    job: &(dyn Fn(usize) -> Result<T, Error> + Sync),
) -> Result<Vec<T>, Error> {
    let workers = (BUDGET_BYTES / job_bytes.max(1)).clamp(1, rayon::current_num_threads());
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(count)));
    let work = |_| loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if index >= count {
            return Ok(());
        }
        let result = job(index).inspect_err(|_| next.store(count, Ordering::Relaxed))?;
        let mut done = done.lock().expect("no worker panicked");
        done.push((index, result));
        progress(done.len());
    };
    (0..workers)
        .into_par_iter()
        .with_max_len(1)
        .try_for_each::<_, Result<(), Error>>(work)?;
    let mut done = done.into_inner().expect("no worker panicked");
    done.sort_unstable_by_key(|&(index, _)| index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
