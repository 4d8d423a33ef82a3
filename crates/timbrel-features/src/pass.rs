//! One pass over a signal, which measures all the sources that have the same frames.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{Array3, ArrayView3};

use crate::cepstrum::{Cepstrum, Columns};
use crate::parallel::{self, TASK_FRAMES, pieces_of_rows};
use crate::segment::{MAX_SAMPLE, Segment, check_all, check_task};
use crate::source::Plan;
use crate::spectrum::{Input, Measure, Sink, Transform, measure_frames};
use crate::steps::{check_size, flat_mut};
use crate::tuning::{self, Search};
use crate::{Error, Framing, Result, Source, Tuning, lpc, signal};

#[derive(Debug)]
pub(crate) struct Pass {
    rate_hz: u32,
    pub(crate) framing: Framing,
    pub(crate) normalised: bool,
    /// A plan is missing while it waits for the signal's tuning.
    sources: Vec<(Source, Option<Plan>)>,
    /// For each source, whether its result is MFCCs in place of mel powers.
    cepstra: Vec<Option<Cepstrum>>,
    /// The STFT that all spectral sources share.
    transform: Option<Transform>,
}

/// What a pass reads: the samples of each channel, or its power spectrogram, or both.
struct Channels<'a> {
    count: usize,
    samples: &'a [Segment<'a>],
    spectra: Vec<Input<'a>>,
}

impl Pass {
    pub(crate) fn new(rate_hz: u32, framing: Framing, normalised: bool) -> Result<Self> {
        framing.check()?;
        Ok(Self {
            rate_hz,
            framing,
            normalised,
            sources: Vec::new(),
            cepstra: Vec::new(),
            transform: None,
        })
    }

    /// Plans a source unless it is here already, and gives its place among the results.
    pub(crate) fn add(&mut self, source: &Source, cepstrum: Option<Cepstrum>) -> Result<usize> {
        let mut known = self.sources.iter().zip(&self.cepstra);
        if let Some(index) =
            known.position(|((known, _), then)| known == source && *then == cepstrum)
        {
            return Ok(index);
        }
        let plan = source.plan(self.rate_hz, &self.framing)?;
        if matches!(plan, Some(Plan::Spectral(_))) || matches!(source, Source::Chroma(_)) {
            self.transform
                .get_or_insert_with(|| Transform::new(&self.framing));
        }
        self.sources.push((source.clone(), plan));
        self.cepstra.push(cepstrum);
        Ok(self.sources.len() - 1)
    }

    /// How far from its own position a frame reads samples, if it can be streamed at all.
    pub(crate) fn reach_samples(&self) -> Result<usize> {
        let whole = |what, cure| Err(Error::NeedsWholeSignal { what, cure });
        if self.normalised {
            return whole(
                "scaling to a peak of 1",
                "scale the blocks yourself, or use `extract`",
            );
        }
        // Mirroring reads one sample beyond a frame.
        let mut reach = self.framing.fft_samples - self.framing.lead_samples() + 1;
        for (source, plan) in &self.sources {
            match plan {
                None => {
                    return whole(
                        "an estimate of the tuning",
                        "give the tuning, or use `settle` or `extract`",
                    );
                }
                Some(Plan::Lpc(_)) => return whole("LPC", "use `extract`"),
                Some(Plan::Cqt(cqt, _)) => reach = reach.max(cqt.reach_samples()),
                _ if *source == (Source::ZeroCrossingRate { centred: false }) => {
                    reach = reach.max(self.framing.fft_samples);
                }
                _ => {}
            }
        }
        Ok(reach)
    }

    /// The frames that all sources have. Their tuning must be known.
    pub(crate) fn frames_of(&self, samples: u64) -> u64 {
        self.common_frames(
            self.sources.iter().filter_map(|(_, plan)| plan.as_ref()),
            samples,
        )
    }

