//! Carries out an experiment, a data set at a time, and keeps each finished cell.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use common::cli::{say, warn};
use common::output::write_text;
use timbrel_features::cache::hash;

use crate::clips::Clips;
use crate::corpus::{self, Opened};
use crate::estimate::Estimate;
use crate::experiment::{Cell, Experiment, Source};
use crate::fit::{self, Projections};
use crate::outcome::Outcome;
use crate::problem::Problem;
use crate::report::{DataNote, HAMMING_NOTICE, Report};
use crate::setup::Setup;

/// Raise this when a change to training or to `Outcome` should make finished cells run again.
const CELL_FORMAT: &str = concat!("cell 2 of timbrel ", env!("CARGO_PKG_VERSION"));
const MOST_WARNINGS_SHOWN: usize = 10;

#[derive(Debug)]
pub struct Run<'a> {
    pub experiment: &'a Experiment,
    pub setup: Setup,
    pub seeds: Range<u64>,
    pub root: &'a Path,
    pub out: &'a Path,
    pub cache: &'a Path,
}

impl Run<'_> {
    pub fn carry_out(&self) -> Result<Report> {
        let (mut last_finish, name) = (Instant::now(), self.experiment.name);
        let groups = self.experiment.cells_by_data();
        let (mut corpora, mut warnings) = (HashMap::<_, Opened>::new(), Vec::new());
        for (data, _) in &groups {
            if let Entry::Vacant(place) = corpora.entry(data.source) {
                let opened = corpus::open(self.root, data.source, &self.setup, self.cache)?;
                tell(&opened.warnings, &mut warnings);
                place.insert(opened);
            }
        }
        let source = groups[0].0.source;
        let is_stand_in = corpora[&source].is_stand_in;
        self.announce(source, is_stand_in)?;
        let finished = self.out.join("cells");
        fs::create_dir_all(&finished)
            .with_context(|| format!("cannot create {}", finished.display()))?;

        let mut outcomes: HashMap<&str, Vec<Outcome>> = HashMap::new();
        let (mut done, total) = (0, self.experiment.cells.len() * self.seeds.clone().count());
        for seed in self.seeds.clone() {
            for (data, cells) in &groups {
                let clips = Clips::prepare(
                    &corpora[&data.source],
                    *data,
                    cells,
                    &self.setup,
                    seed,
                    self.cache,
                )?;
                tell(&clips.warnings, &mut warnings);
                let mut projections = Projections::default();
                for cell in cells {
                    let (outcome, is_kept) = self
                        .cell(cell, &clips, &mut projections, &finished, last_finish)
                        .with_context(|| format!("{name}, cell \"{}\"", cell.name))?;
                    (done, last_finish) = (done + 1, Instant::now());
                    let how = if is_kept {
                        "from an earlier run".to_owned()
                    } else {
                        format!("in {:.1} s", outcome.seconds)
                    };
                    say(format_args!(
                        "[{done}/{total}] {}, seed {seed}: {:.1}% {how}",
                        cell.name,
                        100.0 * outcome.accuracy
                    ));
                    outcomes.entry(&cell.name).or_default().push(outcome);
                }
            }
        }
        let data = DataNote {
            corpus: source.name(),
            root: self.root.display().to_string(),
            stand_in: is_stand_in,
            recordings: corpora[&source]
                .corpus
                .stems()
                .iter()
                .filter(|stem| stem.path.is_some())
                .count(),
            warnings,
        };
        Ok(Report::new(self, data, outcomes))
    }

    /// Says what is about to run, and how long that may take.
    fn announce(&self, source: Source, is_stand_in: bool) -> Result<()> {
        let Self {
            experiment, setup, ..
        } = self;
        let seeds = self.seeds.end - self.seeds.start;
        let estimate = Estimate::new(experiment, setup, seeds, is_stand_in)?;
        let standing = if is_stand_in { "a stand-in for " } else { "" };
        say(format_args!(
            "{}: the {} procedure on {standing}{}",
            experiment.name,
            setup.procedure(),
            source.name()
        ));
        say(format_args!(
            "estimate, if nothing is done yet: {estimate}, in {}",
            self.cache.display()
        ));
        if experiment
            .cells
            .iter()
            .any(|cell| setup.has_hamming_loss(cell))
        {
            warn(HAMMING_NOTICE);
        }
        Ok(())
    }

    /// The outcome, and whether it was kept from a run with the same clips and settings.
    fn cell(
        &self,
        cell: &Cell,
        clips: &Clips,
        projections: &mut Projections,
        finished: &Path,
        last_finish: Instant,
    ) -> Result<(Outcome, bool)> {
        let settings = format!("{cell:?} {:?} {:?}", self.setup, clips.settings);
        let key = hash([
            CELL_FORMAT.as_bytes(),
            settings.as_bytes(),
            &clips.fingerprint(cell).to_le_bytes(),
        ]);
        let path = finished.join(format!("{key:032x}.json"));
        if let Some(outcome) = fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        {
            return Ok((outcome, true));
        }
        let start = Instant::now();
        let problem = Problem::new(cell, clips)?;
        let answers = fit::answers(&problem, projections, self.cache)?;
        let [seconds, preparation_seconds] =
            [start.elapsed(), start - last_finish].map(|time| time.as_secs_f64());
        let outcome = Outcome::new(&problem, answers, seconds, preparation_seconds)?;
        write_text(&path, &serde_json::to_string(&outcome)?)?;
        Ok((outcome, false))
    }
}

/// Prints the first warnings that are new, and keeps all of them for the result.
fn tell(warnings: &[String], told: &mut Vec<String>) {
    for warning in warnings {
        if !told.contains(warning) {
            match told.len() {
                ..MOST_WARNINGS_SHOWN => warn(warning),
                MOST_WARNINGS_SHOWN => warn("result.json will list further warnings"),
                _ => {}
            }
            told.push(warning.clone());
        }
    }
}
