"""The named features that join several others, as a careful user of librosa would compute them.

Each takes stereo samples and their rate, and makes a transform only once.
"""

from collections.abc import Callable
from typing import Any

import librosa
import numpy as np
import scipy

EPSILON = float(np.finfo(np.float64).eps)
MEL_RANGE: dict[str, Any] = {"fmin": 30, "fmax": 16_000}


def vector(y: Any, rate: int) -> Any:
    call = librosa.feature
    mfcc = call.mfcc(y=y, sr=rate, n_mfcc=40, n_mels=256, **MEL_RANGE)
    parts = [mfcc, np.abs(librosa.cqt(y, sr=rate)), call.chroma_cens(y=y, sr=rate)]
    parts.append(call.zero_crossing_rate(y, center=False))
    return np.concatenate([librosa.util.fix_length(part, size=mfcc.shape[-1]) for part in parts], axis=1)


def fused_image(y: Any, rate: int) -> Any:
    power = np.abs(librosa.stft(y)) ** 2
    coarse, fine = (
        librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=rate, n_mels=bands, **MEL_RANGE))
        for bands in (80, 256)
    )
    db_mfcc = librosa.power_to_db(librosa.feature.mfcc(S=fine, n_mfcc=80))
    parts = [coarse, db_mfcc, np.abs(librosa.cqt(y, sr=rate, n_bins=80))[..., : power.shape[-1]]]
    return np.concatenate([(part - part.min()) * (255 / np.ptp(part)) for part in parts])


def stereo_position(y: Any, rate: int) -> Any:
    left, right = librosa.stft(y)
    bank = librosa.filters.mel(sr=rate, n_fft=2048, n_mels=256, **MEL_RANGE)
    cross = left * right.conj()
    products = bank @ np.stack([np.abs(left) ** 2, np.abs(right) ** 2, cross.real, cross.imag])
    hann = scipy.signal.get_window("hann", 19, fftbins=False)
    products = scipy.ndimage.convolve1d(products, hann / hann.sum(), mode="constant")
    powers = np.maximum(products[:2], 1e-10)
    return np.stack([10 * np.log10(powers[0] / powers[1]), np.hypot(*products[2:]) / np.sqrt(powers.prod(axis=0))])


def entropy_of_tenths(energies: Any) -> Any:
    tenths = energies[: len(energies) // 10 * 10].reshape(10, -1, energies.shape[1]).sum(axis=1)
    shares = tenths / (energies.sum(axis=0) + EPSILON)
    return -(shares * np.log2(shares + EPSILON)).sum(axis=0)


def short_term(y: Any, rate: int) -> Any:
    """pyAudioAnalysis defines the first eight rows. It goes frame by frame, and this takes all frames at once."""
    mono, length, hop = librosa.to_mono(y), rate // 20, rate // 40
    mono = librosa.util.normalize(mono - mono.mean())
    frames = librosa.util.frame(mono, frame_length=length, hop_length=hop)
    spectra = np.abs(librosa.stft(mono, n_fft=length, hop_length=hop, window="boxcar", center=False))
    power, half = spectra**2, length // 2
    shares = librosa.util.normalize(spectra[:half], norm=1)
    positions = np.arange(1, half + 1, dtype=np.float32) / half
    centroid = positions @ shares
    running = np.cumsum(power[:half], axis=0)
    chroma = librosa.feature.chroma_stft(S=power, sr=rate, n_fft=length, tuning=0)
    mel = librosa.feature.melspectrogram(S=power, sr=rate, n_fft=length, n_mels=40, **MEL_RANGE)
    rows = np.vstack(
        [
            np.abs(np.diff(np.sign(frames), axis=0)).sum(axis=0) / (2 * (length - 1)),
            (energies := frames**2).mean(axis=0),
            entropy_of_tenths(energies),
            centroid,
            np.sqrt(np.maximum(positions**2 @ shares - centroid**2, 0)),
            entropy_of_tenths(power[:half]),
            np.square(np.diff(shares, prepend=shares[:, :1])).sum(axis=0),
            (running > 0.9 * running[-1]).argmax(axis=0) / half,
            librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=13),
            chroma,
            chroma.std(axis=0),
        ]
    )
    return np.concatenate([rows.mean(axis=1), rows.std(axis=1)])[None, :, None]


def worst_row(ours: Any, reference: Any) -> float:
    """The rows have different units, so each has its own relative error."""
    if ours.shape != reference.shape:
        raise ValueError(f"our shape is {ours.shape}, the peer's {reference.shape}")
    return float(np.max(np.linalg.norm(ours - reference, axis=2) / (np.linalg.norm(reference, axis=2) + EPSILON)))


# Each feature's peer, and the error allowed.
COMPOSITES: dict[str, tuple[Callable[[Any, int], Any], float]] = {
    "vector": (vector, 2e-2),
    "fused-image": (fused_image, 2e-2),
    "stereo-position": (stereo_position, 1e-3),
    "short-term": (short_term, 1e-3),
}
