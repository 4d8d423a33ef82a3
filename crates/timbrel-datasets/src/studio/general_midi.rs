//! What General MIDI's programs and drum keys are, in terms of the pretrained classes.

use std::ops::RangeInclusive;

use Family::*;

/// A pretrained class. It decides how an instrument is played, and which programs imitate it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    Vocals,
    Drums,
    Bass,
    Guitars,
    Piano,
    Strings,
    Woodwinds,
    Brass,
    Organ,
    Synth,
}

impl Family {
    /// Whether it plays in an orchestra's sections.
    pub fn is_orchestral(self) -> bool {
        matches!(self, Strings | Woodwinds | Brass)
    }

    /// The family of the class called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "vocals" => Vocals,
            "drums" => Drums,
            "bass" => Bass,
            "guitars" => Guitars,
            "piano" => Piano,
            "strings" => Strings,
            "woodwinds" => Woodwinds,
            "brass" => Brass,
            "organ" => Organ,
            "synth" => Synth,
            _ => return None,
        })
    }
}

/// Neighbouring programs that are treated alike.
#[derive(Debug)]
pub(super) struct Programs {
    /// Counted from 0.
    pub numbers: RangeInclusive<u8>,
    /// The class that they surely are. With none, they are distractors.
    pub family: Option<Family>,
    /// Classes that a listener might or might not name. Those labels are masked.
    pub doubtful: &'static [Family],
    /// The keys that the real instrument plays.
    pub keys: RangeInclusive<u8>,
    /// How often these are drawn, against the other rows of their family.
    pub weight: f32,
}

const fn row(
    numbers: RangeInclusive<u8>,
    family: Option<Family>,
    doubtful: &'static [Family],
    keys: RangeInclusive<u8>,
    weight: f32,
) -> Programs {
    Programs {
        numbers,
        family,
        doubtful,
        keys,
        weight,
    }
}

