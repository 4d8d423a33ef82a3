//! Music corpora to labelled, split and mixed clips that do not leak.
