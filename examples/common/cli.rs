//! The habits that every example shares: threads, progress and failure.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};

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

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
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
