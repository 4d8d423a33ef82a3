//! A network as a learner, so that it can stand wherever an SVM can: in a pipeline, in the folds
//! of a grid search, or at a node of a hierarchy.

use anyhow::{Context, Result, ensure};
use ndarray::{Array2, ArrayD, ArrayView1, ArrayView2, Axis};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use timbrel_classify::{Classifier, metrics};
use timbrel_models::{Architecture, Batch, Head, Network, Settings, Trainer};

/// How a network is trained on rows that are in memory.
#[derive(Clone, Debug)]
pub struct NetworkSettings {
    /// The layers and the head. The number of outputs is taken from the classes, and a dense net's
    /// number of inputs from the rows. For an image, a row holds (channel, row, frame) in order.
    pub architecture: Architecture,
    /// For a sigmoid head: the outputs that are on in each class, as (class, output). Without it,
    /// each class has an output of its own.
    pub codes: Option<Array2<bool>>,
    /// The passes over the rows.
    pub epochs: u64,
    /// The rows of one step.
    pub batch_rows: usize,
    /// Fixes the first weights and the order of the rows.
    pub seed: u64,
    /// The optimiser, loss and patience. Its steps follow from the epochs, each ending in a check.
    pub training: Settings,
}

/// A trained network that gives each row a class.
///
/// Under a sigmoid head all the outputs must match a class's code. Any other answer is the thesis's
/// "others": the index after the last class.
#[derive(Clone, Debug)]
pub struct NetworkClassifier {
    network: Network,
    codes: Array2<bool>,
}

impl NetworkSettings {
    /// The thesis's training: Adam at 0.001, in batches of 32.
    pub fn new(architecture: Architecture, epochs: u64) -> Self {
        Self {
            architecture,
            codes: None,
            epochs,
            batch_rows: 32,
            seed: 0,
            training: Settings::new(1),
        }
    }

    /// Trains on rows that are already scaled, and keeps the last weights.
    pub fn fit(&self, rows: ArrayView2<f32>, labels: &[usize]) -> Result<NetworkClassifier> {
        self.fit_validated(rows, labels, None)
    }

    /// As [`fit`](Self::fit), but given other labelled rows it keeps the epoch that does best there.
    pub fn fit_validated(
        &self,
        rows: ArrayView2<f32>,
        labels: &[usize],
        validation: Option<(ArrayView2<f32>, &[usize])>,
    ) -> Result<NetworkClassifier> {
        ensure!(
            rows.nrows() == labels.len(),
            "there are {} rows, but {} labels",
            rows.nrows(),
            labels.len()
        );
        let mut sized = self.clone();
        if is_dense(&sized.architecture) {
            sized.architecture.input = [1, rows.ncols(), 1];
        }
        let validate = |network: &NetworkClassifier| {
            let score = |(rows, labels)| Ok(metrics::accuracy(labels, &network.predict(rows)?)?);
            validation.map(score).transpose()
        };
        let read = |chosen: &[usize]| Ok(rows.select(Axis(0), chosen));
        sized.fit_lazily(&read, labels, &validate, &|_| ())
    }

    /// Trains on rows too many to hold, which `read` gives a batch at a time in the architecture's
    /// own size. It keeps the epoch that `validate` scores highest, if that gives scores.
    /// `progress` is told the share of the work that is done.
    pub fn fit_lazily(
        &self,
        read: &(dyn Fn(&[usize]) -> Result<Array2<f32>> + Sync),
        labels: &[usize],
        validate: &dyn Fn(&NetworkClassifier) -> Result<Option<f64>>,
        progress: &dyn Fn(f64),
    ) -> Result<NetworkClassifier> {
        ensure!(
            self.epochs > 0 && self.batch_rows > 0,
            "the epochs and the rows of a batch must be at least 1"
        );
        let codes = self.codes_for(labels)?;
        let mut architecture = self.architecture.clone();
        architecture.outputs = codes.ncols();
        let mut training = self.training.clone();
        let batches_per_epoch = labels.len().div_ceil(self.batch_rows) as u64;
        training.check_every = batches_per_epoch.div_ceil(training.accumulate.max(1) as u64);
        training.steps = self.epochs.saturating_mul(training.check_every);

        let targets = codes.select(Axis(0), labels).mapv(f32::from);
        let batches = shuffled_batches(labels.len(), self.batch_rows, self.seed).map(|chosen| {
            let inputs = as_inputs(&architecture, read(&chosen)?)?;
            anyhow::Ok(Batch::new(inputs, targets.select(Axis(0), &chosen)))
        });
        let validate = |network: &Network| {
            let (network, codes) = (network.clone(), codes.clone());
            validate(&NetworkClassifier { network, codes })
        };
        let untrained = Network::new(architecture.clone(), self.seed)?;
        let mut trainer = Trainer::new(untrained, training)?;
        let network = trainer.run(batches, validate, |state| progress(state.done))?;
        Ok(NetworkClassifier { network, codes })
    }

