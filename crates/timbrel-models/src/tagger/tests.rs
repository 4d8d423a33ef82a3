use ndarray::{Array2, Array3, ArrayView2, Axis, concatenate};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::tags::whole_score;
use crate::{Architecture, Clip, Error, Head, Model, Network, Tagger, Tags, Window};

const RATE_HZ: usize = 1000;

/// A random network on the samples themselves, so that any change to a clip changes its scores.
fn tagger(channels: usize) -> Tagger {
    let clip = Clip {
        rate_hz: RATE_HZ as u32,
        channels,
        samples: 3 * RATE_HZ,
    };
    let network = Network::new(
        Architecture::dense(channels * clip.samples, &[16], 2, Head::Sigmoid),
        1,
    )
    .unwrap();
    Tagger::new(
        Model::new(network, ["a", "b"], "samples")
            .unwrap()
            .with_clip(clip)
            .unwrap(),
    )
    .unwrap()
}

fn features(clip: ArrayView2<f32>) -> Result<Array3<f32>, Error> {
    Ok(clip.to_shape((1, clip.len(), 1)).unwrap().into_owned())
}

fn tag(parts: &[&Array2<f32>]) -> Tags {
    let signal = concatenate(
        Axis(1),
        &parts.iter().map(|part| part.view()).collect::<Vec<_>>(),
    )
    .unwrap();
    tagger(signal.nrows())
        .tag("samples", signal.view(), features)
        .unwrap()
}

fn noise(channels: usize, samples: usize, seed: u64) -> Array2<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn((channels, samples), || random.random::<f32>() - 0.5)
}

fn window_scores(tags: &Tags) -> Vec<f32> {
    tags.windows
        .iter()
        .flat_map(|window| window.scores.clone())
        .collect()
}

fn assert_close(left: &[f32], right: &[f32], tolerance: f32) {
    assert_eq!(left.len(), right.len());
    assert!(
        left.iter()
            .zip(right)
            .all(|(left, right)| (left - right).abs() <= tolerance),
        "{left:?} {right:?}"
    );
}

#[test]
fn any_blocks_give_the_result_of_the_whole() {
    for seed in 0..20 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let channels = 1 + seed as usize % 2;
        let parts: Vec<_> = (0..6)
            .map(|part| {
                noise(channels, random.random_range(1..7000), seed + part)
                    * ((seed / 2 + part) % 2) as f32
            })
            .collect();
        let whole = tag(&parts.iter().collect::<Vec<_>>());
        let tagger = tagger(channels);
        let (mut listener, mut heard) = (tagger.listen("samples", features).unwrap(), Vec::new());
        for part in &parts {
            for block in part.axis_chunks_iter(Axis(1), random.random_range(1..4000)) {
                heard.extend_from_slice(listener.push(block).unwrap());
            }
        }
        let streamed = listener.finish().unwrap();
        assert!(streamed.windows.starts_with(&heard) && streamed.windows.len() <= heard.len() + 1);
        assert_eq!(streamed.seconds, whole.seconds);
        assert_close(&window_scores(&streamed), &window_scores(&whole), 1e-6);
    }
}

#[test]
fn windows_cover_the_sound_to_its_end() {
    let tags = tag(&[&Array2::zeros((1, 500)), &noise(1, 5400, 0)]);
    let spans: Vec<_> = tags
        .windows
        .iter()
        .map(|window| (window.start_seconds, window.end_seconds))
        .collect();
    assert_eq!(spans, [(0.5, 3.5), (1.5, 4.5), (2.5, 5.5), (2.9, 5.9)]);
}

#[test]
fn silence_level_and_offset_change_no_score() {
    for samples in [100, 1700, 8500] {
        let (mut sound, silence) = (noise(1, samples, 0), Array2::zeros((1, 30_123)));
        (sound[[0, 0]], sound[[0, samples - 1]]) = (0.0, 0.0);
        let plain = tag(&[&sound]);
        let padded = tag(&[&silence, &sound, &silence]);
        assert!(plain.scores.iter().all(|&score| score > 0.0));
        assert_close(&window_scores(&padded), &window_scores(&plain), 1e-6);

        assert_close(
            &tag(&[&(&sound * 32_768.0 + 1e5)]).scores,
            &plain.scores,
            1e-3,
        );
    }
}

#[test]
fn a_signal_that_never_moves_holds_nothing() {
    for signal in [
        Array2::zeros((1, 9000)),
        Array2::ones((1, 9000)),
        noise(1, 9000, 0) * 6e-5,
        noise(1, 1, 0),
        Array2::from_shape_fn((1, 9000), |(_, n)| f32::from(n == 500 || n == 1500)),
    ] {
        let tags = tag(&[&signal]);
        assert_eq!(
            (tags.scores, tags.present, tags.segments),
            (vec![0.0; 2], vec![false; 2], vec![])
        );
    }
}

