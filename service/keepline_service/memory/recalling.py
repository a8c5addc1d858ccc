"""Answers a build's `NeedRecall`: ranks what is out of view, in this session and the user's others, and fetches it."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keepline_service.context.blocks import Block, Line
from keepline_service.context.build import NeedRecall
from keepline_service.context.config import BuildConfig
from keepline_service.context.fact_packer import FactPacker
from keepline_service.context.state import LogTail, Recall
from keepline_service.facts import secrets
from keepline_service.memory.core import Memory
from keepline_service.memory.meaning import by_meaning
from keepline_service.memory.pacing import offload
from keepline_service.memory.ranking import rankings_for
from keepline_service.memory.session import Session
from keepline_service.model import Message, Rank, Utterance
from keepline_service.recall import postings, sizing
from keepline_service.recall.passages import WHOLE_CHARS, excerpt
from keepline_service.recall.postings import MessageRef, Place
from keepline_service.recall.query import Query
from keepline_service.recall.ranking import Ranking
from keepline_service.store import facts as fact_store
from keepline_service.store import recalled

# A recalled line is seldom shorter, so this bounds how many messages are fetched.
_LINE_TOKENS = 30
_MAX_LINES = 400
# Passages of long replies get this share of the room, apart from the best few hits, which come with more around them.
_PASSAGES_SHARE, _BEST_FEW = 0.15, 2
_PASSAGE_TOKENS = 120
_ROOM_FOR_MORE_AROUND = 10 * _PASSAGE_TOKENS
# A user's message comes back whole unless it would take more than this share of the room.
_ONE_MESSAGE_SHARE = 1 / 3
# So many of the best hits are followed up for a later message on the same thing, which has this share of their words.
_FOLLOWED_UP, _SAME_THING, _UPDATES_EACH = 3, 0.3, 2
# When recall makes room, the words of so many of the best hits are searched for too.
_HITS_THAT_LEND_WORDS = 3
# An overview spreads this share of the room over the conversation, and a look back gives this one to facts.
_OVERVIEW_SHARE, _LEFT_OUT_FACTS_SHARE = 0.7, 1 / 4
_OVERVIEW_LINE_TOKENS, _FACT_TOKENS = 50, 12
# So many user messages in a row are read as one.
_USER_RUN = 3
# Packing goes on past so many lines that are too long, since a shorter one may still fit.
_MISSES = 5
# A message this short, such as "yes", is never taken for a repeat.
_SHORT_ANSWER_BYTES = 24

Hit = tuple[Place, Utterance]


@dataclass(slots=True)
class Matches:
    """What the turn's user messages match, whether it is in view or not."""

    asked: list[Message]
    query: Query
    ranking: Ranking


async def find_matches(memory: Memory, session: Session, tail: LogTail) -> Matches | None:
    """None if there is nothing to search for. `tail` may end with messages that are still being stored."""
    if not (asked := _asked(tail)):
        return None
    query = Query.of_messages([message.prose for message in asked], asked[-1].created_at.date())
    if query.is_empty:
        return None
    unstored = tail.messages[len(tail.messages) - (tail.last_seq - session.tail.last_seq) :]
    (ranking,) = await _rank(memory, session, [query], asked[0].seq, unstored)
    return Matches(asked, query, ranking)


async def recall_for(
    memory: Memory, session: Session, config: BuildConfig, need: NeedRecall, begun: Awaitable[Matches | None] | None
) -> Recall:
    """`begun` is a call of `find_matches` that was started early."""
    tail, lines = session.tail, list[Line]()
    if not need.hides_something and not session.takes_from_others:
        note = "not needed: every message is in view"
    elif (matches := await (begun or find_matches(memory, session, tail))) is None:
        note = "not needed: the message has nothing to search for"
    elif max(need.spare, need.most) < _LINE_TOKENS:
        note = "no room"
    else:
        lines, note = await _Search(memory, session, config, need).run(matches)
    elsewhere = any(line.session_pk for line in lines)
    return Recall(tail.user_seq, config.fingerprint, tuple(lines), note, tail.user_revision if elsewhere else None)


def _asked(tail: LogTail) -> list[Message]:
    """The turn's latest user messages, oldest first."""
    asked: list[Message] = []
    for message in reversed(tail.messages):
        if message.turn != tail.last_turn or len(asked) == _USER_RUN:
            break
        if message.role == "user":
            asked.insert(0, message)
    return asked


