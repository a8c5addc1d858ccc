"""One round with the extractor: choose what it is shown, and keep what it can prove."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, get_args

from msgspec import Struct

from keepline_service import metrics
from keepline_service.context.exchanges import is_system_pin
from keepline_service.context.shorten import shorten
from keepline_service.errors import NotFoundError
from keepline_service.facts.claims import Extraction, Refusal, Verifier, proven_summary, question_in, spoken_parts
from keepline_service.facts.merge import is_later
from keepline_service.facts.readings import Reading
from keepline_service.facts.types import FactTypes
from keepline_service.llm.prompts import Prompt, fact_line
from keepline_service.llm.usage import Usage
from keepline_service.memory.core import Memory
from keepline_service.memory.pacing import offload
from keepline_service.model import Fact, Message, Rank, Ref
from keepline_service.recall.analysis import terms
from keepline_service.store import facts as fact_store
from keepline_service.store.database import Row

if TYPE_CHECKING:
    from keepline_service.llm.extractor import Extractor

metrics.start_at_zero(metrics.extracted, ("proven", *get_args(Refusal)))

MAX_MESSAGES = 128
_TOOL_TOKENS = 300
_MAX_TOOL_TEXTS = 16
_MOST_TOKENS_PER_CHAR = 2
# What a message's line costs beyond the message, and a fact's id.
_LINE_TOKENS = 2
# A message that is longer than a batch is sent in so many slices at most.
_MAX_SLICES = 8
# How many of the newest facts of each rank are considered for the prompt.
_CANDIDATES = dict.fromkeys(Rank.ALL, 20) | dict.fromkeys((*Rank.STATED, Rank.PERSONAL), 100)
# The room for known facts, as shares of a batch: for the user's profile, and for what the batch may touch.
_PROFILE_SHARE, _TOUCHED_SHARE = 1 / 8, 1 / 6
# "Got it, thanks" closes one of these without sharing a word with it.
_OPEN_KINDS = ("promise", "pending_issue", "intent")
# Relevance is the share of a fact's words that the batch has. An open fact gets this much more.
_OPEN_RELEVANCE = 0.25
# That of a whole sentence which the rules took from the batch itself, and which the model may split.
_SENTENCE_RELEVANCE = 0.25


class Batch(Struct, frozen=True):
    """Messages for the extractor to read, with their secrets masked, and all that they are read against."""

    session_pk: int
    messages: Sequence[Message]
    # The message before them, whose question the first may answer.
    before: Message | None
    # The active facts from which the known ones are chosen.
    facts: Sequence[Fact]
    types: FactTypes


def first_batch(messages: list[Message], tokens: int) -> list[Message]:
    for count, message in enumerate(messages):
        tokens -= _LINE_TOKENS + (0 if is_system_pin(message) else _shown_tokens(message))
        if tokens < 0:
            return messages[: max(count, 1)]
    return messages


async def extract(
    memory: Memory, job: Row, messages: Sequence[Message], before: Message | None, usage: Usage
) -> list[Reading]:
    """Has the extractor read some masked messages of the session that `job` has claimed."""
    assert memory.extractor
    pool, pk = memory.pool, job["pk"]
    try:
        async with memory.lock(Ref(job["tenant"], job["id"])) as locked:
            types = (await locked.current()).fact_types
    except NotFoundError:
        return []
    facts, _ = await fact_store.ranked(pool, pk, _CANDIDATES)
    if job["user_id"]:
        facts += await fact_store.shared(pool, job["tenant"], job["user_id"], pk, to_revise=True)
    batch = Batch(pk, messages, before, facts, types)
    budget = memory.config.extractor_batch_tokens
    readings = await read(memory.extractor, batch, budget, memory.meters("gpt-4o").text, usage)
    for reading in readings:
        for outcome in ["proven"] * len(reading.proven) + list(reading.refused):
            metrics.extracted.labels(outcome).inc()
    return readings


async def read(
    extractor: "Extractor", batch: Batch, budget: int, count: Callable[[str], int], usage: Usage
) -> list[Reading]:
    """One reading, or one for each slice of a message that is longer than `budget`."""
    chars = sum([len(message.text) for message in batch.messages])
    prompts = await offload(chars, lambda: _prompts(batch, budget, count))
    readings = []
    for prompt in prompts:
        reply = await extractor.extract(prompt, usage)
        readings.append(await offload(chars, partial(_check, reply, prompt, batch.before)))
    return readings


def _prompts(batch: Batch, budget: int, count: Callable[[str], int]) -> list[Prompt]:
    shown = [(one, text) for one in batch.messages if not is_system_pin(one) and (text := _text(one, count))]
    rounds = [shown] if shown else []
    if len(shown) == 1 and (tokens := _shown_tokens(shown[0][0])) > budget:
        message, text = shown[0]
        size = max(len(text) * budget // tokens, 1)
        rounds = [[(message, text[start : start + size])] for start in range(0, len(text), size)][:_MAX_SLICES]
    question = question_in(batch.before) if batch.before else ""
    return [
        Prompt(batch.types, _known(batch, " ".join(text for _, text in some), budget, count), some, question)
        for some in rounds
    ]


def _check(reply: Extraction, prompt: Prompt, before: Message | None) -> Reading:
    verifier = Verifier([message for message, _ in prompt.messages], before, prompt.known, prompt.types)
    outcomes = verifier.verify(reply.claims)
    refused: list[Refusal] = ["malformed"] * reply.malformed
    refused += [outcome for outcome in outcomes if isinstance(outcome, str)]
    proven = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    summary = proven_summary(reply.summary, [text for _, text in prompt.messages])
    return Reading(list(prompt.known), proven, refused, summary)


def _text(message: Message, count: Callable[[str], int]) -> str:
    tools = [result.text for result in message.new_results] + [f"{c.name}({c.arguments})" for c in message.calls]
    cut = [shorten(text, _TOOL_TOKENS // len(tools), message.seq, count) for text in tools[:_MAX_TOOL_TEXTS]]
    return "\n".join(filter(None, [*spoken_parts(message), *cut]))


def _shown_tokens(message: Message) -> int:
    """Roughly, and never far under. A picture's tokens are not sent, and tool text is cut."""
    prose = min(message.tokens, _MOST_TOKENS_PER_CHAR * len(message.prose))
    return min(message.tokens, prose + _TOOL_TOKENS) if message.results or message.calls else prose


