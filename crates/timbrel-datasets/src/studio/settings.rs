//! What a studio reads, and how it mixes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::recordings;
use crate::Error;

/// The files that a [`Studio`](super::Studio) plays from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sources {
    /// A folder of `<class>/<performer>/<file>`. See the [module](super) for its layout.
    pub recordings: PathBuf,
    /// Further folders in that layout.
    pub more_recordings: Vec<PathBuf>,
    /// A table, as [`Clips::read`](crate::Clips::read) takes, of recordings in which several classes
    /// play. Its labels may be unknown. They serve for training only.
    pub ensembles: Option<PathBuf>,
    /// A folder of MIDI files. Without it, single notes are played as they were recorded.
    pub midi: Option<PathBuf>,
    /// General MIDI soundfonts or drum kits, in SoundFont 2 format. They need `midi`.
    pub soundfonts: Vec<PathBuf>,
}

impl Sources {
    /// Recordings alone.
    pub fn new(recordings: impl Into<PathBuf>) -> Self {
        Self {
            recordings: recordings.into(),
            more_recordings: Vec::new(),
            ensembles: None,
            midi: None,
            soundfonts: Vec::new(),
        }
    }

    /// The names of the folders of recordings that hold audio, found without reading any.
    /// [`is_class_folder`](super::is_class_folder) tells which are classes.
    pub fn folders(&self) -> BTreeSet<String> {
        let roots = self.more_recordings.iter().chain([&self.recordings]);
        roots.flat_map(|root| recordings::folders(root)).collect()
    }
}

/// What [`Studio::split`](super::Studio::split) keeps for validation.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct HoldOut {
    /// The share of each class's performers.
    pub performer_share: f32,
    /// Positions in [`Sources::soundfonts`].
    pub soundfonts: Vec<usize>,
    /// Chooses the performers.
    pub seed: u64,
}

impl HoldOut {
    /// Holds out a share of the performers, and no soundfont.
    pub fn performers(performer_share: f32, seed: u64) -> Self {
        Self {
            performer_share,
            soundfonts: Vec::new(),
            seed,
        }
    }
}

/// How examples are mixed. A share is a probability from 0 to 1, and ranges are drawn from uniformly.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The examples' sample rate.
    pub rate_hz: u32,
    /// The examples' length.
    pub samples: usize,
    /// How often an example has one class, two classes, and so on.
    pub class_count_weights: Vec<f32>,
    /// Examples with no instrument of any class.
    pub empty_share: f32,
    /// Examples that are built on a recorded ensemble, if there are any.
    pub ensemble_share: f32,
    /// Other examples that are the aligned parts of one MIDI song.
    pub song_share: f32,
    /// Songs that go to sections of strings, woodwinds and brass in one hall.
    pub orchestra_share: f32,
    /// Songs with a recorded singer on top.
    pub singer_share: f32,
    /// The remaining examples that have a rhythm section, rather than classes drawn evenly.
    pub band_share: f32,
    /// Examples with an unlabelled sound beside their instruments.
    pub distractor_share: f32,
    /// Classes that get a second source, and parts of a song that get a second class.
    pub doubled_share: f32,
    /// Strings, woodwinds and brass outside an orchestra, and vocals, that are several players.
    pub section_share: f32,
    /// Sources that are recordings rather than soundfonts.
    pub real_share: f32,
    /// The same for vocals, which soundfonts imitate badly.
    pub real_vocals_share: f32,
    /// Synths and organs that are synthesised from random settings. For basses it is a third of this.
    pub patch_share: f32,
    /// Melodic parts that go to another class than they were written for.
    pub moved_share: f32,
    /// The largest shift of pitch by resampling, up or down.
    pub shift_semitones: f32,
    /// The factor on a MIDI song's tempo.
    pub tempo: RangeInclusive<f32>,
    /// The deviation of the equaliser's gain at each octave. Its tilts are in proportion.
    pub equaliser_db: f32,
    /// Sources that are played in a room.
    pub reverb_share: f32,
    /// The room's level against the dry sound.
    pub reverb_db: RangeInclusive<f32>,
    /// The same for the hall of an orchestra.
    pub hall_db: RangeInclusive<f32>,
    /// Examples whose sources all have the same room, or none.
    pub shared_room_share: f32,
    /// Guitars, basses and vocals that are clipped.
    pub clipped_share: f32,
    /// Electric instruments with a chorus or a rotating speaker, and likewise with an echo. As many of
    /// all sources but strings, woodwinds and brass are compressed.
    pub effect_share: f32,
    /// Examples that are compressed.
    pub compressed_share: f32,
    /// Examples that are damaged as by a perceptual codec.
    pub codec_share: f32,
    /// Its rounding step against the local level of the spectrum. Vorbis at 48 kbit/s is about 1.2.
    pub codec_coarseness: RangeInclusive<f32>,
    /// A source's gain, after its loudness is matched.
    pub gain_db: RangeInclusive<f32>,
    /// Sources, other than the first, whose gain is drawn from `quiet_gain_db` instead.
    pub quiet_share: f32,
    /// The gain of a quiet source.
    pub quiet_gain_db: RangeInclusive<f32>,
    /// The gain of an unlabelled sound beside instruments.
    pub distractor_gain_db: RangeInclusive<f32>,
    /// The gain of the noise under every example.
    pub noise_db: RangeInclusive<f32>,
    /// Examples that lose their high frequencies. Single sources do so 0.6 times as often.
    pub low_pass_share: f32,
    /// Where they are cut.
    pub low_pass_hz: RangeInclusive<f32>,
    /// The example's root mean square against full scale.
    pub level_db: RangeInclusive<f32>,
}

