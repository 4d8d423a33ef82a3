//! Scaling examples on their way into a network.

use crate::Scaling;

const RANGE_DB: f32 = 80.0;

impl Scaling {
    /// Scales examples of one shape that lie one after another. Gives their channels too.
    pub(crate) fn apply(
        self,
        values: &[f32],
        [channels, rows, frames]: [usize; 3],
    ) -> (Vec<f32>, usize) {
        let plane = rows * frames;
        match self {
            Self::None => (values.to_vec(), channels),
            Self::Standard => (
                values.chunks_exact(plane).flat_map(standardised).collect(),
                channels,
            ),
            Self::BelowPeak => {
                let mut scaled = Vec::with_capacity(values.len() / channels * (channels + 1));
                for example in values.chunks_exact(channels * plane) {
                    let peak = example.iter().copied().fold(f32::MIN, f32::max);
                    scaled.extend(
                        example
                            .iter()
                            .map(|db| (db - peak).max(-RANGE_DB) * (4.0 / RANGE_DB) + 2.0),
                    );
                    for row in 0..rows {
                        let position = (2 * row + 1) as f32 / rows as f32 - 1.0;
                        scaled.resize(scaled.len() + frames, position);
                    }
                }
                (scaled, channels + 1)
            }
        }
    }
}

fn standardised(plane: &[f32]) -> impl Iterator<Item = f32> {
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        plane.iter().map(|&value| term(value.into())).sum::<f64>() / plane.len() as f64
    };
    let mean = mean_of(&|value| value);
    let deviation = mean_of(&|value| (value - mean).powi(2)).sqrt();
    let scale = if deviation > 0.0 {
        deviation.recip()
    } else {
        0.0
    };
    plane
        .iter()
        .map(move |&value| ((f64::from(value) - mean) * scale) as f32)
}
