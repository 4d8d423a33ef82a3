//! A model's large arrays as Base64 of their bytes, for `#[serde(with)]`.
//!
//! Decimal numbers take twenty times as long to read. All numbers are little-endian.

use std::fmt;
use std::marker::PhantomData;

use base64::Engine;
use base64::display::Base64Display;
use ndarray::Array2;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) trait Packed: Sized {
    fn pack(&self) -> Vec<u8>;

    /// `None` if the bytes are too few or too many, or hold a value that is not finite.
    fn unpack(bytes: &[u8]) -> Option<Self>;
}

/// The two sizes as `u64`, and then the values, row by row.
impl Packed for Array2<f32> {
    fn pack(&self) -> Vec<u8> {
        let sizes = self.shape().iter().map(|&size| size as u64);
        let mut bytes = Vec::from_iter(sizes.flat_map(u64::to_le_bytes));
        let rows = self.as_standard_layout();
        let values = rows.as_slice().expect("the layout is standard");
        bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        bytes
    }

    fn unpack(mut bytes: &[u8]) -> Option<Self> {
        let mut size = || usize::try_from(u64::from_le_bytes(take(&mut bytes)?)).ok();
        let shape = (size()?, size()?);
        let (values, []) = bytes.as_chunks() else {
            return None;
        };
        let values = Vec::from_iter(values.iter().map(|&value| f32::from_le_bytes(value)));
        let are_finite = values.iter().fold(true, |all, x| all & x.is_finite());
        Self::from_shape_vec(shape, values)
            .ok()
            .filter(|_| are_finite)
    }
}

/// Each list is its length as `u32`, and then its pairs of a `u32` and an `f64`.
impl Packed for Vec<Vec<(usize, f64)>> {
    fn pack(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.iter().map(|list| 4 + 12 * list.len()).sum());
        for list in self {
            bytes.extend((list.len() as u32).to_le_bytes());
            for &(index, value) in list {
                bytes.extend((index as u32).to_le_bytes());
                bytes.extend(value.to_le_bytes());
            }
        }
        bytes
    }

    fn unpack(mut bytes: &[u8]) -> Option<Self> {
        let mut lists = Vec::new();
        while !bytes.is_empty() {
            let length = u32::from_le_bytes(take(&mut bytes)?) as usize;
            let mut list = Vec::with_capacity(length.min(bytes.len() / 12));
            for _ in 0..length {
                let index = u32::from_le_bytes(take(&mut bytes)?) as usize;
                let value = f64::from_le_bytes(take(&mut bytes)?);
                list.push(value.is_finite().then_some((index, value))?);
            }
            lists.push(list);
        }
        Some(lists)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn engine() -> impl Engine {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    return base64::engine::Simd::standard(base64::engine::general_purpose::PAD);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    base64::engine::general_purpose::STANDARD
}

/// A binary format is quick already, and gets the array's own form.
pub(crate) fn serialize<T: Packed + Serialize, S: Serializer>(
    array: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        serializer.collect_str(&Base64Display::new(&array.pack(), &engine()))
    } else {
        array.serialize(serializer)
    }
}

pub(crate) fn deserialize<'de, T: Packed + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    if deserializer.is_human_readable() {
        deserializer.deserialize_any(EitherForm(PhantomData))
    } else {
        T::deserialize(deserializer)
    }
}

/// Reads Base64, or the array's own form, which earlier versions of the format have.
struct EitherForm<T>(PhantomData<T>);

impl<'de, T: Packed + Deserialize<'de>> Visitor<'de> for EitherForm<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array, or Base64 of one")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        let bytes = engine().decode(text).map_err(E::custom)?;
        T::unpack(&bytes).ok_or_else(|| E::custom("an array is damaged"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    type Lists = Vec<Vec<(usize, f64)>>;

    #[test]
    fn cut_or_infinite_arrays_are_refused() {
        let rows = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].reversed_axes();
        let bytes = rows.pack();
        assert_eq!(Array2::unpack(&bytes), Some(rows));
        assert!((0..bytes.len()).all(|kept| Array2::unpack(&bytes[..kept]).is_none()));
        assert_eq!(Array2::unpack(&array![[f32::NAN]].pack()), None);

        let lists = vec![vec![], vec![(3, 0.1), (7, -2.0)]];
        let bytes = lists.pack();
        assert_eq!(Vec::unpack(&bytes), Some(lists));
        assert!((5..bytes.len()).all(|kept| Lists::unpack(&bytes[..kept]).is_none()));
        assert_eq!(Lists::unpack(&vec![vec![(0, f64::INFINITY)]].pack()), None);
    }
}
