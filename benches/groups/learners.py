"""PCA and the classical learners, beside scikit-learn.

The learners get synthetic data with the size and difficulty of IRMAS, or IRMAS itself if `TIMBREL_DATA` is set.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from harness import Job, Trial
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

# Training rows, their labels, test rows, and for each test row which classes count as right.
Table = tuple[Any, Any, Any, Any]


def decaying(rows: int, columns: int, dtype: type) -> Any:
    """Variance that falls as a power of the component's rank, over a floor of noise, as in audio features."""
    random = np.random.default_rng(0)
    rank = min(rows, columns, 400)
    strengths = np.arange(1, rank + 1, dtype=np.float32) ** -0.55
    scores = random.standard_normal((rows, rank), dtype=np.float32) * strengths
    data = scores @ random.standard_normal((rank, columns), dtype=np.float32)
    data += 0.1 * random.standard_normal((rows, columns), dtype=np.float32) + 1
    return data.astype(dtype, copy=False)


def worst_projection(ours: Any, reference: Any) -> float:
    if ours.shape != reference.shape:
        raise ValueError(f"our shape is {ours.shape}, the peer's {reference.shape}")
    difference = ours * np.sign((ours * reference).sum(axis=0)) - reference
    return float(np.max(np.linalg.norm(difference, axis=0) / np.linalg.norm(reference, axis=0)))


def pca(
    shape: tuple[int, int], keep: float, folder: Path, dtype: type = np.float32, batch_rows: int | None = None
) -> Trial:
    rows = decaying(*shape, dtype)
    np.save(folder / "rows.npy", rows)
    peer = IncrementalPCA(keep, batch_size=batch_rows) if batch_rows else PCA(keep)
    exact = peer if batch_rows else PCA(keep, svd_solver="full")
    job = {"variance" if keep < 1 else "components": keep, "batch_rows": batch_rows}
    return Trial(
        {"folder": str(folder), "job": {"pca": job}},
        {"scikit-learn": lambda: peer.fit_transform(rows)},
        tolerance=1e-3,
        # The peer is timed in the input's precision, but only its answer in f64 is exact.
        error=lambda ours, _: worst_projection(ours, exact.fit_transform(rows.astype(np.float64))),
    )


def synthetic(train_rows: int, test_rows: int, columns: int) -> Table:
    """Eleven classes, each made of many clusters that overlap those of the others."""
    random = np.random.default_rng(0)
    clusters = random.integers(0, 11 * 40, train_rows + test_rows)
    centres = 0.65 * random.normal(size=(11 * 40, columns)) + np.tile(0.3 * random.normal(size=(11, columns)), (40, 1))
    mixing = np.eye(columns) + 0.5 * random.normal(size=(columns, columns)) / np.sqrt(columns)
    rows, labels = (centres[clusters] + random.normal(size=(len(clusters), columns))) @ mixing, clusters % 11
    return rows[:train_rows], labels[:train_rows], rows[train_rows:], np.eye(11, dtype=bool)[labels[train_rows:]]


def irmas() -> Table:
    if "TIMBREL_DATA" not in os.environ:
        return synthetic(6705, 2863, 25)
    train, test = (
        np.loadtxt(Path(os.environ["TIMBREL_DATA"], f"irmas/features-{part}.csv"), str, delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    names, labels = np.unique(train[:, -1], return_inverse=True)
    is_right = np.array([np.isin(names, cell.split()) for cell in test[:, -1]])
    return train[:, :-1].astype(float), labels, test[:, :-1].astype(float), is_right


def saved(table: Table, folder: Path) -> Table:
    for name, array in zip(("rows", "labels", "test"), table, strict=False):
        np.save(folder / f"{name}.npy", array)
    return table


def learner(job: dict[str, Any], peer: Any, folder: Path, table: Callable[[], Table] = irmas) -> Trial:
    """Standardises, fits and predicts."""
    rows, labels, test, is_right = saved(table(), folder)

    def accuracy_gap(ours: Any, reference: Any) -> float:
        return float(abs(is_right[range(len(test)), ours].mean() - is_right[range(len(test)), reference].mean()))

    # Forests are random, so only their accuracies can agree. The others must agree row by row.
    is_random = "trees" in job
    return Trial(
        {"folder": str(folder), "job": job},
        {"scikit-learn": lambda: make_pipeline(StandardScaler(), peer).fit(rows, labels).predict(test)},
        tolerance=0.03 if is_random else 0.003,
        error=accuracy_gap if is_random else lambda ours, reference: float(np.mean(ours != reference)),
    )


def grid(folder: Path) -> Trial:
    """Every third row keeps the peer's 40 fits to a few seconds."""
    rows, labels, *rest = irmas()
    rows, labels, *_ = saved((rows[::3], labels[::3], rest[0], rest[1]), folder)
    costs, gammas = [1, 5], [0.03, 0.1]
    peer = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()), {"svc__C": costs, "svc__gamma": gammas}, cv=10, refit=False
    )
    return Trial(
        {"folder": str(folder), "job": {"grid": {"candidates": list(product(costs, gammas)), "folds": 10}}},
        {"scikit-learn": lambda: peer.fit(rows, labels).cv_results_["mean_test_score"]},
        tolerance=0.003,
        error=lambda ours, reference: float(np.max(np.abs(ours - reference))),
    )


def svm(c: float, gamma: float | None, against_rest: bool = False, **options: Any) -> Callable[[Path], Trial]:
    peer = SVC(C=c, gamma=gamma) if gamma else SVC(C=c, kernel="linear")
    job = {"svm": {"c": c, "gamma": gamma, "against_rest": against_rest}}
    return partial(learner, job, OneVsRestClassifier(peer) if against_rest else peer, **options)


def neighbours(k: int, power: float = 2, **options: Any) -> Callable[[Path], Trial]:
    return partial(learner, {"neighbours": {"k": k, "power": power}}, KNeighborsClassifier(k, p=power), **options)


def jobs() -> Iterator[Job]:
    small, wide = partial(synthetic, 300, 100, 25), partial(synthetic, 2800, 700, 180)
    yield "pca-wide", partial(pca, (500, 150_000), 0.9)
    yield "pca-wide-small", partial(pca, (100, 5000), 0.9)
    yield "pca-tall", partial(pca, (100_000, 200), 20)
    yield "pca-tall-f64", partial(pca, (100_000, 200), 20, dtype=np.float64)
    yield "pca-tall-narrow", partial(pca, (200_000, 25), 5)
    yield "pca-square", partial(pca, (3000, 2000), 20)
    yield "pca-incremental", partial(pca, (1000, 10_000), 180, batch_rows=250)
    yield "pca-incremental-tall", partial(pca, (20_000, 200), 20, batch_rows=1000)
    yield "svm", svm(5, 0.1)
    yield "svm-small", svm(5, 0.1, table=small)
    yield "svm-wide", svm(5, 0.005, table=wide)
    yield "svm-linear", svm(0.3, None)
    yield "svm-one-versus-rest", svm(5, 0.1, against_rest=True)
    yield "svm-grid", grid
    yield "neighbours", neighbours(105)
    yield "neighbours-5", neighbours(5)
    yield "neighbours-manhattan", neighbours(105, power=1)
    yield "neighbours-wide", neighbours(5, table=wide)
    yield "trees", partial(learner, {"trees": {}}, ExtraTreesClassifier(random_state=0))
    yield "trees-wide", partial(learner, {"trees": {}}, ExtraTreesClassifier(random_state=0), table=wide)