/// Orchestra hits, melodic drums and sound effects are left out. Synths stay above the bass range,
/// where they would be synth basses.
#[rustfmt::skip]
pub(super) static PROGRAMS: &[Programs] = &[
    row(0..=3, Some(Piano), &[], 30..=96, 3.0),                 // acoustic
    row(4..=4, Some(Piano), &[], 36..=90, 0.7),                 // tines
    row(5..=5, Some(Piano), &[Synth], 36..=90, 0.3),            // FM
    row(6..=6, None, &[Piano], 36..=86, 0.7),                   // harpsichord
    row(7..=7, None, &[Piano, Guitars, Synth], 40..=80, 0.3),   // clavinet
    row(8..=10, None, &[], 62..=98, 1.5),                       // celesta, glockenspiel, music box
    row(11..=12, None, &[], 48..=89, 3.0),                      // vibraphone, marimba
    row(13..=13, None, &[], 65..=98, 1.0),                      // xylophone
    row(14..=14, None, &[], 60..=78, 0.5),                      // tubular bells
    row(15..=15, None, &[Piano, Guitars], 50..=84, 0.2),        // dulcimer
    row(16..=18, Some(Organ), &[], 41..=91, 3.0),               // electric
    row(19..=19, Some(Organ), &[], 33..=91, 1.0),               // pipes
    row(20..=20, Some(Organ), &[], 43..=84, 0.3),               // reeds
    row(21..=21, None, &[Organ], 50..=86, 0.5),                 // accordion
    row(22..=22, None, &[Organ, Woodwinds], 58..=88, 0.5),      // harmonica
    row(23..=23, None, &[Organ], 50..=86, 0.3),                 // bandoneon
    row(24..=25, Some(Guitars), &[], 40..=81, 3.0),             // acoustic
    row(26..=27, Some(Guitars), &[], 40..=84, 2.5),             // clean electric
    row(28..=28, Some(Guitars), &[], 43..=76, 0.5),             // muted
    row(29..=30, Some(Guitars), &[], 40..=84, 2.5),             // distorted
    row(32..=35, Some(Bass), &[], 28..=53, 4.0),                // upright, finger, pick, fretless
    row(36..=37, Some(Bass), &[], 28..=53, 0.7),                // slap
    row(38..=39, Some(Bass), &[Synth], 26..=50, 1.0),           // synth bass
    row(40..=40, Some(Strings), &[], 55..=93, 1.5),             // violin
    row(41..=41, Some(Strings), &[], 48..=81, 1.0),             // viola
    row(42..=42, Some(Strings), &[], 36..=72, 1.5),             // cello
    row(43..=43, Some(Strings), &[], 28..=55, 0.6),             // bowed double bass
    row(44..=44, Some(Strings), &[], 40..=88, 0.5),             // tremolo
    row(45..=45, None, &[Strings, Bass], 40..=84, 0.7),         // pizzicato
    row(46..=46, None, &[], 40..=93, 1.5),                      // harp
    row(47..=47, None, &[Drums], 38..=55, 0.7),                 // timpani
    row(48..=49, Some(Strings), &[], 36..=91, 3.0),             // sections
    row(50..=51, None, &[Strings, Synth], 48..=88, 0.3),        // synth strings
    row(52..=53, Some(Vocals), &[], 45..=79, 1.0),              // choir
    row(54..=54, None, &[Vocals, Synth], 48..=79, 0.1),         // synth voice
    row(56..=56, Some(Brass), &[], 54..=84, 2.0),               // trumpet
    row(57..=57, Some(Brass), &[], 40..=72, 1.5),               // trombone
    row(58..=58, Some(Brass), &[], 29..=58, 0.8),               // tuba
    row(59..=59, Some(Brass), &[], 56..=82, 0.5),               // muted trumpet
    row(60..=60, Some(Brass), &[], 41..=77, 1.5),               // horn
    row(61..=61, Some(Brass), &[], 46..=82, 1.5),               // section
    row(62..=63, Some(Synth), &[Brass], 48..=84, 1.0),          // synth brass
    row(64..=64, Some(Woodwinds), &[], 56..=86, 0.5),           // soprano saxophone
    row(65..=65, Some(Woodwinds), &[], 49..=80, 1.0),           // alto saxophone
    row(66..=66, Some(Woodwinds), &[], 44..=75, 1.0),           // tenor saxophone
    row(67..=67, Some(Woodwinds), &[], 37..=68, 0.5),           // baritone saxophone
    row(68..=68, Some(Woodwinds), &[], 58..=89, 1.3),           // oboe
    row(69..=69, Some(Woodwinds), &[], 52..=81, 0.6),           // English horn
    row(70..=70, Some(Woodwinds), &[], 34..=70, 1.3),           // bassoon
    row(71..=71, Some(Woodwinds), &[], 50..=88, 1.3),           // clarinet
    row(72..=72, Some(Woodwinds), &[], 74..=100, 0.4),          // piccolo
    row(73..=73, Some(Woodwinds), &[], 60..=94, 1.3),           // flute
    row(74..=75, Some(Woodwinds), &[], 62..=91, 0.4),           // recorder, pan flute
    row(77..=77, Some(Woodwinds), &[], 60..=86, 0.1),           // shakuhachi
    row(78..=79, None, &[Woodwinds, Synth], 64..=91, 0.2),      // whistle, ocarina
    row(80..=81, Some(Synth), &[], 50..=91, 4.0),               // square, sawtooth
    row(82..=83, Some(Synth), &[Woodwinds], 55..=88, 0.4),      // calliope, chiff
    row(84..=84, Some(Synth), &[Guitars], 50..=84, 0.3),        // charang
    row(85..=85, Some(Synth), &[Vocals], 50..=84, 0.2),         // voice lead
    row(86..=87, Some(Synth), &[], 50..=84, 1.5),               // fifths, bass and lead
    row(88..=88, Some(Synth), &[], 50..=88, 0.5),               // new age pad
    row(89..=89, Some(Synth), &[Strings], 48..=84, 0.5),        // warm pad
    row(90..=90, Some(Synth), &[], 48..=88, 1.0),               // polysynth
    row(91..=91, Some(Synth), &[Vocals], 48..=84, 0.2),         // choir pad
    row(92..=93, Some(Synth), &[], 48..=84, 0.5),               // glass and metal pads
    row(94..=94, Some(Synth), &[Vocals], 48..=84, 0.2),         // halo pad
    row(95..=95, Some(Synth), &[Strings], 48..=84, 0.5),        // sweep pad
    row(96..=103, None, &[Synth, Guitars, Vocals, Strings], 50..=84, 0.2), // effects
    row(104..=106, None, &[Guitars], 50..=79, 0.5),             // sitar, banjo, shamisen
    row(107..=108, None, &[], 55..=84, 0.7),                    // koto, kalimba
    row(109..=109, None, &[Woodwinds], 58..=80, 0.1),           // bagpipe
    row(110..=110, Some(Strings), &[], 55..=88, 0.4),           // fiddle
    row(111..=111, Some(Woodwinds), &[], 58..=82, 0.1),         // shehnai
    row(114..=114, None, &[Drums], 55..=84, 0.3),               // steel drums
];

