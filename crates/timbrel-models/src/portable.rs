//! The layers in candle's own ops, which run on any of its devices.
//!
//! candle's `max_pool2d` has a wrong gradient, and its `max` gives every tied value the whole
//! gradient, so maxima here are comparisons and selections.

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::Linear;

use crate::network::Stage;
use crate::unit::{EPSILON, Statistics, Unit};
use crate::{Conv, Layer};

pub(crate) fn apply(stage: &Stage, input: &Tensor) -> Result<Tensor> {
    match (stage.layer, &stage.unit) {
        (Layer::Conv(block), Some(unit)) => conv(unit, block, input, stage.first, stage.training),
        (_, Some(unit)) => dense(unit, &input.flatten_from(1)?, !stage.last, stage.training),
        (Layer::FoldRows, None) => input.transpose(1, 2)?.flatten_from(2)?.unsqueeze(1),
        (layer, None) => summary(&input.flatten(1, 2)?, layer == Layer::MeanAndMax),
    }
}

/// Gives channels last. The `first` block takes planes, and the others take channels last.
fn conv(unit: &Unit, conv: Conv, input: &Tensor, first: bool, training: bool) -> Result<Tensor> {
    let device = input.device();
    let mut planes = if first {
        input.clone()
    } else {
        input.permute((0, 3, 1, 2))?
    };
    for (axis, taps) in [2, 3].into_iter().zip(conv.kernel) {
        planes = planes.pad_with_zeros(axis, taps / 2, taps / 2)?;
    }
    let z = planes
        .contiguous()?
        .conv2d(&unit.weight.on(device, training)?, 0, 1, 1, 1)?;
    let mut z = z.permute((0, 2, 3, 1))?.contiguous()?;

    if let Some(norm) = &unit.norm {
        let (mean, variance) = if training {
            let positions = z.flatten_to(2)?;
            let mean = positions.mean(0)?;
            let variance = positions.broadcast_sub(&mean)?.sqr()?.mean(0)?;
            let batch = Statistics {
                mean: mean.to_vec1()?,
                variance: variance.to_vec1()?,
            };
            norm.track(&batch, positions.dim(0)?)?;
            (mean, variance)
        } else {
            (
                norm.mean.on(device, false)?,
                norm.variance.on(device, false)?,
            )
        };
        let scale = (norm.gain.on(device, training)? / (variance + f64::from(EPSILON))?.sqrt()?)?;
        z = z.broadcast_sub(&mean)?.broadcast_mul(&scale)?;
    }
    let z = z.broadcast_add(&unit.bias.on(device, training)?)?;
    relu(&if conv.pool {
        halve(&halve(&z, 2)?, 1)?
    } else {
        z
    })
}

/// The larger of each pair along an axis. The first wins a tie, and an odd last one is dropped.
fn halve(values: &Tensor, axis: usize) -> Result<Tensor> {
    let mut shape = values.dims().to_vec();
    let pairs = shape[axis] / 2;
    shape.splice(axis..=axis, [pairs, 2]);
    let paired = values.narrow(axis, 0, 2 * pairs)?.reshape(shape)?;
    let member = |index| {
        paired
            .narrow(axis + 1, index, 1)?
            .squeeze(axis + 1)?
            .contiguous()
    };
    let (first, second) = (member(0)?, member(1)?);
    second.gt(&first)?.where_cond(&second, &first)
}

/// candle's own ReLU lets the gradient through at exactly zero, and PyTorch's does not.
fn relu(values: &Tensor) -> Result<Tensor> {
    values.le(0.0)?.where_cond(&values.zeros_like()?, values)
}

fn dense(unit: &Unit, input: &Tensor, with_relu: bool, training: bool) -> Result<Tensor> {
    let device: &Device = input.device();
    let linear = Linear::new(
        unit.weight.on(device, training)?.contiguous()?,
        Some(unit.bias.on(device, training)?),
    );
    let output = linear.forward(input)?;
    if with_relu { relu(&output) } else { Ok(output) }
}

/// Takes (image, position, channel), and gives the means followed by the maxima.
fn summary(input: &Tensor, with_max: bool) -> Result<Tensor> {
    let mean = input.mean(1)?;
    if !with_max {
        return Ok(mean);
    }
    let max = input.gather(&input.argmax_keepdim(1)?, 1)?.squeeze(1)?;
    Tensor::cat(&[mean, max], D::Minus1)
}
