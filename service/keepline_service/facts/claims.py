"""Turns what a model claims into facts, keeping only what the messages prove."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.facts.dates import dates_in, resolve
from keepline_service.facts.evidence import find_quote, supports
from keepline_service.facts.hedges import dropped_hedges, negates
from keepline_service.facts.passage import Passage, Span
from keepline_service.facts.secrets import MASK, mask
from keepline_service.facts.speech import own_words, spoken
from keepline_service.facts.types import UNLABELLED, FactTypes
from keepline_service.model import NOBODY, Fact, FactType, Message, Proposal, Subject
from keepline_service.recall.analysis import terms
from keepline_service.text import compact, fold

_MAX_QUOTE, _MAX_VALUE, _MAX_SUMMARY, _MAX_ABOUT = 600, 400, 800, 64
# A longer reply has to stand without its question.
_MAX_ANSWER = 80
# How much of a message's end is searched for its question.
_QUESTION_REACH = 600
# These commit the speaker, so a question or a refusal must never pass for one.
_BINDING_KINDS = ("promise", "completed_step")
_YES = re.compile(
    r"\W*(?:(?:yes|yeah|yep|yup|sure|ok|okay|fine|correct|right|of course|certainly|absolutely|perfect|agreed"
    r"|no problem|(?:that|it)(?:'s| is) (?:fine|right|correct)|that works|sounds good|please do|i do|i am)\b"
    r"|好|是|对|可以|行|嗯|没问题|没错|会的|有的|当然)",
    re.ASCII,
)
_ASKS = re.compile(r"\?|[吗么呢][。\s]*$")
_CODE = re.compile(r"(?=\D*\d)[!-~¥€£元]+")
_THE_SPEAKER = frozenset(("", "user", "theuser", "me", "i", "self", "customer", "null", "none", "用户", "我"))

Refusal = Literal[
    "malformed",
    "unknown_message",
    "unproven_quote",
    "unsupported_value",
    "negated",
    "promise_by_user",
    "quoted_text",
    "secret",
]


class End(Struct, frozen=True):
    # "F3" is the third known fact of the prompt. Any other id is that of an earlier claim in the reply.
    id: str
    how: Literal["replaced", "fulfilled", "cancelled"] = "replaced"


class Claim(Struct, frozen=True):
    seq: int
    quote: str
    type: str
    value: str | int | float
    id: str = ""
    about: str | None = None
    ends: list[End] | None = None


class Extraction(Struct, frozen=True):
    claims: list[Claim]
    summary: str
    # How many entries of the reply were no claims at all.
    malformed: int = 0


class Proven(Struct, frozen=True):
    claim: Claim
    proposal: Proposal
    origin: Message


class _Evidence(NamedTuple):
    """Where a quote stands in one piece of a message's text."""

    passage: Passage
    quote: Span

    @property
    def sentence(self) -> Span:
        start, end = self.quote
        left, right = self.passage.trim(*self.passage.sentence_at(start, end - 1))
        return min(left, start), max(right, end)

    @property
    def is_quoted(self) -> bool:
        """The writer has pasted all of it from somebody else."""
        return not compact(own_words(self.passage.raw)[slice(*self.quote)])

    def text(self, span: Span) -> str:
        return self.passage.raw[span[0] : span[1]]


def known_by_id(known: Sequence[Fact]) -> dict[str, Fact]:
    """Facts are named by position, so the model can end only those that it was shown."""
    return {f"F{number}": fact for number, fact in enumerate(known, 1)}


def spoken_parts(message: Message) -> list[str]:
    """The pieces of a message's prose, without an assistant's `<think>` reasoning."""
    parts = [part for part in message.parts if isinstance(part, str)]
    if message.role != "assistant":
        return parts
    return [piece for part in parts for piece in spoken(part).split("\0") if piece]


def question_in(message: Message) -> str:
    """The last question near the end of a message, or nothing."""
    passage = Passage("\n".join(spoken_parts(message))[-_QUESTION_REACH:])
    asked = [span for span in passage.sentences() if _ASKS.search(passage.low, *span)]
    return passage.raw[slice(*passage.trim(*asked[-1]))] if asked else ""


