//! Every instruction set that this processor has, against plain code in double precision.

use std::f64::consts::{PI, TAU};

use fearless_simd::Level;
use ndarray::{Array1, Array2, Array3, ArrayView, Axis, Dimension};
use num_complex::Complex64;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::simd::FORCED_LEVEL;
use crate::{Extractor, Floor, Framing, Recipe, Source, Step, Stft, Summary, Thesis};

fn at_every_level<T>(job: impl Fn() -> T) -> Vec<T> {
    let best = Level::new();
    #[allow(unused_mut, reason = "only x86 has levels in between")]
    let mut levels = vec![Level::baseline(), best];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(
        [
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
        ]
        .into_iter()
        .flatten(),
    );
    let run = |level| {
        FORCED_LEVEL.set(Some(level));
        job()
    };
    levels.into_iter().map(run).collect()
}

fn error<D: Dimension>(ours: ArrayView<'_, f32, D>, plain: ArrayView<'_, f64, D>) -> f64 {
    ((ours.mapv(f64::from) - &plain).pow2().sum() / plain.pow2().sum()).sqrt()
}

/// The definition of the STFT, as (bins, frames).
fn plain_stft(signal: &[f32], size: usize, hop: usize) -> Array2<Complex64> {
    let padded = [&vec![0.0; size / 2], signal, &vec![0.0; size / 2]].concat();
    let frames: Vec<_> = padded.windows(size).step_by(hop).collect();
    let circle: Vec<_> = (0..size)
        .map(|n| Complex64::cis(-TAU * n as f64 / size as f64))
        .collect();
    Array2::from_shape_fn((size / 2 + 1, frames.len()), |(bin, frame)| {
        let term = |n: usize| {
            circle[bin * n % size] * (0.5 - 0.5 * circle[n].re) * f64::from(frames[frame][n])
        };
        (0..size).map(term).sum()
    })
}

