//! The layers in candle's own ops, which run on any of its devices.
//!
//! candle's `max_pool2d` has a wrong gradient, and its `max` gives every tied value the whole
//! gradient, so maxima here are comparisons and selections.

mod block;
mod images;

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::Linear;

use crate::Layer;
use crate::network::Stage;
use crate::unit::Unit;

pub(crate) fn apply(stage: &Stage, input: &Tensor) -> Result<Tensor> {
    match (stage.layer, &stage.unit) {
        (Layer::Conv(conv), Some(unit)) if stage.first => {
            block::apply(unit, conv, &input.permute((0, 2, 3, 1))?, stage.training)
        }
        (Layer::Conv(conv), Some(unit)) => block::apply(unit, conv, input, stage.training),
        (_, Some(unit)) => dense(unit, &input.flatten_from(1)?, !stage.last, stage.training),
        (Layer::FoldRows, None) => input.transpose(1, 2)?.flatten_from(2)?.unsqueeze(1),
        (layer, None) => summary(&input.flatten(1, 2)?, layer == Layer::MeanAndMax),
    }
}

/// candle's own ReLU lets the gradient through at exactly zero, and PyTorch's does not.
fn relu(values: &Tensor) -> Result<Tensor> {
    values.le(0.0)?.where_cond(&values.zeros_like()?, values)
}

fn dense(unit: &Unit, input: &Tensor, with_relu: bool, training: bool) -> Result<Tensor> {
    let device: &Device = input.device();
    let linear = Linear::new(
        unit.weight.on(device, training)?,
        Some(unit.bias.on(device, training)?.squeeze(1)?),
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
