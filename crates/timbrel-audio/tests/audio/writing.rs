//! WAV files, written and read back.

use ndarray::{Array2, array};
use timbrel_audio::{WavFormat, read, read_mono, write_wav};

#[test]
fn floats_are_kept_and_integers_are_rounded_and_clipped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.wav");
    let samples = array![[0.1, 32_768.0], [-1.5, 0.999_999_9], [0.0, -0.3]];
    for (format, scale) in [
        (WavFormat::Int16, 32_768.0),
        (WavFormat::Int24, 8_388_608.0_f32),
    ] {
        write_wav(&path, samples.view(), 8_000, format).unwrap();
        let expected =
            samples.mapv(|x| (x * scale).round_ties_even().clamp(-scale, scale - 1.0) / scale);
        assert_eq!(read(&path).unwrap().samples, expected);
    }
    write_wav(&path, samples.t(), 8_000, WavFormat::Float32).unwrap();
    assert_eq!(read(&path).unwrap().samples, samples.t());
}

#[test]
fn a_refused_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.wav");
    std::fs::write(&path, "old").unwrap();
    for (samples, rate_hz, cause) in [
        (array![[0.0, f32::NAN]], 8_000, "NaN"),
        (array![[0.0]], 0, "0 Hz"),
        (Array2::zeros((2, 0)), 8_000, "no samples"),
        (Array2::zeros((0, 2)), 8_000, "0 channels"),
    ] {
        let error = write_wav(&path, samples.view(), rate_hz, WavFormat::Int16).unwrap_err();
        let message = error.to_string();
        assert!(
            message.contains("out.wav") && message.contains(cause),
            "{message}"
        );
    }
    let huge = array![[0.0]];
    let huge = huge.broadcast((2, 1 << 29)).unwrap();
    let message = write_wav(&path, huge, 8_000, WavFormat::Float32)
        .unwrap_err()
        .to_string();
    assert!(message.contains("4 GiB"), "{message}");
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_in_opposite_phase_is_not_silent_as_mono() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("miswired.wav");
    let tone = Array2::from_shape_fn((2, 100_000), |(c, n)| {
        [0.5, -0.5][c] * (n as f32 * 0.1).sin()
    });
    write_wav(&path, tone.view(), 44_100, WavFormat::Int16).unwrap();
    let level = read_mono(&path, 16_000).unwrap().samples.std(0.0);
    assert!((level - 0.5 / 2_f32.sqrt()).abs() < 0.01, "{level}");
}

#[test]
fn hound_reads_back_every_sample_of_several_pieces() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.wav");
    // Three channels of three bytes give a chunk of odd length.
    let level = |channel: usize, n: usize| (3 * n + channel) as i32 - 30_000;
    let samples = Array2::from_shape_fn((3, 20_001), |(c, n)| level(c, n) as f32 / 8_388_608.0);
    write_wav(&path, samples.view(), 8_000, WavFormat::Int24).unwrap();
    let levels = hound::WavReader::open(&path).unwrap().into_samples::<i32>();
    assert!(levels.map(Result::unwrap).eq(-30_000..30_003));
    let bytes = std::fs::read(&path).unwrap();
    assert_eq!(bytes[4..8], (bytes.len() as u32 - 8).to_le_bytes());
    assert_eq!(
        (bytes.len() % 2, read(&path).unwrap().samples),
        (0, samples)
    );
}
