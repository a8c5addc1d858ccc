"""The summary that needs no model: a few sentences, word for word."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from keepline_service.facts.language import topics
from keepline_service.facts.passage import Passage, head
from keepline_service.facts.statements import agent_kinds, user_kinds
from keepline_service.model import Kind, Message
from keepline_service.text import codes

MAX_SUMMARY = 300

_MAX_SENTENCE = 140
_MAX_PICKS = 4
_MAX_PROSE = 4000
_SENTENCES_PER_MESSAGE = 20
_JOINT = " / "
_WEIGHTS: dict[Kind, int] = {"promise": 7, "intent": 6, "completed_step": 6, "constraint": 5, "preference": 3}
_SMALL_TALK = re.compile(rf"(?:[\W_]|{topics.SMALL_TALK}(?![a-z']))*+")


def summarise(messages: Sequence[Message]) -> str:
    """What was asked and what was settled, in order, on one line. Empty if it was all small talk."""
    lines: dict[str, tuple[float, int, bool]] = {}
    for message in messages:
        by_user = message.source == "user"
        if message.parts and message.role in ("user", "assistant"):
            for score, sentence in _scored(message.prose, by_user):
                lines.setdefault(f"{message.source}: {sentence}", (score, len(lines), by_user))

    # The first request and the last outcome say most, and each side gets a line before either gets two.
    ranked = sorted(lines, key=lambda line: (-lines[line][0], lines[line][1] * (1 if lines[line][2] else -1)))
    leads = [line for side in (True, False) for line in islice((x for x in ranked if lines[x][2] == side), 1)]
    picked: list[str] = []
    room = MAX_SUMMARY + len(_JOINT)
    for line in dict.fromkeys(leads + ranked):
        if len(line) + len(_JOINT) <= room and len(picked) < _MAX_PICKS:
            picked.append(line)
            room -= len(line) + len(_JOINT)
    return _JOINT.join(sorted(picked, key=lambda line: lines[line][1]))


def _scored(prose: str, by_user: bool) -> Iterator[tuple[float, str]]:
    passage = Passage(head(prose, _MAX_PROSE))
    for span in islice(passage.sentences(), _SENTENCES_PER_MESSAGE):
        start, end = passage.trim(*span)
        low = passage.low[start:end]
        if len(low) < 4 or _SMALL_TALK.fullmatch(low):
            continue
        score = float(max((_WEIGHTS[kind] for kind in (user_kinds if by_user else agent_kinds)(low)), default=0))
        score += 2 * bool(codes(low)) + min(len(low.encode()), 40) / 40
        if not by_user and low.endswith(("?", ":")):
            score -= 1
        if score > 0.2:
            yield score, _clip(" ".join(passage.raw[start:end].split()))


def _clip(sentence: str) -> str:
    """Cuts between words or clauses, so that no number is left half written."""
    limit = _MAX_SENTENCE - len("assistant: ")
    if len(sentence) <= limit:
        return sentence
    cut = max(sentence.rfind(mark, limit // 2, limit) for mark in " ，、；")
    kept = sentence[:cut] if cut > 0 else sentence[:limit].rstrip("0123456789０１２３４５６７８９,.")
    return kept + "…"
