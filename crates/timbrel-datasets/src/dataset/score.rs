//! Everything about one clip that chance decides, and how it is then mixed.

use std::ops::Range;

use ndarray::Array2;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

use super::cut::Cut;
use super::plan::Take;
use super::{Dataset, Mixing};
use crate::random::{self, Draw, Random};
use crate::{Error, mix};

/// How many windows are tried for aligned stems, and the share of one in which each stem must sound.
const ALIGNED_ATTEMPTS: usize = 32;
const LEAST_SOUNDING_SHARE: f64 = 0.3;

/// One source of a clip.
pub(super) struct Part {
    pub take: Take,
    /// Whether `cut` is the take's own excerpt, rather than a window that it shares with others.
    pub is_excerpt: bool,
    pub cut: Cut,
    level_db: f32,
    /// The noise's signal-to-noise ratio and its generator.
    pub noise: Option<(f32, Random)>,
}

pub(super) struct Score {
    pub parts: Vec<Part>,
    pub samples: usize,
    level_db: f32,
}

impl Score {
    pub fn draw(dataset: &Dataset, seed: u64, index: usize) -> Self {
        let settings = &dataset.settings;
        let mut random = random::stream(seed, random::MIXING + index as u64);
        let takes = dataset.plan.takes(seed, index);
        let samples = settings
            .clip_samples()
            .unwrap_or_else(|| dataset.survey(takes[0].stem).samples_at(settings.rate_hz));
        let aligned = random
            .chance(settings.aligned_share)
            .then(|| draw_aligned(dataset, index, samples, &mut random))
            .flatten();
        let is_excerpt = aligned.is_none();
        let excerpt = |take: Take| {
            (
                take,
                Cut::excerpt(
                    dataset.survey(take.stem),
                    settings,
                    seed,
                    take.stem,
                    take.excerpt,
                    samples,
                ),
            )
        };
        let cuts = aligned.unwrap_or_else(|| takes.into_iter().map(excerpt).collect());

        let (gain_db, level_db) = match &settings.mixing {
            Mixing::Balanced { gain_db, level_db } => (gain_db, level_db),
            Mixing::Mean => (&(0.0..=0.0), &(0.0..=0.0)),
        };
        let part = |(number, (take, cut)): (usize, (Take, Cut))| {
            let own = settings
                .noise
                .then_some(random::CLIP_NOISE + ((number as u64) << 40) + index as u64);
            let noise = take
                .noisy_copy
                .map(|copy| random::COPY_NOISE + copy)
                .or(own)
                .map(|stream| {
                    let mut noise = random::stream(seed, stream);
                    (noise.within(&settings.snr_db), noise)
                });
            Part {
                take,
                is_excerpt,
                cut,
                level_db: random.within(gain_db),
                noise,
            }
        };
        let parts = cuts.into_iter().enumerate().map(part).collect();
        Self {
            parts,
            samples,
            level_db: random.within(level_db),
        }
    }

    /// The clip, and the gain that each part got. `read` gives a part's samples.
    pub fn mix(
        &self,
        dataset: &Dataset,
        read: &dyn Fn(&Part) -> Result<Array2<f32>, Error>,
    ) -> Result<(Array2<f32>, Vec<f32>), Error> {
        let balanced = dataset.has_mixtures && dataset.settings.mixing != Mixing::Mean;
        let (mut sum, mut gains) = (Vec::new(), Vec::new());
        for part in &self.parts {
            let (mut source, _) = read(part)?.into_raw_vec_and_offset();
            if source.len() < dataset.settings.channels() * self.samples {
                source = source.repeat(2);
            }
            let loudness = if balanced || part.noise.is_some() {
                mix::rms(&source)
            } else {
                0.0
            };
            if let Some((snr_db, mut random)) = part.noise.clone() {
                let deviation = loudness * mix::amplitude(-snr_db);
                source.iter_mut().for_each(|sample| {
                    *sample += deviation * random.sample::<f32, _>(StandardNormal)
                });
            }
            let gain = if balanced {
                mix::gain_to_level(loudness, part.level_db)
            } else {
                1.0 / self.parts.len() as f32
            };
            if gains.is_empty() {
                sum = source;
                if gain != 1.0 {
                    mix::scale(&mut sum, gain);
                }
            } else {
                mix::add(&mut sum, &source, gain);
            }
            gains.push(gain);
        }
        if balanced {
            let gain = mix::gain_to_level(mix::rms(&sum), self.level_db).min(1.0 / mix::peak(&sum));
            mix::scale(&mut sum, gain);
            mix::scale(&mut gains, gain);
        }
        let shape = (dataset.settings.channels(), self.samples);
        Ok((
            Array2::from_shape_vec(shape, sum).expect("every part fills the clip"),
            gains,
        ))
    }
}

/// Stems of one song, and one window in which all of them can be heard.
fn draw_aligned(
    dataset: &Dataset,
    index: usize,
    samples: usize,
    random: &mut Random,
) -> Option<Vec<(Take, Cut)>> {
    let clip_seconds = samples as f64 / f64::from(dataset.settings.rate_hz);
    (0..ALIGNED_ATTEMPTS).find_map(|_| {
        let song = dataset.plan.songs(index).choose(random)?;
        let stems = song
            .iter()
            .map(|stems| stems.choose(random).copied())
            .collect::<Option<Vec<_>>>()?;
        let song_seconds = stems
            .iter()
            .map(|&stem| dataset.survey(stem).seconds())
            .fold(f64::MAX, f64::min);
        let start_seconds = random.random::<f64>() * (song_seconds - clip_seconds).max(0.0);
        let audible = |stem: usize| {
            let survey = dataset.survey(stem);
            let start = survey.at(start_seconds);
            let window: Range<usize> =
                start..(start + survey.at(clip_seconds.min(song_seconds))).min(survey.samples);
            (survey.sounding_share(&window) >= LEAST_SOUNDING_SHARE)
                .then(|| (Take::plain(stem, 0), Cut::window(window, samples)))
        };
        stems.into_iter().map(audible).collect()
    })
}
