//! Everything that is measured on spectra, from one shared transform.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{FilterBank, Input, Scale, Walk, shape};
use crate::cepstrum::Columns;
use crate::simd::{apart, splat, store_column, vectorised};

/// A planned measurement.
#[derive(Clone, Debug)]
pub(crate) enum Measure {
    Power,
    Magnitude,
    Bank(FilterBank),
    Centroid(Scale),
    Spread(Scale),
    MagnitudeRollOff(Scale, f32),
    PowerRollOff(Scale, f32),
    Flux,
    Entropy,
    /// The only one that needs two channels at once.
    Cross(FilterBank),
}

impl Measure {
    fn needs_magnitude(&self) -> bool {
        matches!(
            self,
            Self::Magnitude
                | Self::Centroid(_)
                | Self::Spread(_)
                | Self::MagnitudeRollOff(..)
                | Self::Flux
        )
    }
}

/// Where a measure's values go, one channel after another.
pub(crate) enum Sink<'a> {
    Rows(Vec<&'a mut [f32]>),
    Columns(&'a mut [Columns]),
}

type Output<'a, 'b> = (&'a Measure, Sink<'b>);

/// Fills the sink of each measure with `frames`. Gives the bits of the greatest magnitude among
/// the samples that were in a tile.
pub(crate) fn measure_frames(
    channels: &[Input<'_>],
    frames: Range<i64>,
    outputs: &mut [Output<'_, '_>],
) -> u32 {
    vectorised!(simd => kernel(simd, channels, frames, outputs))
}

/// A channel that is under way.
struct Channel<'a, S: Simd> {
    walk: Walk<'a, S>,
    shares_for_flux: Vec<S::f32s>,
}

#[inline(always)]
fn kernel<S: Simd>(
    simd: S,
    inputs: &[Input<'_>],
    frames: Range<i64>,
    outputs: &mut [Output<'_, '_>],
) -> u32 {
    let any = |test: fn(&Measure) -> bool| outputs.iter().any(|(measure, _)| test(measure));
    let is_paired = any(|measure| matches!(measure, Measure::Cross(_)));
    let has_flux = any(|measure| matches!(measure, Measure::Flux));
    let needs_magnitude = any(Measure::needs_magnitude);
    // Flux needs the frame before the first, so it starts a vector early.
    let run_up = if has_flux && frames.start > 0 {
        S::f32s::LEN as i64
    } else {
        0
    };
    let start = frames.start - run_up;

    let abreast = if is_paired { 2 } else { 1 };
    let new_channel = |_| Channel {
        walk: Walk::new(simd, inputs[0]),
        shares_for_flux: Vec::new(),
    };
    let mut channels: Vec<_> = (0..abreast).map(new_channel).collect();
    let mut column = Vec::new();
    for first_channel in (0..inputs.len()).step_by(abreast) {
        for (channel, &input) in channels.iter_mut().zip(&inputs[first_channel..]) {
            channel
                .walk
                .seek(input, start, (frames.end - start) as usize);
        }
        for frame in (start..frames.end).step_by(S::f32s::LEN) {
            let offset = usize::try_from(frame - frames.start).ok();
            for (index, channel) in (first_channel..).zip(&mut channels) {
                channel.walk.advance(is_paired);
                if needs_magnitude {
                    channel.walk.take_roots();
                }
                for (measure, sink) in outputs.iter_mut() {
                    let values = apart!(simd, channel.measure(simd, measure, frame, &mut column));
                    match (sink, offset) {
                        (Sink::Rows(rows), Some(offset)) => {
                            store_column::<S>(values, &mut rows[index * values.len()..], offset);
                        }
                        (Sink::Columns(columns), Some(_)) => {
                            let frames_left = (frames.end - frame) as usize;
                            apart!(simd, columns[index].push(simd, values, frames_left));
                        }
                        (_, None) => {}
                    }
                }
            }
            for (measure, sink) in outputs.iter_mut() {
                if let (Measure::Cross(bank), Sink::Rows(rows), Some(offset)) =
                    (measure, sink, offset)
                {
                    apart!(simd, cross(simd, bank, &channels, &mut column));
                    store_column::<S>(
                        &column[..2 * bank.len()],
                        &mut rows[2 * bank.len()..],
                        offset,
                    );
                }
            }
        }
    }
    channels
        .iter()
        .map(|channel| channel.walk.largest())
        .fold(0, u32::max)
}

impl<S: Simd> Channel<'_, S> {
    /// A vector for each row of the measure. Of a cross measure, it gives this channel's power.
    #[inline(always)]
    fn measure<'a>(
        &'a mut self,
        simd: S,
        measure: &Measure,
        frame: i64,
        column: &'a mut Vec<S::f32s>,
    ) -> &'a [S::f32s] {
        let (power, magnitude) = (&self.walk.power[..], &self.walk.magnitude[..]);
        let single = match measure {
            Measure::Power => return power,
            Measure::Magnitude => return magnitude,
            Measure::Bank(bank) | Measure::Cross(bank) => {
                column.resize(bank.len(), splat(simd, 0.0));
                bank.apply(simd, power, column);
                return column;
            }
            Measure::Centroid(scale) => scale.total_and_centroid(simd, magnitude).1,
            Measure::Spread(scale) => scale.spread(simd, magnitude),
            Measure::MagnitudeRollOff(scale, share) => scale.roll_off(simd, magnitude, *share),
            Measure::PowerRollOff(scale, share) => scale.roll_off(simd, power, *share),
            Measure::Entropy => shape::entropy(simd, power),
            Measure::Flux => {
                let mut flux = shape::flux(simd, magnitude, &mut self.shares_for_flux);
                if frame == 0 {
                    flux[0] = 0.0;
                }
                flux
            }
        };
        column.clear();
        column.push(single);
        column
    }
}

/// Starts `column` with the real parts, then the imaginary parts, of the bands of L · conj(R).
#[inline(always)]
fn cross<S: Simd>(simd: S, bank: &FilterBank, pair: &[Channel<'_, S>], column: &mut Vec<S::f32s>) {
    let (left, right) = (pair[0].walk.complex(), pair[1].walk.complex());
    column.resize(2 * (bank.len() + left.len()), splat(simd, 0.0));
    let (bands, products) = column.split_at_mut(2 * bank.len());
    let (real, imaginary) = products.split_at_mut(left.len());
    for (bin, (left, right)) in left.iter().zip(right).enumerate() {
        real[bin] = left.re.mul_add(right.re, left.im * right.im);
        imaginary[bin] = left.im * right.re - left.re * right.im;
    }
    for (products, bands) in products
        .chunks(left.len())
        .zip(bands.chunks_mut(bank.len()))
    {
        bank.apply(simd, products, bands);
    }
}
