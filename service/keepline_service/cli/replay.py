"""Restores exported facts by doing again what made them.

Appending brings the rules' facts back. Whether a fact supersedes or repeats another depends on which came first,
so the others are put between the same messages as before, which the order of their ids gives away.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from keepline import Fact, KeeplineError, Session
from keepline_service.cli.terminal import counted
from keepline_service.text import compact

_Identity = tuple[object, ...]


class Replay:
    def __init__(self, session: Session, facts: Iterable[Fact]) -> None:
        self._session = session
        self._wanted = sorted(facts, key=lambda fact: fact.id)
        self._identities = {fact.id: identity for identity, fact in _identified(self._wanted)}
        self._replaced: defaultdict[int, list[Fact]] = defaultdict(list)
        for fact in self._wanted:
            if fact.successor_session_id == fact.session_id:
                self._replaced[fact.successor_id].append(fact)
        self._stored: dict[_Identity, Fact] = {}
        self._read()

    def steps(self) -> Iterator[tuple[int, Callable[[], None]]]:
        """What to do, each with the message after which to do it."""
        seq = 0
        retracted: dict[tuple[str, ...], Fact] = {}
        for fact in self._wanted:
            # A retraction has no date. It comes as late as it can, or a message that only repeated the fact
            # while it stood would bring it back.
            claim = (fact.kind, fact.key, compact(fact.value), compact(fact.about))
            if earlier := retracted.pop(claim, None):
                yield max(seq, fact.origin_seq - (fact.extractor == "rules")), partial(self._retract, earlier)
            if fact.status == "retracted":
                retracted[claim] = fact
            seq = max(seq, fact.origin_seq)
            if fact.extractor != "rules":
                yield seq, partial(self._put, fact)

    def finish(self) -> list[str]:
        """Settles what is left once every message is in. Returns a warning for what could not be as it was."""
        self._read()
        for fact in self._wanted:
            if fact.status == "retracted" and self._copy(fact):
                self._retract(fact)
        # The rules may have changed since the export.
        for fact in self._wanted:
            self._put(fact)
        self._read()
        differing = []
        for fact in self._wanted:
            copy = self._copy(fact)
            if not copy or copy.status != fact.status:
                # Its successor may be in another session. Whatever the cause, it must not be shown as true.
                if copy and fact.status != "active" and (copy.status == "active" or fact.status == "retracted"):
                    copy = self._session.retract_fact(copy.id)
                if not copy or copy.status != fact.status:
                    differing.append(f"{fact.id} was {fact.status} and is {copy.status if copy else 'missing'}")
        if not differing:
            return []
        return [f"{counted(len(differing), 'fact')} could not be restored exactly: {'; '.join(differing)}"]

    def _read(self) -> None:
        self._stored = dict(_identified(self._session.facts(history=True, own_only=True)))

    def _copy(self, fact: Fact) -> Fact | None:
        return self._stored.get(self._identities[fact.id])

    def _find(self, fact: Fact) -> Fact | None:
        """As `_copy`, for a fact that an append may have made since the last read."""
        if fact.extractor == "rules" and not self._copy(fact):
            self._read()
        return self._copy(fact)

    def _retract(self, fact: Fact) -> None:
        if (copy := self._find(fact)) and copy.status != "retracted":
            self._stored[self._identities[fact.id]] = self._session.retract_fact(copy.id)

    def _put(self, fact: Fact) -> None:
        if self._copy(fact):
            return
        for old in self._replaced[fact.id]:
            if copy := self._find(old):
                self._send(fact, copy.id)
        if not self._copy(fact):
            self._send(fact, 0)

    def _send(self, fact: Fact, supersedes: int) -> None:
        with _unless_invalid():
            stored = self._session.put_fact(
                fact.kind,
                fact.key,
                fact.value,
                about=fact.about,
                quote=fact.quote,
                origin_seq=fact.origin_seq,
                supersedes=supersedes,
                scope=fact.scope,
                extractor=fact.extractor,
            )
            if _content(stored) == _content(fact):
                self._stored[self._identities[fact.id]] = stored


@contextmanager
def _unless_invalid() -> Iterator[None]:
    """The old fact may be superseded already. A fact that stays refused ends up in `finish`'s warning."""
    try:
        yield
    except KeeplineError as error:
        if error.reason not in ("INVALID_ARGUMENT", "LIMIT_EXCEEDED"):
            raise


def _content(fact: Fact) -> _Identity:
    return (fact.kind, fact.key, fact.value, fact.about, fact.origin_seq, fact.extractor)


def _identified(facts: Iterable[Fact]) -> Iterator[tuple[_Identity, Fact]]:
    """Ids differ between sessions. An operator can state the same fact again, so equal ones are numbered."""
    seen: Counter[_Identity] = Counter()
    for fact in facts:
        seen[_content(fact)] += 1
        yield (*_content(fact), seen[_content(fact)]), fact
