"""Prints the accuracies of scikit-learn on IRMAS that `classify.rs` expects. It needs `TIMBREL_DATA`."""

import os
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

MODELS = {
    "--paper": SVC(C=5, gamma=0.1),
    "--c 1000 --gamma 0.001": SVC(C=1000, gamma=0.001),
    "--c 0.05 --gamma 1": SVC(C=0.05, gamma=1),
    "--kernel linear --balanced": SVC(kernel="linear", class_weight="balanced"),
    "--balanced --c 0.001": SVC(C=0.001, class_weight="balanced"),
    "--balanced --c 0.00100001": SVC(C=0.00100001, class_weight="balanced"),
    "--one-versus-rest": OneVsRestClassifier(SVC()),
    "--model knn --paper": KNeighborsClassifier(105),
    "--model knn --k 4 --metric chebyshev": KNeighborsClassifier(4, metric="chebyshev"),
    "--model trees": ExtraTreesClassifier(random_state=0),
    "--model mlp": MLPClassifier(random_state=0),
}

if __name__ == "__main__":
    folder = Path(os.environ["TIMBREL_DATA"], "irmas")
    train, test = (
        np.loadtxt(folder / f"features-{part}.csv", str, delimiter=",", skiprows=1) for part in ("train", "test")
    )
    for options, model in MODELS.items():
        pipeline = make_pipeline(StandardScaler(), model).fit(train[:, :-1].astype(float), train[:, -1])
        guesses = zip(pipeline.predict(test[:, :-1].astype(float)), test[:, -1], strict=True)
        print(f"{np.mean([guess in listed.split() for guess, listed in guesses]):.4f}  {options}")
