//! Odd signals give finite values, and bad ones an error with the value and the cure.

use ndarray::{Array2, Array3};
use timbrel_features::{
    Channels, Complex32, ConstantQ, Cqt, Error, Extractor, Feature, Floor, Framing, Layout, Mel,
    Padding, Recipe, Signal, Source, Step, Stft, Summary, Thesis, Tuning, estimate_tuning,
};

use crate::{all_recipes, extract, music};

const RATE_HZ: u32 = 44_100;

#[track_caller]
fn says<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("it must be refused").to_string();
    assert!(message.contains(words), "{message}");
}

fn plan(feature: impl Into<Feature>, framing: Framing) -> Result<Extractor, Error> {
    Extractor::new(&Recipe::new(RATE_HZ, [feature.into()]).with_framing(framing))
}

#[test]
fn defaults_give_finite_values_at_every_rate() {
    let loudest = (0..5000)
        .map(|n| if n % 7 < 5 { 1e10 } else { -1e10 })
        .collect();
    let signals = [
        vec![0.3],
        vec![0.1, -0.2, 0.4],
        vec![0.0; 5000],
        vec![1.0; 5000],
        vec![1e-42; 600],
        loudest,
    ];
    for rate_hz in [
        8000, 11_025, 16_000, 22_050, 32_000, 48_000, 64_000, 88_200, 192_000, 384_000,
    ] {
        for recipe in all_recipes(rate_hz) {
            let extractor = Extractor::new(&recipe).unwrap();
            for signal in &signals {
                let values = extractor.extract(signal).unwrap();
                assert!(
                    !values.is_empty() && values.iter().all(|value| value.is_finite()),
                    "{} in {recipe}",
                    signal[0]
                );
            }
        }
    }
}

#[test]
fn a_bad_sample_is_found_wherever_it_is() {
    let sparse = Recipe::new(RATE_HZ, [Source::Rms.into()])
        .with_framing(Framing::new(4, 9).with_padding(Padding::None));
    let extractors: Vec<_> = all_recipes(RATE_HZ)
        .iter()
        .chain([&sparse])
        .map(|recipe| Extractor::new(recipe).unwrap())
        .collect();
    for (index, value) in [
        (0, f32::NAN),
        (4614, f32::NEG_INFINITY),
        (music().ncols() - 1, 2e10),
    ] {
        let mut signal = music();
        signal[[1, index]] = value;
        let words = format!("sample {index} of channel 1 is {value:e}");
        extractors
            .iter()
            .for_each(|extractor| says(extractor.extract(&signal), &words));
        says(
            Stft::new(&Framing::new(64, 16)).unwrap().forward(&signal),
            &words,
        );
        says(
            ConstantQ::new(&Cqt::for_chroma(RATE_HZ), RATE_HZ, 512)
                .unwrap()
                .forward(&signal),
            &words,
        );
        says(estimate_tuning(&signal, RATE_HZ, 12), &words);
    }
}

#[test]
fn a_refused_block_leaves_the_stream_as_it_was() {
    let extractor = plan(Source::Rms, Framing::new(64, 64)).unwrap();
    let mut stream = extractor.stream().unwrap();
    stream.push(&[0.5; 10]).unwrap();
    says(
        stream.push(&[0.1, f32::NAN]),
        "sample 11 of channel 0 is NaN",
    );
    says(stream.push(&Array2::zeros((2, 5))), "2 channels: give 1");
    assert_eq!(stream.finish(), extractor.extract(&[0.5; 10]));
}

#[test]
fn empty_and_misshapen_signals_are_refused() {
    let extractor = plan(Source::Power, Framing::new(64, 64)).unwrap();
    assert_eq!(
        extractor.extract(&[]),
        Err(Error::EmptySignal { channels: 1 })
    );
    assert_eq!(
        extractor.extract(&Array2::zeros((0, 9))),
        Err(Error::EmptySignal { channels: 0 })
    );
    says(extractor.stream().unwrap().finish(), "empty");
    says(extractor.extract(music().t()), "transpose");
    says(
        extractor.extract(&[vec![0.0; 3], vec![0.0; 4]][..]),
        "3 and 4 samples",
    );
    says(
        Signal::interleaved(&[0.0; 5], 2),
        "multiple of its 2 channels",
    );
    let stereo = plan(
        Thesis::new(RATE_HZ).stereo_position(),
        Framing::for_rate(RATE_HZ),
    )
    .unwrap();
    says(stereo.extract(&[0.0]), "needs two");
    says(
        plan(Source::Power, Framing::new(1 << 18, 1))
            .unwrap()
            .extract(&vec![0.0; 100_000]),
        "too large",
    );
}

#[test]
fn empty_mel_bands_are_refused_with_a_size_that_works() {
    let expected = Error::EmptyMelBands {
        empty: 28,
        bands: 256,
        fft_samples: 1024,
        enough_fft_samples: 2048,
    };
    assert_eq!(
        plan(Thesis::new(RATE_HZ).mel(), Framing::new(1024, 512)).unwrap_err(),
        expected
    );
}

