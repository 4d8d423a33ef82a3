//! Repeating a recording, and taking excerpts of the repetition.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis};

/// The samples `range` of `samples` repeated without end, of shape (channels, `range.len()`).
///
/// `0..n` loops or cuts a clip to `n` samples. Any other range is an excerpt of that loop, and
/// costs only its own length. A recording with no samples gives silence.
///
/// ```
/// use ndarray::array;
/// use timbrel_audio::looped;
///
/// let clip = array![[1.0, 2.0, 3.0]];
/// assert_eq!(looped(clip.view(), 0..5), array![[1.0, 2.0, 3.0, 1.0, 2.0]]);
/// assert_eq!(looped(clip.view(), 5..7), array![[3.0, 1.0]]);
/// ```
pub fn looped(samples: ArrayView2<'_, f32>, range: Range<usize>) -> Array2<f32> {
    let (channels, period) = samples.dim();
    if period == 0 {
        return Array2::zeros((channels, range.len()));
    }
    let mut excerpt = Vec::with_capacity(channels * range.len());
    for row in samples.outer_iter() {
        let (mut from, mut left) = (range.start % period, range.len());
        while left > 0 {
            let part = row.slice_axis(Axis(0), (from..period.min(from + left)).into());
            match part.as_slice() {
                Some(part) => excerpt.extend_from_slice(part),
                None => excerpt.extend(&part),
            }
            (from, left) = (0, left - part.len());
        }
    }
    Array2::from_shape_vec((channels, range.len()), excerpt).expect("each row has the length")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sample_is_the_one_a_whole_number_of_periods_earlier() {
        for period in 1..6 {
            let clip = Array2::from_shape_fn((2, period), |(c, n)| (10 * c + n) as f32);
            for (start, len) in [(0, 0), (0, 3), (4, 17), (1_000_003, 9)] {
                let expected =
                    Array2::from_shape_fn((2, len), |(c, n)| clip[[c, (start + n) % period]]);
                assert_eq!(looped(clip.view(), start..start + len), expected);
            }
        }
    }

    #[test]
    fn nothing_loops_to_silence() {
        let nothing = Array2::zeros((2, 0));
        assert_eq!(looped(nothing.view(), 3..7), Array2::<f32>::zeros((2, 4)));
    }
}
