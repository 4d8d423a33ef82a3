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

/// How many values a task has, where each stands alone.
pub(crate) const TASK_VALUES: usize = 1 << 17;

/// How many frames a task has. It is a multiple of every vector's length.
pub(crate) const TASK_FRAMES: usize = 512;

/// For each task, its piece of every row of `values`. A frame is `width` values wide.
pub(crate) fn pieces_of_rows(
    values: &mut [f32],
    frames: usize,
    width: usize,
) -> Vec<Vec<&mut [f32]>> {
    let row_length = (frames * width).max(1);
    let mut tasks: Vec<_> = (0..frames.div_ceil(TASK_FRAMES))
        .map(|_| Vec::with_capacity(values.len() / row_length))
        .collect();
    for row in values.chunks_mut(row_length) {
        for (task, piece) in tasks.iter_mut().zip(row.chunks_mut(TASK_FRAMES * width)) {
            task.push(piece);
        }
    }
    tasks
}