/// The row of [`PROGRAMS`] that holds `program`.
pub(super) fn describe(program: u8) -> Option<&'static Programs> {
    PROGRAMS.iter().find(|row| row.numbers.contains(&program))
}

/// A piece of a drum kit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Drum {
    Kick,
    Snare,
    Tom,
    ClosedHat,
    OpenHat,
    Crash,
    Ride,
    Percussion,
}

impl Drum {
    pub const COUNT: usize = 8;

    /// The piece that `key` strikes. Whistles, cuicas and triangles would not pass for drums.
    pub fn at_key(key: u8) -> Option<Self> {
        Some(match key {
            35 | 36 => Self::Kick,
            37..=40 => Self::Snare,
            41 | 43 | 45 | 47 | 48 | 50 => Self::Tom,
            42 | 44 => Self::ClosedHat,
            46 => Self::OpenHat,
            49 | 52 | 55 | 57 => Self::Crash,
            51 | 53 | 59 => Self::Ride,
            54 | 56 | 60..=66 | 69 | 70 | 75 => Self::Percussion,
            _ => return None,
        })
    }

    /// The piece that a file's name speaks of, in words or in a drum machine's two letters.
    pub fn in_file_name(name: &str) -> Self {
        let name = name.to_lowercase();
        let code: String = name.chars().take_while(char::is_ascii_alphabetic).collect();
        let says = |words: &[&str], codes: &[&str]| {
            words.iter().any(|word| name.contains(word)) || codes.contains(&code.as_str())
        };
        let hat = says(&["hat"], &["ch", "hh"]);
        [
            (says(&["kick"], &["bd"]), Self::Kick),
            (says(&["snare", "clap"], &["sd", "cp"]), Self::Snare),
            (says(&["tom"], &["lt", "mt", "ht"]), Self::Tom),
            (
                code == "oh" || hat && says(&["open", "swish"], &[]),
                Self::OpenHat,
            ),
            (hat, Self::ClosedHat),
            (says(&["crash"], &["cy"]), Self::Crash),
            (says(&["ride"], &[]), Self::Ride),
        ]
        .into_iter()
        .find_map(|(said, drum)| said.then_some(drum))
        .unwrap_or(Self::Percussion)
    }

    /// Its usual level in a kit.
    pub fn level_db(self) -> f32 {
        match self {
            Self::Kick => 0.0,
            Self::Snare | Self::Tom => -2.0,
            Self::Crash | Self::Percussion => -7.0,
            Self::ClosedHat | Self::OpenHat | Self::Ride => -12.0,
        }
    }
}
