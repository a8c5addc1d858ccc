"""Reads a message sentence by sentence: what each one states, and whether it revises something earlier."""

import re
from collections.abc import Iterator, Sequence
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
# Above these, a yes is sure, and plain enough to stand with no help from the words around it.
_SURE, _PLAIN = 1.0, 2.5
# Beside a tool call, "I'll…" is nearly always narration. In a long reply it is nearly always advice or a draft.
_DOUBT_BESIDE_A_CALL = 4.0
_DOUBT_IN_A_LONG_REPLY = 4.0
_LONG_REPLY_CHARS = 900
# Real talk is more varied than the examples. A short sentence that the classifier is unsure of usually does state
# something, while a long one has more words that only sound like it. So promises and requests start with credit, and
# length costs every label.
_CREDIT = 1.25
# A wrong fact that follows the user does the most harm.
_DOUBT_IF_LASTING = 0.5
# From a message's third sentence on, more and more of it is background.
_DOUBT_PER_SENTENCE, _MOST_DOUBT_FOR_SENTENCES = 0.5, 1.0
# A new rule or request sounds like a change, and seldom takes anything back.
_DOUBT_OF_A_RULES_CHANGE = 1.0
# Past a short length, each so many bytes add 1 to the doubt, up to a most.
_SHORT_BYTES, _BYTES_PER_DOUBT, _MOST_DOUBT_FOR_LENGTH = 50, 30, 2.5
_DOUBT_IN_A_QUESTION = 1.5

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
_STATED = _LASTING | _FOR_THIS_TASK
_BY_AN_AGENT = {"promise": "commitment", "done": "done"}
LASTING_TYPES = frozenset(_LASTING.values())
_USER_EFFECTS: dict[str, Effect] = {"cancel": "cancels", "change": "changes", "received": "fulfils"}
_AGENT_EFFECTS: dict[str, Effect] = {"cancel": "cancels", "change": "changes", "done": "fulfils"}

_PERSONAL = re.compile(r"\b(?:i|we|my)\b|[我您]", re.ASCII)
_USER_CLAUSE_END = re.compile(
    r"(?:;|,(?!\d{3}))(?: ?(?:and|but|so|plus)\b|而且|但是|不过|所以|另外)?| (?:and|but|so) |而且"
)
_AGENT_CLAUSE_END = re.compile(
    r";|,? (?:and|but|so) (?=(?:i|we|you|your|the|let|please)\b)|,(?=另外|同时|但|不过|我们|还有|请问)|并(?=[为给帮]您)"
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
    spans = _worth_reading(passage)
    doubt += min(max(len(spans) - 2, 0) * _DOUBT_PER_SENTENCE, _MOST_DOUBT_FOR_SENTENCES)
    readings = zip(spans, read(passage, spans, agent=agent, doubt=doubt), strict=True)
    for stated, run in groupby(readings, lambda reading: bool(reading[1].key)):
        some = list(run)
        if not stated and (joined := _joined(passage, some)):
            yield joined
            continue
        for span, whole in some:
            may_state = (
                whole.key or whole.revises > 0 or _top(whole.scores, _BY_AN_AGENT if agent else _STATED)[0] > PERHAPS
            )
            yield from _claims(passage, span, whole, agent, doubt) if may_state else [whole]


def is_question(text: str) -> bool:
    return text.rstrip("。. ").endswith(("?", "？", "吗", "呢"))


def read(passage: Passage, spans: Sequence[Span], *, agent: bool, doubt: float = 0.0) -> list[Statement]:
    """Each span as one statement. `doubt` is taken off every score, on top of that for a span's length."""
    scores = classifier.scores_of_each([passage.text[start:end] for start, end in spans], agent=agent)
    return [_statement(passage, span, one, agent, doubt) for span, one in zip(spans, scores, strict=True)]


def _statement(passage: Passage, span: Span, scores: Scores, agent: bool, doubt: float) -> Statement:
    start, end = span
    text = passage.text[start:end]
    effects = _AGENT_EFFECTS if agent else _USER_EFFECTS
    if (size := len(text.encode())) > _SHORT_BYTES:
        doubt += min((size - _SHORT_BYTES) / _BYTES_PER_DOUBT, _MOST_DOUBT_FOR_LENGTH)
    if doubt:
        scores = {label: score - doubt for label, score in scores.items()}
    scores["promise" if agent else "request"] += _CREDIT
    if not agent:
        if_lasting = _DOUBT_IF_LASTING + (_DOUBT_IN_A_QUESTION if is_question(text) else 0)
        for label in _LASTING:
            scores[label] -= if_lasting
    # "I've cancelled the refund" is a report too, but what matters is the cancellation.
    revises, label = (scores["cancel"], "cancel") if agent and scores["cancel"] > 0 else _top(scores, effects)
    key = _agent_key(scores) if agent else _user_key(scores)
    if key in ("constraint", "instruction", "request"):
        revises -= _DOUBT_OF_A_RULES_CHANGE
    return Statement(passage.raw[start:end], key, effects[label], revises, scores)


def _joined(passage: Passage, run: list[tuple[Span, Statement]]) -> Statement | None:
    """A revision is often spread over short sentences: "I spoke too soon. I can't issue that." They stay together."""
    start, end = run[0][0][0], run[-1][0][1]
    strongest = max((one for _, one in run), key=lambda one: one.revises)
    if (
        len(run) < 2
        or end - start > _MAX_JOINED_CHARS
        or not PERHAPS < strongest.revises < _PLAIN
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
        # These two, like a standing rule, get room ahead of the rest of a profile.
        urgent = (one for one in ("health", "remember") if scores[one] > max(0, lasting + PERHAPS))
        return _LASTING[next(urgent, label)]
    return _task_key(scores)


def _task_key(scores: Scores) -> str:
    score, label = _top(scores, _FOR_THIS_TASK)
    return _FOR_THIS_TASK[label] if score > max(0, scores["cancel"]) else ""


def _top(scores: Scores, labels: dict[str, str] | dict[str, Effect]) -> tuple[float, str]:
    label = max(labels, key=scores.__getitem__)
    return scores[label], label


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
    if not agent and whole.key and max(_top(whole.scores, _LASTING)[0], whole.scores["instruction"]) < PERHAPS:
        return [whole]
    joints = list(islice((_AGENT_CLAUSE_END if agent else _USER_CLAUSE_END).finditer(passage.low, *span), _MAX_CLAUSES))
    edges = [span[0], *(edge for joint in joints for edge in joint.span()), span[1]]
    clauses = [passage.trim(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    clauses = [(start, end) for start, end in clauses if start < end]
    if len(clauses) < 2:
        return [whole]
    readings = read(passage, clauses, agent=agent, doubt=doubt)
    opening = [i for i, one in enumerate(readings) if one.key or (agent and one.revises > 0)]
    if not whole.key:
        # The rest of the sentence hid a claim that is plain by itself: "We can't repair it, but we will replace it."
        opening = [i for i in opening if _top(readings[i].scores, _BY_AN_AGENT if agent else _STATED)[0] > _PLAIN]
        if not opening:
            return [whole]
    elif not agent and not any(
        readings[i].key in LASTING_TYPES or readings[i].scores["instruction"] > _PLAIN for i in opening
    ):
        # A long request has so many words that some will sound personal. A lasting fact shows in a clause of its own.
        sure = _top(whole.scores, _LASTING)[0] > max(_SURE, whole.scores["request"]) and not is_question(whole.text)
        return [whole if sure else replace(whole, key=_task_key(whole.scores))]
    elif len(opening) < 2:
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
