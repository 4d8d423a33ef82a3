//! MIDI files as parts of timed notes.

use std::collections::BTreeMap;
use std::path::Path;

use midly::{MetaMessage, MidiMessage, Smf, Timing, TrackEventKind};

use super::general_midi::{self, Drum, Family};
use crate::Error;

const DRUM_CHANNEL: usize = 9;
const SUSTAIN_PEDAL: u8 = 64;
/// Longer notes are cut, so that a window need only look this far back.
const LONGEST_NOTE_SECONDS: f32 = 8.0;
/// Parts with fewer notes are cues and effects.
const FEWEST_NOTES: usize = 8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Note {
    pub start_seconds: f32,
    pub end_seconds: f32,
    pub key: u8,
    pub velocity: u8,
}

/// What one instrument plays in a song.
#[derive(Debug)]
pub(super) struct Part {
    /// The class that it was written for.
    pub family: Option<Family>,
    /// In order of their starts.
    pub notes: Vec<Note>,
}

impl Part {
    pub fn is_drums(&self) -> bool {
        self.family == Some(Family::Drums)
    }

    /// The notes that sound in `seconds` from `start_seconds`, at `tempo` times the written speed
    /// and timed from that start.
    pub fn window(&self, start_seconds: f32, seconds: f32, tempo: f32) -> Vec<Note> {
        let index_at = |time: f32| self.notes.partition_point(|note| note.start_seconds < time);
        let near = index_at(start_seconds - LONGEST_NOTE_SECONDS)
            ..index_at(start_seconds + seconds * tempo);
        let retime = |note: &Note| Note {
            start_seconds: (note.start_seconds - start_seconds) / tempo,
            end_seconds: (note.end_seconds - start_seconds) / tempo,
            ..*note
        };
        self.notes[near]
            .iter()
            .filter(|note| note.end_seconds > start_seconds)
            .map(retime)
            .collect()
    }
}

/// The parts of one file.
pub(super) fn read(path: &Path) -> Result<Vec<Part>, Error> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    let file = Smf::parse(&bytes)
        .map_err(|cause| Error::content(path, format!("not a MIDI file: {cause}")))?;
    let mut events = Vec::new();
    for track in &file.tracks {
        let mut tick = 0u64;
        for event in track {
            tick += u64::from(event.delta.as_int());
            events.push((tick, event.kind));
        }
    }
    events.sort_by_key(|&(tick, _)| tick);

    let tick_seconds_at = |beat_microseconds: u32| match file.header.timing {
        Timing::Metrical(ticks) => {
            f64::from(beat_microseconds) * 1e-6 / f64::from(ticks.as_int().max(1))
        }
        Timing::Timecode(frames, ticks) => {
            1.0 / f64::from(frames.as_f32()) / f64::from(ticks.max(1))
        }
    };
    let (mut last_tick, mut seconds, mut tick_seconds) = (0, 0.0, tick_seconds_at(500_000));
    let mut channels: [Channel; 16] = Default::default();
    for (tick, event) in events {
        seconds += (tick - last_tick) as f64 * tick_seconds;
        last_tick = tick;
        match event {
            TrackEventKind::Meta(MetaMessage::Tempo(beat)) => {
                tick_seconds = tick_seconds_at(beat.as_int())
            }
            TrackEventKind::Midi { channel, message } => {
                channels[usize::from(channel.as_int())].receive(message, seconds as f32);
            }
            _ => {}
        }
    }

    let mut parts = Vec::new();
    for (number, mut channel) in channels.into_iter().enumerate() {
        channel.end_notes(seconds as f32, |_| true);
        for (program, mut notes) in channel.notes_by_program {
            notes.sort_by(|a, b| a.start_seconds.total_cmp(&b.start_seconds));
            if number == DRUM_CHANNEL {
                notes
                    .iter_mut()
                    .for_each(|note| note.key = general_drum_key(note.key));
                notes.retain(|note| Drum::at_key(note.key).is_some());
                parts.push(Part {
                    family: Some(Family::Drums),
                    notes,
                });
            } else if let Some(row) = general_midi::describe(program) {
                parts.push(Part {
                    family: row.family,
                    notes,
                });
            }
        }
    }
    parts.retain(|part| part.notes.len() >= FEWEST_NOTES);
    Ok(parts)
}

/// Electronic kits put the edges of the hi-hat and the rim of a tom on keys of their own.
fn general_drum_key(key: u8) -> u8 {
    match key {
        22 => 42,
        26 => 46,
        58 => 43,
        _ => key,
    }
}

#[derive(Default)]
struct Channel {
    program: u8,
    pedal_down: bool,
    sounding: Vec<Sounding>,
    notes_by_program: BTreeMap<u8, Vec<Note>>,
}

struct Sounding {
    note: Note,
    program: u8,
    key_down: bool,
}

impl Channel {
    fn receive(&mut self, message: MidiMessage, seconds: f32) {
        match message {
            MidiMessage::NoteOn { key, vel } if vel > 0 => {
                self.end_notes(seconds, |sounding| key == sounding.note.key);
                let note = Note {
                    start_seconds: seconds,
                    end_seconds: seconds,
                    key: key.as_int(),
                    velocity: vel.as_int(),
                };
                self.sounding.push(Sounding {
                    note,
                    program: self.program,
                    key_down: true,
                });
            }
            MidiMessage::NoteOn { key, .. } | MidiMessage::NoteOff { key, .. } => {
                self.sounding
                    .iter_mut()
                    .for_each(|sounding| sounding.key_down &= key != sounding.note.key);
            }
            MidiMessage::Controller { controller, value } if controller == SUSTAIN_PEDAL => {
                self.pedal_down = value >= 64;
            }
            MidiMessage::ProgramChange { program } => self.program = program.as_int(),
            _ => return,
        }
        if !self.pedal_down {
            self.end_notes(seconds, |sounding| !sounding.key_down);
        }
    }

    fn end_notes(&mut self, seconds: f32, ends: impl Fn(&Sounding) -> bool) {
        for Sounding {
            mut note, program, ..
        } in self.sounding.extract_if(.., |sounding| ends(sounding))
        {
            note.end_seconds = seconds.min(note.start_seconds + LONGEST_NOTE_SECONDS);
            self.notes_by_program.entry(program).or_default().push(note);
        }
    }
}

/// Where to find parts for each family, as (song, part).
#[derive(Debug, Default)]
pub(super) struct PartIndex {
    melodic: Vec<(usize, usize)>,
    by_family: BTreeMap<Family, Vec<(usize, usize)>>,
}

impl PartIndex {
    pub fn new(songs: &[Vec<Part>]) -> Self {
        let mut index = Self::default();
        for (song, parts) in songs.iter().enumerate() {
            for (number, part) in parts.iter().enumerate() {
                if !part.is_drums() {
                    index.melodic.push((song, number));
                }
                if let Some(family) = part.family {
                    index
                        .by_family
                        .entry(family)
                        .or_default()
                        .push((song, number));
                }
            }
        }
        index
    }

    /// The parts written for `family`, or any melodic ones if those are `moved` or missing.
    pub fn suiting(&self, family: Option<Family>, moved: bool) -> &[(usize, usize)] {
        match family.and_then(|family| self.by_family.get(&family)) {
            Some(own) if !moved => own,
            _ if family == Some(Family::Drums) => &[],
            _ => &self.melodic,
        }
    }
}
