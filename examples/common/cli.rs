//! The habits that every example shares: threads, shards, progress and failure.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use timbrel_datasets::dataset;

// Large arrays come and go with every batch, and the system allocator returns them to the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The `--threads` option.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Threads {
    /// Number of threads, from 1 to 1024 [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    /// Runs an example's body on the chosen threads, and reports its failure on standard error.
    ///
    /// A closed pipe is no failure: the reader, such as `head`, has all that it wants.
    pub fn run(self, body: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, usize::from))
            .use_current_thread()
            .build_global();
        match pool.map_err(anyhow::Error::from).and_then(|()| body()) {
            Err(error) if !is_closed_pipe(&error) => {
                report(&error);
                ExitCode::FAILURE
            }
            _ => ExitCode::SUCCESS,
        }
    }
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// The `--shard` option.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Shard {
    /// Do only the I-th of N parts of the work, counted from 1; parts 1 to N in turn are the whole
    #[arg(long, global = true, value_name = "I/N")]
    shard: Option<dataset::Shard>,
}

impl Shard {
    /// This shard's run of the items. Every shard must be given the same list.
    pub fn select<T>(self, mut items: Vec<T>) -> Vec<T> {
        let range = self.part().range(items.len());
        items.truncate(range.end);
        items.drain(..range.start);
        items
    }

    /// The shard that was given, or the whole.
    pub fn part(self) -> dataset::Shard {
        self.shard.unwrap_or(dataset::Shard::WHOLE)
    }
}

/// A bar on standard error with the time left. It is hidden when that is not a terminal.
pub fn progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left {msg}")
        .expect("the template is a constant");
    ProgressBar::new(length).with_style(style)
}

/// Tells of something that did not stop the work.
pub fn warn(message: impl std::fmt::Display) {
    say(format_args!("warning: {message}"));
}

/// Tells of a failure, with its causes.
pub fn report(error: &anyhow::Error) {
    say(format_args!("error: {error:#}"));
}

/// Unlike `eprintln!`, this does not panic when nobody reads the messages any more.
pub fn say(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// The width of a table's column of `names`: at least `least` characters, and at most 80.
pub fn column_width<'a>(names: impl Iterator<Item = &'a str>, least: usize) -> usize {
    let lengths = names.map(|name| name.chars().count());
    lengths.fold(least, usize::max).min(80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_in_turn_are_the_whole_and_even() {
        for (total, count) in [(0_usize, 2), (1, 3), (10, 1), (10, 4), (3, 7)] {
            let select = |number| {
                let shard = format!("{number}/{count}").parse().ok();
                Shard { shard }.select((0..total).collect())
            };
            let parts: Vec<_> = (1..=count).map(select).collect();
            assert_eq!(parts.concat(), Vec::from_iter(0..total));
            assert!(parts.iter().all(|part| part.len() <= total.div_ceil(count)));
        }
        for text in ["0/2", "3/2", "1/0", "1", "a/b", "-1/2", ""] {
            assert!(text.parse::<dataset::Shard>().is_err(), "{text}");
        }
    }
}
