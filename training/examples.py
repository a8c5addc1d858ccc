"""The labelled sentences, and how a classifier is marked on them."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from keepline_service.facts.passage import narrow

FOLDER = Path(__file__).parent
# One sentence in this many is kept back from training, to set the threshold and to compare designs.
VALIDATION_ONE_IN = 14

LABELS = {
    "agent": ["promise", "done", "cancel", "change", "payout"],
    "user": [
        *("request", "instruction", "standing", "health", "family", "preference", "profile", "remember"),
        *("change", "cancel", "received", "others", "additional"),
    ],
}
# The labels of one group lead to the same handling, so a sentence is found when it gets any label of its group.
GROUPS = [
    {"promise"},
    {"done"},
    {"payout"},
    {"cancel", "change", "received"},
    {"request", "instruction"},
    {"standing", "health", "family", "preference", "profile", "remember"},
    {"others"},
    {"additional"},
]


class Example(NamedTuple):
    speaker: str
    labels: frozenset[str]
    text: str

    @property
    def agent(self) -> bool:
        return self.speaker == "agent"


class Marks(NamedTuple):
    recall: float
    left_alone: float

    def __str__(self) -> str:
        return f"{self.recall:.1%} of labelled sentences found, {self.left_alone:.1%} of the others left alone"


def read(file: Path) -> list[Example]:
    examples = []
    for number, line in enumerate(file.read_text("utf-8").splitlines(), 1):
        fields = line.split("\t")
        if len(fields) != 3 or fields[0] not in LABELS:
            raise ValueError(f"{file}:{number}: expected user or agent, labels and a sentence, separated by tabs")
        speaker, labels, text = fields
        given = frozenset(labels.split(",")) - {"-"}
        if unknown := given.difference(LABELS[speaker]):
            raise ValueError(f"{file}:{number}: the {speaker} has no label {min(unknown)!r}")
        examples.append(Example(speaker, given, narrow(text)))
    return examples


def held_out() -> list[Example]:
    return read(FOLDER / "held_out.tsv")


def training_and_validation(folder: str) -> tuple[list[Example], list[Example]]:
    """Each sentence once, and none that is held out. A sentence stays on its side when others are added."""
    barred = {_gist(example) for example in held_out()}
    examples = [example for file in sorted((FOLDER / folder).glob("*.tsv")) for example in read(file)]
    distinct = {(example.speaker, _gist(example)): example for example in examples}
    training, validation = [], []
    for (_, gist), example in distinct.items():
        if gist not in barred:
            (training if zlib.crc32(gist.encode()) % VALIDATION_ONE_IN else validation).append(example)
    return training, validation


def mark(examples: Sequence[Example], scores: Callable[..., dict[str, float]]) -> Marks:
    found, left_alone = [], []
    for example in examples:
        verdict = {label for label, score in scores(example.text, agent=example.agent).items() if score > 0}
        if example.labels:
            found.append(any(group & example.labels and group & verdict for group in GROUPS))
        else:
            left_alone.append(not verdict)
    return Marks(sum(found) / len(found), sum(left_alone) / len(left_alone))


def _gist(example: Example) -> str:
    return "".join(filter(str.isalnum, example.text.lower()))
