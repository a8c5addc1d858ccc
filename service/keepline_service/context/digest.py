"""Orders facts by their claim on room, and packs them into a block."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, zip_longest

from msgspec.structs import replace

from keepline_service.context.blocks import Block, Line
from keepline_service.context.plan import Plan
from keepline_service.model import Fact, Message, Rank
from keepline_service.text import codes

# So many of the newest facts of a kind go ahead of the long tail of any other kind.
_FRESH_BINDING, _FRESH_IDENTIFIERS, _FRESH_INTENTS, _FRESH_UPDATES, _FRESH_INSTRUCTIONS = 24, 6, 2, 6, 2
_SCANNED_CHARS = 20_000
_LABEL_TOKENS = 14

Wanted = Callable[[Fact], bool]


class Digest:
    def __init__(
        self, plan: Plan, session_pk: int, own: Sequence[Fact], shared: Sequence[Fact], recent: Sequence[Message] = ()
    ) -> None:
        self._type = plan.type
        self._session_pk = session_pk
        self._lines: dict[tuple[int, int], tuple[Fact, Line]] = {}

        # An identifier that keeps coming up is as fresh as its latest mention.
        listed = any(fact.kind == "entity" for fact in own)
        seen = {code: m.seq for m in recent for code in codes(m.text[:_SCANNED_CHARS])} if listed else {}
        own = [fact for fact in own if fact.rank != Rank.REMARK]
        self.facts = sorted(own, key=lambda f: (-max(f.origin_seq, seen.get(f.value, 0)), f.id))
        slots = {fact.slot for fact in own}
        for fact in shared:
            if fact.slot not in slots:
                self.facts.append(fact)
                slots.add(fact.slot)
        by_rank: list[list[Fact]] = [[] for _ in Rank.ALL]
        # Later words are shown in the line of the fact that they are about, which then has the better rank of the two.
        following = {one.ref for fact in self.facts for one in fact.later}
        carried = {one.ref for fact in self.facts if fact.ref not in following for one in fact.later if one.is_sentence}
        self.facts = [fact for fact in self.facts if fact.ref not in carried] if carried else self.facts
        for fact in self.facts:
            by_rank[
                min([fact.rank, *(one.rank for one in fact.later if one.is_sentence)]) if fact.later else fact.rank
            ].append(fact)

        # Promises and constraints take turns, so that many of one kind cannot push out the few of the other.
        pairs = zip_longest(by_rank[Rank.PROMISE], by_rank[Rank.CONSTRAINT])
        binding = [fact for pair in pairs for fact in pair if fact]
        contact, updates = by_rank[Rank.CONTACT], by_rank[Rank.UPDATE]
        identifiers = by_rank[Rank.USER_IDENTIFIER] + by_rank[Rank.IDENTIFIER]
        # The first request says what the whole conversation is about.
        intents = by_rank[Rank.INTENT][-1:] + by_rank[Rank.INTENT][:-1]
        newest, older = by_rank[Rank.INSTRUCTION][:_FRESH_INSTRUCTIONS], by_rank[Rank.INSTRUCTION][_FRESH_INSTRUCTIONS:]
        instructions = newest + older[::-1]
        named = {fact.value for fact in identifiers}
        statuses = sorted(by_rank[Rank.STATUS], key=lambda f: f.subject_value not in named)
        fresh = min(sum(fact.subject_value in named for fact in statuses) + 2, _FRESH_IDENTIFIERS)
        self.firm = [
            *by_rank[Rank.OPERATOR],
            *contact[:_FRESH_IDENTIFIERS],
            *updates[:_FRESH_UPDATES],
            *binding[:_FRESH_BINDING],
            *identifiers[:_FRESH_IDENTIFIERS],
            *intents[: _FRESH_INTENTS + 1],
            *instructions[: 2 * _FRESH_INSTRUCTIONS],
            *statuses[:fresh],
            *binding[_FRESH_BINDING:],
        ]
        # On a turn that needs recall, older identifiers make way: recall can find any of them again.
        self.core = self.firm + contact[_FRESH_IDENTIFIERS:] + identifiers[_FRESH_IDENTIFIERS:]
        self.lesser = (
            updates[_FRESH_UPDATES:]
            + instructions[2 * _FRESH_INSTRUCTIONS :]
            + by_rank[Rank.PERSONAL]
            + by_rank[Rank.DETAIL]
        )
        self.trivia = intents[_FRESH_INTENTS + 1 :] + by_rank[Rank.AMOUNT] + statuses[fresh:]
        self._listed = by_rank[Rank.LISTED]

    def pack(self, block: Block, facts: Iterable[Fact], limit: int, wanted: Wanted, *, core: bool = False) -> None:
        """Adds the wanted facts that are not in the block yet, in order, until it holds `limit` tokens."""
        misses = 0
        for line in self._missing(block, facts, wanted):
            # One long fact must not keep short ones out, nor a full block cost a look at every fact.
            misses += not block.add(replace(line, core=True) if core else line, limit)
            if misses > 3:
                return

    def fit(self, block: Block, facts: Iterable[Fact], limit: int, wanted: Wanted) -> bool:
        """Whether `pack` would find room for all of them."""
        trial = block.copy()
        return all(trial.add(line, limit) for line in self._missing(block, facts, wanted))

    def list_identifiers(self, block: Block, limit: int, wanted: Wanted, *, core: bool = False) -> None:
        """Adds the freshest identifiers that nobody gave a meaning to, as one line for each key and owner."""
        present, room = block.facts, limit - block.tokens
        groups: dict[tuple[str, str, str], list[Fact]] = {}
        # The keys take turns, so that one long search result cannot push out every other kind.
        places: defaultdict[str, Iterator[int]] = defaultdict(count)
        missing = [fact for fact in self._listed if fact.ref not in present and wanted(fact)]
        for fact in sorted(missing, key=lambda fact: next(places[fact.key])):
            key = (fact.source, fact.key, fact.subject.text)
            room -= (
                self._type.count(fact.value) + 1 + (0 if key in groups else _LABEL_TOKENS + len(fact.subject.text) // 3)
            )
            if room < 0:
                break
            groups.setdefault(key, []).append(fact)
        for group in groups.values():
            while group and not block.add(self._type.facts(group, self._session_pk, core=core), limit):
                del group[len(group) * 3 // 4 :]

    def add_quotes(self, block: Block, limit: int) -> None:
        """Shows the words around the facts of the block, as far as `limit` allows."""
        for position, line in enumerate(block.lines):
            fact, _ = self._lines.get(line.facts[0], (None, None))
            if fact and fact.quote != fact.value:
                quoted = self._type.facts([fact], self._session_pk, core=line.core, quoted=True)
                if block.tokens + quoted.tokens - line.tokens > limit:
                    return
                block.tokens += quoted.tokens - line.tokens
                block.lines[position] = quoted

    def _missing(self, block: Block, facts: Iterable[Fact], wanted: Wanted) -> Iterator[Line]:
        present = block.facts
        for fact in facts:
            if (ref := fact.ref) not in present and wanted(fact):
                if ref not in self._lines:
                    self._lines[ref] = (fact, self._type.facts([fact], self._session_pk, core=False))
                yield self._lines[ref][1]
