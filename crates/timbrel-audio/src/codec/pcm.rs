//! Uncompressed samples, converted and separated into channels in one pass.

use super::Codec;
use crate::Fault;
use crate::limits::check_layout;
use crate::planes::Planes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Signed,
    Unsigned,
    Float,
    ALaw,
    MuLaw,
}

/// Appends interleaved samples to planes.
type Convert = fn(&[u8], &mut Planes);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pcm {
    pub rate_hz: u32,
    pub channels: usize,
    pub is_float: bool,
    sample_bytes: usize,
    convert: Convert,
}

/// A [`Convert`] that applies an expression to the bytes of each sample.
macro_rules! each {
    (|$bytes:pat_param| $sample:expr) => {
        |bytes, planes| planes.append_interleaved(bytes.as_chunks().0, |$bytes| $sample)
    };
}

impl Pcm {
    pub fn codec(
        encoding: Encoding,
        sample_bytes: usize,
        is_big_endian: bool,
        rate_hz: u32,
        channels: usize,
    ) -> Codec {
        use Encoding::{ALaw, Float, MuLaw, Signed, Unsigned};
        let convert: Convert = match (encoding, sample_bytes, is_big_endian) {
            (Unsigned, 1, _) => each!(|[a]| scaled(i32::from_be_bytes([a ^ 0x80, 0, 0, 0]))),
            (Signed, 1, _) => each!(|[a]| scaled(i32::from_be_bytes([a, 0, 0, 0]))),
            (Signed, 2, false) => each!(|x| f32::from(i16::from_le_bytes(x)) / 32_768.0),
            (Signed, 2, true) => each!(|x| f32::from(i16::from_be_bytes(x)) / 32_768.0),
            (Signed, 3, false) => each!(|[a, b, c]| scaled(i32::from_le_bytes([0, a, b, c]))),
            (Signed, 3, true) => each!(|[a, b, c]| scaled(i32::from_be_bytes([a, b, c, 0]))),
            (Signed, 4, false) => each!(|x| scaled(i32::from_le_bytes(x))),
            (Signed, 4, true) => each!(|x| scaled(i32::from_be_bytes(x))),
            (Signed, 8, false) => each!(|x| i64::from_le_bytes(x) as f32 / (1_u64 << 63) as f32),
            (Float, 4, false) => each!(|x| f32::from_le_bytes(x)),
            (Float, 4, true) => each!(|x| f32::from_be_bytes(x)),
            (Float, 8, false) => each!(|x| f64::from_le_bytes(x) as f32),
            (Float, 8, true) => each!(|x| f64::from_be_bytes(x) as f32),
            (ALaw, 1, _) => each!(|[a]| A_LAW[usize::from(a)]),
            (MuLaw, 1, _) => each!(|[a]| MU_LAW[usize::from(a)]),
            _ => {
                let kind = format!("{encoding:?}").to_lowercase();
                return Codec::Unsupported(format!("{kind} PCM of {sample_bytes} bytes a sample"));
            }
        };
        Codec::Pcm(Self {
            rate_hz,
            channels,
            is_float: encoding == Float,
            sample_bytes,
            convert,
        })
    }

    /// The bytes of one sample of all channels.
    pub fn block_bytes(&self) -> Result<usize, Fault> {
        check_layout(self.rate_hz, self.channels)?;
        Ok(self.sample_bytes * self.channels)
    }

    pub fn decode(&self, bytes: &[u8], planes: &mut Planes) {
        (self.convert)(bytes, planes);
    }
}

/// A 32-bit integer on a full scale of 1.
#[inline]
pub(super) fn scaled(sample: i32) -> f32 {
    sample as f32 / (1_u32 << 31) as f32
}

static A_LAW: [f32; 256] = companding_table(Encoding::ALaw);
static MU_LAW: [f32; 256] = companding_table(Encoding::MuLaw);

/// The levels of G.711, whose codes are a sign, three bits of exponent and four of mantissa.
const fn companding_table(law: Encoding) -> [f32; 256] {
    let is_a_law = matches!(law, Encoding::ALaw);
    let mut table = [0.0; 256];
    let mut byte = 0;
    while byte < 256 {
        let code = byte as i32 ^ if is_a_law { 0xd5 } else { 0xff };
        let (exponent, mantissa) = (code >> 4 & 7, code & 15);
        let level = match (is_a_law, exponent) {
            (true, 0) => 16 * mantissa + 8,
            (true, _) => (8 * mantissa + 132) << exponent,
            (false, _) => ((8 * mantissa + 132) << exponent) - 132,
        };
        table[byte] = (if code < 0x80 { level } else { -level }) as f32 / 32_768.0;
        byte += 1;
    }
    table
}
