"""The part of a search that needs a model: closeness in meaning, and a guess at the answer."""

import asyncio

from msgspec.structs import asdict

from keepline_service import metrics
from keepline_service.llm.failures import ModelError
from keepline_service.llm.usage import Usage
from keepline_service.memory.core import Memory
from keepline_service.memory.embedding import EMBEDDED_CHARS
from keepline_service.recall.postings import Place
from keepline_service.store import extractor_calls, vectors

_NEAREST = 100


async def by_meaning(
    memory: Memory, pk: int, text: str, *, hyde: bool = False
) -> tuple[str, list[tuple[Place, float]], str]:
    """The model's guess at an answer, the session's nearest messages, and how it went. One deadline covers both."""
    embedder, extractor = memory.embedder, memory.extractor if hyde else None
    ways = ["lexical", *(["semantic"] if embedder else []), *(["HyDE"] if extractor else [])]
    if len(ways) == 1:
        return "", [], "lexical (HyDE needs an extractor model)" if hyde else "lexical"
    guess, nearest = "", []
    try:
        async with asyncio.timeout(memory.config.recall_timeout):
            if extractor:
                usage = Usage()
                guess = await extractor.imagine(text, usage)
                await extractor_calls.add(memory.pool, pk, memory.config.extractor_model, **asdict(usage))
            if embedder:
                (vector,) = await embedder.embed([f"{text} {guess}".strip()[:EMBEDDED_CHARS]])
                nearest = await vectors.nearest(memory.pool, pk, embedder.name, vector, _NEAREST)
    except (TimeoutError, ModelError) as error:
        metrics.recall_fallbacks.inc()
        return "", [], f"lexical (fell back: {str(error) or 'the model missed its deadline'})"
    return guess, [(Place(pk, seq), cosine) for seq, cosine in nearest], f"{', '.join(ways[:-1])} and {ways[-1]}"
