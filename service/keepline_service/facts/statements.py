"""Reads a message sentence by sentence: what each one states, and whether it revises something earlier."""

import re
from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.facts import classifier
from keepline_service.facts.classifier import Scores
from keepline_service.facts.passage import MAX_QUOTE, Passage, Span

Effect = Literal["changes", "cancels", "fulfils"]

# A score above 0 is a yes. Down to this one it is a perhaps, which counts when something else speaks for it.
PERHAPS = -2.0
_SURE = 1.0
# Beside a tool call, "I'll…" is nearly always narration. In a long reply it is nearly always advice or a draft.
_DOUBT_BESIDE_A_CALL = 3.0
_DOUBT_IN_A_LONG_REPLY = 3.0
_LONG_REPLY_CHARS = 900
# Real talk is more varied than the examples, and a long sentence has more words that sound like something. A wrong
# fact costs more than a missed one, but a missed revision costs most, so only facts have a doubt at any length.
_SHORT_BYTES, _BYTES_PER_DOUBT, _MOST_DOUBT_FOR_LENGTH = 50, 40, 2.0
_DOUBT_OF_A_FACT, _DOUBT_IN_A_QUESTION = 0.5, 1.5

_MAX_SENTENCES = 300
# Of a longer message, only so many sentences at each end are read, and so many between that speak of "I" or "we".
_AT_EACH_END, _BETWEEN = 5, 20
_MAX_CLAUSES = 8
_MAX_JOINED_CHARS = 160

# The fact type that each label gives.
_LASTING = {
    "health": "health",
    "standing": "constraint",
    "family": "family",
    "preference": "preference",
    "profile": "profile",
    "remember": "note",
}
_FOR_THIS_TASK = {"instruction": "instruction", "request": "request"}
_BY_AN_AGENT = {"promise": "commitment", "done": "done"}
LASTING_TYPES = frozenset(_LASTING.values())
_USER_EFFECTS: dict[str, Effect] = {"cancel": "cancels", "change": "changes", "received": "fulfils"}
_AGENT_EFFECTS: dict[str, Effect] = {"cancel": "cancels", "change": "changes", "done": "fulfils"}

_PERSONAL = re.compile(r"\b(?:i|we|my)\b|[我您]", re.ASCII)
_USER_CLAUSE_END = re.compile(
    r"(?:;|,(?!\d{3}))(?: ?(?:and|but|so|plus)\b|而且|但是|不过|所以|另外)?| (?:and|but|so) |而且"
)
_AGENT_CLAUSE_END = re.compile(
    r";|,? (?:and|but|so) (?=(?:i|we|you|your|the)\b)|,(?=另外|同时|但|我们)|并(?=[为给帮]您)"
)


class Statement(Struct, frozen=True):
    """A sentence, or one claim of a sentence that makes several."""

    text: str
    # The key of the fact type that it states, if any.
    key: str
    # What it most likely does to something earlier, and the classifier's score for that.
    effect: Effect
    revises: float
    scores: Scores

    @property
    def may_be_lasting(self) -> bool:
        """Whether it leans to the user's life rather than to the task in hand."""
        return _top(self.scores, _LASTING)[0] > _top(self.scores, _FOR_THIS_TASK)[0]


def statements(passage: Passage, *, agent: bool, calls_a_tool: bool = False) -> Iterator[Statement]:
    doubt = 0.0
    if agent and (calls_a_tool or len(passage.raw) > _LONG_REPLY_CHARS):
        doubt = _DOUBT_BESIDE_A_CALL if calls_a_tool else _DOUBT_IN_A_LONG_REPLY
    readings = [(span, read(passage, span, agent=agent, doubt=doubt)) for span in _worth_reading(passage)]
    for stated, run in groupby(readings, lambda reading: bool(reading[1].key)):
        some = list(run)
        if not stated and (joined := _joined(passage, some)):
            yield joined
            continue
        for span, whole in some:
            yield from _claims(passage, span, whole, agent, doubt) if whole.key or whole.revises > 0 else [whole]


def is_question(text: str) -> bool:
    return text.rstrip("。. ").endswith(("?", "？", "吗", "呢"))


def read(passage: Passage, span: Span, *, agent: bool, doubt: float = 0.0) -> Statement:
    """`doubt` is taken off every score, on top of that for the sentence's length."""
    start, end = span
    scores = classifier.scores(passage.text[start:end], agent=agent)
    effects = _AGENT_EFFECTS if agent else _USER_EFFECTS
    size = len(passage.text[start:end].encode())
    doubt += min(max(size - _SHORT_BYTES, 0) / _BYTES_PER_DOUBT, _MOST_DOUBT_FOR_LENGTH)
    of_a_fact = doubt + _DOUBT_OF_A_FACT
    of_lasting = of_a_fact + (_DOUBT_IN_A_QUESTION if is_question(passage.text[start:end]) else 0)
    scores = {
        label: score - (of_lasting if label in _LASTING else doubt if label in effects else of_a_fact)
        for label, score in scores.items()
    }
    # "I've cancelled the refund" is a report too, but what matters is the cancellation.
    revises, label = (scores["cancel"], "cancel") if agent and scores["cancel"] > 0 else _top(scores, effects)
    return Statement(
        passage.raw[start:end], _agent_key(scores) if agent else _user_key(scores), effects[label], revises, scores
    )