def _known(batch: Batch, text: str, budget: int, count: Callable[[str], int]) -> list[Fact]:
    """The user's profile, then what the messages may correct or close. Facts from later messages are withheld."""
    last, words = batch.messages[-1], set(terms(text))
    facts = [f for f in batch.facts if not is_later(f, batch.session_pk, last.seq, last.created_at.date())]
    facts.sort(key=lambda fact: (fact.origin_date, fact.session_pk, fact.id), reverse=True)
    overlap = {fact.ref: len((own := set(terms(fact.value))) & words) / (len(own) + 1) for fact in facts}

    def is_open(fact: Fact) -> bool:
        return fact.kind in _OPEN_KINDS or fact.rank in Rank.BINDING

    def relevance(fact: Fact) -> float:
        # A fact from the batch shares every word with it, which says nothing of whether it is touched.
        in_batch = fact.session_pk == batch.session_pk and fact.origin_seq >= batch.messages[0].seq
        score = overlap[fact.ref]
        if in_batch:
            score = _SENTENCE_RELEVANCE if fact.is_sentence else 0
        return score + _OPEN_RELEVANCE if is_open(fact) else score

    profile = [fact for fact in facts if fact.scope == "user" and fact.subject.is_speaker]
    # "We moved to Denver" shares no word with the fact that it replaces, so single values go first.
    profile.sort(key=lambda fact: (batch.types.of(fact.kind, fact.key).single, relevance(fact)), reverse=True)
    known = _fitting(profile, budget * _PROFILE_SHARE, count)
    taken = {fact.ref for fact in known}
    touched = [fact for fact in facts if fact.ref not in taken and (overlap[fact.ref] or is_open(fact))]
    return known + _fitting(sorted(touched, key=relevance, reverse=True), budget * _TOUCHED_SHARE, count)


def _fitting(facts: Sequence[Fact], room: float, count: Callable[[str], int]) -> list[Fact]:
    kept = []
    for fact in facts:
        if room < _LINE_TOKENS:
            break
        if (tokens := _LINE_TOKENS + count(fact_line(fact))) <= room:
            kept.append(fact)
            room -= tokens
    return kept
