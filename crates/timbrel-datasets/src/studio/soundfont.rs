//! Notes from soundfonts.
//!
//! A synthesiser spends milliseconds on one part. So each note is rendered once, when it is first
//! needed, and from then on is played by the sampler as recorded notes are.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustysynth::{SoundFont, Synthesizer, SynthesizerSettings};

use super::sampler::Sound;
use crate::Error;

/// rustysynth interpolates linearly, which aliases at low rates, so it runs at a multiple of ours.
const OVERSAMPLING: u32 = 2;
/// Every so many keys are rendered; those between are resampled.
const KEY_STEP: u8 = 3;
/// The velocities that are rendered. A note takes the nearer one.
const VELOCITIES: [u8; 2] = [64, 108];
const NOTE_SECONDS: f32 = 3.2;
const DRUM_BANK: i32 = 128;
/// From this number on, General MIDI's kits are orchestral percussion and sound effects.
const FIRST_ODD_KIT: i32 = 48;
/// A soundfont with fewer programs does not follow General MIDI, so its numbers say nothing.
const FEWEST_PROGRAMS: usize = 100;

/// One instrument or drum kit of a soundfont.
pub(super) struct Preset {
    font: Arc<SoundFont>,
    rate_hz: u32,
    is_kit: bool,
    pub program: u8,
    /// By key, then velocity.
    notes: Vec<[OnceLock<Option<Sound>>; VELOCITIES.len()]>,
}

impl std::fmt::Debug for Preset {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Preset({})", self.program)
    }
}

#[derive(Debug)]
pub(super) struct Soundfont {
    pub instruments: Vec<Preset>,
    pub kits: Vec<Preset>,
}

impl Soundfont {
    pub fn load(path: &Path, rate_hz: u32) -> Result<Self, Error> {
        let mut file = BufReader::new(File::open(path).map_err(Error::io(path))?);
        let font = SoundFont::new(&mut file)
            .map_err(|cause| Error::content(path, format!("not a SoundFont 2 file: {cause}")))?;
        let font = Arc::new(font);
        let presets = |bank: i32, programs: std::ops::Range<i32>| -> Vec<Preset> {
            let in_bank = font
                .get_presets()
                .iter()
                .filter(|preset| preset.get_bank_number() == bank);
            let numbers = in_bank
                .map(|preset| preset.get_patch_number())
                .filter(|number| programs.contains(number));
            let preset = |number| Preset {
                font: Arc::clone(&font),
                rate_hz,
                is_kit: bank == DRUM_BANK,
                program: number as u8,
                notes: (0..128).map(|_| Default::default()).collect(),
            };
            numbers.map(preset).collect()
        };
        let (mut instruments, kits) = (presets(0, 0..128), presets(DRUM_BANK, 0..FIRST_ODD_KIT));
        if instruments.len() < FEWEST_PROGRAMS {
            instruments.clear();
        }
        if instruments.is_empty() && kits.is_empty() {
            let problem = "it has neither the General MIDI programs nor a drum kit in bank 128, so its sounds cannot be labelled";
            return Err(Error::content(path, problem));
        }
        Ok(Self { instruments, kits })
    }
}

impl Preset {
    /// The rendered note nearest to `key`, and its own key. None where the preset is silent.
    pub fn note(&self, key: u8, velocity: u8) -> Option<(f32, &Sound)> {
        let key = if self.is_kit {
            key
        } else {
            (key + KEY_STEP / 2) / KEY_STEP * KEY_STEP
        };
        let layer =
            (0..VELOCITIES.len()).min_by_key(|&layer| VELOCITIES[layer].abs_diff(velocity))?;
        let sound = self.notes.get(usize::from(key))?[layer]
            .get_or_init(|| self.render(key, VELOCITIES[layer]));
        Some((f32::from(key), sound.as_ref()?))
    }

    fn render(&self, key: u8, velocity: u8) -> Option<Sound> {
        let high_rate_hz = self.rate_hz * OVERSAMPLING;
        let mut settings = SynthesizerSettings::new(high_rate_hz as i32);
        settings.enable_reverb_and_chorus = false;
        settings.maximum_polyphony = 16;
        let mut synthesizer = Synthesizer::new(&self.font, &settings).ok()?;
        let channel = if self.is_kit {
            Synthesizer::PERCUSSION_CHANNEL as i32
        } else {
            0
        };
        const PROGRAM_CHANGE: i32 = 0xC0;
        synthesizer.process_midi_message(channel, PROGRAM_CHANGE, self.program.into(), 0);
        synthesizer.note_on(channel, key.into(), velocity.into());

        let samples = (NOTE_SECONDS * high_rate_hz as f32) as usize;
        let (mut left, mut right) = (vec![0.0; samples], vec![0.0; samples]);
        synthesizer.render(&mut left, &mut right);
        crate::mix::add(&mut left, &right, 1.0);
        let mono = ndarray::aview1(&left).insert_axis(ndarray::Axis(0));
        Sound::new(
            timbrel_audio::resample(mono, high_rate_hz, self.rate_hz)
                .ok()?
                .as_slice()?,
            self.rate_hz,
        )
    }
}
