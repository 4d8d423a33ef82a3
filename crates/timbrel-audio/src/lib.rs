//! Audio files to samples: decoding, resampling, silence removal and WAV output.
