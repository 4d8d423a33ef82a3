//! Music corpora to labelled, split and mixed clips that do not leak.
//!
//! | to | use |
//! |---|---|
//! | find the stems of MUSDB18, MedleyDB, IRMAS or your own folders | [`Corpus`] |
//! | split and mix them, with nothing written | [`Dataset`] |
//! | write them as clips with a manifest | [`dataset::write`] |
//! | divide that work among machines | [`dataset::write_shard`] |
//! | read a manifest, a CSV of labels or a folder per class | [`Clips`] |
//! | read a CSV of features | [`table::FeatureTable`] |
//! | see what lies on two sides of a split | [`Audit`] |
//! | mix endless training examples from isolated recordings and MIDI | [`studio::Studio`] |
//!
//! A call that can go on without a bad file does so, and returns that file's [`Error`] in a list of
//! warnings beside its result.
//!
//! ```
//! use timbrel_datasets::dataset::{self, Settings};
//! use timbrel_datasets::{Audit, Clips, Corpus, Dataset};
//! # let folder = tempfile::tempdir()?;
//! # let (root, out) = (folder.path().join("recordings"), folder.path().join("clips"));
//! # let tone = ndarray::Array2::from_shape_fn((1, 22_050), |(_, n)| (n as f32 * 0.2).sin());
//! # for class in ["flute", "violin"] {
//! #     for player in ["a", "b", "c"] {
//! #         let folder = root.join(class).join(player);
//! #         std::fs::create_dir_all(&folder)?;
//! #         timbrel_audio::write_wav(folder.join("1.wav"), tone.view(), 44_100, Default::default())?;
//! #     }
//! # }
//!
//! let (corpus, _warnings) = Corpus::folders(&root)?;
//! let mut settings = Settings::new(&corpus);
//! settings.seconds = Some(0.25);
//! settings.combinations.push(vec!["flute".into(), "violin".into()]);
//!
//! let (lazy, _warnings) = Dataset::open(&corpus, &settings, |_| {})?;
//! assert_eq!(lazy.example(0, 0)?.samples.dim(), (2, 11_025));
//!
//! let (written, _warnings) = dataset::write(&corpus, &settings, &out, |_| {})?;
//! let (clips, _warnings) = Clips::read(&written.manifest)?;
//! assert_eq!(clips.clips.len(), lazy.len());
//! assert!(!Audit::of(&[clips]).leaks());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod audit;
mod clips;
pub mod corpus;
pub mod dataset;
mod error;
mod files;
pub mod mix;
mod names;
mod random;
mod split;
pub mod studio;
pub mod table;

pub use audit::Audit;
pub use clips::{Clip, Clips};
pub use corpus::Corpus;
pub use dataset::Dataset;
pub use error::{Error, Result};
pub use names::{name_key, name_text, text_cell};
pub use split::{Shares, Split};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
