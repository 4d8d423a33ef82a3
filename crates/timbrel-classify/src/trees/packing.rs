//! A tree's splits and shares as bytes.

use super::{Share, Split};
use crate::packed::Packed;

/// Four words each: the column, the threshold and the two links.
impl Packed for Vec<Split> {
    fn pack(&self) -> Vec<u8> {
        let words =
            |&Split(column, threshold, [left, right])| [column, threshold.to_bits(), left, right];
        let words = self.iter().flat_map(words);
        words.flat_map(u32::to_le_bytes).collect()
    }

    fn unpack(bytes: &[u8]) -> Option<Self> {
        unpack_records(bytes, |record: &[u8; 16]| {
            let word = |index: usize| u32::from_le_bytes(record.as_chunks().0[index]);
            let threshold = f32::from_bits(word(1));
            (threshold.is_finite()).then(|| Split(word(0), threshold, [word(2), word(3)]))
        })
    }
}

/// Seven bytes each: the class, the share, and 1 if another follows.
impl Packed for Vec<Share> {
    fn pack(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(7 * self.len());
        for &Share(class, share, has_more) in self {
            bytes.extend(class.to_le_bytes());
            bytes.extend(share.to_le_bytes());
            bytes.push(has_more.into());
        }
        bytes
    }

    fn unpack(bytes: &[u8]) -> Option<Self> {
        unpack_records(bytes, |&[low, high, share @ .., has_more]: &[u8; 7]| {
            let (class, share) = (u16::from_le_bytes([low, high]), f32::from_le_bytes(share));
            (share.is_finite()).then_some(Share(class, share, has_more != 0))
        })
    }
}

fn unpack_records<T, const N: usize>(
    bytes: &[u8],
    unpack: impl Fn(&[u8; N]) -> Option<T>,
) -> Option<Vec<T>> {
    let (records, []) = bytes.as_chunks() else {
        return None;
    };
    let mut items = Vec::with_capacity(records.len());
    for record in records {
        items.push(unpack(record)?);
    }
    Some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_have_the_documented_bytes_and_damaged_ones_are_refused() {
        let splits = vec![Split(1, 2.0, [3, 4])];
        let bytes = [1, 0, 0, 0, 0, 0, 0, 64, 3, 0, 0, 0, 4, 0, 0, 0];
        assert_eq!(splits.pack(), bytes);
        assert_eq!(Vec::unpack(&bytes), Some(splits));
        assert_eq!(Vec::<Split>::unpack(&bytes[1..]), None);
        let damaged = vec![Split(1, f32::NAN, [3, 4])].pack();
        assert_eq!(Vec::<Split>::unpack(&damaged), None);

        let (shares, bytes) = (vec![Share(258, 2.0, true)], [2, 1, 0, 0, 0, 64, 1]);
        assert_eq!(shares.pack(), bytes);
        assert_eq!(Vec::unpack(&bytes), Some(shares));
        let damaged = vec![Share(1, f32::NAN, true)].pack();
        assert_eq!(Vec::<Share>::unpack(&damaged), None);
    }
}
