//! The crate's behaviour, through its public interface.

mod bad_input;
mod properties;
mod recipes;
mod reference;

use ndarray::{Array2, Array3};
use timbrel_features::{Extractor, Feature, Recipe, Signal, Source, Summary, Thesis, Tuning};

/// Two channels of notes, a second long at 22.05 kHz.
fn music() -> Array2<f32> {
    let bytes = include_bytes!("signal.i16").as_chunks().0;
    let samples = bytes
        .iter()
        .map(|&pair| f32::from(i16::from_le_bytes(pair)) / 32768.0);
    Array2::from_shape_vec((2, bytes.len() / 2), samples.collect()).unwrap()
}

fn extract<'a>(recipe: &Recipe, signal: impl Into<Signal<'a>>) -> Array3<f32> {
    Extractor::new(recipe).unwrap().extract(signal).unwrap()
}

/// Every source and every step, with default settings.
fn all_recipes(rate_hz: u32) -> [Recipe; 4] {
    let thesis = Thesis::paper(rate_hz);
    let sources = [
        Source::Centroid,
        Source::Spread,
        Source::RollOff(0.85),
        Source::Rms,
        Source::Power,
    ];
    let rest = [thesis.signed_db_mfcc(), Feature::chroma(Tuning::Estimated)];
    let summaries = [
        Summary::MfccSecondDeltaMeans,
        Summary::MfccCovariance,
        Summary::ShortTermStatistics,
        Summary::BarkEnergies,
        Summary::Lpc(12),
    ];
    [
        thesis.vector(),
        thesis.fused_image(&[
            Thesis::log_mel,
            Thesis::db_mfcc,
            Thesis::cqt,
            Thesis::stereo_position,
        ]),
        Recipe::new(rate_hz, sources.map(Feature::from).into_iter().chain(rest)),
        Recipe::irmas(rate_hz, &summaries),
    ]
}
