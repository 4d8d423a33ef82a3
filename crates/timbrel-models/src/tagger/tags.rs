//! From the scores of windows to those of a whole signal, and to its timeline.

use super::Window;
use crate::Model;

/// Windows this far under the loudest are the tail of a fade, or the room before the music.
const AUDIBLE_RANGE_DB: f32 = 50.0;
/// Windows this far under the loudest are hiss around the music, unless a class scores this much.
const BACKGROUND_DB: f32 = 20.0;
const BACKGROUND_SCORE: f32 = 0.4;
/// A passage under this share of the longest window is a stray noise.
const STRAY_SHARE: f64 = 0.2;
/// A class is judged by no less than its best 10 s, and no less than this share of the signal.
const LEAST_EVIDENCE_SECONDS: f64 = 10.0;
const LEAST_EVIDENCE_SHARE: f64 = 0.01;
/// More would lose short solos, and less would let long signals collect false alarms.
const DISCOUNT: f64 = 0.4;
/// A segment goes on while the score stays above this share of the threshold.
const HOLD_SHARE: f32 = 0.8;
/// Shorter gaps in a segment are closed, and then shorter segments are dropped.
const SHORTEST_HOPS: f64 = 1.5;

/// What plays in a signal, and when.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tags {
    /// The signal's length.
    pub seconds: f64,
    /// The model's classes.
    pub classes: Vec<String>,
    /// For each class, from 0 to 1, how surely it plays somewhere in the signal.
    pub scores: Vec<f32>,
    /// For each class, whether its score reaches the model's threshold.
    pub present: Vec<bool>,
    /// When the classes that are present play, by class and then by time.
    pub segments: Vec<Segment>,
    /// The scores that all this was drawn from, before any smoothing.
    pub windows: Vec<Window>,
    /// The mean of the last hidden layer over the windows: near for signals that sound alike.
    pub embedding: Vec<f32>,
}

/// A time in which one class plays.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// An index into [`Tags::classes`].
    pub class: usize,
    /// Its start.
    pub start_seconds: f64,
    /// Its end.
    pub end_seconds: f64,
    /// The mean of its smoothed scores.
    pub score: f32,
}

impl Tags {
    pub(super) fn new(
        model: &Model,
        seconds: f64,
        hop_seconds: f64,
        windows: Vec<Window>,
        embedding: Vec<f32>,
    ) -> Self {
        let audible = audible(&windows);
        let (mut scores, mut present, mut segments) = (Vec::new(), Vec::new(), Vec::new());
        for (class, &threshold) in model.thresholds().iter().enumerate() {
            let score = whole_score(
                audible.iter().map(|window| window.scores[class]).collect(),
                hop_seconds,
            );
            let is_present = score >= threshold && !audible.is_empty();
            if is_present {
                segments.extend(segments_of(
                    &moments(&audible, class),
                    threshold,
                    hop_seconds,
                ));
            }
            scores.push(score);
            present.push(is_present);
        }
        Self {
            seconds,
            classes: model.classes().to_vec(),
            scores,
            present,
            segments,
            windows,
            embedding,
        }
    }

    /// The names of the classes that are present, the surest first.
    pub fn instruments(&self) -> impl Iterator<Item = &str> {
        let present = self
            .ranking()
            .into_iter()
            .filter(|&class| self.present[class]);
        present.map(|class| self.classes[class].as_str())
    }

    /// The indices of all classes, the surest first.
    pub fn ranking(&self) -> Vec<usize> {
        let mut classes: Vec<usize> = (0..self.scores.len()).collect();
        classes.sort_by(|&left, &right| self.scores[right].total_cmp(&self.scores[left]));
        classes
    }
}

