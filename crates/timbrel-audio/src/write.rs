//! Writing WAV files.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use hound::{SampleFormat, WavSpec};
use ndarray::ArrayView2;

use crate::limits::{check_layout, check_samples};
use crate::rows::rows;
use crate::{Error, Fault, Result};

/// The most that the 32-bit lengths of a WAV file can state, less room for its header.
const MAX_DATA_BYTES: u64 = u32::MAX as u64 - 128;

/// Samples are interleaved in pieces of about this size, which stay within the cache.
const PIECE_BYTES: usize = 1 << 16;

/// How a WAV file stores its samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WavFormat {
    /// 32-bit floats: exact, even above full scale.
    #[default]
    Float32,
    /// 16-bit integers, rounded, and clipped to full scale.
    Int16,
    /// 24-bit integers, rounded, and clipped to full scale.
    Int24,
}

/// Writes `samples`, of shape (channels, samples), as a WAV file.
///
/// The file appears whole or not at all. What could not be read back is refused: no samples,
/// samples that are not finite, or a rate or channel count beyond the limits. The
/// [crate's example](crate) shows it in use.
pub fn write_wav(
    path: impl AsRef<Path>,
    samples: ArrayView2<'_, f32>,
    rate_hz: u32,
    format: WavFormat,
) -> Result<()> {
    let path = path.as_ref();
    write_file(path, samples, rate_hz, format).map_err(|fault| Error::Write {
        path: path.to_owned(),
        fault,
    })
}

fn write_file(
    path: &Path,
    samples: ArrayView2<'_, f32>,
    rate_hz: u32,
    format: WavFormat,
) -> Result<(), Fault> {
    let (bits_per_sample, sample_format) = match format {
        WavFormat::Float32 => (32, SampleFormat::Float),
        WavFormat::Int16 => (16, SampleFormat::Int),
        WavFormat::Int24 => (24, SampleFormat::Int),
    };
    check_layout(rate_hz, samples.nrows())?;
    let data_bytes = samples.len() as u64 * u64::from(bits_per_sample / 8);
    match data_bytes {
        0 => return Err(Fault::NoSamples),
        bytes if bytes > MAX_DATA_BYTES => return Err(Fault::TooLong(bytes)),
        _ => {}
    }
    let rows = rows(samples);
    let rows: Vec<&[f32]> = rows.iter().map(AsRef::as_ref).collect();
    for row in &rows {
        check_samples(row, 0, rate_hz)?;
    }
    let spec = WavSpec {
        channels: rows.len() as u16,
        sample_rate: rate_hz,
        bits_per_sample,
        sample_format,
    };
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(&header(spec, data_bytes as u32))?;
    match format {
        WavFormat::Float32 => write_samples(&mut file, &rows, f32::to_le_bytes),
        WavFormat::Int16 => write_samples(&mut file, &rows, quantised::<2>),
        WavFormat::Int24 => write_samples(&mut file, &rows, quantised::<3>),
    }?;
    // Chunks are padded to an even length.
    file.write_all(&[0][..data_bytes as usize % 2])?;
    Ok(file.commit()?)
}

/// hound's header, with its two lengths filled in. Its writer takes a call for each sample.
fn header(spec: WavSpec, data_bytes: u32) -> Vec<u8> {
    let mut header = spec.into_header_for_infinite_file();
    let len = header.len();
    let riff_bytes = len as u32 - 8 + data_bytes.next_multiple_of(2);
    header[4..8].copy_from_slice(&riff_bytes.to_le_bytes());
    header[len - 4..].copy_from_slice(&data_bytes.to_le_bytes());
    header
}

/// `sample` as a little-endian integer of `N` bytes, rounded and clipped.
fn quantised<const N: usize>(sample: f32) -> [u8; N] {
    let full_scale = (1_u32 << (8 * N - 1)) as f32;
    let level = (sample * full_scale).clamp(-full_scale, full_scale - 1.0);
    let bytes = (level.round_ties_even() as i32).to_le_bytes();
    std::array::from_fn(|index| bytes[index])
}

fn write_samples<const N: usize>(
    output: &mut impl Write,
    rows: &[&[f32]],
    encode: impl Fn(f32) -> [u8; N],
) -> io::Result<()> {
    let (channels, len) = (rows.len(), rows[0].len());
    let piece_samples = PIECE_BYTES / (N * channels);
    let mut piece = Vec::new();
    for start in (0..len).step_by(piece_samples) {
        piece.resize(piece_samples.min(len - start) * channels, [0; N]);
        // Stereo has a loop of its own, since a fixed stride is what lets it be vectorised.
        if let [left, right] = rows {
            let pairs = left[start..].iter().zip(&right[start..]);
            for (block, (&left, &right)) in piece.as_chunks_mut().0.iter_mut().zip(pairs) {
                *block = [encode(left), encode(right)];
            }
        } else {
            for (channel, row) in rows.iter().enumerate() {
                for (block, &sample) in piece.chunks_exact_mut(channels).zip(&row[start..]) {
                    block[channel] = encode(sample);
                }
            }
        }
        output.write_all(piece.as_flattened())?;
    }
    Ok(())
}
