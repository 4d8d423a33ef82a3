//! Decides who plays in one example, and labels it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};

use super::desk::{Mixture, Reverb};
use super::general_midi::{Family, PROGRAMS};
use super::midi::{Note, Part};
use super::playing::{Bank, Player};
use super::recordings::{self, Instrument, Kind, Performer};
use super::{Example, Studio};
use crate::mix;
use crate::random::{Draw, Random};

/// How often a source is drawn again when its crop is nearly silent.
const ATTEMPTS: usize = 4;
/// A crop is nearly silent below this loudness, where 1 is that of its sounds' loudest moments.
const SILENT_RMS: f32 = 0.06;
/// A part must have this many notes in a window of a song, or hold notes for this share of it.
const FEWEST_NOTES: usize = 3;
const LEAST_HELD_SHARE: f32 = 0.4;
/// Examples without an instrument that are noise alone.
const NOISE_ONLY_SHARE: f32 = 0.25;
/// The gain into the clipper, for a source at a loudness of 1.
const DRIVE_DB: RangeInclusive<f32> = 3.0..=24.0;

/// The classes of which a source leaves it unknown whether they play.
type Doubts = &'static [Family];

/// Notes that are given, and the shift that keeps them in tune with the rest of their song.
#[derive(Clone, Copy)]
struct Written<'a> {
    notes: &'a [Note],
    semitones: f32,
}

pub(super) struct Arrangement<'a> {
    studio: &'a Studio,
    random: Random,
    mixture: Mixture<'a>,
    /// The reverb of every source, if they share one.
    shared_reverb: Option<Option<Reverb<'a>>>,
    labels: Vec<bool>,
    doubtful: Vec<bool>,
}

impl<'a> Arrangement<'a> {
    pub fn record(studio: &'a Studio, mut random: Random) -> Example {
        let settings = &studio.settings;
        let mixture = studio.desk.start(settings, &mut random);
        let shared_reverb = random
            .chance(settings.shared_room_share)
            .then(|| studio.desk.draw_reverb(settings, &mut random));
        let none = vec![false; studio.classes.len()];
        let mut arrangement = Self {
            studio,
            random,
            mixture,
            shared_reverb,
            labels: none.clone(),
            doubtful: none,
        };

        if arrangement.random.chance(settings.empty_share) {
            if !arrangement.random.chance(NOISE_ONLY_SHARE) {
                arrangement.add(None, None);
            }
        } else {
            if arrangement.random.chance(settings.song_share) {
                arrangement.add_song();
            }
            if !arrangement.has_instrument() {
                arrangement.add_strangers();
            }
            if arrangement.random.chance(settings.distractor_share) {
                arrangement.add(None, None);
            }
        }

        let Self {
            mut random,
            mut mixture,
            labels,
            doubtful,
            ..
        } = arrangement;
        mixture.add_noise(random.within(&settings.noise_db), &mut random);
        let mask = labels
            .iter()
            .zip(doubtful)
            .map(|(&present, doubtful)| present || !doubtful)
            .collect();
        Example {
            samples: mixture.finish(random.within(&settings.level_db)),
            labels,
            mask,
        }
    }

    fn has_instrument(&self) -> bool {
        self.labels.contains(&true)
    }

    fn draw_class_count(&mut self) -> usize {
        1 + self
            .random
            .weighted(self.studio.settings.class_count_weights.iter().copied())
            .unwrap_or(0)
    }

    /// Sources of several classes that have nothing to do with each other.
    fn add_strangers(&mut self) {
        let mut classes: Vec<usize> = (0..self.labels.len()).collect();
        classes.shuffle(&mut self.random);
        classes.truncate(self.draw_class_count());
        for class in classes {
            self.add(Some(class), None);
            if self.random.chance(self.studio.settings.doubled_share) {
                self.add(Some(class), None);
            }
        }
    }

