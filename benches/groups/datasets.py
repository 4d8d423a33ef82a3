"""The thesis's preparation of MUSDB18, beside a script of the same steps on musdb and librosa.

ffmpeg makes the stem files, and musdb needs it to read them.
"""

import csv
import itertools
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import librosa
import musdb
import numpy as np
import soundfile
from harness import Job, Trial, relative_error

RATE_HZ = 44_100
TRACKS = {1: "drums", 2: "bass", 4: "vocals"}
LOOP_SECONDS = 120
END_GAP_SECONDS = 6


def synthesise(seconds: float, track: int, seed: int) -> Any:
    """Stereo notes of a quarter of a second each, with rests for the silence rule to remove."""
    random = np.random.default_rng([seed, track])
    time = np.arange(RATE_HZ // 4) / RATE_HZ
    keys = [
        sum(np.sin(2 * np.pi * 55 * 2 ** (track + key / 12) * n * time) / n for n in range(1, 9)) for key in range(12)
    ]
    notes = np.array(keys)[random.integers(12, size=int(4 * seconds))] * np.exp(-4 * time)
    notes[np.repeat(random.random(len(notes)) < 0.2, 8)[: len(notes)]] = 0
    notes = notes[..., None] * (1 + 0.1 * random.standard_normal((*notes.shape, 2)))
    return 0.2 * notes.reshape(-1, 2)


def make_stem_file(path: Path, seconds: float, seed: int) -> None:
    """Five AAC streams at 256 kbit/s, as in MUSDB18."""
    raw = path.with_name("stem.wav")
    command = ["ffmpeg", "-v", "error"]
    for track in range(5):
        soundfile.write(raw.with_stem(str(track)), synthesise(seconds, track, seed), RATE_HZ)
        command += ["-i", str(raw.with_stem(str(track)))]
    command += [word for track in range(5) for word in ("-map", str(track))]
    # Noise substitution is off because two decoders would put different noise there.
    subprocess.run([*command, "-c:a", "aac", "-aac_coder", "fast", "-aac_pns", "0", "-b:a", "256k", path], check=True)
    for track in range(5):
        raw.with_stem(str(track)).unlink()


def excerpt(samples: Any, seconds: float) -> Any:
    stem = np.ascontiguousarray(samples.T, dtype=np.float32)
    sounding = np.concatenate([stem[:, start:end] for start, end in librosa.effects.split(stem, top_db=30)], axis=1)
    length = max(sounding.shape[1], LOOP_SECONDS * RATE_HZ)
    end = length - END_GAP_SECONDS * RATE_HZ
    looped = np.tile(sounding, -(-length // sounding.shape[1]))
    return looped[:, end - round(seconds * RATE_HZ) : end].T


def script(root: Path, manifest: Path, out: Path, song_seconds: float, seconds: float) -> Path:
    """Saves an excerpt of each stem, then the means of those that our manifest's mixtures use."""
    out.mkdir()
    with manifest.open(newline="") as file:
        clips = {Path(row["file"]).name: row["sources"].split(";") for row in csv.DictReader(file)}
    alone = {sources[0]: out / name for name, sources in clips.items() if len(sources) == 1}
    for song in musdb.DB(root=str(root), subsets="train"):
        for track, name in TRACKS.items():
            # musdb keeps the encoder's padding at the end, which would shift the excerpt.
            samples = excerpt(song.sources[name].audio[: round(song_seconds * RATE_HZ)], seconds)
            soundfile.write(alone[f"train/{song.name}.stem.mp4#{track}"], samples, RATE_HZ, "FLOAT")
    for name, sources in clips.items():
        if len(sources) > 1:
            total = sum(soundfile.read(alone[source], dtype="float32")[0] for source in sources)
            soundfile.write(out / name, total / len(sources), RATE_HZ, "FLOAT")
    return out


def prepare(songs: int, song_seconds: float, clip_seconds: float, folder: Path) -> Trial:
    root, ours, runs = folder / "musdb18", folder / "ours", itertools.count()
    (root / "train").mkdir(parents=True)
    for song in range(songs):
        make_stem_file(root / "train" / f"Artist {song} - Song.stem.mp4", song_seconds, song)

    def worst_error(clips: Any, reference: Path) -> float:
        paths = sorted((ours / "0").glob("*/*.wav"))
        if not int(clips) == len(paths) == 7 * songs:
            raise ValueError(f"{clips} clips and {len(paths)} files, for {songs} songs")
        return max(relative_error(soundfile.read(path)[0], soundfile.read(reference / path.name)[0]) for path in paths)

    return Trial(
        request={"root": str(root), "out": str(ours), "seconds": clip_seconds},
        peers={
            "musdb+librosa": lambda: script(
                root, ours / "0/manifest.csv", folder / f"peer-{next(runs)}", song_seconds, clip_seconds
            )
        },
        tolerance=1e-3,
        error=worst_error,
    )


def jobs() -> Iterator[Job]:
    # MUSDB18's songs last four minutes on average, and those of its preview edition 7 s.
    yield "musdb18", partial(prepare, 1, 240, 60)
    yield "musdb18-previews", partial(prepare, 4, 7, 3)
