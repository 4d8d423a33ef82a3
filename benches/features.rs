//! Mel and CQT beside the Rust crates that have them, then sizes, planning and threads.
//!
//! `cargo bench --features peers --bench features`. Only the group `threads` uses more than one.

use std::num::NonZeroUsize;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use mel_spec::mel::{BatchLogMelConfig, BatchLogMelSpectrogram};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spectrograms::{
    CqtParams, Magnitude, MelParams, Power, SpectrogramParams, SpectrogramPlanner, StftParams,
    WindowType,
};
use timbrel_features::{Cqt, Extractor, Feature, Framing, Mel, Recipe, Thesis};

// Linked for its allocator, which every side then has.
use common as _;

const RATE_HZ: u32 = 44_100;

/// Two channels of a chord in noise.
fn stereo(seconds: usize) -> Vec<Vec<f32>> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let chord = |n: usize| {
        [0.0187, 0.0374, 0.0471, 0.056]
            .iter()
            .map(|step| (step * (n % 441_000) as f32).sin())
            .sum::<f32>()
    };
    let mut channel = || {
        (0..seconds * RATE_HZ as usize)
            .map(|n| 0.2 * chord(n) + random.random_range(-0.01..0.01))
            .collect()
    };
    vec![channel(), channel()]
}

fn extractor(feature: Feature) -> Extractor {
    Extractor::new(&Recipe::new(RATE_HZ, [feature])).unwrap()
}

fn main_features() -> [(&'static str, Feature); 4] {
    let thesis = Thesis::new(RATE_HZ);
    [
        ("mel", thesis.mel()),
        ("mfcc", thesis.mfcc()),
        ("cqt", thesis.cqt()),
        ("cens", thesis.cens()),
    ]
}

fn time<T>(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    threads: usize,
    mut job: impl FnMut() -> T + Send,
) {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap();
    let mut group = criterion.benchmark_group(group);
    group
        .sampling_mode(SamplingMode::Flat)
        .bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| {
                pool.install(|| {
                    let start = std::time::Instant::now();
                    (0..rounds).for_each(|_| drop(std::hint::black_box(job())));
                    start.elapsed()
                })
            });
        });
}

fn rust_peers(criterion: &mut Criterion, signal: &[Vec<f32>]) {
    let count = |count| NonZeroUsize::new(count).unwrap();
    let frames = StftParams::new(count(2048), count(512), WindowType::Hanning, true).unwrap();
    let frames = SpectrogramParams::new(frames, RATE_HZ.into()).unwrap();
    let each_channel = |job: &mut dyn FnMut(&[f32])| signal.iter().for_each(|channel| job(channel));

    let ours = extractor(Feature::mel(Mel::for_rate(RATE_HZ)));
    time(criterion, "mel", "timbrel", 1, || {
        ours.extract(signal).unwrap()
    });
    // mel_spec always takes the logarithm.
    let ours = extractor(Feature::log_mel(Mel::for_rate(RATE_HZ)));
    time(criterion, "mel", "timbrel-log", 1, || {
        ours.extract(signal).unwrap()
    });
    let peer = BatchLogMelSpectrogram::new(BatchLogMelConfig {
        sample_rate: RATE_HZ as usize,
        n_fft: 2048,
        win_length: 2048,
        hop_length: 512,
        n_mels: 256,
        f_min: 30.0,
        f_max: Some(16_000.0),
        preemphasis: 0.0,
        center: true,
        normalize_per_feature: false,
        ..BatchLogMelConfig::default()
    })
    .unwrap();
    let mut scratch = peer.scratch();
    time(criterion, "mel", "mel_spec", 1, || {
        each_channel(&mut |channel| {
            drop(
                peer.compute_flat_with_scratch(channel, &mut scratch)
                    .unwrap(),
            )
        });
    });
    let bands = MelParams::new(count(256), 30.0, 16_000.0).unwrap();
    time(criterion, "mel", "spectrograms", 1, || {
        let mut peer = SpectrogramPlanner::new()
            .mel_plan::<Power, f32>(&frames, &bands, None)
            .unwrap();
        each_channel(&mut |channel| drop(peer.compute(channel.try_into().unwrap()).unwrap()));
    });

    let cqt = Cqt::for_rate(RATE_HZ);
    let ours = extractor(Feature::cqt(cqt));
    time(criterion, "cqt", "timbrel", 1, || {
        ours.extract(signal).unwrap()
    });
    let peer =
        cqt_rs::Cqt::new(cqt_rs::CqtParams::new(RATE_HZ, cqt.min_hz as f32, 4000.0, 12).unwrap());
    assert_eq!(peer.num_bins(), cqt.bins);
    let mut workspace = peer.workspace();
    time(criterion, "cqt", "cqt-rs", 1, || {
        each_channel(&mut |channel| drop(peer.process_with(&mut workspace, channel, 512).unwrap()));
    });
    let bins = CqtParams::new(count(12), count(7), cqt.min_hz).unwrap();
    time(criterion, "cqt", "spectrograms", 1, || {
        let mut peer = SpectrogramPlanner::new()
            .cqt_plan::<Magnitude, f32>(&frames, &bins, None)
            .unwrap();
        each_channel(&mut |channel| drop(peer.compute(channel.try_into().unwrap()).unwrap()));
    });
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(600))
        .configure_from_args();
    let minute = stereo(60);
    rust_peers(&mut criterion, &minute);

    let (second, ten_minutes) = (stereo(1), stereo(600));
    for (name, feature) in main_features() {
        time(&mut criterion, "plan", name, 1, || {
            extractor(feature.clone())
        });
        let extractor = extractor(feature);
        for (length, signal) in [("1s", &second), ("600s", &ten_minutes)] {
            time(
                &mut criterion,
                "length",
                &format!("{name}-{length}"),
                1,
                || extractor.extract(&signal[..]).unwrap(),
            );
        }
        for threads in [1, 2] {
            time(
                &mut criterion,
                "threads",
                &format!("{name}-{threads}"),
                threads,
                || extractor.extract(&minute[..]).unwrap(),
            );
        }
    }
    for fft in [256, 400, 512, 1024, 2048, 4096, 8192] {
        let mel = Feature::mel(Mel::for_rate(RATE_HZ).with_bands((fft / 8).min(256)));
        let extractor =
            Extractor::new(&Recipe::new(RATE_HZ, [mel]).with_framing(Framing::new(fft, fft / 4)))
                .unwrap();
        time(&mut criterion, "fft", &fft.to_string(), 1, || {
            extractor.extract(&minute[..]).unwrap()
        });
    }
    criterion.final_summary();
}
