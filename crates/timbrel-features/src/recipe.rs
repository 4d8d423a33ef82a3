//! The description of a set of features, and its text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Channels, Error, Feature, Framing};

const VERSION: u64 = 1;

/// Everything that decides the numbers: rate, channels, frames and features.
///
/// Its text, from [`to_string`](ToString::to_string), is one line of JSON. The text is canonical:
/// equal recipes give equal text, in this and every later version, so a model can store it and
/// compare it without reading it.
///
/// ```
/// use timbrel_features::{Channels, Feature, Framing, Mel, Recipe};
///
/// let recipe = Recipe::new(16_000, [Feature::mel(Mel::new(96, 30.0, 8000.0))])
///     .with_channels(Channels::Mono)
///     .with_framing(Framing::new(1024, 384));
/// assert_eq!(recipe.to_string().parse::<Recipe>()?, recipe);
/// # Ok::<(), timbrel_features::Error>(())
/// ```
// A setting that is added later must be left out of the text while it has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    version: Version,
    /// The rate that signals must have. Nothing here resamples.
    pub rate_hz: u32,
    /// What becomes of the signal's channels.
    pub channels: Channels,
    /// How the signal is cut into frames.
    pub framing: Framing,
    /// What is computed, in the order of the result.
    pub features: Vec<Feature>,
    /// How the features are joined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
}

/// How several features make one array of (channels, rows, frames).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layout {
    /// The rows of each feature follow those of the one before.
    #[default]
    Rows,
    /// The channels of each feature follow those of the one before. All need the same rows.
    Channels,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u64")]
struct Version(u64);

impl TryFrom<u64> for Version {
    type Error = Error;

    fn try_from(version: u64) -> Result<Self, Error> {
        match version {
            0 => Err(Error::setting("version", 0, "versions start at 1")),
            VERSION => Ok(Self(version)),
            _ => Err(Error::NewerRecipe {
                version,
                supported: VERSION,
            }),
        }
    }
}

impl Recipe {
    /// The features of each channel, with the usual frames for the rate ([`Framing::for_rate`]).
    pub fn new(rate_hz: u32, features: impl IntoIterator<Item = Feature>) -> Self {
        Self {
            version: Version(VERSION),
            rate_hz,
            channels: Channels::Each,
            framing: Framing::for_rate(rate_hz),
            features: features.into_iter().collect(),
            layout: Layout::Rows,
        }
    }

    /// The same recipe with other handling of channels.
    #[must_use]
    pub fn with_channels(self, channels: Channels) -> Self {
        Self { channels, ..self }
    }

    /// The same recipe with other frames.
    #[must_use]
    pub fn with_framing(self, framing: Framing) -> Self {
        Self { framing, ..self }
    }

    /// The same recipe with its features joined another way.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }

        let not_a_recipe = |error: serde_json::Error| Error::RecipeText {
            cause: error.to_string(),
        };
        let text = text.trim_start_matches('\u{feff}');
        // The version comes first, since a newer recipe may hold anything.
        let header: Header = serde_json::from_str(text).map_err(not_a_recipe)?;
        Version::try_from(header.version)?;
        serde_json::from_str(text).map_err(not_a_recipe)
    }
}
