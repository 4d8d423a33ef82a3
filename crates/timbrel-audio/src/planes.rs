//! A growing array of (channels, samples).

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ShapeBuilder};

/// Channels in one allocation, `capacity` apart, so that they become an array in place.
#[derive(Debug, Default)]
pub(crate) struct Planes {
    data: Vec<f32>,
    channels: usize,
    capacity: usize,
    len: usize,
}

impl Planes {
    pub fn new(channels: usize) -> Self {
        Self {
            channels,
            ..Self::default()
        }
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Makes room for `capacity` samples in all.
    pub fn reserve(&mut self, capacity: usize) {
        if capacity > self.capacity {
            let mut data = vec![0.0; self.channels * capacity];
            for (new, old) in data.chunks_mut(capacity).zip(self.rows(0..self.len)) {
                new[..old.len()].copy_from_slice(old);
            }
            (self.data, self.capacity) = (data, capacity);
        }
    }

    /// Adds `count` samples, and gives that part of each channel for the caller to overwrite.
    pub fn extend(&mut self, count: usize) -> impl Iterator<Item = &mut [f32]> {
        let added = self.len..self.len + count;
        if added.end > self.capacity {
            self.reserve(added.end.max(2 * self.capacity));
        }
        self.len = added.end;
        let rows = self.data.chunks_mut(self.capacity.max(1));
        rows.map(move |row| &mut row[added.clone()])
    }

    /// Appends `samples` that alternate between the channels.
    ///
    /// Mono and stereo have loops of their own, since a fixed stride lets them be vectorised.
    #[inline]
    pub fn append_interleaved<T: Copy>(&mut self, samples: &[T], convert: impl Fn(T) -> f32) {
        let channels = self.channels;
        let mut rows: Vec<_> = self.extend(samples.len() / channels).collect();
        match &mut rows[..] {
            [mono] => {
                for (output, &sample) in mono.iter_mut().zip(samples) {
                    *output = convert(sample);
                }
            }
            [left, right] => {
                let outputs = left.iter_mut().zip(right.iter_mut());
                for ((left, right), pair) in outputs.zip(samples.as_chunks::<2>().0) {
                    (*left, *right) = (convert(pair[0]), convert(pair[1]));
                }
            }
            rows => {
                for (channel, row) in rows.iter_mut().enumerate() {
                    for (output, block) in row.iter_mut().zip(samples.chunks_exact(channels)) {
                        *output = convert(block[channel]);
                    }
                }
            }
        }
    }

    pub fn rows(&self, samples: Range<usize>) -> impl Iterator<Item = &[f32]> {
        let rows = self.data.chunks(self.capacity.max(1));
        rows.map(move |row| &row[samples.clone()])
    }

    pub fn view(&self, samples: Range<usize>) -> ArrayView2<'_, f32> {
        let shape = (self.channels, samples.len()).strides((self.capacity, 1));
        ArrayView2::from_shape(shape, &self.data[samples.start..]).expect("the range is in use")
    }

    pub fn into_array(mut self) -> Array2<f32> {
        if self.len < self.capacity {
            for channel in 1..self.channels {
                let start = channel * self.capacity;
                self.data
                    .copy_within(start..start + self.len, channel * self.len);
            }
            self.data.truncate(self.channels * self.len);
            self.data.shrink_to_fit();
        }
        Array2::from_shape_vec((self.channels, self.len), self.data).expect("the rows now touch")
    }
}
