"""Sentences worth keeping whole: what an agent promises or has done, and what a user wants."""

import re
from collections.abc import Iterator
from itertools import islice

from keepline_service.facts.cues import Cues
from keepline_service.facts.language import constraints, doubts, preferences, promises, reports, requests, topics
from keepline_service.facts.passage import MAX_QUOTE, Passage
from keepline_service.model import Kind, Proposal

_MAX_SENTENCES = 300
_MAX_CLAUSES = 40
_KEYS: dict[Kind, str] = {
    "promise": "commitment",
    "completed_step": "done",
    "intent": "request",
    "constraint": "constraint",
    "preference": "preference",
}
_AGENT = Cues(promises.CUES | reports.CUES | topics.AGENT_CUES | doubts.AGENT_CUES)
_USER = Cues(requests.CUES | constraints.CUES | preferences.CUES | topics.USER_CUES | {"question": doubts.QUESTION})
_DOUBTS = frozenset({"question", "hypothetical", "unsure", "refusal", "procedure", "aside"})
# What each of an agent's frames states. The looser the frame, the more it needs one of these other cues beside it.
_FRAMES: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "promise": ("promise", ()),
    "waiver": ("promise", ()),
    "intention": ("promise", ("deadline", "business", "matter")),
    "future": ("promise", ("deadline", "business")),
    "scheduled": ("promise", ("deadline",)),
    "done": ("completed_step", ()),
    "past": ("completed_step", ("earlier", "business", "matter")),
    "happened": ("completed_step", ("earlier", "business")),
}
_CLAUSE_END = re.compile(r";|,(?!\d{3})| but | so | and (?=(?:i|we)\b)|并(?=[为给帮]您)| [-—–] |—")


def statements(passage: Passage, *, agent: bool) -> Iterator[Proposal]:
    kinds = agent_kinds if agent else user_kinds
    for start, end in islice(passage.sentences(), _MAX_SENTENCES):
        for kind in kinds(passage.low[start:end]):
            left, right = passage.trim(start, end)
            if right - left > MAX_QUOTE:
                pieces = _pieces(passage, left, right)
                left, right = next(
                    (piece for piece in pieces if kind in kinds(passage.low[piece[0] : piece[1]])), (0, 0)
                )
            if sentence := passage.raw[left:right]:
                yield Proposal(kind, _KEYS[kind], sentence, sentence)


def clauses(sentence: str) -> Iterator[tuple[int, int]]:
    start = 0
    for stop in _CLAUSE_END.finditer(sentence):
        yield start, stop.start()
        start = stop.end()
    yield start, len(sentence)


def agent_kinds(sentence: str) -> list[Kind]:
    cues = _AGENT(sentence)
    kinds = [] if "chat" in cues and "business" not in cues else _claims(cues)
    if not kinds or cues.isdisjoint(_DOUBTS):
        return kinds
    # A doubt spoils only its own clause: "We cannot repair it, but we will replace it."
    kinds = []
    conditional = False
    for start, end in islice(clauses(sentence), _MAX_CLAUSES):
        cues = _AGENT(sentence[start:end])
        if "courtesy" in cues:
            cues.discard("hypothetical")
        if "waiver" in cues:
            cues.discard("refusal")
        if "hypothetical" in cues:
            conditional = True
            # An English condition may follow what it governs.
            if sentence.isascii() and "promise" in kinds:
                kinds.remove("promise")
        if not conditional and cues.isdisjoint(_DOUBTS):
            kinds += [kind for kind in _claims(cues) if kind not in kinds]
    return kinds


def user_kinds(sentence: str) -> list[Kind]:
    cues = _USER(sentence)
    if not cues:
        return []
    kinds: list[Kind] = []
    if "chat" in cues and "business" not in cues:
        cues.discard("command")
    if "constraint" in cues and "narrative" not in cues:
        kinds.append("intent" if "search" in cues else "constraint")
    if "preference" in cues and "reaction" not in cues and "question" not in cues:
        kinds.append("preference")
    if "passing" in cues or "intent" in kinds or cues.isdisjoint(("request", "command")):
        return kinds
    # 别给我打电话 holds the words of a request too; one that stands in a clause of its own is real.
    if ("request" in cues and not kinds) or _requests_apart(sentence):
        kinds.append("intent")
    return kinds


def _requests_apart(sentence: str) -> bool:
    for start, end in islice(clauses(sentence), _MAX_CLAUSES):
        cues = _USER(sentence[start:end])
        asks = "request" in cues or ("command" in cues and "inflected" not in cues)
        if asks and cues.isdisjoint(("constraint", "preference")):
            return True
    return False


def _claims(cues: set[str]) -> list[Kind]:
    kinds: list[Kind] = []
    for cue in cues & _FRAMES.keys():
        kind, anchors = _FRAMES[cue]
        if kind not in kinds and (not anchors or not cues.isdisjoint(anchors)):
            kinds.append(kind)
    return sorted(kinds, reverse=True)


def _pieces(passage: Passage, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Parts of a run-on sentence that are short enough to quote, cut at commas where there are any."""
    while end - start > MAX_QUOTE:
        reach = start + MAX_QUOTE
        cut = passage.low.rfind(",", start, reach) + 1 or passage.low.rfind(" ", start, reach) + 1 or reach
        yield passage.trim(start, cut)
        start = cut
    yield passage.trim(start, end)
