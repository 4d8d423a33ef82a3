"""Lays out finer instruments for `train --from pretrained`: few_shot.py RECORDINGS OUT

OUT/train has 20 clips a class. OUT/test.csv lists every clip of each class's other performers.
"""

import csv
import random
import shutil
import sys
from collections import defaultdict
from pathlib import Path

CLASSES = ["cello", "clarinet", "flute", "saxophone", "trumpet", "violin"]
CLIPS = 20


def main(recordings: Path, out: Path) -> None:
    clips: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    with (recordings / "manifest.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["instrument"] in CLASSES:
                clips[row["instrument"]][row["group"]].append((recordings / row["path"]).resolve())

    draw = random.Random(0)
    performers = sorted({name for by_performer in clips.values() for name in by_performer})

    def side(label: str, names: set[str]) -> list[tuple[str, Path]]:
        return [(name, path) for name, paths in clips[label].items() if name in names for path in paths]

    while True:
        tested = set(draw.sample(performers, len(performers) // 3))
        trained = set(performers) - tested
        if all(len(side(label, trained)) >= CLIPS and len(side(label, tested)) >= CLIPS // 4 for label in CLASSES):
            break

    for label in CLASSES:
        for name, path in draw.sample(side(label, trained), CLIPS):
            folder = out / "train" / label / name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    tests = [(path, label, name) for label in CLASSES for name, path in side(label, tested)]
    with (out / "test.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "labels", "artists"), *tests])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
