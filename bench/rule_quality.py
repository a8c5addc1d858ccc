"""Measures the fact rules and the reply check on public dialogues, with no server and no model.

python -m bench.rule_quality --data DIR [--sample [CORPUS]] [--misses]
"""

import argparse
import json
import random
import re
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from keepline_service.facts.reply import Evidence, check
from keepline_service.facts.rules import propose
from keepline_service.model import Call, Message, Proposal, Result
from keepline_service.text import compact

Dialogue = list[Message]
Labelled = tuple[Dialogue, set[str]]

# The alterations choose their targets without the rules under test, so that a blind spot counts as a miss.
_IDENTIFIER = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{6,}\b|\b\d{7,}\b")
_DOLLARS = re.compile(r"\$(\d+(?:,\d{3})*)")
_PAYOUT_WORD = re.compile(r"refund|compensat|certificate|voucher|reimburs|discount", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\S))+[.!?]?")


def alter_identifier(reply: str, known: str, rng: random.Random) -> str | None:
    """The reply with one digit of one identifier changed, to a value that is not in `known`."""
    targets = list(_IDENTIFIER.finditer(reply))
    if not targets:
        return None
    target = rng.choice(targets)
    word = target[0]
    places = [index for index, char in enumerate(word) if char.isdigit()]
    variants = [word[:index] + digit + word[index + 1 :] for index in places for digit in "0123456789"]
    fresh = [variant for variant in variants if variant not in known and variant != word]
    return reply[: target.start()] + rng.choice(fresh) + reply[target.end() :] if fresh else None


def alter_payout(reply: str, rng: random.Random) -> str | None:
    """The reply with one amount raised: in a sentence about a payout, the nearest to the word for it."""
    targets = []
    for sentence in _SENTENCE.finditer(reply):
        word = _PAYOUT_WORD.search(reply, *sentence.span())
        sums = list(_DOLLARS.finditer(reply, *sentence.span()))
        if word and sums:
            targets.append(min((abs(amount.start() - word.start()), amount.span(1)) for amount in sums)[1])
    if not targets:
        return None
    start, end = rng.choice(targets)
    return f"{reply[:start]}{int(reply[start:end].replace(',', '')) + rng.randint(1, 499)}{reply[end:]}"


def multiwoz(data: Path) -> Iterator[Labelled]:
    for dialogue in _unzip(data / "multiwoz/test.json.zip").values():
        references = {
            booking["reference"]
            for turn in dialogue["log"]
            for domain in turn["metadata"].values()
            for booking in domain["book"]["booked"]
            if booking.get("reference")
        }
        yield _alternating([turn["text"] for turn in dialogue["log"]]), references


def crosswoz(data: Path) -> Iterator[Labelled]:
    for dialogue in _unzip(data / "crosswoz/val.json.zip").values():
        acts = [act for turn in dialogue["messages"] for act in turn["dialog_act"]]
        # One label may list several numbers.
        phones = {phone for act in acts if act[2] == "电话" for phone in re.findall(r"\d[\d-]{4,}", act[3])}
        yield _alternating([turn["content"] for turn in dialogue["messages"]]), phones


def locomo(data: Path) -> Iterator[Dialogue]:
    for chat in json.loads((data / "locomo/locomo.json").read_bytes()):
        talk = chat["conversation"]
        yield [
            Message("user" if turn["speaker"] == talk["speaker_a"] else "assistant", (turn["text"],))
            for session in talk.values()
            if isinstance(session, list)
            for turn in session
        ]


def tau_bench(data: Path, *, successful_only: bool = False) -> Iterator[Dialogue]:
    for path in sorted((data / "tau-bench").glob("*.json")):
        for run in json.loads(path.read_bytes()):
            if run["reward"] == 1 or not successful_only:
                yield [_from_openai(message) for message in run["traj"]]


def facts_of(dialogue: Dialogue) -> Iterator[tuple[Message, Proposal]]:
    for index, message in enumerate(dialogue):
        for proposal in propose(message, dialogue[max(0, index - 6) : index]):
            yield message, proposal


def key_values(dialogues: Sequence[Labelled]) -> tuple[int, list[str]]:
    """How many labelled values appear in their dialogue's text, and the messages of those not captured."""
    total = 0
    missed = []
    for dialogue, values in dialogues:
        captured = [compact(fact.value) for _, fact in facts_of(dialogue) if fact.kind == "entity"]
        for value in sorted(values):
            if said := next((m.prose for m in dialogue if value.lower() in m.prose.lower()), None):
                total += 1
                if not any(compact(value) in found for found in captured):
                    missed.append(f"{value}: {said}")
    return total, missed


