//! Chooses an instrument and notes for one source, and plays it with its effects.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::general_midi::{Family, PROGRAMS};
use super::midi::{Note, Part};
use super::playing::{Bank, Player};
use super::recordings::{self, Instrument, Kind, Performer};
use super::sampler::{Sound, Voice};
use super::synthesiser::Patch;
use super::{Studio, effects};
use crate::random::{Draw, Random};

/// How often a source is drawn again when it is nearly silent.
pub(super) const ATTEMPTS: usize = 4;
/// A part must have this many notes in a window of a song, or hold notes for this share of it.
const FEWEST_NOTES: usize = 3;
const LEAST_HELD_SHARE: f32 = 0.4;
/// The gain into the clipper, for a source at a loudness of 1.
const GUITAR_DRIVE_DB: RangeInclusive<f32> = 3.0..=24.0;
const GENTLE_DRIVE_DB: RangeInclusive<f32> = -6.0..=9.0;
const ORGAN_DRIVE_DB: RangeInclusive<f32> = -15.0..=-3.0;
/// Synthesised organs that play through a rotating speaker, and likewise an amplifier that clips.
const ROTOR_SHARE: f32 = 0.7;
const SWELL_SHARE: f32 = 0.5;

/// The classes of which a source leaves it unknown whether they play.
pub(super) type Doubts = &'static [Family];

/// Notes that are given, and the shift that keeps them in tune with the rest of their song.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub notes: &'a [Note],
    pub semitones: f32,
}

/// One source being played into `take`.
pub(super) struct Performance<'a> {
    pub studio: &'a Studio,
    pub random: &'a mut Random,
    pub take: &'a mut [f32],
    /// How often an orchestral instrument is several players.
    pub section_share: f32,
}

impl Performance<'_> {
    /// Plays one of `performers`, or an imitation of `family`, whichever is drawn and exists.
    pub fn play(
        &mut self,
        performers: &[Arc<Performer>],
        family: Option<Family>,
        written: Option<Written>,
    ) -> Option<Doubts> {
        let (studio, settings) = (self.studio, &self.studio.settings);
        let (real_share, patch_share) = match family {
            Some(Family::Vocals) => (settings.real_vocals_share, 0.0),
            Some(Family::Synth | Family::Organ) => (settings.real_share, settings.patch_share),
            Some(Family::Bass) => (settings.real_share, settings.patch_share / 3.0),
            _ => (settings.real_share, 0.0),
        };
        // Beside classes of the user's own, no program is known to belong to no class.
        let has_programs =
            !studio.soundfonts.is_empty() && (family.is_some() || !studio.families.contains(&None));
        let imitation = if self.random.chance(patch_share) {
            self.play_patch(family, written)
        } else if has_programs && (performers.is_empty() || !self.random.chance(real_share)) {
            self.play_soundfont(family, written)
        } else {
            None
        };
        let doubts = imitation.or_else(|| self.play_recording(performers, family, written))?;
        self.add_effects(family);
        Some(doubts)
    }

    /// Plays any stretch of a long sound.
    pub fn play_excerpt(&mut self, sound: &Sound) {
        let spare_seconds = (sound.seconds() - self.studio.desk.take_seconds()).max(0.0);
        let start_seconds = -self.random.within(&(0.0..=spare_seconds));
        sound.play(
            &Voice {
                start_seconds,
                semitones: self.draw_shift(),
                ..Voice::PLAIN
            },
            self.take,
        );
    }

    fn add_effects(&mut self, family: Option<Family>) {
        let Self {
            studio,
            random,
            take,
            section_share,
        } = self;
        let (settings, rate_hz) = (&studio.settings, studio.settings.rate_hz as f32);
        let drive_db = match family {
            Some(Family::Guitars) => Some(GUITAR_DRIVE_DB),
            Some(Family::Bass | Family::Vocals) => Some(GENTLE_DRIVE_DB),
            _ => None,
        };
        if let Some(drive_db) = drive_db.filter(|_| random.chance(settings.clipped_share)) {
            effects::overdrive(take, random.within(&drive_db), rate_hz, random);
        }
        let is_orchestral = family.is_some_and(Family::is_orchestral);
        if !is_orchestral && random.chance(settings.effect_share) {
            effects::compress(take, rate_hz, random);
        }
        let is_electric = matches!(
            family,
            Some(Family::Guitars | Family::Organ | Family::Synth)
        );
        if is_electric && random.chance(settings.effect_share) {
            effects::swirl(take, rate_hz, random);
        }
        if (is_electric || family == Some(Family::Vocals)) && random.chance(settings.effect_share) {
            effects::echo(take, rate_hz, random);
        }
        if is_orchestral && random.chance(SWELL_SHARE) {
            effects::swell(take, rate_hz, random);
        }
        if (is_orchestral || family == Some(Family::Vocals)) && random.chance(*section_share) {
            effects::section(take, rate_hz, random);
        }
    }

    fn play_patch(&mut self, family: Option<Family>, written: Option<Written>) -> Option<Doubts> {
        let patch = Patch::draw(family, self.random);
        // Synths stay above the bass range, where they would be basses.
        let (keys, doubts): (_, Doubts) = match family {
            Some(Family::Bass) => ((26.0, 50.0), &[Family::Synth]),
            _ => ((50.0, 88.0), &[]),
        };
        self.play_part(Bank::Synthesised(&patch), family, keys, written)?;
        let (random, rate_hz) = (&mut *self.random, self.studio.settings.rate_hz as f32);
        if family == Some(Family::Organ) && random.chance(ROTOR_SHARE) {
            effects::overdrive(self.take, random.within(&ORGAN_DRIVE_DB), rate_hz, random);
            effects::swirl(self.take, rate_hz, random);
        }
        Some(doubts)
    }

    pub fn play_recording(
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
            self.random,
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
        let (soundfonts, random) = (&self.studio.soundfonts, &mut *self.random);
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
        let &(song, part) = studio.parts.suiting(family, moved).choose(self.random)?;
        let part = &studio.songs[song][part];
        let (start_seconds, tempo) = self.draw_time(part);
        Some(part.window(start_seconds, studio.desk.take_seconds(), tempo))
            .filter(|notes| self.is_busy(notes))
    }

    /// The start of a window in whose first half `part` has a note, and a tempo.
    pub fn draw_time(&mut self, part: &Part) -> (f32, f32) {
        let note_seconds = part
            .notes
            .choose(self.random)
            .map_or(0.0, |note| note.start_seconds);
        let lead_seconds = self
            .random
            .within(&(0.0..=self.studio.desk.take_seconds() / 2.0));
        (
            note_seconds - lead_seconds,
            self.random.within(&self.studio.settings.tempo),
        )
    }

    pub fn is_busy(&self, notes: &[Note]) -> bool {
        let seconds = self.studio.desk.take_seconds();
        let held: f32 = notes
            .iter()
            .map(|note| note.end_seconds.min(seconds) - note.start_seconds.max(0.0))
            .sum();
        notes.len() >= FEWEST_NOTES || held >= LEAST_HELD_SHARE * seconds
    }

    pub fn draw_shift(&mut self) -> f32 {
        self.studio.settings.shift_semitones * self.random.within(&(-1.0..=1.0))
    }

    fn player(&mut self, semitones: f32) -> Player<'_> {
        Player {
            output: self.take,
            seconds: self.studio.desk.take_seconds(),
            semitones,
            random: self.random,
        }
    }
}
