"""Decoding, resampling and silence removal, beside soundfile, ffmpeg, soxr and librosa."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import soundfile
import soxr
from harness import Job, Trial, relative_error

RATE_HZ = 44_100
STEMS = 5

# A job's name, then the file's name, ffmpeg's options for making it, and the error allowed.
CODECS = {
    "flac": ("a.flac", "", 0.0),
    "alac": ("a.m4a", "-c:a alac", 0.0),
    "mp3": ("a.mp3", "-b:a 192k -compression_level 9", 1e-4),
    "aac": ("a.m4a", "-b:a 256k -aac_coder fast", 1e-4),
    "vorbis": ("a.ogg", "-q:a 5", 1e-4),
    "opus": ("a.opus", "-b:a 128k -compression_level 0", 0.02),
    "opus-speech": ("a.opus", "-b:a 12k -compression_level 0", 0.02),
    "mp2": ("a.mp2", "", 0.02),
}
# A job's name, then libsndfile's names of the container and the samples, and the channels.
UNCODED = {
    "wav": ("WAV", "PCM_16", 2),
    "wav-24-bit": ("WAV", "PCM_24", 2),
    "wav-float": ("WAV", "FLOAT", 2),
    "wav-mu-law": ("WAV", "ULAW", 2),
    "wav-adpcm": ("WAV", "MS_ADPCM", 2),
    "wav-6-channels": ("WAV", "PCM_16", 6),
    "aiff": ("AIFF", "PCM_16", 2),
}


@cache
def music(seconds: int) -> np.ndarray:
    """Stereo notes and noise, in phrases with rests, and nothing above 0.9 of 8 kHz but the noise."""
    rng = np.random.default_rng(0)
    time = np.arange(RATE_HZ // 2) / RATE_HZ
    harmonics = np.arange(1, 9)[:, None]
    notes = []
    for beat in range(2 * seconds):
        partials = np.sin(2 * np.pi * 110 * 2 ** rng.uniform(0, 3) * harmonics * time) / harmonics
        note = rng.uniform(0, 0.2, (2, len(harmonics))) @ partials + rng.normal(0, 0.002, (2, len(time)))
        notes.append(note * np.exp(-4 * time) * (1e-3 if beat % 16 == 15 else 1))
    return np.concatenate(notes, axis=1).astype(np.float32)


def ffmpeg(path: Path, options: str, output: Path | str, start_seconds: int = 0) -> bytes:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1"]
    command += ["-ss", str(start_seconds)] if start_seconds else []
    command += ["-i", str(path), *options.split(), str(output)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_wav(folder: Path, seconds: int) -> Path:
    soundfile.write(folder / "music.wav", music(seconds).T, RATE_HZ)
    return folder / "music.wav"


def saved(folder: Path, samples: np.ndarray) -> str:
    np.save(folder / "samples.npy", samples)
    return str(folder / "samples.npy")


@cache
def coded(codec: str, seconds: int) -> bytes:
    name, options, _ = CODECS[codec]
    with tempfile.TemporaryDirectory() as folder:
        ffmpeg(write_wav(Path(folder), seconds), options, Path(folder) / name)
        return (Path(folder) / name).read_bytes()


def write_coded(codec: str, seconds: int, folder: Path) -> Path:
    path = folder / CODECS[codec][0]
    path.write_bytes(coded(codec, seconds))
    return path


def decoded(path: Path, track: int) -> np.ndarray:
    return np.frombuffer(ffmpeg(path, f"-map 0:a:{track} -f f32le", "-"), np.float32).reshape(-1, 2).T


def ffmpeg_peer(path: Path, samples: np.ndarray) -> dict[str, Callable[[], Any]]:
    """ffmpeg at its fastest, with its output thrown away. `samples` stand in for that output."""

    def decode() -> np.ndarray:
        ffmpeg(path, "-map 0:a -c:a pcm_f32le -f null", "-")
        return samples

    return {"ffmpeg": decode}


def error_without_padding(ours: np.ndarray, reference: np.ndarray) -> float:
    """ffmpeg 5 keeps the padding of an MP4 file's last packet."""
    return relative_error(ours, reference[..., : max(ours.shape[-1], reference.shape[-1] - 1024)])


