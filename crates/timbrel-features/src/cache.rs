//! Features kept on disk, so that they are computed once.
//!
//! An entry's name is a hash of all that decides its numbers: the format's version, the recipe, what
//! this build makes of a test signal, and the audio itself. Names and dates of files play no part.
//! So no entry is ever out of date, only unused, and the folder may be deleted at any time.
//!
//! An entry holds three sizes as `u64`, the values as `f32`, and a hash of its name and of both.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{Array2, Array3, ArrayView2};
use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;

use crate::{Error, Extractor, Recipe, Result};

const FORMAT: &str = "timbrel features 1";
const FRAME_BYTES: u64 = (size_of::<[u64; 3]>() + size_of::<u128>()) as u64;

/// The features of one recipe. Any number of recipes, threads and processes may share a folder.
///
/// ```
/// use timbrel_features::cache::FeatureCache;
/// use timbrel_features::{Error, FeatureName};
///
/// # let folder = tempfile::tempdir()?;
/// let cache = FeatureCache::open(folder.path(), &FeatureName::Mfcc.recipe(16_000))?;
/// let tone = ndarray::Array2::from_shape_fn((1, 16_000), |(_, n)| (n as f32 * 0.1).sin());
/// let entry = cache.entry_of_samples(tone.view());
/// assert!(!entry.exists());
/// assert_eq!(entry.features(|| Ok::<_, Error>(tone))?.dim(), (1, 40, 32));
/// assert!(entry.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FeatureCache {
    folder: PathBuf,
    extractor: Extractor,
    method: u128,
}

/// The place of one clip's features. It is small, so a data set can keep one for each clip.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    cache: &'a FeatureCache,
    key: u128,
}

impl FeatureCache {
    /// Checks the recipe, and creates the folder if it is missing.
    pub fn open(folder: &Path, recipe: &Recipe) -> Result<Self> {
        let extractor = Extractor::new(recipe)?;
        // A correction to a feature changes the sweep's numbers, and with them every key.
        let sweep = Array2::from_shape_fn((2, recipe.rate_hz as usize), |(channel, n)| {
            let seconds = n as f64 / f64::from(recipe.rate_hz);
            (seconds * n as f64 / (1 + channel) as f64).sin() as f32
        });
        // A recipe may need a longer clip than this, and its clips are checked when they come.
        let swept = extractor.extract(&sweep).unwrap_or_default();
        let method = hash([
            FORMAT.as_bytes(),
            recipe.to_string().as_bytes(),
            cast_slice(&swept.into_raw_vec_and_offset().0),
        ]);
        fs::create_dir_all(folder).map_err(failed("create the cache", folder))?;
        Ok(Self {
            folder: folder.to_owned(),
            extractor,
            method,
        })
    }

    /// The entry for these samples, of (channels, samples).
    pub fn entry_of_samples(&self, samples: ArrayView2<'_, f32>) -> Entry<'_> {
        self.entry(Content::of_samples(samples))
    }

    /// The entry for audio whose content is already hashed.
    pub fn entry(&self, content: Content) -> Entry<'_> {
        let key = hash([&self.method.to_le_bytes(), &content.0.to_le_bytes()]);
        Entry { cache: self, key }
    }
}

/// A hash of a clip's audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Content(pub u128);

impl Content {
    /// Of samples in (channels, samples).
    pub fn of_samples(samples: ArrayView2<'_, f32>) -> Self {
        let samples = samples.as_standard_layout();
        let values = samples.as_slice().expect("the layout is standard");
        let channels = (samples.nrows() as u64).to_le_bytes();
        Self(hash([b"samples", &channels, cast_slice(values)]))
    }

    /// Of a file's bytes, which saves decoding it. `reading` must name every choice that lies
    /// between the file and its samples, such as the track, the part and the rate.
    pub fn of_file(path: &Path, reading: &str) -> Result<Self> {
        let hash_bytes = || {
            let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
            let mut hasher = XxHash3_128::new();
            while let block @ [_, ..] = file.fill_buf()? {
                hasher.write(block);
                let length = block.len();
                file.consume(length);
            }
            io::Result::Ok(hasher.finish_128().to_le_bytes())
        };
        let bytes = hash_bytes().map_err(failed("read", path))?;
        Ok(Self(hash([b"file", reading.as_bytes(), &bytes])))
    }
}

