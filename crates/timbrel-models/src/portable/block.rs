//! A convolution with its normalisation, pooling and ReLU, as one node of candle's graph.
//!
//! As in the CPU's kernels, pooling comes before normalisation, which then has a quarter of the
//! values. That needs a positive gain, so the weights take over each gain's sign.

use std::sync::Arc;

use candle_core::backend::BackendStorage;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp2, Layout, MetalStorage, Result, Shape, Storage, Tensor, bail,
};

use super::images::{Halving, channel_sums, check_size, patches, sum_of_rows};
use super::relu;
use crate::Conv;
use crate::unit::{Statistics, Unit};

/// Takes and gives (image, row, frame, channel).
pub(super) fn apply(
    unit: &Arc<Unit>,
    conv: Conv,
    input: &Tensor,
    training: bool,
) -> Result<Tensor> {
    let device = input.device();
    let mut signs = vec![1.0; unit.outputs()];
    if let Some(norm) = &unit.norm {
        signs = norm.signs()?;
    }
    let signs = Tensor::new(signs, device)?;
    let weights = unit.weight.on(device, training)?;
    let weights = weights.broadcast_mul(&signs.unsqueeze(1)?)?;

    let (images, rows, frames, _) = input.dims4()?;
    check_size(input, unit.outputs())?;
    let patches = patches(&input.detach(), conv.kernel)?;
    let products = patches.flatten_to(1)?.matmul(&weights.detach().t()?)?;
    let products = products.reshape((images, rows, frames, ()))?;

    let mut statistics = None;
    if let Some(norm) = unit.norm.as_ref().filter(|_| training) {
        let mut sums = channel_sums(&products, &products)?;
        for (sums, sign) in sums.iter_mut().zip(norm.signs()?) {
            sums[0] *= f64::from(sign);
        }
        let count = images * rows * frames;
        norm.track(
            statistics.insert(Statistics::from_sums(&sums, count)),
            count,
        )?;
    }

    let mut peaks = products.clone();
    let pooled_axes = [2, 1].into_iter().filter(|_| conv.pool);
    let halvings = pooled_axes.map(|axis| Halving::apply(&mut peaks, axis));
    let halvings = halvings.collect::<Result<_>>()?;
    let (scale, shift) = unit.affine(statistics.as_ref())?;
    let output = per_channel(
        &peaks,
        &signed(&scale, &signs)?,
        &Tensor::new(shift, device)?,
    )?;
    let output = relu(&output)?;
    if !training {
        return Ok(output);
    }
    let block = Block {
        unit: Arc::clone(unit),
        kernel: conv.kernel,
        signs,
        patches,
        products,
        statistics,
        halvings,
        peaks,
        output,
    };
    input.apply_op2(&weights, block)
}

fn signed(values: &[f32], signs: &Tensor) -> Result<Tensor> {
    Tensor::new(values, signs.device())? * signs
}

fn per_channel(images: &Tensor, scale: &Tensor, shift: &Tensor) -> Result<Tensor> {
    // Broadcasting costs a division for each axis.
    let scaled = images.flatten_to(2)?.broadcast_mul(scale)?;
    scaled.broadcast_add(shift)?.reshape(images.shape())
}

/// A forward pass that is already done. Its arguments are the input and the signed weights.
struct Block {
    unit: Arc<Unit>,
    kernel: [usize; 2],
    signs: Tensor,
    patches: Tensor,
    products: Tensor,
    statistics: Option<Statistics>,
    halvings: Vec<Halving>,
    peaks: Tensor,
    output: Tensor,
}

impl Block {
    /// Adds the gradients of bias and gain on the way.
    fn gradient_of_products(&self, of_output: &Tensor) -> Result<Tensor> {
        let zeros = self.output.zeros_like()?;
        let of_output = of_output.contiguous()?;
        let active = self.output.gt(&zeros)?.where_cond(&of_output, &zeros)?;
        let [scale, offset, slope] = self.unit.affine_backward(
            &channel_sums(&active, &self.peaks)?,
            self.statistics.as_ref(),
            self.products.elem_count() / self.unit.outputs(),
        )?;
        let of_peaks = active.flatten_to(2)?;
        let of_peaks = of_peaks.broadcast_mul(&signed(&scale, &self.signs)?)?;
        let mut gradient = of_peaks.reshape(active.shape())?;
        for halving in self.halvings.iter().rev() {
            gradient = halving.backward(&gradient)?;
        }
        if self.statistics.is_none() {
            return Ok(gradient);
        }
        let slope = Tensor::new(slope, gradient.device())?;
        let offset = signed(&offset, &self.signs)?;
        gradient + per_channel(&self.products, &slope, &offset)?
    }

    fn gradient_of_weights(&self, of_products: &Tensor) -> Result<Tensor> {
        let (images, positions, taps) = self.patches.dims3()?;
        let outputs = self.unit.outputs();
        // One small product over very many positions would keep few processors busy.
        let parts = if positions > outputs { images } else { 1 };
        let by_part = of_products.reshape((parts, (), outputs))?.t()?;
        let by_part = by_part.matmul(&self.patches.reshape((parts, (), taps))?)?;
        sum_of_rows(&by_part.reshape((1, parts, ()))?)?.reshape((outputs, taps))
    }

    /// A convolution with the taps in reverse.
    fn gradient_of_input(&self, of_products: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let taps: usize = self.kernel.iter().product();
        let by_tap = weights.reshape((self.unit.outputs(), taps, ()))?;
        let reversed = by_tap.flip(&[1])?.transpose(0, 1)?.flatten_to(1)?;
        let patches = patches(of_products, self.kernel)?.flatten_to(1)?;
        patches.matmul(&reversed.contiguous()?)
    }
}

/// The forward pass on one kind of device: a copy of the output.
macro_rules! copy_output {
    ($name:ident, $storage:ty, $device:path) => {
        fn $name(
            &self,
            _: &$storage,
            _: &Layout,
            _: &$storage,
            _: &Layout,
        ) -> Result<($storage, Shape)> {
            let (storage, layout) = self.output.storage_and_layout();
            let $device(storage) = &*storage else {
                bail!("the output is on another device than the input");
            };
            Ok((storage.try_clone(layout)?, layout.shape().clone()))
        }
    };
}

impl CustomOp2 for Block {
    fn name(&self) -> &'static str {
        "block"
    }

    copy_output!(cpu_fwd, CpuStorage, Storage::Cpu);
    copy_output!(cuda_fwd, CudaStorage, Storage::Cuda);
    copy_output!(metal_fwd, MetalStorage, Storage::Metal);

    fn bwd(
        &self,
        input: &Tensor,
        weights: &Tensor,
        _: &Tensor,
        of_output: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let of_products = self.gradient_of_products(of_output)?;
        let of_input = input.track_op().then(|| {
            self.gradient_of_input(&of_products, &weights.detach())?
                .reshape(input.shape())
        });
        let of_weights = self.gradient_of_weights(&of_products)?;
        Ok((of_input.transpose()?, Some(of_weights)))
    }
}
