//! Turns recordings and notes into one source's dry sound, as a player of its family would.

use std::ops::RangeInclusive;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::general_midi::{Drum, Family};
use super::midi::Note;
use super::recordings::{Clip, Instrument, Kind};
use super::sampler::{Sound, Voice, speed};
use super::soundfont::Preset;
use super::synthesiser::Patch;
use crate::mix::amplitude;
use crate::random::{Draw, Random};

/// The pause before another clip follows one that ended early.
const PAUSE_SECONDS: RangeInclusive<f32> = 0.0..=0.4;
/// Chords and other unpitched hits that are struck again in rhythm, and the time between strokes.
const STRUMMED_SHARE: f32 = 0.5;
const STRUM_SECONDS: RangeInclusive<f32> = 0.2..=0.9;
/// The furthest that a recorded note is moved to play another key.
const STRETCH_SEMITONES: f32 = 3.0;
/// Parts that stay in their written octave, if the instrument reaches it.
const WRITTEN_OCTAVE_SHARE: f32 = 0.6;
/// Where in the instrument's range the middle of any other part goes.
const RANGE_POSITION: RangeInclusive<f32> = 0.2..=0.75;
const HIGHEST_BASS_KEY: f32 = 53.0;
/// Notes that start within this time are one chord.
const CHORD_SECONDS: f32 = 0.03;
const SHORTEST_NOTE_SECONDS: f32 = 0.08;
/// Parts of sustaining instruments whose notes are cut short, and to what length.
const STACCATO_SHARE: f32 = 0.15;
const STACCATO_SECONDS: RangeInclusive<f32> = 0.09..=0.25;
const TIMING_SECONDS: RangeInclusive<f32> = -0.008..=0.008;
const NOTE_GAIN_DB: RangeInclusive<f32> = -2.0..=2.0;
/// A note that starts within this time of the last one's end can be slurred to it.
const SLUR_GAP_SECONDS: f32 = 0.08;
const SLUR_FADE_SECONDS: f32 = 0.03;
/// How much of its attack a slurred note loses.
const SLUR_SKIP_SECONDS: RangeInclusive<f32> = 0.06..=0.25;
const WIDEST_GLIDE_SEMITONES: f32 = 4.0;
const SCOOP_SECONDS: RangeInclusive<f32> = 0.02..=0.1;
const VIBRATO_SHARE: f32 = 0.6;
const VIBRATO_HZ: RangeInclusive<f32> = 4.5..=6.8;
const VIBRATO_RISE_SECONDS: RangeInclusive<f32> = 0.1..=0.6;
/// The stretch of a recorded note that is repeated to hold it longer, and the fade between repeats.
const SUSTAIN_SPAN: RangeInclusive<f32> = 0.25..=0.8;
const SUSTAIN_FADE_SECONDS: f32 = 0.08;
const DRUM_GAIN_DB: RangeInclusive<f32> = -5.0..=5.0;

/// How a family plays.
struct Manner {
    /// Parts that are reduced to one line, and the largest chord in the others.
    solo_share: f32,
    largest_chord: usize,
    /// Whether a note lasts as long as it is held.
    sustains: bool,
    release_seconds: RangeInclusive<f32>,
    slurred_share: f32,
    glide_seconds: f32,
    vibrato_semitones: f32,
    detune_semitones: f32,
}

impl Manner {
    #[rustfmt::skip]
    fn of(family: Option<Family>) -> Self {
        let (solo_share, largest_chord, sustains, release_seconds, slurred_share, glide_seconds, vibrato_semitones, detune_semitones) =
            match family {
                Some(Family::Vocals) =>    (0.7, 3, true,  0.02..=0.08, 0.8, 0.04,  0.6,  0.2),
                Some(Family::Strings) =>   (0.4, 4, true,  0.03..=0.2,  0.6, 0.015, 0.3,  0.08),
                Some(Family::Woodwinds) => (0.7, 3, true,  0.015..=0.06, 0.6, 0.005, 0.2,  0.08),
                Some(Family::Brass) =>     (0.6, 4, true,  0.015..=0.07, 0.4, 0.01,  0.12, 0.1),
                Some(Family::Organ) =>     (0.2, 4, true,  0.008..=0.05, 0.0, 0.0,   0.0,  0.0),
                Some(Family::Synth) =>     (0.4, 4, true,  0.01..=0.2,  0.0, 0.0,   0.0,  0.0),
                Some(Family::Bass) =>      (1.0, 1, false, 0.01..=0.05, 0.0, 0.0,   0.0,  0.04),
                Some(Family::Guitars) =>   (0.1, 5, false, 0.02..=0.2,  0.0, 0.0,   0.0,  0.05),
                Some(Family::Piano) =>     (0.0, 6, false, 0.03..=0.2,  0.0, 0.0,   0.0,  0.0),
                Some(Family::Drums) | None => (0.2, 4, false, 0.1..=0.4, 0.0, 0.0,  0.0,  0.0),
            };
        Self { solo_share, largest_chord, sustains, release_seconds, slurred_share, glide_seconds, vibrato_semitones, detune_semitones }
    }
}

