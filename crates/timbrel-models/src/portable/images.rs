//! Operations on batches of (image, row, frame, channel).
//!
//! On a GPU, candle's sums over positions and its gradients of convolutions leave most of the chip
//! idle, so both are matrix products here.

use candle_core::{DType, Result, Tensor, bail};

/// candle's GPU kernels count in 32 bits, and would wrap silently.
pub(super) fn check_size(images: &Tensor, values_a_position: usize) -> Result<()> {
    let (count, rows, frames, _) = images.dims4()?;
    if i32::try_from(count * rows * frames * values_a_position).is_err() {
        bail!("a batch of {count} is too large for a GPU; take smaller ones, and accumulate them");
    }
    Ok(())
}

/// What a kernel covers at each position, as (image, position, tap and channel).
pub(super) fn patches(images: &Tensor, [tall, wide]: [usize; 2]) -> Result<Tensor> {
    let (count, rows, frames, channels) = images.dims4()?;
    check_size(images, channels * tall * wide)?;
    images
        .contiguous()?
        .pad_with_zeros(1, tall / 2, tall / 2)?
        .pad_with_zeros(2, wide / 2, wide / 2)?
        .flatten_from(2)?
        .unfold(1, tall, 1)?
        .unfold(2, wide * channels, channels)?
        .reshape((count, rows * frames, ()))
}

/// Each channel's sum of `plain`, and that of its product with `factor`.
pub(super) fn channel_sums(plain: &Tensor, factor: &Tensor) -> Result<Vec<[f64; 2]>> {
    let sum = |images: &Tensor| {
        let by_row = sum_of_rows(&images.flatten_from(2)?)?.reshape(((), images.dim(3)?))?;
        by_row.sum(0)?.to_vec1::<f32>()
    };
    let pairs = sum(plain)?.into_iter().zip(sum(&(plain * factor)?)?);
    Ok(pairs.map(|(a, b)| [a.into(), b.into()]).collect())
}

/// Takes (matrix, row, column), and gives (matrix, 1, column).
pub(super) fn sum_of_rows(matrices: &Tensor) -> Result<Tensor> {
    let (count, rows, _) = matrices.dims3()?;
    Tensor::ones((count, 1, rows), DType::F32, matrices.device())?.matmul(matrices)
}

/// Which of each pair along an axis was the larger.
pub(super) struct Halving {
    axis: usize,
    length: usize,
    second_won: Tensor,
}

impl Halving {
    /// Replaces `values` by the larger of each pair. The first wins a tie, and an odd last one is dropped.
    pub fn apply(values: &mut Tensor, axis: usize) -> Result<Self> {
        let mut shape = values.dims().to_vec();
        let (length, run) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        shape[axis] /= 2;
        let pairs = values.narrow(axis, 0, 2 * shape[axis])?;
        let pairs = pairs.reshape(((), 2 * run))?;
        let member = |index: usize| pairs.narrow(1, index * run, run)?.contiguous();
        let (first, second) = (member(0)?, member(1)?);
        let second_won = second.gt(&first)?;
        *values = second_won.where_cond(&second, &first)?.reshape(shape)?;
        Ok(Self {
            axis,
            length,
            second_won,
        })
    }

    /// Gives each gradient to its winner.
    pub fn backward(&self, gradient: &Tensor) -> Result<Tensor> {
        let mut shape = gradient.dims().to_vec();
        shape[self.axis] *= 2;
        let gradient = gradient.reshape(self.second_won.shape())?;
        let second = self
            .second_won
            .where_cond(&gradient, &gradient.zeros_like()?)?;
        Tensor::cat(&[(gradient - &second)?, second], 1)?
            .reshape(shape)?
            .pad_with_zeros(self.axis, 0, self.length % 2)
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn a_batch_past_32_bits_is_refused_before_it_is_copied() {
        let one = Tensor::new(0.0_f32, &Device::Cpu).unwrap();
        let images = one.broadcast_as((4096, 96, 128, 16)).unwrap();
        let message = patches(&images, [3, 3]).unwrap_err().to_string();
        assert!(message.contains("a batch of 4096"), "{message}");
    }
}
