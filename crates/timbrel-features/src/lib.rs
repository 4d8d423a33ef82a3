//! Fast audio features with librosa's numbers: STFT, mel, MFCC, CQT, chroma and more.