def read_uncoded(name: str, seconds: int, folder: Path) -> Trial:
    container, subtype, channels = UNCODED[name]
    path = folder / "music"
    soundfile.write(path, np.tile(music(seconds).T, channels // 2), RATE_HZ, subtype, format=container)
    peers: dict[str, Callable[[], Any]] = {"soundfile": lambda: soundfile.read(path, dtype="float32")[0].T}
    trial = Trial({"job": "read", "path": str(path)}, peers, 0.0)
    if "ADPCM" in subtype:
        # libsndfile rounds its predictions in another way.
        trial.error = lambda ours, _: relative_error(ours, decoded(path, 0))
    return trial


def read_coded(codec: str, seconds: int, folder: Path) -> Trial:
    path = write_coded(codec, seconds, folder)
    peers = ffmpeg_peer(path, decoded(path, 0))
    return Trial({"job": "read", "path": str(path)}, peers, CODECS[codec][2], error_without_padding)


def read_part(codec: str, seconds: int, folder: Path) -> Trial:
    """The last second but one."""
    path, start = write_coded(codec, seconds, folder), seconds - 2
    rate_hz = 48_000 if path.suffix == ".opus" else RATE_HZ
    whole = decoded(path, 0)[:, start * rate_hz :][:, :rate_hz].copy()
    peers: dict[str, Callable[[], Any]] = {
        "soundfile": lambda: soundfile.read(path, rate_hz, start * rate_hz, dtype="float32")[0].T
    }
    if path.suffix == ".m4a":
        peers = {"ffmpeg": partial(ffmpeg, path, "-t 1 -f f32le", "-", start)}
    request = {"job": "read-part", "path": str(path), "offset_seconds": start}
    return Trial(request, peers, CODECS[codec][2], lambda ours, _: relative_error(ours, whole))


def read_blocks(codec: str, folder: Path) -> Trial:
    """Both sides throw the samples away, so only their number is compared."""
    path = write_coded(codec, 600, folder)
    peers = ffmpeg_peer(path, np.array(decoded(path, 0).shape[1]))
    return Trial({"job": "read-blocks", "path": str(path)}, peers, 0.0)


def read_stems(folder: Path) -> Trial:
    one, path = write_coded("aac", 60, folder), folder / "song.stem.mp4"
    ffmpeg(one, "-map 0 " * STEMS + "-c copy", path)
    peers = ffmpeg_peer(path, np.stack([decoded(path, track) for track in range(STEMS)]))
    return Trial({"job": "read-tracks", "path": str(path)}, peers, 1e-4, error_without_padding)


def read_mono(folder: Path) -> Trial:
    path = write_wav(folder, 60)
    peers: dict[str, Callable[[], Any]] = {"librosa": lambda: librosa.load(path, sr=16_000)[0][None]}
    return Trial({"job": "read-mono", "path": str(path), "rate_hz": 16_000}, peers, 2e-3)


def read_mp3_as_mono(folder: Path) -> Trial:
    """ffmpeg only decodes, so the ratio shows what the tagger's input costs beyond that."""
    path = write_coded("mp3", 600, folder)
    mono = librosa.resample(decoded(path, 0).mean(axis=0), orig_sr=RATE_HZ, target_sr=16_000)
    return Trial({"job": "read-mono", "path": str(path), "rate_hz": 16_000}, ffmpeg_peer(path, mono[None]), 2e-3)


def resample(to_hz: int, seconds: int, folder: Path) -> Trial:
    samples = music(seconds)
    interleaved = np.ascontiguousarray(samples.T)
    peers: dict[str, Callable[[], Any]] = {
        "soxr": lambda: [soxr.resample(channel, RATE_HZ, to_hz, "HQ") for channel in samples],
        "soxr, stereo": lambda: soxr.resample(interleaved, RATE_HZ, to_hz, "HQ"),
    }
    request = {"job": "resample", "samples": saved(folder, samples), "from_hz": RATE_HZ, "to_hz": to_hz}
    return Trial(request, peers, 2e-3)


def split(seconds: int, folder: Path) -> Trial:
    samples = music(seconds)
    request = {"job": "split", "samples": saved(folder, samples), "top_db": 30}
    return Trial(request, {"librosa": lambda: librosa.effects.split(samples, top_db=30)}, 0.0)


def remove_silence(seconds: int, folder: Path) -> Trial:
    samples = music(seconds)

    def peer() -> Any:
        return np.hstack([samples[:, start:end] for start, end in librosa.effects.split(samples, top_db=30)])

    return Trial({"job": "remove-silence", "samples": saved(folder, samples), "top_db": 30}, {"librosa": peer}, 0.0)


def downmix(seconds: int, folder: Path) -> Trial:
    samples = music(seconds)
    request = {"job": "downmix", "samples": saved(folder, samples)}
    return Trial(request, {"librosa": lambda: librosa.to_mono(samples)}, 1e-6)


def loop(seconds: int, folder: Path) -> Trial:
    clip = music(1)
    request = {"job": "loop", "samples": saved(folder, clip), "len": seconds * RATE_HZ}
    return Trial(request, {"numpy": lambda: np.tile(clip, seconds)}, 0.0)


def write(seconds: int, folder: Path) -> Trial:
    """Both sides write 16 bits, and wait for the disk."""
    samples, ours, theirs = music(seconds), folder / "ours.wav", folder / "theirs.wav"

    def peer() -> None:
        soundfile.write(theirs, samples.T, RATE_HZ, "PCM_16")
        with theirs.open("ab") as file:
            os.fsync(file)

    request = {"job": "write", "samples": saved(folder, samples), "path": str(ours), "rate_hz": RATE_HZ}
    return Trial(request, {"soundfile": peer}, 1e-3, lambda *_: relative_error(soundfile.read(ours)[0].T, samples))


def jobs() -> Iterator[Job]:
    for suffix, seconds in [("", 60), ("-3s", 3), ("-10min", 600)]:
        for name in UNCODED:
            yield name + suffix, partial(read_uncoded, name, seconds)
        for codec in CODECS:
            yield codec + suffix, partial(read_coded, codec, seconds)
            yield f"{codec}-offset{suffix}", partial(read_part, codec, seconds)
        for to_hz in (16_000, 22_050, 48_000):
            yield f"resample-{to_hz}{suffix}", partial(resample, to_hz, seconds)
        for job in (split, remove_silence, downmix, loop, write):
            yield job.__name__.replace("_", "-") + suffix, partial(job, seconds)
    # Up to 30 s, these decode more so that their noise is exact.
    for codec in ("aac", "opus", "opus-speech"):
        yield f"{codec}-offset-30s", partial(read_part, codec, 30)
    for codec in ("mp3", "vorbis", "opus"):
        yield f"{codec}-blocks-10min", partial(read_blocks, codec)
    yield "wav-to-mono-16000", read_mono
    yield "mp3-to-mono-16000-10min", read_mp3_as_mono
    yield "stems", read_stems
