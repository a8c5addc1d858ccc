"""Keeps the vectors up with the log."""

from typing import TYPE_CHECKING

from keepline_service.limits import MIB
from keepline_service.llm.failures import BadReplyError, ModelError, OutageError
from keepline_service.memory.core import Memory
from keepline_service.memory.indexing import without_secrets
from keepline_service.model import Utterance
from keepline_service.store import messages as message_store
from keepline_service.store import vectors

if TYPE_CHECKING:
    from keepline_service.llm.embedder import Embedder

# So much of a message, or of a query, is embedded.
EMBEDDED_CHARS = 1000
_BATCH_MESSAGES, _BATCH_BYTES = 32, 8 * MIB
# No model refuses a text this short for its length.
_SHORT_CHARS = 100


async def embed(memory: Memory, embedder: "Embedder", pk: int, *, batches: int) -> None:
    """Embeds up to so many batches of the messages that have no vector from this model."""
    for _ in range(batches):
        row = await vectors.progress.one(memory.pool, pk=pk, model_name=embedder.name)
        if row is None:
            return
        done, last_seq, rewinds = row
        if done >= last_seq:
            return
        if said := await message_store.readable_span(memory.pool, pk, done + 1, done + _BATCH_MESSAGES, _BATCH_BYTES):
            said = await without_secrets(memory, pk, said)
            texts = {one.seq: _to_embed(one) for one in said if one.text.strip()}
            found = dict(zip(texts, await _vectors(embedder, list(texts.values())), strict=True))
            kept = {seq: vector for seq, vector in found.items() if vector}
            await vectors.extend(memory.pool, pk, rewinds, done, said[-1].seq, embedder.name, kept)


def _to_embed(said: Utterance) -> str:
    text = said.text[:EMBEDDED_CHARS]
    return f"{said.name}: {text}" if said.name else text


async def _vectors(embedder: "Embedder", texts: list[str]) -> list[list[float]]:
    """Servers refuse a text that is too long for the model, some with a 500. Such a text is shortened."""
    try:
        return await embedder.embed(texts) if texts else []
    except ModelError as error:
        if isinstance(error, OutageError) and (error.slow or error.retry_after):
            raise
        # If this fails too, the server is at fault and not the text.
        await embedder.embed(["hello"])
        if len(texts) > 1:
            middle = len(texts) // 2
            return await _vectors(embedder, texts[:middle]) + await _vectors(embedder, texts[middle:])
        if len(texts[0]) > _SHORT_CHARS:
            return await _vectors(embedder, [texts[0][: len(texts[0]) // 2]])
        if isinstance(error, BadReplyError):
            return [[]]
        raise
