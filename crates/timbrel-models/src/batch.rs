//! What a trainer learns from.

use ndarray::{Array2, ArrayD};

use crate::Error;

/// Examples with their labels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// (example, channel, row, frame) for images, or (example, column) for vectors.
    pub inputs: ArrayD<f32>,
    /// (example, class), from 0 for absent to 1 for present.
    pub targets: Array2<f32>,
    /// (example, class): the labels that are known. The others teach nothing.
    #[doc(alias = "mask")]
    pub known: Array2<bool>,
}

impl Batch {
    /// A batch whose labels are all known.
    pub fn new<D: ndarray::Dimension>(
        inputs: ndarray::Array<f32, D>,
        targets: Array2<f32>,
    ) -> Self {
        let known = Array2::from_elem(targets.raw_dim(), true);
        Self {
            inputs: inputs.into_dyn(),
            targets,
            known,
        }
    }

    /// With a mask of the labels that are known.
    #[must_use]
    pub fn with_known(self, known: Array2<bool>) -> Self {
        Self { known, ..self }
    }

    pub(crate) fn check_labels(&self, classes: usize) -> Result<(), Error> {
        let shape = (self.inputs.shape().first().copied().unwrap_or(0), classes);
        let is_share = |target: &f32| (0.0..=1.0).contains(target);
        let problem = if shape.0 == 0 {
            "the batch has no examples".to_owned()
        } else if self.targets.dim() != shape || self.known.dim() != shape {
            let (targets, known) = (self.targets.dim(), self.known.dim());
            format!(
                "the targets are {targets:?} and their mask {known:?}; both must be (examples, classes) = {shape:?}"
            )
        } else if !self
            .targets
            .fold(true, |all, target| all & is_share(target))
            && let Some((at, target)) = (self.targets.indexed_iter())
                .find(|&(at, target)| !is_share(target) && self.known[at])
        {
            format!(
                "the target at {at:?} is {target}; it must be from 0 to 1, or marked as unknown"
            )
        } else {
            return Ok(());
        };
        Err(Error::Input { problem })
    }
}
