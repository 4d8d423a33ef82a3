//! Running one job over a whole library of music, on all cores and in order.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::ensure;
use indicatif::ProgressBar;

use crate::cli::{is_closed_pipe, progress_bar, report};

/// How many results a thread may finish while an earlier, longer file holds up their delivery.
const LEAD_PER_THREAD: usize = 64;

/// Runs `job` on every file, on all threads, and hands the results to `deliver` in the files'
/// order as they come. Few results wait at any time, so memory does not grow with the library.
///
/// An error among `files` or from `job` is printed in its turn and stops nothing, and the run then
/// ends with their count as its error. A closed pipe, or any error from `deliver`, such as a full
/// disk, ends the run. The progress bar is out of the way during `deliver`, which may print, but
/// must leave parallel work to `job`.
pub fn for_each_file<F: Send, R: Send>(
    files: Vec<anyhow::Result<F>>,
    job: impl Fn(F) -> anyhow::Result<R> + Sync,
    deliver: impl FnMut(R) -> anyhow::Result<()> + Send,
) -> anyhow::Result<()> {
    let total = files.len();
    let queue = Mutex::new(Queue {
        waiting: files.into_iter().enumerate(),
        running: 0,
        finished: BTreeMap::new(),
        delivered: 0,
        failures: 0,
        stopped_by: None,
        deliver: Box::new(deliver),
        bar: match total {
            0 | 1 => ProgressBar::hidden(),
            _ => progress_bar(total as u64),
        },
    });
    rayon::in_place_scope(|scope| advance(scope, &queue, &job, None));
    let queue = queue.into_inner().expect("a panic has left the scope");
    queue.bar.finish_and_clear();
    let failures = queue.failures;
    queue.stopped_by.map_or(Ok(()), Err)?;
    ensure!(failures == 0, "{failures} of {total} files failed");
    Ok(())
}

struct Queue<'a, F, R> {
    waiting: std::iter::Enumerate<std::vec::IntoIter<anyhow::Result<F>>>,
    running: usize,
    finished: BTreeMap<usize, anyhow::Result<R>>,
    delivered: usize,
    failures: usize,
    stopped_by: Option<anyhow::Error>,
    deliver: Box<dyn FnMut(R) -> anyhow::Result<()> + Send + 'a>,
    bar: ProgressBar,
}

impl<F, R> Queue<'_, F, R> {
    fn finish(&mut self, index: usize, result: anyhow::Result<R>) {
        self.running -= 1;
        self.bar.inc(1);
        self.finished.insert(index, result);
        while self.stopped_by.is_none()
            && let Some(result) = self.finished.remove(&self.delivered)
        {
            self.delivered += 1;
            self.bar.suspend(|| match result {
                Ok(result) => self.stopped_by = (self.deliver)(result).err(),
                Err(error) if is_closed_pipe(&error) => self.stopped_by = Some(error),
                Err(error) => {
                    self.failures += 1;
                    report(&error);
                }
            });
        }
    }

    fn start(&mut self) -> Option<(usize, anyhow::Result<F>)> {
        let threads = rayon::current_num_threads();
        let has_room = self.running < threads && self.finished.len() < threads * LEAD_PER_THREAD;
        if !has_room || self.stopped_by.is_some() {
            return None;
        }
        self.waiting.next().inspect(|_| self.running += 1)
    }
}

/// Each job that ends starts the next ones. No thread ever waits for room in the queue: it might
/// hold a part of the very file that it waits for, since jobs are parallel inside too.
fn advance<'scope, F: Send, R: Send>(
    scope: &rayon::Scope<'scope>,
    queue: &'scope Mutex<Queue<'_, F, R>>,
    job: &'scope (impl Fn(F) -> anyhow::Result<R> + Sync),
    ended: Option<(usize, anyhow::Result<R>)>,
) {
    let mut locked = queue.lock().expect("delivery has not panicked");
    if let Some((index, result)) = ended {
        locked.finish(index, result);
    }
    while let Some((index, file)) = locked.start() {
        scope.spawn(move |scope| advance(scope, queue, job, Some((index, file.and_then(job)))));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use anyhow::{anyhow, bail};
    use rayon::prelude::*;

    use super::*;

    fn on_threads<T: Send>(threads: usize, body: impl FnOnce() -> T + Send) -> T {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build().unwrap().install(body)
    }

    #[test]
    fn results_keep_their_order_and_few_wait_behind_a_slow_file() {
        for threads in [1, 4] {
            let (started, mut seen) = (AtomicUsize::new(0), Vec::new());
            let job = |file: usize| {
                started.fetch_add(1, SeqCst);
                if file == 0 {
                    std::thread::sleep(Duration::from_millis(100));
                }
                Ok((0..file).into_par_iter().count())
            };
            let deliver = |result| {
                assert!(started.load(SeqCst) <= seen.len() + threads * (LEAD_PER_THREAD + 1));
                seen.push(result);
                Ok(())
            };
            let files = (0..2000).map(Ok).collect();
            on_threads(threads, || for_each_file(files, job, deliver)).unwrap();
            assert_eq!(seen, Vec::from_iter(0..2000));
        }
    }

    #[test]
    fn bad_files_are_counted_and_a_failed_delivery_ends_the_run() {
        let mut seen = Vec::new();
        let files = vec![Ok(1), Err(anyhow!("unlisted")), Ok(-1), Ok(2)];
        let job = |file: i32| Ok(u32::try_from(file)?);
        let result = for_each_file(files, job, |result| {
            seen.push(result);
            Ok(())
        });
        assert_eq!(result.unwrap_err().to_string(), "2 of 4 files failed");
        assert_eq!(seen, [1, 2]);

        let started = AtomicUsize::new(0);
        let files = (0..2000).map(Ok).collect();
        let job = |_: i32| Ok(started.fetch_add(1, SeqCst));
        let result = on_threads(2, || for_each_file(files, job, |_| bail!("closed")));
        assert_eq!(result.unwrap_err().to_string(), "closed");
        assert!(started.into_inner() < 200);
    }
}