class Verifier:
    """Checks the claims of one reply against what the model was shown, in which secrets are masked.

    `before` is the message before the batch, whose question the first message may answer.
    """

    def __init__(
        self, messages: Sequence[Message], before: Message | None, known: Sequence[Fact], types: FactTypes
    ) -> None:
        self._messages = {message.seq: message for message in messages}
        self._known, self._types = known, types
        in_order = [before, *messages] if before else messages
        self._questions: Mapping[int, str] = {
            answer.seq: question_in(asker)
            for asker, answer in pairwise(in_order)
            if asker.seq + 1 == answer.seq and asker.role != answer.role and 0 < len(_said(answer)) <= _MAX_ANSWER
        }

    def verify(self, claims: Sequence[Claim]) -> list[Proven | Refusal]:
        return [self._prove(claim) for claim in claims]

    def _prove(self, claim: Claim) -> Proven | Refusal:
        claim = self._with_answer_quoted(claim)
        if (origin := self._messages.get(claim.seq) or self._only_message_with(claim.quote)) is None:
            return "unknown_message"
        if (evidence := next(_occurrences(origin, claim.quote), None)) is None:
            return "unproven_quote"
        value = str(claim.value).strip()
        if not 0 < len(value) <= _MAX_VALUE or "\0" in value:
            return "unsupported_value"
        fact_type = self._types.by_key.get(claim.type) or self._types.by_key["detail"]
        if fact_type.kind == "promise" and origin.source == "user":
            return "promise_by_user"
        subject = self._subject(claim.about or "", fact_type, origin)
        if subject is None:
            return "unsupported_value"
        if subject == NOBODY and _is_personal(fact_type) and evidence.is_quoted:
            return "quoted_text"
        proposal = Proposal(fact_type.kind, fact_type.key, value, evidence.text(evidence.quote), subject)
        if fact_type.key == "status" and subject == NOBODY:
            # It has one value for each thing, so with no thing named it would replace the status of any other.
            proposal = replace(proposal, key="detail")

        outcome = _grounded(proposal, fact_type, evidence, self._questions.get(origin.seq, ""), origin)
        if isinstance(outcome, str):
            return outcome
        if any(MASK in text or mask(text) != text for text in (outcome.value, outcome.quote, subject.value)):
            return "secret"
        return Proven(claim, outcome, origin)

    def _only_message_with(self, quote: str) -> Message | None:
        """Small models get a message's number wrong more often than its words."""
        having = [message for message in self._messages.values() if any(_occurrences(message, quote))]
        return having[0] if len(having) == 1 else None

    def _with_answer_quoted(self, claim: Claim) -> Claim:
        """A quote that runs from a question into its answer becomes the answer, where the fact was settled."""
        quoted = compact(claim.quote)
        for seq in (claim.seq, claim.seq + 1):
            if question := compact(self._questions.get(seq, "")):
                answer = _said(self._messages[seq])
                if quoted in question + compact(answer) and quoted not in question and quoted not in compact(answer):
                    return replace(claim, seq=seq, quote=answer)
        return claim

    def _subject(self, about: str, fact_type: FactType, origin: Message) -> Subject | None:
        """None if `about` has a number or a code that the model was not shown."""
        about = " ".join(about.replace("\0", " ").split())[:_MAX_ABOUT]
        if compact(about) in _THE_SPEAKER or compact(about) == compact(origin.name):
            return NOBODY
        if not any(char.isdigit() for char in about):
            return Subject("person" if _is_personal(fact_type) else "", fold(about))
        code = next(word for word in about.split() if any(char.isdigit() for char in word))
        if named := next((fact for fact in self._known if compact(fact.value) == compact(code)), None):
            return Subject(named.key, named.value)
        shown = (message.text for message in self._messages.values())
        return Subject(UNLABELLED, code) if any(supports(text, code) for text in shown) else None


def _is_personal(fact_type: FactType) -> bool:
    return fact_type.scope == "user" and fact_type.kind in ("entity", "preference", "constraint")


