"""Writes signal.i16 and expected.json, with librosa 1.1.0 and pyAudioAnalysis 0.3.14.

The one signal is read at several rates. Of a large result, an even sample of values is kept.
"""

import itertools
import json
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import scipy.ndimage
import scipy.signal
from pyAudioAnalysis import ShortTermFeatures

HERE = Path(__file__).parent
RATE = 22_050
KEPT_VALUES = 160
BARK_EDGES = [0, 50, 100, 150, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700, 3150]
BARK_EDGES += [3700, 4400, 5300, 6400, 7700, 9500, 12000, 15500]


def synthesise() -> Any:
    """Sharp notes over a hiss, then digital silence. The right channel is far quieter."""
    random = np.random.default_rng(1)
    time = np.arange(43 * 512 - 1) / RATE
    music = 1e-3 * random.standard_normal((2, len(time))) + 2e-3
    for start, note in enumerate([36, 55, 64, 72, 81, 47]):
        hz, age = librosa.midi_to_hz(note + 0.115), np.maximum(time - 0.12 * start, 0)
        tone = sum(np.sin(2 * np.pi * hz * k * age) / k for k in range(1, 6)) * np.exp(-4 * age)
        music += random.uniform(0.05, 0.2, (2, 1)) * tone
    music[1] *= 0.1
    music[:, -3000:] = 0
    return np.round(music * 32768).astype("<i2")


def mel_settings(rate: int) -> dict[str, Any]:
    factor = 1 if rate <= 48_000 else 2
    return dict(sr=rate, n_fft=2048 * factor, hop_length=512 * factor, n_mels=256, fmin=30, fmax=min(16_000, rate / 2))


def grey(values: Any) -> Any:
    return 255 * (values - values.min()) / (values.max() - values.min())


def spectra(y: Any) -> Iterator[tuple[str, Any]]:
    call = librosa.feature
    for window in ("hann", "hamming", "blackman", "blackmanharris", "bartlett", "boxcar"):
        yield window, np.abs(librosa.stft(y, n_fft=512, hop_length=160, win_length=401, window=window))
    yield "reflected", np.abs(librosa.stft(y[:, :9000], n_fft=4096, hop_length=1000, pad_mode="reflect"))
    yield "uncentred", np.abs(librosa.stft(y, n_fft=401, hop_length=100, center=False))
    yield "stft_imaginary", librosa.stft(y).imag
    yield "istft", librosa.istft(np.abs(librosa.stft(y)).astype(np.complex64), length=y.shape[1])[:, None]
    yield "amplitude_db", librosa.amplitude_to_db(np.abs(librosa.stft(y.astype(float))), top_db=60)
    yield "htk", call.melspectrogram(y=y, sr=RATE, n_fft=400, hop_length=160, n_mels=40, htk=True, norm=None)
    mel, mfcc = call.melspectrogram(y=y, **mel_settings(RATE)), call.mfcc(y=y, n_mfcc=40, **mel_settings(RATE))
    yield "log_mel", librosa.power_to_db(mel)
    yield "db_mfcc", librosa.power_to_db(mfcc)
    yield "signed_db_mfcc", np.sign(mfcc) * 10 * np.log10(1 + np.abs(mfcc))
    yield "odd_mfcc", call.mfcc(y=y, sr=RATE, n_mfcc=23, n_mels=23)
    yield "delta", call.delta(mfcc)
    yield "third_delta", call.delta(mfcc, order=3, width=7)
    yield "centroid", call.spectral_centroid(y=y, sr=RATE)
    yield "spread", call.spectral_bandwidth(y=y, sr=RATE)
    yield "roll_off", call.spectral_rolloff(y=y, sr=RATE)
    yield "rms", call.rms(y=y)
    yield "centred_zcr", call.zero_crossing_rate(y)
    yield "lpc", librosa.lpc(y.astype(float), order=20)[..., None]

    left, right = librosa.stft(y)
    bank = librosa.filters.mel(sr=RATE, n_fft=2048, n_mels=256, fmin=30)
    hann = scipy.signal.get_window("hann", 19, fftbins=False)
    products = np.stack([bank @ (a * b.conj()) for a, b in [(left, left), (right, right), (left, right)]])
    products = scipy.ndimage.convolve1d(products, hann / hann.sum(), mode="constant")
    powers = np.maximum(products[:2].real, 1e-10)
    yield "level_difference", 10 * np.log10(powers[:1] / powers[1:])
    yield "coherence", np.abs(products[2:]) / np.sqrt(powers.prod(axis=0))