#[test]
fn impossible_settings_are_named() {
    let (usual, mel, cqt) = (
        Framing::for_rate(RATE_HZ),
        Mel::for_rate(RATE_HZ),
        Cqt::for_rate(RATE_HZ),
    );
    for (framing, words) in [
        (Framing::new(0, 1), "fft_samples is 0"),
        (Framing::new(usize::MAX, 1), "from 2 to 262144"),
        (Framing::new(64, 0), "hop_samples is 0"),
        (usual.with_window_samples(4096), "window_samples is 4096"),
    ] {
        says(plan(Source::Power, framing), words);
        says(Stft::new(&framing), words);
    }
    let then = |step| Feature::mel(mel).then(step);
    for (feature, words) in [
        (Feature::mel(mel.with_bands(0)), "bands is 0"),
        (
            Feature::mel(Mel::new(8, 0.0, 30_000.0)),
            "max_hz is 30000: use a value from 0 to 22050",
        ),
        (Feature::mel(Mel::new(8, f64::NAN, 100.0)), "min_hz is NaN"),
        (Feature::mel(Mel::new(99, 100.0, 100.001)), "use fewer"),
        (
            Feature::mfcc(mel.with_bands(20), 40),
            "is 40: use a value from 1 to 20",
        ),
        (
            Feature::log_mel(mel).with_floor(Floor::EachChannel(-3.0)),
            "floor is -3",
        ),
        (Feature::cqt(cqt.with_bins(120)), "only 113 filters"),
        (Feature::cqt(Cqt::new(0.0, 12, 12)), "min_hz is 0"),
        (Feature::cqt(Cqt::new(30.0, 12, 0)), "bins_per_octave is 0"),
        (Feature::cens(Cqt::new(30.0, 20, 10)), "multiple of 12"),
        (Feature::chroma(Tuning::Bins(40.0)), "tuning is 40"),
        (Source::RollOff(85.0).into(), "roll_off is 85"),
        (Source::Lpc(0).into(), "lpc is 0"),
        (then(Step::Delta { order: 1, width: 4 }), "odd"),
        (then(Step::delta(0)), "order is 0"),
        (then(Step::StereoPosition), "needs 4 channels"),
        (then(Step::GreyBetween(vec![(1.0, 1.0)])), "rising"),
    ] {
        says(plan(feature, usual), words);
    }
    says(plan(Source::Bark, Framing::new(256, 64)), "use 1024");
    says(
        plan(Feature::cqt(cqt), usual.with_padding(Padding::None)),
        "centred",
    );
    says(
        Extractor::new(&Recipe::new(0, [Source::Rms.into()])),
        "rate_hz is 0",
    );
    says(Extractor::new(&Recipe::new(RATE_HZ, [])), "features is 0");
    says(
        Extractor::new(&Recipe::new(RATE_HZ, [Feature::mel(mel), then(Step::Mean)])),
        "a recipe each",
    );
    says(
        Extractor::new(&Thesis::new(RATE_HZ).vector().with_layout(Layout::Channels)),
        "40 and of 84 rows",
    );
    let stereo = Recipe::new(RATE_HZ, [Feature::stereo_position(mel)]);
    says(
        Extractor::new(&stereo.with_channels(Channels::Mono)),
        "needs two",
    );
}

#[test]
fn a_stream_says_what_needs_the_whole_signal() {
    let thesis = Thesis::new(RATE_HZ);
    for (recipe, words) in [
        (Recipe::new(RATE_HZ, [thesis.mfcc()]), "Floor::None"),
        (Recipe::new(RATE_HZ, [thesis.cens()]), "give the tuning"),
        (thesis.image([thesis.cqt()]), "GreyBetween"),
        (Recipe::irmas(RATE_HZ, &[Summary::BarkEnergies]), "summary"),
        (Recipe::irmas(RATE_HZ, &[Summary::Lpc(4)]), "LPC"),
    ] {
        says(Extractor::new(&recipe).unwrap().stream(), words);
    }
}

#[test]
fn arrays_from_the_caller_are_checked() {
    let (thesis, usual) = (Thesis::new(RATE_HZ), Framing::for_rate(RATE_HZ));
    let mel = plan(thesis.mel(), usual).unwrap();
    let power = extract(&Recipe::new(RATE_HZ, [Source::Power.into()]), &music());
    says(
        plan(thesis.cqt(), usual)
            .unwrap()
            .extract_from_power(power.view()),
        "use `extract`",
    );
    says(
        mel.extract_from_power(Step::PowerToDb(Floor::None).apply(power).unwrap().view()),
        "not decibels",
    );
    says(
        mel.extract_from_power(Array3::ones((1, 513, 4)).view()),
        "513 rows",
    );
    says(
        Step::Mean.apply(Array3::from_elem((1, 2, 2), f32::NAN)),
        "(0, 0, 0) is NaN",
    );
    says(Step::Mean.apply(Array3::zeros((1, 2, 0))), "at least one");

    let mut spectra = Array3::zeros((1, 33, 8));
    let invert = |hop, spectra: &Array3<Complex32>| {
        Stft::new(&Framing::new(64, hop))?.inverse(spectra.view(), 120)
    };
    says(invert(64, &spectra), "gaps");
    spectra[[0, 3, 5]].im = f32::NAN;
    says(invert(16, &spectra), "(0, 3, 5) is NaN");
}

#[test]
fn a_bad_sample_is_found_anywhere_in_a_long_signal() {
    for (fft, hop) in [(32, 4), (32, 16), (32, 17), (32, 50), (30, 4)] {
        for padding in [Padding::Zeros, Padding::None] {
            let framing = Framing::new(fft, hop).with_padding(padding);
            let extractor = plan(Source::Power, framing).unwrap();
            let length = 1100 * hop + 3;
            let edges = [
                0,
                64 * hop - 1,
                512 * hop - 1,
                512 * hop,
                1024 * hop - 1,
                length - 1,
            ];
            for (index, value) in edges.into_iter().zip([f32::NAN, -2e10].into_iter().cycle()) {
                let mut signal = ndarray::Array2::zeros((2, length));
                signal[[1, index]] = value;
                says(
                    extractor.extract(&signal),
                    &format!("sample {index} of channel 1"),
                );
            }
        }
    }
}