    fn common_frames<'a>(&self, plans: impl Iterator<Item = &'a Plan>, samples: u64) -> u64 {
        let frames = |plan: &Plan| match plan {
            Plan::Cqt(cqt, _) => cqt.frames_of(samples),
            _ => self.framing.frames_of(samples),
        };
        plans.map(frames).min().unwrap_or(0)
    }

    /// The measurements of each source: for `frames`, or else for the whole signal.
    pub(crate) fn of_samples(
        &self,
        samples: &[Segment<'_>],
        frames: Option<Range<i64>>,
    ) -> Result<Vec<Array3<f32>>> {
        let mut scaled = Vec::new();
        if self.normalised {
            check_all(samples)?;
            scaled.extend(
                samples
                    .iter()
                    .map(|channel| signal::normalised(channel.samples)),
            );
        }
        let scaled = Segment::of_each(&scaled);
        let samples = if self.normalised { &scaled } else { samples };
        let spectra_of = |transform| {
            samples
                .iter()
                .map(move |&channel| Input::Samples(transform, channel))
        };
        let channels = Channels {
            count: samples.len(),
            samples,
            spectra: self.transform.iter().flat_map(spectra_of).collect(),
        };
        let length = samples[0].end() as u64;
        let plans = self.tuned_plans(&channels, self.framing.frames_of(length) as usize)?;
        let whole = || 0..self.common_frames(plans.iter().map(AsRef::as_ref), length) as i64;
        self.measure(&plans, &channels, frames.unwrap_or_else(whole))
    }

    /// The measurements of each source, from power spectrograms in standard layout.
    pub(crate) fn of_power(&self, power: ArrayView3<'_, f32>) -> Result<Vec<Array3<f32>>> {
        let (count, bins, frames) = power.dim();
        let needs_samples = |(source, plan): &&(Source, Option<Plan>)| match plan {
            Some(Plan::Spectral(measure)) => {
                self.normalised || matches!(measure, Measure::Cross(_))
            }
            _ => self.normalised || !matches!(source, Source::Chroma(_)),
        };
        if let Some((source, _)) = self.sources.iter().find(needs_samples) {
            let cure = "a power spectrogram is not enough for it, so use `extract`";
            return Err(Error::setting("source", format!("{source:?}"), cure));
        }
        if bins != self.framing.bins() {
            let cure = format!(
                "an FFT of {} samples gives {}",
                self.framing.fft_samples,
                self.framing.bins()
            );
            return Err(Error::shape(format!("{bins} rows"), cure));
        }
        let channels = Channels {
            count,
            samples: &[],
            spectra: power.outer_iter().map(Input::Power).collect(),
        };
        self.measure(
            &self.tuned_plans(&channels, frames)?,
            &channels,
            0..frames as i64,
        )
    }

    fn tuned_plans(&self, channels: &Channels<'_>, frames: usize) -> Result<Vec<Cow<'_, Plan>>> {
        let mut plans = Vec::new();
        for (source, plan) in &self.sources {
            let tuned = match (source, plan) {
                (_, Some(plan)) => {
                    plans.push(Cow::Borrowed(plan));
                    continue;
                }
                (Source::Cqt(cqt), None) => {
                    let bins =
                        tuning::of_samples(channels.samples, self.rate_hz, cqt.bins_per_octave)?;
                    Source::Cqt(cqt.with_tuning(Tuning::Bins(bins)))
                }
                (_, None) => {
                    check_all(channels.samples)?;
                    let search = Search::for_chroma(self.rate_hz, self.framing);
                    Source::Chroma(Tuning::Bins(search.run(&channels.spectra, frames)))
                }
            };
            plans.extend(tuned.plan(self.rate_hz, &self.framing)?.map(Cow::Owned));
        }
        Ok(plans)
    }

    fn measure(
        &self,
        plans: &[Cow<'_, Plan>],
        channels: &Channels<'_>,
        frames: Range<i64>,
    ) -> Result<Vec<Array3<f32>>> {
        let count = (frames.end - frames.start) as usize;
        let (mut outputs, mut waiting) = (Vec::new(), Vec::new());
        for ((source, _), cepstrum) in self.sources.iter().zip(&self.cepstra) {
            let mut shape = source.shape(channels.count, &self.framing)?;
            let mut columns = Vec::new();
            if let Some(cepstrum) = cepstrum {
                check_size((shape.channels, shape.rows, count))?;
                columns = Columns::for_tasks(channels.count, shape.rows, count);
                shape.rows = cepstrum.coefficients;
            }
            outputs.push(shape.zeros(count)?);
            waiting.push(columns);
        }

        let mut tasks: Vec<_> = frames
            .clone()
            .step_by(TASK_FRAMES)
            .map(|first| (first, Vec::new()))
            .collect();
        for ((plan, output), columns) in plans.iter().zip(&mut outputs).zip(&mut waiting) {
            let sinks: Vec<_> = match **plan {
                Plan::Lpc(_) => continue,
                _ if !columns.is_empty() => {
                    columns.iter_mut().map(|task| Sink::Columns(task)).collect()
                }
                _ => pieces_of_rows(flat_mut(output), count, 1)
                    .into_iter()
                    .map(Sink::Rows)
                    .collect(),
            };
            for (task, sink) in tasks.iter_mut().zip(sinks) {
                task.1.push((plan.as_ref(), sink));
            }
        }
        let is_tiled = self
            .transform
            .as_ref()
            .is_some_and(Transform::tiles_every_sample);
        let outcomes = parallel::map(tasks, |(first, outputs)| {
            let own = first..frames.end.min(first + TASK_FRAMES as i64);
            let (hop, is_last) = (self.framing.hop_samples, own.end == frames.end);
            let check = || check_task(channels.samples, hop, own.clone(), is_last);
            // Tiles notice a bad sample on their way, which saves a trip through memory.
            if is_last || !is_tiled {
                check()?;
            }
            if self.run_task(channels, own.clone(), outputs) > MAX_SAMPLE.to_bits() {
                check()?;
            }
            Ok(())
        });
        outcomes.into_iter().collect::<Result<()>>()?;

        for (index, (output, columns)) in outputs.iter_mut().zip(waiting).enumerate() {
            if let (Some(cepstrum), Source::Mel(mel)) =
                (self.cepstra[index], &self.sources[index].0)
            {
                cepstrum.finish(mel.bands, &columns, output);
            } else if let Plan::Lpc(order) = *plans[index] {
                let filters = parallel::map(channels.samples, |channel| {
                    lpc::burg(channel.samples, order)
                });
                for (value, coefficient) in output.iter_mut().zip(filters.concat()) {
                    *value = coefficient as f32;
                }
            }
        }
        Ok(outputs)
    }

    /// Gives the bits of the greatest magnitude among the samples that were in a tile.
    fn run_task(
        &self,
        channels: &Channels<'_>,
        frames: Range<i64>,
        outputs: Vec<(&Plan, Sink<'_>)>,
    ) -> u32 {
        let mut spectral = Vec::new();
        for (plan, sink) in outputs {
            let mut rows = match (plan, sink) {
                (Plan::Spectral(measure), sink) => {
                    spectral.push((measure, sink));
                    continue;
                }
                (_, Sink::Rows(rows)) => rows,
                (_, Sink::Columns(_)) => unreachable!("only mel powers wait as columns"),
            };
            let rows_per_channel = rows.len() / channels.count;
            let each_channel = channels
                .samples
                .iter()
                .zip(rows.chunks_mut(rows_per_channel));
            match plan {
                Plan::Temporal(temporal) => each_channel.for_each(|(&signal, rows)| {
                    temporal.measure(&self.framing, signal, frames.start, rows[0]);
                }),
                Plan::Cqt(cqt, part) => each_channel.for_each(|(&signal, rows)| {
                    cqt.run(signal, frames.clone(), Some(*part), rows);
                }),
                Plan::Spectral(_) | Plan::Lpc(_) => {}
            }
        }
        if spectral.is_empty() {
            return 0;
        }
        measure_frames(&channels.spectra, frames, &mut spectral)
    }
}