async def _rank(
    memory: Memory, session: Session, queries: list[Query], asked_from: int, unstored: Sequence[Message] = ()
) -> list[Ranking]:
    """Leaves out the user's messages, which would match themselves, and the work since, which the ledger covers."""
    widely = session.takes_from_others
    return await rankings_for(memory, session, queries, with_others=widely, before=asked_from, unstored=unstored)


@dataclass(slots=True)
class _Search:
    memory: Memory
    session: Session
    config: BuildConfig
    need: NeedRecall

    async def run(self, matches: Matches) -> tuple[list[Line], str]:
        """The lines, best first, and a note for the report."""
        memory, session, need = self.memory, self.session, self.need
        asked, query, ranking = matches.asked, matches.query, matches.ranking
        similar: list[tuple[Place, float]] = []
        note = "lexical"
        mode = self.config.settings.recall
        if mode != "lexical" and need.hides_something and (query.asks or query.points_back or memory.embedder):
            text = "\n".join([self._without_secrets(message) for message in asked])
            guess, similar, note = await by_meaning(memory, session.pk, text, hyde=mode == "hyde")
            if guess:
                query = query.with_words_of(guess, asked[-1].created_at.date())
                (ranking,) = await _rank(memory, session, [query], asked[0].seq)
        strength = sizing.pull(query, ranking, self._in_view(ranking, need.checkpoint.start))
        if similar and query.asks:
            strength = max(strength, sizing.TAKES_THE_SPARE_ROOM)
        room = sizing.room_for(query, strength, need.spare, need.most)
        if room < _LINE_TOKENS:
            return [], f"{note}: nothing out of view matches well enough"

        if sizing.goes_wide(query, strength):
            ranking = await self._with_related(ranking, query, asked[0])
        ranking = ranking.with_meaning(similar).with_neighbours()
        # When older messages make way, those that match have to come back as lines.
        shown_from = need.always_shown_from if room > need.spare else need.checkpoint.start
        ranking = ranking.only(~self._in_view(ranking, shown_from))
        block = Block(self.config.writer)
        if query.points_back and self.config.settings.mode == "auto":
            await self._add_left_out_facts(block, int(room * _LEFT_OUT_FACTS_SHARE))
        if query.wants_overview:
            await self._add_overview(block, int(room * _OVERVIEW_SHARE))
        best = ranking.best(min(room // _LINE_TOKENS, _MAX_LINES), sizing.floor_for(query, strength))
        await self._add_hits(block, query, [place for place, _ in best], room)
        return block.lines, note if block.lines else f"{note}: nothing out of view matches"

    def _without_secrets(self, message: Message) -> str:
        seqs = secrets.seqs_before(message.seq)
        return secrets.masked(message, [one for one in self.session.tail.messages if one.seq in seqs]).prose

    async def _fetch(self, places: Sequence[Place]) -> dict[MessageRef, Utterance]:
        said = await recalled.at(self.memory.pool, self.session.pk, places)
        if self.session.unstored:
            said |= recalled.among_unstored(self.session.pk, self.session.unstored, places)
        return said

    async def _with_related(self, ranking: Ranking, query: Query, asked: Message) -> Ranking:
        best = [place for place, _ in ranking.best(_HITS_THAT_LEND_WORDS)]
        said = await self._fetch(best)
        words = [excerpt(said[at.message].text, query.terms, at.passage) for at in best if at.message in said]
        related = Query(Query.of(" ".join(words), asked.created_at.date()).terms, [])
        if not related.terms:
            return ranking
        return ranking.with_related(*await _rank(self.memory, self.session, [related], asked.seq))

    def _in_view(self, ranking: Ranking, start: int) -> NDArray[np.bool_]:
        """`start` is the seq from which every message counts as shown."""
        pk, need = self.session.pk, self.need
        shown = postings.between(ranking.places, pk, start)
        kept = need.checkpoint.keep if start == need.checkpoint.start else ()
        if earlier := [*self.config.pinned_seqs, *kept]:
            shown |= ranking.among(pk, earlier)
        return shown & ~ranking.among(pk, need.shortened) if need.shortened else shown

    async def _add_hits(self, block: Block, query: Query, places: list[Place], room: int) -> None:
        most_passages = _BEST_FEW + int(room * _PASSAGES_SHARE) // _PASSAGE_TOKENS
        passages = [place for place in places if place.passage][:most_passages]
        places = [place for place in places if not place.passage or place in passages]
        said = await self._fetch(places)
        hits = [(place, said[place.message]) for place in places if place.message in said]
        hits = _without_repeats(await self._with_updates(hits))
        chars = sum([len(one.text) for _, one in hits])
        await offload(chars, lambda: self._pack(block, query, hits, room))

    async def _with_updates(self, hits: list[Hit]) -> list[Hit]:
        """Puts before each of the best hits what the user said later on the same thing, so it never comes alone."""
        followed = [(place, one) for place, one in hits[: 2 * _FOLLOWED_UP] if one.role == "user"][:_FOLLOWED_UP]
        later: dict[Place, list[Place]] = {}
        queries = [Query.of(one.text[:WHOLE_CHARS], one.day) for _, one in followed]
        rankings = await _rank(self.memory, self.session, queries, self.session.tail.user_seq) if queries else []
        for (place, _), ranking in zip(followed, rankings, strict=True):
            whole = ranking.places % (1 << postings.PASSAGE_BITS) == 0
            same_thing = ranking.only(whole & (ranking.places > place.number) & (ranking.coverage >= _SAME_THING))
            later[place] = [found for found, _ in same_thing.best(2 * _UPDATES_EACH)]
        known = {place.message: one for place, one in hits}
        if missing := [place for places in later.values() for place in places if place.message not in known]:
            known |= await self._fetch(missing)
        ordered: dict[MessageRef, Hit] = {}
        for place, one in hits:
            updates = [
                (at, known[at.message])
                for at in later.get(place, ())
                if at.message in known and known[at.message].role == "user"
            ]
            for at, found in (*updates[:_UPDATES_EACH], (place, one)):
                ordered.setdefault(at.message, (at, found))
        return list(ordered.values())

    def _pack(self, block: Block, query: Query, hits: Sequence[Hit], room: int) -> None:
        writer, wanted, misses = self.config.writer, set(query.terms), 0
        present = {(line.session_pk or self.session.pk, line.seq) for line in block.lines if line.zone == "recall"}
        for position, (place, said) in enumerate(hits):
            if place.message in present:
                continue
            line = None
            # A text with twice as many characters as the room has tokens is over its share, and is not worth counting.
            if said.role == "user" and len(said.text) < room * 2:
                line = writer.recalled(said, said.text, self.session.pk)
            if line is None or line.tokens > max(room * _ONE_MESSAGE_SHARE, _PASSAGE_TOKENS):
                around = 1 if position < _BEST_FEW and room > _ROOM_FOR_MORE_AROUND else 0
                words = excerpt(said.text, wanted, place.passage, around=around)
                line = writer.recalled(said, words, self.session.pk)
            if not block.add(line, room):
                misses += 1
                if misses > _MISSES:
                    return

    async def _add_overview(self, block: Block, room: int) -> None:
        """The user's messages, evenly over what is out of view; or, if nothing is, how their latest sessions began."""
        pool, session, count = self.memory.pool, self.session, max(room // _OVERVIEW_LINE_TOKENS, 1)
        if self.need.hides_something:
            places = await recalled.spread(pool, session.pk, self.need.always_shown_from - 1, count)
        else:
            places = await recalled.openings(pool, session.ref.tenant, session.user_id, session.pk, count)
        said = await recalled.at(pool, session.pk, places)
        # Sorting by reversed bits gives 0, 4, 2, 6, 1, 5…, which stays spread out wherever the room ends.
        order = sorted(range(len(places)), key=lambda position: f"{position:016b}"[::-1])
        limit = block.tokens + room
        for place in (places[position] for position in order):
            if one := said.get(place.message):
                block.add(self.config.writer.recalled(one, excerpt(one.text, (), 1), session.pk), limit)

    async def _add_left_out_facts(self, block: Block, room: int) -> None:
        checkpoint, pk = self.need.checkpoint, self.session.pk
        if any(omission.subject == "facts" for omission in checkpoint.omissions):
            shown = {fact for line in checkpoint.lines for fact in line.facts}
            ranks = dict.fromkeys((*Rank.STATED, Rank.DETAIL), len(shown) + room // _FACT_TOKENS)
            facts, _ = await fact_store.ranked(self.memory.pool, pk, ranks)
            packer = FactPacker(self.config, pk, facts, [])
            packer.pack(
                block,
                packer.core + packer.lesser,
                room,
                lambda f: f.origin_seq < checkpoint.start and f.ref not in shown,
            )


def _without_repeats(hits: list[Hit]) -> list[Hit]:
    """Words that were said many times come back once, as last said. A short answer means something else each time."""
    latest: dict[object, Hit] = {}
    for place, one in hits:
        words = (one.role, one.name, one.text) if len(one.text.encode()) > _SHORT_ANSWER_BYTES else place
        if words not in latest or (one.created_at, place) > (latest[words][1].created_at, latest[words][0]):
            latest[words] = place, one
    return list(latest.values())
