use ndarray::{Array2, Axis, concatenate};
use timbrel_features::{Channels, Extractor, Feature, Framing, Mel, Recipe, Source};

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
fn power_equals_realfft_and_streaming_equals_batch() {
    let signal: Vec<f32> = (0..30_000_u64)
        .map(|n| (n * n % 1009) as f32 / 500.0 - 1.0)
        .collect();
    for (size, hop) in [
        (8, 3),
        (16, 40),
        (400, 160),
        (1024, 384),
        (2048, 512),
        (4096, 77),
    ] {
        let recipe =
            Recipe::new(16_000, [Source::Power.into()]).with_framing(Framing::new(size, hop));
        let extractor = Extractor::new(&recipe).unwrap();
        let ours = extractor.extract(&signal).unwrap();
        let padded = [vec![0.0; size / 2], signal.clone(), vec![0.0; size / 2]].concat();
        let fft = realfft::RealFftPlanner::<f32>::new().plan_fft_forward(size);
        let mut expected = Array2::zeros((size / 2 + 1, ours.dim().2));
        for (frame, mut column) in padded
            .windows(size)
            .step_by(hop)
            .zip(expected.columns_mut())
        {
            let hann = |n: usize| {
                (std::f32::consts::PI * n as f32 / size as f32)
                    .sin()
                    .powi(2)
            };
            let mut frame: Vec<f32> = frame.iter().enumerate().map(|(n, x)| x * hann(n)).collect();
            let mut spectrum = fft.make_output_vec();
            fft.process(&mut frame, &mut spectrum).unwrap();
            column
                .iter_mut()
                .zip(spectrum)
                .for_each(|(power, bin)| *power = bin.norm_sqr());
        }
        assert!(
            (&ours - &expected).pow2().sum() < 1e-12 * expected.pow2().sum(),
            "{size}"
        );

        let mut stream = extractor.stream().unwrap();
        let mut blocks: Vec<_> = signal
            .chunks(777)
            .map(|block| stream.push(block).unwrap())
            .collect();
        blocks.push(stream.finish().unwrap());
        let views: Vec<_> = blocks.iter().map(|block| block.view()).collect();
        assert_eq!(concatenate(Axis(2), &views).unwrap(), ours);
    }
}
