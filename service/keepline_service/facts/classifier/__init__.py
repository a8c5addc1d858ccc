"""Tells what a sentence does, by a small network over its words. `training/README.md` describes the labels."""

from functools import cache
from pathlib import Path

import numpy as np

from keepline_service.facts.classifier.network import Network

WEIGHTS = Path(__file__).with_name("weights.npz")

# For each label, the log of the odds that it applies, less the threshold chosen in training. Above 0 is "yes".
Scores = dict[str, float]


def scores(sentence: str, *, agent: bool) -> Scores:
    """`sentence` is at ASCII width and keeps its case, as in `Passage.text`."""
    return shipped().scores(sentence, agent=agent)


@cache
def shipped() -> Network:
    with np.load(WEIGHTS) as saved:
        return Network(saved)
