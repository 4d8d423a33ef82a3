//! The one place that knows whether there are threads.

/// Applies `job` to every task, and gives the results in order.
pub(crate) fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    job: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    let tasks: Vec<T> = tasks.into_iter().collect();
    #[cfg(feature = "rayon")]
    if tasks.len() > 1 && rayon::current_num_threads() > 1 {
        use rayon::prelude::*;
        return tasks.into_par_iter().map(job).collect();
    }
    tasks.into_iter().map(job).collect()
}
