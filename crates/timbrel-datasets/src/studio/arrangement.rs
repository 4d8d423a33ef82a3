//! Decides who plays in one example, and labels it.

use std::ops::RangeInclusive;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};

use super::desk::{Mixture, Reverb};
use super::general_midi::Family;
use super::midi::{Note, Part};
use super::performance::{ATTEMPTS, Doubts, Performance, Written};
use super::{Example, Studio, effects, ensembles};
use crate::mix;
use crate::random::{Draw, Random};

/// A crop is nearly silent below this loudness, where 1 is that of its sounds' loudest moments.
const SILENT_RMS: f32 = 0.06;
/// The same for an ensemble, whose soft passages are still music.
const SILENT_ENSEMBLE_RMS: f32 = 0.015;
/// Examples without an instrument that are the faint noise alone.
const HISS_ONLY_SHARE: f32 = 0.12;
/// Unlabelled sounds that are speech or everyday sounds: alone, and beside instruments.
const NOISE_SHARES: [f32; 2] = [0.65, 0.15];
/// Ensembles that get one more instrument, and those that get a second.
const GUEST_SHARES: [f32; 2] = [0.7, 0.25];
/// An ensemble's own gain. It is several instruments, so it is louder than a guest.
const ENSEMBLE_GAIN_DB: RangeInclusive<f32> = -2.0..=7.0;
/// Ensembles not known to have drums that get drums, and a bass unless they have one.
/// Most recorded ones with drums are electronic, which alone would teach that real horns over a beat
/// are a synth.
const RHYTHM_SECTION_SHARE: f32 = 0.3;
/// How often each of these plays in a band. Up to two other classes join them.
const BAND: [(Family, f32); 4] = [
    (Family::Drums, 0.8),
    (Family::Bass, 0.8),
    (Family::Guitars, 0.45),
    (Family::Vocals, 0.4),
];
/// The same for classes without which there can still be a band.
const BAND_KEYBOARDS: [(Family, f32); 2] = [(Family::Piano, 0.33), (Family::Organ, 0.2)];
/// The sources in an orchestra, and how often each of its families takes part.
const ORCHESTRA_SOURCES: RangeInclusive<usize> = 3..=8;
const ORCHESTRA_FAMILY_SHARE: f32 = 0.6;
/// Orchestras with timpani, a harp or the like. Drums in their hall would sound like bow strokes.
const ORCHESTRA_OTHER_SHARE: f32 = 0.25;
/// The sources of an orchestra that are several players.
const ORCHESTRA_SECTION_SHARE: f32 = 0.65;

/// What a source is.
#[derive(Clone, Copy)]
enum Role {
    Class(usize),
    /// An instrument of no class.
    Other,
    /// Speech or an everyday sound.
    Noise,
}

pub(super) struct Arrangement<'a> {
    studio: &'a Studio,
    random: Random,
    mixture: Mixture<'a>,
    /// The reverb of every source, if they share one.
    shared_reverb: Option<Option<Reverb<'a>>>,
    section_share: f32,
    has_music: bool,
    labels: Vec<bool>,
    doubtful: Vec<bool>,
}

impl<'a> Arrangement<'a> {
    pub fn record(studio: &'a Studio, mut random: Random) -> Example {
        let settings = &studio.settings;
        let mixture = studio.desk.start(settings, &mut random);
        let shared_reverb = random.chance(settings.shared_room_share).then(|| {
            studio
                .desk
                .draw_reverb(&settings.reverb_db, settings.reverb_share, &mut random)
        });
        let none = vec![false; studio.classes.len()];
        let mut arrangement = Self {
            studio,
            random,
            mixture,
            shared_reverb,
            section_share: settings.section_share,
            has_music: false,
            labels: none.clone(),
            doubtful: none,
        };
        arrangement.add_everyone();

        let Self {
            mut random,
            mut mixture,
            labels,
            doubtful,
            ..
        } = arrangement;
        mixture.add_noise(random.within(&settings.noise_db), &mut random);
        let mut samples = mixture.finish();
        if random.chance(settings.compressed_share) {
            effects::compress(&mut samples, settings.rate_hz as f32, &mut random);
        }
        if random.chance(settings.codec_share) {
            studio.codec.damage(
                &mut samples,
                random.within(&settings.codec_coarseness),
                &mut random,
            );
        }
        mix::set_level(&mut samples, random.within(&settings.level_db));
        let known = labels
            .iter()
            .zip(doubtful)
            .map(|(&present, doubtful)| present || !doubtful)
            .collect();
        Example {
            samples,
            labels,
            known,
        }
    }

