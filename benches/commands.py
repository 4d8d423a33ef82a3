"""Times `recognize` and `dataset` as whole programs, on small, usual and large inputs cut from one song.

It needs ffmpeg and GNU time, and about 1 GB of temporary space.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import build

FORMATS = ("mp3", "flac", "wav", "m4a")
STEREO = "-vn -ac 2 -ar 44100"
LIBRARIES = (100, 1000, 10_000)
ROUNDS = 15
SECONDS_PER_JOB = 1.0


def make_inputs(song: Path, folder: Path) -> None:
    def ffmpeg(options: str) -> None:
        subprocess.run(["ffmpeg", "-v", "error", *options.split()], cwd=folder, check=True)

    (folder / "song").symlink_to(song.resolve())
    for extension in FORMATS:
        ffmpeg(f"-ss 20 -t 3 -i song {STEREO} 3s.{extension}")
    ffmpeg(f"-t 60 -i song {STEREO} -b:a 192k 1min.mp3")
    for minutes in (4, 40):
        ffmpeg(f"-stream_loop {minutes - 1} -i 1min.mp3 -c copy {minutes}min.mp3")
    for files in LIBRARIES:
        for number in range(files):
            extension = FORMATS[number % len(FORMATS)]
            path = folder / f"{files}/class{number % 5}/artist{number // 10}/{number}.{extension}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(folder / f"3s.{extension}")


def jobs() -> Iterator[tuple[str, bool]]:
    """Each command, and whether running it again does the same work."""
    yield "recognize 3s.mp3 --json", True
    yield "ffprobe -v error 3s.mp3", True
    for file in ("3s.mp3", "4min.mp3", "40min.mp3"):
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
    programs = {name: build("example", name) for name in ("recognize", "dataset")}
    with tempfile.TemporaryDirectory() as folder:
        make_inputs(args.song, Path(folder))
        for command, repeats in jobs():
            if re.search(args.only, command):
                name, *arguments = command.split()
                words = [programs.get(name, name), *arguments]
                milliseconds, mib = measure(words, Path(folder), ROUNDS if repeats else 1)
                print(f"{command:<68}{milliseconds:>9.0f} ms{mib:>6} MiB", flush=True)


if __name__ == "__main__":
    main()