def pitch(y: Any) -> Iterator[tuple[str, Any]]:
    call = librosa.feature
    yield "tuning", np.array([[[librosa.estimate_tuning(y=y, sr=RATE, bins_per_octave=n) for n in (12, 36)]]])
    yield "chroma", call.chroma_stft(y=y, sr=RATE)
    yield "chroma_cqt", call.chroma_cqt(y=y, sr=RATE)
    yield "chroma_from_a", call.chroma_cqt(y=y, sr=RATE, fmin=55, n_octaves=5, bins_per_octave=24, tuning=0.2)
    yield "cqt_excerpt", np.abs(librosa.cqt(y[:, 5000:7001], sr=RATE))
    yield "cqt_imaginary", librosa.cqt(y, sr=RATE).imag
    yield "cqt_odd_hop", np.abs(librosa.cqt(y, sr=RATE, hop_length=220, fmin=110, n_bins=50))
    yield "cqt_reflected", np.abs(librosa.cqt(y, sr=RATE, pad_mode="reflect"))
    yield "cqt_max_norm", np.abs(librosa.cqt(y, sr=RATE, norm=np.inf))
    yield "cens_max_norm", call.chroma_cens(y=y, sr=RATE, norm=np.inf)
    for rate in (8000, 44_100, 96_000):
        hop = mel_settings(rate)["hop_length"]
        yield f"mel_{rate}", call.melspectrogram(y=y, **mel_settings(rate))
        yield f"mfcc_{rate}", call.mfcc(y=y, n_mfcc=40, **mel_settings(rate))
        yield f"cqt_{rate}", np.abs(librosa.cqt(y, sr=rate, hop_length=hop, n_bins=83 if rate == 8000 else 84))
        tuning = librosa.estimate_tuning(y=y, sr=rate, bins_per_octave=36)
        bins = 249 if rate == 8000 else 252
        thirds = librosa.cqt(y, sr=rate, hop_length=hop, n_bins=bins, bins_per_octave=36, tuning=tuning)
        yield f"cens_{rate}", call.chroma_cens(C=np.abs(thirds))


def papers(y: Any) -> Iterator[tuple[str, Any]]:
    call = librosa.feature
    log_mel = librosa.power_to_db(call.melspectrogram(y=y, **mel_settings(RATE)), axes=None)
    zcr = librosa.util.fix_length(call.zero_crossing_rate(y, center=False), size=log_mel.shape[-1])
    yield "zcr", zcr
    yield "paper_mfcc", call.mfcc(S=log_mel, n_mfcc=40)
    yield "paper_cqt", librosa.cqt(y, sr=RATE).real
    yield "paper_image", np.round(grey(log_mel))
    eighty_bands: dict[str, Any] = mel_settings(RATE) | {"n_mels": 80}
    fused = [
        librosa.power_to_db(call.melspectrogram(y=y, **eighty_bands)),
        librosa.power_to_db(call.mfcc(y=y, n_mfcc=80, **mel_settings(RATE))),
        np.abs(librosa.cqt(y, sr=RATE, n_bins=80))[..., : zcr.shape[-1]],
    ]
    yield "fused_image", np.concatenate([grey(feature) for feature in fused])

    mono = y.mean(axis=0)
    tenths: dict[str, Any] = dict(n_fft=RATE // 10, hop_length=RATE // 20)
    mfcc = call.mfcc(y=mono, sr=RATE, n_mfcc=13, n_mels=40, fmin=30, **tenths)
    power = np.abs(librosa.stft(mono, **tenths)) ** 2
    hz = np.arange(len(power)) * RATE // tenths["n_fft"]
    bark = [power[(low <= hz) & (hz < high)].sum(axis=0).mean() for low, high in itertools.pairwise(BARK_EDGES)]
    summaries = {
        "mfcc_means": mfcc.mean(axis=1),
        "mfcc_delta_means": np.concatenate([call.delta(mfcc, order=order).mean(axis=1) for order in (1, 2)]),
        "mfcc_covariance": np.cov(mfcc)[np.triu_indices(13)],
        "bark_means": np.array(bark),
    }

    # Without its mean, digital silence is a constant, whose spread in single precision is rounding noise.
    mono = mono[:-3000]
    frames: dict[str, Any] = dict(sr=RATE, n_fft=RATE // 20, hop_length=RATE // 40, window="boxcar", center=False)
    theirs = ShortTermFeatures.feature_extraction(mono * 32768, RATE, RATE // 20, RATE // 40, deltas=False)[0][:8]
    scaled = librosa.util.normalize(mono - mono.mean())
    chroma = call.chroma_stft(y=scaled, tuning=0, **frames)
    mfcc = call.mfcc(y=scaled, n_mfcc=13, n_mels=40, fmin=30, **frames)
    rows = np.concatenate([theirs, mfcc, chroma, chroma.std(axis=0, keepdims=True)])
    summaries["short_term"] = np.concatenate([rows.mean(axis=1), rows.std(axis=1)])
    for name, values in summaries.items():
        yield name, values[None, :, None]


def main() -> None:
    warnings.filterwarnings("ignore", "n_fft=.* is too large")
    samples = synthesise()
    samples.tofile(HERE / "signal.i16")
    y = samples.astype(np.float32) / 32768
    lines = []
    for name, values in itertools.chain(spectra(y), pitch(y), papers(y)):
        # A step that shares no factor with the shape reaches every kind of row and frame.
        step = next(n for n in itertools.count(-(-values.size // KEPT_VALUES)) if math.gcd(n, values.size) == 1)
        kept = ",".join(f"{value:.9g}" for value in values.ravel()[::step])
        lines.append(f'"{name}":{{"shape":{json.dumps(values.shape)},"step":{step},"values":[{kept}]}}')
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
