"""Decides whether a turn needs old messages, and fetches them."""

import asyncio
from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np

from keepline_service import metrics
from keepline_service.context.blocks import Block, Line
from keepline_service.context.build import NeedRecall
from keepline_service.context.config import BuildConfig
from keepline_service.context.fact_packer import FactPacker
from keepline_service.context.state import Checkpoint, Recall
from keepline_service.llm.failures import ModelError
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.indexing import entries_for
from keepline_service.memory.session import Session
from keepline_service.model import Rank, Utterance
from keepline_service.recall.passage import passage
from keepline_service.recall.query import Need, Query, need_of
from keepline_service.recall.ranking import Ranking, best, rank
from keepline_service.store import facts as fact_store
from keepline_service.store import messages as message_store
from keepline_service.store import vectors

_NEAREST = 100
# A recalled line is seldom shorter, so this bounds how many messages are fetched.
_LINE_TOKENS = 30
_MAX_LINES = 400
# Hits below this share of the best score are noise.
_FLOOR = 0.04
# What an aside or a reference gets, if there is spare room.
_FEW = 4
# A passing question gets recall when this share of its words is found only in messages that are out of view.
_NOVEL = 0.4
# With less of its words in any one message, a question is on a new subject.
_RELEVANT = 0.2


async def recall_for(memory: Memory, session: Session, config: BuildConfig, asked: NeedRecall) -> Recall:
    lines, note = await _search(memory, session, config, asked)
    return Recall(session.tail.user_seq, config.fingerprint, tuple(lines), note)


async def _search(memory: Memory, session: Session, config: BuildConfig, need: NeedRecall) -> tuple[list[Line], str]:
    tail, checkpoint, mode = session.tail, need.checkpoint, config.settings.recall
    if not checkpoint.incomplete:
        return [], "not needed: every message is in view" if checkpoint.start == 1 else "no room"
    turn = takewhile(lambda message: message.turn == tail.last_turn, islice(reversed(tail.messages), 200))
    asked = [message for message in turn if message.role == "user"][2::-1]
    kind, text = need_of([message.prose for message in asked]) if asked else ("none", "")
    query = Query.of(text, asked[-1].created_at.date()) if kind != "none" else None
    if not query or not (query.terms or query.dates or kind == "past"):
        return [], "not needed: the message does not ask about earlier ones"

    urgent = kind in ("past", "question")
    room = need.most if urgent else min(need.spare, config.room // 8)
    if tail.user_seq < checkpoint.start and not urgent:
        return [], "not needed: the turn is under way"
    if room < _LINE_TOKENS:
        return [], "no room"
    similar: list[tuple[int, float]] = []
    note = "lexical"
    if urgent and mode != "lexical":
        guess, similar, note = await by_meaning(memory, session.pk, text, hyde=mode == "hyde")
        query = Query.of(f"{text} {guess}", asked[-1].created_at.date()) if guess else query
    last = max(asked[0].seq, checkpoint.start) - 1
    ranking = rank(query, await entries_for(memory, session, query), last, checkpoint.start)
    if not _worth_it(kind, ranking, checkpoint.start) and not similar:
        return [], f"{note}: nothing out of view is a better match"

    scores = ranking.with_context(similar)[: None if urgent else checkpoint.start]
    scores[[seq for seq in config.pinned_seqs if seq < len(scores)]] = 0
    # With its label a line costs more than its message, so the session's average leaves some to spare.
    typical = min(max(tail.history_tokens // tail.last_seq, _LINE_TOKENS), 2 * _LINE_TOKENS)
    seqs = best(scores, min(room // typical, _MAX_LINES), _FLOOR) if urgent else best(scores, _FEW, 0.5)
    block = Block(config.writer)
    if kind == "past" and config.settings.mode == "auto":
        await _add_left_out_facts(memory, session, config, checkpoint, block, room // 4)
    said = await message_store.readable_at(memory.pool, session.pk, seqs) if seqs else []
    await offload(sum([len(one.text) for one in said]), lambda: _add_messages(config, block, said, query, room))
    return block.lines, note if block.lines else f"{note}: nothing out of view matches"


def _worth_it(need: Need, ranking: Ranking, window_start: int) -> bool:
    """A block of its own costs a turn its place in the provider's cache, so it has to add something."""
    if need == "past" or ranking.new_identifier:
        return True
    if ranking.coverage < _RELEVANT:
        return False
    if need == "question":
        old, recent = (float(part.max(initial=0)) for part in np.split(ranking.direct, [window_start]))
        return ranking.coverage == 1 or (old > recent and ranking.novelty >= _NOVEL / 2) or old > 2 * recent
    return need == "aside" and ranking.novelty >= _NOVEL


async def by_meaning(
    memory: Memory, pk: int, text: str, *, hyde: bool = False
) -> tuple[str, list[tuple[int, float]], str]:
    """The model's guess at an answer, the nearest messages, and how it went. One deadline covers both."""
    embedder, extractor = memory.embedder, memory.extractor if hyde else None
    ways = ["lexical", *["semantic"] * bool(embedder), *["HyDE"] * bool(extractor)]
    if len(ways) == 1:
        return "", [], "lexical (HyDE needs an extractor model)" if hyde else "lexical"
    guess, similar = "", []
    try:
        async with asyncio.timeout(memory.config.recall_timeout):
            if extractor:
                guess = await extractor.imagine(text)
            if embedder:
                (vector,) = await embedder.embed([f"{text} {guess}".strip()[:1000]])
                similar = await vectors.nearest(memory.pool, pk, embedder.name, vector, _NEAREST)
    except (TimeoutError, ModelError) as error:
        metrics.recall_fallbacks.inc()
        return "", [], f"lexical (fell back: {str(error) or 'the model missed its deadline'})"
    return guess, similar, f"{', '.join(ways[:-1])} and {ways[-1]}"


def _add_messages(config: BuildConfig, block: Block, said: Sequence[Utterance], query: Query, room: int) -> None:
    misses = 0
    for one in said:
        if one.text.strip() and one.role != "system" and one.role != "developer":
            line = config.writer.recalled(one, passage(one.text, query))
            misses += not block.add(line, room)
            if misses > 3:
                return


async def _add_left_out_facts(
    memory: Memory, session: Session, config: BuildConfig, checkpoint: Checkpoint, block: Block, room: int
) -> None:
    if any(omission.subject == "facts" for omission in checkpoint.omissions):
        shown = {fact for line in checkpoint.lines for fact in line.facts}
        ranks = dict.fromkeys((*Rank.STATED, Rank.PERSONAL, Rank.DETAIL), len(shown) + room // 12)
        facts, _, _ = await fact_store.ranked(memory.pool, session.pk, ranks)
        packer = FactPacker(config, session.pk, facts, [])
        packer.pack(
            block, packer.core + packer.lesser, room, lambda f: f.origin_seq < checkpoint.start and f.ref not in shown
        )
