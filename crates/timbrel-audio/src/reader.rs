//! Decoding one track block by block.

use std::fs::File;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2};
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as Cause;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;

use crate::limits::{check_layout, check_samples};
use crate::{Audio, Damage, Error, Fault, ReadOptions, Result};

/// Decodes one audio track block by block, in constant memory.
pub struct Reader {
    path: PathBuf,
    format: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    track_id: u32,
    track_count: usize,
    rate_hz: u32,
    channels: usize,
    wanted: std::ops::Range<u64>,
    position: u64,
    planes: Vec<Vec<f32>>,
    block: Vec<f32>,
    damage: Vec<Damage>,
}

impl Reader {
    /// Opens the first audio track of a file. [`ReadOptions`] has the other ways.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ReadOptions::new().open(path)
    }

    pub(crate) fn new(file: File, path: &Path, options: &ReadOptions) -> Result<Self, Fault> {
        if file.metadata()?.len() == 0 {
            return Err(Fault::Empty);
        }
        let stream = MediaSourceStream::new(Box::new(file), Default::default());
        let format = symphonia::default::get_probe()
            .probe(
                &Default::default(),
                stream,
                Default::default(),
                Default::default(),
            )
            .map_err(|_| Fault::NotAudio)?;
        let tracks: Vec<_> = format
            .tracks()
            .iter()
            .filter_map(|track| Some((track.id, track.codec_params.as_ref()?.audio()?)))
            .collect();
        let track_count = tracks.len();
        let &(track_id, parameters) = tracks.get(options.track).ok_or(Fault::NoSuchTrack {
            wanted: options.track,
            count: track_count,
        })?;
        let decoder = symphonia::default::get_codecs()
            .make_audio_decoder(parameters, &Default::default())
            .map_err(|_| Fault::Unsupported("its codec".to_owned()))?;
        let rate_hz = parameters.sample_rate.unwrap_or(0);
        let stated = parameters.channels.as_ref().map_or(0, |x| x.count());
        let channels = decoder.last_decoded().num_planes().max(stated);
        check_layout(rate_hz, channels)?;
        let to_samples = |seconds: f64| (seconds * f64::from(rate_hz)).round() as u64;
        let start = to_samples(options.offset_seconds);
        Ok(Self {
            path: path.to_owned(),
            format,
            decoder,
            track_id,
            track_count,
            rate_hz,
            channels,
            wanted: start
                ..options
                    .duration_seconds
                    .map_or(u64::MAX, |s| start.saturating_add(to_samples(s))),
            position: 0,
            planes: Vec::new(),
            block: Vec::new(),
            damage: Vec::new(),
        })
    }

    /// The track's sample rate.
    pub fn rate_hz(&self) -> u32 {
        self.rate_hz
    }

    /// The track's number of channels.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The number of audio tracks in the file.
    pub fn track_count(&self) -> usize {
        self.track_count
    }

    /// How much has been read. At the end, this is the exact length of the audio.
    pub fn seconds_read(&self) -> f64 {
        let end = self.position.min(self.wanted.end);
        end.saturating_sub(self.wanted.start) as f64 / f64::from(self.rate_hz)
    }

    /// The damage met so far.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// The next samples, of shape (channels, samples) and never empty, or `None` at the end.
    pub fn next_block(&mut self) -> Result<Option<ArrayView2<'_, f32>>> {
        self.fill().map_err(|fault| Error::Read {
            path: self.path.clone(),
            fault,
        })?;
        let shape = (self.channels, self.block.len() / self.channels);
        Ok(ArrayView2::from_shape(shape, &self.block)
            .ok()
            .filter(|block| !block.is_empty()))
    }

    /// All that is left.
    pub fn read_to_end(mut self) -> Result<Audio> {
        let mut rows = vec![Vec::new(); self.channels];
        while let Some(block) = self.next_block()? {
            for (row, part) in rows.iter_mut().zip(crate::rows::rows(block)) {
                row.extend_from_slice(&part);
            }
        }
        Ok(Audio {
            samples: Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat())
                .expect("equal rows"),
            rate_hz: self.rate_hz,
            damage: self.damage,
        })
    }

    fn fill(&mut self) -> Result<(), Fault> {
        self.block.clear();
        while self.block.is_empty() && self.position < self.wanted.end {
            let packet = match self.format.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track_id => continue,
                Ok(Some(packet)) => packet,
                Ok(None) => break,
                Err(Cause::IoError(_)) => {
                    let at_seconds = self.position as f64 / f64::from(self.rate_hz);
                    self.damage.push(Damage::Cut { at_seconds });
                    self.wanted.end = self.position;
                    break;
                }
                Err(cause) => return Err(Fault::Malformed(cause.to_string())),
            };
            let decoded = self
                .decoder
                .decode(&packet)
                .map_err(|cause| Fault::Malformed(cause.to_string()))?;
            decoded.copy_to_vecs_planar(&mut self.planes);
            let len = decoded.frames() as u64;
            let at = |sample: u64| sample.saturating_sub(self.position).min(len) as usize;
            for plane in &self.planes {
                check_samples(plane, self.position, self.rate_hz)?;
                self.block
                    .extend_from_slice(&plane[at(self.wanted.start)..at(self.wanted.end)]);
            }
            self.position += len;
        }
        if self.seconds_read() == 0.0 {
            return Err(Fault::NoSamples);
        }
        Ok(())
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
