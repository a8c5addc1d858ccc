"""Tells what a sentence does, by a linear model over its words. `training/README.md` describes the labels."""

from functools import cache
from math import sqrt
from pathlib import Path

import numpy as np

from keepline_service.facts.classifier.features import features

WEIGHTS = Path(__file__).with_name("weights.npz")

# For each label, the log of the odds that it applies, less the threshold chosen in training. Above 0 is "yes".
Scores = dict[str, float]


class Classifier:
    def __init__(self, labels: list[str], names: list[str], weights: np.ndarray, bias: np.ndarray) -> None:
        """`weights` has a row for each feature in `names`, and a column for each label."""
        self._labels, self._bias = labels, bias.astype(np.float32)
        # Row 0 is left empty, so that a missing feature and a falsy row number are the same thing.
        self._rows = {name: row for row, name in enumerate(names, 1)}
        self._weights = np.vstack([np.zeros(len(labels)), weights]).astype(np.float32)

    def scores(self, sentence: str) -> Scores:
        found = features(sentence)
        rows = self._weights.take([*filter(None, map(self._rows.get, found))], axis=0)
        totals = rows.sum(axis=0) / sqrt(len(found)) + self._bias
        return dict(zip(self._labels, totals.tolist(), strict=True))


def scores(sentence: str, *, agent: bool) -> Scores:
    """`sentence` is at ASCII width and keeps its case, as in `Passage.text`."""
    return shipped("agent" if agent else "user").scores(sentence)


@cache
def shipped(speaker: str) -> Classifier:
    with np.load(WEIGHTS) as saved:
        names = saved[f"{speaker}_features"].tobytes().decode().split("\n")
        return Classifier(
            saved[f"{speaker}_labels"].tolist(), names, saved[f"{speaker}_weights"], saved[f"{speaker}_bias"]
        )
