//! The layers of a network, as data.

mod check;
mod named;

use serde::{Deserialize, Serialize};

/// What a network is made of. A dense layer of `outputs` units always follows the `layers`.
///
/// ```
/// use timbrel_models::{Architecture, Conv, Head, Layer};
///
/// let layers = [Conv::new(16).normalised().pooled().into(), Layer::GlobalAverage];
/// let architecture = Architecture::new([1, 40, 100], layers, 3, Head::Sigmoid);
/// assert_eq!(architecture.parameter_counts()?, [176, 51]);
/// # Ok::<(), timbrel_models::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Architecture {
    /// The channels, rows and frames of one example. A vector of n values is `[1, n, 1]`.
    ///
    /// A network that summarises over time also takes other numbers of frames.
    pub input: [usize; 3],
    /// How each example is scaled on its way in.
    pub scaling: Scaling,
    /// The hidden layers.
    pub layers: Vec<Layer>,
    /// The number of classes.
    pub outputs: usize,
    /// How the outputs become probabilities.
    pub head: Head,
}

/// A hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layer {
    /// A convolution block.
    Conv(Conv),
    /// Makes the rows of each frame further channels, so that later layers know their frequency.
    FoldRows,
    /// The mean of each channel over rows and frames.
    GlobalAverage,
    /// The mean and the maximum of each channel over rows and frames.
    MeanAndMax,
    /// That many units with ReLU. A convolution's output reaches it as (row, frame, channel).
    Dense(usize),
}

/// A same-size convolution with ReLU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Conv {
    /// The number of output channels, a multiple of 16.
    pub channels: usize,
    /// The rows and frames of the kernel: 3×3, 5×5, 1×3 or 1×1.
    pub kernel: [usize; 2],
    /// Whether batch normalisation comes before the ReLU.
    pub norm: bool,
    /// Whether 2×2 max pooling follows. It drops an odd last row or frame.
    pub pool: bool,
}

impl Conv {
    /// A 3×3 convolution without normalisation or pooling.
    pub const fn new(channels: usize) -> Self {
        Self {
            channels,
            kernel: [3, 3],
            norm: false,
            pool: false,
        }
    }

    /// With another kernel.
    #[must_use]
    pub const fn kernel(self, rows: usize, frames: usize) -> Self {
        Self {
            kernel: [rows, frames],
            ..self
        }
    }

    /// With batch normalisation.
    #[must_use]
    pub const fn normalised(self) -> Self {
        Self { norm: true, ..self }
    }

    /// With 2×2 max pooling.
    #[must_use]
    pub const fn pooled(self) -> Self {
        Self { pool: true, ..self }
    }
}

impl From<Conv> for Layer {
    fn from(conv: Conv) -> Self {
        Self::Conv(conv)
    }
}

/// How the outputs become probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Head {
    /// Each class is present or absent on its own.
    Sigmoid,
    /// Exactly one class is right.
    Softmax,
}

/// A scaling of each example by its own values, which needs no fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scaling {
    /// The values as they are.
    None,
    /// Each channel to mean 0 and deviation 1.
    Standard,
    /// For decibels: the 80 dB under the example's peak become −2 to 2, so its level cannot
    /// matter. One more channel rises from −1 to 1 over the rows, and tells a convolution which
    /// frequency it is at.
    BelowPeak,
}

impl Architecture {
    /// An architecture without scaling.
    pub fn new(
        input: [usize; 3],
        layers: impl IntoIterator<Item = Layer>,
        outputs: usize,
        head: Head,
    ) -> Self {
        Self {
            input,
            scaling: Scaling::None,
            layers: layers.into_iter().collect(),
            outputs,
            head,
        }
    }

    /// With another scaling.
    #[must_use]
    pub fn with_scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }
}
