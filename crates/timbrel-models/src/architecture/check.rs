//! Following an example's shape through the layers, to find each array's size and every mistake.

use super::{Architecture, Conv, Layer, Scaling};
use crate::Error;
use crate::cpu::LANES;
use crate::parameter::{Role, Slot};

const MOST_LAYERS: usize = 256;
/// Values in one example at any layer, and parameters in all. The thesis's largest image has 42
/// million values after its first convolution, and its dense net without PCA 725 million weights.
const MOST_VALUES: usize = 1 << 30;

fn count(what: &str, sizes: &[usize]) -> Result<usize, String> {
    let product = sizes
        .iter()
        .try_fold(1_usize, |product, &size| product.checked_mul(size));
    product
        .filter(|product| (1..=MOST_VALUES).contains(product))
        .ok_or_else(|| {
            format!("{what} has the shape {sizes:?}; it must hold from 1 to {MOST_VALUES} values")
        })
}

fn check_conv(conv: Conv, [_, rows, frames]: [usize; 3]) -> Result<(), String> {
    let Conv {
        channels,
        kernel,
        pool,
        ..
    } = conv;
    if !channels.is_multiple_of(LANES) {
        Err(format!(
            "it has {channels} channels; use a multiple of {LANES}"
        ))
    } else if !matches!(kernel, [3, 3] | [5, 5] | [1, 3] | [1, 1]) {
        Err(format!(
            "its kernel is {kernel:?}; use 3×3, 5×5, 1×3 or 1×1"
        ))
    } else if pool && kernel[0] == 1 {
        Err("only a 3×3 or 5×5 convolution can be pooled".into())
    } else if pool && rows.min(frames) < 2 {
        Err(format!(
            "{rows} rows and {frames} frames are too few to pool; use a larger input or fewer pools"
        ))
    } else {
        Ok(())
    }
}

/// What one example looks like between two layers.
struct Flow {
    shape: [usize; 3],
    /// Whether it is still an image, and whether a convolution has made it.
    image: bool,
    convolved: bool,
}

impl Flow {
    /// Moves past a layer, and gives the shape of its weights if it has any.
    fn pass(&mut self, layer: Layer) -> Result<Option<Vec<usize>>, String> {
        let [channels, rows, frames] = self.shape;
        let weights = match layer {
            Layer::Dense(units) => {
                (self.shape, self.image) = ([units, 1, 1], false);
                Some(vec![units, channels * rows * frames])
            }
            _ if !self.image => {
                return Err("it needs an image; put it before dense layers and summaries".into());
            }
            Layer::Conv(conv) => {
                check_conv(conv, self.shape)?;
                count("its convolution", &[conv.channels, rows, frames])?;
                let halve = usize::from(conv.pool);
                (self.shape, self.convolved) =
                    ([conv.channels, rows >> halve, frames >> halve], true);
                Some(vec![
                    conv.channels,
                    channels,
                    conv.kernel[0],
                    conv.kernel[1],
                ])
            }
            _ if !self.convolved => return Err("put a convolution before it".into()),
            Layer::FoldRows => {
                self.shape = [channels * rows, 1, frames];
                None
            }
            Layer::GlobalAverage | Layer::MeanAndMax => {
                let summaries = 1 + usize::from(layer == Layer::MeanAndMax);
                (self.shape, self.image) = ([summaries * channels, 1, 1], false);
                None
            }
        };
        if let Some(shape) = &weights {
            count("its array of weights", shape)?;
        }
        Ok(weights)
    }
}

impl Architecture {
    /// The hidden layers, then the output layer.
    pub(crate) fn all_layers(&self) -> impl Iterator<Item = Layer> {
        self.layers
            .iter()
            .copied()
            .chain([Layer::Dense(self.outputs)])
    }

    /// The arrays of each layer for examples of a shape. Nothing of that size is allocated.
    pub(crate) fn slots(&self, input: [usize; 3]) -> Result<Vec<Vec<Slot>>, Error> {
        let refuse = |problem| Error::Architecture { problem };
        if self.layers.len() > MOST_LAYERS {
            return Err(refuse(format!(
                "it has {} layers; use at most {MOST_LAYERS}",
                self.layers.len()
            )));
        }
        count("the input", &input).map_err(refuse)?;
        let channels = input[0] + usize::from(self.scaling == Scaling::BelowPeak);
        let mut flow = Flow {
            shape: [channels, input[1], input[2]],
            image: true,
            convolved: false,
        };

        let mut layers: Vec<Vec<Slot>> = Vec::new();
        for (index, layer) in self.all_layers().enumerate() {
            let weights = flow
                .pass(layer)
                .map_err(|problem| refuse(format!("layer {index}: {problem}")))?;
            layers.push(weights.map_or_else(Vec::new, |shape| {
                let slot = |name, shape, role| Slot {
                    name: format!("{index}.{name}"),
                    shape,
                    role,
                };
                let vector = |name, role| slot(name, vec![shape[0]], role);
                let mut slots = vec![
                    slot("weight", shape.clone(), Role::Weight),
                    vector("bias", Role::Offset),
                ];
                if matches!(layer, Layer::Conv(Conv { norm: true, .. })) {
                    slots.extend([
                        vector("gain", Role::Offset),
                        vector("mean", Role::Statistic),
                        vector("variance", Role::Statistic),
                    ]);
                }
                slots
            }));
        }
        let total = layers
            .iter()
            .flatten()
            .fold(0_usize, |total, slot| total.saturating_add(slot.count()));
        count("the list of all parameters", &[total]).map_err(refuse)?;
        Ok(layers)
    }

    /// The number of learned parameters in each layer that has any.
    ///
    /// # Errors
    /// [`Error::Architecture`] if the layers do not fit together.
    pub fn parameter_counts(&self) -> Result<Vec<usize>, Error> {
        let learned = |slots: &Vec<Slot>| {
            slots
                .iter()
                .filter(|slot| slot.role != Role::Statistic)
                .map(Slot::count)
                .sum()
        };
        Ok(self
            .slots(self.input)?
            .iter()
            .map(learned)
            .filter(|&count| count > 0)
            .collect())
    }
}
