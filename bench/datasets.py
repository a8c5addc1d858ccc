"""Reads the public data sets, in their upstream formats, as Chat Completions messages."""

import json
import lzma
import zipfile
from datetime import datetime
from pathlib import Path

HALVES = ("tuning", "held_out")


def tau_runs(data: Path):
    return json.loads((data / "tau-bench/gpt-4o-airline.json").read_bytes())


def multiwoz(data: Path):
    """Each dialogue's messages, and the booking references that were spoken in it."""
    for dialogue in _zipped(data / "multiwoz/test.json.zip").values():
        log = dialogue["log"]
        messages = _alternating(turn["text"] for turn in log)
        booked = (entry for turn in log for domain in turn["metadata"].values() for entry in domain["book"]["booked"])
        yield messages, _spoken({entry.get("reference") for entry in booked}, messages)


def crosswoz(data: Path):
    """Each dialogue's messages, its phone numbers, and its annotated turns."""
    for dialogue in _zipped(data / "crosswoz/val.json.zip").values():
        turns = dialogue["messages"]
        messages = _alternating(turn["content"] for turn in turns)
        phones = {value for turn in turns for _, _, slot, value in turn["dialog_act"] if slot == "电话"}
        yield messages, _spoken({phone for phone in phones if any(map(str.isdigit, phone))}, messages), turns


def locomo(data: Path):
    """Each chat's messages, and its questions of categories 1 to 4 with the seqs of their evidence."""
    for chat in json.loads((data / "locomo/locomo.json").read_bytes()):
        conversation, messages, seqs = chat["conversation"], [], {}
        for number in range(1, len(conversation)):
            for turn in conversation.get(f"session_{number}", ()):
                when = datetime.strptime(conversation[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
                caption = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
                messages.append(
                    {
                        "role": role,
                        "name": turn["speaker"],
                        "content": turn["text"] + caption,
                        "created_at": when.isoformat(),
                    }
                )
                seqs[turn["dia_id"]] = len(messages)
        questions = [
            (qa["question"], qa["category"], [seqs[name] for name in qa["evidence"]])
            for qa in chat["qa"]
            if qa["category"] <= 4 and qa["evidence"] and all(name in seqs for name in qa["evidence"])
        ]
        yield messages, questions


def longmemeval(data: Path):
    """Each question, with its sittings in date order and the messages that hold its evidence."""
    for entry in json.loads(lzma.decompress((data / "longmemeval/longmemeval_s.json.xz").read_bytes())):
        sittings, evidence = [], []
        for when, turns in sorted(
            zip(entry["haystack_dates"], entry["haystack_sessions"], strict=True), key=lambda pair: pair[0]
        ):
            sittings.append([{"role": t["role"], "content": t["content"], "created_at": _time(when)} for t in turns])
            evidence += [turn for turn in turns if turn.get("has_answer")]
        question = {"role": "user", "content": entry["question"], "created_at": _time(entry["question_date"])}
        yield {
            "type": entry["question_type"],
            "question": question,
            "sittings": [s for s in sittings if s],
            "evidence": evidence,
        }


def coding_runs(data: Path):
    """Each OpenHands run's messages."""
    kept = ("role", "content", "tool_calls", "tool_call_id")
    for line in lzma.decompress((data / "openhands/runs.jsonl.xz").read_bytes()).splitlines():
        yield [{key: message[key] for key in kept if key in message} for message in json.loads(line)["messages"]]


def half(items, name):
    """Every other item: one half to tune on, and one to report."""
    return list(items)[HALVES.index(name) :: 2]


def groups(items, size):
    items = list(items)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _time(written):
    return datetime.strptime(written, "%Y/%m/%d (%a) %H:%M").isoformat()


def _zipped(path: Path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def _alternating(texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def _spoken(values, messages):
    return {value for value in values if value and any(value in message["content"] for message in messages)}
