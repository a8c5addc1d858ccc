"""Reads the public data sets, in their upstream formats, as Chat Completions messages."""

import json
import zipfile
from datetime import datetime
from pathlib import Path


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


def groups(items, size):
    items = list(items)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _zipped(path: Path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def _alternating(texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def _spoken(values, messages):
    return {value for value in values if value and any(value in message["content"] for message in messages)}
