//! Classical learners, cross-validation and metrics.