def _said(message: Message) -> str:
    return "\n".join(spoken_parts(message)).strip()


def _occurrences(origin: Message, quote: str) -> Iterator[_Evidence]:
    if len(quote) > _MAX_QUOTE:
        return
    for piece in spoken_parts(origin) + [result.text for result in origin.new_results]:
        if found := find_quote(piece, quote):
            start = piece.find(found)
            yield _Evidence(Passage(piece), (start, start + len(found)))


def _grounded(
    proposal: Proposal, fact_type: FactType, evidence: _Evidence, question: str, origin: Message
) -> Proposal | Refusal:
    """The proposal with as much of its sentence, or of the question before it, as it needs to be true."""
    today = origin.created_at.date()
    sentence = evidence.text(evidence.sentence)
    if question and _needs_question(proposal.value, sentence, today):
        return _answered(replace(proposal, quote=sentence), fact_type, question, today)
    if not supports(proposal.quote, proposal.value, today):
        if not supports(sentence, proposal.value, today):
            return "unsupported_value"
        proposal, evidence = replace(proposal, quote=sentence), evidence._replace(quote=evidence.sentence)

    hedges = dropped_hedges(evidence.passage, evidence.sentence, evidence.quote, proposal.value)
    binding = fact_type.kind in _BINDING_KINDS
    if (fact_type.single and (hedges.negated or hedges.supposed)) or (binding and hedges.negation_cut_off):
        return "negated"
    asked = binding and _ASKS.search(evidence.passage.low, *evidence.sentence) is not None
    if hedges.negated or hedges.conditional or asked:
        # "I never got order 4711" negates the getting, and not the number.
        stands_alone = fact_type.single or (fact_type.kind == "entity" and _CODE.fullmatch(proposal.value))
        proposal = replace(proposal, quote=sentence, value=proposal.value if stands_alone else sentence)
    return _dated(proposal, fact_type, sentence, today)


def _needs_question(value: str, answer: str, today: date) -> bool:
    low = Passage(answer).low
    is_yes_or_no = _YES.match(low) is not None or negates(low)
    return not supports(answer, value, today) or (is_yes_or_no and not set(terms(value)) & set(terms(answer)))


def _answered(proposal: Proposal, fact_type: FactType, question: str, today: date) -> Proposal | Refusal:
    """A short answer means nothing alone, so the value carries the exchange."""
    both = f"{question} {proposal.quote}"
    if not supports(both, proposal.value, today):
        return "unsupported_value"
    answer = Passage(proposal.quote).low
    if fact_type.single or fact_type.kind in _BINDING_KINDS:
        if negates(answer):
            return "negated"
        if not _YES.match(answer):
            return "unsupported_value"
    if fact_type.single or (fact_type.kind == "entity" and _CODE.fullmatch(proposal.value) and not negates(answer)):
        return proposal
    exchange = f"“{question}” “{proposal.quote}”"
    if negates(answer):
        return replace(proposal, value=exchange)
    proposal = _dated(proposal, fact_type, both, today)
    return replace(proposal, value=f"{proposal.value} ({exchange})")


def _dated(proposal: Proposal, fact_type: FactType, source: str, today: date) -> Proposal:
    """A promise gets its due date. Another value gets the day that it means, since "tomorrow" does not keep."""
    day = resolve(proposal.value, today)
    if fact_type.kind == "promise":
        words = proposal.value if dates_in(proposal.value, today) else proposal.quote
        return replace(proposal, due=resolve(words, today) or resolve(source, today))
    # A birthday or a habit comes again, so it is no one day.
    lasting = fact_type.scope == "user" or fact_type.single
    if day is None or lasting or proposal.value == source or day.isoformat() in proposal.value:
        return proposal
    return replace(proposal, value=f"{proposal.value} ({day})")


def proven_summary(summary: str, texts: Sequence[str]) -> str:
    """The summary, or nothing if it has a number or an identifier that its range does not."""
    summary = " ".join(summary.replace("\0", " ").split())
    return mask(summary) if len(summary) <= _MAX_SUMMARY and supports("\n".join(texts), summary) else ""