    /// Parts of one song at one time, each on an instrument of its own.
    fn add_song(&mut self) {
        let (studio, settings) = (self.studio, &self.studio.settings);
        let Some(song) = studio
            .songs
            .iter()
            .filter(|parts| parts.len() > 1)
            .choose(&mut self.random)
        else {
            return;
        };
        let Some(leader) = song.choose(&mut self.random) else {
            return;
        };
        let (start_seconds, tempo) = self.draw_time(leader);
        let semitones = self.draw_shift();
        let mut parts: Vec<&Part> = song.iter().collect();
        parts.shuffle(&mut self.random);
        let mut wanted = self.draw_class_count().max(2);
        for part in parts {
            let notes = part.window(start_seconds, studio.desk.take_seconds(), tempo);
            if wanted == 0 || !self.is_busy(&notes) {
                continue;
            }
            let own = part.family.and_then(|family| studio.class_of(family));
            let class =
                if part.is_drums() || own.is_some() && !self.random.chance(settings.moved_share) {
                    own
                } else {
                    (0..self.labels.len())
                        .filter(|&class| studio.families[class] != Some(Family::Drums))
                        .choose(&mut self.random)
                };
            if class.is_some()
                && self.add(
                    class,
                    Some(Written {
                        notes: &notes,
                        semitones,
                    }),
                )
            {
                wanted -= 1;
            }
        }
        if let Some(vocals) = studio
            .class_of(Family::Vocals)
            .filter(|_| self.random.chance(settings.singer_share))
        {
            self.add(Some(vocals), None);
        }
    }

    /// Adds a source of `class`, or a distractor. False if none could be heard.
    fn add(&mut self, class: Option<usize>, written: Option<Written>) -> bool {
        let (studio, settings) = (self.studio, &self.studio.settings);
        for _ in 0..ATTEMPTS {
            self.mixture.take.fill(0.0);
            let Some(doubts) = self.play(class, written) else {
                continue;
            };
            let loudness = mix::rms(&self.mixture.take[studio.desk.kept.clone()]);
            if loudness < SILENT_RMS {
                continue;
            }
            let accompanies = self.has_instrument();
            let random = &mut self.random;
            if class.is_some()
                && class == studio.class_of(Family::Guitars)
                && random.chance(settings.clipped_share)
            {
                let drive = mix::gain_to_level(loudness, random.within(&DRIVE_DB));
                self.mixture
                    .take
                    .iter_mut()
                    .for_each(|sample| *sample *= drive / (1.0 + (drive * *sample).abs()));
            }
            let gain_db = match class {
                None if accompanies => &settings.distractor_gain_db,
                Some(_) if accompanies && random.chance(settings.quiet_share) => {
                    &settings.quiet_gain_db
                }
                _ => &settings.gain_db,
            };
            let reverb = self
                .shared_reverb
                .unwrap_or_else(|| studio.desk.draw_reverb(settings, random));
            if self
                .mixture
                .add_take(random.within(gain_db), reverb, random)
            {
                class
                    .into_iter()
                    .for_each(|class| self.labels[class] = true);
                doubts
                    .iter()
                    .filter_map(|&family| studio.class_of(family))
                    .for_each(|class| self.doubtful[class] = true);
                return true;
            }
        }
        false
    }

    /// Plays a recording or a soundfont into the take, whichever is drawn and exists.
    fn play(&mut self, class: Option<usize>, written: Option<Written>) -> Option<Doubts> {
        let studio = self.studio;
        let family = class.and_then(|class| studio.families[class]);
        let performers = class.map_or(&studio.distractors, |class| &studio.performers[class]);
        // Beside classes of the user's own, no program is known to be a distractor.
        let has_programs = if class.is_some() {
            family.is_some()
        } else {
            !studio.families.contains(&None)
        };
        let real_share = if family == Some(Family::Vocals) {
            studio.settings.real_vocals_share
        } else {
            studio.settings.real_share
        };
        if has_programs
            && !studio.soundfonts.is_empty()
            && (performers.is_empty() || !self.random.chance(real_share))
        {
            return self
                .play_soundfont(family, written)
                .or_else(|| self.play_recording(performers, family, written));
        }
        self.play_recording(performers, family, written)
    }