/// Where a part's sounds come from.
#[derive(Clone, Copy)]
pub(super) enum Bank<'a> {
    Recorded(&'a Instrument),
    Rendered(&'a Preset),
    Synthesised(&'a Patch),
}

impl<'a> Bank<'a> {
    /// A sound for `key`, and the semitones by which to shift it.
    fn note(self, key: f32, velocity: u8, random: &mut Random) -> Option<(&'a Sound, f32)> {
        let (own_key, sound) = match self {
            Self::Rendered(preset) => preset.note(key as u8, velocity)?,
            Self::Synthesised(_) => return None,
            // A little chance in the distance varies the takes of one key.
            Self::Recorded(instrument) => {
                let distances = instrument
                    .notes()
                    .map(|note| ((note.0 - key).abs() + random.random::<f32>(), note));
                distances.min_by(|a, b| a.0.total_cmp(&b.0))?.1
            }
        };
        Some((
            sound,
            (key - own_key).clamp(-STRETCH_SEMITONES, STRETCH_SEMITONES),
        ))
    }
}

/// One source being played into `output`.
pub(super) struct Player<'a> {
    pub output: &'a mut [f32],
    /// The output's length.
    pub seconds: f32,
    /// The shift of everything that is played.
    pub semitones: f32,
    pub random: &'a mut Random,
}

impl Player<'_> {
    /// Plays a stretch of `first`, and goes on with the instrument's other clips if it ends early.
    pub fn phrase(&mut self, instrument: &Instrument, first: &Clip) {
        let (random, speed) = (&mut *self.random, speed(self.semitones));
        let strummed = matches!(first.kind, Kind::Hit(_)) && random.chance(STRUMMED_SHARE);
        let hold_seconds = if strummed {
            random.within(&STRUM_SECONDS)
        } else {
            f32::INFINITY
        };
        let spare_seconds = (first.sound.seconds() / speed).min(hold_seconds) - self.seconds;
        let mut start_seconds = if spare_seconds > 0.0 {
            -random.within(&(0.0..=spare_seconds))
        } else {
            random.within(&PAUSE_SECONDS)
        };
        let mut clip = first;
        while start_seconds < self.seconds {
            let gain = amplitude(random.within(&NOTE_GAIN_DB));
            let voice = Voice {
                start_seconds,
                hold_seconds,
                gain,
                semitones: self.semitones,
                ..Voice::PLAIN
            };
            clip.sound.play(&voice, self.output);
            start_seconds += if strummed {
                hold_seconds
            } else {
                clip.sound.seconds() / speed + random.within(&PAUSE_SECONDS)
            };
            if !strummed {
                clip = instrument.clips.choose(random).unwrap_or(first);
            }
        }
    }

    /// Strikes `notes` on one kit. A recorded kit keeps one sound for each of its pieces.
    pub fn drums(&mut self, bank: Bank, notes: &[Note]) {
        let random = &mut *self.random;
        let balance: [f32; Drum::COUNT] = std::array::from_fn(|_| random.within(&DRUM_GAIN_DB));
        let mut kit = [None; Drum::COUNT];
        for (index, note) in notes.iter().enumerate() {
            let Some(drum) = Drum::at_key(note.key) else {
                continue;
            };
            let sound = match bank {
                Bank::Rendered(preset) => preset.note(note.key, note.velocity),
                Bank::Synthesised(_) => None,
                Bank::Recorded(instrument) => *kit[drum as usize].get_or_insert_with(|| {
                    let own = instrument.hits().filter(|hit| hit.0 == drum).choose(random);
                    own.or_else(|| instrument.hits().choose(random))
                        .map(|hit| (0.0, hit.1))
                }),
            };
            let Some((_, sound)) = sound else { continue };
            // A drum's next stroke damps it, and closing the hi-hat damps the open one.
            let damps = |later: &&Note| {
                later.key == note.key
                    || drum == Drum::OpenHat && Drum::at_key(later.key) == Some(Drum::ClosedHat)
            };
            let next = notes[index + 1..].iter().find(damps);
            let voice = Voice {
                start_seconds: note.start_seconds + random.within(&TIMING_SECONDS),
                hold_seconds: next.map_or(f32::INFINITY, |next| {
                    next.start_seconds - note.start_seconds
                }),
                release_seconds: 0.02,
                gain: velocity_gain(note, notes)
                    * amplitude(
                        drum.level_db() + balance[drum as usize] + random.within(&NOTE_GAIN_DB),
                    ),
                semitones: self.semitones,
                ..Voice::PLAIN
            };
            sound.play(&voice, self.output);
        }
    }

    /// Plays `notes` on one instrument, moved by octaves into its range of `keys`.
    pub fn melody(&mut self, bank: Bank, family: Option<Family>, keys: (f32, f32), notes: &[Note]) {
        let manner = Manner::of(family);
        let is_bass = family == Some(Family::Bass);
        let solo = self.random.chance(manner.solo_share);
        let notes = thin(notes, if solo { 1 } else { manner.largest_chord }, is_bass);
        let (low, high) = (
            keys.0,
            if is_bass {
                keys.1.min(HIGHEST_BASS_KEY).max(keys.0)
            } else {
                keys.1
            },
        );
        let transposition = self.transposition(&notes, low, high);
        let release_seconds = self.random.within(&manner.release_seconds);
        let vibrato = if self.random.chance(VIBRATO_SHARE) {
            manner.vibrato_semitones
        } else {
            0.0
        };
        let is_staccato = manner.sustains && self.random.chance(STACCATO_SHARE);
        let longest_seconds = if is_staccato {
            self.random.within(&STACCATO_SECONDS)
        } else {
            f32::INFINITY
        };
        let slurs = solo && !is_staccato && self.random.chance(manner.slurred_share);

        let mut previous: Option<(f32, f32)> = None;
        for note in &notes {
            let random = &mut *self.random;
            let key = fold(f32::from(note.key) + transposition, low, high);

            let mut voice = Voice {
                start_seconds: note.start_seconds + random.within(&TIMING_SECONDS),
                hold_seconds: (note.end_seconds - note.start_seconds)
                    .clamp(SHORTEST_NOTE_SECONDS, longest_seconds),
                release_seconds,
                gain: velocity_gain(note, &notes) * amplitude(random.within(&NOTE_GAIN_DB)),
                semitones: self.semitones + manner.detune_semitones * random.within(&(-1.0..=1.0)),
                vibrato_semitones: vibrato * random.within(&(0.3..=1.0)),
                vibrato_hz: random.within(&VIBRATO_HZ),
                vibrato_rise_seconds: random.within(&VIBRATO_RISE_SECONDS),
                ..Voice::PLAIN
            };
            if let Bank::Synthesised(patch) = bank {
                voice.semitones += key;
                voice.fade_in_seconds = patch.attack_seconds;
                voice.release_seconds = patch.release_seconds;
                voice.vibrato_semitones = patch.vibrato_semitones;
                let rate_hz = self.output.len() as f32 / self.seconds;
                patch.play(&voice, self.output, rate_hz, random);
                continue;
            }
            let Some((sound, stretch)) = bank.note(key, note.velocity, random) else {
                continue;
            };
            voice.semitones += stretch;
            // Voices, winds and bows seldom start a note quite on pitch.
            if manner.slurred_share > 0.0 {
                voice.glide_semitones =
                    4.0 * manner.detune_semitones * random.within(&(-1.0..=0.4));
                voice.glide_seconds = random.within(&SCOOP_SECONDS);
            }
            if let Some((last_key, _)) = previous.filter(|last| {
                slurs && last.0 != key && note.start_seconds - last.1 < SLUR_GAP_SECONDS
            }) {
                voice.skip_seconds = random
                    .within(&SLUR_SKIP_SECONDS)
                    .min(sound.seconds() * SUSTAIN_SPAN.start());
                voice.fade_in_seconds = SLUR_FADE_SECONDS;
                voice.glide_semitones =
                    (last_key - key).clamp(-WIDEST_GLIDE_SEMITONES, WIDEST_GLIDE_SEMITONES);
                voice.glide_seconds = manner.glide_seconds;
            }
            previous = Some((key, note.end_seconds));
            if manner.sustains {
                self.sustain(sound, voice)
            } else {
                sound.play(&voice, self.output)
            }
        }
    }

    /// Whole octaves that bring `notes` between `low` and `high`.
    fn transposition(&mut self, notes: &[Note], low: f32, high: f32) -> f32 {
        let middle =
            notes.iter().map(|note| f32::from(note.key)).sum::<f32>() / notes.len().max(1) as f32;
        if (low..=high).contains(&middle) && self.random.chance(WRITTEN_OCTAVE_SHARE) {
            return 0.0;
        }
        let target = low + (high - low) * self.random.within(&RANGE_POSITION);
        12.0 * ((target - middle) / 12.0).round()
    }

    /// Plays `voice`, and fades into the middle of the sound again whenever that runs out.
    fn sustain(&mut self, sound: &Sound, mut voice: Voice) {
        loop {
            let lasts_seconds = (sound.seconds() * SUSTAIN_SPAN.end() - voice.skip_seconds)
                / speed(voice.semitones);
            let next_start = voice.start_seconds + lasts_seconds;
            if voice.hold_seconds <= lasts_seconds
                || lasts_seconds < 3.0 * SUSTAIN_FADE_SECONDS
                || next_start > self.seconds
            {
                return sound.play(&voice, self.output);
            }
            sound.play(
                &Voice {
                    hold_seconds: lasts_seconds,
                    release_seconds: SUSTAIN_FADE_SECONDS,
                    ..voice
                },
                self.output,
            );
            voice = Voice {
                start_seconds: next_start,
                hold_seconds: voice.hold_seconds - lasts_seconds,
                skip_seconds: sound.seconds() * SUSTAIN_SPAN.start(),
                fade_in_seconds: SUSTAIN_FADE_SECONDS,
                glide_semitones: 0.0,
                ..voice
            };
        }
    }
}

