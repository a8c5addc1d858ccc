"""The rules as a whole on model-labelled sentences that the classifier was not trained on."""

import json
from pathlib import Path

from keepline_service.facts.rules import read_message
from keepline_service.facts.statements import LASTING_TYPES
from keepline_service.model import Message
from keepline_service.text import fold

HERE = Path(__file__).parent
LASTING = {"standing", "health", "family", "preference", "profile", "remember"}
REVISING = {"change", "cancel", "received"}


def read(speaker, text):
    return read_message(Message("user" if speaker == "user" else "assistant", (text,)), [])


def cases(name):
    return [json.loads(line) for line in (HERE / name).read_text("utf-8").splitlines()]


def test_values_are_found_and_next_to_nothing_else():
    wanted, found = set(), set()
    for case in cases("values.jsonl"):
        wanted |= {(case["text"], fold(fact)) for fact in case["facts"]}
        found |= {(case["text"], fold(f"{v.key}={v.value}")) for v in read(case["role"], case["text"]).values}
    assert len(wanted & found) >= 0.98 * max(len(wanted), len(found)), wanted ^ found


def groups(speaker, text):
    """The labels that the rules' reading of a sentence stands for."""
    labels = set()
    for one in read(speaker, text).statements:
        labels |= LASTING if one.key in LASTING_TYPES else set()
        labels |= {"request", "instruction"} if one.key in ("request", "instruction") else set()
        labels |= {"commitment": {"promise"}, "done": {"done"}}.get(one.key, set())
        labels |= REVISING if one.revises > 0 and (speaker == "user" or one.effect != "fulfils") else set()
    return labels


def test_held_out_sentences_are_found_and_hard_negatives_left_alone():
    found, left_alone = [], []
    for line in (HERE.parents[1] / "training/held_out.tsv").read_text("utf-8").splitlines():
        speaker, labels, text = line.split("\t")
        if labels == "-":
            left_alone.append(not groups(speaker, text))
        elif wanted := set(labels.split(",")) - {"payout", "others", "additional"}:
            found.append(bool(wanted & groups(speaker, text)))
    print(f"found {sum(found)} of {len(found)}, left alone {sum(left_alone)} of {len(left_alone)}")
    assert sum(found) >= 0.93 * len(found) and sum(left_alone) >= 0.93 * len(left_alone)


def test_support_sentences_in_another_style():
    """They were written for other labels, and are terser and more oblique than the examples."""
    found, left_alone = [], []
    for case in cases("sentences_held_out.jsonl"):
        stated = any(one.key for one in read(case["role"], case["text"]).statements)
        if any("=" not in fact for fact in case["facts"]):
            found.append(stated)
        else:
            left_alone.append(not stated)
    print(f"found {sum(found)} of {len(found)}, left alone {sum(left_alone)} of {len(left_alone)}")
    assert sum(found) >= 0.65 * len(found) and sum(left_alone) >= 0.85 * len(left_alone)
