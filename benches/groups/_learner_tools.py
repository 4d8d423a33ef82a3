"""The jobs of the group `learners` that surround a learner: scaling, selection, metrics and folds.

Each runs on a small input, a usual one and one ten times larger.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import Job, Trial
from scipy.stats import bootstrap
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFE, SelectKBest, chi2
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

CLASSES, FOLDS, GROUP_ROWS = 7, 10, 20
Call = Callable[[], Any]


def scale_back(rows: Any, _: Any) -> Call:
    return partial(StandardScaler().fit(rows).inverse_transform, rows)


def project_back(rows: Any, _: Any) -> Call:
    pca = PCA(CLASSES - 1, svd_solver="covariance_eigh")
    return partial(pca.inverse_transform, pca.fit_transform(rows))


def label_metrics(rows: Any, labels: Any) -> Call:
    truth, found = np.eye(CLASSES, dtype=bool)[labels], rows[:, :CLASSES] > 1
    scorers = [metrics.accuracy_score, metrics.hamming_loss]
    scorers += [partial(metrics.f1_score, average=average) for average in ("micro", "macro")]
    return lambda: [score(truth, found) for score in scorers]


def ranking_metrics(rows: Any, labels: Any) -> Call:
    scorers = [metrics.average_precision_score, metrics.roc_auc_score]
    return lambda: [score(labels == label, rows[:, label]) for label in range(CLASSES) for score in scorers]


def interval(_: Any, labels: Any) -> Call:
    draw = partial(bootstrap, [labels.astype(float)], np.mean, n_resamples=1000, method="percentile", rng=0)
    return lambda: draw().confidence_interval


def grouped_folds(rows: Any, labels: Any) -> Call:
    groups = np.arange(len(labels)) // GROUP_ROWS
    return lambda: sorted(len(test) for _, test in StratifiedGroupKFold(FOLDS).split(rows, labels, groups))


def hierarchy(rows: Any, labels: Any) -> Any:
    """The root parts two classes from the rest, and a second node chooses among those."""
    root = KNeighborsClassifier().fit(rows, np.minimum(labels, 2))
    below = KNeighborsClassifier().fit(rows[labels >= 2], labels[labels >= 2])
    guesses = root.predict(rows[:300])
    guesses[guesses == 2] = below.predict(rows[:300][guesses == 2])
    return guesses


def probabilities(rows: Any, labels: Any) -> Any:
    # It is on its way out of scikit-learn, but nothing else there couples pairs.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return SVC(probability=True, random_state=0).fit(rows, labels).predict_proba(rows)


def whole(work: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Call]:
    """For a job of which everything is timed."""
    return lambda rows, labels: partial(work, rows, labels)


class Tool(NamedTuple):
    """`prepare` takes rows and labels, and gives the call to time. Random jobs have wide tolerances."""

    prepare: Callable[[Any, Any], Call]
    usual_rows: int = 10_000
    columns: int = 100
    tolerance: float = 1e-5
    peer: str = "scikit-learn"


TOOLS = {
    "scale-standard": Tool(whole(StandardScaler().fit_transform)),
    "scale-min-max": Tool(whole(MinMaxScaler().fit_transform)),
    "scale-back": Tool(scale_back),
    "project-back": Tool(project_back, tolerance=1e-3),
    "select-chi2": Tool(whole(SelectKBest(chi2, k=CLASSES).fit_transform)),
    "select-recursive": Tool(
        whole(lambda *data: RFE(SVC(kernel="linear"), n_features_to_select=CLASSES).fit(*data).get_support(True)),
        usual_rows=1000,
        columns=10,
    ),
    "metrics-labels": Tool(label_metrics, columns=CLASSES),
    "metrics-ranking": Tool(ranking_metrics, columns=CLASSES),
    "metrics-confusion": Tool(whole(lambda _, labels: metrics.confusion_matrix(labels, labels[::-1]).ravel())),
    "bootstrap": Tool(interval, usual_rows=3000, tolerance=0.02, peer="scipy"),
    "cross-validation": Tool(
        whole(partial(cross_val_score, DummyClassifier(strategy="constant", constant=0), cv=FOLDS))
    ),
    "grouped-folds": Tool(grouped_folds, usual_rows=3000, tolerance=0.05),
    "hierarchy": Tool(whole(hierarchy), columns=25),
    "probabilities": Tool(whole(probabilities), usual_rows=1000, columns=10, tolerance=0.1),
}


def trial(name: str, count: int, folder: Path) -> Trial:
    """Values from 0 to 1, with 0.8 more in the column of the row's class."""
    tool, random = TOOLS[name], np.random.default_rng(0)
    labels = random.integers(0, CLASSES, count)
    rows = random.random((count, tool.columns), np.float32)
    rows[np.arange(count), labels] += 0.8
    np.save(folder / "rows.npy", rows)
    np.save(folder / "labels.npy", labels)
    request = {"folder": str(folder), "job": {"tool": name}}
    return Trial(request, {tool.peer: tool.prepare(rows, labels)}, tool.tolerance)


def jobs() -> Iterator[Job]:
    for name, tool in TOOLS.items():
        for suffix, count in (("-small", 300), ("", tool.usual_rows), ("-large", 10 * tool.usual_rows)):
            yield name + suffix, partial(trial, name, count)