#[test]
fn bad_blocks_and_other_recipes_are_refused() {
    let tagger = tagger(1);
    assert!(matches!(
        tagger.listen("mel", features),
        Err(Error::Recipe { .. })
    ));
    let mut listener = tagger.listen("samples", features).unwrap();
    let mut block = noise(1, 2000, 0);
    listener.push(block.view()).unwrap();
    block[[0, 500]] = f32::NAN;
    assert!(
        listener
            .push(block.view())
            .unwrap_err()
            .to_string()
            .contains("2.500 s is NaN")
    );
    assert!(
        listener
            .push(noise(2, 10, 0).view())
            .unwrap_err()
            .to_string()
            .contains("(2, 10)")
    );
    assert_eq!(listener.finish().unwrap().seconds, 2.0);
}

#[test]
fn a_solo_is_found_and_a_long_file_collects_no_false_alarms() {
    let solo = (0..300).map(|second| {
        if (100..115).contains(&second) {
            0.9
        } else {
            0.05
        }
    });
    assert!(whole_score(solo.collect(), 1.0) > 0.6);
    // A score that wavers around 0.25 has its peaks in any long signal.
    for seconds in [10, 180, 7200] {
        let mut random = ChaCha8Rng::seed_from_u64(seconds);
        let wavering = (0..seconds).map(|_| random.random_range(0.0..0.5));
        assert!(whole_score(wavering.collect(), 1.0) < 0.35, "{seconds}");
    }
    for seconds in [300, 7200, 72_000] {
        let slips = (0..seconds).map(|second| if second % 1000 < 2 { 0.99 } else { 0.05 });
        assert!(whole_score(slips.collect(), 1.0) < 0.3, "{seconds}");
    }
    assert!((whole_score(vec![0.2, 0.4, 0.9], 1.0) - 0.5).abs() < 1e-6);
}

#[test]
fn segments_lie_where_the_class_plays_and_not_where_its_windows_reach() {
    let window = |second: i32| {
        let overlaps = |from: i32, to: i32| second < to && second + 3 > from;
        let score = if overlaps(10, 20) || overlaps(40, 55) {
            0.95
        } else {
            0.03
        };
        Window {
            start_seconds: second.into(),
            end_seconds: (second + 3).into(),
            level_db: -20.0,
            scores: vec![score, 0.03],
        }
    };
    let tags = Tags::new(
        tagger(1).model(),
        60.0,
        1.0,
        (0..58).map(window).collect(),
        Vec::new(),
    );
    assert_eq!(tags.instruments().collect::<Vec<_>>(), ["a"]);
    let spans: Vec<_> = tags
        .segments
        .iter()
        .map(|segment| (segment.class, segment.start_seconds, segment.end_seconds))
        .collect();
    assert_eq!(spans, [(0, 10.0, 20.0), (0, 40.0, 55.0)]);
}

#[test]
fn hiss_and_a_stray_noise_do_not_dilute_the_music() {
    let window = |start: i32, seconds, level_db, score| Window {
        start_seconds: start.into(),
        end_seconds: f64::from(start) + seconds,
        level_db,
        scores: vec![score; 2],
    };
    let hiss = (0..30).map(|start| window(start, 3.0, -60.0, 0.05));
    let music = (30..38).map(|start| window(start, 3.0, -20.0, 0.9));
    let windows = hiss
        .chain(music)
        .chain([window(50, 0.05, -10.0, 0.1)])
        .collect();
    assert_close(
        &Tags::new(tagger(1).model(), 60.0, 1.0, windows, Vec::new()).scores,
        &[0.9; 2],
        1e-6,
    );
}

