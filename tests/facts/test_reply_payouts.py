"""The reply check on model-labelled drafts, each with the evidence that its session holds."""

import json
from pathlib import Path

import pytest

from keepline_service.facts.reply import Evidence, check
from keepline_service.model import Call, Document, Message, Result

CASES = [json.loads(line) for line in (Path(__file__).parent / "payout_replies.jsonl").read_bytes().splitlines()]


def evidence_of(held):
    messages = [Message(role, (held[role],)) for role in ("user", "assistant") if role in held]
    if "operator" in held:
        messages.append(Message("assistant", (held["operator"],), by_operator=True))
    if "tool" in held:
        result = held["result"] if isinstance(held["result"], str) else json.dumps(held["result"], ensure_ascii=False)
        messages.append(Message("assistant", calls=(Call("call_1", held["tool"], "{}"),)))
        messages.append(Message("tool", results=(Result("call_1", result),)))
    documents = [Document("promotion", held["document"])] if "document" in held else []
    return Evidence(pins=held.get("pins", ""), messages=messages, documents=documents)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["draft"])
def test_only_an_unbacked_payout_is_held(case):
    kinds = {finding.kind for finding in check(case["draft"], (), evidence_of(case["evidence"]))}
    assert kinds == ({"unbacked_payout"} if case["unbacked"] else set())
