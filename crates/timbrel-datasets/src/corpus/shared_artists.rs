//! The artists of the 46 songs that MUSDB18 took from MedleyDB.
//!
//! Their sides depend on the seed and the test share alone, so two data sets that are built apart
//! agree on them.

use std::collections::HashMap;

use rand::seq::SliceRandom;

use crate::{Shares, Split, names, random};

/// With 35 of MedleyDB's songs, this studio would swamp a held-out side.
const ALWAYS_TRAINED_ON: &str = "Music Delta";
const OTHERS: [&str; 29] = [
    "A Classic Education",
    "Aimee Norwich",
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
    "Lushlife",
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
    let mut artists = OTHERS;
    artists.shuffle(&mut random::stream(seed, random::SHARED_ARTISTS));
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
        .map(|(place, artist)| (names::key(artist), side(place)))
        .collect()
}
