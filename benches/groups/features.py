"""Features beside librosa, torchaudio and audioFlux.

librosa is the reference for every result. The other two are only timed, since their padding, filters and scaling
differ. Peers that can plan ahead do so outside the timing, as we do, except in the jobs named `-plan`.

The input is synthesised. Set TIMBREL_AUDIO to the path of a recording at 44.1 kHz to use that instead.
"""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import audioflux
import harness
import librosa
import numpy as np
import scipy
import soundfile
import torch
import torchaudio
from audioflux.type import SpectralDataType, SpectralFilterBankScaleType, WindowType
from harness import Job, Trial

from ._composite_features import COMPOSITES, worst_row

RATE = 44_100
MIN_HZ, MAX_HZ = 30.0, 16_000.0
C1_HZ = float(librosa.note_to_hz("C1"))
BARK_EDGES = [0, 50, 100, 150, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700, 3150]
BARK_EDGES += [3700, 4400, 5300, 6400, 7700, 9500, 12000, 15500]
EPSILON = float(np.finfo(np.float64).eps)
TO_DB = {"power_to_db": {"each_channel": 80.0}}

Call = Callable[[], Any]
# A peer is planned by one call, and run by calling what that gives.
Planner = Callable[[], Call]


@functools.cache
def minute() -> Any:
    """Stereo: the recording, or else plucked notes a little sharp of A440 over a hiss."""
    if path := os.environ.get("TIMBREL_AUDIO"):
        recording, rate = soundfile.read(path, dtype="float32", always_2d=True)
        if rate != RATE:
            raise ValueError(f"{path} is at {rate} Hz, and the jobs are for {RATE} Hz")
        return np.stack([np.resize(recording[:, channel], 60 * RATE) for channel in (0, -1)])
    random = np.random.default_rng(0)
    music = 1e-3 * random.standard_normal((2, 61 * RATE))
    time = np.arange(RATE) / RATE
    for start in range(0, 60 * RATE, RATE // 4):
        hz = float(librosa.midi_to_hz(random.integers(33, 88) + 0.07))
        note = sum(np.sin(2 * np.pi * hz * k * time) / k for k in range(1, 7)) * np.exp(-6 * time)
        music[:, start : start + RATE] += random.uniform(0.02, 0.2, (2, 1)) * note
    return music[:, : 60 * RATE].astype(np.float32)


@dataclass(frozen=True)
class Size:
    seconds: int = 60
    fft: int = 2048

    @property
    def hop(self) -> int:
        return self.fft // 4

    @property
    def bands(self) -> int:
        return min(256, self.fft // 8)

    @functools.cached_property
    def y(self) -> Any:
        return np.ascontiguousarray(np.tile(minute(), -(-self.seconds // 60))[:, : self.seconds * RATE])

    @property
    def framing(self) -> dict[str, Any]:
        sizes = {"fft_samples": self.fft, "hop_samples": self.hop, "window_samples": self.fft}
        return sizes | {"window": "hann", "padding": "zeros"}

    @property
    def mel_source(self) -> dict[str, Any]:
        return {"mel": {"bands": self.bands, "min_hz": MIN_HZ, "max_hz": MAX_HZ, "scale": "slaney", "unit_area": True}}

    @property
    def librosa_mel(self) -> dict[str, Any]:
        return dict(sr=RATE, n_fft=self.fft, hop_length=self.hop, n_mels=self.bands, fmin=MIN_HZ, fmax=MAX_HZ)

    @property
    def torch_mel(self) -> dict[str, Any]:
        sizes = dict(n_fft=self.fft, hop_length=self.hop, n_mels=self.bands, f_min=MIN_HZ, f_max=MAX_HZ)
        return sizes | dict(norm="slaney", mel_scale="slaney", pad_mode="constant")

    def flux_frames(self) -> dict[str, Any]:
        return dict(samplate=RATE, radix2_exp=self.fft.bit_length() - 1, slide_length=self.hop)


@dataclass
class Feature:
    source: Any
    steps: list[Any]
    tolerance: float
    reference: Callable[[Any], Any]
    others: dict[str, Planner]


def bound(plan: Callable[[], Callable[[Any], Any]], values: Any) -> Planner:
    return lambda: functools.partial(plan(), values)


def flux_bands(size: Size, then: Callable[[Any, Any], Any], scale: Any = SpectralFilterBankScaleType.MEL) -> Any:
    """audioFlux's filter banks, which it has only for powers of two."""

    def plan() -> Call:
        bands = size.bands if scale == SpectralFilterBankScaleType.MEL else len(BARK_EDGES) - 1
        limits = dict(low_fre=MIN_HZ, high_fre=MAX_HZ, scale_type=scale, data_type=SpectralDataType.POWER)
        bank, cepstrum = audioflux.BFT(bands, **limits, **size.flux_frames()), audioflux.XXCC(bands)
        return lambda: then(bank.bft(size.y, result_type=1), cepstrum)

    return {"audioflux": plan} if size.fft.bit_count() == 1 else {}


def flux_shape(size: Size, name: str) -> dict[str, Planner]:
    def plan() -> Call:
        linear = audioflux.BFT(size.fft // 2 + 1, **size.flux_frames())
        shape = audioflux.Spectral(linear.num, linear.get_fre_band_arr())
        shape.set_time_length(linear.cal_time_length(size.y.shape[1]))
        return lambda: getattr(shape, name)(linear.bft(size.y, result_type=1))

    return {"audioflux": plan}


def flux_temporal(size: Size, **wanted: bool) -> dict[str, Planner]:
    def plan() -> Call:
        return functools.partial(audioflux.Temporal(size.fft, size.hop, WindowType.RECT).temporal, size.y, **wanted)

    return {"audioflux": plan}


def flux_cqt(size: Size, then: Callable[[Any, Any], Any]) -> dict[str, Planner]:
    def plan() -> Call:
        transform = audioflux.CQT(84, RATE, slide_length=size.hop)
        return lambda: then(transform.cqt(size.y), transform)

    return {"audioflux": plan}


def flux_cepstrum(mel: Any, cepstrum: Any) -> Any:
    cepstrum.set_time_length(mel.shape[-1])
    return cepstrum.xxcc(mel, 40)


def cqt_source(bins_per_octave: int, tuning: Any) -> dict[str, Any]:
    bins = {"min_hz": C1_HZ, "bins": 7 * bins_per_octave, "bins_per_octave": bins_per_octave}
    return {"cqt": bins | {"tuning": tuning, "norm": "l1", "part": "magnitude"}}


def spectral_flux(y: Any) -> Any:
    shares = librosa.util.normalize(np.abs(librosa.stft(y))[:, :-1], norm=1, axis=1)
    return np.square(np.diff(shares, prepend=shares[..., :1])).sum(axis=1, keepdims=True)


def spectral_entropy(y: Any) -> Any:
    power = np.abs(librosa.stft(y))[:, :-1] ** 2
    shares = power[:, :1020].reshape(2, 10, 102, -1).sum(axis=2) / (
        power.sum(axis=1, keepdims=True) + EPSILON * 1024**2
    )
    return -(shares * np.log2(shares + EPSILON)).sum(axis=1, keepdims=True)


def bark_energies(y: Any) -> Any:
    edges = np.searchsorted(librosa.fft_frequencies(sr=RATE), BARK_EDGES)
    return np.add.reduceat(np.abs(librosa.stft(y)) ** 2, edges, axis=1)[:, :-1]


def features(size: Size) -> dict[str, Feature]:
    call, transforms, tensor = librosa.feature, torchaudio.transforms, torch.from_numpy(size.y)

    def mel(y: Any) -> Any:
        return call.melspectrogram(y=y, **size.librosa_mel)

    def mfcc(y: Any) -> Any:
        return call.mfcc(y=y, n_mfcc=40, **size.librosa_mel)

    def zcr(y: Any) -> Any:
        return librosa.util.fix_length(call.zero_crossing_rate(y, center=False), size=1 + y.shape[1] // size.hop)

    def torch_mel() -> Any:
        return transforms.MelSpectrogram(RATE, **size.torch_mel)

    def torch_log_mel() -> Any:
        return torch.nn.Sequential(torch_mel(), transforms.AmplitudeToDB(top_db=80))

    mels = {"torchaudio": bound(torch_mel, tensor)} | flux_bands(size, lambda mel, _: mel)
    log_mels = {"torchaudio": bound(torch_log_mel, tensor)}
    log_mels |= flux_bands(size, lambda mel, _: audioflux.utils.power_to_db(mel))
    mfccs = {"torchaudio": bound(lambda: transforms.MFCC(RATE, 40, melkwargs=size.torch_mel), tensor)}
    mfccs |= flux_bands(size, flux_cepstrum)
    centroids = {"torchaudio": bound(lambda: transforms.SpectralCentroid(RATE, size.fft, hop_length=size.hop), tensor)}
    cepstrum = [TO_DB, {"dct": 40}]
    fold, peak = {"pitch_classes": {"bins_per_octave": 36, "first_class": 0}}, {"normalise": "max"}
    cens = [fold, {"normalise": "l1"}, "quantise", {"smooth": 41}, {"normalise": "l2"}]
    thirds = cqt_source(36, "estimated")
    return {
        "mel": Feature(size.mel_source, [], 1e-5, mel, mels),
        "mfcc": Feature(size.mel_source, cepstrum, 1e-4, mfcc, mfccs),
        "cqt": Feature(
            cqt_source(12, {"bins": 0.0}),
            [],
            1e-2,
            lambda y: np.abs(librosa.cqt(y, sr=RATE)),
            flux_cqt(size, lambda bins, _: np.abs(bins)),
        ),
        "cens": Feature(thirds, cens, 1e-2, lambda y: call.chroma_cens(y=y, sr=RATE), {}),
        "zcr": Feature({"zero_crossing_rate": {"centred": False}}, [], 0.0, zcr, flux_temporal(size, has_zcr=True)),
        "log-mel": Feature(size.mel_source, [TO_DB], 1e-4, lambda y: librosa.power_to_db(mel(y)), log_mels),
        "db-mfcc": Feature(size.mel_source, [*cepstrum, TO_DB], 2e-2, lambda y: librosa.power_to_db(mfcc(y)), mfccs),
        "chroma": Feature({"chroma": "estimated"}, [peak], 1e-4, lambda y: call.chroma_stft(y=y, sr=RATE), {}),
        "chroma-cqt": Feature(
            thirds,
            [fold, peak],
            1e-2,
            lambda y: call.chroma_cqt(y=y, sr=RATE),
            flux_cqt(size, lambda bins, transform: transform.chroma(bins)),
        ),
        "rms": Feature("rms", [], 1e-4, lambda y: call.rms(y=y), flux_temporal(size, has_rms=True)),
        "centroid": Feature(
            "centroid",
            [],
            1e-4,
            lambda y: call.spectral_centroid(y=y, sr=RATE),
            centroids | flux_shape(size, "centroid"),
        ),
        "spread": Feature(
            "spread", [], 1e-4, lambda y: call.spectral_bandwidth(y=y, sr=RATE), flux_shape(size, "spread")
        ),
        "roll-off": Feature(
            {"roll_off": 0.85}, [], 1e-4, lambda y: call.spectral_rolloff(y=y, sr=RATE), flux_shape(size, "rolloff")
        ),
        "flux": Feature("flux", [], 1e-4, spectral_flux, flux_shape(size, "flux")),
        "entropy": Feature("entropy", [], 1e-4, spectral_entropy, flux_shape(size, "entropy")),
        "bark": Feature(
            "bark", [], 1e-4, bark_energies, flux_bands(size, lambda bark, _: bark, SpectralFilterBankScaleType.BARK)
        ),
        "lpc": Feature({"lpc": 16}, [], 1e-4, lambda y: librosa.lpc(y, order=16)[..., None], {}),
    }


def saved(folder: Path, values: Any) -> str:
    np.save(folder / "input.npy", values)
    return str(folder / "input.npy")


def recipe(size: Size, source: Any, steps: list[Any], channels: str = "each") -> dict[str, Any]:
    settings = {"version": 1, "rate_hz": RATE, "channels": channels, "framing": size.framing}
    return settings | {"features": [{"source": source, "steps": steps}]}


def extract(name: str, size: Size, with_planning: bool, folder: Path) -> Trial:
    size = replace(size)  # A copy, so that its signal is freed with the trial.
    feature = features(size)[name]
    given = {"input": saved(folder, size.y), "recipe": recipe(size, feature.source, feature.steps)}
    request = {"plan_and_extract" if with_planning else "extract": given}

    def planned_each_time(planner: Planner) -> Call:
        return lambda: planner()()

    peers: dict[str, Call] = {"librosa": lambda: feature.reference(size.y)}
    peers |= {peer: planned_each_time(plan) if with_planning else plan() for peer, plan in feature.others.items()}
    trial = Trial(request, peers, feature.tolerance)
    if name == "lpc":
        # In single precision, which is what is timed, librosa's own result is far from its exact one.
        trial.error = lambda ours, _: harness.relative_error(ours, feature.reference(size.y.astype(np.float64)))
    return trial


def transform(inverse: bool, folder: Path) -> Trial:
    size = Size()
    tensor, window = torch.from_numpy(size.y), torch.hann_window(size.fft)
    flux = audioflux.STFT(11, WindowType.HANN, size.hop)
    peers: dict[str, Call] = {
        "librosa": lambda: librosa.stft(size.y),
        "torchaudio": lambda: torch.stft(tensor, size.fft, window=window, pad_mode="constant", return_complex=True),
        "audioflux": lambda: [flux.stft(channel) for channel in size.y],
    }
    if inverse:
        spectra = {peer: call() for peer, call in peers.items()}
        peers = {
            "librosa": lambda: librosa.istft(spectra["librosa"], length=size.y.shape[1]),
            "torchaudio": lambda: torch.istft(spectra["torchaudio"], size.fft, window=window),
            "audioflux": lambda: [flux.istft(channel) for channel in spectra["audioflux"]],
        }
    request = {"inverse_stft" if inverse else "stft": {"input": saved(folder, size.y), "framing": size.framing}}
    return Trial(request, peers, 1e-4)


def tuning(folder: Path) -> Trial:
    request = {"tuning": {"input": saved(folder, minute()), "rate_hz": RATE}}
    peers: dict[str, Call] = {"librosa": lambda: librosa.estimate_tuning(y=minute(), sr=RATE)}
    return Trial(request, peers, 1e-4, lambda ours, reference: abs(float(ours[0] - reference)))


@functools.cache
def frames_of_a_minute(name: str) -> Any:
    return np.abs(librosa.stft(minute())) ** 2 if name == "power" else features(Size())[name].reference(minute())


def frames(name: str, seconds: int) -> Any:
    return np.ascontiguousarray(np.tile(frames_of_a_minute(name), -(-seconds // 60))[..., : 1 + seconds * RATE // 512])


def steps() -> dict[str, tuple[str, Any, dict[str, Callable[[Any], Any]]]]:
    """For each step: the feature that it is given, its text in a recipe, and its peers."""

    def in_torch(transform: Any) -> Callable[[Any], Any]:
        return lambda values: transform(torch.from_numpy(values))

    def covariance(values: Any) -> Any:
        return np.stack([np.cov(channel)[np.triu_indices(len(channel))] for channel in values])[..., None]

    to_db, deltas = torchaudio.transforms.AmplitudeToDB, torchaudio.transforms.ComputeDeltas
    hann = scipy.signal.get_window("hann", 43, fftbins=False) / 21
    return {
        "decibels": ("mel", TO_DB, {"librosa": librosa.power_to_db, "torchaudio": in_torch(to_db(top_db=80))}),
        "amplitude-decibels": (
            "cqt",
            {"amplitude_to_db": {"each_channel": 80.0}},
            {"librosa": librosa.amplitude_to_db, "torchaudio": in_torch(to_db("magnitude", 80))},
        ),
        "signed-decibels": ("mfcc", "signed_db", {"numpy": lambda x: np.sign(x) * 10 * np.log10(1 + np.abs(x))}),
        "delta": (
            "mfcc",
            {"delta": {"order": 1, "width": 9}},
            {"librosa": librosa.feature.delta, "torchaudio": in_torch(deltas(9))},
        ),
        "dct": ("log-mel", {"dct": 40}, {"librosa": lambda x: librosa.feature.mfcc(S=x, n_mfcc=40)}),
        "normalise": ("cqt", {"normalise": "l2"}, {"librosa": lambda x: librosa.util.normalize(x, norm=2, axis=1)}),
        "smooth": ("cqt", {"smooth": 41}, {"scipy": lambda x: scipy.ndimage.convolve1d(x, hann, mode="constant")}),
        "grey": ("log-mel", "grey", {"numpy": lambda x: (x - (low := x.min())) * (255 / (x.max() - low))}),
        "mean": ("mfcc", "mean", {"numpy": lambda x: x.mean(axis=2, keepdims=True)}),
        "deviation": ("mfcc", "deviation", {"numpy": lambda x: x.std(axis=2, keepdims=True)}),
        "row-deviation": ("mfcc", "row_deviation", {"numpy": lambda x: x.std(axis=1, keepdims=True)}),
        "covariance": ("mfcc", "covariance", {"numpy": covariance}),
    }


def step(name: str, seconds: int, folder: Path) -> Trial:
    of, text, calls = steps()[name]
    values = frames(of, seconds)
    peers: dict[str, Call] = {peer: functools.partial(call, values) for peer, call in calls.items()}
    return Trial({"step": {"input": saved(folder, values), "step": text}}, peers, 1e-4)


def mel_from_power(seconds: int, folder: Path) -> Trial:
    size, power = Size(), frames("power", seconds)
    scale = torchaudio.transforms.MelScale(size.bands, RATE, MIN_HZ, MAX_HZ, power.shape[1], "slaney", "slaney")
    peers: dict[str, Call] = {
        "librosa": lambda: librosa.feature.melspectrogram(S=power, **size.librosa_mel),
        "torchaudio": lambda: scale(torch.from_numpy(power)),
    }
    return Trial(
        {"from_power": {"input": saved(folder, power), "recipe": recipe(size, size.mel_source, [])}}, peers, 1e-5
    )


def mel_stream(seconds: int, folder: Path) -> Trial:
    """We get blocks of 4096 samples, and the peers get the whole signal."""
    trial = extract("mel", Size(seconds), False, folder)
    return replace(trial, request={"stream": trial.request["extract"]})


def complex_cqt(seconds: int, folder: Path) -> Trial:
    size = Size(seconds)
    request = {"complex_cqt": {"input": saved(folder, size.y), "rate_hz": RATE}}
    return Trial(request, {"librosa": lambda: librosa.cqt(size.y, sr=RATE)}, 1e-2)


def mfcc_means(seconds: int, folder: Path) -> Trial:
    """A summary of the IRMAS paper, whose frames of 0.1 s are no power of two."""
    size = Size(seconds, fft=RATE // 10)
    text = recipe(size, size.mel_source, [TO_DB, {"dct": 13}, "mean"], "mono")

    def peer() -> Any:
        mfcc = librosa.feature.mfcc(y=librosa.to_mono(size.y), n_mfcc=13, **size.librosa_mel)
        return mfcc.mean(axis=1)[None, :, None]

    return Trial({"extract": {"input": saved(folder, size.y), "recipe": text}}, {"librosa": peer}, 1e-4)


def composite(name: str, seconds: int, folder: Path) -> Trial:
    y, (peer, tolerance) = Size(seconds).y, COMPOSITES[name]
    request = {"named": {"input": saved(folder, y), "name": name, "rate_hz": RATE}}
    return Trial(request, {"librosa": lambda: peer(y, RATE)}, tolerance, worst_row)


def file_to_file(name: str, seconds: int, folder: Path) -> Trial:
    """A fresh process of the example, against a warm librosa."""
    wav, out = str(folder / "input.wav"), str(folder / "example.npy")
    soundfile.write(wav, Size(seconds).y.T, RATE, subtype="PCM_16")
    feature = features(Size(seconds))[name]

    def peer() -> Any:
        result = feature.reference(soundfile.read(wav, dtype="float32")[0].T)
        np.save(folder / "librosa.npy", result)
        return result

    command = [harness.build("example", "features"), wav, "--feature", name, "--out", out, "--threads", "1"]
    return Trial({"example": {"command": command, "out": out}}, {"librosa": peer}, feature.tolerance)


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "n_fft=.* is too large")  # The CQT's lowest octaves of a short clip.
    partial = functools.partial
    for name in features(Size(seconds=1)):
        yield name, partial(extract, name, Size(), False)
    yield "stft", partial(transform, False)
    yield "istft", partial(transform, True)
    yield "tuning", tuning
    for suffix, seconds in [("", 60), ("-1s", 1), ("-600s", 600)]:
        for name in steps():
            yield name + suffix, partial(step, name, seconds)
        for job in (mel_from_power, mel_stream, complex_cqt, mfcc_means):
            yield job.__name__.replace("_", "-") + suffix, partial(job, seconds)
        for name in COMPOSITES:
            yield name + suffix, partial(composite, name, seconds)
        for name in ("mel", "mfcc", "cqt", "cens"):
            yield f"{name}-file{suffix}", partial(file_to_file, name, seconds)
    for name in ("mel", "mfcc", "cqt", "cens"):
        yield f"{name}-1s-plan", partial(extract, name, Size(seconds=1), True)
    for name in ("mel", "mfcc", "cqt", "cens", "zcr"):
        for seconds in (1, 600):
            yield f"{name}-{seconds}s", partial(extract, name, Size(seconds), False)
    for fft in (256, 400, 512, 1024, 4096, 8192):
        yield f"mel-fft{fft}", partial(extract, "mel", Size(fft=fft), False)
