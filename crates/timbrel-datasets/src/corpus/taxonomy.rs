//! The instruments that MedleyDB knows, by family (Bittner and others, 2014).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// The audio downloads come without the taxonomy, so its facts are here: families, then members.
const FAMILIES: &[(&[&str], &str)] = &[
    (
        &["strings", "bowed"],
        "cello, cello section, dilruba, double bass, erhu, string section, viola, viola section, violin, violin section",
    ),
    (
        &["strings", "plucked"],
        "acoustic guitar, banjo, guzheng, harp, harpsichord, liuqin, mandolin, oud, sitar, slide guitar, ukulele, zhongruan",
    ),
    (
        &["strings", "struck"],
        "dulcimer, piano, tack piano, yangqin",
    ),
    (
        &["winds", "flutes"],
        "bamboo flute, dizi, flute, flute section, panpipes, piccolo, recorder",
    ),
    (
        &["winds", "single reeds"],
        "alto saxophone, baritone saxophone, bass clarinet, clarinet, clarinet section, soprano saxophone, tenor saxophone",
    ),
    (
        &["winds", "double reeds"],
        "bagpipe, bassoon, english horn, oboe",
    ),
    (
        &["winds", "brass"],
        "brass section, cornet, euphonium, french horn, french horn section, horn section, trombone, trombone section, trumpet, trumpet section, tuba",
    ),
    (
        &["winds", "free reeds"],
        "accordion, bandoneon, concertina, harmonica, harmonium, melodica, pipe organ",
    ),
    (
        &["voices"],
        "beatboxing, choir, crowd, female rapper, female screamer, female singer, female speaker, male rapper, male screamer, male singer, male speaker, vocalists",
    ),
    (
        &["percussion", "idiophones"],
        "cabasa, castanet, chimes, claps, cowbell, cymbal, glockenspiel, gong, gu, guiro, high hat, maracas, marimba, rattle, shaker, sleigh bells, snaps, triangle, vibraphone, whistle, xylophone",
    ),
    (
        &["percussion", "drums"],
        "auxiliary percussion, bass drum, bongo, conga, darbuka, doumbek, drum set, kick drum, snare drum, tabla, tambourine, timpani, toms",
    ),
    (
        &["electric", "amplified"],
        "clean electric guitar, distorted electric guitar, electric bass, lap steel guitar",
    ),
    (
        &["electric", "electronic"],
        "drum machine, electric piano, electronic organ, fx/processed sound, sampler, scratches, synthesizer, theremin",
    ),
    (&["other"], "main system, unlabeled"),
];

/// Each instrument's families, from the widest to the narrowest. All names are in lower case.
pub(super) struct Taxonomy(BTreeMap<String, Vec<String>>);

impl Taxonomy {
    pub fn built_in() -> Self {
        let mut instruments = BTreeMap::new();
        for (families, members) in FAMILIES {
            let families: Vec<String> = families.iter().map(|&family| family.to_owned()).collect();
            instruments.extend(
                members
                    .split(", ")
                    .map(|member| (member.to_owned(), families.clone())),
            );
        }
        Self(instruments)
    }

    /// Adds the instruments of a `taxonomy.yaml`, which lie in `tree` below `families`.
    pub fn extend(&mut self, tree: &Value, families: &[String]) {
        match tree {
            Value::String(instrument) => {
                drop(self.0.insert(instrument.to_lowercase(), families.to_vec()))
            }
            Value::Array(members) => members
                .iter()
                .for_each(|member| self.extend(member, families)),
            Value::Object(branches) => {
                branches.iter().for_each(|(name, branch)| {
                    self.extend(branch, &[families, &[name.to_lowercase()]].concat())
                });
            }
            _ => {}
        }
    }

    /// None for an unknown instrument.
    pub fn families(&self, instrument: &str) -> Option<&[String]> {
        self.0.get(instrument).map(Vec::as_slice)
    }

    /// The names of all instruments and families.
    pub fn names(&self) -> BTreeSet<&String> {
        self.0.keys().chain(self.0.values().flatten()).collect()
    }
}
