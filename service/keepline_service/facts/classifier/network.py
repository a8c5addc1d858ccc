"""Runs the network that `training/student.py` trains, in NumPy."""

from collections.abc import Mapping
from math import sqrt

import numpy as np

from keepline_service.facts.classifier.words import Vocabulary, split

# OpenBLAS wakes its threads for a product of more multiplications than this, and they then spin for a while.
_ONE_THREAD = 262_144
# The last output says whether any label applies, and is added to each. Uncapped, a clear label would bring others.
_MAX_SUPPORT = 0.6


class Network:
    """Nothing in it changes after loading, so threads can share one."""

    def __init__(self, saved: Mapping[str, np.ndarray]) -> None:
        self._vocabulary = Vocabulary(saved["vocabulary"].tobytes().decode().split("\n"))
        self._vectors = saved["vectors"] * saved["vector_scales"]
        self._first, self._first_bias = saved["first"], saved["first_bias"]
        self._second, self._second_bias = saved["second"], saved["second_bias"]
        self._whole = saved["whole"]
        self._outputs = {
            speaker == "agent": (saved[f"{speaker}_labels"].tolist(), saved[speaker], saved[f"{speaker}_bias"])
            for speaker in ("agent", "user")
        }

    def scores(self, sentence: str, *, agent: bool) -> dict[str, float]:
        words = split(sentence, agent=agent)
        vectors = self._vectors.take(self._vocabulary.rows(words), axis=0)
        phrases = _convolve(vectors[: len(words)] + vectors[len(words) :], self._first)
        phrases += self._first_bias
        np.maximum(phrases, 0, out=phrases)
        # Each place also sees the strongest signs in the whole sentence, such as a distant "if" or "?".
        in_context = _convolve(phrases, self._second)
        in_context += phrases.max(axis=0).dot(self._whole) + self._second_bias
        np.maximum(in_context, 0, out=in_context)
        labels, weights, bias = self._outputs[agent]
        *totals, any_label = ((phrases + in_context).sum(axis=0).dot(weights) / sqrt(len(words)) + bias).tolist()
        support = min(any_label, _MAX_SUPPORT)
        return {label: total + support for label, total in zip(labels, totals, strict=True)}


def _convolve(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` has three matrices: for the row before, the row itself and the row after."""
    step = _ONE_THREAD // weights[0].size
    if len(rows) <= step:
        products = rows @ weights
    else:
        products = np.concatenate([rows[start : start + step] @ weights for start in range(0, len(rows), step)], axis=1)
    result: np.ndarray = products[1]
    result[1:] += products[0, :-1]
    result[:-1] += products[2, 1:]
    return result
