//! Our numbers against librosa's and pyAudioAnalysis's, which `reference.py` wrote down.

use std::collections::HashMap;
use std::sync::LazyLock;

use ndarray::{Array3, Axis, array};
use serde::Deserialize;
use timbrel_features::{
    Complex32, ConstantQ, Cqt, Feature, Floor, Framing, Mel, MelScale, Padding, Part, Recipe,
    Source, Step, Stft, Summary, Thesis, Tuning, Window, estimate_tuning,
};

use crate::{extract, music};

const RATE_HZ: u32 = 22_050;

#[derive(Deserialize)]
struct Expected {
    shape: (usize, usize, usize),
    step: usize,
    values: Vec<f32>,
}

static EXPECTED: LazyLock<HashMap<String, Expected>> =
    LazyLock::new(|| serde_json::from_str(include_str!("expected.json")).unwrap());

/// The tolerance is relative, in the 2-norm.
#[track_caller]
fn compare(name: &str, ours: &Array3<f32>, tolerance: f32) {
    let expected = &EXPECTED[name];
    assert_eq!(ours.dim(), expected.shape, "{name}");
    let pairs = ours.iter().step_by(expected.step).zip(&expected.values);
    let error: f32 = pairs.map(|(ours, theirs)| (ours - theirs).powi(2)).sum();
    let relative = (error
        / expected
            .values
            .iter()
            .map(|value| value * value)
            .sum::<f32>())
    .sqrt();
    assert!(relative <= tolerance, "{name} is off by {relative:e}");
}

#[track_caller]
fn check(name: &str, feature: impl Into<Feature>, tolerance: f32) {
    check_framed(name, feature, Framing::for_rate(RATE_HZ), tolerance);
}

#[track_caller]
fn check_framed(name: &str, feature: impl Into<Feature>, framing: Framing, tolerance: f32) {
    let recipe = Recipe::new(RATE_HZ, [feature.into()]).with_framing(framing);
    compare(name, &extract(&recipe, &music()), tolerance);
}

#[test]
fn windows_and_padding() {
    for (name, window) in [
        ("hann", Window::Hann),
        ("hamming", Window::Hamming),
        ("blackman", Window::Blackman),
        ("blackmanharris", Window::BlackmanHarris),
        ("bartlett", Window::Bartlett),
        ("boxcar", Window::Rectangular),
    ] {
        let framing = Framing::new(512, 160)
            .with_window(window)
            .with_window_samples(401);
        check_framed(name, Source::Magnitude, framing, 1e-5);
    }
    check_framed(
        "uncentred",
        Source::Magnitude,
        Framing::new(401, 100).with_padding(Padding::None),
        1e-5,
    );
    let reflected = Recipe::new(RATE_HZ, [Source::Magnitude.into()])
        .with_framing(Framing::new(4096, 1000).with_padding(Padding::Reflect));
    compare(
        "reflected",
        &extract(&reflected, music().slice_axis(Axis(1), (..9000).into())),
        1e-5,
    );
}

#[test]
fn complex_transforms() {
    let stft = Stft::new(&Framing::for_rate(RATE_HZ)).unwrap();
    let spectra = stft.forward(&music()).unwrap();
    compare("stft_imaginary", &spectra.mapv(|bin| bin.im), 1e-5);
    let without_phase = spectra.mapv(|bin| Complex32::from(bin.norm()));
    let nearest = stft.inverse(without_phase.view(), music().ncols()).unwrap();
    compare("istft", &nearest.insert_axis(Axis(1)), 1e-4);

    let cqt = Cqt::for_rate(RATE_HZ);
    let bins = ConstantQ::new(&cqt, RATE_HZ, 512)
        .unwrap()
        .forward(&music())
        .unwrap();
    compare("cqt_imaginary", &bins.mapv(|bin| bin.im), 2e-3);
    compare("paper_cqt", &bins.mapv(|bin| bin.re), 2e-3);
    check(
        "cqt_imaginary",
        Feature::cqt(cqt.with_part(Part::Imaginary)),
        2e-3,
    );
}

#[test]
fn the_main_features_at_low_usual_and_high_rates() {
    for rate_hz in [8000, 44_100, 96_000] {
        let thesis = Thesis::new(rate_hz);
        for (name, feature, tolerance) in [
            ("mel", thesis.mel(), 1e-5),
            ("mfcc", thesis.mfcc(), 1e-5),
            ("cqt", thesis.cqt(), 2e-3),
            ("cens", thesis.cens(), 1e-2),
        ] {
            let ours = extract(&Recipe::new(rate_hz, [feature]), &music());
            compare(&format!("{name}_{rate_hz}"), &ours, tolerance);
        }
    }
}

#[test]
fn decibels_cepstra_and_deltas() {
    let thesis = Thesis::new(RATE_HZ);
    let htk = Mel::new(40, 0.0, 11_025.0)
        .with_scale(MelScale::Htk)
        .with_unit_area(false);
    check_framed("htk", Feature::mel(htk), Framing::new(400, 160), 1e-5);
    check(
        "amplitude_db",
        Feature::from(Source::Magnitude).then(Step::AmplitudeToDb(Floor::EachChannel(60.0))),
        1e-5,
    );
    check("log_mel", thesis.log_mel(), 1e-5);
    check("db_mfcc", thesis.db_mfcc(), 1e-3);
    check("signed_db_mfcc", thesis.signed_db_mfcc(), 1e-4);
    check(
        "odd_mfcc",
        Feature::mfcc(Mel::new(23, 0.0, 11_025.0), 23),
        1e-5,
    );
    check("delta", thesis.mfcc().then(Step::delta(1)), 1e-4);
    check(
        "third_delta",
        thesis.mfcc().then(Step::Delta { order: 3, width: 7 }),
        1e-4,
    );
}