impl Entry<'_> {
    /// A hash of all that decides the features, for keying what is made from them.
    pub fn key(&self) -> u128 {
        self.key
    }

    /// Whether the features have been stored. They may still prove to be damaged.
    pub fn exists(&self) -> bool {
        self.path().is_file()
    }

    /// The stored features. If they are missing or damaged, those of `samples`, which replace them.
    pub fn features<E: From<Error>>(
        &self,
        samples: impl FnOnce() -> Result<Array2<f32>, E>,
    ) -> Result<Array3<f32>, E> {
        if let Some(features) = self.read() {
            return Ok(features);
        }
        let features = self.cache.extractor.extract(&samples()?)?;
        self.write(&features)
            .map_err(failed("write", &self.path()))?;
        Ok(features)
    }

    fn path(&self) -> PathBuf {
        self.cache
            .folder
            .join(format!("{:032x}.features", self.key))
    }

    fn checksum(&self, sizes: &[u64], values: &[f32]) -> [u8; 16] {
        hash([
            &self.key.to_le_bytes(),
            cast_slice(sizes),
            cast_slice(values),
        ])
        .to_le_bytes()
    }

    fn read(&self) -> Option<Array3<f32>> {
        let mut file = File::open(self.path()).ok()?;
        // The file's own length sizes the array, so a damaged size cannot ask for more memory.
        let value_bytes = file.metadata().ok()?.len().checked_sub(FRAME_BYTES)?;
        let mut values = vec![0.0; usize::try_from(value_bytes).ok()? / size_of::<f32>()];
        let (mut sizes, mut checksum) = ([0; 3], [0; 16]);
        file.read_exact(cast_slice_mut(&mut sizes)).ok()?;
        file.read_exact(cast_slice_mut(&mut values)).ok()?;
        file.read_exact(&mut checksum).ok()?;
        (checksum == self.checksum(&sizes, &values)).then_some(())?;
        Array3::from_shape_vec(sizes.map(|size| size as usize), values).ok()
    }

    // There is no wait for the disk, as the checksum finds an entry that a power cut tore.
    fn write(&self, features: &Array3<f32>) -> io::Result<()> {
        let sizes = <[usize; 3]>::from(features.dim()).map(|size| size as u64);
        let values = features.as_slice().expect("the layout is standard");
        let mut file = NamedTempFile::new_in(&self.cache.folder)?;
        file.write_all(cast_slice(&sizes))?;
        file.write_all(cast_slice(values))?;
        file.write_all(&self.checksum(&sizes, values))?;
        file.persist(self.path())?;
        Ok(())
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File {
        action,
        path: path.to_owned(),
        kind: cause.kind(),
        cause: cause.to_string(),
    }
}

/// The hash of the keys, for keying other things: 128 bits of XXH3, which also depend on where each
/// part ends. It is the same in every release.
pub fn hash<const N: usize>(parts: [&[u8]; N]) -> u128 {
    let mut hasher = XxHash3_128::new();
    for part in parts {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part);
    }
    hasher.finish_128()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Feature, Mel};

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

    fn recipe(bands: usize) -> Recipe {
        Recipe::new(8000, [Feature::mel(Mel::for_rate(8000).with_bands(bands))])
    }

    fn tone(step: f32) -> Array2<f32> {
        Array2::from_shape_fn((2, 2048), |(_, n)| (n as f32 * step).sin())
    }

    #[test]
    fn an_entry_is_reused_only_for_its_own_recipe_and_samples() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let mut nudged = tone(0.1);
        nudged[[1, 2047]] += 0.01;
        let mono = tone(0.1).into_shape_with_order((1, 4096))?;
        let cases = [(8, tone(0.1)), (9, tone(0.1)), (8, nudged), (8, mono)];
        for is_stored in [false, true] {
            for (bands, samples) in &cases {
                let cache = FeatureCache::open(folder.path(), &recipe(*bands))?;
                let features = cache.entry_of_samples(samples.view()).features(|| {
                    assert!(!is_stored, "stored features were computed again");
                    Result::Ok(samples.clone())
                })?;
                assert_eq!(features, Extractor::new(&recipe(*bands))?.extract(samples)?);
            }
        }
        assert_eq!(fs::read_dir(folder.path())?.count(), cases.len());
        Ok(())
    }

    #[test]
    fn a_file_is_known_by_its_bytes_and_its_reading() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let content = |name: &str, last_byte: u8, reading: &str| {
            let path = folder.path().join(name);
            fs::write(&path, [vec![7; 200_000], vec![last_byte]].concat())?;
            Result::Ok(Content::of_file(&path, reading)?)
        };
        assert_eq!(content("a", 0, "mono")?, content("b", 0, "mono")?);
        assert_ne!(content("a", 0, "mono")?, content("a", 1, "mono")?);
        assert_ne!(content("a", 0, "mono")?, content("a", 0, "stereo")?);
        Ok(())
    }

    #[test]
    fn every_cut_flipped_or_misplaced_entry_is_computed_again() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let cache = FeatureCache::open(folder.path(), &recipe(4))?;
        let [entry, other] = [0.1, 0.2].map(|step| cache.entry_of_samples(tone(step).view()));
        let right = entry.features(|| Result::Ok(tone(0.1)))?;
        other.features(|| Result::Ok(tone(0.2)))?;
        let sound = fs::read(entry.path())?;
        let mut damaged = vec![fs::read(other.path())?];
        for place in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[place] ^= 0x40;
            damaged.extend([flipped, sound[..place].to_vec()]);
        }
        for bytes in damaged {
            fs::write(entry.path(), bytes)?;
            assert_eq!(entry.features(|| Result::Ok(tone(0.1)))?, right);
            assert_eq!(fs::read(entry.path())?, sound);
        }
        Ok(())
    }
}
