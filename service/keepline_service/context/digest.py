"""Orders facts and summaries by their claim on room, and packs them into a block."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from msgspec.structs import replace

from keepline_service.context.blocks import Block, Line
from keepline_service.context.plan import Plan
from keepline_service.model import Fact, Message, Rank, Summary
from keepline_service.text import codes

# So many of the newest facts of a kind go ahead of the long tail of any other kind.
_FRESH_BINDING, _FRESH_IDENTIFIERS, _FRESH_INTENTS = 24, 6, 2
_SCANNED_CHARS = 20_000

Wanted = Callable[[Fact], bool]


class Digest:
    def __init__(
        self,
        plan: Plan,
        session_pk: int,
        own: Sequence[Fact],
        shared: Sequence[Fact],
        recent: Sequence[Message] = (),
    ) -> None:
        self._plan = plan
        self._session_pk = session_pk
        self._lines: dict[tuple[int, int, int], Line] = {}
        self._identifiers: dict[tuple[int, int], Fact] = {}

        # An identifier that keeps coming up is as fresh as its latest mention.
        seen = {code: m.seq for m in recent for code in codes(m.text[:_SCANNED_CHARS])}
        newest = sorted(own, key=lambda f: (-max(f.origin_seq, seen.get(f.value, 0)), f.id))
        by_slot = {fact.slot: fact for fact in reversed([*newest, *shared])}
        self.facts = [fact for fact in (*newest, *shared) if by_slot[fact.slot] is fact]

        def of(*ranks: int) -> list[Fact]:
            return [fact for rank in ranks for fact in self.facts if fact.rank == rank]

        binding = sorted(of(Rank.BINDING), key=lambda f: (f.extractor != "operator", f.kind != "promise"))
        identifiers, intents = of(Rank.USER_IDENTIFIER, Rank.IDENTIFIER), of(Rank.INTENT)
        # The first request says what the whole conversation is about.
        intents = intents[-1:] + intents[:-1]
        self.core = [
            *binding[:_FRESH_BINDING],
            *identifiers[:_FRESH_IDENTIFIERS],
            *intents[: _FRESH_INTENTS + 1],
            *binding[_FRESH_BINDING:],
            *identifiers[_FRESH_IDENTIFIERS:],
        ]
        self.from_tools = of(Rank.TOOL_IDENTIFIER)
        self.lesser = of(Rank.PREFERENCE, Rank.DETAIL) + intents[_FRESH_INTENTS + 1 :]

    def pack(self, block: Block, facts: Iterable[Fact], limit: int, wanted: Wanted, *, core: bool = False) -> None:
        """Adds the wanted facts that are not in the block yet, in order, until it holds `limit` tokens."""
        present = {fact for line in block.lines for fact in line.facts}
        missing = (fact for fact in facts if wanted(fact) and (fact.session_pk, fact.id) not in present)
        misses = 0
        for _, together in groupby(missing, _line_key):
            group = list(together)
            while group and not block.add(self._line(group, core), limit):
                del group[len(group) // 2 :]
            # One long fact must not keep short ones out, nor a full block cost a look at every fact.
            misses += not group
            if misses > 3:
                return

    def add_quotes(self, block: Block, limit: int) -> None:
        """Shows the words around the facts of the block, as far as `limit` allows."""
        for position, line in enumerate(block.lines):
            if line.core and len(line.facts) == 1 and (fact := self._identifiers.get(line.facts[0])):
                quoted = self._plan.type.facts([fact], self._session_pk, quoted=True)
                if block.tokens + quoted.tokens - line.tokens > limit:
                    return
                block.tokens += quoted.tokens - line.tokens
                block.lines[position] = quoted

    def _line(self, group: list[Fact], core: bool) -> Line:
        fact = group[0]
        key = (fact.session_pk, fact.id, len(group))
        if key not in self._lines:
            self._lines[key] = replace(self._plan.type.facts(group, self._session_pk), core=core)
            self._identifiers[fact.session_pk, fact.id] = fact
        return self._lines[key]


def pack_summaries(plan: Plan, block: Block, summaries: Iterable[Summary], limit: int) -> None:
    for summary in summaries:
        if not block.add(plan.type.summary(summary), limit):
            return


def _line_key(fact: Fact) -> object:
    """Identifiers that one tool result gave under one key share a line."""
    if fact.rank == Rank.TOOL_IDENTIFIER:
        return (fact.origin_seq, fact.key, fact.about)
    return (fact.session_pk, fact.id)
