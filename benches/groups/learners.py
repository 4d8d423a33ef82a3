"""PCA and the classical learners, beside scikit-learn.

The learners get synthetic data with the size and difficulty of IRMAS, or IRMAS itself if `TIMBREL_DATA` is set.
"""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from harness import Job, Trial, build
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from . import _learner_tools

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


def white_noise(rows: int, columns: int, dtype: type) -> Any:
    return np.random.default_rng(0).standard_normal((rows, columns)).astype(dtype)


def with_huge_column(rows: int, columns: int, dtype: type) -> Any:
    data = decaying(rows, columns, dtype)
    data[:, 7] *= 10_000
    return data


def worst_projection(ours: Any, reference: Any) -> float:
    if ours.shape != reference.shape:
        raise ValueError(f"our shape is {ours.shape}, the peer's {reference.shape}")
    difference = ours * np.sign((ours * reference).sum(axis=0)) - reference
    return float(np.max(np.linalg.norm(difference, axis=0) / np.linalg.norm(reference, axis=0)))


def example(name: str, options: str, folder: Path) -> dict[str, Any]:
    """The request for a fresh process of an example. Its peer is a warm Python that reads the same files."""
    return {"folder": str(folder), "job": {"example": [build("example", name), *options.split(), "--threads", "1"]}}


def pca(
    shape: tuple[int, int],
    keep: float,
    folder: Path,
    dtype: type = np.float32,
    batch_rows: int | None = None,
    from_file: bool = False,
    data: Callable[[int, int, type], Any] = decaying,
    solver: str = "auto",
) -> Trial:
    rows = data(*shape, dtype)
    np.save(folder / "rows.npy", rows)
    peer = IncrementalPCA(keep, batch_size=batch_rows) if batch_rows else PCA(keep, svd_solver=solver)
    exact = peer if batch_rows else PCA(keep, svd_solver="covariance_eigh" if shape[0] > shape[1] > 1000 else "full")
    kind = "variance" if keep < 1 else "components"

    def error(ours: Any, _: Any) -> float:
        """The peer is timed in the input's precision, but only its answer in f64 is exact."""
        projected = np.load(folder / "out.npy") if from_file else ours
        return worst_projection(projected, exact.fit_transform(rows.astype(np.float64)))

    def file_to_file() -> None:
        np.save(folder / "peer.npy", peer.fit_transform(np.load(folder / "rows.npy")))

    if from_file:
        options = f"rows.npy --out out.npy --{kind} {keep}" + (f" --batch-rows {batch_rows}" if batch_rows else "")
        return Trial(example("reduce", options, folder), {"scikit-learn": file_to_file}, 1e-3, error)
    request = {"folder": str(folder), "job": {"pca": {kind: keep, "batch_rows": batch_rows}}}
    return Trial(request, {"scikit-learn": lambda: peer.fit_transform(rows)}, 1e-3, error)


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


def learner(
    job: dict[str, Any], peer: Any, folder: Path, table: Callable[[], Table] = irmas, options: str = ""
) -> Trial:
    """Standardises, fits and predicts. With `options`, that is the work of the example, from CSV files."""
    rows, labels, test, is_right = saved(table(), folder)
    pipeline = make_pipeline(StandardScaler(), peer)
    is_random = isinstance(peer, ExtraTreesClassifier | MLPClassifier)

    def error(ours: Any, reference: Any) -> float:
        """Forests and networks are random, so only their accuracies can agree. The others must agree row by row."""
        if options:
            ours = np.array(json.loads(ours.tobytes())["predictions"], dtype=int)
        if is_random:
            return float(abs(is_right[range(len(test)), ours].mean() - is_right[range(len(test)), reference].mean()))
        return float(np.mean(ours != reference))

    def from_tables() -> Any:
        return pipeline.fit(*read_table(folder / "train.csv")).predict(read_table(folder / "test.csv")[0])

    tolerance = 0.03 if is_random else 0.003
    if options:
        write_table(folder / "train.csv", rows, labels)
        write_table(folder / "test.csv", test, is_right.argmax(axis=1))
        request = example("classify", f"--train train.csv --test test.csv --json {options}", folder)
        return Trial(request, {"scikit-learn": from_tables}, tolerance, error)
    peers = {"scikit-learn": lambda: pipeline.fit(rows, labels).predict(test)}
    return Trial({"folder": str(folder), "job": job}, peers, tolerance, error)


def write_table(path: Path, rows: Any, labels: Any) -> None:
    np.savetxt(path, np.column_stack([rows, labels]), fmt="%.8g", delimiter=",")


def read_table(path: Path) -> tuple[Any, Any]:
    table = np.loadtxt(path, delimiter=",")
    return table[:, :-1], table[:, -1].astype(int)