#[test]
fn single_rows() {
    check("centroid", Source::Centroid, 1e-5);
    check("spread", Source::Spread, 1e-5);
    check("roll_off", Source::RollOff(0.85), 1e-4);
    check("rms", Source::Rms, 1e-6);
    check("zcr", Source::ZeroCrossingRate { centred: false }, 0.0);
    check(
        "centred_zcr",
        Source::ZeroCrossingRate { centred: true },
        0.0,
    );
    check("lpc", Source::Lpc(20), 1e-6);
}

#[test]
fn pitch() {
    let tuning = |bins| estimate_tuning(&music(), RATE_HZ, bins).unwrap() as f32;
    compare("tuning", &array![[[tuning(12), tuning(36)]]], 1e-6);
    check("chroma", Feature::chroma(Tuning::Estimated), 1e-5);
    check(
        "chroma_cqt",
        Feature::chroma_cqt(Cqt::for_chroma(RATE_HZ)),
        2e-3,
    );
    check(
        "chroma_from_a",
        Feature::chroma_cqt(Cqt::new(55.0, 120, 24).with_tuning(Tuning::Bins(0.2))),
        1e-2,
    );
    check_framed(
        "cqt_odd_hop",
        Feature::cqt(Cqt::new(110.0, 50, 12)),
        Framing::new(2048, 220),
        2e-3,
    );
    let thesis = Thesis::new(RATE_HZ);
    check_framed(
        "cqt_reflected",
        thesis.cqt(),
        Framing::new(2048, 512).with_padding(Padding::Reflect),
        2e-3,
    );
    check("cqt_max_norm", thesis.with_max_norm().cqt(), 2e-3);
    check("cens_max_norm", thesis.with_max_norm().cens(), 1e-2);
}

/// Here the way that librosa's resampler treats the ends is a large share of the result.
#[test]
fn the_cqt_of_a_short_excerpt() {
    let recipe = Recipe::new(RATE_HZ, [Thesis::new(RATE_HZ).cqt()]);
    compare(
        "cqt_excerpt",
        &extract(&recipe, music().slice_axis(Axis(1), (5000..7001).into())),
        5e-4,
    );
}

#[test]
fn stereo_position() {
    let recipe = Recipe::new(RATE_HZ, [Thesis::new(RATE_HZ).stereo_position()]);
    let position = extract(&recipe, &music());
    compare("level_difference", &position.select(Axis(0), &[0]), 1e-4);
    compare("coherence", &position.select(Axis(0), &[1]), 1e-4);
}

#[test]
fn the_inputs_of_the_thesis() {
    let (paper, thesis) = (Thesis::paper(RATE_HZ), Thesis::new(RATE_HZ));
    check("paper_mfcc", paper.mfcc(), 1e-5);
    check("paper_cqt", paper.cqt(), 2e-3);
    compare(
        "paper_image",
        &extract(&paper.image([paper.log_mel()]), &music()),
        1e-3,
    );
    let fused = thesis.fused_image(&[Thesis::log_mel, Thesis::db_mfcc, Thesis::cqt]);
    compare("fused_image", &extract(&fused, &music()), 1e-3);

    let vector = extract(&paper.vector(), &music());
    compare(
        "paper_mfcc",
        &vector.slice_axis(Axis(1), (..40).into()).to_owned(),
        1e-5,
    );
    compare("zcr", &vector.select(Axis(1), &[136]), 0.0);
}

#[test]
fn the_summaries_of_the_irmas_paper() {
    let summarise = |summaries: &[Summary]| extract(&Recipe::irmas(RATE_HZ, summaries), &music());
    compare("mfcc_means", &summarise(&[Summary::MfccMeans]), 1e-5);
    compare(
        "mfcc_delta_means",
        &summarise(&[Summary::MfccDeltaMeans, Summary::MfccSecondDeltaMeans]),
        1e-4,
    );
    compare(
        "mfcc_covariance",
        &summarise(&[Summary::MfccCovariance]),
        1e-5,
    );
    compare("bark_means", &summarise(&[Summary::BarkEnergies]), 1e-5);

    // The columns differ widely in size, so each is judged alone.
    let recipe = Recipe::irmas(
        RATE_HZ,
        &[Summary::ShortTermStatistics, Summary::MfccCovariance],
    );
    let ours = extract(&recipe, music().slice_axis(Axis(1), (..-3000).into()));
    assert_eq!(ours.dim(), (1, 68 + 91, 1));
    for (column, (ours, theirs)) in ours.iter().zip(&EXPECTED["short_term"].values).enumerate() {
        assert!(
            (ours / theirs - 1.0).abs() < 1e-4,
            "column {column}: {ours}, not {theirs}"
        );
    }
}