fn samples(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<f32>> {
    prop::collection::vec(-1.0_f32..1.0, count)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_stft_equals_its_definition(
        size in prop_oneof![(2..12_u32).prop_map(|exponent| 1_usize << exponent), 3..500_usize],
        hop_share in 0.05..1.2,
        signal in samples(8..3000),
    ) {
        let framing = Framing::new(size, (hop_share * size as f64) as usize + 1);
        let plain = plain_stft(&signal, size, framing.hop_samples);
        let recipe = Recipe::new(8000, [Source::Power.into()]).with_framing(framing);
        let (stft, power) = (Stft::new(&framing)?, Extractor::new(&recipe)?);
        for (spectra, power) in at_every_level(|| (stft.forward(&signal).unwrap(), power.extract(&signal).unwrap())) {
            let spectra = spectra.index_axis(Axis(0), 0);
            let (ours, exact) = (spectra.split_complex(), plain.view().split_complex());
            prop_assert!(error(ours.re, exact.re) < 1e-6 && error(ours.im, exact.im) < 1e-6);
            prop_assert!(error(power.index_axis(Axis(0), 0), plain.mapv(|bin| bin.norm_sqr()).view()) < 1e-6);
        }
    }

    #[test]
    fn decibels_and_the_dct_equal_their_definitions(rows in 1..70_usize, exponents in samples(70..6000)) {
        let frames = exponents.len() / rows;
        let power = Array3::from_shape_fn((1, rows, frames), |(_, row, frame)| 10_f32.powf(14.0 * exponents[row * frames + frame]));
        let decibels = power.mapv(|power| 10.0 * f64::from(power).max(1e-10).log10());
        let cepstrum = Array3::from_shape_fn((1, rows, frames), |(_, k, frame)| {
            let term = |n: usize| decibels[[0, n, frame]] * (PI * (k * (2 * n + 1)) as f64 / (2 * rows) as f64).cos();
            (0..rows).map(term).sum::<f64>() * (if k == 0 { 1.0 } else { 2.0 } / rows as f64).sqrt()
        });
        for ours in at_every_level(|| Step::PowerToDb(Floor::None).apply(power.clone()).unwrap()) {
            prop_assert!(error(ours.view(), decibels.view()) < 2e-7);
        }
        for ours in at_every_level(|| Step::Dct(rows).apply(decibels.mapv(|value| value as f32)).unwrap()) {
            prop_assert!(error(ours.view(), cepstrum.view()) < 2e-6);
        }
    }

    #[test]
    fn covariances_equal_their_definition((rows, frames) in prop_oneof![(1..110_usize, 2..40_usize), (1..14_usize, 970..1000_usize)], noise in samples(13_000..13_001)) {
        let values = Array3::from_shape_fn((1, rows, frames), |(_, row, frame)| 100.0 + noise[row * frames + frame]);
        let exact = values.index_axis(Axis(0), 0).mapv(f64::from);
        let centred = &exact - exact.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let square = centred.dot(&centred.t()) / (frames - 1) as f64;
        let triangle = Array1::from_iter(square.indexed_iter().filter(|((row, other), _)| row <= other).map(|(_, &value)| value));
        for ours in at_every_level(|| Step::Covariance.apply(values.view()).unwrap().into_flat()) {
            prop_assert!(error(ours.view(), triangle.view()) < 1e-7);
        }
    }

    #[test]
    fn grey_levels_equal_their_definition_in_place_and_in_a_copy(noise in samples(2..200)) {
        let (frames, ranges) = (noise.len() / 2, [(-0.5, 0.5), (0.0, 2.0)]);
        let values = Array3::from_shape_fn((2, 1, frames), |(channel, _, frame)| noise[channel * frames + frame]);
        let levels = Array3::from_shape_fn(values.dim(), |index| {
            let (low, high) = ranges[index.0];
            ((values[index] - low) / (high - low) * 255.0).clamp(0.0, 255.0)
        });
        for (step, input, expected) in [(Step::GreyBetween(ranges.into()), &values, &levels), (Step::Round, &levels, &levels.mapv(f32::round_ties_even))] {
            for ours in at_every_level(|| [step.apply(input.view()), step.apply(input.clone())]).into_iter().flatten() {
                prop_assert_eq!(&ours?, expected);
            }
        }
    }

    #[test]
    fn crossings_and_rms_equal_their_definitions(size in 2..300_usize, hop in 6..400_usize, signal in samples(300..3000)) {
        let of_frames = |measure: fn(&[f32]) -> f64| signal.windows(size).step_by(hop).map(measure).collect::<Array1<_>>();
        let crossings = of_frames(|frame| frame.windows(2).filter(|pair| (pair[0] < 0.0) != (pair[1] < 0.0)).count() as f64);
        let energy = of_frames(|frame| frame.iter().map(|&sample| f64::from(sample).powi(2)).sum());
        let features = [Source::ZeroCrossingRate { centred: false }.into(), Source::Rms.into()];
        let framing = Framing::new(size, hop).with_padding(crate::Padding::None);
        let extractor = Extractor::new(&Recipe::new(8000, features).with_framing(framing))?;
        for ours in at_every_level(|| extractor.extract(&signal).unwrap().remove_axis(Axis(0))) {
            prop_assert_eq!(ours.row(0), crossings.mapv(|count| count as f32 / size as f32));
            prop_assert!(error(ours.row(1), (&energy / size as f64).sqrt().view()) < 1e-6);
        }
    }
}

/// The best level is checked against librosa elsewhere.
#[test]
fn every_feature_is_the_same_at_every_level() {
    let note = |(channel, n): (usize, usize)| {
        (0.11 * n as f32).sin() + ((n * n * (channel + 3)) % 1013) as f32 / 5000.0
    };
    let signal = Array2::from_shape_fn((2, 20_001), note);
    let thesis = Thesis::new(16_000);
    let features = [
        thesis.mfcc().then(Step::delta(2)),
        thesis.cqt(),
        thesis.cens(),
        thesis.stereo_position(),
        Source::Flux.into(),
    ];
    let summaries = Recipe::irmas(16_000, &[Summary::ShortTermStatistics, Summary::Lpc(8)]);
    let each_summary = summaries
        .features
        .iter()
        .map(|feature| Recipe::new(16_000, [feature.clone()]));
    for recipe in features
        .map(|feature| Recipe::new(16_000, [feature]))
        .into_iter()
        .chain(each_summary)
    {
        let extractor = Extractor::new(&recipe).unwrap();
        let results = at_every_level(|| extractor.extract(&signal).unwrap());
        for result in &results {
            let error = error(result.view(), results[1].mapv(f64::from).view());
            assert!(
                result == results[1] || error < 1e-3,
                "{error:e} for {recipe}"
            );
        }
    }
}