def grid(folder: Path, from_file: bool = False) -> Trial:
    """Every third row keeps the peer's 40 fits to a few seconds. The example also refits and predicts."""
    rows, labels, *rest = irmas()
    rows, labels, *_ = saved((rows[::3], labels[::3], rest[0], rest[1]), folder)
    costs, gammas = [1, 5], [0.03, 0.1]
    peer = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()), {"svc__C": costs, "svc__gamma": gammas}, cv=10, refit=from_file
    )

    def search() -> Any:
        if from_file:
            peer.fit(*read_table(folder / "train.csv")).predict(read_table(folder / "train.csv")[0])
        else:
            peer.fit(rows, labels)
        return peer.cv_results_["mean_test_score"]

    def error(ours: Any, reference: Any) -> float:
        if from_file:
            ours = [point["accuracy"] for point in json.loads(ours.tobytes())["grid"]]
        return float(np.max(np.abs(ours - reference)))

    request = {"folder": str(folder), "job": {"grid": {"candidates": list(product(costs, gammas)), "folds": 10}}}
    if from_file:
        write_table(folder / "train.csv", rows, labels)
        lists = f"--c {','.join(map(str, costs))} --gamma {','.join(map(str, gammas))}"
        request = example("classify", f"--train train.csv --test train.csv --json {lists}", folder)
    return Trial(request, {"scikit-learn": search}, 0.003, error)


def svm(c: float, gamma: float | None, against_rest: bool = False, **options: Any) -> Callable[[Path], Trial]:
    peer = SVC(C=c, gamma=gamma) if gamma else SVC(C=c, kernel="linear")
    job = {"svm": {"c": c, "gamma": gamma, "against_rest": against_rest}}
    return partial(learner, job, OneVsRestClassifier(peer) if against_rest else peer, **options)


def neighbours(k: int, power: float = 2, **options: Any) -> Callable[[Path], Trial]:
    return partial(learner, {"neighbours": {"k": k, "power": power}}, KNeighborsClassifier(k, p=power), **options)


def trees(**options: Any) -> Callable[[Path], Trial]:
    return partial(learner, {"trees": {}}, ExtraTreesClassifier(random_state=0), **options)


def jobs() -> Iterator[Job]:
    # The network is stopped early on both sides.
    warnings.simplefilter("ignore", ConvergenceWarning)
    small, wide = partial(synthetic, 300, 100, 25), partial(synthetic, 2800, 700, 180)
    yield "pca-wide", partial(pca, (500, 150_000), 0.9)
    yield "pca-wide-small", partial(pca, (100, 5000), 0.9)
    yield "pca-tall", partial(pca, (100_000, 200), 20)
    yield "pca-tall-f64", partial(pca, (100_000, 200), 20, dtype=np.float64)
    yield "pca-tall-narrow", partial(pca, (200_000, 25), 5)
    yield "pca-square", partial(pca, (3000, 2000), 20)
    yield "pca-square-small", partial(pca, (600, 300), 10)
    yield "pca-square-large", partial(pca, (40_000, 2000), 20)
    for name, data in (("noise", white_noise), ("huge-column", with_huge_column)):
        yield f"pca-square-{name}", partial(pca, (3000, 2000), 20, data=data)
        yield f"pca-square-{name}-exact", partial(pca, (3000, 2000), 20, data=data, solver="arpack")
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
    yield "trees", trees()
    yield "trees-wide", trees(table=wide)
    yield "pca-wide-example", partial(pca, (500, 150_000), 0.9, from_file=True)
    yield "pca-tall-example", partial(pca, (100_000, 200), 20, from_file=True)
    yield "pca-square-example", partial(pca, (3000, 2000), 20, from_file=True)
    yield "pca-incremental-example", partial(pca, (1000, 10_000), 180, batch_rows=250, from_file=True)
    for suffix, shape in (("-small", (600, 200)), ("-large", (1_000_000, 200))):
        yield f"pca-tall-example{suffix}", partial(pca, shape, 20, from_file=True)
    yield "svm-grid-example", partial(grid, from_file=True)
    network = MLPClassifier(max_iter=30, random_state=0)
    few, many = partial(synthetic, 300, 1000, 25), partial(synthetic, 67_050, 2863, 25)
    for suffix, table in (("", irmas), ("-small", few), ("-large", many)):
        yield f"svm-example{suffix}", svm(5, 0.1, table=table, options="--paper")
        yield f"neighbours-example{suffix}", neighbours(105, table=table, options="--model knn --paper")
        yield f"trees-example{suffix}", trees(table=table, options="--model trees")
        yield f"mlp-example{suffix}", partial(learner, {}, network, table=table, options="--model mlp --epochs 30")
    yield from _learner_tools.jobs()