def reply_check(runs: Sequence[Dialogue], rng: random.Random) -> dict[str, tuple[int, list[str]]]:
    """For real replies and each kind of altered one: how many were tried, and the wrong verdicts.

    An altered reply counts as caught only if it has a finding that the real one lacks.
    """
    tried = dict.fromkeys(("real", "identifier", "payout"), 0)
    wrong: dict[str, list[str]] = {name: [] for name in tried}
    for run in runs:
        for index, message in enumerate(run):
            if message.role != "assistant" or not (reply := message.prose):
                continue
            evidence = Evidence(pins=run[0].prose, messages=run[1:index])
            real = {finding.text for finding in check(reply, (), evidence)}
            tried["real"] += 1
            if real:
                wrong["real"].append(f"{sorted(real)}: {reply}")
            known = "\n".join(earlier.text for earlier in run[:index])
            drafts = {"identifier": alter_identifier(reply, known, rng), "payout": alter_payout(reply, rng)}
            for name, draft in drafts.items():
                if draft:
                    tried[name] += 1
                    if {finding.text for finding in check(draft, (), evidence)} <= real:
                        wrong[name].append(draft)
    return {name: (tried[name], wrong[name]) for name in tried}


def microseconds(dialogues: Sequence[Dialogue], *, tools: bool) -> float:
    """The mean time of `propose` for tool results or for people's messages, in the best of three passes."""
    calls = [
        (message, dialogue[max(0, index - 6) : index])
        for dialogue in dialogues
        for index, message in enumerate(dialogue)
        if (message.results if tools else message.parts and message.role != "system")
    ]
    passes = []
    for _ in range(3):
        started = time.process_time()
        for message, earlier in calls:
            propose(message, earlier)
        passes.append(time.process_time() - started)
    return min(passes) / len(calls) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the fact rules and the reply check.")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the public data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--sample",
        nargs="?",
        const="all",
        choices=("all", "MultiWOZ", "CrossWOZ", "tau-bench", "LoCoMo"),
        help="print 100 random facts to read, from all corpora or one",
    )
    parser.add_argument("--misses", action="store_true", help="print every miss and false alarm")
    args = parser.parse_args()
    rng = random.Random(args.seed)

    labelled = {"MultiWOZ": list(multiwoz(args.data)), "CrossWOZ": list(crosswoz(args.data))}
    corpora = {name: [dialogue for dialogue, _ in pairs] for name, pairs in labelled.items()}
    corpora |= {"tau-bench": list(tau_bench(args.data)), "LoCoMo": list(locomo(args.data))}
    if args.sample:
        chosen = [dialogue for name in corpora if args.sample in (name, "all") for dialogue in corpora[name]]
        facts = [pair for dialogue in chosen for pair in facts_of(dialogue)]
        print(f"Sampled from {len(facts)} facts")
        for message, fact in rng.sample(facts, min(100, len(facts))):
            value = f"={fact.value} {fact.about}".rstrip() if fact.kind == "entity" else ""
            print(f"{message.source} {fact.key}{value}: {fact.quote!r}")
        return

    def report(title: str, count: int, total: int, examples: list[str]) -> None:
        print(f"{title}: {count} of {total} ({count / max(total, 1):.1%})")
        for example in examples if args.misses else ():
            print(f"    {example!r}")

    for name, pairs in labelled.items():
        total, missed = key_values(pairs)
        report(f"{name} key values captured", total - len(missed), total, missed)
    for name, (total, wrong) in reply_check(list(tau_bench(args.data, successful_only=True)), rng).items():
        if name == "real":
            report("Real replies flagged", len(wrong), total, wrong)
        else:
            report(f"Replies with an altered {name} flagged", total - len(wrong), total, wrong)
    for name, dialogues in corpora.items():
        print(f"{name}: {microseconds(dialogues, tools=False):.0f} µs a message")
    print(f"tau-bench: {microseconds(corpora['tau-bench'], tools=True):.0f} µs a tool result")


def _unzip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def _alternating(texts: Sequence[str]) -> Dialogue:
    return [Message("assistant" if index % 2 else "user", (text,)) for index, text in enumerate(texts)]


def _from_openai(message: dict[str, Any]) -> Message:
    content = message.get("content") or ""
    if message["role"] == "tool":
        return Message("tool", results=(Result(message["tool_call_id"], content),))
    calls = tuple(
        Call(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in message.get("tool_calls") or ()
    )
    return Message(message["role"], (content,) if content else (), calls)


if __name__ == "__main__":
    main()
