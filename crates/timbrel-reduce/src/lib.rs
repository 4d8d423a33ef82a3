//! Scaling, PCA and feature selection.
