//! What the examples share: the code that joins several crates, and the habits of a command.

pub mod cli;
pub mod training;
pub mod walk;
