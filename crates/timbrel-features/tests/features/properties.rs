//! What holds for any settings and any signal.

use ndarray::{Array2, Array3, Axis, ShapeBuilder, concatenate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use timbrel_features::{
    Channels, Cqt, Extractor, Feature, Floor, Framing, Mel, Padding, Recipe, ShortTerm, Source,
    Step, Stft, Thesis, Tuning, Window,
};

use crate::music;

/// The start of the music, which is never silent.
fn excerpt(samples: usize) -> Array2<f32> {
    music().slice_axis(Axis(1), (..samples).into()).to_owned()
}

fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![
        (6..11_u32).prop_map(|exponent| 1_usize << exponent),
        64..700_usize
    ]
}

fn paddings() -> impl Strategy<Value = Padding> {
    prop::sample::select(vec![Padding::Zeros, Padding::Reflect, Padding::None])
}

fn streamable() -> impl Strategy<Value = Vec<Feature>> {
    let mel = Mel::new(12, 0.0, 4000.0);
    let mfcc = Feature::mfcc(mel, 5).with_floor(Floor::None);
    let features = vec![
        Feature::mel(mel),
        mfcc.clone(),
        mfcc.then(Step::delta(1)).then(Step::delta(2)),
        Feature::stereo_position(mel),
        Feature::chroma(Tuning::A440),
        Feature::cqt(Cqt::new(60.0, 40, 12)),
        Feature::cens(Cqt::new(220.0, 72, 24)),
        Source::Flux.into(),
        Source::Spread.into(),
        Source::Rms.into(),
        Source::ShortTerm(ShortTerm::EnergyEntropy).into(),
        Source::ZeroCrossingRate { centred: false }.into(),
        Source::ZeroCrossingRate { centred: true }.into(),
    ];
    prop::sample::subsequence(features, 1..3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn streaming_equals_batch_bit_for_bit(
        features in streamable(),
        size in sizes(),
        hop in prop_oneof![Just(16_usize), Just(128), 20..900_usize],
        padding in paddings(),
        samples in prop_oneof![1..700_usize, 700..18_000_usize],
        blocks in prop::collection::vec(prop_oneof![0..4_usize, 0..5000_usize], 0..8),
        last_block in 200..3000_usize,
    ) {
        let has_cqt = features.iter().any(|feature| matches!(feature.source, Source::Cqt(_)));
        let padding = if has_cqt && padding == Padding::None { Padding::Zeros } else { padding };
        let recipe = Recipe::new(8000, features).with_channels(Channels::Stereo);
        let extractor = Extractor::new(&recipe.with_framing(Framing::new(size, hop).with_padding(padding)))?;
        let signal = excerpt(samples);

        let (mut stream, mut rest, mut parts) = (extractor.stream()?, signal.view(), Vec::new());
        for length in blocks.into_iter().chain([last_block]).cycle() {
            let block;
            (block, rest) = rest.split_at(Axis(1), length.min(rest.ncols()));
            parts.push(stream.push(block)?);
            if rest.is_empty() {
                break;
            }
        }
        parts.push(stream.finish()?);
        let parts: Vec<_> = parts.iter().map(|part| part.view()).collect();
        prop_assert!(concatenate(Axis(2), &parts)? == extractor.extract(&signal)?);
    }

    #[test]
    fn the_inverse_stft_restores_the_signal(
        size in sizes(),
        hop_share in 0.03..0.3,
        window in prop::sample::select(vec![Window::Hann, Window::Hamming, Window::Blackman, Window::Rectangular]),
        padding in prop::sample::select(vec![Padding::Zeros, Padding::Reflect]),
        samples in 1..9000_usize,
    ) {
        let framing = Framing::new(size, (hop_share * size as f64) as usize).with_window(window).with_padding(padding);
        let (stft, signal) = (Stft::new(&framing)?, excerpt(samples));
        let restored = stft.inverse(stft.forward(&signal)?.view(), samples)?;
        prop_assert!((restored - signal).iter().all(|error| error.abs() < 2e-6));
    }
}

#[test]
fn a_settled_recipe_streams_the_frames_of_the_whole_signal() {
    let thesis = Thesis::paper(22_050);
    let amplitudes = thesis
        .cqt()
        .then(Step::AmplitudeToDb(Floor::EachChannel(30.0)));
    let [vector, image, others, summaries] = crate::all_recipes(22_050);
    let recipes = [vector, image, others, Recipe::new(22_050, [amplitudes])];
    // The quiet channel has a floor of its own, and at 6143 samples the CQT has one more frame.
    let uneven = music() * ndarray::array![[1.0], [0.01]];
    for signal in [uneven, excerpt(6143), excerpt(1), Array2::zeros((2, 3000))] {
        let blocks = || signal.axis_chunks_iter(Axis(1), 2500);
        for recipe in &recipes {
            let whole = Extractor::new(recipe).unwrap();
            let settled = whole.settle(|survey| blocks().try_for_each(|block| survey.push(block)));
            let mut stream = settled.unwrap().stream().unwrap();
            let mut parts: Vec<_> = blocks().map(|block| stream.push(block).unwrap()).collect();
            parts.push(stream.finish().unwrap());
            let parts: Vec<_> = parts.iter().map(|part| part.view()).collect();
            let streamed = concatenate(Axis(2), &parts).unwrap();
            assert!(streamed == whole.extract(&signal).unwrap(), "{recipe}");
        }
    }
    let summaries = Extractor::new(&summaries).unwrap();
    assert!(summaries.settle(|survey| survey.push(&[0.5])).is_err());
}

#[test]
fn a_floor_is_the_same_for_a_view_and_inside_a_recipe() {
    let mel = Mel::for_rate(22_050).with_bands(41);
    let uneven = music() * ndarray::array![[1.0], [0.01]];
    let of = |feature| crate::extract(&Recipe::new(22_050, [feature]), &uneven);
    let powers = of(Feature::mel(mel));
    let mut scattered = Array3::zeros(powers.raw_dim().f());
    scattered.assign(&powers);
    for floor in [Floor::EachChannel(30.0), Floor::AllChannels(30.0)] {
        let inside = of(Feature::log_mel(mel).with_floor(floor));
        for view in [powers.view(), scattered.view()] {
            assert!(Step::PowerToDb(floor).apply(view).unwrap() == inside);
        }
    }
    for floors in [vec![], vec![0.0], vec![f32::NAN], vec![1.0; 3]] {
        assert!(Step::PowerToDbAbove(floors).apply(powers.view()).is_err());
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_nothing() {
    let long = concatenate(Axis(1), &[music().view(); 30]).unwrap();
    for recipe in crate::all_recipes(22_050) {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| crate::extract(&recipe, &long))
        };
        assert!(on(1) == on(3), "{recipe}");
    }
}
