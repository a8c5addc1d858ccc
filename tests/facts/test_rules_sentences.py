"""Recall and precision on model-labelled support sentences.

`sentences.jsonl` was written before the rules. The other two sets came after them, and the rules were then
widened for the kinds of miss that each showed, so none of the three is held out any longer.
"""

import json
from pathlib import Path

import pytest

from keepline_service.facts.rules import propose
from keepline_service.model import Message
from keepline_service.text import fold


@pytest.mark.parametrize(
    ("name", "least_recall"),
    [("sentences.jsonl", 0.97), ("sentences_fresh.jsonl", 0.95), ("sentences_third.jsonl", 0.85)],
)
def test_recall_and_precision(name, least_recall):
    wanted, found = set(), set()
    for line in (Path(__file__).parent / name).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        role = "user" if case["role"] == "user" else "assistant"
        message = Message(role, (case["text"],), by_operator=case["role"] == "operator")
        wanted |= {(case["text"], fold(fact)) for fact in case["facts"]}
        found |= {
            (case["text"], fold(f"{fact.key}={fact.value}" if fact.kind == "entity" else fact.key))
            for fact in propose(message, [])
        }

    assert len(wanted & found) / len(wanted) >= least_recall, wanted - found
    assert len(wanted & found) / len(found) >= 0.97, found - wanted
