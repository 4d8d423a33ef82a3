//! Reading the fields of a header from memory.

use crate::Fault;

/// The bytes not yet read. Reading past their end is an error, never a panic.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        self.0
            .split_off(..count)
            .ok_or_else(|| Fault::malformed("a header ends early"))
    }

    /// Passes over `count` bytes, to be chained with the read of the next field.
    pub fn skip(&mut self, count: usize) -> Result<&mut Self, Fault> {
        self.take(count)?;
        Ok(self)
    }

    pub fn tag(&mut self) -> Result<[u8; 4], Fault> {
        Ok((self.be(4)? as u32).to_be_bytes())
    }

    /// A big-endian number of `count` bytes.
    pub fn be(&mut self, count: usize) -> Result<u64, Fault> {
        self.take(count).map(big_endian)
    }

    /// A little-endian number of `count` bytes.
    pub fn le(&mut self, count: usize) -> Result<u64, Fault> {
        self.take(count).map(little_endian)
    }

    /// A number in groups of seven bits, each byte but the last with its top bit set.
    pub fn base_128(&mut self) -> Result<u64, Fault> {
        let more = self.0.iter().take_while(|&&byte| byte >= 0x80).count();
        let groups = self.take(more + 1)?.iter();
        Ok(groups.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }
}

pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |n, &byte| n << 8 | u64::from(byte))
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte))
}
