//! The window from which the resampling filters are made.

/// The Kaiser window of shape `beta`, unscaled, at `x` from −1 to 1. It is zero outside.
pub(crate) fn kaiser(beta: f64, x: f64) -> f64 {
    if x.abs() >= 1.0 {
        return 0.0;
    }
    // The series of Bessel's I₀.
    let argument = beta * (1.0 - x * x).sqrt();
    let terms = (1..40).scan(1.0, |term, k| {
        *term *= (argument / f64::from(2 * k)).powi(2);
        Some(*term)
    });
    1.0 + terms.sum::<f64>()
}
