//! Music corpora to labelled, split and mixed clips that do not leak.

mod error;
mod files;
pub mod mix;
mod random;
pub mod studio;
pub mod table;

pub use error::Error;