    fn codes_for(&self, labels: &[usize]) -> Result<Array2<bool>> {
        let classes = labels.iter().max().context("there are no training rows")? + 1;
        let Some(codes) = &self.codes else {
            return Ok(one_output_each(classes));
        };
        ensure!(
            self.architecture.head == Head::Sigmoid,
            "codes need a sigmoid head"
        );
        ensure!(
            classes <= codes.nrows(),
            "there are {classes} classes, but only {} codes",
            codes.nrows()
        );
        Ok(codes.clone())
    }
}

impl NetworkClassifier {
    /// The probabilities, as (row, output).
    pub fn scores(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        scores(&self.network, rows)
    }
}

impl Classifier for NetworkClassifier {
    fn predict(&self, rows: ArrayView2<f32>) -> timbrel_classify::Result<Vec<usize>> {
        classify(&self.network, &self.codes, rows)
            .map_err(|error| timbrel_classify::Error::Learner(error.into()))
    }
}

fn one_output_each(classes: usize) -> Array2<bool> {
    Array2::from_shape_fn((classes, classes), |(class, output)| class == output)
}

fn is_dense(architecture: &Architecture) -> bool {
    matches!(architecture.input, [1, _, 1])
}

fn as_inputs(architecture: &Architecture, rows: Array2<f32>) -> Result<ArrayD<f32>> {
    let (input, (count, columns)) = (architecture.input, rows.dim());
    ensure!(
        columns == input.iter().product::<usize>(),
        "rows of {columns} columns do not fill the network's input, {input:?}"
    );
    Ok(rows
        .into_shape_clone([count, input[0], input[1], input[2]])?
        .into_dyn())
}

fn scores(network: &Network, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
    Ok(network.predict(as_inputs(network.architecture(), rows.to_owned())?.view())?)
}

fn classify(network: &Network, codes: &Array2<bool>, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
    let scores = scores(network, rows)?;
    if network.architecture().head == Head::Sigmoid {
        return Ok(metrics::combination_labels(
            scores.mapv(|score| score >= 0.5).view(),
            codes.view(),
        )?);
    }
    let best = |scores: ArrayView1<f32>| {
        (0..scores.len()).fold(0, |best, next| {
            if scores[next] > scores[best] {
                next
            } else {
                best
            }
        })
    };
    Ok(scores.outer_iter().map(best).collect())
}

/// Endless epochs, each a new order of all the rows.
fn shuffled_batches(rows: usize, batch_rows: usize, seed: u64) -> impl Iterator<Item = Vec<usize>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let epoch = move || {
        let mut order = Vec::from_iter(0..rows);
        order.shuffle(&mut random);
        Vec::from_iter(order.chunks(batch_rows).map(<[usize]>::to_vec))
    };
    std::iter::repeat_with(epoch).flatten()
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use timbrel_classify::Hierarchy;

    use super::*;

    fn corners() -> Array2<f32> {
        array![[1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [-1.0, -1.0]]
    }

    fn dense(hidden: &[usize], head: Head) -> NetworkSettings {
        let mut settings = NetworkSettings::new(Architecture::dense(1, hidden, 1, head), 200);
        settings.training.learning_rate = 0.03;
        settings
    }

    #[test]
    fn a_sigmoid_head_answers_others_when_no_code_matches() {
        let codes = array![[true, false], [false, true], [true, true]];
        let settings = NetworkSettings {
            codes: Some(codes),
            ..dense(&[], Head::Sigmoid)
        };
        let fitted = settings
            .fit(
                corners().slice_axis(ndarray::Axis(0), (..3).into()),
                &[0, 1, 2],
            )
            .unwrap();
        assert_eq!(
            fitted.predict((corners() * 5.0).view()).unwrap(),
            [0, 1, 2, 3]
        );
    }

    #[test]
    fn networks_are_the_nodes_of_a_hierarchy() {
        let (taxonomy, rows) = (r#"[["a", "b"], ["c", "d"]]"#.parse().unwrap(), corners());
        let root = NetworkSettings {
            codes: Some(array![[false], [true]]),
            ..dense(&[16], Head::Sigmoid)
        };
        let below = dense(&[], Head::Softmax);
        let hierarchy = Hierarchy::fit(&taxonomy, &["a", "b", "c", "d"], &[0, 1, 2, 3], |node| {
            (if node.index == 0 { &root } else { &below })
                .fit(rows.select(Axis(0), &node.rows).view(), &node.labels)
        });
        assert_eq!(
            hierarchy.unwrap().predict(rows.view()).unwrap(),
            [0, 1, 2, 3]
        );
    }

    #[test]
    fn validation_keeps_the_best_epoch() {
        // Training moves away from these labels, so an early epoch is the best.
        let (rows, opposite) = (corners(), [1, 1, 0, 0]);
        let mut settings = dense(&[16], Head::Softmax);
        settings.training.learning_rate = 0.01;
        let accuracy = |validation| {
            let fitted = settings
                .fit_validated(rows.view(), &[0, 0, 1, 1], validation)
                .unwrap();
            metrics::accuracy(&opposite, &fitted.predict(rows.view()).unwrap()).unwrap()
        };
        assert_eq!(accuracy(None), 0.0);
        assert!(accuracy(Some((rows.view(), &opposite))) > 0.0);
    }
}
