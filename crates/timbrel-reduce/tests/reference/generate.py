"""Writes scikit-learn's answers on small synthetic data to `answers.json` beside this script."""

import json
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.feature_selection import RFE, SelectKBest, chi2
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import MinMaxScaler, StandardScaler


def pca_answers(rows: Any, unseen: Any) -> dict[str, Any]:
    def outcome(model: Any, train: Any = rows, test: Any = unseen) -> dict[str, Any]:
        projected = model.fit(train).transform(test)
        return {
            "train": model.transform(train),
            "unseen": projected,
            "restored": model.inverse_transform(projected),
            "variances": model.explained_variance_,
            "shares": model.explained_variance_ratio_,
        }

    scaler = StandardScaler().fit(rows)
    scaled = scaler.transform(rows), scaler.transform(unseen)
    return {
        "rows": rows,
        "unseen": unseen,
        "plain": outcome(PCA(0.9, svd_solver="full")),
        "whitened": outcome(PCA(3, whiten=True, svd_solver="full")),
        "standardised": outcome(PCA(3, svd_solver="full"), *scaled),
        "incremental": outcome(IncrementalPCA(3, batch_size=5)),
        "incremental_standardised": outcome(IncrementalPCA(3, batch_size=5), *scaled),
    }


def main() -> None:
    random = np.random.default_rng(0)
    tall = (random.normal(size=(24, 6)) @ random.normal(size=(6, 6)) + 3).round(2)
    wide = (random.normal(size=(13, 20)) * np.linspace(3, 0.2, 20) - 5).round(2)
    tall[:, 4], wide[:, 4] = 0.1, 0.1
    rows, labels = tall[:22], np.arange(22) % 3
    counts = MinMaxScaler().fit_transform(rows)
    pairs = np.zeros((3, 6))
    for pair in permutations(range(3), 2):
        chosen = np.isin(labels, pair)
        pairs[pair[0]] += np.nan_to_num(chi2(counts[chosen], labels[chosen])[0])
    answers = {
        "tall": pca_answers(rows, tall[22:]),
        "wide": pca_answers(wide[:11], wide[11:]),
        "standard": StandardScaler().fit(rows).transform(tall[22:]),
        "min_max": MinMaxScaler().fit(rows).transform(tall[22:]),
        "chi_squared": np.nan_to_num(chi2(counts, labels)[0]),
        "chi_squared_pairs": pairs,
        "top_three": SelectKBest(chi2, k=3).fit(counts, labels).get_support(indices=True),
        "recursive": RFE(LinearRegression(), n_features_to_select=2).fit(rows, labels).get_support(indices=True),
    }
    text = json.dumps(answers, default=lambda array: array.round(7).tolist(), separators=(",", ":"))
    Path(__file__).with_name("answers.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
