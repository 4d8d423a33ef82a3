//! Everything that a run needs to go on, in one file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Arrays, Settings, State, Trainer};
use crate::container::{self, Format, Reader, Writer};
use crate::{Architecture, Error};

const FORMAT: Format = Format {
    kind: "checkpoint",
    version: 1,
};
/// The prefixes of the sets of arrays beside the weights.
const PREFIXES: [&str; 4] = ["first.", "second.", "average.", "best."];

#[derive(Serialize, Deserialize)]
struct Header {
    data: String,
    architecture: Architecture,
    settings: Settings,
    state: State,
}

impl Trainer {
    pub(super) fn save_checkpoint(&self, path: &Path, data: &str) -> Result<(), Error> {
        let mut writer = Writer::default();
        let weights: Arrays = self.network.snapshot().collect();
        let sets = PREFIXES
            .into_iter()
            .zip([&self.first, &self.second, &self.average, &self.best]);
        for (prefix, arrays) in sets.chain([("", &weights)]) {
            for (parameter, array) in self.network.parameters().zip(arrays) {
                writer.array(prefix, &parameter.slot, array);
            }
        }
        let header = Header {
            data: data.to_owned(),
            architecture: self.network.architecture().clone(),
            settings: self.settings.clone(),
            state: self.state.clone(),
        };
        container::write(path, &writer.finish(FORMAT, &header))
    }

    pub(super) fn load_checkpoint(&mut self, bytes: &[u8], data: &str) -> Result<(), Error> {
        let (reader, header) = Reader::open::<Header>(FORMAT, bytes)?;
        let comparisons = [
            (
                "layers",
                header.architecture == *self.network.architecture(),
            ),
            ("settings", header.settings == self.settings),
            ("data, features or seed", header.data == data),
        ];
        if let Some((difference, _)) = comparisons.into_iter().find(|(_, same)| !same) {
            return Err(Error::OtherRun { difference });
        }

        let read = |prefix| {
            self.network
                .parameters()
                .map(|parameter| reader.array(prefix, &parameter.slot))
                .collect::<Result<Arrays, _>>()
        };
        let validated = header.state.best_check().is_some();
        let present = [
            !self.first.is_empty(),
            !self.second.is_empty(),
            !self.average.is_empty(),
            validated,
        ];
        let targets = [
            &mut self.first,
            &mut self.second,
            &mut self.average,
            &mut self.best,
        ];
        for ((prefix, present), target) in PREFIXES.into_iter().zip(present).zip(targets) {
            if present {
                *target = read(prefix)?;
            }
        }
        let weights = read("")?;
        self.state = header.state;
        self.network.restore(&weights)
    }
}
