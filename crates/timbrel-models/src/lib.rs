//! Neural networks for audio, their trainer, and a pretrained instrument tagger.
