//! The artists of the 46 songs that MUSDB18 took from MedleyDB.
//!
//! Their sides depend on the seed and the test share alone, so two data sets that are built apart
//! agree on them.

use std::collections::HashMap;

use rand::seq::SliceRandom;

use crate::{Shares, Split, names, random};

/// With 35 of MedleyDB's songs, this studio would swamp a held-out side.
const ALWAYS_TRAINED_ON: &str = "Music Delta";
/// MedleyDB's woodwinds without bleed all come from shared artists. These two have a quarter of them.
const FIRST_TESTED: [&str; 2] = ["Lushlife", "Aimee Norwich"];
const OTHERS: [&str; 27] = [
    "A Classic Education",
    "Alexander Ross",
    "Auctioneer",
    "Ava Luna",
    "Big Troubles",
    "Celestial Shore",
    "Clara Berry and Wooldog",
    "Creepoid",
    "Dreamers of the Ghetto",
    "Faces on Film",
    "Grants",
    "Helado Negro",
    "Hezekiah Jones",
    "Hop Along",
    "Invisible Familiars",
    "Matthew Entwistle",
    "Meaxic",
    "Night Panther",
    "Port St Willow",
    "Secret Mountains",
    "Snowmine",
    "Steven Clark",
    "Strand of Oaks",
    "Sweet Lights",
    "The Districts",
    "The Scarlet Brand",
    "The So So Glos",
];

/// By the key of the name. None is in validation, since MedleyDB usually has no such side.
pub(crate) fn sides(shares: Shares, seed: u64) -> HashMap<String, Split> {
    let mut artists = [&FIRST_TESTED[..], &OTHERS].concat();
    artists[FIRST_TESTED.len()..].shuffle(&mut random::stream(seed, random::SHARED_ARTISTS));
    let tested = (artists.len() as f64 * shares.of(Split::Test)).round() as usize;
    let side = |place| {
        if place < tested {
            Split::Test
        } else {
            Split::Train
        }
    };
    let artists = artists.into_iter().chain([ALWAYS_TRAINED_ON]).enumerate();
    artists
        .map(|(place, artist)| (names::name_key(artist), side(place)))
        .collect()
}