/// A note's gain against the loudest of its part.
fn velocity_gain(note: &Note, part: &[Note]) -> f32 {
    let loudest = part.iter().map(|note| note.velocity).fold(1, u8::max);
    (f32::from(note.velocity) / f32::from(loudest)).powf(1.5)
}

/// Moves `key` by octaves to lie between `low` and `high`, or as near as a narrow range allows.
fn fold(key: f32, low: f32, high: f32) -> f32 {
    let key = key + 12.0 * ((low - key) / 12.0).ceil().max(0.0);
    key - 12.0 * ((key - high - 2.0) / 12.0).ceil().max(0.0)
}

/// Keeps at most `voices` notes sounding: the highest of each chord, or the `lowest`. A new note
/// ends the oldest one when none is free.
fn thin(notes: &[Note], voices: usize, lowest: bool) -> Vec<Note> {
    let mut kept: Vec<Note> = Vec::with_capacity(notes.len());
    let mut sounding: Vec<usize> = Vec::new();
    let mut rest = notes;
    while let Some(first) = rest.first() {
        let (chord, later) = rest.split_at(
            rest.partition_point(|note| note.start_seconds <= first.start_seconds + CHORD_SECONDS),
        );
        rest = later;
        let chord_start = kept.len();
        kept.extend(chord);
        kept[chord_start..].sort_by_key(|note| if lowest { note.key } else { u8::MAX - note.key });
        kept.truncate(chord_start + voices);
        sounding.retain(|&index| kept[index].end_seconds > first.start_seconds);
        sounding.extend(chord_start..kept.len());
        for index in sounding.drain(..sounding.len().saturating_sub(voices)) {
            kept[index].end_seconds = first.start_seconds;
        }
    }
    kept
}
