//! Scores for a signal that arrives block by block.

use std::fmt;

use ndarray::{Array1, Array3, ArrayView2, Axis};
use rayon::prelude::*;

use super::windows::{Cut, Cutter};
use super::{Tagger, Tags};
use crate::{CallerError, Error};

/// The largest sample accepted, far above the 2³¹ of integers that were stored as floats.
const LOUDEST_SAMPLE: f32 = 1e12;
/// Samples that one thread takes through the network at once: 8 of our tagger's clips.
const SAMPLES_A_BATCH: usize = 400_000;

/// The scores of one clip.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// Where it starts in the signal.
    pub start_seconds: f64,
    /// Where it ends.
    pub end_seconds: f64,
    /// Its root mean square against full scale.
    pub level_db: f32,
    /// The probability that each of the model's classes plays in it.
    pub scores: Vec<f32>,
}

/// Takes blocks of any length, and gives scores as they come. [`Tagger::listen`] makes one.
///
/// A window follows every third of a clip's length, and silence gives none. The result does not
/// depend on how the signal is divided into blocks, but blocks of 10 s or more are the fastest.
///
/// ```
/// use ndarray::{Array2, Array3};
/// use timbrel_models::{Error, Tagger};
///
/// let tagger = Tagger::pretrained();
/// // With timbrel-features, this closure is `|clip| extractor.extract(clip)`.
/// let mut listener = tagger.listen(tagger.recipe(), |_| Ok::<_, Error>(Array3::zeros((1, 96, 128))))?;
/// let second = Array2::from_shape_fn((1, 16_000), |(_, n)| (n as f32 * 0.2).sin());
/// for _ in 0..5 {
///     for window in listener.push(second.view())? {
///         println!("{:.1} s: {:?}", window.end_seconds, window.scores);
///     }
/// }
/// assert_eq!(listener.finish()?.windows.len(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Listener<F> {
    tagger: Tagger,
    features: F,
    cutter: Cutter,
    windows: Vec<Window>,
    embedding_sum: Array1<f64>,
}

impl<F, E> Listener<F>
where
    F: Fn(ArrayView2<f32>) -> Result<Array3<f32>, E> + Sync,
    E: Into<CallerError>,
{
    pub(super) fn new(tagger: Tagger, features: F) -> Self {
        let embedding_sum = Array1::zeros(tagger.model.network().embedding_size());
        Self {
            cutter: Cutter::new(tagger.clip),
            tagger,
            features,
            windows: Vec::new(),
            embedding_sum,
        }
    }

    /// Takes the next block of (channel, sample), and gives the windows that it completes.
    ///
    /// # Errors
    /// [`Error::Input`] if it has other channels than the model's clip, or a sample that is not
    /// finite; the listener is then as it was. [`Error::Caller`] if the features fail.
    pub fn push(&mut self, block: ArrayView2<f32>) -> Result<&[Window], Error> {
        self.check(block)?;
        let earlier = self.windows.len();
        // In parts, so that memory does not grow with the block.
        let part_samples = self.cutter.hop() * self.batch_size() * rayon::current_num_threads();
        for part in block.axis_chunks_iter(Axis(1), part_samples) {
            let mut cuts = Vec::new();
            self.cutter.push(part, &mut cuts);
            self.score(&cuts)?;
        }
        Ok(&self.windows[earlier..])
    }

    /// Ends the signal.
    ///
    /// # Errors
    /// [`Error::Caller`] if the features fail.
    pub fn finish(mut self) -> Result<Tags, Error> {
        let mut cuts = Vec::new();
        self.cutter.end_passage(&mut cuts);
        self.score(&cuts)?;
        let count = self.windows.len().max(1) as f64;
        let embedding = self
            .embedding_sum
            .iter()
            .map(|sum| (sum / count) as f32)
            .collect();
        let (seconds, hop_seconds) = (
            self.seconds(self.cutter.taken),
            self.seconds(self.cutter.hop() as u64),
        );
        Ok(Tags::new(
            &self.tagger.model,
            seconds,
            hop_seconds,
            self.windows,
            embedding,
        ))
    }

    fn seconds(&self, samples: u64) -> f64 {
        samples as f64 / f64::from(self.tagger.clip.rate_hz)
    }

    fn batch_size(&self) -> usize {
        (SAMPLES_A_BATCH / self.tagger.clip.samples).clamp(1, 32)
    }

    fn check(&self, block: ArrayView2<f32>) -> Result<(), Error> {
        let is_usable = |sample: &f32| sample.abs() <= LOUDEST_SAMPLE;
        let channels = self.tagger.clip.channels;
        let problem = if block.nrows() != channels {
            format!(
                "the samples have the shape {:?}; give ({channels}, samples), after a downmix if need be",
                block.dim()
            )
        } else if block.fold(true, |all, sample| all & is_usable(sample)) {
            return Ok(());
        } else {
            let ((_, at), sample) = block
                .indexed_iter()
                .find(|(_, sample)| !is_usable(sample))
                .expect("one was seen");
            let seconds = self.seconds(self.cutter.taken + at as u64);
            format!(
                "the sample at {seconds:.3} s is {sample}; samples must be finite, and usually lie from -1 to 1"
            )
        };
        Err(Error::Input { problem })
    }

    fn score(&mut self, cuts: &[Cut]) -> Result<(), Error> {
        let network = self.tagger.model.network();
        let score_batch = |batch: &[Cut]| {
            let features = batch
                .iter()
                .map(|cut| (self.features)(cut.samples.view()).map_err(Error::caller));
            let features = features.collect::<Result<Vec<_>, _>>()?;
            let views: Vec<_> = features.iter().map(|clip| clip.view()).collect();
            let embeddings = network.embed(
                ndarray::stack(Axis(0), &views)
                    .map_err(Error::caller)?
                    .view(),
            )?;
            Ok((network.classify(&embeddings)?, embeddings))
        };
        let batches: Vec<_> = cuts
            .par_chunks(self.batch_size())
            .map(score_batch)
            .collect::<Result<_, Error>>()?;
        let rows = batches
            .iter()
            .flat_map(|(scores, embeddings)| scores.rows().into_iter().zip(embeddings.rows()));
        for (cut, (scores, embedding)) in cuts.iter().zip(rows) {
            self.embedding_sum
                .zip_mut_with(&embedding, |sum, &value| *sum += f64::from(value));
            self.windows.push(Window {
                start_seconds: self.seconds(cut.span.start),
                end_seconds: self.seconds(cut.span.end),
                level_db: cut.level_db,
                scores: scores.to_vec(),
            });
        }
        Ok(())
    }
}

impl<F> fmt::Debug for Listener<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Listener");
        fields
            .field("tagger", &self.tagger)
            .field("windows", &self.windows.len())
            .finish_non_exhaustive()
    }
}