    fn play_recording(
        &mut self,
        performers: &[Arc<Performer>],
        family: Option<Family>,
        written: Option<Written>,
    ) -> Option<Doubts> {
        let is_drums = family == Some(Family::Drums);
        let plays_parts = |instrument: &Instrument| {
            if is_drums {
                instrument.hits().next().is_some()
            } else {
                instrument.keys.is_some()
            }
        };
        let (instrument, clip) = recordings::draw(
            performers,
            |one| written.is_none() || plays_parts(one),
            &mut self.random,
        )?;
        let sequenced = written.is_some() || clip.kind != Kind::Phrase && plays_parts(instrument);
        if !sequenced
            || self
                .play_part(
                    Bank::Recorded(instrument),
                    family,
                    instrument.keys.unwrap_or_default(),
                    written,
                )
                .is_none()
        {
            let semitones = self.draw_shift();
            self.player(semitones).phrase(instrument, clip);
        }
        Some(if instrument.name.contains("synth") {
            &[Family::Synth]
        } else {
            &[]
        })
    }

    fn play_soundfont(
        &mut self,
        family: Option<Family>,
        written: Option<Written>,
    ) -> Option<Doubts> {
        let (soundfonts, random) = (&self.studio.soundfonts, &mut self.random);
        if family == Some(Family::Drums) {
            let kit = soundfonts.choose(random)?.kits.choose(random)?;
            self.play_part(Bank::Rendered(kit), family, (0.0, 0.0), written)?;
            return Some(&[]);
        }
        let row = &PROGRAMS[random.weighted(PROGRAMS.iter().map(|row| {
            if row.family == family {
                row.weight
            } else {
                0.0
            }
        }))?];
        let program = random.random_range(row.numbers.clone());
        let presets = soundfonts.iter().filter_map(|font| {
            font.instruments
                .iter()
                .find(|preset| preset.program == program)
        });
        let (preset, keys) = (
            presets.choose(random)?,
            (f32::from(*row.keys.start()), f32::from(*row.keys.end())),
        );
        self.play_part(Bank::Rendered(preset), family, keys, written)?;
        Some(row.doubtful)
    }

    /// Plays the written notes, or else a window of any part that suits `family`.
    fn play_part(
        &mut self,
        bank: Bank,
        family: Option<Family>,
        keys: (f32, f32),
        written: Option<Written>,
    ) -> Option<()> {
        let drawn;
        let Written { notes, semitones } = match written {
            Some(written) => written,
            None => {
                drawn = (0..ATTEMPTS).find_map(|_| self.draw_notes(family))?;
                Written {
                    notes: &drawn,
                    semitones: self.draw_shift(),
                }
            }
        };
        match family {
            Some(Family::Drums) => self.player(semitones).drums(bank, notes),
            _ => self.player(semitones).melody(bank, family, keys, notes),
        }
        Some(())
    }

    fn draw_notes(&mut self, family: Option<Family>) -> Option<Vec<Note>> {
        let studio = self.studio;
        let moved =
            family != Some(Family::Drums) && self.random.chance(studio.settings.moved_share);
        let &(song, part) = studio
            .parts
            .suiting(family, moved)
            .choose(&mut self.random)?;
        let part = &studio.songs[song][part];
        let (start_seconds, tempo) = self.draw_time(part);
        Some(part.window(start_seconds, studio.desk.take_seconds(), tempo))
            .filter(|notes| self.is_busy(notes))
    }

    /// The start of a window in whose first half `part` has a note, and a tempo.
    fn draw_time(&mut self, part: &Part) -> (f32, f32) {
        let note_seconds = part
            .notes
            .choose(&mut self.random)
            .map_or(0.0, |note| note.start_seconds);
        let lead_seconds = self
            .random
            .within(&(0.0..=self.studio.desk.take_seconds() / 2.0));
        (
            note_seconds - lead_seconds,
            self.random.within(&self.studio.settings.tempo),
        )
    }

    fn is_busy(&self, notes: &[Note]) -> bool {
        let seconds = self.studio.desk.take_seconds();
        let held: f32 = notes
            .iter()
            .map(|note| note.end_seconds.min(seconds) - note.start_seconds.max(0.0))
            .sum();
        notes.len() >= FEWEST_NOTES || held >= LEAST_HELD_SHARE * seconds
    }

    fn draw_shift(&mut self) -> f32 {
        self.studio.settings.shift_semitones * self.random.within(&(-1.0..=1.0))
    }

    fn player(&mut self, semitones: f32) -> Player<'_> {
        Player {
            output: &mut self.mixture.take,
            seconds: self.studio.desk.take_seconds(),
            semitones,
            random: &mut self.random,
        }
    }
}