/// The windows that belong to the music.
fn audible(windows: &[Window]) -> Vec<&Window> {
    let length = |window: &Window| window.end_seconds - window.start_seconds;
    let longest = windows.iter().map(length).fold(0.0, f64::max);
    let mut kept: Vec<_> = windows
        .iter()
        .filter(|window| length(window) >= STRAY_SHARE * longest)
        .collect();
    let loudest = kept
        .iter()
        .map(|window| window.level_db)
        .fold(f32::MIN, f32::max);
    kept.retain(|window| {
        let has_class = window.scores.iter().any(|&score| score >= BACKGROUND_SCORE);
        window.level_db
            > loudest
                - if has_class {
                    AUDIBLE_RANGE_DB
                } else {
                    BACKGROUND_DB
                }
    });
    kept
}

fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len().max(1) as f32
}

/// The mean of the best windows, discounted if they are a small share of all, since a long signal
/// gives chance more tries. For a short signal that is the plain mean.
///
/// The odds are multiplied by a power of the share, and the best share counts.
pub(super) fn whole_score(mut scores: Vec<f32>, hop_seconds: f64) -> f32 {
    scores.sort_by(|left, right| right.total_cmp(left));
    let all = scores.len() as f64;
    let fewest = (LEAST_EVIDENCE_SECONDS / hop_seconds)
        .max(LEAST_EVIDENCE_SHARE * all)
        .min(all);
    let sums = scores.iter().scan(0.0, |sum, &score| {
        *sum += f64::from(score);
        Some(*sum)
    });
    let discounted = |(count, sum): (usize, f64)| {
        let (mean, share) = (sum / count as f64, count as f64 / all);
        let weight = mean * share.powf(DISCOUNT);
        (weight / (weight + 1.0 - mean)) as f32
    };
    let candidates = (1..).zip(sums).filter(|&(count, _)| count as f64 >= fewest);
    candidates.map(discounted).fold(0.0, f32::max).min(1.0)
}

/// The stretches between the edges of windows, each scored by the windows that cover it.
///
/// A window scores high when a class plays in any good part of it, so a plain mean would begin each
/// segment early. A geometric mean lets the one window without the class speak.
fn moments(windows: &[&Window], class: usize) -> Vec<Segment> {
    let mut edges: Vec<f64> = windows
        .iter()
        .flat_map(|window| [window.start_seconds, window.end_seconds])
        .collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let moment = |edges: &[f64]| {
        let (start_seconds, end_seconds) = (edges[0], edges[1]);
        let later =
            &windows[windows.partition_point(|window| window.end_seconds <= start_seconds)..];
        let covering = later
            .iter()
            .take_while(|window| window.start_seconds < end_seconds);
        let logarithms: Vec<f32> = covering.map(|window| window.scores[class].ln()).collect();
        (!logarithms.is_empty()).then(|| Segment {
            class,
            start_seconds,
            end_seconds,
            score: mean(&logarithms).exp(),
        })
    };
    edges.windows(2).filter_map(moment).collect()
}

/// Joins moments into segments. A class that is present always gets one.
fn segments_of(moments: &[Segment], threshold: f32, hop_seconds: f64) -> Vec<Segment> {
    let best = moments
        .iter()
        .map(|moment| moment.score)
        .fold(0.0, f32::max);
    let (threshold, shortest) = (threshold.min(best), SHORTEST_HOPS * hop_seconds);
    let held: Vec<_> = moments
        .iter()
        .filter(|moment| moment.score >= HOLD_SHARE * threshold)
        .collect();
    let segment = |run: &[&Segment]| {
        let peak = run.iter().map(|moment| moment.score).fold(0.0, f32::max);
        let segment = Segment {
            end_seconds: run[run.len() - 1].end_seconds,
            score: mean(&run.iter().map(|moment| moment.score).collect::<Vec<_>>()),
            ..*run[0]
        };
        let is_long = segment.end_seconds - segment.start_seconds >= shortest;
        (peak >= threshold && (is_long || peak == best)).then_some(segment)
    };
    held.chunk_by(|earlier, later| later.start_seconds - earlier.end_seconds < shortest)
        .filter_map(segment)
        .collect()
}
