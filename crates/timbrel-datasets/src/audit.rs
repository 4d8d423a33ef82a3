//! Counts a data set's clips, and finds what lies on two sides of its split.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::{Clip, Clips, Split, names};

/// What one or more manifests hold. Its text form is a report, and the [crate's example](crate) makes one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// By combination of classes, such as `bass+drums`, and side.
    pub classes: BTreeMap<String, BTreeMap<Split, Amount>>,
    /// By side.
    pub totals: BTreeMap<Split, Amount>,
    /// Clips without a side, which nothing else here counts.
    pub unsplit_clips: usize,
    /// Artists on two sides.
    pub artists: Leak,
    /// Songs on two sides. One that MUSDB18 and MedleyDB share is one song.
    pub songs: Leak,
    /// Stems on two sides.
    pub sources: Leak,
}

/// An amount of clips.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Amount {
    /// Their number.
    pub clips: usize,
    /// The length of those whose manifest gives one.
    pub minutes: f64,
}

/// The names of one kind that lie on more than one side.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Leak {
    /// Each such name, and its sides.
    pub shared: BTreeMap<String, BTreeSet<Split>>,
    /// How many names there are in all.
    pub distinct: usize,
    /// Validation and test clips with a name that training has too.
    pub held_out_clips_seen: usize,
}

impl Audit {
    /// Audits `sets` as one, since a model that trains on one may be tested on another.
    pub fn of(sets: &[Clips]) -> Self {
        let (mut classes, mut totals) =
            (BTreeMap::<_, BTreeMap<_, Amount>>::new(), BTreeMap::new());
        let mut clips = Vec::new();
        for set in sets {
            for (clip, split) in set
                .clips
                .iter()
                .filter_map(|clip| Some((clip, clip.split?)))
            {
                let present: Vec<&str> = clip
                    .present()
                    .map(|class| set.classes[class].as_str())
                    .collect();
                let combination = if present.is_empty() {
                    "(none)".to_owned()
                } else {
                    present.join("+")
                };
                for amounts in [classes.entry(combination).or_default(), &mut totals] {
                    let amount = amounts.entry(split).or_default();
                    amount.clips += 1;
                    amount.minutes += clip.seconds.unwrap_or(0.0) / 60.0;
                }
                clips.push((clip, split));
            }
        }
        Self {
            classes,
            totals,
            unsplit_clips: sets.iter().map(|set| set.clips.len()).sum::<usize>() - clips.len(),
            artists: Leak::find(&clips, Clip::performers, names::name_key),
            songs: Leak::find(&clips, |clip| clip.songs.clone(), names::name_key),
            sources: Leak::find(&clips, |clip| clip.sources.clone(), str::to_owned),
        }
    }

    /// Whether any artist, song or source is on two sides.
    pub fn leaks(&self) -> bool {
        [&self.artists, &self.songs, &self.sources]
            .iter()
            .any(|leak| !leak.shared.is_empty())
    }
}

impl Leak {
    fn find(
        clips: &[(&Clip, Split)],
        names_of: fn(&Clip) -> Vec<String>,
        key: fn(&str) -> String,
    ) -> Self {
        let mut found: BTreeMap<String, (String, BTreeSet<Split>)> = BTreeMap::new();
        for &(clip, split) in clips {
            for name in names_of(clip) {
                found
                    .entry(key(&name))
                    .or_insert((name, BTreeSet::new()))
                    .1
                    .insert(split);
            }
        }
        let trained_on = |name: &String| found[&key(name)].1.contains(&Split::Train);
        let seen = clips.iter().filter(|(clip, split)| {
            *split != Split::Train && names_of(clip).iter().any(trained_on)
        });
        Self {
            held_out_clips_seen: seen.count(),
            distinct: found.len(),
            shared: found
                .into_values()
                .filter(|(_, sides)| sides.len() > 1)
                .collect(),
        }
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_amounts(out)?;
        self.write_leaks(out)
    }
}

impl Audit {
    fn write_amounts(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const CORNER: &str = "clips (minutes)";
        let width = self
            .classes
            .keys()
            .map(|name| name.chars().count())
            .fold(CORNER.len(), usize::max);
        write!(out, "{CORNER:width$}")?;
        self.totals
            .keys()
            .try_for_each(|split| write!(out, "{split:>18}"))?;
        for (name, amounts) in self
            .classes
            .iter()
            .map(|(name, amounts)| (name.as_str(), amounts))
            .chain([("all", &self.totals)])
        {
            write!(out, "\n{name:width$}")?;
            for split in self.totals.keys() {
                let Amount { clips, minutes } = amounts.get(split).copied().unwrap_or_default();
                write!(out, "{:>18}", format!("{clips} ({minutes:.1})"))?;
            }
        }
        writeln!(out)?;
        if self.unsplit_clips > 0 {
            writeln!(
                out,
                "{} clips have no split, and are not counted",
                self.unsplit_clips
            )?;
        }
        Ok(())
    }

    fn write_leaks(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let leaks = [
            ("artist", &self.artists),
            ("song", &self.songs),
            ("source", &self.sources),
        ];
        for (kind, leak) in leaks {
            for (name, sides) in &leak.shared {
                let sides: Vec<_> = sides.iter().map(Split::to_string).collect();
                write!(out, "\n{kind} in {}: {name}", sides.join(" and "))?;
            }
        }
        if self.leaks() {
            writeln!(out)?;
        }
        let held_out: usize = self
            .totals
            .range(Split::Validation..)
            .map(|(_, amount)| amount.clips)
            .sum();
        for (
            kind,
            Leak {
                shared,
                distinct,
                held_out_clips_seen: seen,
            },
        ) in leaks
        {
            if *distinct == 0 {
                write!(out, "\n{kind}s: not listed, so not checked")?;
                continue;
            }
            write!(
                out,
                "\n{kind}s: {} of {distinct} on two sides",
                shared.len()
            )?;
            if *seen > 0 {
                let percent = 100.0 * *seen as f64 / held_out as f64;
                write!(
                    out,
                    "; {seen} of {held_out} held-out clips ({percent:.0}%) share one with training"
                )?;
            }
        }
        Ok(())
    }
}
