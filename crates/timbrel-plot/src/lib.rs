//! Arrays to pictures: spectrograms, timelines, confusion matrices and curves.