    fn add_everyone(&mut self) {
        let settings = &self.studio.settings;
        if self.random.chance(settings.empty_share) {
            if !self.random.chance(HISS_ONLY_SHARE) {
                self.add_distractor();
            }
            return;
        }
        if self.random.chance(settings.ensemble_share) && self.add_ensemble() {
            return;
        }
        if self.random.chance(settings.song_share) {
            self.add_song();
        }
        if !self.has_music {
            self.add_strangers();
        }
        if self.random.chance(settings.distractor_share) {
            self.add_distractor();
        }
    }

    fn draw_class_count(&mut self) -> usize {
        let weights = self.studio.settings.class_count_weights.iter().copied();
        1 + self.random.weighted(weights).unwrap_or(0)
    }

    fn draw_melodic_class(&mut self) -> Option<usize> {
        let families = &self.studio.families;
        let melodic = (0..families.len()).filter(|&class| families[class] != Some(Family::Drums));
        melodic.choose(&mut self.random)
    }

    fn performance(&mut self) -> Performance<'_> {
        Performance {
            studio: self.studio,
            random: &mut self.random,
            take: &mut self.mixture.take,
            section_share: self.section_share,
        }
    }

    fn add_distractor(&mut self) {
        let is_noise = self
            .random
            .chance(NOISE_SHARES[usize::from(self.has_music)]);
        let roles = if is_noise {
            [Role::Noise, Role::Other]
        } else {
            [Role::Other, Role::Noise]
        };
        _ = roles.into_iter().any(|role| self.add(role, None));
    }

    /// Sources of several classes that have nothing to do with each other.
    fn add_strangers(&mut self) {
        let studio = self.studio;
        let mut classes: Vec<usize> = (0..self.labels.len()).collect();
        classes.shuffle(&mut self.random);
        let member = |&(family, share): &(Family, f32)| Some((studio.class_of(family)?, share));
        let band: Option<Vec<_>> = BAND.iter().map(member).collect();
        match band.filter(|_| self.random.chance(studio.settings.band_share)) {
            Some(mut band) => {
                band.extend(BAND_KEYBOARDS.iter().filter_map(member));
                classes.retain(|class| band.iter().all(|member| member.0 != *class));
                classes.truncate(self.random.random_range(0..=2));
                classes.extend(
                    band.iter()
                        .filter(|member| self.random.chance(member.1))
                        .map(|member| member.0),
                );
                classes.shuffle(&mut self.random);
            }
            None => classes.truncate(self.draw_class_count()),
        }
        for class in classes {
            self.add(Role::Class(class), None);
            let plays_alone = studio.families[class] == Some(Family::Bass);
            if !plays_alone && self.random.chance(studio.settings.doubled_share) {
                self.add(Role::Class(class), None);
            }
        }
    }

    /// A stretch of a recorded ensemble. False if there is none, or it is silent.
    fn add_ensemble(&mut self) -> bool {
        let Some(ensemble) = ensembles::draw(&self.studio.ensembles, &mut self.random) else {
            return false;
        };
        self.mixture.take.fill(0.0);
        self.performance().play_excerpt(&ensemble.sound);
        let gain_db = self.random.within(&ENSEMBLE_GAIN_DB);
        if self.take_loudness() < SILENT_ENSEMBLE_RMS
            || !self.mixture.add_take(gain_db, None, &mut self.random)
        {
            return false;
        }
        self.has_music = true;
        self.labels = ensemble
            .labels
            .iter()
            .map(|&label| label == Some(true))
            .collect();
        self.doubtful = ensemble.labels.iter().map(Option::is_none).collect();
        self.add_guests();
        true
    }

    /// Instruments that join a recorded ensemble.
    fn add_guests(&mut self) {
        let rhythm = [Family::Drums, Family::Bass].map(|family| self.studio.class_of(family));
        if let [Some(drums), Some(bass)] = rhythm
            && !self.labels[drums]
            && self.random.chance(RHYTHM_SECTION_SHARE)
        {
            self.add(Role::Class(drums), None);
            if !self.labels[bass] {
                self.add(Role::Class(bass), None);
            }
        }
        // A guest of an unknown class would only ever teach that its class plays in such music.
        let mut absent: Vec<_> = (0..self.labels.len())
            .filter(|&class| !self.labels[class] && !self.doubtful[class])
            .collect();
        absent.shuffle(&mut self.random);
        for (guest, share) in absent.into_iter().zip(GUEST_SHARES) {
            if self.random.chance(share) {
                self.add(Role::Class(guest), None);
            }
        }
    }

    /// Parts of one song at one time, each on an instrument of its own.
    fn add_song(&mut self) {
        let (studio, settings) = (self.studio, &self.studio.settings);
        let songs = studio.songs.iter().filter(|parts| parts.len() > 1);
        let Some(song) = songs.choose(&mut self.random) else {
            return;
        };
        let mut parts: Vec<&Part> = song.iter().collect();
        parts.shuffle(&mut self.random);
        let mut performance = self.performance();
        let ((start_seconds, tempo), semitones) =
            (performance.draw_time(parts[0]), performance.draw_shift());
        let windows = parts.into_iter().map(|part| {
            (
                part,
                part.window(start_seconds, studio.desk.take_seconds(), tempo),
            )
        });
        let windows: Vec<_> = windows
            .filter(|(_, notes)| performance.is_busy(notes))
            .collect();
        if self.random.chance(settings.orchestra_share) && self.add_orchestra(&windows, semitones) {
            return;
        }

        let mut wanted = self.draw_class_count().max(2);
        for (part, notes) in &windows {
            let own = part.family.and_then(|family| studio.class_of(family));
            let stays =
                part.is_drums() || own.is_some() && !self.random.chance(settings.moved_share);
            let first = if stays {
                own
            } else {
                self.draw_melodic_class()
            };
            // Arrangers often give one line to two instruments, which then fuse.
            let is_doubled = !part.is_drums() && self.random.chance(settings.doubled_share);
            let second = self.draw_melodic_class().filter(|_| is_doubled);
            for class in first.into_iter().chain(second) {
                if wanted > 0 && self.add(Role::Class(class), Some(Written { notes, semitones })) {
                    wanted -= 1;
                }
            }
        }
        if let Some(vocals) = studio
            .class_of(Family::Vocals)
            .filter(|_| self.random.chance(settings.singer_share))
        {
            self.add(Role::Class(vocals), None);
        }
    }

    /// Gives melodic parts to sections in one hall, several to a part if they are few.
    fn add_orchestra(&mut self, windows: &[(&Part, Vec<Note>)], semitones: f32) -> bool {
        let studio = self.studio;
        let orchestral = (0..self.labels.len())
            .filter(|&class| studio.families[class].is_some_and(Family::is_orchestral));
        let classes: Vec<_> = orchestral
            .filter(|_| self.random.chance(ORCHESTRA_FAMILY_SHARE))
            .collect();
        self.shared_reverb = Some(studio.desk.draw_reverb(
            &studio.settings.hall_db,
            1.0,
            &mut self.random,
        ));
        self.section_share = ORCHESTRA_SECTION_SHARE;
        let melodic = windows.iter().filter(|(part, _)| !part.is_drums());
        for (_, notes) in melodic
            .cycle()
            .take(self.random.random_range(ORCHESTRA_SOURCES))
        {
            if let Some(&class) = classes.choose(&mut self.random) {
                self.add(Role::Class(class), Some(Written { notes, semitones }));
            }
        }
        if self.has_music && self.random.chance(ORCHESTRA_OTHER_SHARE) {
            self.add(Role::Other, None);
        }
        self.has_music
    }

    fn take_loudness(&self) -> f32 {
        mix::rms(&self.mixture.take[self.studio.desk.kept.clone()])
    }

    fn play(&mut self, role: Role, written: Option<Written>) -> Option<Doubts> {
        let (studio, has_music) = (self.studio, self.has_music);
        self.mixture.take.fill(0.0);
        let mut performance = self.performance();
        match role {
            Role::Class(class) => {
                performance.play(&studio.performers[class], studio.families[class], written)
            }
            Role::Other => performance.play(&studio.others, None, written),
            // Speech over music may be rap.
            Role::Noise => performance
                .play_recording(&studio.noises, None, written)
                .map(|_| {
                    if has_music {
                        &[Family::Vocals] as Doubts
                    } else {
                        &[]
                    }
                }),
        }
    }

    /// Adds a source. False if none could be heard.
    fn add(&mut self, role: Role, written: Option<Written>) -> bool {
        let (studio, settings) = (self.studio, &self.studio.settings);
        for _ in 0..ATTEMPTS {
            let Some(doubts) = self
                .play(role, written)
                .filter(|_| self.take_loudness() >= SILENT_RMS)
            else {
                continue;
            };
            let random = &mut self.random;
            let gain_db = match role {
                Role::Other | Role::Noise if self.has_music => &settings.distractor_gain_db,
                Role::Class(_) if self.has_music && random.chance(settings.quiet_share) => {
                    &settings.quiet_gain_db
                }
                _ => &settings.gain_db,
            };
            let reverb = self.shared_reverb.unwrap_or_else(|| {
                studio
                    .desk
                    .draw_reverb(&settings.reverb_db, settings.reverb_share, random)
            });
            if self
                .mixture
                .add_take(random.within(gain_db), reverb, random)
            {
                if let Role::Class(class) = role {
                    (self.labels[class], self.has_music) = (true, true);
                }
                for class in doubts.iter().filter_map(|&family| studio.class_of(family)) {
                    self.doubtful[class] = true;
                }
                return true;
            }
        }
        false
    }
}