#[test]
fn calibration_finds_the_true_probabilities_and_distrusts_a_class_at_chance() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let network = Network::new(Architecture::dense(4, &[], 2, Head::Sigmoid), 0).unwrap();
    let model = Model::new(network, ["a", "b"], "four").unwrap();
    let inputs = noise(8000, 4, 0) * 30.0;
    let scores = model.predict("four", inputs.view()).unwrap();
    let truthful =
        scores.mapv(|score| (1.0 + (1.0 - 0.5 * (score / (1.0 - score)).ln()).exp()).recip());
    let mut truth = truthful.mapv(|chance| Some(random.random::<f32>() < chance));

    let calibrated = model
        .clone()
        .calibrated(scores.view(), truth.view(), &[0.0; 2])
        .unwrap();
    let errors = calibrated.predict("four", inputs.view()).unwrap() - &truthful;
    assert!(errors.iter().all(|error| error.abs() < 0.03));

    assert_eq!(calibrated.thresholds()[0], calibrated.thresholds()[1]);

    let strict = model
        .clone()
        .calibrated(scores.view(), truth.view(), &[0.99, 0.0])
        .unwrap();
    assert!(strict.thresholds()[0] > calibrated.thresholds()[0]);
    assert_eq!(strict.thresholds()[1], calibrated.thresholds()[1]);

    truth
        .column_mut(1)
        .mapv_inplace(|_| Some(random.random::<f32>() < 0.3));
    let thresholds = |precisions: &[f64]| {
        let model = model
            .clone()
            .calibrated(scores.view(), truth.view(), precisions);
        model.map(|model| model.thresholds().to_vec())
    };
    assert_eq!(thresholds(&[0.5; 2]).unwrap()[1], 0.995);
    assert!(thresholds(&[0.5, 0.0]).unwrap()[1] <= 0.5);
    for wrong in [&[0.5][..], &[0.5, 1.5], &[0.5, f64::NAN]] {
        assert!(
            thresholds(wrong)
                .unwrap_err()
                .to_string()
                .contains("precisions")
        );
    }
}

#[test]
fn classes_share_the_best_threshold_unless_they_cannot_be_trusted() {
    let network = Network::new(Architecture::dense(4, &[], 3, Head::Sigmoid), 0).unwrap();
    let model = Model::new(network, ["a", "shy", "unchecked"], "four").unwrap();
    // These are true probabilities. Reporting from 0.47 on gives an F1 of 0.81, and from 0.9 on 0.75.
    let level = |row: usize| [0.02_f32, 0.47, 0.9][row % 3];
    let is_present = |row: usize| ((row / 3 % 100) as f32) < (100.0 * level(row)).round();
    let scores = Array2::from_shape_fn((30_000, 3), |(row, class)| match class {
        0 => level(row),
        _ => 0.02,
    });
    let truth = Array2::from_shape_fn(scores.dim(), |(row, class)| {
        [Some(is_present(row)), Some(row % 50 == 0), None][class]
    });
    let thresholds = |precisions: [f64; 3]| {
        let model = model
            .clone()
            .calibrated(scores.view(), truth.view(), &precisions);
        model.unwrap().thresholds().to_vec()
    };
    assert_eq!(thresholds([0.5; 3]), [0.45; 3]);
    assert_eq!(thresholds([0.8; 3]), [0.5, 0.995, 0.995]);
}

#[test]
fn a_small_validation_gives_a_strict_class_the_first_threshold_without_an_alarm() {
    let network = Network::new(Architecture::dense(4, &[], 2, Head::Sigmoid), 0).unwrap();
    let model = Model::new(network, ["strict", "usual"], "four").unwrap();
    // These are true probabilities: 30 sure examples, 10 of which 6 are right, and 260 without.
    let example = |row: usize| match row {
        ..30 => (0.999, true),
        30..40 => (0.62, row < 36),
        _ => (0.001, false),
    };
    let scores = Array2::from_shape_fn((300, 2), |(row, _)| example(row).0);
    let truth = Array2::from_shape_fn((300, 2), |(row, _)| Some(example(row).1));
    let model = model.calibrated(scores.view(), truth.view(), &[0.99, 0.5]);
    assert_eq!(model.unwrap().thresholds(), [0.65, 0.5]);
}

#[test]
fn a_few_sure_reports_among_many_examples_do_not_show_a_strict_precision() {
    let network = Network::new(Architecture::dense(4, &[], 2, Head::Sigmoid), 0).unwrap();
    let model = Model::new(network, ["strict", "usual"], "four").unwrap();
    let example = |row: usize| match row {
        ..30 => (0.999, true),
        30..530 => (0.62, row < 340),
        _ => (0.001, false),
    };
    let scores = Array2::from_shape_fn((900, 2), |(row, _)| example(row).0);
    let truth = Array2::from_shape_fn((900, 2), |(row, _)| Some(example(row).1));
    let model = model.calibrated(scores.view(), truth.view(), &[0.99, 0.5]);
    assert_eq!(model.unwrap().thresholds(), [0.995, 0.5]);
}

#[test]
fn the_pretrained_model_is_small_and_has_the_ten_classes() {
    let model = Model::pretrained();
    assert_eq!(
        model.classes().join(" "),
        "bass brass drums guitars organ piano strings synth vocals woodwinds"
    );
    assert!(model.to_bytes().len() < 5_000_000);
}
