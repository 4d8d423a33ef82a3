//! Classical learners, cross-validation and metrics.

mod error;
pub mod metrics;

pub use error::{Error, Result};
