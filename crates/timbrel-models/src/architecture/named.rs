//! The architectures of the two papers, and our tagger.

use super::{Architecture, Conv, Head, Layer, Scaling};

impl Architecture {
    /// Dense layers of the given sizes on a vector.
    pub fn dense(inputs: usize, hidden: &[usize], outputs: usize, head: Head) -> Self {
        Self::new(
            [1, inputs, 1],
            hidden.iter().copied().map(Layer::Dense),
            outputs,
            head,
        )
    }

    /// The thesis's dense net for MUSDB18 (Table 4.1), where it has 174 inputs.
    pub fn musdb_dense(inputs: usize, outputs: usize, head: Head) -> Self {
        Self::dense(inputs, &[512, 256, 64, 32], outputs, head)
    }

    /// The thesis's dense net for MedleyDB (Table 4.2), where it has 180 inputs.
    pub fn medleydb_dense(inputs: usize, outputs: usize, head: Head) -> Self {
        Self::dense(
            inputs,
            &[4096, 4096, 2048, 2048, 1024, 1024, 512, 256, 128, 64, 32],
            outputs,
            head,
        )
    }

    /// The IRMAS paper's net of one hidden layer.
    pub fn shallow(inputs: usize, hidden: usize, outputs: usize) -> Self {
        Self::dense(inputs, &[hidden], outputs, Head::Softmax)
    }

    /// The thesis's CNN (Table 5.1). An image too small for six pools drops the last blocks.
    pub fn thesis_cnn(input: [usize; 3], outputs: usize, head: Head) -> Self {
        const CHANNELS: [usize; 7] = [32, 64, 128, 256, 512, 1024, 1024];
        let pools = (input[1].min(input[2]).max(1).ilog2() as usize).min(CHANNELS.len() - 1);
        let blocks = (0..=pools).map(|block| {
            Conv {
                pool: block < pools,
                ..Conv::new(CHANNELS[block])
            }
            .into()
        });
        let dense = [1024, 512, 256, 64, 32].map(Layer::Dense);
        Self::new(
            input,
            blocks.chain([Layer::GlobalAverage]).chain(dense),
            outputs,
            head,
        )
    }

    /// The IRMAS paper's LeNet, where the input is `[1, 32, 32]`. The paper gives no kernel size,
    /// so it is LeCun's 5×5.
    pub fn lenet(input: [usize; 3], outputs: usize) -> Self {
        let block = |channels| Conv::new(channels).kernel(5, 5).pooled().into();
        Self::new(
            input,
            [block(32), block(64), Layer::Dense(1024)],
            outputs,
            Head::Softmax,
        )
    }

    /// Our tagger, for spectrograms in decibels of at least 16 rows and frames.
    ///
    /// Seven blocks find patterns. Their rows are then folded into channels, not averaged away,
    /// because the frequency of a pattern says much about its instrument.
    pub fn tagger(input: [usize; 3], outputs: usize) -> Self {
        let block = |channels| Conv::new(channels).normalised();
        let layers = [
            block(16).pooled().into(),
            block(48).pooled().into(),
            block(48).into(),
            block(96).pooled().into(),
            block(128).into(),
            block(160).pooled().into(),
            block(160).into(),
            Layer::FoldRows,
            block(320).kernel(1, 1).into(),
            block(256).kernel(1, 3).into(),
            Layer::MeanAndMax,
        ];
        Self::new(input, layers, outputs, Head::Sigmoid).with_scaling(Scaling::BelowPeak)
    }
}
