//! Recipes as text, and how they join features and channels.

use ndarray::{Axis, concatenate, stack};
use timbrel_features::{
    Channels, Error, Extractor, Feature, Floor, Framing, Mel, Recipe, Source, Step, Thesis, Tuning,
};

use crate::{all_recipes, extract, music};

/// Model files hold this text, so it must never change.
#[test]
fn the_text_of_a_recipe_is_fixed() {
    let recipe = Recipe::new(16_000, [Feature::mel(Mel::new(96, 30.0, 8000.0))])
        .with_channels(Channels::Mono)
        .with_framing(Framing::new(1024, 384));
    let text = concat!(
        r#"{"version":1,"rate_hz":16000,"channels":"mono","framing":{"fft_samples":1024,"#,
        r#""hop_samples":384,"window":"hann","window_samples":1024,"padding":"zeros"},"#,
        r#""features":[{"source":{"mel":{"bands":96,"min_hz":30.0,"max_hz":8000.0,"#,
        r#""scale":"slaney","unit_area":true}},"steps":[]}]}"#
    );
    assert_eq!(recipe.to_string(), text);
    assert_eq!(text.parse(), Ok(recipe));
}

#[test]
fn every_recipe_survives_its_text() {
    for recipe in all_recipes(44_100) {
        assert_eq!(recipe.to_string().parse().as_ref(), Ok(&recipe));
        let edited = serde_json::to_string_pretty(&recipe)
            .unwrap()
            .replace('\n', "\r\n");
        assert_eq!(format!("\u{feff}{edited}").parse(), Ok(recipe));
    }
}

#[test]
fn newer_and_unknown_texts_are_refused() {
    let newer = r#"{"anything":[],"version":2}"#.parse::<Recipe>();
    assert_eq!(
        newer,
        Err(Error::NewerRecipe {
            version: 2,
            supported: 1
        })
    );
    let text = Thesis::new(44_100).vector().to_string();
    for (good, bad) in [("\"bands\"", "\"bnads\""), ("hann", "kaiser")] {
        let error = text.replace(good, bad).parse::<Recipe>().unwrap_err();
        assert!(error.to_string().contains(bad.trim_matches('"')), "{error}");
    }
    assert!(matches!(
        "".parse::<Recipe>(),
        Err(Error::RecipeText { .. })
    ));
}

#[test]
fn features_are_the_same_together_alone_and_from_a_spectrogram() {
    let thesis = Thesis::new(22_050);
    let features = [
        thesis.mfcc().then(Step::delta(1)),
        thesis.mel(),
        Source::Flux.into(),
        thesis.log_mel(),
        Feature::chroma(Tuning::Estimated),
        thesis.mfcc(),
        thesis.mel(),
    ];
    // Long enough for several tasks.
    let recipe = |features: &[Feature]| {
        Recipe::new(22_050, features.to_vec()).with_framing(Framing::new(2048, 20))
    };
    let alone = features
        .clone()
        .map(|feature| extract(&recipe(&[feature]), &music()));
    let together = extract(&recipe(&features), &music());
    assert_eq!(
        together,
        concatenate(Axis(1), &alone.each_ref().map(|values| values.view())).unwrap()
    );

    let power = extract(&recipe(&[Source::Power.into()]), &music());
    let column_major = power.t().as_standard_layout().into_owned().reversed_axes();
    let extractor = Extractor::new(&recipe(&features)).unwrap();
    assert_eq!(
        extractor.extract_from_power(column_major.view()).unwrap(),
        together
    );

    let with_cross = extract(&recipe(&[thesis.mel(), thesis.stereo_position()]), &music());
    assert_eq!(with_cross.slice_axis(Axis(1), (..256).into()), alone[1]);
}

#[test]
fn channels_are_kept_mixed_or_doubled() {
    let music = music();
    let recipe = |channels| Recipe::new(22_050, [Source::Centroid.into()]).with_channels(channels);
    let (left, right) = (music.row(0), music.row(1));
    let three = stack(Axis(0), &[left, right, left]).unwrap();
    let each = extract(&recipe(Channels::Each), &three);
    assert_eq!(
        each.select(Axis(0), &[1]),
        extract(&recipe(Channels::Each), right)
    );
    assert_eq!(
        each.select(Axis(0), &[0, 2]),
        extract(&recipe(Channels::Stereo), left)
    );
    let mean = (&left + &right) / 2.0;
    assert_eq!(
        extract(&recipe(Channels::Mono), &music),
        extract(&recipe(Channels::Each), &mean)
    );
    let error = Extractor::new(&recipe(Channels::Stereo))
        .unwrap()
        .extract(&three)
        .unwrap_err();
    assert!(error.to_string().contains("3 channels"), "{error}");
}

#[test]
fn a_minute_gives_the_vector_of_the_thesis() {
    let minute: Vec<f32> = music()
        .row(0)
        .iter()
        .copied()
        .cycle()
        .take(60 * 44_100)
        .collect();
    let vector = extract(&Thesis::paper(44_100).vector(), &minute);
    assert_eq!(vector.dim(), (2, 137, 5168));
    assert!(vector[[0, 136, 5163]] > 0.0);
    assert!((5164..5168).all(|frame| vector[[0, 136, frame]] == 0.0));
}

#[test]
fn mfccs_equal_their_steps_applied_to_arrays_and_views() {
    // Several tasks, and a last vector of frames that is not full.
    let long = ndarray::concatenate(ndarray::Axis(1), &[music().view(); 20]).unwrap();
    let mel = Mel::for_rate(22_050).with_bands(41);
    let powers = extract(&Recipe::new(22_050, [Feature::mel(mel)]), &long);
    for floor in [
        Floor::None,
        Floor::EachChannel(30.0),
        Floor::AllChannels(30.0),
    ] {
        let decibels = Step::PowerToDb(floor).apply(powers.view()).unwrap();
        assert!(decibels == Step::PowerToDb(floor).apply(powers.clone()).unwrap());
        let recipe = Recipe::new(22_050, [Feature::mfcc(mel, 13).with_floor(floor)]);
        assert!(extract(&recipe, &long) == Step::Dct(13).apply(decibels).unwrap());
    }
}
