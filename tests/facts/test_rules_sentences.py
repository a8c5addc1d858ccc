"""Recall and precision on model-labelled support sentences.

The rules were fitted to the English and Chinese sets, which therefore guard against regressions only. No rule was
changed for a miss in the held-out set, but it shares an author with the rules, so it flatters them too.
"""

import json
from pathlib import Path

import pytest

from keepline_service.model import Message
from keepline_service.text import fold
from tests.support.rules import propose


@pytest.mark.parametrize(
    ("name", "least"),
    [("sentences_english.jsonl", 0.98), ("sentences_chinese.jsonl", 0.98), ("sentences_held_out.jsonl", 0.9)],
)
def test_recall_and_precision(name, least):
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

    assert len(wanted & found) / len(wanted) >= least, wanted - found
    assert len(wanted & found) / len(found) >= least, found - wanted
