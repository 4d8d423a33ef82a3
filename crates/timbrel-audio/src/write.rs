//! Writing WAV files.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use hound::{SampleFormat, WavSpec, WavWriter};
use ndarray::ArrayView2;

use crate::limits::{check_layout, check_samples};
use crate::rows::rows;
use crate::{Error, Fault, Result};

/// The most that the 32-bit lengths of a WAV file can state, less room for its header.
const MAX_DATA_BYTES: u64 = u32::MAX as u64 - 128;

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
    match samples.len() as u64 * u64::from(bits_per_sample / 8) {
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
    encode(BufWriter::with_capacity(1 << 16, &mut file), &rows, spec).map_err(io::Error::other)?;
    Ok(file.commit()?)
}

fn encode(output: impl Write + Seek, rows: &[&[f32]], spec: WavSpec) -> hound::Result<()> {
    let mut writer = WavWriter::new(output, spec)?;
    let full_scale = 2_f32.powi(i32::from(spec.bits_per_sample) - 1);
    for n in 0..rows[0].len() {
        for row in rows {
            match spec.sample_format {
                SampleFormat::Float => writer.write_sample(row[n])?,
                SampleFormat::Int => {
                    let level = (row[n] * full_scale).clamp(-full_scale, full_scale - 1.0);
                    writer.write_sample(level.round_ties_even() as i32)?;
                }
            }
        }
    }
    writer.finalize()
}
