"""Saving and loading what has been fitted, beside pickle for scikit-learn's objects and beside PyTorch.

Both sides replace the file whole, and wait for the disk. The two loaded models must give the same answers.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from harness import Job, Trial, relative_error
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch_network import logits, probabilities, read_model

from .learners import decaying, synthetic, worst_projection

CHECKED_ROWS = 300
SUFFIXES = ("-small", "", "-large")
LEARNERS = {"svm": SVC, "neighbours": KNeighborsClassifier, "trees": ExtraTreesClassifier}


def save(dump: Callable[[Any, BinaryIO], None], model: Any, path: Path) -> None:
    with path.with_suffix(".part").open("wb") as file:
        dump(model, file)
        file.flush()
        os.fsync(file)
    path.with_suffix(".part").replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def load(undump: Callable[[BinaryIO], Any], path: Path) -> Any:
    with path.open("rb") as file:
        return undump(file)


def trial(
    kind: Any, rows: Any, fit: Callable[[], Any], error: Callable[[Any, Any], float], is_saving: bool, folder: Path
) -> Trial:
    """`error` sets our answers against the peer's loaded model."""
    np.save(folder / "rows.npy", rows)
    name, path, fitted = "pickle", folder / "theirs", cache(fit)
    dump: Callable[[Any, BinaryIO], None] = partial(pickle.dump, protocol=5)
    undump: Callable[[BinaryIO], Any] = pickle.load
    if rows.ndim > 2:
        name, dump, undump = "PyTorch", torch.save, partial(torch.load, weights_only=True)

    def peer() -> Any:
        # A network's weights come from our side, so the peer is made at its first call, which is not timed.
        if is_saving or not path.exists():
            return save(dump, fitted(), path)
        return load(undump, path)

    request = {"folder": str(folder), "kind": kind, "is_saving": is_saving}
    return Trial(request, {name: peer}, 0.01, lambda ours, _: error(ours, load(undump, path)))


@cache
def fitted_learner(kind: str, count: int) -> tuple[Any, Any, Any]:
    rows, labels, *_ = synthetic(count, 0, 25)
    rows = rows.astype(np.float32)
    return rows, labels, LEARNERS[kind]().fit(rows, labels)


def learner(kind: str, count: int, is_saving: bool, folder: Path) -> Trial:
    rows, labels, model = fitted_learner(kind, count)
    np.save(folder / "labels.npy", labels)

    def error(ours: Any, theirs: Any) -> float:
        return float(np.mean(ours[:, 0] != theirs.predict(rows[:CHECKED_ROWS])))

    return trial(kind, rows, lambda: model, error, is_saving, folder)


def reducer(kind: str, columns: int, is_saving: bool, folder: Path) -> Trial:
    rows, components = decaying(200, columns, np.float32), min(columns // 5, 100)

    def error(ours: Any, theirs: Any) -> float:
        if kind == "scaler":
            return relative_error(ours, theirs.transform(rows))
        return worst_projection(ours, theirs.transform(rows))

    if kind == "scaler":
        return trial(kind, rows, lambda: StandardScaler().fit(rows), error, is_saving, folder)
    fit = partial(PCA(components, svd_solver="full").fit, rows)
    return trial({kind: {"components": components}}, rows, fit, error, is_saving, folder)


def network(kind: str, units: int, is_saving: bool, folder: Path) -> Trial:
    shape = (1, 96, 128) if kind == "tagger" else (1, 180, 1)
    inputs = np.random.default_rng(0).standard_normal((2, *shape), np.float32)

    def error(ours: Any, theirs: Any) -> float:
        architecture, arrays = theirs
        outputs = logits(architecture, arrays, torch.from_numpy(inputs), False)
        return relative_error(ours, probabilities(architecture, outputs))

    request = kind if kind == "tagger" else {kind: {"units": units}}
    return trial(request, inputs, partial(read_model, folder / "ours"), error, is_saving, folder)


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    for prepare, kind, sizes in [
        (learner, "svm", (300, 2000, 20_000)),
        (learner, "neighbours", (300, 6705, 67_050)),
        (learner, "trees", (300, 2000, 20_000)),
        (reducer, "scaler", (25, 10_000, 100_000)),
        (reducer, "pca", (25, 10_000, 100_000)),
        (network, "dense", (100, 1500, 5000)),
    ]:
        for suffix, size in zip(SUFFIXES, sizes, strict=True):
            for action in ("save", "load"):
                yield f"{kind}-{action}{suffix}", partial(prepare, kind, size, action == "save")
    for action in ("save", "load"):
        yield f"tagger-{action}", partial(network, "tagger", 0, action == "save")
