//! `trim` and `split` against librosa.

use ndarray::{Array2, Axis, concatenate};
use timbrel_audio::Silence;

use crate::columns;

/// The signal of `make_fixtures.py`.
fn bursts(channels: usize) -> Array2<f32> {
    Array2::from_shape_fn((channels, 60_001), |(channel, n)| {
        let level_db = -13.0 * ((n / (3_001 + 1_700 * channel)).pow(2) % 11 % 7) as f64;
        (10_f64.powf(level_db / 20.0) * (0.11 * n as f64).sin() * f64::from(n > 2_500)) as f32
    })
}

#[test]
fn the_intervals_are_those_of_librosa() {
    for line in include_str!("../librosa.txt").lines() {
        let numbers: Vec<usize> = line.split(' ').map(|x| x.parse().unwrap()).collect();
        let [channels, top_db, frame, hop, start, end, ref ends @ ..] = numbers[..] else {
            panic!("{line}");
        };
        let samples = bursts(channels);
        let silence = Silence::new(top_db as f32)
            .unwrap()
            .frames(frame, hop)
            .unwrap();
        let intervals: Vec<_> = ends.chunks(2).map(|ends| ends[0]..ends[1]).collect();
        assert_eq!(silence.trim(samples.view()), start..end, "{line}");
        assert_eq!(silence.split(samples.view()), intervals, "{line}");
        let parts: Vec<_> = intervals
            .iter()
            .map(|x| columns(&samples, x.start, x.end))
            .collect();
        assert_eq!(
            silence.remove(samples.view()),
            concatenate(Axis(1), &parts).unwrap()
        );
    }
}

#[test]
fn a_stem_below_the_floor_is_silent_throughout() {
    let silence = Silence::new(30.0).unwrap();
    let without_floor = silence.floor_db(f32::NEG_INFINITY).unwrap();
    for stem in [Array2::zeros((2, 60_001)), bursts(2) * 1e-4] {
        assert_eq!(silence.trim(stem.view()), 0..0);
        assert_eq!(silence.remove(stem.view()).dim(), (2, 0));
        assert_eq!(without_floor.trim(stem.view()), 0..60_001);
    }
    let quiet = bursts(2) * 2e-3;
    assert_eq!(silence.split(quiet.view()), silence.split(bursts(2).view()));
    assert_eq!(silence.trim(Array2::zeros((2, 0)).view()), 0..0);
}

#[test]
fn impossible_settings_are_refused() {
    assert!(Silence::new(0.0).is_err() && Silence::new(f32::NAN).is_err());
    assert!(Silence::default().frames(2_048, 0).is_err());
    assert!(Silence::default().floor_db(f32::NAN).is_err());
}
