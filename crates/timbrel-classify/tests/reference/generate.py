"""Writes scikit-learn's answers on small synthetic data to the JSON files beside this script."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import bootstrap
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC


def plain(value: Any) -> Any:
    """Arrays take the form in which ndarray reads them."""
    if value.ndim < 2:
        return value.tolist()
    return {"v": 1, "dim": value.shape, "data": value.ravel().tolist()}


def write(name: str, content: dict[str, Any]) -> None:
    Path(__file__).with_name(f"{name}.json").write_text(
        json.dumps(content, default=plain, separators=(",", ":")) + "\n"
    )


def averages(truth: Any, predicted: Any) -> dict[str, Any]:
    return {
        str(average): metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)[:3]
        for average in (None, "micro", "macro")
    }


def metric_answers() -> dict[str, Any]:
    random = np.random.default_rng(0)
    truth = random.random((60, 4)) < [0.5, 0.2, 0.7, 0.1]
    # One decimal makes many ties, and the last class is never predicted.
    scores = (0.3 * truth + random.random(truth.shape) * [0.7, 0.7, 0.7, 0.15]).round(1)
    predicted = scores > 0.55
    labels, guesses = random.integers(0, 4, 50), random.integers(0, 3, 50)
    sample = random.exponential(size=80).round(3)
    columns = list(zip(truth.T, scores.T, strict=True))
    return {
        "truth": truth,
        "scores": scores,
        "predicted": predicted,
        "exact_match": metrics.accuracy_score(truth, predicted),
        "hamming_loss": metrics.hamming_loss(truth, predicted),
        "vector_averages": averages(truth, predicted),
        "ap": [metrics.average_precision_score(*column) for column in columns],
        "auc": [metrics.roc_auc_score(*column) for column in columns],
        "curves": [metrics.precision_recall_curve(*column) for column in columns],
        "labels": labels,
        "guesses": guesses,
        "accuracy": metrics.accuracy_score(labels, guesses),
        "confusion": metrics.confusion_matrix(labels, guesses),
        "label_averages": averages(labels, guesses),
        "sample": sample,
        "interval": list(bootstrap([sample], np.mean, method="percentile", rng=random).confidence_interval),
    }


def learner_answers() -> dict[str, Any]:
    random = np.random.default_rng(1)
    labels = random.choice(4, 240, p=[0.4, 0.3, 0.2, 0.1])
    centres = random.normal(size=(4, 5)) * [1.5, 1.2, 0.8, 0.3, 0]
    rows = (centres[labels] + random.normal(size=(240, 5))).round(3)
    train, test, labels = rows[:200], rows[200:], labels[:200]

    def svm(**settings: Any) -> SVC:
        return SVC(tol=1e-6, decision_function_shape="ovo", **settings)

    pairwise = {
        "default": svm(),
        "paper": svm(C=5, gamma=0.1),
        "hard": svm(C=1000, gamma=0.05),
        "soft": svm(C=0.01, gamma=0.5),
        "linear": svm(C=10, kernel="linear"),
        "balanced": svm(class_weight="balanced"),
        "all at their bounds": svm(C=0.001, class_weight="balanced"),
        "weighted": svm(class_weight={0: 0.5, 1: 1, 2: 2, 3: 4}),
    }
    columns = [[0, 1], [1, 2, 4], [0, 3], [0, 1, 2]]
    per_class = [
        svm(gamma=0.1).fit(train[:, chosen], labels == label).decision_function(test[:, chosen])
        for label, chosen in enumerate(columns)
    ]
    ensemble = [
        OneVsRestClassifier(svm(gamma=0.1)).fit(train[:, chosen], labels).decision_function(test[:, chosen])
        for chosen in columns
    ]
    trees = ExtraTreesClassifier(2000, random_state=0).fit(train, labels)
    grid = GridSearchCV(SVC(), {"C": [0.1, 5], "gamma": [0.02, 2]}, cv=5).fit(train, labels)
    calibrated = CalibratedClassifierCV(OneVsRestClassifier(svm()), ensemble=False).fit(train, labels)
    return {
        "train": train,
        "labels": labels,
        "test": test,
        "pairwise": {
            name: {
                "decisions": model.fit(train, labels).decision_function(test).round(4),
                "labels": model.predict(test),
            }
            for name, model in pairwise.items()
        },
        "linear_importances": (pairwise["linear"].coef_ ** 2).sum(axis=0),
        "one_versus_rest": OneVsRestClassifier(svm()).fit(train, labels).decision_function(test).round(4),
        "columns": columns,
        "per_class": np.transpose(per_class).round(4),
        "ensemble": np.max(ensemble, axis=0).round(4),
        "pairwise_probabilities": SVC(probability=True, random_state=0).fit(train, labels).predict_proba(test).round(4),
        "rest_probabilities": calibrated.predict_proba(test).round(4),
        "neighbours": {
            name: {"shares": model.fit(train, labels).predict_proba(test), "labels": model.predict(test)}
            for name, model in {
                "euclidean": KNeighborsClassifier(4),
                "manhattan": KNeighborsClassifier(10, p=1),
                "minkowski": KNeighborsClassifier(8, p=3.5),
                "chebyshev": KNeighborsClassifier(5, metric="chebyshev"),
            }.items()
        },
        "tree_probabilities": trees.predict_proba(test).round(4),
        "tree_importances": trees.feature_importances_,
        "folds": [held_out for _, held_out in StratifiedKFold(5).split(train, labels)],
        "grid_scores": grid.cv_results_["mean_test_score"],
        "grid_best": grid.best_index_,
    }


if __name__ == "__main__":
    write("metrics", metric_answers())
    write("learners", learner_answers())
