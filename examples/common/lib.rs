//! What the examples share: the code that joins several crates, and the habits of a command.

pub mod classes;
pub mod cli;
pub mod clip_audio;
pub mod feature_name;
pub mod feature_cache;
pub mod feature_table;
pub mod library;
pub mod output;
pub mod pipeline;
pub mod tagging;
pub mod training;
pub mod walk;
pub mod network;
pub mod reduced;
