"""Tells what a sentence does, by a small network over its words. `training/README.md` describes the labels."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from keepline_service.facts.classifier.network import Network

WEIGHTS = Path(__file__).with_name("weights.npz")

# For each label, the log of the odds that it applies, less the threshold chosen in training. Above 0 is "yes".
Scores = dict[str, float]


def scores(sentence: str, *, agent: bool) -> Scores:
    """`sentence` is at ASCII width and keeps its case, as in `Passage.text`."""
    return shipped().scores([sentence], agent=agent)[0]


def scores_of_each(sentences: Sequence[str], *, agent: bool) -> list[Scores]:
    """The same for several, in less time than one by one."""
    return shipped().scores(sentences, agent=agent) if sentences else []


@cache
def shipped() -> Network:
    with np.load(WEIGHTS) as saved:
        return Network(saved)
