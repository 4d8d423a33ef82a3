//! The crate as its users see it, on trees that are synthesised with the real layouts.

mod building;
mod corpora;
mod labels;
mod mixing;
mod studio;
mod trees;
