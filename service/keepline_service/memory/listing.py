"""Facts as the API gives them out: with their sessions' ids and their later words."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from keepline_service.formats import to_json
from keepline_service.memory.core import Memory
from keepline_service.model import Fact, FactRef, Ref
from keepline_service.store import facts as fact_store
from keepline_service.store import links
from keepline_service.store.database import Db, Row


class ListedFact(NamedTuple):
    fact: Fact
    session_id: str
    successor_session_id: str
    later_words: str


async def page(
    memory: Memory, ref: Ref, after: FactRef, limit: int, *, history: bool, own_only: bool
) -> list[ListedFact]:
    session = await memory.find(ref)
    user_id = "" if own_only else session["user_id"]
    rows = await fact_store.page(memory.pool, ref.tenant, user_id, session["pk"], after, limit, history=history)
    return await _listed(memory.pool, rows)


def today() -> date:
    """A promise is overdue when its date is before this one."""
    return datetime.now(UTC).date()


def place_of(promise: Fact) -> tuple[int, int, int]:
    """Its position in the list of promises: the ordinal of its due date, and its ref."""
    return (promise.due or date.max).toordinal(), *promise.ref


async def promises(
    db: Db, tenant: str, user_id: str, after: Sequence[int], limit: int, *, overdue: bool
) -> list[ListedFact]:
    """Open promises, the earliest due first. `after` is a `place_of`, or zeros."""
    day, pk, number = after
    position = {"after_due": date.fromordinal(day or 1), "after_pk": pk, "after_id": number}
    due_by = today() - timedelta(days=1) if overdue else date.max
    statement = fact_store.user_promises_page if user_id else fact_store.promises_page
    rows = await statement(db, tenant=tenant, user_id=user_id, due_by=due_by, limit=limit, **position)
    return await _listed(db, rows)


async def of_user(
    db: Db, tenant: str, user_id: str, after: FactRef, limit: int, *, everything: bool
) -> list[ListedFact]:
    """The facts that follow a user, oldest first, or with `everything` all the facts in the user's sessions."""
    position = {"after_pk": after[0], "after_id": after[1], "limit": limit}
    rows = await fact_store.user_page(db, tenant=tenant, user_id=user_id, everything=everything, **position)
    return await _listed(db, rows)


async def _listed(db: Db, rows: Sequence[Row]) -> list[ListedFact]:
    facts = fact_store.read(row[:-2] for row in rows)
    words = await _later_words(db, facts)
    return [
        ListedFact(fact, row["session_id"], row["successor_session_id"] or "", words.get(fact.ref, ""))
        for fact, row in zip(facts, rows, strict=True)
    ]


async def describe(db: Db, fact: Fact) -> ListedFact:
    ids = dict(map(tuple, await links.session_ids(db, pks=[fact.session_pk, fact.successor_session_pk])))
    words = await _later_words(db, [fact])
    return ListedFact(
        fact, ids.get(fact.session_pk, ""), ids.get(fact.successor_session_pk, ""), words.get(fact.ref, "")
    )


async def _later_words(db: Db, facts: Sequence[Fact]) -> dict[FactRef, str]:
    linked = [fact for fact in facts if fact.successor]
    if not linked:
        return {}
    heirs = {heir.ref: heir for heir in fact_store.read(await links.successors(db, facts=to_json(linked)))}
    later = {fact.ref: [heirs[fact.successor]] for fact in linked if fact.successor in heirs}
    later |= {fact.ref: list(fact.later) for fact in await fact_store.with_later_words(db, linked) if fact.later}
    # An operator's fact may cite no message, and several facts may share one quote.
    return {ref: "\n".join(dict.fromkeys(one.quote or one.value for one in chain)) for ref, chain in later.items()}
