"""One round with the extractor: choose what it is shown, and keep what it can prove."""

from collections.abc import Sequence
from functools import partial

from keepline_service import metrics
from keepline_service.context.shorten import shorten
from keepline_service.context.units import is_system_pin
from keepline_service.facts.claims import Proven, proven_summary, verify
from keepline_service.facts.merge import is_later
from keepline_service.formats import to_json
from keepline_service.llm.prompts import fact_entry
from keepline_service.memory.core import Memory, offload
from keepline_service.model import Fact, Message, Rank
from keepline_service.recall.analysis import terms
from keepline_service.store import facts as fact_store

MAX_MESSAGES = 64
_TOOL_TOKENS = 300
_ENTRY_TOKENS = 20
# A message that is longer than a batch is sent in so many slices at most.
_MAX_SLICES = 8
# How many of the newest facts of each rank are considered for the prompt.
_CANDIDATES = dict.fromkeys(Rank.ALL, 20) | dict.fromkeys((*Rank.STATED, Rank.PERSONAL), 100)


def first_batch(messages: list[Message], tokens: int) -> list[Message]:
    for count, message in enumerate(messages):
        tokens -= _ENTRY_TOKENS + (0 if is_system_pin(message) else _shown_tokens(message))
        if tokens < 0:
            return messages[: max(count, 1)]
    return messages


async def extract(
    memory: Memory, tenant: str, user_id: str, pk: int, messages: Sequence[Message]
) -> tuple[list[Proven], str]:
    """The proven facts, and the summary if it holds up."""
    assert memory.extractor
    budget = memory.config.extractor_batch_tokens
    count = memory.meters("gpt-4o").text

    def text_of(message: Message) -> str:
        if not message.results and not message.calls:
            return message.prose
        tools = [result.text for result in message.new_results] + [f"{c.name}({c.arguments})" for c in message.calls]
        cut = [shorten(text, _TOOL_TOKENS // len(tools), message.seq, count) for text in tools[:16]]
        return "\n".join(filter(None, [message.prose, *cut]))

    chars = sum([len(message.body) for message in messages])
    shown = await offload(chars, lambda: [(m, text) for m in messages if not is_system_pin(m) and (text := text_of(m))])
    if not shown:
        return [], ""
    rounds = [shown]
    if len(shown) == 1 and (tokens := _shown_tokens(shown[0][0])) > budget:
        message, text = shown[0]
        size = max(len(text) * budget // tokens, 1)
        rounds = [[(message, text[start : start + size])] for start in range(0, len(text), size)][:_MAX_SLICES]

    candidates, _, _ = await fact_store.ranked(memory.pool, pk, _CANDIDATES)
    candidates += await fact_store.shared(memory.pool, tenant, user_id, pk) if user_id else []
    proven, summaries = [], []
    for some in rounds:
        known, room = [], budget // 3
        for fact in _by_relevance(candidates, pk, messages[-1], " ".join(text for _, text in some)):
            room -= count(to_json(fact_entry(0, fact)))
            if room < 0:
                break
            known.append(fact)
        reply = await memory.extractor.extract(known, some)
        by_seq = {message.seq: message for message, _ in some}
        for outcome in await offload(chars, partial(verify, reply.claims, by_seq, known)):
            metrics.extracted.labels(outcome if isinstance(outcome, str) else "proven").inc()
            proven += [] if isinstance(outcome, str) else [outcome]
        summaries.append(proven_summary(reply.summary, [text for _, text in some]))
    return proven, " ".join(filter(None, summaries[:2]))


def _shown_tokens(message: Message) -> int:
    """Roughly, and never far under. A picture's tokens are not sent, and tool text is cut."""
    prose = min(message.tokens, 2 * len(message.prose))
    return min(message.tokens, prose + _TOOL_TOKENS) if message.results or message.calls else prose


def _by_relevance(facts: Sequence[Fact], pk: int, last: Message, text: str) -> list[Fact]:
    """First what the new messages may be correcting or closing. Facts from later messages are withheld."""
    words = set(terms(text))

    def relevance(fact: Fact) -> float:
        own = set(terms(fact.value))
        changeable = fact.rank in (*Rank.BINDING, Rank.PERSONAL, Rank.INTENT)
        return len(own & words) / (len(own) + 1) + 0.25 * changeable

    return sorted(
        (f for f in facts if not is_later(f, pk, last.seq, last.created_at.date())), key=relevance, reverse=True
    )
