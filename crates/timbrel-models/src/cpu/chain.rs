//! A run of layers as one candle op.
//!
//! candle allocates, zeroes and adds a gradient for every node of its graph. Inside one node, the
//! layers hand each other reused buffers instead.

use std::sync::{Arc, OnceLock};

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};

use super::conv::ConvBlock;
use super::dense::Dense;
use super::reshape::{FoldRows, Summary};
use super::workspace::{Buffer, Workspace};
use super::{LANES, Lanes};
use crate::Layer;
use crate::host::{stored, values};
use crate::network::Stage;

/// A batch between two layers: (image, row, frame, channel). A vector has one row and one frame.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 4],
}

/// The owner of a [`View`].
pub(super) struct Flow {
    buffer: Buffer,
    shape: [usize; 4],
}

impl Flow {
    /// With arbitrary content.
    pub fn new(workspace: &Workspace, shape: [usize; 4]) -> Self {
        let buffer = workspace.buffer(shape.iter().product::<usize>().div_ceil(LANES));
        Self { buffer, shape }
    }

    pub fn view(&self) -> View<'_> {
        View {
            values: &self.buffer.as_flattened()[..self.shape.iter().product()],
            shape: self.shape,
        }
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.buffer.as_flattened_mut()[..self.shape.iter().product()]
    }

    pub fn lines_mut(&mut self) -> &mut [Lanes] {
        &mut self.buffer
    }
}

/// One application of a layer.
pub(super) trait Pass: Send + Sync {
    fn forward(&mut self, workspace: &Workspace, input: View) -> Result<Flow>;

    /// Adds to the gradients of the layer's parameters, and writes that of its input if asked.
    fn backward(
        &self,
        workspace: &Workspace,
        input: View,
        output: View,
        gradient: &[f32],
        upstream: Option<&mut Flow>,
    ) -> Result<()>;
}

fn pass(stage: &Stage) -> Box<dyn Pass> {
    match (stage.layer, stage.unit.clone()) {
        (Layer::Conv(conv), Some(unit)) => {
            Box::new(ConvBlock::new(unit, conv, stage.first, stage.training))
        }
        (_, Some(unit)) => Box::new(Dense {
            unit,
            relu: !stage.last,
        }),
        (Layer::FoldRows, None) => Box::new(FoldRows),
        (summary, None) => Box::new(Summary {
            with_max: summary == Layer::MeanAndMax,
        }),
    }
}

/// Takes the input and any weight, which makes candle visit the node. Gives (example, feature).
struct Chain {
    workspace: Workspace,
    stages: Vec<Stage>,
    /// Each trained layer with its output, after the last frozen one.
    tape: OnceLock<Vec<(Box<dyn Pass>, Flow)>>,
}

/// Runs layers. The frozen ones come first, and there is at least one of either kind.
pub(crate) fn run(workspace: &Workspace, stages: Vec<Stage>, input: &Tensor) -> Result<Tensor> {
    let trained = stages.iter().filter(|stage| stage.training);
    let unit = trained.filter_map(|stage| stage.unit.as_ref()).next();
    let unit = unit.map(Arc::clone);
    let chain = Chain {
        workspace: workspace.clone(),
        stages,
        tape: OnceLock::new(),
    };
    match unit {
        Some(unit) => input.apply_op2(&unit.weight.tensor, chain),
        None => input.apply_op2_no_bwd(input, &chain),
    }
}

/// The input of a chain. Only a first convolution reads it as an image, and as planes.
fn entering<'a>(values: &'a [f32], shape: &Shape) -> Result<View<'a>> {
    let shape = match *shape.dims() {
        [examples, columns] => [examples, 1, 1, columns],
        _ => {
            let (images, channels, rows, frames) = shape.dims4()?;
            [images, rows, frames, channels]
        }
    };
    Ok(View { values, shape })
}

impl CustomOp2 for Chain {
    fn name(&self) -> &'static str {
        "layers"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let input = entering(stored(input, layout)?, layout.shape())?;
        let mut tape: Vec<(Box<dyn Pass>, Flow)> = Vec::new();
        for stage in &self.stages {
            let mut pass = pass(stage);
            let before = tape.last().map_or(input, |(_, flow)| flow.view());
            let output = pass.forward(&self.workspace, before)?;
            if !stage.training {
                tape.clear();
            }
            tape.push((pass, output));
        }
        let tape = self.tape.get_or_init(|| tape);
        let output = tape.last().map_or(input, |(_, flow)| flow.view());
        let shape = (output.shape[0], output.values.len() / output.shape[0]);
        Ok((CpuStorage::F32(output.values.to_vec()), shape.into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        _: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let tape = self.tape.get().expect("the forward pass made this node");
        let gradient = gradient.contiguous()?;
        let (input_values, of_output) = (values(input)?, values(&gradient)?);
        let input = entering(&input_values, input.shape())?;
        let first_trained = tape.len() - self.stages.iter().filter(|stage| stage.training).count();
        let mut gradient: Option<Flow> = None;
        for (index, (pass, output)) in tape.iter().enumerate().skip(first_trained).rev() {
            let before = tape[..index].last().map_or(input, |(_, flow)| flow.view());
            let mut upstream =
                (index > first_trained).then(|| Flow::new(&self.workspace, before.shape));
            pass.backward(
                &self.workspace,
                before,
                output.view(),
                gradient
                    .as_ref()
                    .map_or(&of_output, |flow| flow.view().values),
                upstream.as_mut(),
            )?;
            gradient = upstream;
        }
        Ok((None, None))
    }
}