def _joined(passage: Passage, run: list[tuple[Span, Statement]]) -> Statement | None:
    """A revision is often spread over short sentences: "I spoke too soon. I can't issue that." They stay together."""
    start, end = run[0][0][0], run[-1][0][1]
    strongest = max((one for _, one in run), key=lambda one: one.revises)
    if (
        len(run) < 2
        or end - start > _MAX_JOINED_CHARS
        or strongest.revises <= PERHAPS
        or "\n" in passage.text[start:end]
    ):
        return None
    return replace(strongest, text=passage.raw[start:end])


def _agent_key(scores: Scores) -> str:
    score, label = _top(scores, _BY_AN_AGENT)
    if scores["promise"] > max(scores["cancel"], 0) and scores["done"] - scores["promise"] < -PERHAPS:
        # Reporting one thing and promising another leaves something owed.
        return _BY_AN_AGENT["promise"]
    return _BY_AN_AGENT[label] if score > 0 and (label == "done" or score > scores["cancel"]) else ""


def _user_key(scores: Scores) -> str:
    lasting, label = _top(scores, _LASTING)
    if lasting > 0 and (label != "standing" or lasting > scores["instruction"]):
        # These three get room ahead of the rest of a profile.
        urgent = (one for one in ("health", "remember") if scores[one] > max(0, lasting + PERHAPS))
        return _LASTING[next(urgent, label)]
    return _task_key(scores)


def _task_key(scores: Scores) -> str:
    score, label = _top(scores, _FOR_THIS_TASK)
    return _FOR_THIS_TASK[label] if score > max(0, scores["cancel"]) else ""


def _top(scores: Scores, labels: dict[str, str] | dict[str, Effect]) -> tuple[float, str]:
    return max([(scores.get(label, float("-inf")), label) for label in labels])


def _worth_reading(passage: Passage) -> list[Span]:
    spans = [passage.trim(*span) for span in islice(passage.sentences(), _MAX_SENTENCES)]
    if len(spans) > 2 * _AT_EACH_END:
        between = (span for span in spans[_AT_EACH_END:-_AT_EACH_END] if _PERSONAL.search(passage.low, *span))
        spans = [*spans[:_AT_EACH_END], *islice(between, _BETWEEN), *spans[-_AT_EACH_END:]]
    return [piece for span in spans for piece in islice(_quotable(passage, *span), _MAX_CLAUSES) if piece[0] < piece[1]]


def _quotable(passage: Passage, start: int, end: int) -> Iterator[Span]:
    """Parts of a run-on sentence that are short enough to quote, cut at commas where there are any."""
    while end - start > MAX_QUOTE:
        reach = start + MAX_QUOTE
        cut = passage.low.rfind(",", start, reach) + 1 or passage.low.rfind(" ", start, reach) + 1 or reach
        yield passage.trim(start, cut)
        start = cut
    yield passage.trim(start, end)


def _claims(passage: Passage, span: Span, whole: Statement, agent: bool, doubt: float) -> list[Statement]:
    """One statement for each claim, so that taking one back leaves the others alone."""
    if not agent and _top(whole.scores, _LASTING)[0] < PERHAPS:
        return [whole]
    joints = list(islice((_AGENT_CLAUSE_END if agent else _USER_CLAUSE_END).finditer(passage.low, *span), _MAX_CLAUSES))
    edges = [span[0], *(edge for joint in joints for edge in joint.span()), span[1]]
    clauses = [passage.trim(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    clauses = [(start, end) for start, end in clauses if start < end]
    if len(clauses) < 2:
        return [whole]
    readings = [read(passage, clause, agent=agent, doubt=doubt) for clause in clauses]
    opening = [i for i, one in enumerate(readings) if one.key or (agent and one.revises > 0)]
    if not agent and not any(readings[i].key in LASTING_TYPES for i in opening):
        # A long request has so many words that some will sound personal. A lasting fact shows in a clause of its own.
        sure = _top(whole.scores, _LASTING)[0] > max(_SURE, whole.scores["request"]) and not is_question(whole.text)
        return [whole if sure else replace(whole, key=_task_key(whole.scores))]
    if len(opening) < 2:
        return [whole]
    # A clause that claims nothing by itself stays with the claim before it.
    claims = []
    for (first, after), claim in zip(pairwise([0, *opening[1:], len(clauses)]), opening, strict=True):
        one = readings[claim]
        text = passage.raw[clauses[first][0] : clauses[after - 1][1]]
        # "Actually, I'm vegan and allergic to soy": that it revises may show only in the whole sentence.
        effect, revises = (one.effect, one.revises) if one.revises > PERHAPS else (whole.effect, min(whole.revises, 0))
        claims.append(Statement(text, one.key, effect, revises, one.scores))
    return claims
