"""Orders facts by their claim on room, and packs them into a block."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, zip_longest

from keepline_service.context.blocks import Block, Line
from keepline_service.context.config import BuildConfig
from keepline_service.model import NOBODY, Fact, FactRef, Message, Rank
from keepline_service.text import codes

# So many of the newest facts of each sort go ahead of the long tail of any other.
_FRESH_BINDING = 24
_FRESH_IDENTIFIERS = 6
_FRESH_UPDATES = 6
_FRESH_REQUESTS = 2
_FRESH_INSTRUCTIONS = 2
_FRESH_UNNAMED_STATUSES = 2
# With less room than this for each identifier, the older ones that the assistant gave share lines, so many to a line.
_ROOM_PER_IDENTIFIER, _IDENTIFIERS_PER_LINE = 80, 8
# So much of each recent message is searched for identifiers that come up again.
_SCANNED_CHARS = 20_000
# Roughly what a list of identifiers costs before its first value.
_LABEL_TOKENS = 14
# Packing goes on past so many facts that are too long, since a shorter one may still fit.
_MISSES = 3

Wanted = Callable[[Fact], bool]


class FactPacker:
    """`core`, `lesser` and `trivia` are in order of their claim on room. `core` starts with `firm`."""

    def __init__(
        self,
        config: BuildConfig,
        session_pk: int,
        own: Sequence[Fact],
        shared: Sequence[Fact],
        recent: Sequence[Message] = (),
    ) -> None:
        self._writer = config.writer
        self._session_pk = session_pk
        self._lines: dict[FactRef, tuple[Fact, Line]] = {}
        self.all = _newest_first(own, shared, recent)
        by_rank: list[list[Fact]] = [[] for _ in Rank.ALL]
        for fact in self.all:
            # A line that carries later words has the better rank of the two.
            by_rank[min([fact.rank, *(one.rank for one in fact.later[:1] if one.is_sentence)])].append(fact)

        # Promises and constraints take turns, so that many of one kind cannot push out the few of the other.
        pairs = zip_longest(by_rank[Rank.PROMISE], by_rank[Rank.CONSTRAINT])
        binding, older_binding = _split([fact for pair in pairs for fact in pair if fact], _FRESH_BINDING)
        contact, older_contact = _split(by_rank[Rank.CONTACT], _FRESH_IDENTIFIERS)
        updates, older_updates = _split(sorted(by_rank[Rank.UPDATE], key=lambda f: f.scope != "user"), _FRESH_UPDATES)
        identifiers, older_identifiers = _split(
            by_rank[Rank.USER_IDENTIFIER] + by_rank[Rank.IDENTIFIER], _FRESH_IDENTIFIERS
        )
        # The first request and the first instructions say what the whole conversation is about.
        requests, older_requests = _first_and_latest(by_rank[Rank.INTENT], 1, _FRESH_REQUESTS)
        instructions, older_instructions = _first_and_latest(
            by_rank[Rank.INSTRUCTION], _FRESH_INSTRUCTIONS, _FRESH_INSTRUCTIONS
        )
        # The statuses of things that people have named come first, with the newest few of the others.
        named = {fact.value for fact in identifiers + older_identifiers}
        by_name = sorted(by_rank[Rank.STATUS], key=lambda fact: fact.subject_value not in named)
        fresh = sum(fact.subject_value in named for fact in by_name) + _FRESH_UNNAMED_STATUSES
        statuses, older_statuses = _split(by_name, min(fresh, _FRESH_IDENTIFIERS))

        crowded = len(older_identifiers) * _ROOM_PER_IDENTIFIER > config.room
        self._sharing = _sharing_lines(older_identifiers) if crowded else {}
        # Sharing a line, an identifier costs so little that it comes before any sentence that is not binding.
        cheap = [fact for fact in older_identifiers if fact.ref in self._sharing]
        older_identifiers = [fact for fact in older_identifiers if fact.ref not in self._sharing]
        self.firm = (
            by_rank[Rank.OPERATOR]
            + contact
            + updates
            + binding
            + identifiers
            + cheap
            + requests
            + instructions
            + statuses
            + older_binding
        )
        # An old request and the words that changed it leave together, so neither misleads.
        changed_requests = [fact for fact in older_updates if fact.kind == "intent" and fact.scope == "session"]
        older_updates = [fact for fact in older_updates if fact.kind != "intent" or fact.scope != "session"]
        self.core = self.firm + older_contact + older_identifiers + older_updates
        self.lesser = older_instructions + by_rank[Rank.PERSONAL] + by_rank[Rank.DETAIL] + changed_requests
        self.trivia = older_requests + by_rank[Rank.AMOUNT] + older_statuses
        self._listed = by_rank[Rank.LISTED]

    def pack(self, block: Block, facts: Iterable[Fact], limit: int, wanted: Wanted) -> None:
        """Adds the wanted facts that are not in the block yet, in order, until it holds `limit` tokens."""
        misses = 0
        for line in self._missing(block, facts, wanted):
            if not block.add(line, limit):
                misses += 1
                if misses > _MISSES:
                    return

    def fit(self, block: Block, facts: Iterable[Fact], limit: int, wanted: Wanted) -> bool:
        """Whether `pack` would find room for all of them."""
        trial = block.copy()
        return all(trial.add(line, limit) for line in self._missing(block, facts, wanted))

    def pack_lesser(self, block: Block, limit: int, wanted: Wanted) -> None:
        """Fills the block up with what is nice to have. Quotes get at most half before the identifiers have theirs."""
        self.pack(block, self.lesser, limit, wanted)
        self._add_quotes(block, (block.tokens + limit) // 2)
        self.list_identifiers(block, limit, wanted)
        self._add_quotes(block, limit)
        self.pack(block, self.trivia, limit, wanted)

    def pack_all(self, block: Block, limit: int) -> int:
        """Returns how many facts found no room."""
        self.pack(block, self.core + self.lesser + self.trivia, limit, lambda _: True)
        self.list_identifiers(block, limit, lambda _: True)
        return len({fact.ref for fact in self.all} - block.facts)

    def list_identifiers(self, block: Block, limit: int, wanted: Wanted) -> None:
        """Adds the freshest identifiers that nobody gave a meaning to, as one line for each key and subject."""
        present, room = block.facts, limit - block.tokens
        groups: dict[tuple[str, str, str], list[Fact]] = {}
        # The keys take turns, so that one long search result cannot push out every other kind.
        places: defaultdict[str, Iterator[int]] = defaultdict(count)
        missing = [fact for fact in self._listed if fact.ref not in present and wanted(fact)]
        for fact in sorted(missing, key=lambda fact: next(places[fact.key])):
            key = (fact.source, fact.key, fact.subject.text)
            room -= self._writer.count(fact.value) + 1
            room -= 0 if key in groups else _LABEL_TOKENS + self._writer.count(fact.subject.text)
            if room < 0:
                break
            groups.setdefault(key, []).append(fact)
        for group in groups.values():
            while group and not block.add(self._writer.facts(group, self._session_pk), limit):
                # The line is too long, so it loses its last quarter.
                del group[len(group) * 3 // 4 :]

    def _add_quotes(self, block: Block, limit: int) -> None:
        """Shows the words around the facts of the block, as far as `limit` allows."""
        for line in list(block.lines):
            fact, plain = self._lines.get(line.facts[0], (None, None)) if line.facts else (None, None)
            if fact and line == plain and fact.quote != fact.value:
                quoted = self._writer.facts([fact], self._session_pk, quoted=True)
                if not block.swap(line, quoted, limit):
                    return

    def _missing(self, block: Block, facts: Iterable[Fact], wanted: Wanted) -> Iterator[Line]:
        present = block.facts
        for fact in facts:
            if (ref := fact.ref) in present or not wanted(fact):
                continue
            if ref in self._sharing:
                together = [one for one in self._sharing[ref] if one.ref not in present and wanted(one)]
                present.update(one.ref for one in together)
                yield self._writer.facts(together, self._session_pk)
                continue
            if ref not in self._lines:
                self._lines[ref] = (fact, self._writer.facts([fact], self._session_pk))
            yield self._lines[ref][1]


def _newest_first(own: Sequence[Fact], shared: Sequence[Fact], recent: Sequence[Message]) -> list[Fact]:
    """The facts that get a line. One that is the later words of another is shown in that one's line instead."""
    # An identifier that keeps coming up is as fresh as its latest mention.
    has_values = any(fact.kind == "entity" for fact in own)
    mentioned = {code: m.seq for m in recent for code in codes(m.text[:_SCANNED_CHARS])} if has_values else {}
    facts = sorted(own, key=lambda fact: (-max(fact.origin_seq, mentioned.get(fact.value, 0)), fact.id))
    slots = {fact.slot for fact in own}
    for fact in shared:
        if fact.slot not in slots:
            facts.append(fact)
            slots.add(fact.slot)
    following = {one.ref for fact in facts for one in fact.later}
    carried = {
        one.ref
        for fact in facts
        if fact.ref not in following
        for one in fact.later[:1]
        if one.is_sentence and one.scope == "session"
    }
    return [fact for fact in facts if fact.ref not in carried and fact.rank != Rank.REMARK]


def _split(facts: list[Fact], fresh: int) -> tuple[list[Fact], list[Fact]]:
    return facts[:fresh], facts[fresh:]


def _first_and_latest(facts: list[Fact], first: int, latest: int) -> tuple[list[Fact], list[Fact]]:
    """From facts that are newest first: those at both ends, and those between."""
    return facts[latest:][-first:] + facts[:latest], facts[latest:][:-first]


def _sharing_lines(identifiers: list[Fact]) -> dict[FactRef, list[Fact]]:
    """For each plain identifier of the assistant's, all those in its line."""
    by_key: dict[str, list[Fact]] = {}
    for fact in identifiers:
        if fact.rank == Rank.IDENTIFIER and fact.subject == NOBODY and not fact.later and fact.key != "address":
            by_key.setdefault(fact.key, []).append(fact)
    lines = (
        some[at : at + _IDENTIFIERS_PER_LINE]
        for some in by_key.values()
        for at in range(0, len(some), _IDENTIFIERS_PER_LINE)
    )
    return {fact.ref: line for line in lines for fact in line}
