//! Linear prediction by Burg's method, in double precision: music is too predictable for single.

use crate::simd::vectorised;

pub(crate) const MAX_ORDER: usize = 4096;

/// Errors are updated and summed this many at a time, while they are in the cache.
const BLOCK_SAMPLES: usize = 1024;
const SUMS: usize = 16;

/// The order + 1 coefficients of the filter that leaves the prediction's error.
pub(crate) fn burg(samples: &[f32], order: usize) -> Vec<f64> {
    let mut coefficients = vec![0.0; order + 1];
    coefficients[0] = 1.0;
    let mut forward: Vec<f64> = samples.iter().copied().map(f64::from).collect();
    let mut backward = forward.clone();
    let mut reflection = 0.0;
    for stage in 1..=order.min(samples.len() - 1) {
        let (forward, backward) = (
            &mut forward[stage - 1..],
            &mut backward[..=samples.len() - stage],
        );
        reflection = vectorised!(_simd => next_reflection(forward, backward, reflection));
        let before = coefficients[..=stage].to_vec();
        for (coefficient, mirrored) in coefficients.iter_mut().zip(before.iter().rev()) {
            *coefficient += reflection * mirrored;
        }
    }
    coefficients
}

/// Applies one stage of the lattice to the errors, and finds the best coefficient for the next, in
/// which each forward error meets the backward error before it.
#[inline(always)]
fn next_reflection(forward: &mut [f64], backward: &mut [f64], reflection: f64) -> f64 {
    let (mut products, mut squares) = ([0.0; SUMS], [0.0; SUMS]);
    for start in (0..forward.len()).step_by(BLOCK_SAMPLES) {
        let end = (start + BLOCK_SAMPLES).min(forward.len());
        for (ahead, behind) in forward[start..end]
            .iter_mut()
            .zip(&mut backward[start..end])
        {
            (*ahead, *behind) = (*ahead + reflection * *behind, *behind + reflection * *ahead);
        }
        let (ahead, last_ahead) = forward[start.max(1)..end].as_chunks::<SUMS>();
        let (behind, last_behind) = backward[start.max(1) - 1..end - 1].as_chunks::<SUMS>();
        for (ahead, behind) in ahead.iter().zip(behind) {
            accumulate(ahead, behind, &mut products, &mut squares);
        }
        accumulate(last_ahead, last_behind, &mut products, &mut squares);
    }
    -2.0 * products.iter().sum::<f64>() / (squares.iter().sum::<f64>() + f64::MIN_POSITIVE)
}

#[inline(always)]
fn accumulate(
    ahead: &[f64],
    behind: &[f64],
    products: &mut [f64; SUMS],
    squares: &mut [f64; SUMS],
) {
    for (lane, (ahead, behind)) in ahead.iter().zip(behind).enumerate() {
        products[lane] += ahead * behind;
        squares[lane] += ahead * ahead + behind * behind;
    }
}
