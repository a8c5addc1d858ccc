"""Trains the sentence classifier on `sentences/`, and writes its weights into the package."""

from pathlib import Path

import numpy as np
from scipy.sparse import diags
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from keepline_service.facts.classifier import WEIGHTS
from keepline_service.facts.classifier.features import features
from keepline_service.facts.passage import narrow


def fit(matrix, truth):
    model = LogisticRegression(C=30, solver="liblinear", class_weight="balanced", random_state=0).fit(matrix, truth)
    return np.append(model.coef_[0], model.intercept_)


def train(speaker, rows):
    found = [features(narrow(text)) for _, _, text in rows]
    counter = CountVectorizer(analyzer=list, min_df=2, binary=True, dtype=np.float64)
    matrix = diags([len(one) ** -0.5 for one in found]) @ counter.fit_transform(found)
    given = [labels.split(",") for _, labels, _ in rows]
    labels = sorted({label for some in given for label in some} - {"-"})
    # Whether a sentence has any label is learnt from more examples than each label is, and steadies them all.
    any_label = fit(matrix, [some != ["-"] for some in given])
    weights = np.stack([0.7 * fit(matrix, [label in some for some in given]) + 0.5 * any_label for label in labels], 1)
    return {
        f"{speaker}_features": np.frombuffer("\n".join(counter.get_feature_names_out()).encode(), np.uint8),
        f"{speaker}_labels": np.array(labels),
        f"{speaker}_weights": weights[:-1].astype(np.float16),
        f"{speaker}_bias": weights[-1],
    }


if __name__ == "__main__":
    files = sorted(Path(__file__).with_name("sentences").glob("*.tsv"))
    rows = [line.split("\t") for file in files for line in file.read_text("utf-8").splitlines()]
    user, agent = (train(speaker, [row for row in rows if row[0] == speaker]) for speaker in ("user", "agent"))
    np.savez_compressed(WEIGHTS, **user, **agent)
