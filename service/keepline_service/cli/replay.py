"""Restores exported facts by doing again what made them.

Appending brings the rules' facts back. Whether a fact supersedes or repeats another depends on which came first,
so the others are put between the same messages as before, which the order of their ids gives away.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from keepline import Fact, KeeplineError, Session
from keepline_service.cli.terminal import counted
from keepline_service.facts.secrets import MASK
from keepline_service.text import compact

_Identity = tuple[object, ...]


class Replay:
    def __init__(self, session: Session, facts: Iterable[Fact]) -> None:
        self._session = session
        self._wanted = sorted(facts, key=lambda fact: fact.id)
        self._identities = {fact.id: identity for identity, fact in _identified(self._wanted)}
        self._replaced: defaultdict[int, list[Fact]] = defaultdict(list)
        self._successors: dict[int, Fact] = {}
        by_id = {fact.id: fact for fact in self._wanted}
        # An active fact names its later words only by their text, so this holds the next fact that has each text.
        by_words: dict[str, Fact] = {}
        for fact in reversed(self._wanted):
            if fact.status == "active":
                successor = by_words.get(fact.later_words.partition("\n")[0])
            else:
                successor = by_id.get(fact.successor_id) if fact.successor_session_id == fact.session_id else None
            if successor:
                self._successors[fact.id] = successor
                if successor.id > fact.id:
                    self._replaced[successor.id].insert(0, fact)
            by_words[(fact.quote or fact.value).partition("\n")[0]] = fact
        self._stored: dict[_Identity, Fact] = {}
        self._read()
        # Facts that the session had before this import are not the import's to retract.
        self._earlier = {fact.id for fact in self._stored.values()}

    def steps(self, last_seq: int) -> Iterator[tuple[int, Callable[[], None]]]:
        """What to do, each with the message after which to do it.

        Whatever retires a fact comes as late as it can. Otherwise a message that only repeated the fact while it
        stood would bring it back.
        """
        # For each fact, the last message that can be appended before the rules make it or a later one.
        latest = {}
        for fact in reversed(self._wanted):
            if fact.extractor == "rules":
                last_seq = fact.origin_seq - 1
            latest[fact.id] = last_seq
        seq = 0
        undated: dict[_Identity, Fact] = {}
        for fact in self._wanted:
            if earlier := undated.pop(_claim(fact), None):
                seq = max(seq, latest[fact.id])
                yield seq, partial(self._retire, earlier)
            # No new fact marks the moment at which this one was retired.
            if fact.status != "active" and fact.successor_id < fact.id:
                undated[_claim(fact)] = fact
            seq = max(seq, fact.origin_seq, latest[fact.id] if self._replaced[fact.id] else 0)
            if fact.extractor != "rules":
                yield seq, partial(self._put, fact)

    def finish(self) -> list[str]:
        """Settles what is left once every message is in. Returns a warning for what could not be as it was."""
        self._read()
        for fact in self._wanted:
            # The rules may have changed since the export.
            self._put(fact)
        for fact in self._wanted:
            copy = self._copy(fact)
            if copy and (fact.status != "active" or (fact.later_words and not copy.later_words)):
                self._retire(fact)
        self._read()
        # Whatever the cause, such as a successor in another session, what was retired must not be shown as true.
        retired = {_claim(f) for f in self._wanted} - {_claim(f) for f in self._wanted if f.status == "active"}
        statuses = {self._identities[fact.id]: fact.status for fact in self._wanted}
        for identity, copy in list(self._stored.items()):
            revived = copy.id not in self._earlier and _claim(copy) in retired
            status = statuses.get(identity, "retracted" if revived else "active")
            if copy.status == "active" and status != "active":
                self._stored[identity] = self._session.retract_fact(copy.id)
        differing = []
        for fact in self._wanted:
            now = restored.status if (restored := self._copy(fact)) else "missing"
            if now != fact.status:
                differing.append(f"{fact.id} was {fact.status} and is {now}")
            elif restored and now == "active" and fact.later_words and not restored.later_words:
                differing.append(f"{fact.id} lost its later words")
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

    def _retire(self, fact: Fact) -> None:
        copy = self._find(fact)
        if copy and fact.status == "retracted" and copy.status != "retracted":
            self._stored[self._identities[fact.id]] = self._session.retract_fact(copy.id)
        elif copy and copy.status == "active" and (successor := self._successors.get(fact.id)):
            # Stating a fact again supersedes in its name, but only while it is active itself.
            self._read()
            if (heir := self._copy(successor)) and heir.status == "active":
                self._send(successor, copy, fact.status)

    def _put(self, fact: Fact) -> None:
        if self._copy(fact):
            return
        for old in self._replaced[fact.id]:
            if copy := self._find(old):
                self._send(fact, copy, old.status)
        if not self._copy(fact):
            self._send(fact)
        # Every masked secret has the same value, so one that stayed active would swallow the next as a repeat.
        if fact.value == MASK:
            self._retire(fact)

    def _send(self, fact: Fact, supersedes: Fact | int = 0, outcome: Any = "superseded") -> None:
        with _unless_invalid():
            stored = self._session.put_fact(
                fact.kind,
                fact.key,
                fact.value,
                about=fact.about,
                quote=fact.quote,
                origin_seq=fact.origin_seq,
                supersedes=supersedes,
                outcome=outcome,
                due=fact.due,
                scope=fact.scope,
                extractor=fact.extractor,
                origin_date=fact.origin_date,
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


def _claim(fact: Fact) -> _Identity:
    """Equal for facts that repeat each other, such as a tool's order_id and a person's order_number."""
    return (fact.kind, fact.key.partition("_")[0], compact(fact.value), compact(fact.about))


def _content(fact: Fact) -> _Identity:
    """Rules of another version may file the same words under another key, or add a speaker or an order."""
    if fact.extractor == "rules":
        tells_apart = fact.kind == "entity" and not fact.about.startswith("speaker ")
        return (fact.kind, fact.value, fact.about if tells_apart else "", fact.origin_seq)
    return (fact.kind, fact.key, fact.value, fact.about, fact.origin_seq, fact.extractor)


def _identified(facts: Iterable[Fact]) -> Iterator[tuple[_Identity, Fact]]:
    """Ids differ between sessions. An operator can state the same fact again, so equal ones are numbered."""
    seen: Counter[_Identity] = Counter()
    for fact in facts:
        seen[_content(fact)] += 1
        yield (*_content(fact), seen[_content(fact)]), fact
