"""Times the examples as whole programs, on small, usual and large inputs cut from one song.

It needs ffmpeg and GNU time, and about 3 GB of temporary space.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import soundfile
from harness import build

EXAMPLES = ("recognize", "dataset", "features", "evaluate", "train", "reproduce")
FORMATS = ("mp3", "flac", "wav", "m4a")
STEREO = "-vn -ac 2 -ar 44100"
LIBRARIES = (100, 1000, 10_000)
CORPORA = (24, 100, 1000)
INSTRUMENTS = ("vocals", "drums", "bass", "guitars")
ROUNDS = 15
SECONDS_PER_JOB = 1.0


def make_inputs(song: Path, folder: Path) -> None:
    def ffmpeg(options: str) -> None:
        subprocess.run(["ffmpeg", "-v", "error", *options.split()], cwd=folder, check=True)

    (folder / "song").symlink_to(song.resolve())
    for extension in FORMATS:
        ffmpeg(f"-ss 20 -t 3 -i song {STEREO} 3s.{extension}")
    ffmpeg(f"-t 60 -i song {STEREO} -b:a 192k 1min.mp3")
    for minutes in (4, 10, 40):
        ffmpeg(f"-stream_loop {minutes - 1} -i 1min.mp3 -c copy {minutes}min.mp3")
    for files in LIBRARIES:
        for number in range(files):
            extension = FORMATS[number % len(FORMATS)]
            path = folder / f"{files}/class{number % 5}/artist{number // 10}/{number}.{extension}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(folder / f"3s.{extension}")

    # Clips that differ, since `train` and `reproduce` compute equal ones only once.
    samples, rate_hz = soundfile.read(song, 60 * 48_000)
    for files in CORPORA:
        rows = ["file,vocals,drums,group"]
        for number in range(files):
            path = folder / f"corpus{files}/{INSTRUMENTS[number % len(INSTRUMENTS)]}/artist{number // 8}/{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, samples[number * 50 * rate_hz // files :][: 3 * rate_hz], rate_hz)
            rows.append(f"{path.relative_to(folder)},{number % 2},{number // 2 % 2},{number // 8}")
        (folder / f"labels{files}.csv").write_text("\n".join(rows))


def jobs() -> Iterator[tuple[str, bool]]:
    """Each command, and whether running it again does the same work."""
    yield "recognize 3s.mp3 --json", True
    yield "ffprobe -v error 3s.mp3", True
    for file in ("3s.mp3", "4min.mp3", "10min.mp3", "40min.mp3"):
        yield f"recognize {file} --json --threads 1", True
        yield f"ffmpeg -v error -threads 1 -i {file} -f null -", True
    yield "recognize 4min.mp3 --plot 4min.png --threads 1", True
    for files in LIBRARIES:
        for threads in (1, 2):
            yield f"recognize {files} --out {files}-{threads}.csv --threads {threads}", False
        yield f"recognize {files} --out {files}-1.csv", True
    for files in LIBRARIES:
        yield f"dataset folders {files} --out clips{files} --seconds 0.1 --threads 1", False
        yield f"dataset audit clips{files}/manifest.csv", True
    for files in LIBRARIES:
        yield f"features {files} --feature mfcc --out mfccs{files} --threads 1", False
    for files in CORPORA:
        yield f"evaluate labels{files}.csv --json --threads 1", True
    for files in CORPORA:
        for kind, option in (("mixed", ""), ("listed", "--no-mixing")):
            yield f"train corpus{files} --steps 10 {option} --out {kind}{files}.safetensors --threads 1", False
    for steps in (1, 100):
        yield f"train corpus{CORPORA[1]} --steps {steps} --out steps{steps}.safetensors --threads 1", False
    for clips in (12, 40, 400):
        options = f"--quick --per-class {clips} --epochs 2 --out results{clips} --cache cache{clips} --threads 1"
        yield f"reproduce musdb18-dense --data corpus{CORPORA[1]} {options}", False


def measure(words: list[str], folder: Path, rounds: int) -> tuple[float, int]:
    """The median milliseconds, and the peak resident memory in MiB."""
    times: list[float] = []
    while len(times) < rounds and sum(times) < SECONDS_PER_JOB:
        start = time.perf_counter()
        run = subprocess.run(["time", "-f", "%M", *words], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), round(int(run.stderr.split()[-1]) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path, help="a minute of music or more")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the matching commands only")
    args = parser.parse_args()
    programs = {name: build("example", name) for name in EXAMPLES}
    with tempfile.TemporaryDirectory() as folder:
        make_inputs(args.song, Path(folder))
        for command, repeats in jobs():
            if re.search(args.only, command):
                name, *arguments = command.split()
                words = [programs.get(name, name), *arguments]
                milliseconds, mib = measure(words, Path(folder), ROUNDS if repeats else 1)
                print(f"{milliseconds:>9.0f} ms{mib:>6} MiB  {command}", flush=True)


if __name__ == "__main__":
    main()
