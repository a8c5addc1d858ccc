"""Decides whether a turn needs old messages, and fetches them."""

import asyncio
from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np

from keepline_service import metrics
from keepline_service.context.blocks import Block
from keepline_service.context.digest import Digest
from keepline_service.context.layout import Layout
from keepline_service.context.state import Recall
from keepline_service.llm.failures import ModelError
from keepline_service.memory.core import Memory, offload
from keepline_service.memory.indexing import entries_for
from keepline_service.memory.session import Session
from keepline_service.model import Message, Rank, RecallMode, Utterance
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


async def recall_for(memory: Memory, session: Session, layout: Layout) -> tuple[Recall | None, str]:
    """The turn's recall, and a note for the report."""
    plan, view = layout.plan, layout.view
    mode = plan.settings.recall
    if not layout.window.step.compressed:
        return None, "not needed: every message is in view" if layout.start == 1 else "no room"
    if mode == "off" or not plan.remembers:
        return None, "off"
    stored = view.carry.recall
    if stored and (stored.user_seq, stored.fingerprint) == (view.user_seq, plan.fingerprint):
        return stored, stored.note
    case = (view.user_seq, layout.window.step.at_seq, plan.fingerprint)
    if session.no_recall[0] == case:
        return None, session.no_recall[1]

    turn = takewhile(lambda message: message.turn == view.last_turn, islice(reversed(view.messages), 200))
    asked = [message for message in turn if message.role == "user"][2::-1]
    recall, note = await _search(memory, session, layout, asked, mode) if asked else (None, "not needed: no question")
    if recall is None:
        session.no_recall = (case, note)
    return recall, note


async def _search(
    memory: Memory, session: Session, layout: Layout, asked: Sequence[Message], mode: RecallMode
) -> tuple[Recall | None, str]:
    plan, view = layout.plan, layout.view
    need, text = need_of([message.prose for message in asked])
    query = Query.of(text, asked[-1].created_at.date()) if need != "none" else None
    if not query or not (query.terms or query.dates or need == "past"):
        return None, "not needed: the message does not ask about earlier ones"

    urgent = need in ("past", "question")
    room, in_view = layout.recall_room(displacing=urgent)
    if room < _LINE_TOKENS:
        return None, "no room"
    similar: list[tuple[int, float]] = []
    note = "lexical"
    if urgent and mode != "lexical":
        guess, similar, note = await by_meaning(memory, session.pk, text, hyde=mode == "hyde")
        query = Query.of(f"{text} {guess}", asked[-1].created_at.date()) if guess else query
    ranking = rank(query, await entries_for(memory, session, query), asked[0].seq - 1, layout.start)
    if not _worth_it(need, ranking, layout.start) and not similar:
        return None, f"{note}: nothing out of view is a better match"

    scores = ranking.with_context(similar)[:in_view]
    scores[[seq for seq in (*layout.window.step.keep, *plan.pinned_seqs) if seq < len(scores)]] = 0
    # With its label a line costs more than its message, so the session's average leaves some to spare.
    typical = min(max(view.history_tokens // view.last_seq, _LINE_TOKENS), 2 * _LINE_TOKENS)
    seqs = best(scores, min(room // typical, _MAX_LINES), _FLOOR) if urgent else best(scores, _FEW, 0.5)
    block = Block(plan.type)
    if need == "past" and plan.settings.mode == "auto":
        await _add_left_out_facts(memory, layout, block, room // 4)
    said = await message_store.readable_at(memory.pool, session.pk, seqs) if seqs else []
    await offload(sum([len(one.text) for one in said]), lambda: _add_messages(layout, block, said, query, room))
    if not block.lines:
        return None, f"{note}: nothing out of view matches"
    return layout.affordable(Recall(view.user_seq, plan.fingerprint, tuple(block.lines), urgent, note)), note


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


def _add_messages(layout: Layout, block: Block, said: Sequence[Utterance], query: Query, room: int) -> None:
    misses = 0
    for one in said:
        if one.text.strip() and one.role != "system" and one.role != "developer":
            line = layout.plan.type.recalled(one, passage(one.text, query))
            misses += not block.add(line, room)
            if misses > 3:
                return


async def _add_left_out_facts(memory: Memory, layout: Layout, block: Block, room: int) -> None:
    step, pk = layout.window.step, layout.view.session_pk
    if any(omission.subject == "facts" for omission in step.omissions):
        shown = {fact for line in step.lines for fact in line.facts}
        most = len(shown) + room // 12
        ranks = dict.fromkeys((*Rank.STATED, Rank.PERSONAL, Rank.DETAIL), most)
        facts, _, _ = await fact_store.ranked(memory.pool, pk, ranks)
        digest = Digest(layout.plan, pk, facts, [])
        digest.pack(
            block, digest.core + digest.lesser, room, lambda f: f.origin_seq < step.start and f.ref not in shown
        )
