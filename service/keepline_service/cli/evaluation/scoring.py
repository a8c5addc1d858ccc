"""Runs labelled conversations through the worker's prompt, checks and merge, and compares the facts with the labels.

The rules are left out, so that the score is the model's alone.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct, field

from keepline_service.config import Config
from keepline_service.facts.making import make_fact
from keepline_service.facts.merge import Merge
from keepline_service.facts.readings import merge_reading
from keepline_service.facts.types import fact_types
from keepline_service.llm.extractor import Extractor
from keepline_service.llm.failures import BadReplyError
from keepline_service.llm.usage import Usage
from keepline_service.memory import extraction
from keepline_service.model import Fact, Message, Proposal
from keepline_service.tokens import meter_for

# Fixed, so that each run sends the same prompts.
_SAID_AT = datetime(2026, 3, 2, tzinfo=UTC)
_SESSION_PK = 1

_Role = Literal["user", "assistant"]


class Label(Struct, frozen=True, forbid_unknown_fields=True):
    """Describes a fact: one of these types, with a value that this pattern is found in."""

    types: list[str]
    value: str
    # It is about another person.
    other_person: bool = False

    def fits(self, fact: Fact) -> bool:
        same_person = self.other_person == (fact.subject_key == "person") or fact.key == "family"
        return fact.key in self.types and same_person and re.search(self.value, fact.value, re.I) is not None


class Known(Struct, frozen=True, forbid_unknown_fields=True):
    """A fact from before the conversation."""

    type: str
    value: str
    by: _Role = "user"
    # The conversation replaces, fulfils or cancels it. Otherwise it has to stay.
    ends: bool = False


class Conversation(Struct, frozen=True, forbid_unknown_fields=True):
    messages: list[tuple[_Role, str]]
    known: list[Known] = []
    # Facts that must be active afterwards, and facts that must not.
    expected: list[Label] = []
    forbidden: list[Label] = []


class Ratio(Struct):
    right: int = 0
    of: int = 0

    def __str__(self) -> str:
        return f"{self.right} of {self.of}"


class Score(Struct):
    found: Ratio = field(default_factory=Ratio)
    corrections: Ratio = field(default_factory=Ratio)
    # Forbidden facts that are active, and known facts that were ended for no reason.
    wrong: int = 0
    unlabelled: int = 0
    proposed: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    bad_replies: int = 0
    problems: list[str] = []


class Report(Struct):
    model: str
    total: Score
    usage: Usage
    conversations: dict[str, Score]


def conversations() -> dict[str, Conversation]:
    text = files(__package__).joinpath("conversations.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Conversation])


async def evaluate(config: Config, labelled: Mapping[str, Conversation], advance: Callable[[int], None]) -> Report:
    usage, scores = Usage(), {}
    extractor = Extractor(config)
    try:
        for name, conversation in labelled.items():
            scores[name] = await _score(extractor, conversation, config.extractor_batch_tokens, usage)
            advance(1)
    finally:
        await extractor.close()
    return Report(config.extractor_model, _total(list(scores.values())), usage, scores)


async def _score(extractor: Extractor, conversation: Conversation, budget: int, usage: Usage) -> Score:
    types, score = fact_types(), Score()
    merge = Merge(0, [], types)
    known = []
    for seq, one in enumerate(conversation.known, 1):
        proposal = Proposal(types.by_key[one.type].kind, one.type, one.value, one.value)
        known.append(merge.add(make_fact(proposal, _message(seq, one.by, one.value), _SESSION_PK, "rules", types)))
    messages = [_message(seq, *said) for seq, said in enumerate(conversation.messages, len(known) + 1)]
    batch = extraction.Batch(_SESSION_PK, messages, None, known, types)
    try:
        for reading in await extraction.read(extractor, batch, budget, meter_for("gpt-4o", None).text, usage):
            merge_reading(merge, reading, known, _SESSION_PK, extractor.name)
            score.proposed += len(reading.proven) + len(reading.refused)
            score.refused.update(reading.refused)
    except BadReplyError as error:
        score.bad_replies = 1
        score.problems.append(str(error))
    _judge_new(score, conversation, [f for f in merge.added if f.extractor == extractor.name and f.status == "active"])
    _judge_known(score, conversation, [merge.current(fact) for fact in known])
    return score


def _message(seq: int, role: _Role, text: str) -> Message:
    return Message(role, (text,), seq=seq, turn=seq, created_at=_SAID_AT)


def _judge_new(score: Score, conversation: Conversation, active: Sequence[Fact]) -> None:
    missed = [label for label in conversation.expected if not any(map(label.fits, active))]
    score.found = Ratio(len(conversation.expected) - len(missed), len(conversation.expected))
    score.problems += [f"missed {label.types[0]} /{label.value}/" for label in missed]
    for fact in active:
        if any(label.fits(fact) for label in conversation.forbidden):
            score.wrong += 1
            score.problems.append(f"stored {fact.key} “{fact.value}”")
        elif not any(label.fits(fact) for label in conversation.expected):
            score.unlabelled += 1


def _judge_known(score: Score, conversation: Conversation, known: Sequence[Fact]) -> None:
    for label, fact in zip(conversation.known, known, strict=True):
        ended = fact.status != "active"
        if label.ends:
            score.corrections.of += 1
            if ended:
                score.corrections.right += 1
        elif ended:
            score.wrong += 1
        if ended != label.ends:
            score.problems.append(f"{'ended' if ended else 'kept'} “{fact.value}”")


def _total(scores: Sequence[Score]) -> Score:
    def added(ratios: list[Ratio]) -> Ratio:
        return Ratio(sum(ratio.right for ratio in ratios), sum(ratio.of for ratio in ratios))

    return Score(
        found=added([score.found for score in scores]),
        corrections=added([score.corrections for score in scores]),
        wrong=sum(score.wrong for score in scores),
        unlabelled=sum(score.unlabelled for score in scores),
        proposed=sum(score.proposed for score in scores),
        refused=sum((score.refused for score in scores), Counter[str]()),
        bad_replies=sum(score.bad_replies for score in scores),
    )
