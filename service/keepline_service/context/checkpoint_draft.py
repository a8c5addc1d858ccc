"""A checkpoint in the making: the bookkeeping under `policy`.

Which facts need a line depends on which messages stay, and the messages get what the facts leave. So the policy only
reserves room for lines, as if none of their messages stayed, and `finish` then fills that room with those still needed.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from keepline_service.context.blocks import Block, Line
from keepline_service.context.cache import TextCache
from keepline_service.context.config import BuildConfig
from keepline_service.context.documents import Documents
from keepline_service.context.exchanges import Grouper
from keepline_service.context.fact_packer import FactPacker
from keepline_service.context.ledger import Ledger
from keepline_service.context.ledger_lines import ledger_lines
from keepline_service.context.rendering import stand_in_tokens
from keepline_service.context.report import KEPT_FREE, Omission
from keepline_service.context.selection import Selection
from keepline_service.context.state import Checkpoint, History, LogTail
from keepline_service.context.window import Window
from keepline_service.model import REMEMBERED, Fact, Rank
from keepline_service.text import codes

_OLDER_SHARED = Omission(
    "facts", "left_out", f"only the newest {Rank.SHARED} of a kind come from other sessions", count=0
)


class CheckpointDraft:
    def __init__(self, config: BuildConfig, tail: LogTail, history: History, ledger: Ledger, cache: TextCache) -> None:
        self.config, self.tail, self.history, self.ledger, self._cache = config, tail, history, ledger, cache
        self.documents = Documents(tail.documents, config)
        self.window = Selection(config, cache)
        self._exchanges = Grouper(tail.messages).exchanges
        first_turn = tail.last_turn - config.raw_turns + 1 if config.raw_turns else 0
        # The exchanges that may stay.
        self.newest_first = [exchange for exchange in reversed(self._exchanges) if exchange.turn >= first_turn]
        shared = tail.shared if config.remembers else []
        self.facts = FactPacker(config, tail.session_pk, history.facts, shared, tail.messages)
        self._blank = Checkpoint(
            config.fingerprint,
            tail.last_seq,
            tail.last_fact,
            first_fact=tail.last_fact + 1,
            shared_facts=frozenset(ref for fact in tail.shared for ref in fact.refs),
            shared_digest=tail.shared_digest,
            omissions=(_OLDER_SHARED,) if Rank.SHARED in Counter(fact.rank for fact in shared).values() else (),
        )
        # What the window and the memory block's lines may take together.
        self._room = config.room
        self._turn_has_a_frame = False
        self.reserve_for_turn(self.documents.required_tokens, required=True)
        self._has_a_block = True
        self._reserved_facts = Block(config.writer)
        self._for_identifiers = self._for_ledger = self._for_ledger_details = self._for_lesser = self._for_summaries = 0

    @property
    def free(self) -> int:
        reserved = self._reserved_facts.tokens + self._for_ledger + self._for_lesser + self._for_summaries
        return self._room - self.window.tokens - reserved

    def share(self, share: float) -> int:
        return int(self.config.room * share)

    def free_below(self, fill: float) -> int:
        """What can be added before the room is that full. With a cap on turns the window never grows, so all of it."""
        return self.free if self.config.raw_turns else max(self.free - int(self._room * (1 - fill)), 0)

    def with_every_message(self, for_core: float, for_lesser: float, *, leaving: int) -> Checkpoint | None:
        """The checkpoint that leaves no message out and `leaving` tokens free for recall, if there is one."""
        config, tail, must = self.config, self.tail, self.config.settings.mode == "full"
        if tail.floor > 1 and must:
            raise config.overflow(max(tail.history_tokens, config.room + 1), "the whole history")
        if tail.floor > 1 or 0 < config.raw_turns < tail.last_turn:
            return None
        window = Window(config, self._blank, self._cache)
        window.extend(tail.messages)
        left = self._room - window.total_tokens
        if left < 0 and must:
            raise config.overflow(config.room - left, "the whole history")

        block, frame = Block(config.writer), config.writer.frame
        limit = left - frame if must else self.share(for_core)
        self.facts.pack(block, self.facts.core, limit, self._has_no_message)
        limit = limit if must else min(limit, block.tokens + self.share(for_lesser))
        self.facts.pack(block, self.facts.lesser + self.facts.trivia, limit, self._has_no_message)
        left -= block.tokens + frame if block.lines else 0
        for_turn = self.documents.claim_with_state() + (leaving + frame if leaving else 0)
        if left < for_turn and not must:
            return None
        omissions = self._facts_left_out(block, list(filter(self._has_no_message, self.facts.all)), more=False)
        return replace(self._blank, lines=tuple(block.lines), omissions=(*self._blank.omissions, *omissions))

    def keep_required(self, for_facts: float) -> None:
        """Pinned messages, the latest user message and the latest tool step. Only that step's tool text may shrink."""
        config, window, user_seq = self.config, self.window, self.tail.user_seq
        closing = stand_in_tokens(config, None, self._exchanges[-1] if self._exchanges else None)
        self._room -= closing
        for exchange in self._exchanges:
            if exchange.seq in config.pinned_seqs or (exchange.from_user and exchange.seq == user_seq):
                window.keep(exchange)
        steps = [one for one in self._exchanges if one.calls and one.last_seq >= user_seq]
        step = max(steps, key=lambda exchange: exchange.last_seq, default=None)
        if step and window.is_whole(step):
            step = None
        required = [one.exchange for one in window.kept.values()] + ([step] if step else [])
        first = min(required, key=lambda exchange: exchange.seq, default=None)
        opening = stand_in_tokens(config, first, None) - stand_in_tokens(config, None, None)
        if (lacking := (window.cost(step, 0) if step else 0) + opening - self.free) > 0:
            raise config.overflow(config.room + lacking)

        frame = config.writer.frame + config.writer.incomplete_notice
        if step:
            needed, limit = Block(config.writer), int(self.free * for_facts)
            self.facts.pack(needed, self.facts.core, limit, self._is_earlier)
            self.facts.list_identifiers(needed, limit, self._is_earlier)
            window.keep(step, window.limit_to_fit(step, self.free - frame - needed.tokens))
        self._has_a_block = frame <= self.free
        self._room = self._room - frame if self._has_a_block else window.tokens

    def reserve_for_turn(self, tokens: int, *, required: bool = False) -> None:
        """Keeps room free for the turn's own block: documents, working state or recall."""
        if tokens:
            tokens += 0 if self._turn_has_a_frame else self.config.writer.frame
            self._turn_has_a_frame = True
            self._room -= tokens if required else min(tokens, self.free)

    def reserve_state(self, most: int) -> None:
        if (line := self.config.state_line) and line.tokens + self.config.writer.frame <= most:
            self.reserve_for_turn(line.tokens)

    def reserve_facts(self, facts: Sequence[Fact], more: int, *, all_or_none: bool = False) -> None:
        limit = self._reserved_facts.tokens + more
        if not all_or_none or self.facts.fit(self._reserved_facts, facts, limit, self._is_earlier):
            self.facts.pack(self._reserved_facts, facts, limit, self._is_earlier)

    def reserve_identifiers(self, most: int) -> None:
        before = self._reserved_facts.tokens
        self.facts.list_identifiers(self._reserved_facts, before + most, self._is_earlier)
        self._for_identifiers = self._reserved_facts.tokens - before

    def reserve_ledger(self, most: int, most_with_details: int) -> None:
        self._for_ledger_details = min(most, most_with_details)
        self._for_ledger = self.config.writer.cost(self._ledger_lines(most)[0])

    def lesser_facts_want(self, most: int) -> int:
        block = self._reserved_facts.copy()
        self.facts.pack_lesser(block, block.tokens + most, self._is_earlier)
        return block.tokens - self._reserved_facts.tokens

    def summaries_want(self) -> int:
        return self.config.writer.cost([self.config.writer.summary(summary) for summary in self.history.summaries])

    def reserve_lesser(self, for_facts: int, for_summaries: int) -> None:
        self._for_lesser, self._for_summaries = for_facts, for_summaries

    def finish(self) -> Checkpoint:
        tail, kept = self.tail, self.window.kept
        left_out = [exchange for exchange in self._exchanges if exchange.seq not in kept]
        after = left_out[-1].seq if left_out else 0
        start = 1
        if after or tail.floor > 1:
            unbroken_from = next((one.seq for one in self._exchanges if one.seq > after), tail.last_seq + 1)
            start = max(tail.floor, unbroken_from)
        keep = sorted({seq for one in kept.values() if one.exchange.seq < start for seq in one.exchange.seqs})
        lines, omissions = self._block(start)
        # The block goes after the user's message only if the list opens with a user's anyway, and goes on after it.
        in_a_loop = tail.user_seq < start <= tail.last_seq and self._has_a_block and kept[min(kept)].exchange.from_user
        return replace(
            self._blank,
            start=start,
            keep=tuple(keep),
            limits=self.window.limits,
            lines=lines,
            block_after=tail.user_seq if in_a_loop else 0,
            incomplete=self._has_a_block and start > 1,
            omissions=(*self._blank.omissions, *omissions),
            first_fact=min(
                [self._blank.first_fact, *(fact.id for fact in self.history.facts if fact.origin_seq >= start)]
            ),
        )

    def _block(self, start: int) -> tuple[tuple[Line, ...], list[Omission]]:
        facts, writer = self.facts, self.config.writer
        by_seq = {seq: one for one in self.window.kept.values() for seq in one.exchange.seqs}
        in_results = set(codes("\n".join([result for one in self.window.kept.values() for result in one.results])))

        def is_visible(fact: Fact) -> bool:
            if self._has_no_message(fact) or (rendered := by_seq.get(fact.origin_seq)) is None:
                return False
            return not rendered.omissions or any(fact.value in text for text in rendered.results)

        def needs_a_line(fact: Fact) -> bool:
            if fact.rank == Rank.LISTED and fact.value in in_results and not fact.subject.text:
                return False
            return not is_visible(fact) or not all(map(is_visible, fact.later))

        block, most = Block(writer), self._room - self.window.tokens
        ledger, calls_left_out = self._ledger_lines(self._for_ledger)
        for line in ledger:
            block.add(line, most)
        for_facts = min(block.tokens + self._reserved_facts.tokens + self._for_lesser, most)
        facts.pack(block, facts.core, for_facts - self._for_identifiers, needs_a_line)
        facts.list_identifiers(block, min(block.tokens + self._for_identifiers, most), needs_a_line)
        facts.pack_lesser(block, for_facts, needs_a_line)
        omissions = self._facts_left_out(
            block, list(filter(needs_a_line, facts.all)), more=bool(self.history.partial_ranks)
        )
        if calls_left_out:
            omissions.append(
                Omission("ledger", "left_out", KEPT_FREE, min(calls_left_out), max(calls_left_out), len(calls_left_out))
            )

        summaries = [one for one in self.history.summaries if one.first_seq < start and one.first_seq not in by_seq]
        # A share that is too small for any summary is stretched to the latest one, up to a third of what is left.
        least = writer.cost([writer.summary(summaries[0])]) if summaries and self._for_summaries else 0
        stretched = block.tokens + min(least, (most - block.tokens) // 3)
        limit = min(max(for_facts + self._for_summaries, stretched), most)
        while summaries and block.add(writer.summary(summaries[0]), limit):
            del summaries[0]
        if summaries:
            omissions.append(Omission("summaries", "left_out", KEPT_FREE, 1, summaries[0].last_seq, len(summaries)))
        return tuple(block.lines), omissions

    def _ledger_lines(self, limit: int) -> tuple[list[Line], list[int]]:
        if not self.config.remembers:
            return [], []
        return ledger_lines(self.ledger, self.config.writer, self.window, limit, min(limit, self._for_ledger_details))

    def _has_no_message(self, fact: Fact) -> bool:
        """It, or its later words, came from an operator, a note or another session, so no message stands in for it."""
        return any(
            one.extractor in ("operator", REMEMBERED) or one.session_pk != self.tail.session_pk
            for one in (fact, *fact.later)
        )

    def _is_earlier(self, fact: Fact) -> bool:
        return fact.origin_seq != self.tail.user_seq or self._has_no_message(fact)

    @staticmethod
    def _facts_left_out(block: Block, wanted: Sequence[Fact], *, more: bool) -> list[Omission]:
        """`more` means that there are older facts, which were not even read."""
        present = block.facts
        seqs = [fact.origin_seq for fact in wanted if fact.ref not in present]
        reason = f"{KEPT_FREE}; there are older ones too" if more else KEPT_FREE
        return [Omission("facts", "left_out", reason, 1 if more else min(seqs), max(seqs), len(seqs))] if seqs else []