impl Settings {
    /// The usual mix, for examples of `samples` samples at `rate_hz`.
    pub fn new(rate_hz: u32, samples: usize) -> Self {
        Self {
            rate_hz,
            samples,
            class_count_weights: vec![0.22, 0.24, 0.24, 0.18, 0.09, 0.03],
            empty_share: 0.05,
            ensemble_share: 0.25,
            song_share: 0.3,
            orchestra_share: 0.4,
            singer_share: 0.25,
            band_share: 0.36,
            distractor_share: 0.14,
            doubled_share: 0.25,
            section_share: 0.18,
            real_share: 0.58,
            real_vocals_share: 0.95,
            patch_share: 0.35,
            moved_share: 0.4,
            shift_semitones: 2.0,
            tempo: 0.75..=1.2,
            equaliser_db: 3.5,
            reverb_share: 0.6,
            reverb_db: -15.0..=3.0,
            hall_db: -6.0..=14.0,
            shared_room_share: 0.3,
            clipped_share: 0.15,
            effect_share: 0.15,
            compressed_share: 0.3,
            codec_share: 0.55,
            codec_coarseness: 0.5..=2.0,
            gain_db: -11.0..=0.0,
            quiet_share: 0.1,
            quiet_gain_db: -19.0..=-11.0,
            distractor_gain_db: -14.0..=0.0,
            noise_db: -75.0..=-35.0,
            low_pass_share: 0.2,
            low_pass_hz: 2500.0..=7500.0,
            level_db: -20.0..=-20.0,
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let rate_hz = self.rate_hz;
        Error::require(
            (8000..=96_000).contains(&rate_hz),
            "rate_hz",
            rate_hz,
            "from 8000 to 96000",
        )?;
        let seconds = self.samples as f32 / rate_hz as f32;
        Error::require(
            (0.1..=60.0).contains(&seconds),
            "the length in seconds",
            seconds,
            "from 0.1 to 60",
        )?;
        let weights = &self.class_count_weights;
        let usable = weights
            .iter()
            .all(|weight| (0.0..f32::MAX).contains(weight))
            && weights.iter().sum::<f32>() > 0.0;
        Error::require(
            usable,
            "class_count_weights",
            weights,
            "zero or more, and not all zero",
        )?;

        let one = |value: f32| value..=value;
        let (share, db) = (0.0..=1.0, -200.0..=40.0);
        for (name, range, limits) in [
            ("empty_share", &one(self.empty_share), &share),
            ("ensemble_share", &one(self.ensemble_share), &share),
            ("orchestra_share", &one(self.orchestra_share), &share),
            ("band_share", &one(self.band_share), &share),
            ("patch_share", &one(self.patch_share), &share),
            ("effect_share", &one(self.effect_share), &share),
            ("compressed_share", &one(self.compressed_share), &share),
            ("song_share", &one(self.song_share), &share),
            ("singer_share", &one(self.singer_share), &share),
            ("distractor_share", &one(self.distractor_share), &share),
            ("doubled_share", &one(self.doubled_share), &share),
            ("section_share", &one(self.section_share), &share),
            ("codec_share", &one(self.codec_share), &share),
            ("real_share", &one(self.real_share), &share),
            ("real_vocals_share", &one(self.real_vocals_share), &share),
            ("moved_share", &one(self.moved_share), &share),
            ("reverb_share", &one(self.reverb_share), &share),
            ("shared_room_share", &one(self.shared_room_share), &share),
            ("clipped_share", &one(self.clipped_share), &share),
            ("quiet_share", &one(self.quiet_share), &share),
            ("low_pass_share", &one(self.low_pass_share), &share),
            ("shift_semitones", &one(self.shift_semitones), &(0.0..=12.0)),
            ("equaliser_db", &one(self.equaliser_db), &(0.0..=20.0)),
            ("codec_coarseness", &self.codec_coarseness, &(0.0..=4.0)),
            ("tempo", &self.tempo, &(0.25..=4.0)),
            ("low_pass_hz", &self.low_pass_hz, &(200.0..=96_000.0)),
            ("reverb_db", &self.reverb_db, &db),
            ("hall_db", &self.hall_db, &db),
            ("gain_db", &self.gain_db, &db),
            ("quiet_gain_db", &self.quiet_gain_db, &db),
            ("distractor_gain_db", &self.distractor_gain_db, &db),
            ("noise_db", &self.noise_db, &db),
            ("level_db", &self.level_db, &db),
        ] {
            let wrong = [range.start(), range.end()]
                .into_iter()
                .find(|end| !limits.contains(*end));
            let expected = format!("from {} to {}", limits.start(), limits.end());
            Error::require(wrong.is_none(), name, wrong.unwrap_or(&0.0), &expected)?;
        }
        Ok(())
    }
}
