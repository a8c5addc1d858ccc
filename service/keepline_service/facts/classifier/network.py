"""Runs the network that `training/student.py` trains, in NumPy."""

from collections.abc import Mapping, Sequence
from math import sqrt

import numpy as np

from keepline_service.facts.classifier.words import Vocabulary, split

_ZERO = np.float32(0)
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
            speaker == "agent": (saved[f"{speaker}_labels"].tolist(), saved[speaker], saved[f"{speaker}_bias"].tolist())
            for speaker in ("agent", "user")
        }

    def scores(self, sentences: Sequence[str], *, agent: bool) -> list[dict[str, float]]:
        """The sentences go through together, with an empty row between each two, so that none sees another."""
        words: list[str] = []
        spans = []
        for sentence in sentences:
            start = len(words)
            words += split(sentence, agent=agent)
            spans.append((start, len(words)))
            words.append("")
        words.pop()
        gaps = [end for _, end in spans[:-1]]

        vectors = self._vectors.take(self._vocabulary.rows(words), axis=0)
        phrases = _convolve(vectors[: len(words)] + vectors[len(words) :], self._first, gaps)
        phrases += self._first_bias
        np.maximum(phrases, _ZERO, out=phrases)
        in_context = _convolve(phrases, self._second, gaps)
        for start, end in spans:
            # Each place also sees the strongest signs in its sentence, such as a distant "if" or "?".
            in_context[start:end] += np.maximum.reduce(phrases[start:end]).dot(self._whole) + self._second_bias
        np.maximum(in_context, _ZERO, out=in_context)
        in_context += phrases

        labels, weights, bias = self._outputs[agent]
        found = []
        for start, end in spans:
            sums, scale = np.add.reduce(in_context[start:end]).dot(weights).tolist(), sqrt(end - start)
            support = min(sums[-1] / scale + bias[-1], _MAX_SUPPORT)
            found.append({label: sums[i] / scale + bias[i] + support for i, label in enumerate(labels)})
        return found


def _convolve(rows: np.ndarray, weights: np.ndarray, gaps: list[int]) -> np.ndarray:
    """`weights` has three matrices: for the row before, the row itself and the row after. It zeroes the `gaps`."""
    for gap in gaps:
        rows[gap] = 0
    products = rows @ weights
    result: np.ndarray = products[1]
    result[1:] += products[0, :-1]
    result[:-1] += products[2, 1:]
    return result
